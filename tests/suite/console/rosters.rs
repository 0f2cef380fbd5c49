//! The roster, and the gate that it joins.

use std::fs;

use super::{loaded_pods, serverless};
use crate::ctl::rig::Running;
use crate::support::*;

const MISSION: &str = "console mission --drive-clock --roster roster.json";

fn with_roster(pods: u32, flags: &str) -> Server {
    let server = Server::start(&format!("--pods {pods}"));
    server
        .ctl(&format!("roster write roster.json {flags}"))
        .ok();
    server
}

fn powered(server: &Server, count: u32) -> Vec<u32> {
    Vec::from_iter((1..=count).filter(|pod| server.pod(*pod)["power"] == "POWER_ON"))
}

#[test]
fn only_claimed_slots_fly_under_their_pilots_names() {
    let server = with_roster(4, "--claim 1,3=Ace --session-key K7Q2 --waiting 2");
    server.ctl("power-off --pod 2").ok();
    let shown = server.ctl(&format!("{MISSION} --all")).ok();
    assert_has(
        &shown,
        "Session K7Q2: Red Planet, 2 of 8 slots claimed, 2 waiting",
    );
    assert_eq!(loaded_pods(&server), [1, 3]);
    server.ctl("verify --pod 1 --egg-field name=Ace").ok();
    assert_eq!(server.pod(1)["egg"]["pilotCount"], 2);
}

#[test]
fn a_table_or_the_order_of_addresses_maps_slots_to_pods() {
    let server = with_roster(4, "--claim 1-2");
    let address = |pod| server.address(pod, "munga").ip();
    server
        .ctl(&format!("{MISSION} --slots 1=3,2={}", address(4)))
        .ok();
    assert_eq!(loaded_pods(&server), [3, 4]);
    assert_has(
        &server.ctl(&format!("{MISSION} --slots 1=2")).fails(3),
        "slots 1 and 2 are both pod 2",
    );

    server.ctl("clock speed --all 1000").ok();
    server.ctl("egg --clear --all").ok();
    let addresses = [4, 1, 2].map(|pod| address(pod).to_string()).join(",");
    serverless(
        &server,
        &format!("console mission --roster roster.json --address {addresses}"),
    )
    .ok();
    assert_eq!(loaded_pods(&server), [1, 4]);
}

#[test]
fn a_pilot_may_sit_out_and_none_may_be_added() {
    let server = with_roster(4, "--claim 1-3,7");
    server.ctl("power-off --pod 2").ok();
    let problems = server.ctl(MISSION).fails(3);
    assert_has(&problems, "slot 7 has no pod");
    assert_has(&problems, "powered off");
    assert_has(
        &server.ctl(&format!("{MISSION} --pod 1,4")).fails(3),
        "pod 4: not claimed",
    );
    assert_has(
        &server.ctl(&format!("{MISSION} --sit-out 1,2,3,7")).fails(3),
        "no pilot",
    );
    assert_eq!(loaded_pods(&server), [0; 0]);
    server.ctl(&format!("{MISSION} --sit-out 2,7")).ok();
    assert_eq!(loaded_pods(&server), [1, 3]);
}

#[test]
fn an_unusable_roster_gets_one_warning_and_changes_nothing() {
    let server = Server::start("--pods 2");
    let cases = [
        ("--flaw truncated", "truncated"),
        ("--flaw stale", "stale"),
        ("--flaw not-launching", "not \"launching\""),
        ("--flaw slot-twice", "twice"),
        ("--flaw slot-out-of-range", "out of the range"),
        ("--game bt", "for BattleTech"),
        ("", "unreadable"),
    ];
    for (flags, cause) in cases {
        server
            .ctl(&format!("roster write roster.json --claim 1 {flags}"))
            .ok();
        if flags.is_empty() {
            fs::remove_file(server.path("roster.json")).unwrap();
        }
        assert_has(&server.ctl("roster apply roster.json").fails(1), cause);
        let ran = server.ctl(&format!("{MISSION} --all"));
        assert_eq!(ran.stderr.lines().count(), 1, "{}", ran.stderr);
        assert_has(&ran.stderr, cause);
        assert_has(&ran.ok(), "2 pods ran");
    }
}

#[test]
fn apply_powers_on_just_the_claimed_slots() {
    let server = with_roster(9, "--claim 2,4");
    server.ctl("power-off --pod 2").ok();
    server.ctl("roster apply roster.json --slots 4=10").fails(1);
    assert_eq!(powered(&server, 9), [1, 3, 4, 5, 6, 7, 8, 9]);
    server.ctl("roster apply roster.json").ok();
    assert_eq!(powered(&server, 9), [2, 4, 9]);
}

#[test]
fn a_roster_is_waited_for_and_then_never_read_again() {
    let server = Server::paused("--pods 3");
    let line = "console load --all --roster roster.json --wait-for-roster 1m";
    let load = Running::start(&mut server.ctl_command(line));
    load.remarks("Waiting for a roster");
    server.ctl("roster write roster.json --claim 1-2").ok();
    load.prints("2 of 8 slots");
    server.ctl("roster write roster.json --claim 3").ok();
    server.ctl("wait --pod 1-2 --state loading-mission").ok();
    server.ctl("clock advance --all 1s").ok();
    assert_has(&load.ended().ok(), "pods 1-2: in WaitingForLaunch");
    assert_eq!(loaded_pods(&server), [1, 2]);
}

#[test]
fn a_roster_reads_the_same_as_powershell_saves_it() {
    let server = with_roster(1, "--claim 1=Zoë");
    let expected = server.ctl("roster show roster.json --json").json();
    assert_eq!(expected["slots"], json!([{"slot": 1, "name": "Zoë"}]));
    let text = fs::read_to_string(server.path("roster.json")).unwrap();
    let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(server.path("roster.json"), utf16).unwrap();
    assert_eq!(
        server.ctl("roster show roster.json --json").json(),
        expected
    );
}

only_on!(target_os = "linux", "it needs a FIFO": a_read_that_stalls_holds_nothing_up);
#[cfg(target_os = "linux")]
#[test]
fn a_read_that_stalls_holds_nothing_up() {
    use rustix::fs::{CWD, Mode, mkfifoat};
    let server = Server::start("");
    mkfifoat(CWD, server.path("roster.json"), Mode::RWXU).unwrap();
    let ran = Running::start(&mut server.ctl_command(MISSION)).ended();
    assert_has(&ran.stderr, "reading it took more than");
    assert_has(&ran.ok(), "1 pod ran");
}
