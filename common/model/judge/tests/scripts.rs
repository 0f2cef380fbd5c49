//! Single cases, each told as a short script of one server's events.

use std::time::{Duration, SystemTime};

use crate::api::v1::MissionState::*;
use crate::api::v1::event::Detail;
use crate::api::v1::fault::Effect;
use crate::api::v1::{self, fault_event};
use crate::model::faults::Fault;
use crate::model::judge::{Finding, Judge, Moment, Rule, Scope};
use crate::model::pilot_address;

const SOUND: &str = "1idle 2idle 1egg 2egg 1ready 2ready 1run 2run 1abort 2abort";

/// Plays steps such as `1idle`, a pod's number and what happens to it, a second apart. An egg names
/// pods 1 and 2, unless it has a list such as `egg=2,3`.
fn play(script: &str) -> Judge {
    let mut judge = Judge::new(usize::MAX);
    let mut at = Moment::default();
    for step in script.split_whitespace() {
        let (pod, what) = step.split_at(1);
        let pod = pod.parse().unwrap();
        at.uptime += Duration::from_secs(1);
        if what == "asked" {
            judge.asked_again(pod, at.uptime);
            continue;
        }
        for detail in details(what) {
            at.position += 1;
            judge.observe(pod, at, SystemTime::UNIX_EPOCH + at.uptime, &detail);
        }
    }
    judge
}

fn details(what: &str) -> Vec<Detail> {
    let enter = |state: v1::MissionState| {
        let state = state.into();
        Detail::State(v1::StateEvent { state, previous: 0 })
    };
    let told = |state: v1::MissionState, game: v1::Game| {
        Detail::Report(v1::ReportEvent {
            state: state.into(),
            game: game.into(),
            ..Default::default()
        })
    };
    let run = Detail::Frame(v1::FrameEvent {
        message: v1::MungaMessage::Run.into(),
        direction: v1::Direction::ToPod.into(),
        ..Default::default()
    });
    let latency = Effect::Latency(v1::LatencyFault {
        delay: Duration::from_millis(1).try_into().ok(),
        jitter: None,
    });
    let deafness = Effect::Ignore(v1::IgnoreFault {
        message: v1::MungaMessage::Abort.into(),
    });
    let game = v1::Game::RedPlanet;
    let (what, pilots) = what.split_once('=').unwrap_or((what, "1,2"));
    match what {
        "idle" => vec![told(WaitingForEgg, game)],
        "other" => vec![told(WaitingForEgg, v1::Game::Battletech)],
        "egg" => vec![egg(pilots), enter(LoadingMission)],
        "ready" => vec![enter(WaitingForLaunch), told(WaitingForLaunch, game)],
        "run" => vec![run, enter(LaunchingMission)],
        "flies" => vec![enter(RunningMission), told(RunningMission, game)],
        "ignores" => vec![run],
        "abort" => vec![enter(AbortingMission), enter(WaitingForEgg)],
        "reset" => vec![enter(WaitingForEgg)],
        "dies" => vec![Detail::Game(Default::default())],
        "camera" => {
            let mut settings = v1::Settings::default();
            settings.set_role(v1::Role::LiveCamera);
            vec![Detail::Settings(Box::new(settings))]
        }
        "chunk" => vec![Detail::Egg(Default::default())],
        "slow" => vec![fault(latency, fault_event::Change::Fired)],
        "deaf" => vec![fault(deafness, fault_event::Change::Fired)],
        "cleared" => vec![fault(deafness, fault_event::Change::Removed)],
        _ => panic!("{what}"),
    }
}

fn egg(pilots: &str) -> Detail {
    let pilots = Vec::from_iter(pilots.split(',').map(|host| {
        let address = format!("10.0.0.{host}");
        let pod = pilot_address(&address).map_or(0, |(it, _)| it.octets()[3].into());
        v1::EggPilot {
            address,
            pod,
            ..Default::default()
        }
    }));
    let summary = v1::EggSummary {
        pilot_count: pilots.len() as u32,
        ..Default::default()
    };
    Detail::Egg(v1::EggEvent {
        summary: Some(summary),
        pilots,
        ..Default::default()
    })
}

fn fault(effect: Effect, change: fault_event::Change) -> Detail {
    let fault = v1::Fault {
        effect: Some(effect),
        ..Default::default()
    };
    let mut event = v1::FaultEvent::default();
    event.set_change(change);
    event.fault = Some(Box::new(Fault::parse(fault, 1).unwrap().to_proto()));
    Detail::Fault(event)
}

fn scope() -> Scope {
    Scope {
        starts: [(1, 0), (2, 0), (3, 0)].into(),
        is_since_restore: false,
    }
}

fn findings(script: &str, rules: &[Rule]) -> Vec<Finding> {
    play(script).check(scope(), rules).findings()
}

/// Returns the rule of each finding but those of none-stranded, since most scripts end early.
fn broken(script: &str) -> Vec<&'static str> {
    let rules = Vec::from_iter(Rule::ALL.into_iter().filter(|it| *it != Rule::NoneStranded));
    let findings = findings(script, &rules);
    assert!(findings.iter().all(|it| it.is_certain), "{findings:#?}");
    Vec::from_iter(findings.iter().map(|it| it.rule.name()))
}

#[test]
fn what_a_sound_console_may_do_breaks_no_rule() {
    for script in [
        &format!("{SOUND} {SOUND}"),
        // A pod dies of its egg before the other has one, or just after the check.
        "1idle 2idle 1egg 1dies 2egg 2abort",
        "1idle 2idle 2dies 1egg 1abort",
        // The abort of one overtakes the egg of the other.
        "1idle 2idle 1egg 1abort 2egg 2abort",
        // It loads one pod again, while the other waits.
        "1idle 2idle 1egg 2egg 2ready 1dies 1idle 1egg 1ready 1run 2run",
        "1idle 2idle 1egg 2egg 2ready 1abort 1idle 1egg 1ready 1run 2run",
        // A pod was switched to the right game before the load.
        "1idle 2other 2idle 1egg 2egg",
        // The bad news may still have been on its way.
        "1idle 2idle 1egg 2egg 1ready 2ready 2reset 2idle 1run",
        "1idle 2idle 2other 1egg 2egg",
        // It loads the only pilot again, while a camera waits.
        "1idle 3camera 1egg=1 3egg=1 3ready 1reset 1idle 1egg=1 1ready 1run 3run",
        "1idle 3camera 1egg=1 3egg=1 3ready 1abort 1idle 1egg=1 1ready 1run 3run",
        // A pilot has a port.
        "1idle 2idle 1egg=1:1501,2 2egg=1:1501,2 1ready 2ready 1run 2run",
    ] {
        assert_eq!(broken(script), [""; 0], "{script}");
    }
}

#[test]
fn each_mistake_breaks_its_rule_and_no_other() {
    let early_runs = [
        "1idle 2idle 1egg 2egg 1ready 1run 2ready 2run",
        "1idle 2idle 1egg 1ready 1run 2egg 2ready 2run",
        &format!("{SOUND} 1idle 2idle 1egg 2egg 1ready 1run"),
        &format!("{SOUND} 1idle 2idle 1egg 1ready 1run"),
        // The console has read that a pod is no longer ready.
        "1idle 2idle 1egg 2egg 1ready 2ready 2reset 2idle 2asked 1run",
    ];
    let dead_pilots = [
        "1idle 1egg",
        // It checks each pod only just before that pod's own egg.
        "1idle 1egg 2idle 2egg 2ready 1ready 2run 1run",
        &format!("{SOUND} 1egg 2egg"),
        &format!("{SOUND} 1idle 1egg"),
        "1idle 2idle 1egg 2egg 2ready 2dies 1abort 1idle 1egg",
        "1idle 1egg 1abort 1idle 2idle 2egg 1egg",
        // The console has read that a pilot is in a mission.
        "1idle 2idle 2flies 2asked 1egg",
    ];
    let mixed_games = [
        "1idle 2other 1egg 2egg",
        "1idle 2idle 2other 2asked 1egg 2egg",
    ];
    let odd_eggs = [
        "1idle 2idle 1egg=1,2,1 2egg=1,2,1",
        "1idle 2idle 3idle 1egg 2egg 3egg",
    ];
    for (rule, scripts) in [
        ("launch-barrier", &early_runs[..]),
        ("live-pilots", &dead_pilots),
        ("one-game", &mixed_games),
        ("one-egg", &odd_eggs),
    ] {
        for script in scripts {
            assert_eq!(broken(script), [rule], "{script}");
        }
    }
}

#[test]
fn each_mission_with_an_early_run_has_its_own_breach() {
    let early = "1idle 2idle 1egg 2egg 1ready 1run 1abort 2abort";
    let findings = findings(&format!("{early} {SOUND} {early}"), &Rule::ALL);
    let found = Vec::from_iter(findings.iter().map(|it| (it.rule, it.mission)));
    assert_eq!(found, [(Rule::LaunchBarrier, 1), (Rule::LaunchBarrier, 3)]);
}

#[test]
fn only_a_fault_that_hinders_the_console_in_that_mission_excuses_a_stranded_pod() {
    let load = "1idle 2idle 1egg 2egg 1ready 2ready 2abort";
    for (script, is_stranded) in [
        (load.to_owned(), true),
        (format!("1slow {load} 1slow"), true),
        (format!("1deaf 1cleared {SOUND} {load}"), true),
        (format!("{load} 1deaf"), false),
    ] {
        let findings = findings(&script, &Rule::ALL);
        let found = Vec::from_iter(findings.iter().map(|it| (it.rule, it.pod, it.is_certain)));
        let expected = Vec::from_iter(is_stranded.then_some((Rule::NoneStranded, 1, true)));
        assert_eq!(found, expected, "{script}");
    }
}

#[test]
fn part_of_an_egg_makes_no_mission_and_no_flight() {
    let judge = play("1idle 1chunk 1ignores");
    assert_eq!(judge.check(scope(), &Rule::ALL).mission_count, 0);
    assert_eq!(judge.flights(1, None).count, 0);

    let judge = play("1idle 1egg=1 1ready 1run 1flies");
    assert_eq!(judge.check(scope(), &Rule::ALL).mission_count, 1);
    assert_eq!(judge.flights(1, None).count, 1);
}

#[test]
fn a_pilot_that_is_no_address_cannot_be_judged() {
    let findings = findings(
        "1idle 1egg=1,x 1ready 1run",
        &[Rule::LaunchBarrier, Rule::LivePilots],
    );
    assert_eq!(findings.len(), 2, "{findings:#?}");
    for finding in findings {
        assert!(
            !finding.is_certain && finding.story.contains("is no IPv4 address"),
            "{finding:#?}"
        );
    }
}

#[test]
fn eggs_that_list_different_pilots_break_only_one_egg() {
    for eggs in [
        "1egg=1,2,3 2egg=2,3 3egg=2,3",
        "2egg=2,3 3egg=2,3 1egg=1,2,3",
    ] {
        let script = format!("1idle 2idle 3idle {eggs} 1ready 2ready 3ready 1run 2run 3run");
        let findings = findings(&script, &Rule::ALL);
        assert_eq!(findings.len(), 1, "{findings:#?}");
        let story = &findings[0].story;
        assert!(story.contains("the eggs list different pilots"), "{story}");
    }
}

#[test]
fn all_includes_every_rule_of_the_api() {
    let all = Rule::of(v1::Rule::All);
    for &value in <v1::Rule as strum::VariantArray>::VARIANTS {
        if matches!(value, v1::Rule::Unspecified | v1::Rule::All) {
            continue;
        }
        let rules = Rule::of(value);
        assert_eq!(rules.len(), 1, "{value:?}");
        assert!(all.contains(&rules[0]), "{value:?}");
    }
}
