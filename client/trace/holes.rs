//! The holes in the middle of a pod's events.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::SystemTime;

use super::time_of;
use crate::api::client::LabPodId;
use crate::api::split_cursor;
use crate::api::v1::{self, trace_gap::Kind};

pub struct Hole {
    pub pod: LabPodId,
    /// The time of the first event that is missing.
    pub start_time: SystemTime,
    /// The time of the last event that is missing.
    pub end_time: SystemTime,
    /// The journal position of that event.
    end_position: Option<u64>,
    /// The pod's status at the hole's end, or `None` if the pod did not exist then.
    pub(super) resume_pod: Option<v1::Pod>,
}

impl Hole {
    /// Lists a trace's holes, oldest first. A gap from the trace's start is no hole.
    pub(super) fn list(manifest: &v1::TraceManifest) -> Vec<Self> {
        let gaps = manifest.gaps.iter();
        let gaps = gaps.filter(|gap| gap.kind() == Kind::Events && gap.start_time.is_some());
        let mut holes = Vec::from_iter(gaps.map(|gap| Self {
            pod: LabPodId(gap.pod),
            start_time: time_of(gap.start_time),
            end_time: time_of(gap.end_time),
            end_position: split_cursor(&gap.end_cursor).map(|(_, position)| position),
            resume_pod: gap.resume_pod.clone(),
        }));
        holes.sort_by_key(Self::middle);
        holes
    }

    /// Whether the hole comes before this event. Cursors decide for the pod's own events, which may
    /// share a time with missing ones. Other times are compared with the hole's middle, since in a
    /// lab's trace the times of events and of gaps are converted from different clocks.
    pub fn is_before(&self, event: &v1::Event) -> bool {
        if LabPodId(event.pod) == self.pod
            && let Some(end_position) = self.end_position
            && let Some((_, position)) = split_cursor(&event.cursor)
        {
            return end_position < position;
        }
        self.middle() <= time_of(event.time)
    }

    fn middle(&self) -> SystemTime {
        let length = self.end_time.duration_since(self.start_time);
        self.start_time + length.unwrap_or_default() / 2
    }
}

/// Each pod's holes that a walk through the events has not passed yet, oldest first.
#[derive(Clone)]
pub(super) struct HolesAhead(BTreeMap<LabPodId, VecDeque<Arc<Hole>>>);

impl HolesAhead {
    pub fn new(manifest: &v1::TraceManifest) -> Self {
        let mut by_pod = BTreeMap::<_, VecDeque<_>>::new();
        for hole in Hole::list(manifest) {
            by_pod
                .entry(hole.pod)
                .or_default()
                .push_back(Arc::new(hole));
        }
        Self(by_pod)
    }

    pub fn len(&self) -> usize {
        self.0.values().map(VecDeque::len).sum()
    }

    /// Takes the next hole of the event's pod, if it comes before the event.
    pub fn pop_before(&mut self, event: &v1::Event) -> Option<Arc<Hole>> {
        let own = self.0.get_mut(&LabPodId(event.pod))?;
        own.pop_front_if(|hole| hole.is_before(event))
    }

    /// Returns the holes of one pod after another.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Hole>> {
        self.0.values().flatten()
    }
}
