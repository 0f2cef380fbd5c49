//! How far `explore` searches with a command that exits, and whom it accuses.

use super::rig::*;
use super::*;

const FAILED_LOAD: &str = "--only \"crash --in loading-mission\"";
const LOST_RUN: &str = "--only \"run --while waiting-for-launch --times 1\"";

#[test]
fn a_bug_in_the_second_mission_is_found_there() {
    let rig = Rig::new();
    let flags = format!("--pods 1 --depth 1 {FAILED_LOAD}");
    rig.assert_passed(rig.explore(&flags, "", "fly twice"), 2);
    let ran = rig.explore(&flags, "", "fly twice hides-second-failure");
    let finding = rig.only_finding(ran, "hides-a-failed-mission.lost-pod");
    let case = "fault add crash --in loading-mission --skip 1 --times 1 --pod 1";
    assert_eq!(finding["cases"], json!([case]));
    assert_eq!(finding["mission"], 2);
}

#[test]
fn a_bug_in_the_recovery_takes_two_faults_and_no_more() {
    let rig = Rig::new();
    // A stall would cost the console's timeout.
    let explore = |depth: u8, command: &str| {
        let flags = format!("--pods 1 --depth {depth} {LOST_RUN} --except stall");
        rig.explore(&flags, "", command)
    };
    rig.assert_passed(explore(1, "fly aborts-blindly"), 1);
    let id = "leaves-the-faulty-pod-in-a-mission.lost-message-in-recovery";
    let finding = rig.only_finding(explore(3, "fly aborts-blindly"), id);
    let faults = Vec::from_iter(text(&finding["example"]).split(" + "));
    assert_eq!(faults.len(), 2, "{faults:?}");
    assert_has(faults[1], "ignore --message abort");
}

#[test]
fn a_command_that_gives_up_with_0_under_a_harmless_fault_is_found() {
    let rig = Rig::new();
    let flags = "--pods 1 --only latency";
    rig.assert_passed(rig.explore(flags, "", "fly"), 1);
    let ran = rig.explore(flags, "", "fly gives-up-on-latency");
    rig.only_finding(ran, "hides-a-failed-mission.latency");
}

#[test]
fn a_command_that_sits_a_faulty_pod_out_is_not_accused() {
    let rig = Rig::new();
    let ran = rig.explore(
        "--pods 3 --only power-off --except + --cases",
        "",
        "fly sits-out",
    );
    assert_eq!(ran.stdout.matches("exit 0").count(), 4, "{ran}");
    rig.assert_passed(ran, 3);
}

#[test]
fn accepting_a_whole_id_hides_no_other_cause() {
    let rig = Rig::new();
    let accepting = |id: &str| {
        let flags = format!("--pods 1 --depth 1 {FAILED_LOAD} {LOST_RUN} --accept {id}");
        rig.explore(&flags, "", "fly hides-failure")
    };
    let ran = accepting("hides-a-failed-mission.lost-pod");
    assert_has(&ran.stdout, "hides-a-failed-mission.lost-pod (accepted)");
    rig.only_finding(ran, "hides-a-failed-mission.lost-message");
    assert_has(&accepting("hides-a-failed-mission").ok(), "2 accepted");
}
