//! Reads the journal for the rules of a console, which look beyond the selected pods and the cursor.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::api::v1::event::Detail;
use crate::model::rules::{History, Moment};
use crate::server::fleet::Fleet;
use crate::server::journal::{Entry, Position};

impl Fleet {
    /// `judged` has each selected pod, with the position after which its events are judged.
    pub fn rule_history(&self, judged: &HashMap<u32, Position>, end: Position) -> History {
        let start_of = |pod| {
            self.find(pod)
                .map_or(0, |it| it.read(|_, state| state.history_start))
        };
        let mut starts = BTreeMap::from_iter(
            judged
                .iter()
                .map(|(pod, after)| (*pod, start_of(*pod).min(*after))),
        );
        let first = starts.values().copied().min().unwrap_or(end);
        for entry in self
            .kept_entries(first, end)
            .filter(|it| judged.contains_key(&it.pod))
        {
            if let Detail::Egg(egg) = &entry.detail {
                for pilot in egg.pilots.iter().filter(|pilot| pilot.pod != 0) {
                    // A pilot may have been restored since.
                    let start = starts
                        .entry(pilot.pod)
                        .or_insert_with(|| start_of(pilot.pod));
                    *start = first.min(*start);
                }
            }
        }
        let mut history = History::default();
        for entry in self.kept_entries(starts.values().copied().min().unwrap_or(end), end) {
            let Entry {
                pod,
                position,
                time,
                ..
            } = *entry;
            if starts.get(&pod).is_some_and(|start| position > *start) {
                let is_judged = judged.get(&pod).is_some_and(|after| position > *after);
                history.push(pod, Moment { position, time }, &entry.detail, is_judged);
            }
        }
        for (pod, lost) in self.journal().losses() {
            if starts.get(&pod).is_some_and(|start| lost > *start) {
                history.mark_lost_events(pod);
            }
        }
        history
    }

    fn kept_entries(&self, mut after: Position, end: Position) -> impl Iterator<Item = Arc<Entry>> {
        let batches = std::iter::from_fn(move || {
            let batch = self.journal().read(after, end, |_, _| false).ok()?;
            after = batch.last()?.position;
            Some(batch)
        });
        batches.flatten()
    }
}
