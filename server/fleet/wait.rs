//! Waits until something has been true of pods. The answer depends only on what happened since
//! the cursor, never on when the wait began to look.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use tonic::Code;

use super::Fleet;
use crate::server::host::Host;
use crate::server::journal::{CursorError, Entry, Pattern, Position};
use crate::server::pod::{Facts, Pod, Refusal, describe};
use crate::wire::api::v1::condition::Subject;
use crate::wire::api::v1::{self, InstallPhase, Power, event::Detail};
use crate::wire::api::{enum_words, reason};
use crate::wire::text::clip;

const PODS_EXPLAINED: usize = 4;
const EVENTS_SHOWN: usize = 4;
/// How far back an explanation looks for a pod's last events.
const EVENTS_SEARCHED: u64 = 50_000;

#[derive(Debug, thiserror::Error)]
pub enum WaitError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Cursor(#[from] CursorError),
}

pub enum Condition {
    Fact { subject: Subject, negate: bool },
    Event(Pattern),
}

impl Condition {
    pub fn new(condition: v1::Condition) -> Result<Self, Refusal> {
        let invalid =
            |field: &str, problem| Refusal::invalid(&format!("condition{field}"), problem);
        let negate = condition.negate;
        let mut subject = condition
            .subject
            .ok_or_else(|| invalid("", "say what to wait for"))?;
        let fault = match &mut subject {
            Subject::Event(_) if negate => Some((".negate", "is not for events")),
            Subject::Event(pattern) => {
                return Pattern::new("condition.event", pattern).map(Self::Event);
            }
            Subject::State(n) if !is_named::<v1::MissionState>(*n) => {
                Some((".state", "name a state"))
            }
            Subject::Power(n) if !is_named::<Power>(*n) => Some((".power", "name a power")),
            Subject::InstallPhase(n) if !is_named::<InstallPhase>(*n) => {
                Some((".install_phase", "name a phase"))
            }
            Subject::Volume(volume) if !(0.0..=1.0).contains(volume) => {
                Some((".volume", "must be from 0 to 1"))
            }
            Subject::AppRegistered(name) | Subject::AppRunning(name) => {
                *name = name.to_lowercase();
                name.is_empty()
                    .then_some(("", "give an app's GUID or name"))
            }
            _ => None,
        };
        match fault {
            Some((field, problem)) => Err(invalid(field, problem)),
            None => Ok(Self::Fact { subject, negate }),
        }
    }

    fn holds(&self, facts: &Facts) -> bool {
        let Self::Fact { subject, negate } = self else {
            return false;
        };
        let apps = facts.apps.as_deref();
        let is_true = match subject {
            Subject::State(state) => facts.state.map(i32::from) == Some(*state),
            Subject::Power(power) => i32::from(facts.power) == *power,
            Subject::GameRunning(wanted) => facts.state.is_some() == *wanted,
            Subject::ConsoleConnected(wanted) => facts.console_connected == *wanted,
            Subject::HasEgg(wanted) => facts.has_egg == *wanted,
            Subject::Provisioned(wanted) => facts.provisioned == *wanted,
            Subject::AppRegistered(name) => apps.is_some_and(|apps| apps.registered.contains(name)),
            Subject::AppRunning(name) => apps.is_some_and(|apps| apps.running.contains(name)),
            Subject::InstallPhase(phase) => i32::from(facts.install_phase) == *phase,
            Subject::Volume(volume) => (f64::from(facts.volume) - volume).abs() <= 0.001,
            Subject::Event(_) => false,
        };
        is_true != *negate
    }

    /// Where the entry shows that it held, for a wait that began at `start`.
    fn met_at(&self, entry: &Entry, start: Position) -> Option<Position> {
        match self {
            Self::Event(pattern) => pattern.matches(entry).then_some(entry.position),
            _ if self.holds(&entry.before) => Some(start),
            _ => self.holds(&entry.after).then_some(entry.position),
        }
    }
}

fn is_named<E: TryFrom<i32>>(number: i32) -> bool {
    number != 0 && E::try_from(number).is_ok()
}

impl fmt::Display for Condition {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (subject, negate) = match self {
            Self::Event(pattern) => return pattern.fmt(out),
            Self::Fact { subject, negate } => (subject, *negate),
        };
        let (words, wanted) = match subject {
            Subject::State(n) => (
                format!("{:?}", v1::MissionState::try_from(*n).unwrap_or_default()),
                true,
            ),
            Subject::Power(n) => (
                format!(
                    "power {}",
                    enum_words(Power::try_from(*n).unwrap_or_default())
                ),
                true,
            ),
            Subject::InstallPhase(n) => {
                let phase = InstallPhase::try_from(*n).unwrap_or_default();
                (format!("an install that is {}", enum_words(phase)), true)
            }
            Subject::GameRunning(wanted) => ("a running game".to_owned(), *wanted),
            Subject::ConsoleConnected(wanted) => ("a console's connection".to_owned(), *wanted),
            Subject::HasEgg(wanted) => ("a kept egg".to_owned(), *wanted),
            Subject::Provisioned(wanted) => ("a session key".to_owned(), *wanted),
            Subject::AppRegistered(name) => (format!("the registration of {name:?}"), true),
            Subject::AppRunning(name) => (format!("a process of {name:?}"), true),
            Subject::Volume(volume) => (format!("a volume of {volume}"), true),
            Subject::Event(_) => ("an event".to_owned(), true),
        };
        let end = if wanted == negate { "the end of " } else { "" };
        write!(out, "{end}{words}")
    }
}

/// The pods that a wait is still waiting for, and those that have met it.
struct Tally {
    pending: BTreeMap<u32, Arc<Host>>,
    met: Vec<u32>,
    position: Position,
    any: bool,
}

impl Tally {
    fn is_done(&self) -> bool {
        self.pending.is_empty() || (self.any && !self.met.is_empty())
    }

    fn meet(&mut self, pod: u32, position: Position) {
        self.pending.remove(&pod);
        self.met.push(pod);
        self.position = self.position.max(position);
    }

    /// Takes in the pods that meet it now, and whose last event is not past `since`.
    fn meet_present(&mut self, condition: &Condition, since: Position, start: Position) {
        for (number, host) in self.pending.clone() {
            let (facts, last_event) = host.read_at(Pod::facts);
            if last_event <= since && condition.holds(&facts) {
                self.meet(number, last_event.max(start));
            }
        }
    }
}

impl Fleet {
    /// Returns the pods that met the condition, and where the last of them did.
    pub async fn wait(
        &self,
        hosts: Vec<Arc<Host>>,
        (condition, any): (Condition, bool),
        start: Position,
        patience: Duration,
    ) -> Result<(Vec<u32>, Position), WaitError> {
        let (journal, deadline) = (self.journal(), Instant::now() + patience);
        let mut tally = Tally {
            pending: hosts
                .into_iter()
                .map(|host| (host.number(), host))
                .collect(),
            met: Vec::new(),
            position: start,
            any,
        };
        // For the other pods, their first event tells what was true at the start.
        tally.meet_present(&condition, start, start);
        let (mut read, mut end) = (start, Position::MAX);
        while !tally.is_done() {
            if end == Position::MAX && Instant::now() >= deadline {
                end = journal.head();
            }
            let entries = match journal.read(read, end) {
                Ok(entries) => entries,
                Err(lost) => {
                    tally.meet_present(&condition, Position::MAX, start);
                    if tally.is_done() {
                        break;
                    }
                    return Err(lost.into());
                }
            };
            match entries.last() {
                Some(last) => read = last.position,
                None if read >= end => {
                    return Err(self.timed_out(&tally, &condition, patience).into());
                }
                None => drop(tokio::time::timeout_at(deadline, journal.grown_past(read)).await),
            }
            for entry in &entries {
                if tally.is_done() || !tally.pending.contains_key(&entry.pod) {
                    continue;
                }
                if let Some(position) = condition.met_at(entry, start) {
                    tally.meet(entry.pod, position);
                } else if is_removal(entry) && tally.pending[&entry.pod].is_removed() {
                    let message = format!("pod {} was removed during the wait", entry.pod);
                    return Err(Refusal::not_found(reason::POD_NOT_FOUND, message).into());
                }
            }
            tokio::task::consume_budget().await;
        }
        tally.met.sort_unstable();
        Ok((tally.met, tally.position))
    }

    fn timed_out(&self, tally: &Tally, condition: &Condition, patience: Duration) -> Refusal {
        let numbers: Vec<&u32> = tally.pending.keys().collect();
        let mut message = format!(
            "waited {} in vain for {condition} on {} {}",
            humantime::format_duration(patience),
            if numbers.len() == 1 { "pod" } else { "pods" },
            describe::some_of(&numbers)
        );
        for (number, host) in tally.pending.iter().take(PODS_EXPLAINED) {
            let _ = write!(message, "\npod {number} {}", describe::pod(&host.status()));
            for entry in self.last_events(*number).iter().rev() {
                let _ = write!(message, "\n  {}", brief(entry));
            }
        }
        Refusal::new(Code::DeadlineExceeded, reason::WAIT_TIMEOUT, message)
    }

    /// Newest first.
    fn last_events(&self, pod: u32) -> Vec<Arc<Entry>> {
        let mut until = self.journal().head();
        let after = until.saturating_sub(EVENTS_SEARCHED);
        let batches = std::iter::from_fn(|| {
            let batch = self.journal().read_back(after, until);
            until = batch.last()?.position - 1;
            Some(batch)
        });
        let own = batches.flatten().filter(|entry| entry.pod == pod);
        own.take(EVENTS_SHOWN).collect()
    }
}

fn is_removal(entry: &Entry) -> bool {
    matches!(entry.detail, Detail::Fleet(fleet) if fleet.change() == v1::fleet_event::Change::Removed)
}

/// An event as a failure quotes it.
pub(super) fn brief(entry: &Entry) -> String {
    let text = clip(&entry.text(), 160).into_owned();
    format!("at {:.3}s: {text}", entry.pod_time.as_secs_f64())
}
