//! The moments of a run that stand out: the console's mistakes, faults, gaps and unexpected messages.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::SystemTime;

use serde::Serialize;

use super::overview::millis;
use super::store::EventStore;
use super::time_of;
use crate::api::client::{LabPodId, PodIds};
use crate::api::v1::{self, alert::Cause, alert::Kind, event::Detail, fault_event::Change};
use crate::model::alerts::{PastAlerts, Pollers, add_present_alerts};
use crate::model::classify;

/// The page finds a mark's later events by their times, which keeps the overview small.
const MAX_CURSORS: usize = 100;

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

impl Sort {
    fn of_mistake(pod: u32, alert: v1::Alert) -> Self {
        Self {
            kind: "mistake",
            title: alert.title,
            story: alert.details,
            pod: LabPodId(pod),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MarkedEvents {
    times: Vec<f64>,
    /// The cursors of the first `MAX_CURSORS` of them. One is empty for a breach whose event is gone.
    cursors: Vec<String>,
    /// For a breach, the other pods on which the rule was broken.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_pods: Vec<LabPodId>,
    /// The time and the index of the first of these events.
    #[serde(skip)]
    first: (SystemTime, usize),
}

/// A breach, with the time and the index of its event. The index is 0 if that event is gone.
pub(super) struct PlacedBreach {
    pub breach: v1::Breach,
    pub time: SystemTime,
    pub index: usize,
}

#[derive(Default)]
pub(super) struct Marks {
    /// These find the mistakes that are no breach of a rule.
    alerts: PastAlerts,
    by_sort: BTreeMap<Sort, MarkedEvents>,
    /// What the breach events tell.
    announced: Vec<v1::Breach>,
}

impl Marks {
    pub fn new(ids: &PodIds) -> Self {
        Self {
            alerts: PastAlerts::new(ids.ids_per_server()),
            ..Self::default()
        }
    }

    fn note_mistakes(&mut self, index: usize, time: SystemTime, event: &v1::Event) {
        let Some(detail) = &event.detail else {
            return;
        };
        for (pod, alert) in self.alerts.observe(event.pod, time, String::new, detail) {
            if matches!(alert.kind(), Kind::DeadPilot | Kind::Freeze) {
                let sort = Sort::of_mistake(pod, alert);
                self.add(sort, &event.cursor, index, time);
            }
        }
    }

    pub fn note_event(&mut self, index: usize, time: SystemTime, event: &v1::Event) {
        self.note_mistakes(index, time, event);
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
            times: Vec::new(),
            cursors: Vec::new(),
            other_pods: Vec::new(),
            first: (time, index),
        });
        events.times.push(millis(time));
        if events.cursors.len() < MAX_CURSORS {
            events.cursors.push(cursor.to_owned());
        }
        events
    }

    /// Marks the mistakes that were still going on when the trace was saved, which have no event.
    pub fn note_end(&mut self, manifest: &v1::TraceManifest, event_count: usize) {
        let pollers = Pollers::of(&manifest.end_pods);
        for pod in &manifest.end_pods {
            let mut pod = pod.clone();
            add_present_alerts(&mut pod, &pollers);
            for alert in pod
                .alerts
                .into_iter()
                .filter(|it| it.cause() == Cause::Console)
            {
                let sort = Sort::of_mistake(pod.number, alert);
                self.add(sort, "", event_count, time_of(manifest.end_time));
            }
        }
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
    /// breach's mission.
    pub fn note_breaches(
        &mut self,
        manifest: &v1::TraceManifest,
        events: &EventStore,
        missions: &[v1::Mission],
    ) -> Vec<PlacedBreach> {
        let breaches = &manifest.breaches;
        let cursors = HashSet::from_iter(breaches.iter().map(|it| it.cursor.as_str()));
        let places = events.locate(&cursors);
        let mut mission_starts = HashMap::new();
        for mission in missions {
            for breach in &mission.breaches {
                mission_starts.insert(&breach.cursor, time_of(mission.start_time));
            }
        }
        let mut placed = Vec::new();
        let trace_start = time_of(manifest.start_time);
        for breach in breaches {
            let sort = Sort {
                kind: "rule",
                title: breach.rule.clone(),
                story: breach.story.clone(),
                pod: LabPodId(breach.pod),
            };
            let (cursor, index, time) = if let Some((index, time)) = places.get(&breach.cursor) {
                (breach.cursor.as_str(), *index, *time)
            } else {
                let mission_start = mission_starts.get(&breach.cursor);
                let time = mission_start.map_or(trace_start, |time| trace_start.max(*time));
                ("", 0, time)
            };
            let marked = self.add(sort, cursor, index, time);
            let at_its_event = v1::Breach {
                cursor: cursor.to_owned(),
                ..breach.clone()
            };
            placed.push(PlacedBreach {
                breach: at_its_event,
                time,
                index,
            });
            let others = breach.pod_numbers.iter().filter(|pod| **pod != breach.pod);
            marked.other_pods.extend(others.copied().map(LabPodId));
        }
        placed.sort_by_key(|it| it.time);
        placed
    }

    /// Returns the marks in the order of their first events.
    pub fn into_list(self) -> Vec<Mark> {
        let marks = self.by_sort.into_iter();
        let mut marks = Vec::from_iter(marks.map(|(sort, events)| Mark { sort, events }));
        marks.sort_by_key(|mark| mark.events.first);
        marks
    }
}
