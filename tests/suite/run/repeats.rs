//! A repeat line whose scenario has a `[finding]` fails with the bug, passes without it, and fails
//! for a console that does nothing.

use super::rig::*;
use super::*;

#[test]
fn the_repeat_line_of_a_console_that_stays_tells_the_bug_from_its_fix() {
    let rig = Rig::new();
    let (bug, id) = ("dies-with-a-pod", "exits.lost-pod");
    let flags = format!("--pods 1 --only power-off --recover-within 1m {PLAIN_CASES}");
    let ran = rig.explore(&flags, &format!("stay {bug}"), "");
    let finding = rig.only_finding(ran, id);
    assert_has(&rig.read(text(&finding["scenario"])), "[finding]");

    assert_has(&rig.repeat(&finding, bug, bug).fails(3), id);
    let fixed = rig.repeat(&finding, bug, "");
    assert_has(&fixed.stderr, &format!("does not show {id}"));
    fixed.ok();
    let idle = rig.repeat(&finding, bug, "quits");
    assert_has(&idle.fails(1), "before it had polled steadily");
}

#[test]
fn the_repeat_line_of_a_command_tells_the_bug_from_its_fix() {
    let rig = Rig::new();
    let (bug, id) = ("hides-failure", "hides-a-failed-mission.lost-pod");
    let flags = "--pods 1 --depth 1 --only \"crash --in loading-mission\"";
    let ran = rig.explore(flags, "", &format!("fly {bug}"));
    let finding = rig.only_finding(ran, id);
    assert_has(&rig.read(text(&finding["scenario"])), "[finding]");

    assert_has(&rig.repeat(&finding, bug, bug).fails(3), id);
    rig.repeat(&finding, bug, "").ok();
    let line = text(&finding["repeat"]).replace(bug, "");
    let line = line.replacen("vpodctl run", "run --trace passed.zip", 1);
    run(&mut rig.command(&line, "", "")).ok();
    assert!(Unpacked::of(&rig.home().join("passed.zip")).has(b"LoadingMission"));
    let idle = rig.repeat(&finding, bug, "quits");
    assert_has(&idle.fails(1), "talked to no pod");
}
