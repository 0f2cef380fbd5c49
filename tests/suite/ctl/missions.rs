//! `missions`, and what `verify` says of them.

use std::fs;

use super::lab::{in_lab, two_bays};
use super::rig::*;
use crate::support::*;

/// Mission 1 is sound, on pods 1 and 2. Mission 2 has a fault on pod 3, and a pilot that is no pod.
fn server_with_two_missions() -> Server {
    let server = Server::paused("--pods 3");
    server.ctl("console mission --pod 1-2 --drive-clock").ok();
    let pilot = server.address(3, "munga").ip();
    let egg = format!("map=\x1b[31mred\npilot={pilot}\npilot=192.0.2.1\n");
    fs::write(server.path("egg"), egg).unwrap();
    server
        .ctl("fault add --pod 3 delay-egg-ack --delay 1ms")
        .ok();
    server
        .ctl("console mission --pod 3 --egg egg --drive-clock")
        .ok();
    server
}

fn numbers(server: &Server, flags: &str) -> Vec<Value> {
    let list = server.ctl(&format!("missions --json {flags}")).json();
    let missions = items(&list["missions"]).iter();
    missions.map(|it| it["number"].clone()).collect()
}

#[test]
fn each_mission_is_a_line_in_which_an_eggs_text_stays_text() {
    let server = server_with_two_missions();
    let shown = server.transcript(&[
        "missions",
        "missions --limit 1",
        "missions --broken --pod 1",
        "missions --after nonsense",
    ]);
    assert_output!(shown, @r"
    $ vpodctl missions
    MISSION  START         PODS  MAP            OUTCOME    FAULTS                        RULES
    1        hh:mm:ss.sss  1-2   canal          completed
    2        hh:mm:ss.sss  3     /u{1b}[31mred  completed  delay EggAck by 1ms on pod 3  broke live-pilots, launch-barrier
    [exit 0]

    $ vpodctl missions --limit 1
    MISSION  START         PODS  MAP            OUTCOME    FAULTS                        RULES
    2        hh:mm:ss.sss  3     /u{1b}[31mred  completed  delay EggAck by 1ms on pod 3  broke live-pilots, launch-barrier
    [stderr]
    There may be older missions. `--limit all` shows them.
    [exit 0]

    $ vpodctl missions --broken --pod 1
    [stderr]
    There is no mission with a broken rule.
    [exit 0]

    $ vpodctl missions --after nonsense
    [stderr]
    error: --after: that is no cursor of this server; pass one back just as it was given
    [exit 2]
    ");
    let full = server.ctl("missions --full --broken").ok();
    assert_has(&full, "\n  pilot 192.0.2.1: no known pod\n");
    assert_has(&full, "\n  live-pilots is broken: ");
}

#[test]
fn a_trace_lists_what_its_server_did_under_each_filter() {
    let server = server_with_two_missions();
    server.ctl("trace save run.zip").ok();
    for (flags, expected) in [
        ("", &[1, 2][..]),
        ("--pod 2", &[1]),
        ("--broken", &[2]),
        ("--limit 1", &[2]),
        ("--limit 0", &[]),
    ] {
        assert_eq!(numbers(&server, flags), expected, "{flags}");
        assert_eq!(
            numbers(&server, &format!("run.zip {flags}")),
            expected,
            "{flags}"
        );
    }
    assert_eq!(
        server.ctl("missions run.zip --full").ok(),
        server.ctl("missions --full").ok()
    );
}

#[test]
fn a_cursor_leaves_out_the_missions_that_were_over_before_it() {
    let server = server_with_two_missions();
    let cursor = server.ctl("status --cursor").ok();
    server.ctl("console mission --pod 1 --drive-clock").ok();
    assert_eq!(numbers(&server, &format!("--after {cursor}")), [3]);
}

#[test]
fn follow_goes_on_from_the_past_missions() {
    let server = Server::paused("");
    server.ctl("console mission --drive-clock").ok();
    let following = Running::start(&mut server.ctl_command("missions --follow"));
    assert_has(&following.prints("completed"), "mission 1  ");
    server.ctl("console mission --drive-clock").ok();
    assert_has(&following.prints("completed"), "mission 2  ");
}

#[test]
fn missions_that_the_server_has_dropped_are_counted() {
    let server = Server::configured("", "[limits]\nmission-history = '1 B'");
    for _ in 0..3 {
        server.ctl("console mission --drive-clock").ok();
    }
    assert_has(
        &server.ctl("missions").stderr,
        "warning: limits.mission-history has dropped",
    );
}

#[test]
fn a_mission_across_a_lab_is_listed_once() {
    let bays = two_bays();
    in_lab(&bays, "console mission --pod bay2/2 --drive-clock").ok();
    in_lab(&bays, "console mission --all --drive-clock").ok();
    in_lab(&bays, "trace save run.zip").ok();
    for command in ["missions", "missions run.zip"] {
        let all = in_lab(&bays, command).ok();
        let lines = Vec::from_iter(all.lines());
        assert_eq!(lines.len(), 3, "{all}");
        assert!(lines[1].starts_with("bay2/1 "), "{all}");
        assert_has(lines[2], "bay1/1-2");
        assert_has(lines[2], "bay2/1-2");
        let of_one_pod = in_lab(&bays, &format!("{command} --pod bay1/2")).ok();
        assert_eq!(of_one_pod.lines().count(), 2, "{of_one_pod}");
    }
    assert_has(&in_lab(&bays, "missions --follow").fails(2), "one server");
}

#[test]
fn a_pass_of_the_rules_says_how_many_missions_it_judged() {
    let server = Server::paused("--pods 3");
    for _ in 0..2 {
        server.ctl("console mission --pod 1-2 --drive-clock").ok();
    }
    let shown = server.transcript(&[
        "verify --pod 1-2 --rule all --flew 2",
        "verify --pod 3 --flew 0",
        "verify --pod 1 --polled-within 10m --max-connections 64 --max-rate 100000",
    ]);
    assert_output!(shown, @r"
    $ vpodctl verify --pod 1-2 --rule all --flew 2
    pods 1-2: verified (2 missions judged)
    [exit 0]

    $ vpodctl verify --pod 3 --flew 0
    pod 3: verified
    [exit 0]

    $ vpodctl verify --pod 1 --polled-within 10m --max-connections 64 --max-rate 100000
    pod 1: verified
    [exit 0]
    ");
    for miss in [
        "--flew 0",
        "--polled-within 1us",
        "--max-connections 0",
        "--max-rate 1",
    ] {
        server.ctl(&format!("verify --pod 1 {miss}")).fails(3);
    }
}
