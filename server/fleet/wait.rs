//! Waits until something has been true of pods. The answer depends only on what happened since
//! the cursor, never on when the wait began to look.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::{Condition, Fleet};
use crate::api::Reason;
use crate::api::v1::{self, event::Detail};
use crate::model::{Refusal, describe};
use crate::server::journal::{CursorError, Entry, Position};
use crate::server::runtime::Instance;
use crate::util::text::{clip, short_list};

const PODS_EXPLAINED: usize = 4;
const EVENTS_SHOWN: usize = 4;
/// The most events that are searched for a pod's last events, when explaining a wait's result.
const EVENTS_SEARCHED: u64 = 50_000;

#[derive(Debug, thiserror::Error)]
pub enum WaitError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Cursor(#[from] CursorError),
}

/// The pods that a wait is still waiting for, and those that have met it.
struct WaitState {
    pending: BTreeMap<u32, Arc<Instance>>,
    met: Vec<u32>,
    position: Position,
    /// Set if the wait ends as soon as one pod meets the condition.
    any: bool,
    /// For each pod that met the condition when the call came, but has events after the cursor,
    /// this is the position of its last event at that moment.
    held_at: BTreeMap<u32, Position>,
    /// For each pod, this has a marker for left-out events that may have met the condition.
    gaps: BTreeMap<u32, Arc<Entry>>,
}

impl WaitState {
    fn is_done(&self) -> bool {
        self.pending.is_empty() || (self.any && !self.met.is_empty())
    }

    fn mark_met(&mut self, pod: u32, position: Position) {
        self.pending.remove(&pod);
        self.met.push(pod);
        self.position = self.position.max(position);
    }

    /// Marks as met each pod that meets the condition now and has no event past `since`.
    fn check_present_state(&mut self, condition: &Condition, since: Position, start: Position) {
        for (number, instance) in self.pending.clone() {
            let (holds, last_event) =
                instance.read(|pod, state| (condition.holds_now(pod), state.last_event));
            if last_event <= since && holds {
                self.mark_met(number, last_event.max(start));
            } else if holds {
                self.held_at.insert(number, last_event);
            }
        }
    }

    /// App events carry only changes. A list that matches now and has not changed also matched at
    /// the start, unless events were left out.
    fn met_unchanged(
        &self,
        condition: &Condition,
        entry: &Entry,
        start: Position,
    ) -> Option<Position> {
        if !condition.is_about_an_app() {
            return None;
        }
        let holds = if condition.may_be_hidden_by(entry) {
            self.pending[&entry.pod].read(|pod, _| condition.holds_now(pod))
        } else {
            self.held_at.get(&entry.pod) == Some(&entry.position)
        };
        let has_gap = self.gaps.contains_key(&entry.pod);
        holds.then_some(if has_gap { entry.position } else { start })
    }
}

impl Fleet {
    /// Returns the pods that met the condition, and where the last of them did.
    pub async fn wait(
        &self,
        instances: Vec<Arc<Instance>>,
        condition: Condition,
        any: bool,
        start: Position,
        timeout: Duration,
    ) -> Result<(Vec<u32>, Position), WaitError> {
        let journal = self.journal();
        let deadline = Instant::now() + timeout;
        let numbered = instances.into_iter().map(|it| (it.number(), it));
        let mut state = WaitState {
            pending: numbered.collect(),
            met: Vec::new(),
            position: start,
            any,
            held_at: BTreeMap::new(),
            gaps: BTreeMap::new(),
        };
        // A pod with no event since the cursor is judged by its present state. For any other pod,
        // its first event tells what was true at the cursor.
        state.check_present_state(&condition, start, start);
        let mut read = start;
        let mut end = Position::MAX;
        while !state.is_done() {
            if end == Position::MAX && Instant::now() >= deadline {
                self.shared.mark_gaps();
                end = journal.head();
            }
            let entries = match journal.read(read, end, |pod, _| state.pending.contains_key(&pod)) {
                Ok(entries) => entries,
                Err(lost) => {
                    state.check_present_state(&condition, Position::MAX, start);
                    if !state.is_done() {
                        return Err(lost.into());
                    }
                    continue;
                }
            };
            match entries.last() {
                Some(last) => read = last.position,
                None if end != Position::MAX => {
                    return Err(self.timeout_error(&state, &condition, timeout).into());
                }
                None => drop(tokio::time::timeout_at(deadline, journal.wait_past(read)).await),
            }
            for entry in &entries {
                if state.is_done() || !state.pending.contains_key(&entry.pod) {
                    continue;
                }
                if condition.may_be_hidden_by(entry) {
                    state.gaps.insert(entry.pod, entry.clone());
                }
                let met = condition.met_at(entry, start);
                if let Some(at) = met.or_else(|| state.met_unchanged(&condition, entry, start)) {
                    state.mark_met(entry.pod, at);
                } else if is_removal(entry) && state.pending[&entry.pod].read(|_, it| it.removed) {
                    state.pending.remove(&entry.pod);
                    if !any || state.pending.is_empty() {
                        let message = format!("pod {} was removed during the wait", entry.pod);
                        return Err(Refusal::new(Reason::PodNotFound, message).into());
                    }
                }
            }
            tokio::task::consume_budget().await;
        }
        state.met.sort_unstable();
        Ok((state.met, state.position))
    }

    fn timeout_error(
        &self,
        state: &WaitState,
        condition: &Condition,
        timeout: Duration,
    ) -> Refusal {
        let numbers: Vec<&u32> = state.pending.keys().collect();
        let mut message = format!(
            "waited {} in vain for {condition} on {} {}",
            humantime::format_duration(timeout),
            if numbers.len() == 1 { "pod" } else { "pods" },
            short_list(&numbers)
        );
        for (number, instance) in state.pending.iter().take(PODS_EXPLAINED) {
            let _ = write!(
                message,
                "\npod {number} {}",
                describe::pod(&instance.status_without_apps())
            );
            if let Some(gap) = state.gaps.get(number) {
                let _ = write!(message, "; it may have happened unseen, as {}", gap.text());
            }
            for entry in self.last_events(*number).iter().rev() {
                let _ = write!(message, "\n  {}", event_line(entry));
            }
        }
        Refusal::new(Reason::WaitTimeout, message)
    }

    /// Returns the pod's last few events, newest first.
    fn last_events(&self, pod: u32) -> Vec<Arc<Entry>> {
        let mut until = self.journal().head();
        let after = until.saturating_sub(EVENTS_SEARCHED);
        let batches = std::iter::from_fn(|| {
            let batch = self.journal().read_back(after, until, |_, _| false).ok()?;
            until = batch.last()?.position - 1;
            Some(batch)
        });
        let of_this_pod = batches.flatten().filter(|entry| entry.pod == pod);
        of_this_pod.take(EVENTS_SHOWN).collect()
    }
}

fn is_removal(entry: &Entry) -> bool {
    matches!(&entry.detail, Detail::Fleet(fleet) if fleet.change() == v1::fleet_event::Change::Removed)
}

/// Formats an event as one short line, for a failure's message.
pub(super) fn event_line(entry: &Entry) -> String {
    let text = clip(&entry.text(), 160).into_owned();
    format!("at {:.3}s: {text}", entry.clock_elapsed.as_secs_f64())
}
