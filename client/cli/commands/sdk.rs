//! `sdk`: the hidden command by which the Python and C# packages have `vpodctl` do their shared work.
//!
//! Each package ships its own `vpodctl`, so this is no stable interface. The request is a line of
//! JSON on standard input, because other users can read a command line. The answer is one line too,
//! which has an `error` if the operation failed. Only `command` takes further requests.

use std::io::{self, BufRead};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::run::listen_for_interrupt;
use crate::client::cli::{Context, Failure, Outcome, output};
use crate::client::report::{
    self, FailedTest, ListMissions, Pods, PodsRequest, Redactor, SaveTrace, StartCommand, Verify,
};
use crate::util::text;

#[derive(clap::Args)]
pub struct Sdk {
    operation: Operation,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Operation {
    Report,
    Redact,
    Verify,
    Missions,
    SaveTrace,
    Command,
}

#[derive(Deserialize)]
struct Redact {
    texts: Vec<String>,
}

impl Sdk {
    pub async fn run(self, context: &Context) -> Outcome {
        let mut input = Vec::new();
        let read = io::stdin().lock().read_until(b'\n', &mut input);
        read.map_err(unreadable)?;
        let request = text::decode(&input);
        let answer = match parse::<PodsRequest>(&request)?.connect(context.flags.timeout) {
            Ok(pods) => Box::pin(self.answer(&request, &pods)).await?,
            Err(error) => json!({ "error": error }),
        };
        if !answer.is_null() {
            context.printer.json(&answer);
        }
        Ok(())
    }

    async fn answer(&self, request: &str, pods: &Pods) -> Outcome<Value> {
        Ok(match self.operation {
            Operation::Report => {
                let test: FailedTest = parse(request)?;
                // The package's vpodctl need not be on PATH, so it is named as it was started.
                let program = std::env::args_os().next().unwrap_or("vpodctl".into());
                json!(report::report(&test, pods, &program).await)
            }
            Operation::Redact => {
                let Redact { texts } = parse(request)?;
                let texts = Redactor::new(pods).await.redact_all(&texts).await;
                json!({ "texts": texts })
            }
            Operation::Verify => {
                let outcome = parse::<Verify>(request)?.run(pods).await;
                json!({ "error": outcome.err() })
            }
            Operation::Missions => match parse::<ListMissions>(request)?.run(pods).await {
                Ok(list) => json!({ "list": output::proto_json(&list)? }),
                Err(error) => json!({ "error": error }),
            },
            Operation::SaveTrace => {
                let outcome = parse::<SaveTrace>(request)?.run(pods).await;
                json!({ "error": outcome.err() })
            }
            Operation::Command => match serve_command(parse(request)?, pods).await? {
                Ok(()) => Value::Null,
                Err(error) => json!({ "error": error }),
            },
        })
    }
}

/// The end of standard input stops the command, so a test run that is killed leaves none behind.
async fn serve_command(start: StartCommand, pods: &Pods) -> Outcome<Result<(), report::Error>> {
    let interrupt = listen_for_interrupt()?;
    let (sender, mut requests) = mpsc::unbounded_channel();
    let at_end_of_input = interrupt.clone();
    // This needs a thread of its own, because a read of standard input cannot be cancelled.
    std::thread::spawn(move || {
        let lines = io::stdin().lines().map_while(Result::ok);
        for request in lines.map_while(|line| serde_json::from_str(&line).ok()) {
            let _ = sender.send(request);
        }
        at_end_of_input.trigger();
    });
    let answer = |state: &_| output::json(&json!({ "command": state }));
    Ok(start.serve(pods, &interrupt, &mut requests, &answer).await)
}

fn parse<T: DeserializeOwned>(request: &str) -> Outcome<T> {
    serde_json::from_str(request).map_err(unreadable)
}

fn unreadable(error: impl std::fmt::Display) -> Failure {
    Failure::usage(format!(
        "cannot read the package's request: {error}; use the vpodctl of the package's own version"
    ))
}
