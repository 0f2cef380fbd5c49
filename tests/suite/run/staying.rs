//! `explore` with a console that stays, and no buttons.

use super::rig::*;
use super::*;

/// Each finding of a lost console costs this limit twice.
const QUICK: &str = "--depth 1 --recover-within 2s";
const POWER_OFF: &str = "--only power-off";
const ONE_STALL: &str = "--only \"stall --link munga --times 1 --pod 1\"";
const STALL: &str = "--only \"stall --link munga --pod 1\"";
const RESETS: &str = "--only \"reset-connection --link munga --pod 1\"";

fn finds(flags: &str, bug: &str, id: &str) -> Value {
    let rig = Rig::new();
    let flags = format!("{QUICK} {PLAIN_CASES} {flags}");
    let ran = rig.explore(&flags, &format!("stay {bug}"), "");
    rig.only_finding(ran, id)
}

#[test]
fn a_console_that_exits_is_found_and_the_outage_is_shrunk_to_one_pod() {
    // The only case with several faults switches all pods off.
    let finding = finds("--pods 3 --only +", "dies-with-a-pod", "exits.lost-pod");
    assert_eq!(text(&finding["cases"][0]).matches("power-off").count(), 3);
    assert_eq!(text(&finding["example"]).matches("power-off").count(), 1);
    assert_has(text(&finding["details"]), "exited with 70");
}

#[test]
fn a_console_that_never_reconnects_is_found() {
    let flags = format!("--pods 1 {POWER_OFF}");
    let id = "stops-polling-the-game.lost-pod";
    let finding = finds(&flags, "never-reconnects", id);
    assert_eq!(finding["example"], "power-off --pod 1");
    assert_has(text(&finding["details"]), "after the pods were mended");
}

#[test]
fn a_console_that_waits_on_a_silent_connection_is_found() {
    let flags = format!("--pods 1 {ONE_STALL}");
    finds(&flags, "has-no-timeout", "stops-polling-the-game.silence");
}

#[test]
fn a_console_whose_stalled_pod_stops_the_others_is_found() {
    let flags = format!("--pods 2 {STALL}");
    let finding = finds(&flags, "shares-a-lock", "stops-polling-other-pods.silence");
    assert_has(text(&finding["details"]), "pod 2, which had no fault");
}

#[test]
fn a_console_that_reconnects_with_no_pause_is_found() {
    // A busy machine may not reach the default rate.
    let flags = format!("--pods 1 --max-rate 50 {RESETS}");
    finds(&flags, "has-no-pause", "floods-the-game.lost-connection");
}

#[test]
fn a_correct_console_passes_the_same_cases_and_is_ended() {
    let rig = Rig::new();
    let cases = format!("--only + {ONE_STALL} {STALL} {RESETS} {PLAIN_CASES}");
    let flags = format!("--pods 2 --depth 1 --recover-within 1m {cases}");
    let ran = rig.explore(&flags, "stay", "");
    assert_has(&ran.stderr, "The console polls the Munga link every");
    assert_has(&ran.stderr, "takes about");
    rig.assert_passed(ran, 4);
    assert_nothing_is_left(rig.home());
}
