//! Printing what each server answered, for people or as JSON.

use serde_json::Value;

use super::cursor;
use crate::client::cli::context::{Context, Server};
use crate::client::cli::failure::{Failure, Outcome};
use crate::client::cli::output;
use crate::client::control::{Problem, Replies};

/// The answers of the servers that gave one, ready to print. The others are in `failures`.
pub struct Responses<'a, R> {
    pub answers: Vec<(&'a Server, R)>,
    pub failures: Vec<Failure>,
}

impl<'a, R> Responses<'a, R> {
    pub fn one(server: &'a Server, answer: R) -> Self {
        Self {
            answers: vec![(server, answer)],
            failures: Vec::new(),
        }
    }

    /// The indexes in `replies` must be those of the context's servers.
    pub fn of(context: &'a Context, replies: Replies<R>) -> Outcome<Self> {
        let servers = context.servers()?;
        let answers = replies.answers.into_iter();
        let answers = answers.map(|(server_index, answer)| (&servers[server_index], answer));
        let failures = replies.failures.into_iter().map(|(server_index, error)| {
            let problem = Problem::Server { name: None, error };
            servers[server_index].prefix(context.given.explain_problem(problem))
        });
        Ok(Self {
            answers: answers.collect(),
            failures: failures.collect(),
        })
    }
}

/// A response of the API, which tells the journal position that it reflects.
pub trait Response: prost::Name {
    fn cursor(&self) -> &str;
}

macro_rules! responses {
    ($($name:ident)*) => {
        $(impl Response for crate::api::v1::$name {
            fn cursor(&self) -> &str {
                &self.cursor
            }
        })*
    };
}

responses! {
    ListPodsResponse AddPodsResponse GetEggResponse ListEventsResponse
    AcquireLeaseResponse ReleaseLeaseResponse ListLeasesResponse
}

/// Prints a message of `server` as a JSON line. `cursor` replaces the message's own.
pub fn print_json(
    context: &Context,
    server: &Server,
    message: &impl prost::Name,
    cursor: &str,
) -> Outcome {
    print_json_line(context, server, output::proto_json(message), cursor)
}

/// Does the same for a message that the caller has tried to convert to JSON.
pub fn print_json_line(
    context: &Context,
    server: &Server,
    line: Outcome<Value>,
    cursor: &str,
) -> Outcome {
    let mut line = line.map_err(|failure| server.prefix(failure))?;
    if let Some(own) = line.get_mut("cursor") {
        *own = cursor.into();
    }
    line["server"] = server.name.as_str().into();
    context.printer.json(&line);
    Ok(())
}

impl<R: Response> Responses<'_, R> {
    pub fn cursor(&self) -> String {
        let answers = self.answers.iter();
        cursor::combine(answers.map(|(server, answer)| (*server, answer.cursor())))
    }

    /// Prints the answers as JSON, or for people, and then fails if any server did.
    pub fn print(mut self, context: &Context, as_text: impl FnOnce(&Self)) -> Outcome {
        if context.flags.json {
            let cursor = self.cursor();
            for (server, answer) in &self.answers {
                let printed = print_json(context, server, answer, &cursor);
                self.failures.extend(printed.err());
            }
        } else {
            as_text(&self);
        }
        Failure::gather(self.failures)
    }
}
