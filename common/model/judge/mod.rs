//! The judge groups eggs into missions, and finds the rules that a console breaks in them.
//!
//! It is given each event once, in the journal's order, and keeps only a small record of each pod
//! and mission. It judges a console by what that console knew. An answer counts as soon as it has
//! left the pod. Bad news counts only once the console has asked that pod again, since the answer
//! may still have been on its way when a command was sent.

mod check;
mod eggs;
mod grouping;
mod interference;
pub mod lab;
mod launch;
mod messages;
mod mission;
mod pod;
mod rule;
mod store;
mod story;
mod subject;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, SystemTime};

pub use check::{Check, Flights, Scope};
pub use messages::LabEvidence;
pub use mission::{Finding, Mission};
pub use rule::Rule;
pub use store::Missions;
pub use subject::{missing_console, missing_faults};

use crate::api::v1::event::Detail;
use crate::api::v1::{self, Direction, EventKind, MissionState, MungaMessage};
use crate::model::{classify, describe};
use mission::LoadEnd;
use pod::PodRecord;

/// An egg's event lists no more pilots than this.
pub const MAX_LISTED_PILOTS: usize = 64;
/// The judge remembers what a console knew of this many removed pods.
const MAX_REMOVED_PODS: usize = 1024;

/// An event's position in the journal, and the server's uptime when it happened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Moment {
    pub position: u64,
    pub uptime: Duration,
}

pub struct Judge {
    pods: HashMap<u32, PodRecord>,
    /// The removed pods that `pods` still has, oldest first.
    removed_pods: VecDeque<u32>,
    missions: Missions,
    /// The breaches that the present event has shown.
    new_breaches: Vec<v1::BreachEvent>,
}

impl Judge {
    /// The records of missions take up to `capacity` bytes.
    pub fn new(capacity: usize) -> Self {
        Self {
            pods: HashMap::new(),
            removed_pods: VecDeque::new(),
            missions: Missions::new(capacity),
            new_breaches: Vec::new(),
        }
    }

    pub fn missions(&self) -> &Missions {
        &self.missions
    }

    /// Judges one event, and returns the breaches that it shows for the first time.
    pub fn observe(
        &mut self,
        pod: u32,
        at: Moment,
        time: SystemTime,
        detail: &Detail,
    ) -> Vec<v1::BreachEvent> {
        self.pods.entry(pod).or_default();
        match detail {
            Detail::Fleet(event) => self.fleet_changed(pod, at, event),
            Detail::Settings(settings) => self.record_mut(pod).role = settings.role(),
            Detail::Connection(event) if event.link() == v1::Link::Munga => {
                self.connection_changed(pod, at, event.open);
            }
            Detail::Game(game) => self.game_changed(pod, at, game.running),
            Detail::State(change) => self.state_entered(pod, at, change.state()),
            Detail::Report(report) => self.answered(pod, at, report),
            Detail::Egg(egg) if egg.summary.is_some() => self.egg_arrived(pod, at, time, egg),
            Detail::Frame(frame) if is_run(frame) => self.run_arrived(pod, at, frame.connection),
            Detail::Frame(frame)
                if frame.message() == MungaMessage::EggFile && !frame.unexpected =>
            {
                self.record_mut(pod).egg_connection = frame.connection;
            }
            Detail::Fault(event) => self.fault_changed(pod, at, event),
            Detail::LeftOut(marker)
                if classify::is_lost_input(detail) && marker.kind() == EventKind::Frame =>
            {
                self.record_mut(pod).lost_input = Some((at.position, describe::event(detail)));
                self.excuse_load(pod, at);
            }
            _ => {}
        }
        while let Some(dropped) = self.missions.drop_one_if_full() {
            self.remember_dropped(&dropped);
        }
        std::mem::take(&mut self.new_breaches)
    }

    /// Returns each breach that the event at `position` has shown, once for each pod that it has
    /// shown on. `observe` returns a breach only the first time, and for one pod.
    pub fn breaches_shown_at(&self, position: u64) -> impl Iterator<Item = (u32, &Finding)> {
        let missions = self.missions.with_findings_after(position - 1);
        let findings = missions.flat_map(|mission| &mission.findings);
        findings.filter(|it| it.is_certain).flat_map(move |breach| {
            let shown = breach
                .pods
                .iter()
                .filter(move |(_, last)| *last == position);
            shown.map(move |(pod, _)| (*pod, breach))
        })
    }

    /// The console has sent the pod a StateQuery after its last answer, so it knows that answer.
    pub fn asked_again(&mut self, pod: u32, uptime: Duration) {
        let Some(record) = self.pods.get_mut(&pod) else {
            return;
        };
        record.confirm_last_answer(uptime);
        if let Some(number) = record.mission {
            self.missions.confirm_last_answer(number, pod, uptime);
        }
    }

    /// Adds a pod whose earlier events are unknown, as at the start of a trace. The console may
    /// have heard anything from it, so it counts as idle.
    pub fn begin_with(&mut self, status: &v1::Pod, at: Moment) {
        let record = self.pods.entry(status.number).or_default();
        record.identify(status, at);
        record.is_game_running = status.game_running;
        record.know_idle(Duration::ZERO, v1::Game::Unspecified);
        if status.state().known().is_some_and(|it| it.can_be_stopped()) {
            self.mark_gap(status.number, at);
        }
    }

    /// Some of the pod's events are missing here. Until its next mission has ended, no rule that
    /// depends on that pod counts as broken.
    pub fn mark_gap(&mut self, pod: u32, at: Moment) {
        self.pods.entry(pod).or_default().uncertain =
            Some((at.position, "some of its events are missing"));
        self.excuse_load(pod, at);
    }

    /// Returns the number of the mission with a breach that this event of the pod belongs to. Ask
    /// about a pod's events in their order, since earlier ones are forgotten.
    pub fn broken_mission_at(&mut self, pod: u32, position: u64) -> Option<u32> {
        self.pods.get_mut(&pod)?.broken_mission_at(position)
    }

    fn record(&self, pod: u32) -> &PodRecord {
        &self.pods[&pod]
    }

    fn record_mut(&mut self, pod: u32) -> &mut PodRecord {
        self.pods.entry(pod).or_default()
    }

    /// The pod's latest mission, if it is still kept.
    fn mission_of(&self, pod: u32) -> Option<&Mission> {
        self.missions.get(self.pods.get(&pod)?.mission?)
    }

    /// Changes the pod's part in its latest mission, unless the pod has left that mission.
    fn change_load(&mut self, pod: u32, at: Moment, change: impl FnOnce(&mut mission::Load)) {
        let Some(mission) = self.mission_of(pod) else {
            return;
        };
        if mission.load(pod).is_some_and(|load| load.left.is_none()) {
            let number = mission.number;
            self.missions
                .change(number, at, |mission| mission.change_load(pod, change));
        }
    }

    fn excuse_load(&mut self, pod: u32, at: Moment) {
        self.change_load(pod, at, |load| load.is_disturbed = true);
    }

    fn fleet_changed(&mut self, pod: u32, at: Moment, event: &v1::FleetEvent) {
        use v1::fleet_event::Change;
        if event.change() == Change::Removed {
            self.removed_pods.push_back(pod);
            if self.removed_pods.len() > MAX_REMOVED_PODS
                && let Some(oldest) = self.removed_pods.pop_front()
            {
                self.pods.remove(&oldest);
            }
            return;
        }
        if let Some(status) = &event.pod {
            self.removed_pods.retain(|removed| *removed != pod);
            self.record_mut(pod).identify(status, at);
        }
        let next_mission = self.missions.next_number();
        self.record_mut(pod).restart_history(at, next_mission);
    }

    fn connection_changed(&mut self, pod: u32, at: Moment, is_open: bool) {
        self.record_mut(pod).connection_changed(at, is_open);
        if !is_open {
            self.change_load(pod, at, |load| load.last_seen = at);
        }
    }

    fn game_changed(&mut self, pod: u32, at: Moment, is_running: bool) {
        self.record_mut(pod).is_game_running = is_running;
        if !is_running {
            self.leave_mission(pod, at);
        }
    }

    fn state_entered(&mut self, pod: u32, at: Moment, state: MissionState) {
        let mut is_new_flight = false;
        let mut has_flight_ended = false;
        if state == MissionState::WaitingForEgg {
            return self.leave_mission(pod, at);
        }
        self.change_load(pod, at, |load| {
            load.state = state;
            load.last_seen = at;
            match state {
                MissionState::LaunchingMission => load.launch = Some(at.uptime),
                MissionState::RunningMission if load.flight_position.is_none() => {
                    load.flight_position = Some(at.position);
                    is_new_flight = true;
                }
                MissionState::EndingMission => load.finish(LoadEnd::Stopped, at),
                MissionState::AbortingMission => load.finish(LoadEnd::Aborted, at),
                _ => {}
            }
            has_flight_ended = load.launch.is_some() && load.end.is_some();
        });
        let record = self.record_mut(pod);
        record.flight_count += u32::from(is_new_flight);
        if has_flight_ended {
            record.last_flight_end = Some(at.uptime);
        }
    }

    /// The pod's game is idle again, or has exited.
    fn leave_mission(&mut self, pod: u32, at: Moment) {
        let mut has_left = false;
        self.change_load(pod, at, |load| {
            load.finish(LoadEnd::Interrupted, at);
            load.left = Some(at.position);
            has_left = true;
        });
        if has_left {
            self.record_mut(pod).begin_segment(at.position);
        }
    }

    fn fault_changed(&mut self, pod: u32, at: Moment, event: &v1::FaultEvent) {
        use v1::fault_event::Change;
        let Some(fault) = event.fault.as_deref() else {
            return;
        };
        let record = self.record_mut(pod);
        if event.change() == Change::Removed {
            record.interference.removed(fault.id, at.uptime);
        }
        if event.change() != Change::Fired {
            return;
        }
        record.interference.fired(fault, at.uptime);
        if interference::damages_bytes(fault) {
            record.uncertain = Some((at.position, "a fault has damaged its bytes"));
            self.change_load(pod, at, |load| load.is_garbled = true);
        }
        if interference::hinders_console(fault) {
            self.excuse_load(pod, at);
        }
        let is_loaded = |it: &&Mission| it.load(pod).is_some_and(|load| load.left.is_none());
        let expecting = self.record(pod).expected_by;
        let expecting = expecting.and_then(|number| self.missions.get(number));
        let mission = self.mission_of(pod).filter(is_loaded);
        if let Some(mission) = mission.or(expecting.filter(|it| it.is_open())) {
            let number = mission.number;
            self.missions
                .change(number, at, |mission| mission.count_fault(pod, fault));
        }
    }

    /// Adds a finding to a mission. One that the mission has already only gains its pods.
    fn report(&mut self, finding: Finding, at: Moment) {
        let number = finding.mission;
        let was_broken = self.missions.get(number).is_some_and(Mission::is_broken);
        let event = v1::BreachEvent {
            rule: finding.rule.name().to_owned(),
            mission: number,
            story: finding.story.clone(),
        };
        let is_certain = finding.is_certain;
        let is_new = self
            .missions
            .change(number, at, |mission| mission.add_finding(finding));
        if !is_certain || is_new != Some(true) {
            return;
        }
        self.new_breaches.push(event);
        if !was_broken && let Some(mission) = self.missions.get(number) {
            for (pod, range) in mission.event_ranges() {
                if let Some(record) = self.pods.get_mut(&pod) {
                    record.protect_events(range, number);
                }
            }
        }
    }

    /// Keeps enough of a dropped mission that no check passes because its record is gone.
    fn remember_dropped(&mut self, mission: &Mission) {
        for load in &mission.loads {
            if let Some(record) = self.pods.get_mut(&load.pod) {
                record.dropped.add(mission, load);
            }
        }
    }
}

fn is_run(frame: &v1::FrameEvent) -> bool {
    frame.message() == MungaMessage::Run && frame.direction() == Direction::ToPod
}
