//! Handles the Wait and Verify calls.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout_at};
use tonic::{Request, Response, Status};

use super::errors::bad_cursor;
use super::{Api, RpcResult};
use crate::api::v1::check_service_server::CheckService;
use crate::api::{duration_to_proto, v1};
use crate::model::judge::Finding;
use crate::model::{Refusal, checked_duration};
use crate::server::fleet::{Condition, Expectation, Verdicts, WaitError};
use crate::server::journal::{Journal, Position};
use crate::server::runtime::{Instance, run_blocking_if_large};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_EXPECTATIONS: usize = 100;
/// Breaches are limited so that a response fits the 4 MiB that clients take by default.
const MAX_BREACHES: usize = 500;

#[tonic::async_trait]
impl CheckService for Api {
    async fn wait(&self, request: Request<v1::WaitRequest>) -> RpcResult<v1::WaitResponse> {
        let (metadata, _, request) = request.into_parts();
        let journal = self.fleet.journal();
        let start = self.position("after_cursor", &request.after_cursor)?;
        let condition = Condition::new(request.condition.unwrap_or_default())?;
        let checked = |time| checked_duration("timeout", time);
        let timeout = request.timeout.map_or(Ok(DEFAULT_TIMEOUT), checked)?;
        let selection = self.select_at_least_one(&metadata, request.pods.as_ref())?;
        let pods = selection.pods;
        // A wait for an event starts before pending input is handled, and any other after it.
        let start = start.or(matches!(condition, Condition::Event(_)).then(|| journal.head()));
        self.drain_input_or_report(&pods).await?;
        let start = start.unwrap_or_else(|| journal.head());
        let waiting = self
            .fleet
            .wait(pods, condition, request.any, start, timeout);
        match self.unless_stopping(waiting).await? {
            Ok((pod_numbers, position)) => {
                let cursor = journal.cursor(position);
                Ok(Response::new(v1::WaitResponse {
                    pod_numbers,
                    cursor,
                }))
            }
            Err(WaitError::Refused(refusal)) => Err(refusal.into()),
            Err(WaitError::Cursor(error)) => Err(bad_cursor(journal, "after_cursor", error)),
        }
    }

    async fn verify(&self, request: Request<v1::VerifyRequest>) -> RpcResult<v1::VerifyResponse> {
        let (metadata, _, request) = request.into_parts();
        if !(1..=MAX_EXPECTATIONS).contains(&request.expectations.len()) {
            let problem = format!("give 1 to {MAX_EXPECTATIONS}");
            return Err(Refusal::invalid("expectations", problem).into());
        }
        let expectations = request.expectations.into_iter().enumerate();
        let expectations =
            expectations.map(|(index, each)| Expectation::new(&self.fleet, index, each));
        let expectations: Arc<[_]> = expectations.collect::<Result<_, _>>()?;
        let checked = |time| checked_duration("timeout", time);
        let timeout = request.timeout.map_or(Ok(Duration::ZERO), checked)?;
        let deadline = Instant::now() + timeout;
        let after = self.position("after_cursor", &request.after_cursor)?;
        let selection = self.select_at_least_one(&metadata, request.pods.as_ref())?;
        let journal = self.fleet.journal();
        let verdicts = loop {
            let began = Instant::now();
            let verdicts = self
                .verify_once(&selection.pods, &expectations, after, request.spans_servers)
                .await?;
            if verdicts.is_settled || began >= deadline || request.timeout.is_none() {
                break verdicts;
            }
            // Each round reads the whole history. So that events from a busy pod cannot keep a core
            // at work, the next round waits at least as long as this one took.
            let backoff = sleep_until((Instant::now() + began.elapsed()).min(deadline));
            let next_event = timeout_at(deadline, journal.wait_past(verdicts.end));
            let _ = self
                .unless_stopping(async { tokio::join!(backoff, next_event) })
                .await?;
        };
        self.fleet.remember_breaches(&verdicts.breaches);
        let outcomes = verdicts
            .pods
            .into_iter()
            .map(|verdict| verdict.map(|()| false));
        Ok(Response::new(v1::VerifyResponse {
            results: selection.results(outcomes.collect(), request.return_partial_success)?,
            cursor: journal.cursor(verdicts.end),
            breaches: list_breaches(journal, &verdicts.breaches),
            mission_count: verdicts.mission_count,
            other_pilots_uptime: verdicts.other_pilots_uptime.map(duration_to_proto),
            has_polls: verdicts.has_polls,
            console_contact: verdicts.console_contact.into(),
            has_faults: verdicts.has_faults,
            link_figures: verdicts.link_figures,
        }))
    }
}

/// Lists each breach once, and again for every other pod whose first of that rule it is.
fn list_breaches(journal: &Journal, findings: &[Finding]) -> Vec<v1::Breach> {
    let mut breaches = Vec::new();
    let mut listed = HashSet::new();
    for finding in findings {
        let message = finding.to_proto(&|position| journal.cursor(position));
        let first_pod = finding
            .position_on(finding.pod)
            .map_or(finding.pods[0].0, |_| finding.pod);
        let others = finding.pods.iter().filter(|(pod, _)| *pod != first_pod);
        listed.insert((first_pod, finding.rule.name()));
        breaches.push(v1::Breach {
            pod: first_pod,
            ..message.clone()
        });
        for (pod, position) in others.filter(|(pod, _)| listed.insert((*pod, finding.rule.name())))
        {
            breaches.push(v1::Breach {
                pod: *pod,
                cursor: journal.cursor(*position),
                ..message.clone()
            });
        }
        if breaches.len() >= MAX_BREACHES {
            breaches.truncate(MAX_BREACHES);
            break;
        }
    }
    breaches
}

impl Api {
    async fn verify_once(
        &self,
        instances: &[Arc<Instance>],
        expectations: &Arc<[Expectation]>,
        after: Option<Position>,
        spans_servers: bool,
    ) -> Result<Verdicts, Status> {
        let unread = self.drain_input_or_report(instances).await?;
        let fleet = self.fleet.clone();
        let instances = instances.to_vec();
        let expectations = expectations.clone();
        let size = fleet.verify_size(&instances, &expectations, after);
        let verify = move || fleet.verify(&instances, &expectations, after, &unread, spans_servers);
        let verdicts = run_blocking_if_large(size, verify).await;
        verdicts.map_err(|error| bad_cursor(self.fleet.journal(), "after_cursor", error))
    }
}
