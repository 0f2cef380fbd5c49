//! The pods' statuses at one place in a trace's events, and checkpoints of them.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime};

use prost::Message;

use super::holes::{Hole, HolesAhead};
use super::time_of;
use crate::api::client::{LabPodId, PodIds};
use crate::api::v1::{self, trace_gap::Kind};
use crate::model::RebuiltStatus;
use crate::model::alerts::PastAlerts;

const IN_A_GAP: &str = "its events of this time are gone, so this is its status of later";
/// Checkpoints are at least this many bytes of events apart.
const MIN_CHECKPOINT_DISTANCE: usize = 1 << 20;
/// The events after a checkpoint have this many times its size before the next is taken, so that
/// the checkpoints of a large fleet stay small beside its events.
const EVENT_BYTES_PER_CHECKPOINT_BYTE: usize = 16;

#[derive(Clone)]
pub(super) struct Statuses {
    /// A status is `None` while its pod does not exist.
    pods: BTreeMap<LabPodId, Option<RebuiltStatus>>,
    /// The end of the last gap that each pod's status has passed. It tells nothing of earlier times.
    gap_ends: HashMap<LabPodId, SystemTime>,
    pub holes: HolesAhead,
    pub alerts: PastAlerts,
}

impl Statuses {
    pub fn at_start(manifest: &v1::TraceManifest, ids: &PodIds) -> Self {
        let gaps = manifest.gaps.iter();
        let gaps = gaps.filter(|gap| gap.kind() == Kind::Events && gap.start_time.is_none());
        let gap_ends: HashMap<_, _> = gaps
            .map(|gap| (LabPodId(gap.pod), time_of(gap.end_time)))
            .collect();
        let mut statuses = Self {
            pods: BTreeMap::new(),
            gap_ends,
            holes: HolesAhead::new(manifest),
            alerts: PastAlerts::new(ids.ids_per_server()),
        };
        for pod in &manifest.start_pods {
            let id = LabPodId(pod.number);
            let time = statuses.gap_end(id).unwrap_or(time_of(manifest.start_time));
            let status = RebuiltStatus::new(pod.clone(), time);
            statuses.pods.insert(id, Some(status));
        }
        statuses
    }

    pub fn gap_end(&self, pod: LabPodId) -> Option<SystemTime> {
        self.gap_ends.get(&pod).copied()
    }

    /// Returns the status of the event's pod after the event. `on_hole` is called for each hole of
    /// that pod since its previous event.
    pub fn apply(&mut self, event: &v1::Event, mut on_hole: impl FnMut(&Hole)) -> Option<&v1::Pod> {
        let id = LabPodId(event.pod);
        while let Some(hole) = self.holes.pop_before(event) {
            self.resume_after(&hole);
            self.gap_ends.remove(&id);
            on_hole(&hole);
        }
        let pod = self.pods.entry(id).or_default();
        if let Some(detail) = &event.detail {
            let elapsed = Duration::try_from(event.clock_elapsed.unwrap_or_default());
            let time = time_of(event.time);
            RebuiltStatus::apply(pod, detail, time, elapsed.unwrap_or_default());
            self.alerts
                .observe(event.pod, time, || event.cursor.clone(), detail);
        }
        pod.as_ref().map(RebuiltStatus::status)
    }

    fn resume_after(&mut self, hole: &Hole) {
        let status = hole.resume_pod.clone();
        let status = status.map(|pod| RebuiltStatus::new(pod, hole.end_time));
        self.pods.insert(hole.pod, status);
        self.gap_ends.insert(hole.pod, hole.end_time);
    }

    /// Returns the statuses at `time`, which lies before the next event.
    pub fn into_pods_at(mut self, time: SystemTime) -> Vec<v1::Pod> {
        let holes = self.holes.clone();
        for hole in holes.iter().filter(|hole| hole.start_time < time) {
            self.resume_after(hole);
        }
        let mut pods = Vec::new();
        for pod in self.pods.values().flatten() {
            let mut status = pod.status_at(time);
            let gap_end = self.gap_end(LabPodId(status.number));
            if gap_end.is_some_and(|end| time < end) {
                status.warnings.push(IN_A_GAP.to_owned());
            }
            pods.push(status);
        }
        pods
    }

    /// Estimates the memory that a copy takes.
    fn size_bytes(&self) -> usize {
        let existing = self.pods.values().flatten();
        let contents: usize = existing.map(|pod| pod.status().encoded_len()).sum();
        contents + self.pods.len() * size_of::<v1::Pod>() + self.holes.len() * size_of::<usize>()
    }
}

/// Copies of the statuses, so that a moment is worked out from the events since the last copy.
#[derive(Default)]
pub(super) struct Checkpoints {
    /// Each copy comes with the number of events that it has seen.
    copies: Vec<(usize, Statuses)>,
    event_bytes_until_next: usize,
}

impl Checkpoints {
    pub fn new(at_start: &Statuses) -> Self {
        let mut checkpoints = Self::default();
        checkpoints.take(0, at_start);
        checkpoints
    }

    /// `event` is the last of the `count` events that `statuses` has seen.
    pub fn take_if_due(&mut self, count: usize, event: &v1::Event, statuses: &Statuses) {
        let remaining = self.event_bytes_until_next;
        self.event_bytes_until_next = remaining.saturating_sub(event.encoded_len());
        if self.event_bytes_until_next == 0 {
            self.take(count, statuses);
        }
    }

    fn take(&mut self, count: usize, statuses: &Statuses) {
        let distance = statuses.size_bytes() * EVENT_BYTES_PER_CHECKPOINT_BYTE;
        self.event_bytes_until_next = distance.max(MIN_CHECKPOINT_DISTANCE);
        self.copies.push((count, statuses.clone()));
    }

    /// Returns the last copy that has seen at most `count` events, and how many it has seen.
    pub fn last_within(&self, count: usize) -> (usize, Statuses) {
        let later = self.copies.partition_point(|(seen, _)| *seen <= count);
        self.copies[later - 1].clone()
    }
}
