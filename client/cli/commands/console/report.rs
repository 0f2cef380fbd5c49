//! Printing what happened on each pod, and what its server knows about a failure.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::api::client::PodNumber;
use crate::api::v1;
use crate::client::cli::commands::pod_words;
use crate::client::cli::selection::{FoundPods, grouped};
use crate::client::cli::{Context, Failure, Outcome};
use crate::client::console::{self, Pod, PodError};

/// A command's result on one pod: the text for people, and extra members for its JSON line.
pub struct PodOutput(pub String, pub Value);

impl<T: Into<String>> From<T> for PodOutput {
    fn from(text: T) -> Self {
        Self(text.into(), Value::Null)
    }
}

/// Acts on all pods at once, and reports each.
pub async fn on_each(
    context: &Context,
    found: FoundPods,
    action: impl AsyncFn(&Pod) -> console::Result<PodOutput>,
) -> Outcome {
    on_each_with(context, found, action, |done| print(context, done)).await
}

pub async fn on_each_with<T>(
    context: &Context,
    found: FoundPods,
    action: impl AsyncFn(&Pod) -> console::Result<T>,
    print: impl FnOnce(Vec<(&Pod, T)>),
) -> Outcome {
    let results = join_all(found.pods.iter().map(|pod| action(pod))).await;
    let mut done = Vec::new();
    let mut failed = Vec::new();
    for (pod, result) in found.pods.iter().zip(results) {
        match result {
            Ok(value) => done.push((pod, value)),
            Err(error) => failed.push((pod, error)),
        }
    }
    print(done);
    let failures = explain(context, PodError::diagnose(failed).await, Failure::from);
    Failure::gather(found.failures.into_iter().chain(failures))
}

pub fn print<'a>(context: &Context, done: impl IntoIterator<Item = (&'a Pod, PodOutput)>) {
    if !context.flags.json {
        for (text, pods) in grouped(done.into_iter().map(|(pod, output)| (output.0, pod))) {
            context
                .printer
                .line(format!("{}: {text}", label(context, pods)));
        }
        return;
    }
    for (pod, PodOutput(text, members)) in done {
        let mut line = identity(pod);
        line["text"] = text.into();
        for (key, value) in members.as_object().into_iter().flatten() {
            line[key] = value.clone();
        }
        context.printer.json(&line);
    }
}

/// The members that name a pod in JSON. One that was given by address has no server or number.
pub fn identity(pod: &Pod) -> Value {
    json!({
        "server": pod.server.as_ref().map(|(server, _)| &server.name),
        "pod": pod.status().map(|status| status.number),
        "address": pod.ip,
    })
}

/// Names pods in a message: "pod 3", "pods 1-8", or "pods bay1/1-4, 10.0.0.9".
pub fn label<'a>(context: &Context, pods: impl IntoIterator<Item = &'a Pod>) -> String {
    let pods = Vec::from_iter(pods);
    let noun = if pods.len() == 1 { "pod" } else { "pods" };
    let mut names = Vec::new();
    for (server, group) in grouped(pods.iter().map(|it| (context.locate(it).unzip().0, it))) {
        let numbers = group
            .iter()
            .filter_map(|it| Some(PodNumber(it.status()?.number)));
        match server {
            Some(server) => names.push(server.pods_name(&numbers.collect::<Vec<_>>())),
            None => names.extend(group.iter().map(|pod| context.pod_name(pod))),
        }
    }
    format!("{noun} {}", names.join(", "))
}

/// Words each error with `to_failure`, adds what its server sees, and joins the pods that failed alike.
pub fn explain(
    context: &Context,
    errors: Vec<PodError>,
    to_failure: impl Fn(console::Error) -> Failure,
) -> Vec<Failure> {
    let worded = errors.into_iter().map(|PodError { pod, error, status }| {
        let notes = match status.map(|status| status.map_err(Failure::from)) {
            Some(Ok(status)) => status_notes(&status),
            Some(Err(failure)) => failure.message.lines().take(1).map(Into::into).collect(),
            None => Vec::new(),
        };
        let mut failure = to_failure(error);
        if !notes.is_empty() {
            failure.message += &format!(" ({})", notes.join("; "));
        }
        ((failure.exit, failure.message), pod)
    });
    grouped(worded)
        .into_iter()
        .map(|((exit, message), pods)| Failure::new(exit, message).about(label(context, pods)))
        .collect()
}

fn status_notes(pod: &v1::Pod) -> Vec<String> {
    let why_down = match pod.power() {
        v1::Power::Off => Some("it is powered off"),
        v1::Power::Booting => Some("it is booting"),
        _ => (!pod.game_running).then_some("its game is not running"),
    };
    let why_down = why_down.map(str::to_owned).into_iter();
    why_down.chain(pod_words::problems(pod)).collect()
}
