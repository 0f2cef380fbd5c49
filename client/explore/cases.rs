//! Derives an exploration's cases: the faults that apply at each point of the run without faults.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::record::{PodRecord, Point, Record};
use super::words::action_words;
use crate::api::duration_to_proto;
use crate::api::v1::fault::Effect;
use crate::api::v1::trigger::On;
use crate::api::v1::{self, Direction, Link, MissionState, MungaMessage};
use crate::client::control::Action;
use crate::client::testbed::{PodIndex, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    /// A console must succeed as it does on sound pods.
    Harmless,
    /// A console may fail, but must not claim success falsely or break a rule.
    Harmful,
    /// The pod sends false data. A console may believe it, but must neither hang nor die.
    Lie,
}

/// The kinds that are likeliest to find something come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    FromTheStart,
    Stuck,
    Slow,
    Error,
    Death,
    Lost,
    Cut,
    Silence,
    Noise,
    WrongState,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub pod: PodIndex,
    pub action: Action,
    kind: Kind,
}

impl Case {
    /// The case as a scenario's line, without its `--pod`.
    pub fn action_words(&self) -> String {
        action_words(&self.action)
    }

    pub fn line(&self) -> String {
        format!("{} --pod {}", self.action_words(), self.pod)
    }

    pub fn to_step(&self) -> Step {
        Step::of_action(&self.line(), self.action.clone(), vec![self.pod])
    }

    pub fn class(&self) -> Class {
        match self.kind {
            Kind::Slow => Class::Harmless,
            Kind::Noise | Kind::WrongState => Class::Lie,
            _ => Class::Harmful,
        }
    }

    /// Returns the effect of the case's fault, or `None` if the case adds no fault.
    pub fn effect(&self) -> Option<&Effect> {
        match &self.action {
            Action::AddFault(fault) => fault.effect.as_ref(),
            _ => None,
        }
    }

    pub fn is_fault(&self) -> bool {
        self.effect().is_some()
    }

    /// Whether the case can leave the console waiting for bytes that never come.
    pub fn is_silence(&self) -> bool {
        matches!(self.kind, Kind::Silence | Kind::Noise)
    }
}

/// Derives the cases from a run on sound pods. Among pods with the same points, only the first, a
/// middle one and the last get cases.
pub fn derive(sound: &Record) -> Vec<Case> {
    let mut alike: BTreeMap<&BTreeSet<Point>, Vec<PodIndex>> = BTreeMap::new();
    for (index, pod) in sound.pods.iter().filter(|(_, pod)| !pod.points.is_empty()) {
        alike.entry(&pod.points).or_default().push(*index);
    }
    let mut cases = Vec::new();
    for pods in alike.values() {
        let chosen = BTreeSet::from([0, (pods.len() - 1) / 2, pods.len() - 1].map(|at| pods[at]));
        for (turn, &pod) in chosen.iter().enumerate() {
            for (kind, action) in actions(&sound.pods[&pod]) {
                let case = Case { pod, action, kind };
                // The effect of false data depends on the console's parser and not on the pod, so
                // one pod is enough.
                if turn == 0 || case.class() != Class::Lie {
                    cases.push((turn, case));
                }
            }
        }
    }
    cases.sort_by_key(|(turn, case)| (case.kind, *turn));
    cases.into_iter().map(|(_, case)| case).collect()
}

fn actions(pod: &PodRecord) -> Vec<(Kind, Action)> {
    let faults = pod.points.iter().flat_map(faults_at);
    let mut actions = Vec::from_iter(faults.map(|(kind, it)| (kind, Action::AddFault(it.0))));
    actions.push((Kind::FromTheStart, Action::PowerOff));
    let first_egg = Point::Message(MungaMessage::EggFile, MissionState::WaitingForEgg);
    if pod.points.contains(&first_egg) {
        let settings = pod.status.settings.clone().unwrap_or_default();
        actions.push((Kind::FromTheStart, play_the_other_game(&settings)));
        actions.push((Kind::Slow, load_twice_as_long(&settings)));
    }
    actions
}

fn play_the_other_game(settings: &v1::Settings) -> Action {
    let other = match settings.game() {
        v1::Game::RedPlanet => v1::Game::Battletech,
        _ => v1::Game::RedPlanet,
    };
    Action::Set {
        settings: Box::new(v1::Settings {
            game: Some(other.into()),
            timings: Some(v1::Timings::default()),
            ..Default::default()
        }),
        paths: vec!["game".to_owned()],
    }
}

fn load_twice_as_long(settings: &v1::Settings) -> Action {
    let loading = settings.timings.and_then(|timings| timings.loading);
    let loading = Duration::try_from(loading.unwrap_or_default()).unwrap_or_default();
    // A scenario's line has the time in whole milliseconds.
    let twice = Duration::from_millis((2 * loading).as_millis() as u64);
    Action::Set {
        settings: Box::new(v1::Settings {
            timings: Some(v1::Timings {
                loading: Some(duration_to_proto(twice)),
                ..Default::default()
            }),
            ..Default::default()
        }),
        paths: vec!["timings.loading".to_owned()],
    }
}

struct FaultBuilder(v1::Fault);

fn fault(effect: Effect) -> FaultBuilder {
    FaultBuilder(v1::Fault {
        effect: Some(effect),
        ..Default::default()
    })
}

impl FaultBuilder {
    fn link(mut self, link: Link) -> Self {
        self.0.set_link(link);
        self
    }

    fn direction(mut self, direction: Direction) -> Self {
        self.0.set_direction(direction);
        self
    }

    fn on_message(mut self, message: MungaMessage, state: MissionState) -> Self {
        self.trigger().on = Some(On::OnMessage(message.into()));
        self.while_in(state)
    }

    fn on_call(mut self, method: &str) -> Self {
        self.trigger().on = Some(On::OnMethod(method.to_owned()));
        self
    }

    fn while_in(mut self, state: MissionState) -> Self {
        self.trigger().set_while_state(state);
        self
    }

    fn once(mut self) -> Self {
        self.trigger().times = Some(1);
        self
    }

    fn skip_first(mut self) -> Self {
        self.trigger().skip = 1;
        self
    }

    fn trigger(&mut self) -> &mut v1::Trigger {
        self.0.trigger.get_or_insert_default()
    }
}

fn stall() -> FaultBuilder {
    fault(Effect::Stall(Default::default()))
}

fn refuse() -> FaultBuilder {
    fault(Effect::Refuse(Default::default()))
}

fn power_cut() -> FaultBuilder {
    fault(Effect::PowerCut(Default::default()))
}

fn reset_once() -> FaultBuilder {
    fault(Effect::ResetConnection(Default::default())).once()
}

fn corrupt_once() -> FaultBuilder {
    fault(Effect::Corrupt(Default::default())).once()
}

fn close_once_after(size_bytes: i64) -> FaultBuilder {
    fault(Effect::CloseAfter(v1::CloseAfterFault { size_bytes })).once()
}

fn faults_at(point: &Point) -> Vec<(Kind, FaultBuilder)> {
    match point {
        Point::Connection(link) => at_connection(*link),
        Point::SecondConnection(link) => vec![(Kind::Cut, refuse().link(*link).skip_first())],
        Point::Message(MungaMessage::StateQuery, state) => at_query(*state),
        Point::Message(message, state) => at_message(*message, *state),
        Point::Call(method) => at_call(method),
        Point::Install => at_install(),
    }
}

fn at_connection(link: Link) -> Vec<(Kind, FaultBuilder)> {
    let latency = v1::LatencyFault {
        delay: Some(duration_to_proto(Duration::from_millis(20))),
        jitter: None,
    };
    let slice = v1::SliceFault {
        size_bytes: if link == Link::Munga { 5 } else { 16 },
        gap: None,
    };
    let mut faults = vec![
        (Kind::Slow, fault(Effect::Latency(latency)).link(link)),
        (Kind::Slow, fault(Effect::Slice(slice)).link(link)),
        (Kind::FromTheStart, refuse().link(link)),
        // The other faults reset a connection, but a console handles an orderly close in other
        // code.
        (Kind::Cut, close_once_after(1).link(link)),
    ];
    // On the Munga link, these faults are tried at each message instead.
    if link != Link::Munga {
        faults.push((Kind::Silence, stall().link(link)));
        faults.push((Kind::Cut, reset_once().link(link)));
        faults.push((Kind::Noise, corrupt_once().link(link)));
    }
    if link == Link::Provisioning {
        faults.push((Kind::Lost, fault(Effect::LoseBeacons(Default::default()))));
    }
    faults
}

fn at_message(message: MungaMessage, state: MissionState) -> Vec<(Kind, FaultBuilder)> {
    let ignore = Effect::Ignore(v1::IgnoreFault {
        message: message.into(),
    });
    let mut faults = vec![
        (Kind::Lost, fault(ignore).while_in(state)),
        (Kind::Death, power_cut().on_message(message, state)),
        (Kind::Silence, stall().on_message(message, state)),
    ];
    if message == MungaMessage::EggFile {
        faults.push((Kind::Lost, fault(Effect::DropEggAck(Default::default()))));
    }
    faults
}

fn at_call(method: &str) -> Vec<(Kind, FaultBuilder)> {
    let fail = Effect::FailCall(v1::FailCallFault {
        method: method.to_owned(),
        error: String::new(),
    });
    let on_its_link = |fault: FaultBuilder| fault.link(Link::Launcher).on_call(method);
    vec![
        (Kind::Error, fault(fail)),
        (Kind::Death, power_cut().on_call(method)),
        (Kind::Cut, on_its_link(reset_once())),
        (Kind::Silence, on_its_link(stall())),
        (Kind::Noise, on_its_link(corrupt_once())),
    ]
}

fn at_install() -> Vec<(Kind, FaultBuilder)> {
    let mut faults = Vec::new();
    // The first percentage is reached while the package arrives, and the second while it is
    // unpacked.
    for percent in [25, 70] {
        let fail = v1::FailInstallFault { percent };
        let stall = v1::StallInstallFault {
            percent,
            duration: None,
        };
        faults.push((Kind::Error, fault(Effect::FailInstall(fail))));
        faults.push((Kind::Stuck, fault(Effect::StallInstall(stall))));
    }
    let slow = v1::SlowExtractFault {
        duration: Some(duration_to_proto(Duration::from_secs(1))),
    };
    faults.push((Kind::Slow, fault(Effect::SlowExtract(slow))));
    let cut = close_once_after(64).link(Link::Launcher);
    faults.push((
        Kind::Cut,
        cut.direction(Direction::ToPod).on_call("BeginInstall"),
    ));
    faults
}

fn at_query(state: MissionState) -> Vec<(Kind, FaultBuilder)> {
    use MissionState::*;
    let on_query = |fault: FaultBuilder| fault.on_message(MungaMessage::StateQuery, state);
    let mut crash = fault(Effect::Crash(v1::CrashFault {
        state: state.into(),
    }));
    let mut wrong_state = WaitingForEgg;
    if state == WaitingForEgg {
        // The game is in this state from the start, and would crash again at each restart.
        crash = on_query(fault(Effect::Crash(Default::default())));
        wrong_state = RunningMission;
    }
    let misreport = Effect::Misreport(v1::MisreportFault {
        state: wrong_state.into(),
        ..Default::default()
    });
    let mut faults = vec![
        (Kind::Death, on_query(power_cut())),
        (Kind::Death, crash.once()),
        (Kind::Cut, on_query(reset_once())),
        (Kind::Silence, on_query(stall())),
        (Kind::Noise, on_query(corrupt_once())),
        (Kind::WrongState, fault(misreport).while_in(state)),
    ];
    let waits_for_the_console = matches!(
        state,
        WaitingForEgg | WaitingForLaunch | RunningMission | SuspendingMission
    );
    if !waits_for_the_console {
        let hang = v1::HangFault {
            state: state.into(),
        };
        faults.push((Kind::Stuck, fault(Effect::Hang(hang))));
    }
    faults
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::fault_schema::{EFFECTS, EffectSchema};

    /// The faults that explore leaves out, each with the reason.
    const NOT_TRIED: &[(&str, &str)] = &[
        (
            "bandwidth",
            "latency and slices make bytes late and partial",
        ),
        (
            "slow-close",
            "it acts only once a connection's work is done",
        ),
        (
            "delay-egg-ack",
            "latency delays the ack, and drop-egg-ack loses it",
        ),
        ("slow-boot", "a run's pods are on before the console starts"),
    ];

    #[test]
    fn each_fault_is_tried_or_has_a_reason_not_to_be() {
        let points = [
            Point::Connection(Link::Munga),
            Point::Connection(Link::Launcher),
            Point::Connection(Link::Provisioning),
            Point::SecondConnection(Link::Launcher),
            Point::Message(MungaMessage::StateQuery, MissionState::WaitingForEgg),
            Point::Message(MungaMessage::StateQuery, MissionState::LoadingMission),
            Point::Message(MungaMessage::StateQuery, MissionState::RunningMission),
            Point::Message(MungaMessage::EggFile, MissionState::WaitingForEgg),
            Point::Message(MungaMessage::Run, MissionState::WaitingForLaunch),
            Point::Message(MungaMessage::Stop, MissionState::RunningMission),
            Point::Call("LaunchApp".to_owned()),
            Point::Install,
        ];
        let mut tried = BTreeSet::new();
        for (_, fault) in points.iter().flat_map(faults_at) {
            tried.insert(EffectSchema::of(&fault.0).unwrap().name.as_str());
        }
        for effect in EFFECTS.iter() {
            let name = effect.name.as_str();
            let is_left_out = NOT_TRIED.iter().any(|(listed, _)| *listed == name);
            assert!(
                tried.contains(name) != is_left_out,
                "explore/cases.rs: {name} belongs either in `faults_at` or in NOT_TRIED"
            );
        }
    }
}
