//! Assertions over one pod's events. A miss quotes the nearest thing that did happen.

use std::sync::Arc;

use super::{Expectation, Miss};
use crate::api::v1::{event::Detail, fault_event::Change};
use crate::model::{classify, describe};
use crate::server::fleet::Fleet;
use crate::server::fleet::wait::event_line;
use crate::server::journal::{Entry, Pattern};
use crate::server::runtime::{Instance, UnreadCause};
use crate::util::text::short_list;

const EVENTS_QUOTED: usize = 3;

/// A pod's events in the range that is checked.
pub(super) struct History<'a> {
    pub fleet: &'a Fleet,
    pub instance: &'a Instance,
    pub entries: &'a [Arc<Entry>],
    /// Set if input that had reached the pod is missing from `entries`.
    pub unread: Option<&'a UnreadCause>,
}

impl History<'_> {
    /// Rules are judged elsewhere, across pods.
    pub fn miss(&self, expectation: &Expectation) -> Option<Miss> {
        match expectation {
            Expectation::Count { pattern, min, max } => self.count(pattern, *min, *max),
            Expectation::Order(patterns) => self.order(patterns),
            Expectation::EggField(field) => self.egg_field(field),
            Expectation::EggPilots(pilots) => self.egg_pilots(pilots),
            Expectation::FaultsFired => self.unfired_faults(),
            Expectation::NothingUnexpected => self.unexpected(),
            Expectation::Rules(_) | Expectation::Flew(_) | Expectation::Health(_) => None,
        }
    }

    /// Whether the pod has a fault, or had one that fired.
    pub fn has_faults(&self) -> bool {
        let is_firing = |entry: &Arc<Entry>| matches!(&entry.detail, Detail::Fault(it) if it.change() == Change::Fired);
        let has_one_now = self
            .instance
            .read(|pod, _| !pod.context.faults().is_empty());
        has_one_now || self.entries.iter().any(is_firing)
    }

    /// Returns why something that the console sent may be missing from the events.
    pub fn missing_input(&self) -> Option<String> {
        let mut entries = self.entries.iter();
        let lost = entries.find(|entry| classify::is_lost_input(&entry.detail));
        match lost {
            Some(entry) => Some(entry.text()),
            None => self.unread.map(UnreadCause::to_string),
        }
    }

    fn unexpected(&self) -> Option<Miss> {
        let expected = "expected nothing unexpected";
        let found = self.matching(|entry| classify::is_unexpected(&entry.detail));
        if !found.is_empty() {
            let quoted = quote(found.iter());
            return Some(Miss::final_failure(format!("{expected}, but:{quoted}")));
        }
        if let Some(cause) = self.missing_input() {
            return Some(Miss::cannot_tell(expected, &cause));
        }
        None
    }

    fn unfired_faults(&self) -> Option<Miss> {
        let faults = self.instance.status_without_apps().faults;
        let unfired = faults.iter().filter(|fault| fault.fire_count == 0);
        let list = short_list(unfired.map(|it| format!("fault {} ({})", it.id, it.description)));
        if list.is_empty() {
            return None;
        }
        Some(match self.missing_input() {
            Some(cause) => Miss::cannot_tell(&format!("expected {list} to have fired"), &cause),
            None => Miss::not_yet_met(format!(
                "expected every fault to have fired, but {list} never did"
            )),
        })
    }

    /// Returns why events from the index `from` on that match the pattern may be missing.
    fn gap_cause(&self, pattern: &Pattern, from: usize) -> Option<String> {
        let mut later = self.entries[from..].iter();
        let gap = later.find(|entry| pattern.may_be_hidden_by(entry));
        match gap {
            Some(gap) => Some(gap.text()),
            None => self.unread.map(UnreadCause::to_string),
        }
    }

    pub fn matching(&self, which: impl Fn(&Entry) -> bool) -> Vec<&Arc<Entry>> {
        self.entries.iter().filter(|entry| which(entry)).collect()
    }

    fn count(&self, pattern: &Pattern, min: usize, max: Option<usize>) -> Option<Miss> {
        let found = self.matching(|entry| pattern.matches(entry));
        let count = found.len();
        let wanted = match max {
            Some(0) => "never".to_owned(),
            Some(max) if max == min => times(max),
            Some(max) if min == 0 => format!("at most {}", times(max)),
            Some(max) => format!("{min} to {max} times"),
            None => format!("at least {}", times(min)),
        };
        let expected = format!("expected {pattern} {wanted}");
        let is_too_often = max.is_some_and(|max| count > max);
        if !is_too_often {
            // Events that are missing could reach the minimum, or exceed the maximum.
            if let Some(cause) = self.gap_cause(pattern, 0)
                && (count < min || max.is_some())
            {
                return Some(Miss::cannot_tell(&expected, &cause));
            }
            if count >= min {
                return None;
            }
        }
        let miss = if count < min {
            Miss::not_yet_met
        } else {
            Miss::final_failure
        };
        Some(miss(match count {
            0 => format!(
                "{expected}, but it never came; {}",
                self.nearest(pattern, 0)
            ),
            _ => format!(
                "{expected}, but it came {}:{}",
                times(count),
                quote(found.iter())
            ),
        }))
    }

    fn order(&self, patterns: &[Pattern]) -> Option<Miss> {
        let mut next = 0;
        for (index, pattern) in patterns.iter().enumerate() {
            if let Some(index) = self.entries[next..].iter().position(|e| pattern.matches(e)) {
                next += index + 1;
                continue;
            }
            let expected = match index.checked_sub(1) {
                Some(before) => format!("expected {pattern} after {}", patterns[before]),
                None => format!("expected {pattern} first"),
            };
            if let Some(cause) = self.gap_cause(pattern, next) {
                return Some(Miss::cannot_tell(&expected, &cause));
            }
            let earlier = self.matching(|entry| pattern.matches(entry));
            let instead = if earlier.is_empty() {
                format!("it never came; {}", self.nearest(pattern, next))
            } else {
                format!("it came only before:{}", quote(earlier.iter()))
            };
            return Some(Miss::not_yet_met(format!("{expected}, but {instead}")));
        }
        None
    }

    fn nearest(&self, pattern: &Pattern, from: usize) -> String {
        let later = || self.entries[from..].iter();
        let mut near: Vec<_> = later()
            .filter(|entry| pattern.matches_kind(entry))
            .collect();
        if near.is_empty() {
            near = later().collect();
        }
        match near.len() {
            0 => format!(
                "nothing happened, and the pod {}",
                describe::pod(&self.instance.status_without_apps())
            ),
            count => {
                let last = near.iter().skip(count.saturating_sub(EVENTS_QUOTED));
                format!("the nearest that did:{}", quote(last))
            }
        }
    }
}

fn times(count: usize) -> String {
    match count {
        1 => "once".to_owned(),
        count => format!("{count} times"),
    }
}

fn quote<'a>(entries: impl Iterator<Item = &'a &'a Arc<Entry>>) -> String {
    let lines = entries
        .take(EVENTS_QUOTED)
        .map(|entry| format!("\n  {}", event_line(entry)));
    lines.collect()
}
