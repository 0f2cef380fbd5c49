//! Verify: assertions over what has happened to pods.

mod egg;
mod expectation;
mod history;
mod rules;

use std::collections::HashMap;
use std::sync::Arc;

pub use expectation::Expectation;
use history::History;

use super::Fleet;
use crate::api::Reason;
use crate::api::v1::ConsoleContact;
use crate::model::Refusal;
use crate::model::rules::{Breach, Rule, missing_console, missing_faults};
use crate::server::journal::{CursorError, Entry, Position};
use crate::server::runtime::{Instance, UnreadCause};

/// An expectation that a pod does not meet, or that cannot be judged.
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
    pub breaches: Vec<Breach>,
    pub console_contact: ConsoleContact,
    /// `None` unless faults are expected to have fired.
    pub has_faults: Option<bool>,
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
            matches!(
                it,
                Expectation::EggField(_) | Expectation::EggPilots(_) | Expectation::Rules(_)
            )
        });
        if may_read_much {
            return usize::MAX;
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
        let entries = self.entries_by_pod(&starts, end)?;
        let histories = Vec::from_iter(instances.iter().map(|instance| History {
            fleet: self,
            instance,
            entries: entries.get(&instance.number()).map_or(&[], Vec::as_slice),
            unread: unread.get(&instance.number()),
        }));
        let rules = Vec::from_iter(expectations.iter().flat_map(|it| match it {
            Expectation::Rules(rules) => &rules[..],
            _ => &[],
        }));
        let evidence = (!rules.is_empty()).then(|| self.rule_history(&starts, end));
        let expects_faults = expectations
            .iter()
            .any(|it| matches!(it, Expectation::FaultsFired));
        let has_faults = expects_faults.then(|| histories.iter().any(History::has_faults));

        let mut missing = Vec::new();
        if !spans_servers {
            if !rules.is_empty() {
                missing.extend(missing_console(console_contact));
            }
            missing.extend(has_faults.and_then(missing_faults));
        }

        let mut pods = Vec::new();
        let mut breaches = Vec::new();
        let mut is_final = false;
        for history in &histories {
            let number = history.instance.number();
            let mut misses = Vec::from_iter(missing.iter().map(Miss::from));
            misses.extend(expectations.iter().filter_map(|it| history.miss(it)));
            for rule in &rules {
                let breach = evidence.as_ref().and_then(|it| it.check(**rule, number));
                misses.extend(rule_miss(**rule, breach.as_ref(), history.unread));
                breaches.extend(breach.filter(|it| it.is_certain));
            }
            is_final |= misses.iter().any(|miss| miss.is_final);
            pods.push(verdict(misses));
        }
        Ok(Verdicts {
            is_settled: is_final || pods.iter().all(Result::is_ok),
            pods,
            breaches,
            console_contact,
            has_faults,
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

fn rule_miss(rule: Rule, breach: Option<&Breach>, unread: Option<&UnreadCause>) -> Option<Miss> {
    // A stranded pod may yet be freed, also by the input that is unread.
    let breach = breach.filter(|_| rule != Rule::NoneStranded || unread.is_none());
    if let Some(breach) = breach {
        return Some(Miss {
            text: breach.story.clone(),
            is_final: rule != Rule::NoneStranded,
            is_inconclusive: !breach.is_certain,
        });
    }
    // With no breach and no unread input, the rule holds.
    let cause = unread?;
    let name = rule.name();
    Some(Miss::inconclusive(format!(
        "cannot tell whether {name} holds: {cause}"
    )))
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
