//! What `run` and `explore` print around their command, which is `vpodctl` itself.

use std::fs;
use std::path::Path;

use super::rig::*;
use crate::support::*;

/// Runs `vpodctl JOB -- vpodctl COMMAND`.
fn around_vpodctl(home: &Path, job: &str, command: &str) -> Ran {
    let mut outer = bare(home, job);
    outer.args(["--", VPODCTL, "--timeout", "60s"]);
    run(outer.args(command.split_whitespace()))
}

#[test]
fn a_run_adds_nothing_to_a_pass_and_names_the_trace_of_a_failure() {
    let home = new_home();
    assert_output!(around_vpodctl(home.path(), "run --pods 2", "power-off --pod 1"), @r"
    pod 1: powered off
    [exit 0]
    ");
    assert_output!(around_vpodctl(home.path(), "run --pods 2", "wait"), @r"
    [stderr]
    error: name one condition, such as --state running-mission; `vpodctl wait --help` lists them
    To see the run: vpodctl trace show vpod-traces/run-[ID].zip
    [exit 2]
    ");
}

#[test]
fn a_run_quotes_the_scenarios_line_that_did_not_hold() {
    let home = new_home();
    let scenario = "pods = 1\nsetup = ['power-off']\nexpect = ['verify --message run']";
    fs::write(home.path().join("off.toml"), scenario).unwrap();
    assert_output!(around_vpodctl(home.path(), "run --scenario off.toml", "wait --power off"), @r"
    pod 1: the condition held
    [stderr]
    pod 1: powered off
    --seed [SEED] gives the same faults again.
    To see the run: vpodctl trace show vpod-traces/run-[ID].zip
    error: line 3, `verify --message run`:
      pod 1: expected the message Run at least once, but it never came; the nearest that did:
        at [TIME]: lease of vpodctl run acquired
        at [TIME]: game exited (power off)
        at [TIME]: power off
    [exit 3]
    ");
}

#[test]
fn explore_shows_why_a_command_fails_on_sound_pods() {
    let home = new_home();
    assert_output!(around_vpodctl(home.path(), "explore --pods 2 --out out", "wait"), @r"
    [stderr]
    To see the run: vpodctl trace show out/trace.zip
    error: the command fails on healthy pods, so there is nothing to explore: it exited with 2
      | error: name one condition, such as --state running-mission; `vpodctl wait --help` lists them
    [exit 1]
    ");
}
