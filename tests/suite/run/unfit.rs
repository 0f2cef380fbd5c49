//! A console that cannot be watched is named as such, and is accused of nothing.

use super::rig::*;
use super::*;

#[track_caller]
fn assert_named(flags: &str, console: &str, buttons: &str, cause: &str) {
    let rig = Rig::new();
    let flags = format!("--pods 1 {flags}");
    assert_has(&rig.explore(&flags, console, buttons).fails(1), cause);
    let report = rig.report();
    assert_eq!(report["findings"], json!([]));
    assert_has(text(&report["error"]), cause);
    assert_nothing_is_left(rig.home());
}

#[test]
fn a_missing_console_is_named() {
    let flags = "--console no-such-console";
    assert_named(flags, "", "", "cannot run no-such-console");
}

#[test]
fn a_console_that_exits_at_once_is_named() {
    let cause = "the console exited with 0 before it had polled steadily";
    assert_named("", "stay quits", "", cause);
}

#[test]
fn a_console_that_never_polls_is_named() {
    let cause = "the console polled none of its pods in 1s";
    assert_named("--within 1s", "stay never-polls", "", cause);
}

#[test]
fn a_console_with_no_steady_habit_is_named() {
    // The limit must leave a busy machine time for the one poll.
    let cause = "the console polls, but with no steady habit";
    assert_named("--within 8s", "stay polls-once", "", cause);
}

#[test]
fn buttons_that_do_nothing_are_named() {
    let cause = "the console did nothing to its pods but poll them";
    assert_named("", "stay", "press quits", cause);
}
