//! Verify on any number of servers. With several, the rules that look at other pods are judged here.

use std::net::Ipv4Addr;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::targets::{Replies, Targets};
use crate::api::client::{Client, PodNumber};
use crate::api::v1::{self, PodSelector, expectation::Assertion};
use crate::api::{Reason, duration_to_proto};
use crate::client::lab::Error;
use crate::client::lab::rules::{Judged, Verdict, judge};
use crate::model::Refusal;
use crate::model::rules::{Rule, missing_console, missing_faults};

/// How often the servers of a lab are asked again, while a check waits for a console or a fault.
const RETRY_PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Debug, PartialEq)]
pub struct Verify {
    pub assertions: Vec<Assertion>,
    /// Only events after this cursor count. If it is `None`, all events since the last restore
    /// count.
    pub after: Option<String>,
    /// The longest time to wait for expected events that have not happened yet.
    pub within: Option<Duration>,
}

impl Verify {
    /// Whether the check judges a console by any of its rules.
    pub fn judges_rules(&self) -> bool {
        let is_rule =
            |it: &Assertion| matches!(it, Assertion::Rule(_) | Assertion::CheckedWithin(_));
        self.assertions.iter().any(is_rule)
    }

    /// Adds a pod to the pilots that the check's `EggPilots` assertion expects.
    pub fn add_pilot_by_number(&mut self, number: PodNumber) {
        for pilots in self.egg_pilots() {
            pilots.pod_numbers.push(number.0);
        }
    }

    /// Adds an address to the pilots that the check's `EggPilots` assertion expects.
    pub fn add_pilot_by_address(&mut self, address: Ipv4Addr) {
        for pilots in self.egg_pilots() {
            pilots.addresses.push(address.to_string());
        }
    }

    fn egg_pilots(&mut self) -> impl Iterator<Item = &mut v1::EggPilotsExpectation> {
        self.assertions
            .iter_mut()
            .filter_map(|assertion| match assertion {
                Assertion::EggPilots(pilots) => Some(pilots),
                _ => None,
            })
    }

    /// A miss is in the result of its pod, and is no failure of the call.
    pub async fn call(&self, targets: &Targets) -> Replies<v1::VerifyResponse> {
        let mut assertions = self.assertions.clone();
        if !targets.spans_servers() {
            return self.ask(targets, &assertions, self.within).await;
        }
        let has_rules = self.judges_rules();
        let spanning_rules = take_spanning_rules(&mut assertions);

        let began = Instant::now();
        let time_left = || {
            self.within
                .map(|limit| limit.saturating_sub(began.elapsed()))
        };
        let mut replies = self.ask(targets, &assertions, self.within).await;
        while let Some(missing) = missing_subjects(&replies, has_rules) {
            if time_left().is_none_or(|left| left.is_zero()) {
                fail_every_pod(&mut replies, &missing);
                break;
            }
            sleep(RETRY_PAUSE).await;
            replies = self.ask(targets, &assertions, time_left()).await;
        }
        if !spanning_rules.is_empty() {
            self.judge_across(targets, &spanning_rules, &mut replies)
                .await;
        }
        replies
    }

    async fn ask(
        &self,
        targets: &Targets,
        assertions: &[Assertion],
        within: Option<Duration>,
    ) -> Replies<v1::VerifyResponse> {
        let ask_one = async |server: &Client, pods: &PodSelector| {
            let mut request = v1::VerifyRequest {
                pods: Some(pods.clone()),
                return_partial_success: true,
                after_cursor: targets.position(self.after.as_deref(), server)?,
                spans_servers: targets.spans_servers(),
                ..Default::default()
            };
            if assertions.is_empty() {
                return await_input(server, request).await;
            }
            request.expectations = assertions.iter().cloned().map(expectation).collect();
            request.timeout = within.map(duration_to_proto);
            let mut checks = server.checks();
            let wait = within.unwrap_or_default();
            Ok(server.long_call(wait, checks.verify(request)).await?)
        };
        targets.ask(ask_one).await
    }

    async fn judge_across(
        &self,
        targets: &Targets,
        rules: &[Rule],
        replies: &mut Replies<v1::VerifyResponse>,
    ) {
        let mut chosen = Vec::new();
        for (server_index, response) in &replies.answers {
            let after = targets.position(self.after.as_deref(), &targets.servers[*server_index]);
            chosen.push(Judged {
                server: *server_index,
                pods: response
                    .results
                    .iter()
                    .map(|result| PodNumber(result.pod))
                    .collect(),
                after_cursor: after.expect("the server was asked with this cursor"),
            });
        }
        let verdicts = judge(&targets.servers, &chosen, rules).await;
        for verdict in verdicts.found {
            let mut answers = replies.answers.iter_mut();
            if let Some((_, response)) = answers.find(|(index, _)| *index == verdict.server) {
                add(response, verdict);
            }
        }
        for (server_index, error) in verdicts.failures {
            let mut answers = replies.answers.iter();
            if let Some(position) = answers.position(|(index, _)| *index == server_index) {
                replies.answers.remove(position);
                replies.failures.push((server_index, error));
            }
        }
    }
}

fn expectation(assertion: Assertion) -> v1::Expectation {
    v1::Expectation {
        assertion: Some(assertion),
    }
}

/// Any Verify waits for the pods' input, and says if it cannot be sure to have seen all. This one
/// keeps nothing else of the answer.
async fn await_input(
    server: &Client,
    mut request: v1::VerifyRequest,
) -> Result<v1::VerifyResponse, Error> {
    request.expectations = vec![expectation(Assertion::Rule(v1::Rule::NoneStranded.into()))];
    let mut response = server.call(server.checks().verify(request)).await?;
    response.breaches.clear();
    for result in &mut response.results {
        let is_a_verdict =
            |error: &mut v1::PodError| error.reason.parse() != Ok(Reason::CannotTell);
        result.error.take_if(is_a_verdict);
    }
    Ok(response)
}

/// Leaves none-stranded, which each server can judge alone.
fn take_spanning_rules(assertions: &mut Vec<Assertion>) -> Vec<Rule> {
    let mut rules = Vec::new();
    assertions.retain(|assertion| {
        match assertion {
            Assertion::Rule(rule) => {
                rules.extend(Rule::of(v1::Rule::try_from(*rule).unwrap_or_default()))
            }
            Assertion::CheckedWithin(limit) => {
                rules.push(Rule::CheckedWithin((*limit).try_into().unwrap_or_default()))
            }
            _ => return true,
        }
        false
    });
    if rules
        .extract_if(.., |rule| *rule == Rule::NoneStranded)
        .count()
        > 0
    {
        assertions.push(Assertion::Rule(v1::Rule::NoneStranded.into()));
    }
    rules
}

/// Returns what the check needs and no server had: a console, or a fault. `None` if nothing is
/// missing.
fn missing_subjects(
    replies: &Replies<v1::VerifyResponse>,
    has_rules: bool,
) -> Option<Vec<Refusal>> {
    let responses = || replies.answers.iter().map(|(_, response)| response);
    // A server that has failed may be the one that had them.
    if !replies.failures.is_empty() {
        return None;
    }
    let mut missing = Vec::new();
    if has_rules {
        let contact = responses().map(|it| it.console_contact()).max();
        missing.extend(contact.and_then(missing_console));
    }
    let has_faults = responses().filter_map(|it| it.has_faults).max();
    missing.extend(has_faults.and_then(missing_faults));
    (!missing.is_empty()).then_some(missing)
}

fn fail_every_pod(replies: &mut Replies<v1::VerifyResponse>, refusals: &[Refusal]) {
    let responses = replies.answers.iter_mut().map(|(_, response)| response);
    for result in responses.flat_map(|it| &mut it.results) {
        for refusal in refusals {
            let is_certain = refusal.reason == Reason::ExpectationFailed;
            add_miss(result, &refusal.message, is_certain);
        }
    }
}

/// Adds a verdict to a response, as the server would have reported it.
fn add(response: &mut v1::VerifyResponse, verdict: Verdict) {
    let Verdict {
        breach, is_certain, ..
    } = verdict;
    if let Some(result) = response.results.iter_mut().find(|it| it.pod == breach.pod) {
        add_miss(result, &breach.story, is_certain);
    }
    response.breaches.extend(is_certain.then_some(breach));
}

fn add_miss(result: &mut v1::PodResult, text: &str, is_certain: bool) {
    let error = result.error.get_or_insert_with(|| v1::PodError {
        code: tonic::Code::FailedPrecondition.into(),
        reason: <&str>::from(Reason::CannotTell).to_owned(),
        message: String::new(),
    });
    if is_certain {
        error.reason = <&str>::from(Reason::ExpectationFailed).to_owned();
    }
    if !error.message.is_empty() {
        error.message.push('\n');
    }
    error.message += text;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_server_keeps_the_assertions_that_it_can_judge_alone() {
        let mut assertions = vec![
            Assertion::Rule(v1::Rule::All.into()),
            Assertion::FaultsFired(true),
        ];
        let rules = take_spanning_rules(&mut assertions);
        assert!(rules.contains(&Rule::LaunchBarrier));
        assert!(!rules.contains(&Rule::NoneStranded));
        let expected = [
            Assertion::FaultsFired(true),
            Assertion::Rule(v1::Rule::NoneStranded.into()),
        ];
        assert_eq!(assertions, expected);
    }

    #[test]
    fn a_certain_miss_outweighs_a_doubt_and_both_are_told() {
        let reason =
            |result: &v1::PodResult| result.error.as_ref().unwrap().reason.parse::<Reason>().ok();
        let mut result = v1::PodResult::default();
        add_miss(&mut result, "first doubt", false);
        assert_eq!(reason(&result), Some(Reason::CannotTell));
        add_miss(&mut result, "miss", true);
        add_miss(&mut result, "second doubt", false);
        assert_eq!(reason(&result), Some(Reason::ExpectationFailed));
        assert_eq!(
            result.error.unwrap().message,
            "first doubt\nmiss\nsecond doubt"
        );
    }
}
