//! What came of an action, in one form for all actions.

use std::fmt;

use serde_json::Value;

use super::targets::{Replies, Targets};
use crate::api::Reason;
use crate::api::client::{self, Refusal};
use crate::api::json::Json;
use crate::api::v1::PodResult;
use crate::client::lab::{self, names};
use crate::util::groups::grouped;

/// One server's response to an action.
pub struct Answer {
    pub cursor: String,
    pub results: Vec<PodResult>,
    pub warnings: Vec<String>,
    /// What became of a pod that the action changed, such as "powered on".
    pub changed: String,
    /// The same for a pod that needed no change, such as "already on".
    pub unchanged: String,
    /// Gives the whole response in proto3 JSON.
    pub to_json: Box<dyn Fn() -> serde_json::Result<Value>>,
}

impl Answer {
    pub(super) fn new<R: prost::Name + 'static>(
        cursor: String,
        results: Vec<PodResult>,
        response: R,
        [changed, unchanged]: [&str; 2],
    ) -> Self {
        Self {
            cursor,
            results,
            warnings: Vec::new(),
            changed: changed.to_owned(),
            unchanged: unchanged.to_owned(),
            to_json: Box::new(move || serde_json::to_value(Json(&response))),
        }
    }
}

pub struct Applied {
    /// Each comes with the index of its server.
    pub answers: Vec<(usize, Answer)>,
    /// What was done, as lines such as "pods 1-3: powered on".
    pub done: Vec<String>,
    pub problems: Vec<Problem>,
}

#[derive(Debug)]
pub enum Problem {
    /// A whole call failed. The server has a name here only if there are several.
    Server {
        name: Option<String>,
        error: lab::Error,
    },
    /// These pods refused, or did not meet a check. The label is such as "pods 1-3".
    Pods { label: String, refusal: Refusal },
}

impl Applied {
    pub(super) fn new(targets: &Targets, replies: Replies<Answer>) -> Self {
        let mut problems = Problem::of_servers(targets, replies.failures);
        let mut done = Vec::new();
        for (server_index, answer) in &replies.answers {
            let results = answer.results.iter();
            let errors = results.filter_map(|result| Some((result.error.as_ref()?, result.pod)));
            for (error, pods) in grouped(errors) {
                problems.push(Problem::Pods {
                    label: targets.pods_label(*server_index, &pods),
                    refusal: error.into(),
                });
            }
            let successes = answer.results.iter().filter(|it| it.error.is_none());
            let worded = successes.map(|result| {
                if result.changed {
                    (&answer.changed, result.pod)
                } else {
                    (&answer.unchanged, result.pod)
                }
            });
            for (words, pods) in grouped(worded) {
                let label = targets.pods_label(*server_index, &pods);
                done.push(format!("{label}: {words}"));
            }
        }
        Self {
            answers: replies.answers,
            done,
            problems,
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = &String> {
        self.answers.iter().flat_map(|(_, answer)| &answer.warnings)
    }
}

impl Problem {
    pub fn of_servers(targets: &Targets, failures: Vec<(usize, lab::Error)>) -> Vec<Self> {
        let problems = failures.into_iter().map(|(index, error)| {
            let name = &targets.servers[index].name;
            let name = targets.spans_servers().then(|| name.clone());
            Self::Server { name, error }
        });
        problems.collect()
    }

    /// Whether a wait or a check did not hold, as opposed to something having gone wrong.
    pub fn is_unmet(&self) -> bool {
        let reason = match self {
            Self::Pods { refusal, .. } => refusal.reason,
            Self::Server {
                error: lab::Error::Call(client::Error::Refused(refusal)),
                ..
            } => refusal.reason,
            Self::Server { .. } => None,
        };
        matches!(
            reason,
            Some(Reason::WaitTimeout | Reason::ExpectationFailed)
        )
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Pods { label, refusal } => {
                out.write_str(&names::with_subject(label, &refusal.message))
            }
            Self::Server { name, error } => {
                if let Some(name) = name {
                    write!(out, "{name}: ")?;
                }
                out.write_str(&error.to_string().replace('\n', "\n  "))
            }
        }
    }
}
