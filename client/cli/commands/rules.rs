//! Verify on any number of servers. With several, the rules that look at other pods are judged here.

use std::time::Duration;

use crate::api::v1::{self, expectation::Assertion};
use crate::api::{Reason, duration_to_proto};
use crate::client::cli::selection::{Replies, Target, ask, cursor};
use crate::client::cli::{Context, Failure, Outcome, Server};
use crate::client::lab::rules::{Judged, Verdict, judge};
use crate::model::rules::Rule;

pub async fn verify<'a>(
    context: &'a Context,
    targets: &[Target<'a>],
    mut assertions: Vec<Assertion>,
    after: Option<&str>,
    within: Option<Duration>,
) -> Outcome<Replies<'a, v1::VerifyResponse>> {
    let clients = context.clients()?;
    let spanning = match clients.len() {
        1 => Vec::new(),
        _ => take_spanning_rules(&mut assertions),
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
        };
        (server.long_call(within.unwrap_or_default(), server.checks().verify(request))).await
    };
    let mut replies = ask(targets, async |target| {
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
    })
    .await;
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

/// As the server would have reported it.
fn add(response: &mut v1::VerifyResponse, verdict: Verdict) {
    let Verdict {
        breach, is_certain, ..
    } = verdict;
    for result in response
        .results
        .iter_mut()
        .filter(|it| it.pod == breach.pod)
    {
        let error = result.error.get_or_insert_with(|| v1::PodError {
            code: tonic::Code::FailedPrecondition.into(),
            reason: <&str>::from(Reason::CannotTell).to_owned(),
            message: String::new(),
        });
        if is_certain {
            error.reason = <&str>::from(Reason::ExpectationFailed).to_owned();
        }
        error.message = format!("{}\n{}", error.message, breach.story)
            .trim_start()
            .to_owned();
    }
    response.breaches.extend(is_certain.then_some(breach));
}
