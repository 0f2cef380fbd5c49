//! Asking every server at once, and reporting what each one said.

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;

use super::{Target, cursor};
use crate::api::client::Refusal;
use crate::api::v1::PodResult;
use crate::client::cli::context::{Context, Server};
use crate::client::cli::failure::{Failure, Outcome};
use crate::client::cli::output;
use crate::util::groups::grouped;

/// The answers of the servers that gave one. The others are in `failures`.
pub struct Replies<'a, R> {
    pub answers: Vec<(&'a Server, R)>,
    pub failures: Vec<Failure>,
}

impl<'a, R> Replies<'a, R> {
    pub fn one(server: &'a Server, answer: R) -> Self {
        Self::from_outcomes([(server, Ok(answer))])
    }

    pub fn from_outcomes(outcomes: impl IntoIterator<Item = (&'a Server, Outcome<R>)>) -> Self {
        let mut answers = Vec::new();
        let mut failures = Vec::new();
        for (server, outcome) in outcomes {
            match outcome {
                Ok(answer) => answers.push((server, answer)),
                Err(failure) => failures.push(server.prefix(failure)),
            }
        }
        Self { answers, failures }
    }
}

pub async fn ask<'a, R>(
    targets: &[Target<'a>],
    call: impl AsyncFn(&Target<'a>) -> Outcome<R>,
) -> Replies<'a, R> {
    let outcomes = join_all(targets.iter().map(|target| call(target))).await;
    Replies::from_outcomes(targets.iter().map(|target| target.server).zip(outcomes))
}

/// Asks all targets at once and takes the first answer, with the failures that came before it.
pub async fn first_answer<'a, R>(
    targets: &[Target<'a>],
    call: impl AsyncFn(&Target<'a>) -> Outcome<R>,
) -> Replies<'a, R> {
    let call = &call;
    let mut pending: FuturesUnordered<_> = (targets.iter())
        .map(async |target| (target.server, call(target).await))
        .collect();
    let mut outcomes = Vec::new();
    while !matches!(outcomes.last(), Some((_, Ok(_))))
        && let Some(outcome) = pending.next().await
    {
        outcomes.push(outcome);
    }
    Replies::from_outcomes(outcomes)
}

/// Sends one request to each target. The request has the target's pods, asks for a result for each
/// pod, and has the further fields that are given.
macro_rules! command {
    ($targets:expr, $service:ident . $method:ident, $request:ident { $($field:ident: $value:expr),* $(,)? }) => {
        $crate::client::cli::selection::ask($targets, async |target| {
            let request = $crate::api::v1::$request {
                pods: Some(target.pods.clone()),
                return_partial_success: true,
                $($field: $value),*
            };
            target.server.call(target.server.$service().$method(request)).await
        })
        .await
    };
}
pub(crate) use command;

/// A response of the API, which tells the journal position that it reflects.
pub trait Response: prost::Name {
    fn cursor(&self) -> &str;
}

/// The response to a command on pods.
pub trait PerPod: Response {
    fn results(&self) -> &[PodResult];
}

macro_rules! responses {
    (per pod: $($per_pod:ident)*; other: $($other:ident)*) => {
        $(impl PerPod for crate::api::v1::$per_pod {
            fn results(&self) -> &[PodResult] {
                &self.results
            }
        })*
        responses!($($per_pod)* $($other)*);
    };
    ($($name:ident)*) => {
        $(impl Response for crate::api::v1::$name {
            fn cursor(&self) -> &str {
                &self.cursor
            }
        })*
    };
}

responses! {
    per pod: PowerOnResponse PowerOffResponse RemovePodsResponse ClearEggResponse ProvisionResponse ReprovisionResponse;
    other: ListPodsResponse AddPodsResponse GetEggResponse ListEventsResponse
        AcquireLeaseResponse ReleaseLeaseResponse ListLeasesResponse
}

/// Prints a message of `server` as a JSON line. `cursor` takes the place of the message's own.
pub fn print_json(
    context: &Context,
    server: &Server,
    message: &impl prost::Name,
    cursor: &str,
) -> Outcome {
    let mut line = output::proto_json(message).map_err(|failure| server.prefix(failure))?;
    if let Some(own) = line.get_mut("cursor") {
        *own = cursor.into();
    }
    line["server"] = server.name.as_str().into();
    context.printer.json(&line);
    Ok(())
}

impl<R: Response> Replies<'_, R> {
    pub fn cursor(&self) -> String {
        let answers = self.answers.iter();
        cursor::combine(answers.map(|(server, answer)| (*server, answer.cursor())))
    }

    /// Prints the answers as JSON, or for people, and then fails if any server did.
    pub fn print(mut self, context: &Context, as_text: impl FnOnce(&Self)) -> Outcome {
        if context.flags.json {
            let cursor = self.cursor();
            for (server, answer) in &self.answers {
                (self.failures).extend(print_json(context, server, answer, &cursor).err());
            }
        } else {
            as_text(&self);
        }
        Failure::gather(self.failures)
    }
}

impl<R: PerPod> Replies<'_, R> {
    /// Says of each pod that it `changed`, that it was `unchanged`, or why it failed.
    pub fn report(mut self, context: &Context, changed: &str, unchanged: &str) -> Outcome {
        let words = |did_change| if did_change { changed } else { unchanged };
        for (server, answer) in &self.answers {
            let results = answer.results().iter();
            let errors = results.filter_map(|pod| Some((pod.error.as_ref()?, pod.pod)));
            for (error, pods) in grouped(errors) {
                let failure = Failure::from(&Refusal::from(error));
                self.failures.push(failure.about(server.pods_label(&pods)));
            }
        }
        self.print(context, |replies| {
            for (server, answer) in &replies.answers {
                let done = answer.results().iter().filter(|pod| pod.error.is_none());
                for (text, pods) in grouped(done.map(|pod| (words(pod.changed), pod.pod))) {
                    context
                        .printer
                        .line(format!("{}: {text}", server.pods_label(&pods)));
                }
            }
        })
    }
}
