use std::time::SystemTime;

use super::*;
use crate::api::v1::MissionState::*;
use crate::api::v1::event::Detail;

/// Plays steps such as `1idle`, a pod's number and what happens to it, a second apart. Every egg
/// names pods 1 and 2. Returns the rules that some pod has broken.
fn broken(script: &str) -> Vec<&'static str> {
    let mut history = History::default();
    let steps = script.split_whitespace().flat_map(|step| {
        let (pod, what) = step.split_at(1);
        details(what)
            .into_iter()
            .map(move |detail| (pod.parse().unwrap(), detail))
    });
    for (position, (pod, detail)) in (1..).zip(steps) {
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(position);
        history.push(pod, Moment { position, time }, &detail, true);
    }
    let is_broken = |rule: &Rule| {
        [1, 2]
            .iter()
            .any(|pod| history.check(*rule, *pod).is_some())
    };
    Vec::from_iter(
        Rule::ALL[..3]
            .iter()
            .copied()
            .filter(is_broken)
            .map(Rule::name),
    )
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
    let pilot = |pod| v1::EggPilot {
        address: format!("10.0.0.{pod}"),
        pod,
        ..Default::default()
    };
    let run = v1::FrameEvent {
        message: v1::MungaMessage::Run.into(),
        direction: v1::Direction::ToPod.into(),
        ..Default::default()
    };
    let egg = v1::EggEvent {
        summary: Some(Default::default()),
        pilots: vec![pilot(1), pilot(2)],
        ..Default::default()
    };
    match what {
        "idle" => vec![told(WaitingForEgg, v1::Game::RedPlanet)],
        "other" => vec![told(WaitingForEgg, v1::Game::Battletech)],
        "egg" => vec![Detail::Egg(egg), enter(LoadingMission)],
        "ready" => vec![told(WaitingForLaunch, v1::Game::RedPlanet)],
        "run" => vec![Detail::Frame(run), enter(LaunchingMission)],
        "abort" => vec![enter(AbortingMission), enter(WaitingForEgg)],
        "dies" => vec![Detail::Game(Default::default())],
        _ => panic!("{what}"),
    }
}

const SOUND: &str = "1idle 2idle 1egg 2egg 1ready 2ready 1run 2run 1abort 2abort";

#[test]
fn what_a_sound_console_may_do_breaks_no_rule() {
    for script in [
        &format!("{SOUND} {SOUND}"),
        // It checks each pod just before that pod's egg.
        "1idle 1egg 2idle 2egg 2ready 1ready 2run 1run",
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
    ] {
        assert_eq!(broken(script), [""; 0], "{script}");
    }
}

#[test]
fn each_mistake_breaks_its_rule_and_no_other() {
    for (script, rule) in [
        (
            "1idle 2idle 1egg 2egg 1ready 1run 2ready 2run",
            "launch-barrier",
        ),
        (
            "1idle 2idle 1egg 1ready 1run 2egg 2ready 2run",
            "launch-barrier",
        ),
        (
            &format!("{SOUND} 1idle 2idle 1egg 2egg 1ready 1run"),
            "launch-barrier",
        ),
        (
            &format!("{SOUND} 1idle 2idle 1egg 1ready 1run"),
            "launch-barrier",
        ),
        ("1idle 1egg", "live-pilots"),
        (&format!("{SOUND} 1egg 2egg"), "live-pilots"),
        (&format!("{SOUND} 1idle 1egg"), "live-pilots"),
        (
            "1idle 2idle 1egg 2egg 2ready 2dies 1abort 1idle 1egg",
            "live-pilots",
        ),
        ("1idle 1egg 1abort 1idle 2idle 2egg 1egg", "live-pilots"),
        ("1idle 2other 1egg 2egg", "one-game"),
    ] {
        assert_eq!(broken(script), [rule], "{script}");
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
