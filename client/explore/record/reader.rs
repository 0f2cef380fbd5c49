//! Reads the pods' events, one after the other, into a record.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use super::{
    DeadPilot, Flight, LastInstall, Occurrence, PodRecord, Point, Record, RefusedCommand, Stage,
};
use crate::api::client::LabPodId;
use crate::api::v1::{
    self, Direction, InstallPhase, Link, MissionState, MungaMessage, Power, app_event, egg_event,
    event::Detail, fault_event,
};
use crate::client::testbed::PodIndex;
use crate::wire::launcher::Method;
use crate::wire::secure::StreamError;

/// What is needed of a pod only while its events are read.
#[derive(Default)]
struct PodProgress {
    state: MissionState,
    /// The pod's last stage of site management, or `Start` if a mission came after that.
    stage: Stage,
    cues: BTreeMap<Point, u32>,
    is_amid_an_egg: bool,
    last_chunk_time: Option<SystemTime>,
    last_command: Option<MungaMessage>,
    last_install: LastInstall,
    install_job: String,
    down_since: Option<SystemTime>,
    /// The number of occurrences that the pod has answered the console after.
    answered: usize,
}

struct Reader {
    record: Record,
    progress: BTreeMap<PodIndex, PodProgress>,
    index_of: BTreeMap<LabPodId, PodIndex>,
    last_faulted: Option<PodIndex>,
    has_struck: bool,
}

impl Record {
    /// The statuses are those of the job's pods, in order, at the start and the end of the span.
    /// `start` may be empty if the pods were fresh. In the end statuses and the events, each field that
    /// names a pod holds a `LabPodId`. `has_struck` says that the case acted before the first event.
    pub fn new(
        start: &[v1::Pod],
        end: Vec<v1::Pod>,
        events: &[v1::Event],
        has_struck: bool,
    ) -> Self {
        let mut reader = Reader {
            record: Self::default(),
            progress: BTreeMap::new(),
            index_of: BTreeMap::new(),
            last_faulted: None,
            has_struck,
        };
        for (position, (index, status)) in PodIndex::enumerate(end).enumerate() {
            let start_status = start.get(position).cloned();
            let progress = PodProgress {
                state: start_status
                    .as_ref()
                    .map_or(MissionState::WaitingForEgg, v1::Pod::state),
                ..Default::default()
            };
            reader.progress.insert(index, progress);
            reader.index_of.insert(LabPodId(status.number), index);
            let pod = PodRecord {
                start_status: start_status.unwrap_or_default(),
                status,
                ..Default::default()
            };
            reader.record.pods.insert(index, pod);
        }
        for event in events {
            let index = reader.index_of.get(&LabPodId(event.pod));
            if let (Some(&index), Some(detail)) = (index, &event.detail) {
                let time = event.time.and_then(|it| it.try_into().ok());
                reader.read(index, detail, time.unwrap_or(SystemTime::UNIX_EPOCH));
            }
        }
        reader.finish()
    }
}

impl Reader {
    fn pod(&mut self, index: PodIndex) -> (&mut PodRecord, &mut PodProgress) {
        let pod = self.record.pods.entry(index).or_default();
        (pod, self.progress.entry(index).or_default())
    }

    fn read(&mut self, index: PodIndex, detail: &Detail, time: SystemTime) {
        match detail {
            Detail::Connection(connection) => self.read_connection(index, connection, time),
            Detail::Frame(frame) if frame.direction() == Direction::ToPod && frame.message != 0 => {
                self.read_command(index, frame, time);
            }
            Detail::Call(call) if !call.unexpected && call.method.parse::<Method>().is_ok() => {
                self.occur(index, Point::Call(call.method.clone()));
                let (pod, progress) = self.pod(index);
                if call.method != "BeginInstall" {
                    progress.stage = Stage::Launcher;
                }
                // An entry that is registered again, unchanged, leaves no event but this.
                if call.method == "InstallApp" && call.error.is_empty() {
                    pod.registrations.push(progress.last_install);
                }
            }
            Detail::Install(install) => self.read_install(index, install),
            Detail::App(app) if app.change() == app_event::Change::Launched => {
                let (pod, progress) = self.pod(index);
                let name = app.display_name.clone();
                pod.launches.push((name, progress.last_install));
            }
            Detail::Egg(egg) => self.read_egg(index, egg, time),
            Detail::State(change) => self.read_state(index, change.state()),
            Detail::Report(report) => self.read_answer(index, report.state()),
            Detail::Power(power) => self.pod(index).0.has_lost_power |= power.power() != Power::On,
            Detail::Game(game) => self.pod(index).1.down_since = (!game.running).then_some(time),
            Detail::Fault(fault) => self.read_fault(index, fault, time),
            _ => {}
        }
    }

    /// Counts a cue of the point, and returns how many came before it.
    fn count_cue(&mut self, index: PodIndex, point: &Point) -> u32 {
        let cues = self.pod(index).1.cues.entry(point.clone()).or_default();
        *cues += 1;
        *cues - 1
    }

    fn occur(&mut self, index: PodIndex, point: Point) {
        let skip = self.count_cue(index, &point);
        let is_after_fault = self.has_struck;
        let (pod, _) = self.pod(index);
        let earlier = pod.occurrences.iter().rfind(|it| it.point == point);
        pod.occurrences.push(Occurrence {
            ordinal: earlier.map_or(0, |it| it.ordinal + 1),
            point,
            skip,
            is_after_fault,
        });
    }

    /// Notes the console's first reaction to a fault.
    fn react(&mut self, time: SystemTime) {
        if let (None, Some(start)) = (self.record.patience, self.record.fault_time) {
            self.record.patience = time.duration_since(start).ok();
        }
    }

    fn read_connection(
        &mut self,
        index: PodIndex,
        connection: &v1::ConnectionEvent,
        time: SystemTime,
    ) {
        if self.last_faulted == Some(index) {
            self.react(time);
        }
        let link = connection.link();
        if !connection.open {
            let (pod, progress) = self.pod(index);
            progress.is_amid_an_egg &= link != Link::Munga;
            let wrong_proof = StreamError::WrongProof.to_string();
            pod.has_met_a_wrong_key |=
                link == Link::Launcher && connection.cause.contains(&wrong_proof);
            return;
        }
        self.occur(index, Point::Connection(link));
        let (_, progress) = self.pod(index);
        progress.stage = match (link, progress.stage) {
            (Link::Provisioning, _) => Stage::Provisioning,
            (Link::Launcher, stage) if stage != Stage::Install => Stage::Launcher,
            (_, stage) => stage,
        };
    }

    fn read_command(&mut self, index: PodIndex, frame: &v1::FrameEvent, time: SystemTime) {
        let message = frame.message();
        if message == MungaMessage::StateQuery {
            return;
        }
        if message == MungaMessage::Abort {
            self.react(time);
        }
        self.record.stage = Stage::After(message);
        let (pod, progress) = self.pod(index);
        let state = progress.state;
        progress.stage = Stage::Start;
        if frame.unexpected {
            pod.refused_commands.push(RefusedCommand {
                message,
                state,
                is_repeated: progress.last_command == Some(message),
                time,
            });
            return;
        }
        progress.last_command = Some(message);
        if matches!(message, MungaMessage::Stop | MungaMessage::Abort)
            && let Some(flight) = pod.flights.last_mut()
        {
            flight.end = Some((message, time));
        }
        let point = Point::Message(message, state);
        let is_egg = message == MungaMessage::EggFile;
        progress.last_chunk_time = is_egg.then_some(time);
        if std::mem::replace(&mut progress.is_amid_an_egg, is_egg) && is_egg {
            self.count_cue(index, &point);
        } else {
            self.occur(index, point);
        }
    }

    fn read_egg(&mut self, index: PodIndex, egg: &v1::EggEvent, time: SystemTime) {
        let (pod, progress) = self.pod(index);
        progress.is_amid_an_egg = false;
        // A chunk and its effects share one time. An egg that is dropped later has only lost its
        // connection, and one that is dropped after a whole egg was overtaken by that.
        let is_due_to_a_chunk = progress.last_chunk_time.take() == Some(time);
        if egg.change() == egg_event::Change::Dropped && is_due_to_a_chunk {
            pod.broken_egg.get_or_insert((egg.cause.clone(), time));
        }
        let (egg_event::Change::Received, Some(summary)) = (egg.change(), &egg.summary) else {
            return;
        };
        let pilots = egg.pilots.iter();
        let pilots = pilots.filter_map(|it| self.index_of.get(&LabPodId(it.pod)).copied());
        let pilots = BTreeSet::from_iter(pilots);
        for &pod in &pilots {
            let down_since = self.progress[&pod].down_since;
            let downtime = down_since.and_then(|since| time.duration_since(since).ok());
            let longest = self.record.dead_pilot.as_ref().map(|it| it.downtime);
            if let Some(downtime) = downtime.filter(|it| Some(*it) > longest) {
                self.record.dead_pilot = Some(DeadPilot {
                    pod,
                    downtime,
                    time,
                });
            }
        }
        self.pod(index).0.flights.push(Flight {
            egg: format!(
                "{} / {} / {}",
                summary.adventure, summary.map, summary.scenario
            ),
            pilots,
            start_time: time,
            has_flown: false,
            end: None,
        });
    }

    fn read_state(&mut self, index: PodIndex, state: MissionState) {
        self.occur(index, Point::Entry(state));
        let (pod, progress) = self.pod(index);
        progress.state = state;
        if state == MissionState::WaitingForEgg {
            progress.last_command = None;
        }
        if let Some(flight) = pod.flights.last_mut() {
            flight.has_flown |= state == MissionState::RunningMission;
        }
    }

    fn read_answer(&mut self, index: PodIndex, state: MissionState) {
        use MissionState::*;
        let point = Point::Answer(state);
        let is_waiting = matches!(state, WaitingForEgg | WaitingForLaunch | RunningMission);
        if is_waiting && self.pod(index).0.count(&point) == 0 {
            self.occur(index, point);
        }
        let (pod, progress) = self.pod(index);
        progress.answered = pod.occurrences.len();
    }

    fn read_install(&mut self, index: PodIndex, install: &v1::Install) {
        let (pod, progress) = self.pod(index);
        let is_complete = install.phase() == InstallPhase::Complete;
        pod.installs_completed += usize::from(is_complete);
        progress.stage = Stage::Install;
        // An install that is still under way beside a later one says nothing about that one.
        let is_new =
            install.phase() == InstallPhase::Receiving && progress.install_job != install.job;
        if is_complete && progress.install_job == install.job {
            progress.last_install = LastInstall::Complete;
        }
        if is_new {
            progress.last_install = LastInstall::Incomplete;
            progress.install_job.clone_from(&install.job);
            self.occur(index, Point::Install);
        }
    }

    fn read_fault(&mut self, index: PodIndex, event: &v1::FaultEvent, time: SystemTime) {
        let id = event.fault.as_ref().map_or(0, |fault| fault.id);
        let faults = &mut self.pod(index).0.faults_fired;
        match event.change() {
            fault_event::Change::Added => {
                faults.push((id, false));
                self.last_faulted = Some(index);
            }
            fault_event::Change::Fired => {
                let Some((_, has_fired)) = faults.iter_mut().find(|(own, _)| *own == id) else {
                    return;
                };
                *has_fired = true;
                self.has_struck = true;
                self.record.fault_time.get_or_insert(time);
            }
            _ => {}
        }
    }

    fn finish(mut self) -> Record {
        // A mission's steps concern all its pods, but a site's pods are managed each at its own pace.
        let site = self.last_faulted.iter().chain(self.progress.keys());
        let mut stages = site.map(|index| self.progress[index].stage);
        if let Some(stage) = stages.find(|stage| *stage != Stage::Start) {
            self.record.stage = stage;
        }
        for (index, pod) in &mut self.record.pods {
            // A fault that waits for a state after the console's last question could never fire.
            let unanswered = pod.occurrences.split_off(self.progress[index].answered);
            let kept = unanswered
                .into_iter()
                .filter(|it| !matches!(it.point, Point::Entry(_)));
            pod.occurrences.extend(kept);
            pod.add_launcher_polls();

            // A command need not wait for the launch that it has ordered.
            let is_launching = pod.status.state() == MissionState::LaunchingMission;
            if let Some(flight) = pod.flights.last_mut() {
                flight.has_flown |= is_launching && !pod.status.hung;
            }
        }
        self.record
    }
}

impl PodRecord {
    /// The launcher's polls are no events, and the status counts them together.
    fn add_launcher_polls(&mut self) {
        let polls = |status: &v1::Pod| status.polls.unwrap_or_default().launcher_polls;
        if polls(&self.status) == polls(&self.start_status) {
            return;
        }
        let has_installed = self.count(&Point::Install) > 0;
        let method = if has_installed {
            "GetInstallProgress"
        } else {
            "Ping"
        };
        self.occurrences.push(Occurrence {
            point: Point::Call(method.to_owned()),
            ordinal: 0,
            skip: 0,
            is_after_fault: false,
        });
    }
}
