//! The property test: it gives a pod random sequences of inputs, and checks invariants throughout.

mod driver;
mod inputs;
mod watcher;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::net::Ipv4Addr;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::api::fault_schema::EFFECTS;
use crate::api::v1::fault::Effect as FaultEffect;
use crate::api::v1::{self, Link, Power};
use crate::wire::dialect::Dialect;
use crate::wire::mission::MessageKind;
use crate::wire::mission::MissionState::*;
use crate::wire::munga::Message;
use driver::Driver;
use inputs::{Input, PEERS, inputs};

/// After each input and each timer.
fn check_state(driver: &Driver) {
    let pod = &driver.pod;
    let watcher = &driver.watcher;
    assert_eq!(
        (watcher.power, watcher.state),
        (pod.power(), pod.game.state())
    );
    assert_eq!(
        watcher.hangs,
        HashSet::from_iter(pod.game.hung_by().to_vec())
    );
    assert_eq!(driver.connections.len(), pod.connections.count(Link::Munga));
    if pod.power() != Power::On {
        assert!(driver.open.is_empty() && pod.game.state().is_none());
    }
    if pod.power() == Power::Off {
        assert_eq!(pod.next_wake(driver.real), None);
    }
    if pod.game.state().is_none() {
        assert!(driver.connections.is_empty() && !driver.open.contains(&Port::Munga));
    } else if pod.context.faults.is_empty() && pod.warnings().is_empty() {
        assert!(
            driver.open.contains(&Port::Munga),
            "a running game can be reached"
        );
    }
    let provisioned = pod.provisioning.session_key().is_some();
    assert!(!driver.open.contains(if provisioned {
        &Port::Exchange
    } else {
        &Port::Launcher
    }));
    let passing = [
        LoadingMission,
        LaunchingMission,
        ResumingMission,
        EndingMission,
        AbortingMission,
    ];
    let must_move = pod
        .game
        .state()
        .is_some_and(|state| passing.contains(&state))
        && !pod.game.is_hung();
    let has_timer = pod.context.timers.any(|it| it == timers::Timer::State);
    let lacks_peers =
        pod.game.waits_for_peers(&pod.context) && !pod.game.missing_peers().is_empty();
    assert!(has_timer == must_move || (must_move && lacks_peers));
    check_facts(pod.context.facts(), &pod.status(driver.real));
    check_apps(driver);
    check_peers(driver);
    check_rebuilt(driver);

    let acks = driver
        .wire
        .iter()
        .filter(|it| **it == Message::EggAck)
        .count();
    assert_eq!(watcher.frames_sent, acks, "the journal has what was sent");
}

/// Each part has kept its facts up to date.
fn check_facts(facts: StatusFacts, status: &v1::Pod) {
    let launcher = status.launcher.as_ref().unwrap();
    let phase = launcher.installs.last().map(v1::Install::phase);
    assert_eq!(facts.state, status.state().known());
    assert_eq!(facts.console_connected, status.munga_connection_count > 0);
    assert_eq!(facts.egg_kept, status.egg.is_some());
    assert_eq!(
        facts.provisioned,
        status.provisioning.as_ref().unwrap().provisioned
    );
    assert_eq!(facts.install_phase, phase.unwrap_or_default());
}

/// The events alone give the status, but for what they do not tell.
fn check_rebuilt(driver: &Driver) {
    let rebuilt = driver.watcher.rebuilt.as_ref().unwrap().status().clone();
    let [rebuilt, real] = [rebuilt, driver.pod.public_status(driver.real)].map(|mut pod| {
        (pod.state_time, pod.polls, pod.warnings) = Default::default();
        pod.health.clear();
        pod.clock.as_mut().unwrap().elapsed = None;
        let launcher = pod.launcher.as_mut().unwrap();
        launcher.listening = false;
        launcher.running_apps.sort_by_key(|it| it.process_id);
        // The setting may change between a real launch and its start.
        launcher
            .running_apps
            .iter_mut()
            .for_each(|it| it.real = false);
        let apps = std::mem::take(&mut launcher.apps).into_iter();
        let apps = BTreeSet::from_iter(apps.map(|it| (it.launch_key, it.display_name)));
        (pod, apps)
    });
    assert_eq!(rebuilt, real);
}

fn check_apps(driver: &Driver) {
    let launcher = driver.pod.status(driver.real).launcher.unwrap();
    let names = |key: &String, name: &String| [key.clone(), name.to_lowercase()];
    let registered = launcher
        .apps
        .iter()
        .flat_map(|it| names(&it.launch_key, &it.display_name));
    let running = launcher.running_apps.iter();
    assert_eq!(
        driver.watcher.apps(AppList::Registered),
        &registered.collect()
    );
    assert_eq!(
        driver.watcher.apps(AppList::Running),
        &running
            .clone()
            .flat_map(|it| names(&it.launch_key, &it.display_name))
            .collect()
    );
    assert_eq!(running.filter(|it| it.real).count(), driver.processes.len());
}

fn check_peers(driver: &Driver) {
    let missing = driver.pod.status(driver.real).missing_peers;
    let assumed = &driver.pod.context.settings.assumed_peers;
    let absent = PEERS.iter().filter(|peer| !driver.present.contains(peer));
    let absent = absent
        .map(Ipv4Addr::to_string)
        .filter(|peer| !assumed.contains(peer));
    match driver.pod.game.eggs.last() {
        Some(egg)
            if driver.pod.game.waits_for_peers(&driver.pod.context)
                && egg.summary.pilot_count > 0 =>
        {
            assert_eq!(missing, Vec::from_iter(absent));
        }
        // A cleared egg's pilots are still awaited.
        None if driver.pod.game.waits_for_peers(&driver.pod.context) => {}
        _ => assert_eq!(missing, [""; 0]),
    }
}

/// Each fault that has just counted as fired has had its effect. For those that hold something,
/// the watcher checks that it stays held.
fn check_fired(driver: &mut Driver) {
    let seen = std::mem::take(&mut driver.observed);
    let details = std::mem::take(&mut driver.watcher.details);
    let fired = std::mem::take(&mut driver.watcher.fired);
    let messages = &seen.messages;
    let happened = |text: &str| {
        details
            .iter()
            .filter(|it| describe::event(it).contains(text))
            .count()
    };
    let alike = |fault: &v1::Fault| {
        let kind = |fault: &v1::Fault| fault.effect.as_ref().map(std::mem::discriminant);
        fired
            .iter()
            .filter(|other| kind(other) == kind(fault))
            .count()
    };
    let passes = !seen.shaping.reset && seen.shaping.close_after != Some(0);
    for fault in &fired {
        let effect = fault.effect.as_ref().unwrap();
        let alone = alike(fault) == 1;
        let has_acted = match effect {
            FaultEffect::Hang(_) | FaultEffect::StallInstall(_) => true,
            FaultEffect::Crash(_) => alone && happened("game exited (crash)") == 1,
            FaultEffect::Refuse(_) if seen.refused_connection => alone,
            FaultEffect::Refuse(_) => !driver.open.contains(&Port::Munga),
            FaultEffect::PowerCut(_) => alone && driver.pod.power() != Power::On,
            FaultEffect::SlowBoot(_) => driver.pod.power() == Power::Booting,
            FaultEffect::LoseBeacons(_) => alone && seen.beacons == 0,
            FaultEffect::Ignore(_) => alone && messages.is_empty() && happened(" -> ") == 0,
            FaultEffect::DropEggAck(_) => alone && messages.is_empty(),
            FaultEffect::DelayEggAck(_) => messages.is_empty(),
            FaultEffect::Misreport(lie) => {
                alone
                    && matches!(messages[..], [Message::StateResponse(told)] if lie.host_id.is_none() || told.host_id == lie.host_id)
            }
            FaultEffect::FailCall(call) => alone && seen.call_error.as_ref() == Some(&call.error),
            FaultEffect::FailInstall(_) => alone && seen.failed_install,
            FaultEffect::ResetConnection(_) => alone && seen.shaping.reset,
            FaultEffect::CloseAfter(close) => {
                alone
                    && !seen.shaping.reset
                    && seen.shaping.close_after == Some(close.size_bytes as usize)
            }
            FaultEffect::Slice(_) => {
                passes && seen.shaping.slices.is_some_and(|it| it.0 == fault.id)
            }
            FaultEffect::Corrupt(_) => {
                let cut = seen.shaping.close_after.unwrap_or(usize::MAX);
                let damaged = seen.shaping.flips.iter().filter(|at| **at < cut);
                passes && BTreeSet::from_iter(damaged).len() == alike(fault)
            }
            // Only their examples add the others, and `check_state` is all that judges those.
            _ => true,
        };
        assert!(has_acted, "{}, with {seen:?}", fault.description);
        driver
            .tried
            .extend(format!("{effect:?}").split('(').next().map(str::to_owned));
    }
}

fn shared_config() -> Arc<Config> {
    Arc::new(Config {
        adapted_links: Vec::new(),
        adapter_owns_provisioning: false,
        egg_format: Dialect::builtin().egg,
        limits: Limits::default(),
        allow_exec: true,
        seed: 1,
    })
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

#[test]
fn any_sequence_of_inputs_keeps_the_invariants() {
    let shared = shared_config();
    let config = seeded(400);
    let tried = RefCell::new(BTreeSet::new());
    proptest!(config, |(sequence in proptest::collection::vec(inputs(), 1..150))| {
        let mut driver = Driver::new(&shared);
        driver.take(Input::Command(|pod| Ok(pod.power_on())));
        sequence.into_iter().for_each(|input| driver.take(input));
        tried.borrow_mut().append(&mut driver.tried);
    });
    assert_eq!(tried.borrow().len(), 17, "only {tried:?} fired");
}

/// This covers each fault of `fault.proto`, whether or not `inputs` knows of it.
#[test]
fn the_example_of_each_fault_keeps_the_invariants() {
    let shared = shared_config();
    for schema in EFFECTS.iter() {
        let effect = schema.example_fault().effect.unwrap();
        let example = if schema.needs_moment {
            Input::Moment(effect, MessageKind::StateQuery, 0)
        } else {
            Input::Faults(vec![(effect, false)])
        };
        let config = seeded(15);
        proptest!(config, |(sequence in proptest::collection::vec(inputs(), 1..150))| {
            let mut driver = Driver::new(&shared);
            driver.take(Input::Command(|pod| Ok(pod.power_on())));
            driver.take(example.clone());
            for input in sequence {
                let adds_a_fault = matches!(input, Input::Faults(_) | Input::Moment(..));
                driver.take(if adds_a_fault { example.clone() } else { input });
            }
        });
    }
}
