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
use crate::model::Refusal;
use crate::model::rules::{Breach, Rule};
use crate::server::journal::{CursorError, Entry, Position};
use crate::server::runtime::{Instance, Unread};

struct Miss {
    text: String,
    /// No later event can mend it.
    is_final: bool,
    /// A rule could not be judged.
    is_doubt: bool,
}

impl Miss {
    fn so_far(text: String) -> Self {
        Self {
            text,
            is_final: false,
            is_doubt: false,
        }
    }

    fn for_good(text: String) -> Self {
        Self {
            is_final: true,
            ..Self::so_far(text)
        }
    }
}

pub struct Verdicts {
    /// One for each pod.
    pub pods: Vec<Result<(), Refusal>>,
    pub breaches: Vec<Breach>,
    /// All hold, or waiting would not help.
    pub is_settled: bool,
    /// The end of what was checked.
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
        if expectations.iter().any(|it| {
            matches!(
                it,
                Expectation::EggField(_) | Expectation::EggPilots(_) | Expectation::Rules(_)
            )
        }) {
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

    pub fn verify(
        &self,
        instances: &[Arc<Instance>],
        expectations: &[Expectation],
        after: Option<Position>,
        unread: &HashMap<u32, Unread>,
    ) -> Result<Verdicts, CursorError> {
        let mut histories: HashMap<u32, (Position, Vec<Arc<Entry>>)> = HashMap::new();
        for instance in instances {
            let history_start = instance.read(|_, state| state.history_start);
            histories.insert(
                instance.number(),
                (after.unwrap_or(history_start), Vec::new()),
            );
        }
        let end = self.journal().head();
        let mut read = histories
            .values()
            .map(|(start, _)| *start)
            .min()
            .unwrap_or(end);
        loop {
            let needs = |pod, lost| histories.get(&pod).is_some_and(|(start, _)| lost > *start);
            let entries = self.journal().read(read, end, needs)?;
            if entries.is_empty() {
                break;
            }
            for entry in entries {
                read = entry.position;
                if let Some((_, history)) = histories
                    .get_mut(&entry.pod)
                    .filter(|(start, _)| read > *start)
                {
                    history.push(entry);
                }
            }
        }
        let rules = Vec::from_iter(expectations.iter().flat_map(|it| match it {
            Expectation::Rules(rules) => &rules[..],
            _ => &[],
        }));
        let judged = || {
            histories
                .iter()
                .map(|(pod, (start, _))| (*pod, *start))
                .collect()
        };
        let evidence = (!rules.is_empty()).then(|| self.rule_history(&judged(), end));
        let (mut pods, mut breaches, mut is_final) = (Vec::new(), Vec::new(), false);
        for instance in instances {
            let number = instance.number();
            let history = History {
                fleet: self,
                instance,
                entries: &histories[&number].1,
                unread: unread.get(&number),
            };
            let mut misses = Vec::from_iter(expectations.iter().filter_map(|it| history.miss(it)));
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
            end,
        })
    }
}

fn rule_miss(rule: Rule, breach: Option<&Breach>, unread: Option<&Unread>) -> Option<Miss> {
    // A stranded pod may yet be freed, also by the input that is unread.
    let breach = breach.filter(|_| rule != Rule::NoneStranded || unread.is_none());
    Some(match (breach, unread) {
        (Some(breach), _) => Miss {
            text: breach.story.clone(),
            is_final: rule != Rule::NoneStranded,
            is_doubt: !breach.is_certain,
        },
        (None, unread) => Miss {
            is_doubt: true,
            ..Miss::so_far(format!(
                "cannot tell whether {} holds: {}",
                rule.name(),
                unread?
            ))
        },
    })
}

fn verdict(misses: Vec<Miss>) -> Result<(), Refusal> {
    let reason = match misses.iter().all(|miss| miss.is_doubt) {
        true => Reason::CannotTell,
        false => Reason::ExpectationFailed,
    };
    let text = Vec::from_iter(misses.into_iter().map(|miss| miss.text)).join("\n");
    text.is_empty()
        .then_some(())
        .ok_or_else(|| Refusal::new(reason, text))
}
