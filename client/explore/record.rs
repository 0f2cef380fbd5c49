//! Summarizes, from the pods' events, what one run of the user's command did to them.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::client::LabPodId;
use crate::api::v1::fault_event::Change;
use crate::api::v1::{
    self, Direction, InstallPhase, Link, MissionState, MungaMessage, event::Detail,
};
use crate::client::testbed::PodIndex;
use crate::wire::launcher::Method;

/// Something that a console did to a pod, at which a fault can be injected.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Point {
    Connection(Link),
    SecondConnection(Link),
    Message(MungaMessage, MissionState),
    Call(String),
    Install,
}

#[derive(Clone, Default)]
pub struct PodRecord {
    pub points: BTreeSet<Point>,
    pub has_flown: bool,
    pub installs_completed: usize,
    /// The pod's status when the command had ended.
    pub status: v1::Pod,
    /// The pod's last stage of site management, or `Start` if a mission came after that.
    stage: Stage,
    /// The pod itself, and the pilots of its last egg.
    pilots: BTreeSet<PodIndex>,
}

/// The activity that the console was last engaged in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Start,
    After(MungaMessage),
    Launcher,
    Install,
    Provisioning,
}

/// A summary of what one run did to the pods, which are numbered as in a scenario.
#[derive(Clone, Default)]
pub struct Record {
    pub pods: BTreeMap<PodIndex, PodRecord>,
    pub stage: Stage,
    /// The pilots of each egg that was launched, and of the last egg that was loaded.
    pub pilots: BTreeSet<PodIndex>,
    /// Whether the fault that was added last has fired.
    pub has_fired: bool,
}

impl Record {
    /// `statuses` are those of the pods that the command was given, in order. `start_states` are
    /// their states before the first event, and may be empty if all waited for an egg. In the
    /// statuses and the events, each field that names a pod holds a `LabPodId`.
    pub fn new(
        statuses: Vec<v1::Pod>,
        start_states: &[MissionState],
        events: &[v1::Event],
    ) -> Self {
        let indexes = || (1..).map(PodIndex);
        let ids = statuses.iter().map(|it| LabPodId(it.number));
        let index_of = BTreeMap::from_iter(ids.zip(indexes()));
        let mut record = Self::default();
        let mut states = BTreeMap::from_iter(indexes().zip(start_states.iter().copied()));
        let mut last_fault = None;
        let mut last_faulted = None;
        let mut last_loaded = None;
        for event in events {
            let (Some(&index), Some(detail)) = (index_of.get(&LabPodId(event.pod)), &event.detail)
            else {
                continue;
            };
            let pod = record.pods.entry(index).or_default();
            let state = states.entry(index).or_insert(MissionState::WaitingForEgg);
            match detail {
                Detail::Connection(connection) if connection.open => {
                    let link = connection.link();
                    if !pod.points.insert(Point::Connection(link)) && link == Link::Launcher {
                        pod.points.insert(Point::SecondConnection(link));
                    }
                    pod.stage = match (link, pod.stage) {
                        (Link::Provisioning, _) => Stage::Provisioning,
                        (Link::Launcher, stage) if stage != Stage::Install => Stage::Launcher,
                        (_, stage) => stage,
                    };
                }
                Detail::Frame(frame)
                    if frame.direction() == Direction::ToPod && frame.message != 0 =>
                {
                    record.stage = Stage::After(frame.message());
                    pod.stage = Stage::Start;
                    if !frame.unexpected {
                        pod.points.insert(Point::Message(frame.message(), *state));
                    }
                }
                Detail::Call(call) if !call.unexpected && call.method.parse::<Method>().is_ok() => {
                    pod.points.insert(Point::Call(call.method.clone()));
                    if call.method != "BeginInstall" {
                        pod.stage = Stage::Launcher;
                    }
                }
                Detail::Install(install) => {
                    pod.points.insert(Point::Install);
                    pod.installs_completed +=
                        usize::from(install.phase() == InstallPhase::Complete);
                    pod.stage = Stage::Install;
                }
                Detail::Egg(egg) if egg.summary.is_some() => {
                    let pilots = egg
                        .pilots
                        .iter()
                        .filter_map(|it| index_of.get(&LabPodId(it.pod)).copied());
                    pod.pilots = pilots.chain([index]).collect();
                    last_loaded = Some(index);
                }
                Detail::State(change) => {
                    *state = change.state();
                    pod.has_flown |= *state == MissionState::RunningMission;
                    if *state == MissionState::LaunchingMission {
                        record.pilots.extend(&pod.pilots);
                    }
                    // Whether a poll falls into a short state is chance, so each state counts as polled.
                    pod.points
                        .insert(Point::Message(MungaMessage::StateQuery, *state));
                }
                Detail::Report(report) => {
                    pod.points
                        .insert(Point::Message(MungaMessage::StateQuery, report.state()));
                }
                Detail::Fault(fault) => {
                    let id = fault.fault.as_ref().map(|it| it.id);
                    match fault.change() {
                        Change::Added => {
                            last_fault = id;
                            last_faulted = Some(index);
                            record.has_fired = false;
                        }
                        change => record.has_fired |= change == Change::Fired && id == last_fault,
                    }
                }
                _ => {}
            }
        }
        // A mission's steps concern all its pods, but a site's pods are managed each at its own pace.
        let site = last_faulted.into_iter().chain(record.pods.keys().copied());
        let mut stages = site.map(|index| record.pods[&index].stage);
        record.stage = stages
            .find(|stage| *stage != Stage::Start)
            .unwrap_or(record.stage);
        let last_pilots = last_loaded.map(|index| record.pods[&index].pilots.clone());
        record.pilots.extend(last_pilots.into_iter().flatten());
        for (index, status) in indexes().zip(statuses) {
            record.pods.entry(index).or_default().finish(status);
        }
        record
    }
}

impl PodRecord {
    /// Stores the pod's final status, and corrects the points for polls, which only the status
    /// counts.
    fn finish(&mut self, status: v1::Pod) {
        let polls = status.polls.unwrap_or_default();
        if polls.state_queries == 0 {
            (self.points).retain(|it| !matches!(it, Point::Message(MungaMessage::StateQuery, _)));
        }
        if polls.launcher_polls > 0 {
            let method = if self.points.contains(&Point::Install) {
                "GetInstallProgress"
            } else {
                "Ping"
            };
            self.points.insert(Point::Call(method.to_owned()));
        }
        self.status = status;
    }
}
