//! Verify on any number of servers. Each judges its own pods, and pilots of others are judged here.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::targets::{Replies, Targets};
use crate::api::client::{Client, PodNumber};
use crate::api::v1::{self, PodSelector, expectation::Assertion};
use crate::api::{Reason, duration_to_proto};
use crate::client::lab::missions::{self, Selection};
use crate::model::Refusal;
use crate::model::health::missing_polls;
use crate::model::judge::lab::CrossFinding;
use crate::model::judge::{Rule, missing_console, missing_faults};

/// How often the servers of a lab are asked again, while a check waits for a console or a fault.
const RETRY_PAUSE: Duration = Duration::from_millis(50);
/// A pod's result tells this many breaches of one rule across servers.
const MAX_STORIES: usize = 5;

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

    /// Adds pods, by their addresses, to the pilots that the check's `EggPilots` assertion expects.
    pub fn add_pilots_by_address(&mut self, addresses: &[Ipv4Addr]) {
        let addresses = Vec::from_iter(addresses.iter().map(Ipv4Addr::to_string));
        for pilots in self.egg_pilots() {
            // A pod that is also given by its address counts once.
            for address in &addresses {
                if let Some(index) = pilots.addresses.iter().position(|it| it == address) {
                    pilots.addresses.remove(index);
                }
            }
            pilots.addresses.extend_from_slice(&addresses);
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
        if !targets.spans_servers() {
            return self.ask(targets, self.within).await;
        }
        let counts_traffic =
            |it: &Assertion| matches!(it, Assertion::MaxConnections(_) | Assertion::MaxRate(_));
        let needs_console = self.judges_rules() || self.assertions.iter().any(counts_traffic);

        let began = Instant::now();
        let time_left = || {
            self.within
                .map(|limit| limit.saturating_sub(began.elapsed()))
        };
        let mut replies = self.ask(targets, self.within).await;
        while let Some(missing) = missing_subjects(&replies, needs_console) {
            if time_left().is_none_or(|left| left.is_zero()) {
                fail_every_pod(&mut replies, &missing);
                break;
            }
            sleep(RETRY_PAUSE).await;
            replies = self.ask(targets, time_left()).await;
        }
        self.judge_other_pilots(targets, &mut replies).await;
        replies
    }

    async fn ask(
        &self,
        targets: &Targets,
        within: Option<Duration>,
    ) -> Replies<v1::VerifyResponse> {
        let ask_one = async |server: &Client, pods: &PodSelector| {
            let request = v1::VerifyRequest {
                pods: Some(pods.clone()),
                return_partial_success: true,
                expectations: self.assertions.iter().cloned().map(expectation).collect(),
                after_cursor: targets.position(self.after.as_deref(), server)?,
                timeout: within.map(duration_to_proto),
                spans_servers: targets.spans_servers(),
            };
            let mut checks = server.checks();
            let wait = within.unwrap_or_default();
            Ok(server.long_call(wait, checks.verify(request)).await?)
        };
        targets.ask(ask_one).await
    }

    fn rules(&self) -> Vec<Rule> {
        let mut rules = Vec::new();
        for assertion in &self.assertions {
            match assertion {
                Assertion::Rule(rule) => {
                    rules.extend(Rule::of(v1::Rule::try_from(*rule).unwrap_or_default()));
                }
                Assertion::CheckedWithin(limit) => {
                    rules.push(Rule::CheckedWithin((*limit).try_into().unwrap_or_default()));
                }
                _ => {}
            }
        }
        rules
    }

    /// Judges the pilots that the servers have left to their caller, if there are any.
    async fn judge_other_pilots(
        &self,
        targets: &Targets,
        replies: &mut Replies<v1::VerifyResponse>,
    ) {
        let starts = Vec::from_iter(replies.answers.iter().filter_map(|(index, response)| {
            Some((*index, response.other_pilots_uptime?.try_into().ok()?))
        }));
        if starts.is_empty() {
            return;
        }
        let rules = self.rules();
        let limits = rules.iter().filter_map(|rule| match rule {
            Rule::CheckedWithin(limit) => Some(*limit),
            _ => None,
        });
        let unreachable = Vec::from_iter(replies.failures.iter().map(|(index, _)| *index));
        let lab = missions::fetch(&targets.servers, &unreachable, &starts, limits.min()).await;
        let findings = lab.cross_findings.iter();
        let findings = findings.filter(|it| rules.iter().any(|rule| rule.name() == it.breach.rule));
        // A doubt is told only if its rule is not broken, so the breaches come first.
        let mut findings = Vec::from_iter(findings);
        findings.sort_by_key(|finding| !finding.is_certain);
        for (server_index, response) in &mut replies.answers {
            let after = targets.position(self.after.as_deref(), &targets.servers[*server_index]);
            let selection = Selection {
                server_index: *server_index,
                pods: response
                    .results
                    .iter()
                    .map(|it| PodNumber(it.pod))
                    .collect(),
                after_cursor: after.expect("the server was asked with this cursor"),
            };
            let mut story_counts = HashMap::new();
            for finding in findings
                .iter()
                .filter(|it| it.server_index == *server_index)
            {
                let pods = lab.pods_judged_by(finding, &selection);
                add_finding(response, finding, &pods, &mut story_counts);
            }
        }
        for (server_index, error) in lab.failures {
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

/// Returns what the check needs and no server had: a console, a fault or a poll. `None` if nothing
/// is missing.
fn missing_subjects(
    replies: &Replies<v1::VerifyResponse>,
    needs_console: bool,
) -> Option<Vec<Refusal>> {
    let responses = || replies.answers.iter().map(|(_, response)| response);
    // A server that has failed may be the one that had them.
    if !replies.failures.is_empty() {
        return None;
    }
    let mut missing = Vec::new();
    if needs_console {
        let contact = responses().map(|it| it.console_contact()).max();
        missing.extend(contact.and_then(missing_console));
    }
    let has_faults = responses().filter_map(|it| it.has_faults).max();
    missing.extend(has_faults.and_then(missing_faults));
    let has_polls = responses().filter_map(|it| it.has_polls).max();
    missing.extend(has_polls.and_then(missing_polls));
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

/// Adds a finding to the results of these pods, as their server would have reported it.
/// `story_counts` has the number of findings so far, for each pod and rule.
fn add_finding<'a>(
    response: &mut v1::VerifyResponse,
    finding: &'a CrossFinding,
    pods: &[PodNumber],
    story_counts: &mut HashMap<(u32, &'a str), usize>,
) {
    let breach = &finding.breach;
    let results = response.results.iter_mut();
    for result in results.filter(|it| pods.contains(&PodNumber(it.pod))) {
        let count = story_counts.entry((result.pod, &breach.rule)).or_default();
        *count += 1;
        if *count == 1 || (finding.is_certain && *count <= MAX_STORIES) {
            add_miss(result, &breach.story, finding.is_certain);
        } else if finding.is_certain && *count == MAX_STORIES + 1 {
            let more = format!("{} is broken in later missions too", breach.rule);
            add_miss(result, &more, true);
        }
    }
    if let Some(first) = pods.first().filter(|_| finding.is_certain) {
        let is_selected = pods.contains(&PodNumber(breach.pod));
        response.breaches.push(v1::Breach {
            pod: if is_selected { breach.pod } else { first.0 },
            pod_numbers: pods.iter().map(|pod| pod.0).collect(),
            ..breach.clone()
        });
    }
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
