//! The judge's record of one mission: its pilots, its pods, and what was found in it.

use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime};

use super::{Moment, Rule};
use crate::api::v1::{self, Game, MissionOutcome, MissionState, Role};

const MAX_FAULTS: usize = 64;
/// The allocator and the indexes add about this many bytes to a mission, and to a string.
const MISSION_OVERHEAD: usize = 256;
const STRING_OVERHEAD: usize = 32;

#[derive(Clone)]
pub struct Mission {
    pub number: u32,
    /// The arrival of the first egg.
    pub start: Moment,
    pub start_time: SystemTime,
    /// The last event that changed the mission.
    pub changed: Moment,
    pub findings: Vec<Finding>,
    pub(super) egg: v1::EggSummary,
    /// The first `egg.pilot_count` are those of the first egg. Any others come from eggs that differ.
    pub(super) pilots: Vec<Pilot>,
    /// There is one load for each pod, in the order of their numbers.
    pub(super) loads: Vec<Load>,
    pub(super) faults: Vec<v1::MissionFault>,
    /// The number of loads that have not ended.
    open_loads: usize,
}

#[derive(Clone)]
pub(super) struct Pilot {
    pub address: Box<str>,
    pub owner: PilotOwner,
    /// If the console knew the pilot to be idle at the egg, this is the game that it knew.
    pub idle_game: Option<Game>,
    pub answer_age: Option<Duration>,
    /// The pod's events after this position belong to the mission.
    pub segment_start: u64,
}

#[derive(Clone, PartialEq)]
pub(super) enum PilotOwner {
    Pod(u32),
    /// The address is in `assumed-peers`, so no rule looks at the pilot.
    Assumed,
    /// The lab's server of this name has the address, or may have it.
    OtherServer(Box<str>),
    /// The address is that of no known pod.
    Nobody,
    /// Several pods have the address.
    Ambiguous,
    NoAddress,
}

/// One pod's part in a mission. If the console loads the pod again, this record goes on.
#[derive(Clone)]
pub(super) struct Load {
    pub pod: u32,
    pub role: Role,
    pub state: MissionState,
    /// The pod's events after this position belong to the mission.
    pub segment_start: u64,
    pub first_egg: Arrival,
    pub egg: Moment,
    /// The pod's first answer that it had loaded any egg of the mission.
    pub first_ready: Option<Duration>,
    pub readiness: Readiness,
    pub first_run: Option<Arrival>,
    pub last_run: Option<Arrival>,
    pub launch: Option<Duration>,
    pub flight_position: Option<u64>,
    pub end: Option<(LoadEnd, Duration)>,
    /// The position at which the pod's game was idle again, or had exited.
    pub left: Option<u64>,
    /// The last change of state or, if later, the last time that a console disconnected.
    pub last_seen: Moment,
    pub previous_flight_end: Option<Duration>,
    /// A fault may have kept the console from freeing the pod.
    pub is_disturbed: bool,
    pub is_garbled: bool,
}

/// A message's arrival, and the earliest uptime at which the console can have sent it.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub at: Moment,
    pub sent: Duration,
}

/// Whether the console knows that a pod has loaded its egg.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Readiness {
    NotYet,
    Ready,
    /// The pod has since answered otherwise, but the console may not have read that.
    Retracted,
    /// The console has known since this uptime that the pod is no longer ready.
    Lost(Duration),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum LoadEnd {
    Stopped,
    Aborted,
    Interrupted,
}

/// A rule that was broken in a mission, or that could not be judged there.
#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: Rule,
    pub mission: u32,
    /// False if the rule could not be judged.
    pub is_certain: bool,
    /// The pilot at fault is no pod of this server, so a lab judges it again.
    pub is_about_other_pilot: bool,
    /// The explanation for the user. Each line after the first is indented.
    pub story: String,
    /// The pod and the position of the event that first showed it.
    pub pod: u32,
    pub position: u64,
    /// Each pod on which it has shown, with the last position at which it did.
    pub pods: Vec<(u32, u64)>,
    /// The pod whose answer a launch did not wait for, until that answer comes.
    pub(super) late_pod: Option<u32>,
}

impl Finding {
    pub(super) fn new(rule: Rule, mission: u32, pod: u32, position: u64, story: String) -> Self {
        Self {
            rule,
            mission,
            is_certain: true,
            is_about_other_pilot: false,
            story,
            pod,
            position,
            pods: vec![(pod, position)],
            late_pod: None,
        }
    }

    /// Turns the finding into one that says that its rule cannot be judged.
    pub(super) fn doubted(self, cause: &str) -> Self {
        Self {
            is_certain: false,
            story: self.rule.cannot_tell(cause),
            late_pod: None,
            ..self
        }
    }

    pub fn position_on(&self, pod: u32) -> Option<u64> {
        let index = self.pods.binary_search_by_key(&pod, |(pod, _)| *pod).ok()?;
        Some(self.pods[index].1)
    }

    pub(super) fn add_pod(&mut self, pod: u32, position: u64) {
        match self.pods.binary_search_by_key(&pod, |(pod, _)| *pod) {
            Ok(index) => self.pods[index].1 = position,
            Err(index) => self.pods.insert(index, (pod, position)),
        }
    }
}

impl Load {
    pub fn is_waiting(&self) -> bool {
        use MissionState::{LoadingMission, WaitingForLaunch};
        self.end.is_none() && matches!(self.state, LoadingMission | WaitingForLaunch)
    }

    pub fn was_ended_by_console(&self) -> bool {
        self.end.is_some_and(|(end, _)| end != LoadEnd::Interrupted)
    }

    /// Ends the load, unless it has ended already.
    pub fn finish(&mut self, end: LoadEnd, at: Moment) {
        self.end.get_or_insert((end, at.uptime));
    }

    pub fn outcome(&self) -> MissionOutcome {
        match self.end {
            None if self.is_waiting() => MissionOutcome::Loading,
            None => MissionOutcome::Running,
            Some((LoadEnd::Stopped, _)) if self.flight_position.is_some() => {
                MissionOutcome::Completed
            }
            Some((LoadEnd::Stopped | LoadEnd::Aborted, _)) => MissionOutcome::Aborted,
            Some((LoadEnd::Interrupted, _)) => MissionOutcome::Interrupted,
        }
    }

    /// The position of the last message of the console that a rule has judged.
    pub fn judged_position(&self) -> u64 {
        let run = self.last_run.map_or(0, |run| run.at.position);
        run.max(self.egg.position)
    }
}

/// Returns a mission's outcome, from those of its pods.
pub(super) fn combined_outcome(
    pods: impl Iterator<Item = MissionOutcome> + Clone,
    has_launched: bool,
) -> MissionOutcome {
    use MissionOutcome::*;
    let has = |outcome| pods.clone().any(|it| it == outcome);
    if has(Running) || (has(Loading) && has_launched) {
        return Running;
    }
    let mut by_weight = [Loading, Aborted, Interrupted].into_iter();
    by_weight.find(|it| has(*it)).unwrap_or(Completed)
}

impl Mission {
    pub(super) fn new(number: u32, start: Moment, time: SystemTime, egg: v1::EggSummary) -> Self {
        Self {
            number,
            start,
            start_time: time,
            changed: start,
            findings: Vec::new(),
            egg,
            pilots: Vec::new(),
            loads: Vec::new(),
            faults: Vec::new(),
            open_loads: 0,
        }
    }

    /// Whether a pod is still in the mission.
    pub fn is_open(&self) -> bool {
        self.open_loads > 0
    }

    pub fn is_broken(&self) -> bool {
        self.findings.iter().any(|it| it.is_certain)
    }

    pub fn outcome(&self) -> MissionOutcome {
        let has_launched = self.loads.iter().any(|load| load.launch.is_some());
        combined_outcome(self.loads.iter().map(Load::outcome), has_launched)
    }

    /// The pods that got an egg, and then those that are only named.
    pub fn pods(&self) -> impl Iterator<Item = u32> {
        self.event_ranges().map(|(pod, _)| pod)
    }

    /// Returns the positions of each pod's events from the end of its previous mission to the end
    /// of this one. A range that has no end yet goes up to `u64::MAX`, and so does that of a pilot
    /// that got no egg.
    pub fn event_ranges(&self) -> impl Iterator<Item = (u32, RangeInclusive<u64>)> {
        let loaded = self.loads.iter().map(|load| {
            let end = load.left.unwrap_or(u64::MAX);
            (load.pod, load.segment_start + 1..=end)
        });
        let named = self
            .local_pilots()
            .filter(|(pod, _)| self.load(*pod).is_none());
        loaded.chain(named.map(|(pod, pilot)| (pod, pilot.segment_start + 1..=u64::MAX)))
    }

    /// The position at which its last pod was idle again. It is `None` until then.
    pub fn end_position(&self) -> Option<u64> {
        let mut loads = self.loads.iter();
        loads.try_fold(0, |last: u64, load| Some(last.max(load.left?)))
    }

    /// The positions of its first egg's event, and of each pod's last.
    pub fn egg_positions(&self) -> impl Iterator<Item = u64> {
        let own = self.loads.iter().map(|load| load.egg.position);
        own.chain([self.start.position])
    }

    pub(super) fn local_pilots(&self) -> impl Iterator<Item = (u32, &Pilot)> {
        self.pilots.iter().filter_map(|pilot| match pilot.owner {
            PilotOwner::Pod(pod) => Some((pod, pilot)),
            _ => None,
        })
    }

    pub(super) fn load(&self, pod: u32) -> Option<&Load> {
        let index = self.loads.binary_search_by_key(&pod, |it| it.pod).ok()?;
        Some(&self.loads[index])
    }

    pub(super) fn change_load(&mut self, pod: u32, change: impl FnOnce(&mut Load)) {
        let Ok(index) = self.loads.binary_search_by_key(&pod, |it| it.pod) else {
            return;
        };
        let load = &mut self.loads[index];
        self.open_loads -= usize::from(load.end.is_none());
        change(load);
        self.open_loads += usize::from(load.end.is_none());
    }

    pub(super) fn add_load(&mut self, load: Load) {
        let index = self.loads.partition_point(|it| it.pod < load.pod);
        self.loads.insert(index, load);
        self.open_loads += 1;
    }

    pub(super) fn has_ready_pod(&self) -> bool {
        self.loads.iter().any(|load| load.first_ready.is_some())
    }

    pub(super) fn count_fault(&mut self, pod: u32, fault: &v1::Fault) {
        let is_same = |it: &&mut v1::MissionFault| it.pod == pod && it.id == fault.id;
        if let Some(known) = self.faults.iter_mut().find(is_same) {
            known.fire_count = known.fire_count.saturating_add(1);
        } else if self.faults.len() < MAX_FAULTS {
            self.faults.push(v1::MissionFault {
                pod,
                server: String::new(),
                id: fault.id,
                description: fault.description.clone(),
                fire_count: 1,
            });
        }
    }

    /// Returns false if the mission had a finding of that kind, which then only gains its pods.
    pub(super) fn add_finding(&mut self, finding: Finding) -> bool {
        let kind = |it: &Finding| (it.rule, it.is_certain, it.is_about_other_pilot);
        let mut findings = self.findings.iter_mut();
        let Some(known) = findings.find(|it| kind(it) == kind(&finding)) else {
            self.findings.push(finding);
            return true;
        };
        for (pod, position) in finding.pods {
            known.add_pod(pod, position);
        }
        false
    }

    /// The oldest answer that a pilot had at its egg. It is `Duration::MAX` if a pilot had none.
    pub(super) fn longest_answer_age(&self) -> Duration {
        if self.pilots.is_empty() {
            return Duration::MAX;
        }
        let judged = self
            .pilots
            .iter()
            .filter(|it| it.owner != PilotOwner::Assumed);
        let ages = judged.map(|pilot| pilot.answer_age.unwrap_or(Duration::MAX));
        ages.max().unwrap_or_default()
    }

    /// The mission counts as this many bytes against `limits.mission-history`.
    pub(super) fn size(&self) -> usize {
        let egg = &self.egg;
        let texts = [&egg.adventure, &egg.map, &egg.scenario].into_iter();
        let texts = texts.chain(self.faults.iter().map(|it| &it.description));
        let texts = texts.chain(self.findings.iter().map(|it| &it.story));
        let texts = texts.map(|text| text.capacity());
        let addresses = self.pilots.iter().map(|it| it.address.len());
        let texts: usize = texts.chain(addresses).map(|it| it + STRING_OVERHEAD).sum();
        let findings = self.findings.iter();
        let finding_pods: usize = findings.map(|it| it.pods.capacity()).sum();
        size_of::<Self>()
            + MISSION_OVERHEAD
            + texts
            + self.pilots.capacity() * size_of::<Pilot>()
            + self.loads.capacity() * size_of::<Load>()
            + self.faults.capacity() * size_of::<v1::MissionFault>()
            + self.findings.capacity() * size_of::<Finding>()
            + finding_pods * size_of::<(u32, u64)>()
    }
}
