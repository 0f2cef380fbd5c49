//! Selects the pods that a call is about, identifies its caller, and collects the pods' results.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use tonic::Status;
use tonic::metadata::MetadataMap;

use super::{Api, errors};
use crate::api::{LEASE_METADATA, Reason, v1};
use crate::model::{Outcome, Refusal};
use crate::server::fleet::Lease;
use crate::server::journal::{Filter, Position};
use crate::server::runtime::{Caller, Instance, UnreadCause};
use crate::util::text::clip;

const MAX_FAILURES_NAMED: usize = 8;
/// The errors of one response share this limit, so that it fits clients' default limit of 4 MiB.
const ERROR_BYTES: usize = 2 << 20;
/// A command runs on this many pods at once, which bounds its memory with thousands of pods.
const PODS_AT_ONCE: usize = 128;
/// How long a command or a read waits for input that came before it. It then goes ahead.
const INPUT_GRACE: Duration = Duration::from_secs(1);
/// How long a call waits for earlier input if its answer depends on that input. It then says that
/// it cannot tell, well before `vpodctl` would give up on the call.
const INPUT_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Selection {
    /// The pods are sorted by number.
    pub pods: Vec<Arc<Instance>>,
    pub caller: Caller,
}

/// Carries out a command on each selected pod, and makes its response. All commands have the
/// same fields for that.
macro_rules! for_each_pod {
    ($api:expr, $request:expr, $response:ident, $act:expr $(, $more:ident)?) => {{
        let message = $request.get_ref();
        let selection = $api.select($request.metadata(), message.pods.as_ref())?;
        $api.drain_input(&selection.pods).await;
        let results = selection.run_on_each(message.return_partial_success, $act).await?;
        let cursor = $api.cursor();
        Ok(tonic::Response::new(v1::$response { results, cursor $(, $more)? }))
    }};
}
pub(super) use for_each_pod;

impl Selection {
    /// Runs `act` on every selected pod, `PODS_AT_ONCE` at a time, and returns their results.
    pub async fn run_on_each<'a, F: Future<Output = Outcome>>(
        &'a self,
        allow_partial: bool,
        act: impl Fn(&'a Arc<Instance>, Caller) -> F,
    ) -> Result<Vec<v1::PodResult>, Status> {
        let mut outcomes = vec![Ok(false); self.pods.len()];
        let mut waiting = self.pods.iter().enumerate();
        let mut under_way = FuturesUnordered::new();
        loop {
            for (index, instance) in waiting.by_ref().take(PODS_AT_ONCE - under_way.len()) {
                let outcome = act(instance, self.caller);
                under_way.push(async move { (index, outcome.await) });
            }
            let Some((index, outcome)) = under_way.next().await else {
                return self.results(outcomes, allow_partial);
            };
            outcomes[index] = outcome;
            // The task yields, so that consoles are still served during a command on thousands of
            // pods.
            tokio::task::consume_budget().await;
        }
    }

    /// Pairs each pod with its outcome. Unless `allow_partial` is set, one failure fails the whole
    /// call.
    pub fn results(
        &self,
        outcomes: Vec<Outcome>,
        allow_partial: bool,
    ) -> Result<Vec<v1::PodResult>, Status> {
        let outcomes = || self.pods.iter().map(|it| it.number()).zip(&outcomes);
        let mut failures = Vec::new();
        for (pod, outcome) in outcomes() {
            if let Err(refusal) = outcome {
                failures.push((pod, refusal));
            }
        }
        if let Some((_, first)) = failures.first().filter(|_| !allow_partial) {
            let named = failures.iter().take(MAX_FAILURES_NAMED);
            let mut lines: Vec<String> = named
                .flat_map(|(pod, why)| why.message.lines().map(move |line| with_pod(*pod, line)))
                .collect();
            if failures.len() > MAX_FAILURES_NAMED {
                lines.push(format!(
                    "and {} more pods",
                    failures.len() - MAX_FAILURES_NAMED
                ));
            }
            let mut refusal = (*first).clone();
            refusal.message = lines.join("\n");
            return Err(refusal.into());
        }
        let bytes_per_error = ERROR_BYTES / failures.len().max(1);
        let results = outcomes().map(|(pod, outcome)| v1::PodResult {
            pod,
            changed: matches!(outcome, Ok(true)),
            error: outcome.as_ref().err().map(|refusal| v1::PodError {
                code: errors::code(refusal.reason).into(),
                reason: <&str>::from(refusal.reason).to_owned(),
                message: clip(&refusal.message, bytes_per_error).into_owned(),
            }),
        });
        Ok(results.collect())
    }
}

/// Puts the pod's number before a line, unless it is indented and so continues the line before.
fn with_pod(pod: u32, line: &str) -> String {
    if line.starts_with(' ') {
        line.to_owned()
    } else {
        format!("pod {pod}: {line}")
    }
}

impl Api {
    /// Lets the pods act on what reached their sockets before this call.
    pub(super) async fn drain_input(&self, instances: &[Arc<Instance>]) {
        self.fleet.shared.drain_input(instances, INPUT_GRACE).await;
    }

    /// Like `drain_input`, but also returns the pods that still have unread input, by number.
    pub(super) async fn drain_input_or_report(
        &self,
        instances: &[Arc<Instance>],
    ) -> Result<HashMap<u32, UnreadCause>, Status> {
        let shared = &self.fleet.shared;
        let unread = shared.drain_input(instances, INPUT_TIMEOUT);
        let unread = self.unless_stopping(unread).await?;
        shared.mark_gaps();
        Ok(unread)
    }

    /// Selects the pods for a check, which must not pass only because it has no pods.
    pub(super) fn select_at_least_one(
        &self,
        metadata: &MetadataMap,
        selector: Option<&v1::PodSelector>,
    ) -> Result<Selection, Refusal> {
        let selection = self.select(metadata, selector)?;
        if selection.pods.is_empty() {
            return Err(Refusal::new(
                Reason::PodNotFound,
                "there is no pod to check",
            ));
        }
        Ok(selection)
    }

    /// Selects the pods for a command. An empty selector is refused unless the caller has a lease
    /// or the server has exactly one pod.
    pub(super) fn select(
        &self,
        metadata: &MetadataMap,
        selector: Option<&v1::PodSelector>,
    ) -> Result<Selection, Refusal> {
        let lease = self.lease_of(metadata)?;
        let is_empty = selector.is_none_or(|each| !each.all && each.numbers.is_empty());
        if is_empty && lease.is_none() && self.fleet.count() != 1 {
            let count = self.fleet.count();
            let message = format!("this server has {count} pods; say which, or all");
            return Err(Refusal::new(Reason::SelectionNeeded, message));
        }
        let caller = Caller::Client(lease.as_ref().map(|lease| lease.id));
        let pods = self.resolve_selector(lease, selector)?;
        Ok(Selection { pods, caller })
    }

    /// Selects the pod with this number. The number 0 means the only pod.
    pub(super) fn select_one(
        &self,
        metadata: &MetadataMap,
        number: u32,
    ) -> Result<Arc<Instance>, Refusal> {
        if number != 0 {
            return self.fleet.get(number);
        }
        match &self.select_to_read(metadata, None)?[..] {
            [lone] => Ok(lone.clone()),
            pods => {
                let message = format!("there are {} pods; say which", pods.len());
                Err(Refusal::new(Reason::SelectionNeeded, message))
            }
        }
    }

    pub(super) fn select_to_read(
        &self,
        metadata: &MetadataMap,
        selector: Option<&v1::PodSelector>,
    ) -> Result<Vec<Arc<Instance>>, Refusal> {
        let lease = self.lease_of(metadata)?;
        self.resolve_selector(lease, selector)
    }

    pub(super) fn filter(
        &self,
        metadata: &MetadataMap,
        selector: Option<&v1::PodSelector>,
        kinds: &[i32],
    ) -> Result<Filter, Refusal> {
        let lease = self.lease_of(metadata)?;
        // A removed pod's number is accepted, because its events stay in the journal.
        let pods = match numbers(selector)? {
            Some(numbers) => {
                for pod in &numbers {
                    self.fleet.check_known(*pod)?;
                }
                Some(numbers.into_iter().collect())
            }
            None => lease.map(|lease| lease.pods.iter().map(|it| it.number()).collect()),
        };
        let parse = |number: i32| {
            let kind = v1::EventKind::try_from(number).ok().filter(|_| number != 0);
            kind.ok_or_else(|| Refusal::invalid("kinds", format!("{number} is no known kind")))
        };
        let kinds: Result<_, _> = sorted_unique(kinds).into_iter().map(parse).collect();
        kinds.map(|kinds| Filter { pods, kinds })
    }

    /// Returns the cursor's journal position, or `None` if the cursor is empty.
    pub(super) fn position(&self, field: &str, cursor: &str) -> Result<Option<Position>, Status> {
        let journal = self.fleet.journal();
        let position = (!cursor.is_empty()).then(|| journal.position(cursor));
        position
            .transpose()
            .map_err(|error| errors::bad_cursor(journal, field, error))
    }

    fn lease_of(&self, metadata: &MetadataMap) -> Result<Option<Lease>, Refusal> {
        let token = metadata.get(LEASE_METADATA).filter(|it| !it.is_empty());
        let lease = token.map(|token| self.fleet.lease(token.to_str().unwrap_or_default()));
        lease.transpose()
    }

    /// Returns the pods that the selector numbers. With no numbers, it returns the lease's pods, or
    /// all pods if there is no lease.
    fn resolve_selector(
        &self,
        lease: Option<Lease>,
        selector: Option<&v1::PodSelector>,
    ) -> Result<Vec<Arc<Instance>>, Refusal> {
        let is_present = |it: &&Arc<Instance>| !it.read(|_, state| state.removed);
        let requested = numbers(selector)?;
        match (requested, lease) {
            (Some(numbers), _) => numbers.into_iter().map(|it| self.fleet.get(it)).collect(),
            (None, Some(lease)) => Ok(lease.pods.iter().filter(is_present).cloned().collect()),
            (None, None) => Ok(self.fleet.all()),
        }
    }
}

/// Returns the selector's pod numbers, or `None` if it has none.
fn numbers(selector: Option<&v1::PodSelector>) -> Result<Option<Vec<u32>>, Refusal> {
    match selector.filter(|selector| !selector.numbers.is_empty()) {
        Some(both) if both.all => Err(Refusal::invalid("pods", "give numbers or all, not both")),
        selector => Ok(selector.map(|selector| sorted_unique(&selector.numbers))),
    }
}

pub(super) fn sorted_unique<T: Copy + Ord>(numbers: &[T]) -> Vec<T> {
    let mut numbers = numbers.to_vec();
    numbers.sort_unstable();
    numbers.dedup();
    numbers
}
