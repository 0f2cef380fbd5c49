//! The faults that apply at each point of a sound run.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::record::{PodRecord, Point, Record};
use crate::api::enum_words;
use crate::api::v1::{self, Link, MissionState, MungaMessage};
use crate::util::format;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    /// A console must not even notice.
    Harmless,
    /// It may fail, but honestly, and within the rules.
    Harmful,
    /// It may believe it, but must neither hang nor die.
    Lie,
}

/// The likeliest to find something come first.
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

#[derive(Clone, Debug)]
pub struct Case {
    pub pod: u32,
    /// A line of a scenario, without its `--pod`.
    pub action: String,
    kind: Kind,
}

impl Case {
    pub fn line(&self) -> String {
        format!("{} --pod {}", self.action, self.pod)
    }

    pub fn class(&self) -> Class {
        match self.kind {
            Kind::Slow => Class::Harmless,
            Kind::Noise | Kind::WrongState => Class::Lie,
            _ => Class::Harmful,
        }
    }

    pub fn is_fault(&self) -> bool {
        self.action.starts_with("fault ")
    }

    /// It can leave the console waiting for bytes that never come.
    pub fn is_silence(&self) -> bool {
        matches!(self.kind, Kind::Silence | Kind::Noise)
    }
}

/// Of pods with the same points, the first, a middle one and the last are tried.
pub fn derive(sound: &Record) -> Vec<Case> {
    let mut alike: BTreeMap<&BTreeSet<Point>, Vec<u32>> = BTreeMap::new();
    for (number, pod) in sound.pods.iter().filter(|(_, pod)| !pod.points.is_empty()) {
        alike.entry(&pod.points).or_default().push(*number);
    }
    let mut cases = Vec::new();
    for pods in alike.values() {
        let chosen = BTreeSet::from([0, (pods.len() - 1) / 2, pods.len() - 1].map(|at| pods[at]));
        for (turn, &pod) in chosen.iter().enumerate() {
            let all = actions(&sound.pods[&pod])
                .into_iter()
                .map(|(kind, action)| Case { pod, action, kind });
            // What a lie does depends on the console's parser, and not on the pod's place.
            cases.extend(
                all.filter(|it| turn == 0 || it.class() != Class::Lie)
                    .map(|it| (turn, it)),
            );
        }
    }
    cases.sort_by_key(|(turn, case)| (case.kind, *turn));
    cases.into_iter().map(|(_, case)| case).collect()
}

fn name(value: impl std::fmt::Debug) -> String {
    enum_words(value).replace(' ', "-")
}

fn actions(pod: &PodRecord) -> Vec<(Kind, String)> {
    let faults = pod.points.iter().flat_map(faults_at);
    let mut actions =
        Vec::from_iter(faults.map(|(kind, fault)| (kind, format!("fault add {fault}"))));
    actions.push((Kind::FromTheStart, "power-off".to_owned()));
    let settings = pod.status.settings.clone().unwrap_or_default();
    if pod.points.contains(&Point::Message(
        MungaMessage::EggFile,
        MissionState::WaitingForEgg,
    )) {
        let other = if settings.game() == v1::Game::RedPlanet {
            "bt"
        } else {
            "rp"
        };
        actions.push((Kind::FromTheStart, format!("set --game {other}")));
        let loading = settings
            .timings
            .and_then(|it| Duration::try_from(it.loading?).ok());
        let twice = format::duration(2 * loading.unwrap_or_default()).replace(' ', "");
        actions.push((Kind::Slow, format!("set --loading-time {twice}")));
    }
    actions
}

fn faults_at(point: &Point) -> Vec<(Kind, String)> {
    use Kind::*;
    match point {
        Point::Connection(link) => {
            let (on, is_munga) = (format!("--link {}", name(link)), *link == Link::Munga);
            let mut faults = vec![
                (Slow, format!("latency --delay 20ms {on}")),
                (
                    Slow,
                    format!("slice --bytes {} {on}", if is_munga { 5 } else { 16 }),
                ),
                (FromTheStart, format!("refuse {on}")),
                // The other faults reset a connection, and a console meets an orderly end elsewhere.
                (Cut, format!("close-after --bytes 1 {on} --times 1")),
            ];
            // The other links have points of their own for these.
            if !is_munga {
                faults.push((Silence, format!("stall {on}")));
                faults.push((Cut, format!("reset-connection {on} --times 1")));
                faults.push((Noise, format!("corrupt {on} --times 1")));
            }
            faults.extend((*link == Link::Provisioning).then(|| (Lost, "lose-beacons".to_owned())));
            faults
        }
        Point::SecondConnection(link) => {
            vec![(Cut, format!("refuse --link {} --skip 1", name(link)))]
        }
        Point::Message(MungaMessage::StateQuery, state) => at_query(*state),
        Point::Message(message, state) => {
            let (is_egg, message) = (*message == MungaMessage::EggFile, name(message));
            let during = format!("--while {}", name(state));
            let mut faults = vec![
                (Lost, format!("ignore --message {message} {during}")),
                (Death, format!("power-cut --on {message} {during}")),
                (Silence, format!("stall --on {message} {during}")),
            ];
            faults.extend(is_egg.then(|| (Lost, "drop-egg-ack".to_owned())));
            faults
        }
        Point::Call(method) => {
            let on = format!("--link launcher --on {method}");
            vec![
                (Error, format!("fail-call --method {method}")),
                (Death, format!("power-cut --on {method}")),
                (Cut, format!("reset-connection {on} --times 1")),
                (Silence, format!("stall {on}")),
                (Noise, format!("corrupt {on} --times 1")),
            ]
        }
        Point::Install => {
            let stages = [25, 70].into_iter().flat_map(|at| {
                [
                    (Error, format!("fail-install --at {at}")),
                    (Stuck, format!("stall-install --at {at}")),
                ]
            });
            let cut = "close-after --bytes 64 --link launcher --direction to-pod --on BeginInstall --times 1";
            stages
                .chain([
                    (Slow, "slow-extract --for 1s".to_owned()),
                    (Cut, cut.to_owned()),
                ])
                .collect()
        }
    }
}

fn at_query(state: MissionState) -> Vec<(Kind, String)> {
    use MissionState::*;
    let on = format!("--on state-query --while {}", name(state));
    let lie = if state == WaitingForEgg {
        RunningMission
    } else {
        WaitingForEgg
    };
    let crash = match state {
        // The game is in this state from the start, and would crash again at each restart.
        WaitingForEgg => on.clone(),
        _ => format!("--in {}", name(state)),
    };
    let mut faults = vec![
        (Kind::Death, format!("power-cut {on}")),
        (Kind::Death, format!("crash {crash} --times 1")),
        (Kind::Cut, format!("reset-connection {on} --times 1")),
        (Kind::Silence, format!("stall {on}")),
        (Kind::Noise, format!("corrupt {on} --times 1")),
        (
            Kind::WrongState,
            format!("misreport --state {} --while {}", name(lie), name(state)),
        ),
    ];
    // In the others, the game waits for the console anyway.
    let passes = !matches!(
        state,
        WaitingForEgg | WaitingForLaunch | RunningMission | SuspendingMission
    );
    faults.extend(passes.then(|| (Kind::Stuck, format!("hang --in {}", name(state)))));
    faults
}
