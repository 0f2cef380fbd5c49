//! Verify: assertions over what has happened to pods.

mod egg;
mod expectation;
mod health;
mod history;
mod rules;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

pub use expectation::Expectation;
use history::History;
use rules::RuleVerdicts;

use super::Fleet;
use crate::api::Reason;
use crate::api::v1::{ConsoleContact, LinkFigures};
use crate::model::Refusal;
use crate::model::health::missing_polls;
use crate::model::judge::{Finding, Rule, Scope, missing_console, missing_faults};
use crate::server::journal::{CursorError, Entry, Position};
use crate::server::runtime::{Instance, UnreadCause};

/// An expectation that a pod does not meet, or that cannot be judged.
#[derive(Clone)]
struct Miss {
    text: String,
    /// True if no later event can make the expectation hold.
    is_final: bool,
    /// True if the expectation could not be judged.
    is_inconclusive: bool,
}

impl Miss {
    fn not_yet_met(text: String) -> Self {
        Self {
            text,
            is_final: false,
            is_inconclusive: false,
        }
    }

    fn final_failure(text: String) -> Self {
        Self {
            is_final: true,
            ..Self::not_yet_met(text)
        }
    }

    fn inconclusive(text: String) -> Self {
        Self {
            is_inconclusive: true,
            ..Self::not_yet_met(text)
        }
    }

    fn cannot_tell(expected: &str, cause: &str) -> Self {
        Self::inconclusive(format!("{expected}, and cannot tell: {cause}"))
    }
}

impl From<&Refusal> for Miss {
    fn from(refusal: &Refusal) -> Self {
        Self {
            is_inconclusive: refusal.reason == Reason::CannotTell,
            ..Self::not_yet_met(refusal.message.clone())
        }
    }
}

pub struct Verdicts {
    /// Each pod has one result, in the order in which the pods were given.
    pub pods: Vec<Result<(), Refusal>>,
    pub breaches: Vec<Finding>,
    /// The number of missions that were judged. It is `None` unless a rule is expected.
    pub mission_count: Option<u32>,
    /// The uptime at the first of those with a pilot that is left to the caller.
    pub other_pilots_uptime: Option<Duration>,
    pub console_contact: ConsoleContact,
    /// `None` unless faults are expected to have fired.
    pub has_faults: Option<bool>,
    /// `None` unless the time between polls is checked.
    pub has_polls: Option<bool>,
    /// The list is empty unless the console's health is checked.
    pub link_figures: Vec<LinkFigures>,
    /// True if every expectation holds, or if one has failed that no later event can satisfy.
    pub is_settled: bool,
    /// The events up to this journal position were checked.
    pub end: Position,
}

impl Fleet {
    /// About how many bytes `verify` will go through. It may be the whole journal.
    pub fn verify_size(
        &self,
        instances: &[Arc<Instance>],
        expectations: &[Expectation],
        after: Option<Position>,
    ) -> usize {
        const BYTES_PER_EVENT: usize = 16;
        let may_read_much = expectations.iter().any(|it| {
            let is_timed = |rule: &Rule| matches!(rule, Rule::CheckedWithin(_));
            matches!(it, Expectation::EggField(_) | Expectation::EggPilots(_))
                || matches!(it, Expectation::Rules(rules) if rules.iter().any(is_timed))
        });
        if may_read_much {
            return usize::MAX;
        }
        // The missions after a cursor are counted one by one, and each has many events.
        let counts_missions = |it| matches!(it, &Expectation::Rules(_) | &Expectation::Flew(_));
        let reads_missions = after.is_some() && expectations.iter().any(counts_missions);
        if !reads_missions && !expectations.iter().any(Expectation::reads_events) {
            return instances.len() * BYTES_PER_EVENT * expectations.len();
        }
        let start = after.or_else(|| {
            instances
                .iter()
                .map(|instance| instance.read(|_, state| state.history_start))
                .min()
        });
        let events = (self.journal().head() - start.unwrap_or(0)) as usize + instances.len();
        events.saturating_mul(BYTES_PER_EVENT * expectations.len())
    }

    /// With `spans_servers`, the caller decides whether there was anything to look at.
    pub fn verify(
        &self,
        instances: &[Arc<Instance>],
        expectations: &[Expectation],
        after: Option<Position>,
        unread: &HashMap<u32, UnreadCause>,
        spans_servers: bool,
    ) -> Result<Verdicts, CursorError> {
        let mut starts = HashMap::new();
        let mut console_contact = ConsoleContact::Absent;
        for instance in instances {
            instance.read(|_, state| {
                let start = after.unwrap_or(state.history_start);
                starts.insert(instance.number(), start);
                console_contact = console_contact.max(state.contact.since(start));
            });
        }
        if console_contact == ConsoleContact::Absent && !unread.is_empty() {
            console_contact = ConsoleContact::Unknown;
        }
        let end = self.journal().head();
        let mut entries = HashMap::new();
        if expectations.iter().any(Expectation::reads_events) {
            entries = self.entries_by_pod(&starts, end)?;
        }
        let histories = Vec::from_iter(instances.iter().map(|instance| History {
            fleet: self,
            instance,
            entries: entries.get(&instance.number()).map_or(&[], Vec::as_slice),
            unread: unread.get(&instance.number()),
        }));
        let mut rules = Vec::new();
        for expectation in expectations {
            if let Expectation::Rules(own) = expectation {
                let new = Vec::from_iter(own.iter().filter(|rule| !rules.contains(*rule)));
                rules.extend(new);
            }
        }
        let mut judged = RuleVerdicts::default();
        if !rules.is_empty() {
            let scope = Scope {
                starts: starts.iter().map(|(pod, start)| (*pod, *start)).collect(),
                is_since_restore: after.is_none(),
            };
            judged = self.judge_rules(scope, &rules, unread, spans_servers);
        }
        let expects_faults = expectations
            .iter()
            .any(|it| matches!(it, Expectation::FaultsFired));
        let has_faults = expects_faults.then(|| histories.iter().any(History::has_faults));
        let health_limits = Vec::from_iter(expectations.iter().filter_map(|it| match it {
            Expectation::Health(limit) => Some(*limit),
            _ => None,
        }));
        let needs_polls = health_limits.iter().any(|limit| limit.needs_polls());
        let needs_console =
            !rules.is_empty() || health_limits.iter().any(|limit| !limit.needs_polls());
        let has_polls = needs_polls.then(|| histories.iter().any(health::may_have_polls));
        let start_time = after.map(|position| self.journal().time_bounds(position));

        let mut missing = Vec::new();
        if !spans_servers {
            if needs_console {
                missing.extend(missing_console(console_contact));
            }
            missing.extend(has_faults.and_then(missing_faults));
            missing.extend(has_polls.and_then(missing_polls));
        }

        let mut pods = Vec::new();
        let mut link_figures = Vec::new();
        let mut is_final = false;
        for history in &histories {
            let number = history.instance.number();
            let mut misses = Vec::from_iter(missing.iter().map(Miss::from));
            misses.extend(expectations.iter().filter_map(|it| history.miss(it)));
            misses.extend(judged.misses.remove(&number).into_iter().flatten());
            for expectation in expectations {
                if let Expectation::Flew(count) = expectation {
                    misses.extend(self.flights_miss(number, *count, after, history.unread));
                }
            }
            for limit in &health_limits {
                misses.extend(limit.misses(history, start_time.as_ref()));
            }
            if !health_limits.is_empty() {
                link_figures.extend(health::link_figures(history.instance, start_time.as_ref()));
            }
            is_final |= misses.iter().any(|miss| miss.is_final);
            pods.push(verdict(misses));
        }
        Ok(Verdicts {
            is_settled: is_final || pods.iter().all(Result::is_ok),
            pods,
            breaches: judged.breaches,
            mission_count: (!rules.is_empty()).then_some(judged.mission_count),
            other_pilots_uptime: judged.other_pilots_uptime,
            console_contact,
            has_faults,
            has_polls,
            link_figures,
            end,
        })
    }

    /// Each pod's events after its position in `starts`. A pod that has none is left out.
    fn entries_by_pod(
        &self,
        starts: &HashMap<u32, Position>,
        end: Position,
    ) -> Result<HashMap<u32, Vec<Arc<Entry>>>, CursorError> {
        let is_wanted = |pod, position| starts.get(&pod).is_some_and(|start| position > *start);
        let mut by_pod: HashMap<u32, Vec<Arc<Entry>>> = HashMap::new();
        let mut read = starts.values().copied().min().unwrap_or(end);
        loop {
            let entries = self.journal().read(read, end, is_wanted)?;
            if entries.is_empty() {
                return Ok(by_pod);
            }
            for entry in entries {
                read = entry.position;
                if is_wanted(entry.pod, entry.position) {
                    by_pod.entry(entry.pod).or_default().push(entry);
                }
            }
        }
    }
}

fn verdict(misses: Vec<Miss>) -> Result<(), Refusal> {
    let reason = if misses.iter().all(|miss| miss.is_inconclusive) {
        Reason::CannotTell
    } else {
        Reason::ExpectationFailed
    };
    let text = Vec::from_iter(misses.into_iter().map(|miss| miss.text)).join("\n");
    if text.is_empty() {
        return Ok(());
    }
    Err(Refusal::new(reason, text))
}
