//! The moments of a run that stand out: breaches, faults, gaps and unexpected messages.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::SystemTime;

use serde::Serialize;

use super::overview::millis;
use super::store::EventStore;
use super::time_of;
use crate::api::client::LabPodId;
use crate::api::v1::{self, event::Detail, fault_event::Change};
use crate::model::classify;

/// All of one pod's events of one sort.
#[derive(Serialize)]
pub(super) struct Mark {
    #[serde(flatten)]
    sort: Sort,
    #[serde(flatten)]
    events: MarkedEvents,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Sort {
    kind: &'static str,
    title: String,
    story: String,
    pod: LabPodId,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MarkedEvents {
    /// The cursor of the first of these events. It is empty for a breach whose event is gone.
    cursor: String,
    times: Vec<f64>,
    /// For a breach, the other pods on which the rule was broken.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_pods: Vec<LabPodId>,
    /// The time and the index of the first of these events.
    #[serde(skip)]
    first: (SystemTime, usize),
}

#[derive(Default)]
pub(super) struct Marks {
    by_sort: BTreeMap<Sort, MarkedEvents>,
    /// What the breach events tell.
    announced: Vec<v1::Breach>,
}

impl Marks {
    pub fn note_event(&mut self, index: usize, time: SystemTime, event: &v1::Event) {
        let (kind, title) = match &event.detail {
            Some(Detail::Breach(breach)) => {
                self.announced.push(v1::Breach {
                    rule: breach.rule.clone(),
                    pod: event.pod,
                    cursor: event.cursor.clone(),
                    story: breach.story.clone(),
                    mission: breach.mission,
                    ..Default::default()
                });
                return;
            }
            Some(Detail::Fault(fired)) if fired.change() == Change::Fired => {
                let fault = fired.fault.as_ref();
                ("fault", fault.map_or("", |fault| &fault.description))
            }
            Some(detail) if classify::is_lost_input(detail) => ("gap", event.text.as_str()),
            Some(Detail::LeftOut(_)) => ("gap", "events came too fast to keep"),
            Some(detail) if classify::is_unexpected(detail) => ("unexpected", event.text.as_str()),
            _ => return,
        };
        let sort = Sort {
            kind,
            title: title.to_owned(),
            story: String::new(),
            pod: LabPodId(event.pod),
        };
        self.add(sort, &event.cursor, index, time);
    }

    fn add(
        &mut self,
        sort: Sort,
        cursor: &str,
        index: usize,
        time: SystemTime,
    ) -> &mut MarkedEvents {
        let events = self.by_sort.entry(sort).or_insert_with(|| MarkedEvents {
            cursor: cursor.to_owned(),
            times: Vec::new(),
            other_pods: Vec::new(),
            first: (time, index),
        });
        events.times.push(millis(time));
        events
    }

    /// Returns the breaches that have an event, but are not among `listed`. The server had dropped
    /// their missions.
    pub fn unlisted_breaches(&self, listed: &[v1::Breach]) -> Vec<v1::Breach> {
        let listed: HashSet<_> = listed.iter().map(|it| (it.mission, &it.rule)).collect();
        let announced = self.announced.iter();
        let unlisted = announced.filter(|it| !listed.contains(&(it.mission, &it.rule)));
        unlisted.cloned().collect()
    }

    /// Marks each breach at its event. If that event is gone, the mark is at the start of the
    /// breach's mission, and `read_missions` is called to find it.
    pub fn note_breaches<E>(
        &mut self,
        manifest: &v1::TraceManifest,
        events: &EventStore,
        read_missions: impl FnOnce() -> Result<Vec<v1::Mission>, E>,
    ) -> Result<(), E> {
        let breaches = &manifest.breaches;
        let cursors = HashSet::from_iter(breaches.iter().map(|it| it.cursor.as_str()));
        let places = events.locate(&cursors);
        let mut mission_starts = HashMap::new();
        if places.len() < cursors.len() {
            for mission in read_missions()? {
                for breach in mission.breaches {
                    mission_starts.insert(breach.cursor, time_of(mission.start_time));
                }
            }
        }
        let trace_start = time_of(manifest.start_time);
        for breach in breaches {
            let sort = Sort {
                kind: "rule",
                title: breach.rule.clone(),
                story: breach.story.clone(),
                pod: LabPodId(breach.pod),
            };
            let marked = if let Some((index, time)) = places.get(&breach.cursor) {
                self.add(sort, &breach.cursor, *index, *time)
            } else {
                let mission_start = mission_starts.get(&breach.cursor);
                let time = mission_start.map_or(trace_start, |time| trace_start.max(*time));
                self.add(sort, "", 0, time)
            };
            let others = breach.pod_numbers.iter().filter(|pod| **pod != breach.pod);
            marked.other_pods.extend(others.copied().map(LabPodId));
        }
        Ok(())
    }

    /// Returns the marks in the order of their first events.
    pub fn into_list(self) -> Vec<Mark> {
        let marks = self.by_sort.into_iter();
        let mut marks = Vec::from_iter(marks.map(|(sort, events)| Mark { sort, events }));
        marks.sort_by_key(|mark| mark.events.first);
        marks
    }
}
