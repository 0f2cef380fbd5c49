//! Summarizes, from the pods' events, what a console did to them in one span of time.

mod reader;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use crate::api::v1::{self, Link, MissionState, MungaMessage};
use crate::client::testbed::PodIndex;

/// Something that happened between a console and a pod, at which a fault can strike.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Point {
    Connection(Link),
    /// The pod entered this state, and answered the console at some later time.
    Entry(MissionState),
    /// The pod first answered that it was waiting for the console in this state.
    Answer(MissionState),
    Message(MungaMessage, MissionState),
    Call(String),
    Install,
}

impl Point {
    /// Whether the console changes something here, and does not only look.
    pub fn is_work(&self) -> bool {
        match self {
            Self::Message(..) | Self::Install => true,
            Self::Call(method) => is_work(method),
            Self::Connection(link) => *link == Link::Provisioning,
            Self::Entry(_) | Self::Answer(_) => false,
        }
    }
}

/// Whether a launcher's method changes something.
pub fn is_work(method: &str) -> bool {
    !method.starts_with("Get") && method != "Ping"
}

#[derive(Clone, Debug)]
pub struct Occurrence {
    pub point: Point,
    /// How often the point had occurred before.
    pub ordinal: u32,
    /// The `--skip` that makes a fault wait for this occurrence. For an egg, it counts chunks.
    pub skip: u32,
    /// Whether the case had struck by then, on any pod.
    pub is_after_fault: bool,
}

/// One egg that a pod took, and what came of it.
#[derive(Clone)]
pub struct Flight {
    /// The egg's adventure, map and scenario.
    pub egg: String,
    pub pilots: BTreeSet<PodIndex>,
    pub start_time: SystemTime,
    pub has_flown: bool,
    /// The Stop or the Abort that ended it, and when that came.
    pub end: Option<(MungaMessage, SystemTime)>,
}

impl Flight {
    pub fn is_aborted(&self) -> bool {
        matches!(self.end, Some((MungaMessage::Abort, _)))
    }

    pub fn is_completed(&self) -> bool {
        self.has_flown && !self.is_aborted()
    }
}

/// A command that came in a state in which the pod does not take it.
#[derive(Clone)]
pub struct RefusedCommand {
    pub message: MungaMessage,
    pub state: MissionState,
    /// The last command that the pod had taken was the same.
    pub is_repeated: bool,
    pub time: SystemTime,
}

/// A pilot whose game had not been running for some time when an egg named it.
#[derive(Clone)]
pub struct DeadPilot {
    pub pod: PodIndex,
    pub downtime: Duration,
    pub time: SystemTime,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum LastInstall {
    /// There has been none in the span.
    #[default]
    Absent,
    /// It is under way, or has failed.
    Incomplete,
    Complete,
}

#[derive(Clone, Default)]
pub struct PodRecord {
    pub occurrences: Vec<Occurrence>,
    pub flights: Vec<Flight>,
    pub refused_commands: Vec<RefusedCommand>,
    /// Why the pod first threw half an egg away on account of a chunk, and when.
    pub broken_egg: Option<(String, SystemTime)>,
    /// Whether the launcher has turned a connection away for its proof of the key.
    pub has_met_a_wrong_key: bool,
    pub installs_completed: usize,
    /// For each call that registered an app, how the last install before it stood.
    pub registrations: Vec<LastInstall>,
    /// Each app that was launched, with how the last install before that stood.
    pub launches: Vec<(String, LastInstall)>,
    pub has_lost_power: bool,
    /// For each fault that was added, in their order, whether it has fired.
    pub faults_fired: Vec<(u32, bool)>,
    pub start_status: v1::Pod,
    /// The pod's status at the end of the span.
    pub status: v1::Pod,
}

impl PodRecord {
    pub fn count(&self, point: &Point) -> u32 {
        let same = self.occurrences.iter().filter(|it| it.point == *point);
        same.count() as u32
    }

    pub fn completed_flights(&self) -> impl Iterator<Item = &Flight> {
        self.flights.iter().filter(|it| it.is_completed())
    }

    pub fn has_launched(&self, app: &str) -> bool {
        self.launches.iter().any(|(name, _)| name == app)
    }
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

/// A summary of what a console did to the pods, which are numbered as in a scenario.
#[derive(Clone, Default)]
pub struct Record {
    pub pods: BTreeMap<PodIndex, PodRecord>,
    pub stage: Stage,
    /// When a fault first fired.
    pub fault_time: Option<SystemTime>,
    /// How long the console then took to give up, and to act on that.
    pub patience: Option<Duration>,
    /// The pilot that had been dead for the longest time.
    pub dead_pilot: Option<DeadPilot>,
}

#[cfg(test)]
impl Occurrence {
    /// A first and a later occurrence of each kind of point.
    pub fn samples() -> Vec<Self> {
        use MissionState::*;
        let points = [
            Point::Connection(Link::Munga),
            Point::Connection(Link::Launcher),
            Point::Connection(Link::Provisioning),
            Point::Answer(WaitingForEgg),
            Point::Entry(LoadingMission),
            Point::Entry(RunningMission),
            Point::Entry(EndingMission),
            Point::Message(MungaMessage::EggFile, WaitingForEgg),
            Point::Message(MungaMessage::Stop, RunningMission),
            Point::Call("LaunchApp".to_owned()),
            Point::Install,
        ];
        let occurrence = |point: &Point, ordinal| Self {
            point: point.clone(),
            ordinal,
            skip: ordinal,
            is_after_fault: false,
        };
        let both = |point| [occurrence(point, 0), occurrence(point, 1)];
        points.iter().flat_map(both).collect()
    }
}
