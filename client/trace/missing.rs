//! When a trace of format 1 lacks a pod's events. The judge alone cannot allow for all of that: it
//! hears of a flood only afterwards, and one server's judge knows nothing of another's gaps.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, SystemTime};

use super::time_of;
use crate::api::client::LabPodId;
use crate::api::v1::{self, EventKind, MissionState, event::Detail, trace_gap::Kind};

/// The marker of a flood comes at most this long after the first event that it stands for.
const MAX_MARKER_DELAY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct MissingHistory {
    /// The pods that begin in a gap or in a mission, until an event shows them idle.
    unknown: HashSet<LabPodId>,
    /// The time of that event, for each pod that has had it.
    known_since: HashMap<LabPodId, SystemTime>,
    /// The times of each pod's markers of floods that the rules depend on, oldest first.
    floods: HashMap<LabPodId, Vec<SystemTime>>,
}

impl MissingHistory {
    pub fn at_start(manifest: &v1::TraceManifest) -> Self {
        let gaps = manifest.gaps.iter().filter(|it| it.kind() == Kind::Events);
        let is_in_mission =
            |pod: &&v1::Pod| pod.state().known().is_some_and(|it| it.can_be_stopped());
        let in_mission = manifest.start_pods.iter().filter(is_in_mission);
        let unknown = gaps
            .map(|gap| gap.pod)
            .chain(in_mission.map(|it| it.number));
        Self {
            unknown: unknown.map(LabPodId).collect(),
            ..Self::default()
        }
    }

    pub fn note_event(&mut self, event: &v1::Event) {
        let pod = LabPodId(event.pod);
        let time = time_of(event.time);
        let is_idle = match &event.detail {
            Some(Detail::State(change)) => change.state() == MissionState::WaitingForEgg,
            Some(Detail::Report(report)) => report.state() == MissionState::WaitingForEgg,
            _ => false,
        };
        if is_idle && self.unknown.remove(&pod) {
            self.known_since.insert(pod, time);
        }
        if event.detail.as_ref().is_some_and(hides_evidence) {
            self.floods.entry(pod).or_default().push(time);
        }
    }

    /// Whether the trace may lack events that the pod had during the mission.
    pub fn touches(&self, pod: LabPodId, mission: &v1::Mission) -> bool {
        let start = time_of(mission.start_time);
        let known_since = self.known_since.get(&pod);
        if self.unknown.contains(&pod) || known_since.is_some_and(|since| *since > start) {
            return true;
        }
        let end = mission.end_time.map(|time| time_of(Some(time)));
        let last_marker = end.and_then(|end| end.checked_add(MAX_MARKER_DELAY));
        let markers = self.floods.get(&pod).map_or(&[][..], Vec::as_slice);
        let first = markers.get(markers.partition_point(|time| *time < start));
        first.is_some_and(|first| last_marker.is_none_or(|last| *first <= last))
    }
}

/// Whether this is the marker of a flood of events that the rules depend on.
pub(super) fn hides_evidence(detail: &Detail) -> bool {
    use EventKind::{Connection, Fault, Frame, Report};
    let Detail::LeftOut(marker) = detail else {
        return false;
    };
    marker.cause.is_empty() && matches!(marker.kind(), Connection | Fault | Frame | Report)
}
