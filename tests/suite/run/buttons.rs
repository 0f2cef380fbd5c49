//! `explore` with a console that stays, and a command that presses its buttons.

use super::rig::*;
use super::*;

const FAILED_LOAD: &str = "--depth 1 --only \"crash --in loading-mission --times 1 --pod 1\"";

#[test]
fn a_console_that_leaks_with_each_mission_is_found_with_no_fault() {
    let rig = Rig::new();
    let flags = format!("--pods 1 --recover-within 2s --fail-fast {FAILED_LOAD}");
    let ran = rig.explore(&flags, "stay leaks", "press");
    let finding = rig.only_finding(ran, "piles-up-connections-to-the-game.no-fault");
    assert_has(text(&finding["details"]), "connections open");
}

#[test]
fn a_console_that_cannot_fly_again_after_a_failed_load_is_found() {
    let rig = Rig::new();
    let flags = format!("--pods 1 --recover-within 2s {FAILED_LOAD}");
    let ran = rig.explore(&flags, "stay stays-busy", "press");
    let finding = rig.only_finding(ran, "fails-the-next-mission.lost-pod");
    assert_has(text(&finding["details"]), "0 of 1 mission ran");
}

#[test]
fn a_correct_console_passes_a_failed_load_and_many_missions() {
    let rig = Rig::new();
    let flags = format!("--pods 2 --recover-within 1m {FAILED_LOAD} --only rounds {PLAIN_CASES}");
    rig.assert_passed(rig.explore(&flags, "stay", "press"), 2);
    assert_nothing_is_left(rig.home());
}
