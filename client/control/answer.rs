//! The results and problems of an action, in one form for all actions.

use std::fmt;

use serde_json::Value;

use super::targets::{Replies, Targets};
use crate::api::Reason;
use crate::api::client::{self, PodNumber, Refusal};
use crate::api::json::Json;
use crate::api::v1::PodResult;
use crate::client::console;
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

pub struct ActionOutcome {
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
    /// Pods were provisioned, but their key could not be saved for the stand-in console.
    KeyNotSaved(Box<console::Error>),
}

impl ActionOutcome {
    pub(super) fn new(targets: &Targets, replies: Replies<Answer>) -> Self {
        let mut problems = Problem::of_servers(targets, replies.failures);
        let mut done = Vec::new();
        for (server_index, answer) in &replies.answers {
            let results = answer.results.iter();
            let errors =
                results.filter_map(|result| Some((result.error.as_ref()?, PodNumber(result.pod))));
            for (error, pods) in grouped(errors) {
                problems.push(Problem::Pods {
                    label: targets.pods_label(*server_index, &pods),
                    refusal: error.into(),
                });
            }
            let successes = answer.results.iter().filter(|it| it.error.is_none());
            let worded = successes.map(|result| {
                if result.changed {
                    (&answer.changed, PodNumber(result.pod))
                } else {
                    (&answer.unchanged, PodNumber(result.pod))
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
            Self::Server { .. } | Self::KeyNotSaved(_) => None,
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
            Self::KeyNotSaved(error) => write!(out, "{error}"),
            Self::Server { name, error } => {
                if let Some(name) = name {
                    write!(out, "{name}: ")?;
                }
                out.write_str(&error.to_string().replace('\n', "\n  "))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use super::*;
    use crate::api::client::{Address, Client, ServerConfig};
    use crate::api::v1;
    use crate::client::lab::cursor::CursorError;

    /// A client connects at its first call, and these tests make none.
    fn targets_of(names: &[&str]) -> Targets {
        let servers = names.iter().map(|name| {
            let mut config = ServerConfig::from(Address::parse("127.0.0.1:9").unwrap());
            config.name = name.to_string();
            Arc::new(Client::new(config, None, Duration::ZERO, None).unwrap())
        });
        Targets {
            servers: servers.collect(),
            pods: Vec::new(),
        }
    }

    fn done(pod: u32, changed: bool) -> PodResult {
        PodResult {
            pod,
            changed,
            ..Default::default()
        }
    }

    fn refused(pod: u32, reason: Reason) -> PodResult {
        let error = v1::PodError {
            reason: <&str>::from(reason).to_owned(),
            message: "it was refused".to_owned(),
            ..Default::default()
        };
        PodResult {
            pod,
            error: Some(error),
            ..Default::default()
        }
    }

    fn answer(results: Vec<PodResult>) -> Result<Answer, lab::Error> {
        let response = v1::PowerOnResponse::default();
        Ok(Answer::new(
            String::new(),
            results,
            response,
            ["powered on", "already on"],
        ))
    }

    #[tokio::test]
    async fn pods_with_the_same_result_share_a_line() {
        let results = vec![done(1, true), done(2, true), done(3, false), done(5, true)];
        let replies = Replies::from_iter([(0, answer(results))]);
        let applied = ActionOutcome::new(&targets_of(&["bay1"]), replies);
        assert_eq!(
            applied.done,
            ["pods 1-2,5: powered on", "pod 3: already on"]
        );
        assert!(applied.problems.is_empty());
    }

    #[tokio::test]
    async fn in_a_lab_each_problem_names_its_server_and_only_a_missed_check_is_unmet() {
        let results = vec![
            refused(1, Reason::ExpectationFailed),
            refused(2, Reason::CannotTell),
        ];
        let replies =
            Replies::from_iter([(0, Err(CursorError::Empty.into())), (1, answer(results))]);
        let applied = ActionOutcome::new(&targets_of(&["bay1", "bay2"]), replies);
        let texts = Vec::from_iter(applied.problems.iter().map(Problem::to_string));
        let expected = [
            "bay1: --after is empty",
            "pod bay2/1: it was refused",
            "pod bay2/2: it was refused",
        ];
        assert_eq!(texts, expected);
        let unmet = Vec::from_iter(applied.problems.iter().map(Problem::is_unmet));
        assert_eq!(unmet, [false, true, false]);
        assert!(applied.done.is_empty());
    }
}
