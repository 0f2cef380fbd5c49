//! `run` with a console that stays, and a scenario's rounds.

use super::rig::*;
use super::*;

const OUTAGE: &str = "pods = 1\n[[round]]\nbreak = ['power-off --pod 1']";

fn play(rig: &Rig, scenario: &str, flags: &str, console: &str, command: &str) -> Ran {
    fs::write(rig.home().join("s.toml"), scenario).unwrap();
    let line = format!("run --scenario s.toml --speed 100 {flags}");
    run(&mut rig.command(&line, console, command))
}

#[test]
fn a_correct_console_is_pressed_before_in_and_after_each_round() {
    let rig = Rig::new();
    let scenario = "
        pods = 2
        recover-within = '1m'
        expect = ['verify --all --flew 3 --rule all']

        [[round]]
        break = ['power-off --pod 2']
        expect = ['wait --pod 2 --power off', 'verify --all --flew 1']
        mend = ['roster write mended.json']

        [[round]]
        break = ['power-off --pod 1']
        restart-console = true
        for = '100ms'";
    play(&rig, scenario, "", "stay", "press").ok();
    assert!(rig.home().join("mended.json").exists());
    let (starts, presses) = (2, 5);
    assert_eq!(rig.read("pids").lines().count(), starts + presses);
    assert_nothing_is_left(rig.home());
}

#[test]
fn a_run_fails_if_the_console_ends_or_does_not_return() {
    let rig = Rig::new();
    let ended = play(&rig, OUTAGE, "", "stay dies-with-a-pod", "");
    assert_has(&ended.fails(3), "the console exited with 70");
    let flags = "--recover-within 2s";
    let lost = play(&rig, OUTAGE, flags, "stay never-reconnects", "").fails(3);
    assert_has(&lost, "the console did not return to its habits");
    assert_has(&lost, "link of pod 1 is not polled");
}

#[test]
fn a_rounds_expectation_is_checked_while_the_pods_are_broken() {
    let scenario = "pods = 2
        [[round]]
        break = ['fault add --pod 2 stall']
        for = '2s'
        expect = ['verify --pod 1 --polled-within 1s']";
    let console = "stay shares-a-lock has-no-timeout";
    let said = play(&Rig::new(), scenario, "", console, "").fails(3);
    assert_has(&said, "line 5, `verify --pod 1 --polled-within 1s`");
}

#[test]
fn a_command_that_exits_gets_the_break_of_its_one_round() {
    let rig = Rig::new();
    play(&rig, "pods = 1\n[[round]]", "", "", "fly").ok();
    play(&rig, OUTAGE, "", "", "fly").fails(1);
}

#[test]
fn a_scenario_that_does_not_fit_is_refused_with_its_cause() {
    let rig = Rig::new();
    let refused = |scenario: &str, console: &str, cause: &str| {
        assert_has(&play(&rig, scenario, "", console, "fly").fails(2), cause);
    };
    let needs_a_console = "it is for a console that stays";
    refused("[[round]]\n[[round]]", "", needs_a_console);
    refused("[[round]]\nfor = '1s'", "", needs_a_console);
    refused("[[round]]\nmend = ['status']", "", needs_a_console);
    let needs_a_command = "are for a command that exits";
    refused("may-fail = true", "stay", needs_a_command);
    refused("expect-if-success = ['status']", "stay", needs_a_command);
    refused("[[round]]\nbreak = ['hnag']", "stay", "line 2, `hnag`");
    refused("[[round]]\nbrake = []", "stay", "brake");
    refused(
        "[finding]\nid = 'x'",
        "stay",
        "no finding with the id \"x\"",
    );
    let with_a_mend = "[finding]\nid = 'exits'\n[[round]]\nmend = ['status']";
    refused(with_a_mend, "stay", "with a [finding], a round has only");

    let server = Server::start("--pods 1");
    let attach = format!("--server {} --attach", server.listen());
    let restarted = play(&rig, "[[round]]\nrestart-console = true", &attach, "", "");
    assert_has(&restarted.fails(2), "cannot be restarted");
    let explored = rig.explore("--scenario s.toml", "stay", "");
    assert_has(&explored.fails(2), "explore makes its own rounds");
    assert!(!rig.home().join("pids").exists());
}

#[test]
fn a_run_tells_that_the_console_has_ended_during_the_last_expectations() {
    let scenario = "pods = 2
        expect = ['power-off --pod 1', 'wait --pod 2 --power off --within 3s']";
    let said = play(&Rig::new(), scenario, "", "stay dies-with-a-pod", "").fails(3);
    assert_has(&said, "the console exited with 70");
}

#[test]
fn a_findings_round_on_a_pod_that_is_not_there_is_refused() {
    let scenario = "[finding]\nid = 'exits'\n[[round]]\nbreak = ['fault add --pod 9 stall']";
    let ran = play(&Rig::new(), scenario, "", "stay", "");
    assert!(matches!(ran.code, Some(1 | 2)), "{ran}");
    assert_has(&ran.stderr, "pod 9");
}
