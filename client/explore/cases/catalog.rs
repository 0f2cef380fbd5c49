//! The faults that are worth trying at each point.

use std::time::Duration;

use super::fault_builder::*;
use crate::api::v1::fault::Effect;
use crate::api::v1::{self, Direction, Link, MissionState, MungaMessage};
use crate::client::control::Action;
use crate::client::explore::record::{Occurrence, Point, is_work};
use Tier::*;

/// In the built-in wire, these bytes belong to a frame's length and to the state that it reports.
/// With another wire they are as good as any.
const MUNGA_OFFSETS: [u32; 3] = [16, 19, 32];
const LAUNCHER_LENGTH_OFFSET: u32 = 3;
/// A reply that ends here has given its length, and a console reads the rest in other code.
const BYTES_INTO_A_BODY: i64 = 22;

/// How likely a fault is to find something. The lower tiers are tried on more pods and missions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    Essential,
    Core,
    Full,
    /// The effect depends on the console's parser and not on the pod or the mission.
    Parser,
}

pub type Entries = Vec<(Tier, Action)>;
type Faults = Vec<(Tier, FaultBuilder)>;

fn to_entries(faults: Faults) -> Entries {
    let to_entry = |(tier, fault): (Tier, FaultBuilder)| (tier, fault.into());
    faults.into_iter().map(to_entry).collect()
}

fn timing(
    settings: &v1::Settings,
    pick: fn(v1::Timings) -> Option<prost_types::Duration>,
) -> Duration {
    let time = settings.timings.and_then(pick);
    time.and_then(|it| it.try_into().ok()).unwrap_or_default()
}

/// What can be wrong with a pod from the start. `is_loaded` says whether it gets an egg.
pub fn for_pod(settings: &v1::Settings, is_loaded: bool) -> Entries {
    let mut entries = vec![(Essential, Action::PowerOff)];
    if is_loaded {
        entries.push((Essential, play_the_other_game(settings)));
        entries.push((Core, load_twice_as_long(settings)));
        entries.push((Full, restart_twice_as_long(settings)));
    }
    entries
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
    let timings = v1::Timings {
        loading: whole_millis(2 * timing(settings, |it| it.loading)),
        ..Default::default()
    };
    set_timing("timings.loading", timings)
}

fn restart_twice_as_long(settings: &v1::Settings) -> Action {
    let timings = v1::Timings {
        game_restart: whole_millis(2 * timing(settings, |it| it.game_restart)),
        ..Default::default()
    };
    set_timing("timings.game_restart", timings)
}

fn set_timing(path: &str, timings: v1::Timings) -> Action {
    Action::Set {
        settings: Box::new(v1::Settings {
            timings: Some(timings),
            ..Default::default()
        }),
        paths: vec![path.to_owned()],
    }
}

/// What can happen to a link while a console that stays only polls it.
pub fn for_polled_link(link: Link, is_pinged: bool) -> Entries {
    let mut faults = slow_link();
    faults.extend([
        (Essential, stall()),
        (Core, stall().once()),
        (Core, reset().once()),
        // A closed port would see no connects. This one accepts each, and so counts them.
        (Core, reset()),
        (Core, close_after(1).once()),
        (Full, close_after(1)),
    ]);
    let offsets = match link {
        Link::Munga => MUNGA_OFFSETS.map(Some).to_vec(),
        _ => vec![Some(LAUNCHER_LENGTH_OFFSET), None],
    };
    faults.extend(offsets.into_iter().map(|it| (Parser, corrupt_once(it))));
    let on_link = faults.into_iter().map(|(tier, it)| (tier, it.link(link)));
    let mut entries = to_entries(on_link.collect());
    if link == Link::Munga {
        entries.extend([(Core, Action::StopGame), (Core, Action::Reboot)]);
        entries.extend(to_entries(vec![
            (Full, ignore(MungaMessage::StateQuery)),
            (Full, ignore(MungaMessage::StateQuery).once()),
            (Parser, misreport(MissionState::RunningMission)),
        ]));
    } else if is_pinged {
        entries.push((Full, fail_call("Ping").into()));
    }
    entries
}

fn slow_link() -> Faults {
    let latency = v1::LatencyFault {
        delay: whole_millis(Duration::from_millis(20)),
        jitter: None,
    };
    let slice = v1::SliceFault {
        size_bytes: 7,
        gap: None,
    };
    vec![
        (Core, fault(Effect::Latency(latency))),
        (Core, fault(Effect::Slice(slice))),
    ]
}

/// The faults that strike at this very occurrence of a point. Each of them can fire.
pub fn at(occurrence: &Occurrence, settings: &v1::Settings) -> Entries {
    let skip = occurrence.skip;
    let reboot = reboot(timing(settings, |it| it.reboot));
    to_entries(match &occurrence.point {
        Point::Connection(link) => at_connection(*link, skip),
        Point::Entry(state) => at_entry(*state, skip, reboot),
        Point::Answer(state) => at_answer(*state, reboot),
        Point::Message(message, state) => at_message(*message, *state, occurrence),
        Point::Call(method) => at_call(method, skip, reboot),
        Point::Install => at_install(skip),
    })
}

fn at_connection(link: Link, skip: u32) -> Faults {
    let mut faults = vec![
        (Core, refuse().skip(skip)),
        (Full, refuse().skip(skip).once()),
    ];
    if skip == 0 {
        faults.extend(slow_link());
        // The other faults reset a connection, but a console handles an orderly close in other code.
        faults.push((Full, close_after(1).once()));
    }
    // On the Munga link, these faults are tried at the first answer instead.
    if skip == 0 && link != Link::Munga {
        faults.extend([
            (Core, stall()),
            (Full, stall().once()),
            (Full, reset().once()),
            (Parser, corrupt_once(None)),
        ]);
    }
    let mut faults = Vec::from_iter(faults.into_iter().map(|(tier, it)| (tier, it.link(link))));
    if skip == 0 && link == Link::Provisioning {
        faults.push((Core, fault(Effect::LoseBeacons(Default::default()))));
    }
    faults
}

fn at_entry(state: MissionState, skip: u32, reboot: FaultBuilder) -> Faults {
    use MissionState::*;
    let is_main_state = matches!(state, LoadingMission | WaitingForLaunch | RunningMission);
    let tier = if is_main_state { Core } else { Full };
    let mut cued = vec![
        (tier, power_cut()),
        (tier, reset().once()),
        (tier, stall()),
        (Full, stall().once()),
    ];
    if is_main_state {
        cued.extend([
            (Full, reboot),
            (Full, close_after(BYTES_INTO_A_BODY).once()),
            (Full, ignore(MungaMessage::StateQuery).once()),
            (Parser, corrupt_once(Some(MUNGA_OFFSETS[2]))),
        ]);
    }
    if state == LoadingMission {
        cued.push((Parser, corrupt_once(Some(MUNGA_OFFSETS[0]))));
        cued.push((Parser, misreport(WaitingForEgg)));
    }
    let on_entry = |(tier, fault): (Tier, FaultBuilder)| (tier, fault.on_entry(state).skip(skip));
    let mut faults = Vec::from_iter(cued.into_iter().map(on_entry));

    let crash = fault(Effect::Crash(v1::CrashFault {
        state: state.into(),
    }));
    faults.push((tier, crash.skip(skip).once()));
    let waits_for_the_console = matches!(
        state,
        WaitingForEgg | WaitingForLaunch | RunningMission | SuspendingMission
    );
    if !waits_for_the_console {
        let hang = fault(Effect::Hang(v1::HangFault {
            state: state.into(),
        }));
        let tier = if is_main_state { Essential } else { Core };
        faults.push((tier, hang.skip(skip)));
    }
    faults
}

/// These faults let the console believe an answer that is no longer true when it acts on it.
fn at_answer(state: MissionState, reboot: FaultBuilder) -> Faults {
    let mut faults = vec![(Core, power_cut())];
    // No entry comes before a command's first question, so the other faults need it as their cue.
    if state == MissionState::WaitingForEgg {
        faults.extend([
            (Full, reboot),
            (Full, fault(Effect::Crash(Default::default())).once()),
            (Core, reset().once()),
            (Core, stall()),
            (Full, stall().once()),
            (Full, ignore(MungaMessage::StateQuery)),
            (Parser, misreport(MissionState::RunningMission)),
        ]);
        faults.extend(MUNGA_OFFSETS.map(|it| (Parser, corrupt_once(Some(it)))));
    }
    let on_query = |(tier, fault): (Tier, FaultBuilder)| {
        (tier, fault.on_message(MungaMessage::StateQuery, state))
    };
    faults.into_iter().map(on_query).collect()
}

fn at_message(message: MungaMessage, state: MissionState, occurrence: &Occurrence) -> Faults {
    let ignored = ignore(message).while_in(state).skip(occurrence.skip);
    let mut faults = vec![(Core, ignored.clone()), (Essential, ignored.once())];
    if message == MungaMessage::EggFile {
        let no_ack = fault(Effect::DropEggAck(Default::default())).skip(occurrence.ordinal);
        faults.extend([(Core, no_ack.clone().once()), (Full, no_ack)]);
        let cut = power_cut().on_message(message, state);
        faults.push((Full, cut.skip(occurrence.skip)));
    }
    faults
}

fn at_call(method: &str, skip: u32, reboot: FaultBuilder) -> Faults {
    let on_call = |fault: FaultBuilder| fault.on_call(method).skip(skip);
    let on_its_link = |fault: FaultBuilder| on_call(fault.link(Link::Launcher));
    let mut faults = vec![
        (Core, fail_call(method).skip(skip)),
        (Core, on_its_link(reset().once())),
        (Full, on_its_link(stall())),
    ];
    // A call that only reads can safely be made again, so fewer faults are tried on it.
    if is_work(method) {
        faults.extend([
            (Full, fail_call(method).skip(skip).once()),
            (Full, on_call(reboot)),
            (Full, on_its_link(stall().once())),
        ]);
    }
    if matches!(method, "LaunchApp" | "GetInstallProgress") {
        faults.push((Full, on_call(power_cut())));
        faults.push((Full, on_its_link(close_after(BYTES_INTO_A_BODY).once())));
        faults.push((Parser, on_its_link(corrupt_once(None))));
        let long_frame = corrupt_once(Some(LAUNCHER_LENGTH_OFFSET));
        faults.push((Parser, on_its_link(long_frame)));
    }
    faults
}

fn at_install(skip: u32) -> Faults {
    let fail = |percent| fault(Effect::FailInstall(v1::FailInstallFault { percent }));
    let stall = |percent| {
        let duration = None;
        fault(Effect::StallInstall(v1::StallInstallFault {
            percent,
            duration,
        }))
    };
    // The package arrives up to 50 %, and is unpacked up to 95 %.
    let mut faults = vec![
        (Essential, fail(70)),
        (Full, fail(25).once()),
        (Core, stall(95).once()),
        (Full, stall(25)),
    ];
    let slow = v1::SlowExtractFault {
        duration: whole_millis(Duration::from_secs(1)),
    };
    faults.push((Core, fault(Effect::SlowExtract(slow))));
    let cut = close_after(64).once().link(Link::Launcher);
    let cut = cut.direction(Direction::ToPod).on_call("BeginInstall");
    faults.push((Core, cut));
    let skipping = |(tier, fault): (Tier, FaultBuilder)| (tier, fault.skip(skip));
    faults.into_iter().map(skipping).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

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
            "it follows drop-egg-ack, once the console's patience is known",
        ),
        ("slow-boot", "a run's pods are on before the console starts"),
    ];

    #[test]
    fn each_fault_is_tried_or_has_a_reason_not_to_be() {
        let mut tried = BTreeSet::new();
        for occurrence in Occurrence::samples() {
            for (_, action) in at(&occurrence, &Default::default()) {
                let Action::AddFault(fault) = action else {
                    continue;
                };
                tried.insert(EffectSchema::of(&fault).unwrap().name.as_str());
            }
        }
        for effect in EFFECTS.iter() {
            let name = effect.name.as_str();
            let is_left_out = NOT_TRIED.iter().any(|(listed, _)| *listed == name);
            assert!(
                tried.contains(name) != is_left_out,
                "explore/cases/catalog.rs: {name} belongs either in `at` or in NOT_TRIED"
            );
        }
    }
}
