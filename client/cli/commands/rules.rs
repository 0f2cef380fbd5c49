//! Verify on any number of servers. With several, the rules that look at other pods are judged here.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::api::v1::{self, ConsoleContact, expectation::Assertion};
use crate::api::{Reason, duration_to_proto};
use crate::client::cli::selection::{Replies, Target, ask, cursor};
use crate::client::cli::{Context, Failure, Outcome, Server};
use crate::client::lab::rules::{Judged, Verdict, judge};
use crate::model::Refusal;
use crate::model::rules::{Rule, missing_console, missing_faults};

/// How often the servers of a lab are asked again, while a check waits for a console or a fault.
const RETRY_PAUSE: Duration = Duration::from_millis(50);

pub async fn verify<'a>(
    context: &'a Context,
    targets: &[Target<'a>],
    mut assertions: Vec<Assertion>,
    after: Option<&str>,
    within: Option<Duration>,
) -> Outcome<Replies<'a, v1::VerifyResponse>> {
    let clients = context.clients()?;
    let spans_servers = clients.len() > 1;
    let is_rule = |it: &Assertion| matches!(it, Assertion::Rule(_) | Assertion::CheckedWithin(_));
    let has_rules = assertions.iter().any(is_rule);
    let spanning = if spans_servers {
        take_spanning_rules(&mut assertions)
    } else {
        Vec::new()
    };
    let call = async |Target { server, pods }: &Target,
                      assertions: &[Assertion],
                      within: Option<Duration>| {
        let is_absence = |it: &Assertion| matches!(it, Assertion::EggField(field) if field.absent);
        if within.is_some() || assertions.iter().any(is_absence) {
            server
                .refuse_if_first_release("--within and --no-egg-field")
                .await?;
        }
        let expectations = assertions.iter().cloned().map(Some);
        let request = v1::VerifyRequest {
            pods: Some(pods.clone()),
            return_partial_success: true,
            expectations: expectations
                .map(|assertion| v1::Expectation { assertion })
                .collect(),
            after_cursor: cursor::position(after, server, targets)?,
            timeout: within.map(duration_to_proto),
            spans_servers,
        };
        (server.long_call(within.unwrap_or_default(), server.checks().verify(request))).await
    };
    let check = async |target: &Target, within: Option<Duration>| {
        if !assertions.is_empty() {
            return call(target, &assertions, within).await;
        }
        // Any Verify waits for the pods' input, and says if it cannot be sure to have seen all.
        let mut response = call(
            target,
            &[Assertion::Rule(v1::Rule::NoneStranded.into())],
            None,
        )
        .await?;
        response.breaches.clear();
        for result in &mut response.results {
            result
                .error
                .take_if(|it| it.reason.parse() != Ok(Reason::CannotTell));
        }
        Ok(response)
    };
    let began = Instant::now();
    let time_left = || within.map(|limit| limit.saturating_sub(began.elapsed()));
    let mut replies = ask(targets, async |target| check(target, within).await).await;
    while spans_servers && let Some(missing) = missing_subjects(&replies, has_rules) {
        if time_left().is_none_or(|left| left.is_zero()) {
            fail_every_pod(&mut replies, &missing);
            break;
        }
        sleep(RETRY_PAUSE).await;
        replies = ask(targets, async |target| check(target, time_left()).await).await;
    }
    if spanning.is_empty() {
        return Ok(replies);
    }

    let mut chosen = Vec::new();
    for (server, response) in &replies.answers {
        chosen.push(Judged {
            server: context.place_of(server),
            pods: response.results.iter().map(|result| result.pod).collect(),
            after_cursor: cursor::position(after, server, targets)?,
        });
    }
    let verdicts = judge(&clients, &chosen, &spanning).await;
    for verdict in verdicts.found {
        let mut answers = replies.answers.iter_mut();
        if let Some((_, response)) = answers.find(|it| context.place_of(it.0) == verdict.server) {
            add(response, verdict);
        }
    }
    for (place, error) in verdicts.failures {
        let is_its = |(server, _): &mut (&Server, _)| context.place_of(server) == place;
        if let Some((server, _)) = replies.answers.extract_if(.., is_its).next() {
            replies.failures.push(server.prefix(Failure::from(error)));
        }
    }
    Ok(replies)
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

/// What the check needs and no server had: a console, or a fault. `None` if nothing is missing.
fn missing_subjects(
    replies: &Replies<v1::VerifyResponse>,
    has_rules: bool,
) -> Option<Vec<Refusal>> {
    let responses = || replies.answers.iter().map(|(_, response)| response);
    // A server that has failed, or is too old to say, may be the one that had them.
    let is_silent = |it: &v1::VerifyResponse| it.console_contact() == ConsoleContact::Unspecified;
    if !replies.failures.is_empty() || responses().any(is_silent) {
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

/// As the server would have reported it.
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
