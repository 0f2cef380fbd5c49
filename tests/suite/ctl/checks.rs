//! `wait` and `verify`.

use crate::support::*;

#[test]
fn a_wait_sees_what_has_passed_since_its_cursor() {
    let server = Server::start("");
    let cursor = server.ctl("status --cursor").ok();
    server.ctl("console mission --drive-clock").ok();
    let past = [
        "--state running-mission",
        "--not --game-running",
        "--console-connected",
        "--message stop",
        "--kind egg --text canal",
    ];
    for condition in past {
        server
            .ctl(&format!("wait {condition} --after {cursor}"))
            .ok();
    }
    let complaint = server
        .ctl("wait --state running-mission --within 1ms")
        .fails(3);
    assert_has(&complaint, "WaitingForEgg");
}

#[test]
fn a_wait_takes_one_condition() {
    let server = Server::start("--pods 2");
    server.ctl("power-off --pod 1").ok();
    assert_has(&server.ctl("wait --all --any --power off").ok(), "pod 1:");
    server.ctl("wait --all --power off --within 1ms").fails(3);
    for flags in ["", "--power on --egg-kept", "--power on --text x"] {
        server.ctl(&format!("wait --all {flags}")).fails(2);
    }
}

#[test]
fn verify_passes_what_happened_and_fails_what_did_not() {
    let server = Server::start("--pods 2");
    server.ctl("console mission --pod 1 --drive-clock").ok();
    let pilot = server.address(1, "munga").ip();
    let held = [
        "--message run --message stop --times 1".to_owned(),
        "--message abort --times 0".to_owned(),
        "--order egg-file,waiting-for-launch,run,stop --nothing-unexpected".to_owned(),
        format!("--egg-field mission.map=canal --egg-field {pilot}.name --egg-field pilot={pilot}"),
    ];
    for flags in held {
        assert_eq!(
            server.ctl(&format!("verify --pod 1 {flags}")).ok(),
            "pod 1: verified\n"
        );
    }
    for flags in [
        "--order stop,run",
        "--message run --at-least 2",
        "--egg-field map=moon",
    ] {
        server.ctl(&format!("verify --pod 1 {flags}")).fails(3);
    }
    let ran = server.ctl("verify --all --message run");
    assert_eq!(ran.stdout, "pod 1: verified\n");
    assert_has(&ran.fails(3), "pod 2: ");
    server.ctl("verify --all --times 1").fails(2);
}

#[test]
fn every_miss_names_its_pods() {
    let server = Server::start("--pods 2");
    let misses = server.ctl("verify --all --message run --message stop");
    let misses = misses.fails(3);
    let errors = Vec::from_iter(misses.lines().filter(|line| !line.starts_with(' ')));
    assert!(errors.len() >= 2, "{misses}");
    for line in errors {
        assert!(line.starts_with("error: pod"), "{misses}");
    }
}

#[test]
fn the_log_shows_the_time_that_verify_quotes() {
    let server = Server::paused("");
    server.advance(1, "100s");
    server.console(1).load(&egg(&[]));
    let miss = server.ctl("verify --message egg-ack --times 0").fails(3);
    let quoted = miss.lines().nth(1).unwrap().trim();
    let (at, _) = quoted.split_once(": ").unwrap();
    assert!(at.starts_with("at 1"), "{miss}");
    let log = server.ctl("log --kind frame").ok();
    let line = log.lines().find(|line| line.contains("EggAck")).unwrap();
    assert_has(line, &format!("  pod 1  {at} "));
}

#[test]
fn a_port_that_is_full_of_leaked_connections_is_a_warning() {
    let server = Server::start("--pods 2");
    let mut leaked = Vec::from_iter((0..64).map(|_| server.console(1)));
    leaked[63].state();
    let warning = "the munga port is full, with 64 open";
    assert_has(&server.ctl("status").ok(), warning);
    leaked.pop();
    let is_clear = || (server.pod(1)["warnings"] == json!([])).then_some(());
    eventually("the warning's end", is_clear);
}

#[test]
fn an_egg_in_another_encoding_names_the_dialects_setting() {
    let server = Server::paused("");
    server.console(1).load(b"map=canal\nname=Ren\xe9\n");
    let advice = "not valid UTF-8, so some of its letters cannot be read; set egg.encoding";
    assert_has(&server.ctl("egg").fails(0), advice);
    for flag in ["--egg-field", "--no-egg-field"] {
        let unsure = server.ctl(&format!("verify {flag} name=René")).fails(1);
        assert_has(&unsure, advice);
    }
    server.ctl("verify --egg-field map=canal").ok();
}

#[test]
fn a_dialect_check_needs_each_protocol_that_it_names() {
    let server = Server::start("--record");
    server.ctl("console mission --drive-clock").ok();
    server.ctl("trace save run.zip").ok();
    let check = "dialect check run.zip --protocol munga";
    server.ctl(check).ok();
    let miss = server.ctl(&format!("{check} --protocol launcher")).fails(3);
    assert_has(&miss, "there is nothing to check of launcher");
}
