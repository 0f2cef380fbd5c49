//! Faults that fire at a moment, and those that take time on the pod's clock.

use crate::support::site::{managed, package};
use crate::support::*;

fn with_fault(fault: &str) -> Server {
    let server = Server::paused("");
    server.ctl(&format!("fault add {fault}")).ok();
    server
}

#[test]
fn a_pod_dies_right_after_answering_its_third_query() {
    let server = with_fault("power-cut --on state-query --skip 2 --times 1 --for 3s");
    let mut console = server.console(1);
    (0..3).for_each(|_| assert_eq!(console.state(), "WaitingForEgg"));
    console.expect_close();
    assert!(refuses(server.address(1, "munga")));
    assert_has(
        &server.log(1, "FAULT"),
        "fired: power cut for 3s, on StateQuery, skipping 2, once",
    );
    server.advance(1, "3s");
    let mut console = server.console(1);
    (0..5).for_each(|_| assert_eq!(console.state(), "WaitingForEgg"));
}

#[test]
fn a_fault_waits_for_its_state_and_counts_only_chances_in_it() {
    let server = with_fault("misreport --host-id 9 --while loading-mission --skip 1");
    let mut console = server.console(1);
    assert_eq!(console.query().host_id, 1);
    console.load(&egg(&[]));
    assert_eq!([console.query().host_id, console.query().host_id], [1, 9]);
    server.advance(1, "1s");
    assert_eq!(console.query().host_id, 1);
}

#[test]
fn a_delay_runs_on_the_pods_clock_and_is_not_put_off_by_later_cues() {
    let server = with_fault("crash --on state-query --after 2s");
    let mut console = server.console(1);
    console.state();
    server.advance(1, "1.9s");
    console.state();
    server.advance(1, "0.1s");
    console.expect_close();
    assert_has(&server.log(1, "GAME"), "game exited (crash)");
}

#[test]
fn no_pending_fault_outlives_its_removal_or_a_restore() {
    for undo in ["fault clear", "restore"] {
        let server = with_fault("power-cut --on state-query --after 1h");
        server.console(1).state();
        server.ctl(undo).ok();
        server.advance(1, "7200s");
        assert_eq!(server.pod(1)["power"], "POWER_ON");
    }
}

#[test]
fn a_link_fault_meets_the_very_call_that_it_waits_for() {
    let server = with_fault("reset-connection --link launcher --on get-volume");
    let mut launcher = managed(&server, 1);
    launcher.get("GetInstalledApps");
    server.ctl("verify --faults-fired").fails(3);
    server
        .ctl(&format!("console volume --key {}", hex::encode(site::KEY)))
        .fails(4);
    server.ctl("verify --faults-fired --method GetVolume").ok();
}

#[test]
fn a_moment_that_makes_no_sense_is_refused_by_its_flag() {
    let server = Server::start("");
    for (fault, cause) in [
        ("power-cut", "say on which message, call or state"),
        ("crash", "name a state, or a moment"),
        ("stall --after 1s", "--after: say which message"),
        (
            "stall --on egg-ack",
            "--on: must be one that a console sends",
        ),
        ("stall --on lunch", "is no message"),
        (
            "latency --delay 0s --on run --after 1s",
            "--delay: must be above zero",
        ),
        (
            "hang --in loading-mission --while running-mission",
            "--while: this fault acts only in LoadingMission",
        ),
        (
            "crash --in loading-mission --while waiting-for-egg",
            "can never fire",
        ),
        ("drop-egg-ack --while loading-mission", "can never fire"),
    ] {
        assert_has(&server.ctl(&format!("fault add {fault}")).fails(2), cause);
    }
}

#[test]
fn an_install_rises_with_the_clock_and_stalls_for_a_time() {
    let server = with_fault("slow-extract --for 45s");
    server
        .ctl("fault add stall-install --at 90 --for 100s")
        .ok();
    let mut launcher = managed(&server, 1);
    let job = launcher.upload(&package(&[("Demo/a.txt", "a")]));
    let percent = || server.pod(1)["launcher"]["installs"][0]["percent"].take();
    server.wait_for_log(1, "install extracting 50%");
    for (advance, expected) in [("10s", 60), ("20s", 80), ("20s", 90)] {
        server.advance(1, advance);
        server.wait_for_log(1, &format!("install extracting {expected}%"));
        assert_eq!(percent(), expected);
    }
    server.advance(1, "99s");
    assert_eq!(percent(), 90);
    server.advance(1, "1s");
    assert_eq!(launcher.verdict(&job), "Complete");
}

#[test]
fn a_link_fault_that_waits_for_a_call_is_on_the_launcher() {
    let server = with_fault("reset-connection --on GetVolume");
    managed(&server, 1);
    let volume = format!("console volume --key {}", hex::encode(site::KEY));
    server.ctl(&volume).fails(4);
    server.ctl("verify --faults-fired").ok();
    for (fault, link) in [
        ("stall --on Ping", "stall on launcher"),
        ("stall --on Ping --link munga", "stall on munga"),
        ("stall --on run", "stall on munga"),
    ] {
        assert_has(&server.ctl(&format!("fault add {fault}")).ok(), link);
    }
}

#[test]
fn a_pod_without_site_management_refuses_its_faults() {
    let server = Server::start("--no-manage");
    for fault in [
        "fail-call --method LaunchApp",
        "fail-install --at 50",
        "stall-install --at 50",
        "slow-extract --for 1s",
        "lose-beacons",
        "refuse --link launcher",
        "stall --link provisioning",
        "power-cut --on Ping",
    ] {
        let refusal = server.ctl(&format!("fault add {fault}")).fails(1);
        assert_has(&refusal, "can never fire: the pod has no site management");
    }
    server.ctl("fault add stall").ok();
}
