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
    // This is no snapshot, since the pod's last events depend on when its connections closed.
    let complaint = server
        .ctl("wait --state running-mission --within 1ms")
        .fails(3);
    assert_has(&complaint, "WaitingForEgg");
}

#[test]
fn a_wait_in_vain_tells_the_pods_state_and_its_last_events() {
    let server = Server::paused("");
    let mut console = server.console(1);
    console.load(&egg(&[]));
    let shown = server.transcript(&[
        "wait --state loading-mission",
        "wait --state running-mission --within 1ms",
    ]);
    assert_output!(shown, @r"
    $ vpodctl wait --state loading-mission
    pod 1: the condition held
    [exit 0]

    $ vpodctl wait --state running-mission --within 1ms
    [stderr]
    error: waited 1ms in vain for RunningMission on pod 1
      pod 1 is in LoadingMission; its clock is paused
        at [TIME]: received EggFile (chunk 2, 277 of 2277 bytes)
        at [TIME]: egg: Red Planet / canal / race / 0 pilots, 2277 bytes
        at [TIME]: sent EggAck
        at [TIME]: WaitingForEgg -> LoadingMission
    [exit 3]
    ");
}

#[test]
fn a_wait_takes_one_condition() {
    let server = Server::paused("--pods 2");
    server.ctl("power-off --pod 1").ok();
    let shown = server.transcript(&[
        "wait --all --any --power off",
        "wait --all --power off --within 1ms",
        "wait --all",
        "wait --all --power on --egg-kept",
        "wait --all --power on --text x",
    ]);
    assert_output!(shown, @r"
    $ vpodctl wait --all --any --power off
    pod 1: the condition held
    [exit 0]

    $ vpodctl wait --all --power off --within 1ms
    [stderr]
    error: waited 1ms in vain for power off on pod 2
      pod 2 is in WaitingForEgg; its clock is paused
        at [TIME]: power on
        at [TIME]: game started (power on)
        at [TIME]: WaitingForEgg
        at [TIME]: clock at [TIME], paused
    [exit 3]

    $ vpodctl wait --all
    [stderr]
    error: name one condition, such as --state running-mission; `vpodctl wait --help` lists them
    [exit 2]

    $ vpodctl wait --all --power on --egg-kept
    [stderr]
    error: the argument '--power <POWER>' cannot be used with '--egg-kept'

    Usage: vpodctl wait --all --power <POWER>

    For more information, try '--help'.
    [exit 2]

    $ vpodctl wait --all --power on --text x
    [stderr]
    error: name one condition, such as --state running-mission; `vpodctl wait --help` lists them
    [exit 2]
    ");
}

#[test]
fn verify_passes_what_happened_and_fails_what_did_not() {
    let server = Server::paused("--pods 2");
    assert_output!(server.ctl("console mission --pod 1 --drive-clock"), @r"
    check [TIME]  pod 1: ready for Red Planet
    load  [TIME]  pod 1: in WaitingForLaunch
    run   [TIME]  pod 1: in RunningMission
    stop  [TIME]  pod 1: back in WaitingForEgg
    Mission complete: 1 pod ran Red Planet.
    [exit 0]
    ");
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
    let shown = server.transcript(&[
        "verify --pod 1 --order stop,run",
        "verify --pod 1 --message run --at-least 2",
        "verify --pod 1 --egg-field map=moon",
        "verify --all --message run",
        "verify --all --times 1",
    ]);
    assert_output!(shown, @r"
    $ vpodctl verify --pod 1 --order stop,run
    [stderr]
    error: pod 1: expected the message Run after the message Stop, but it came only before:
      at [TIME]: received Run
    [exit 3]

    $ vpodctl verify --pod 1 --message run --at-least 2
    [stderr]
    error: pod 1: expected the message Run at least 2 times, but it came once:
      at [TIME]: received Run
    [exit 3]

    $ vpodctl verify --pod 1 --egg-field map=moon
    [stderr]
    error: pod 1: expected the egg to have map=moon, but it has [mission] map=canal
    [exit 3]

    $ vpodctl verify --all --message run
    pod 1: verified
    [stderr]
    error: pod 2: expected the message Run at least once, but it never came; the nearest that did:
      at [TIME]: clock at [TIME], paused
    [exit 3]

    $ vpodctl verify --all --times 1
    [stderr]
    error: say what to count, with --message, --method, --state, --kind or --text
    [exit 2]
    ");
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
    let shown = server.transcript(&[
        "egg",
        "verify --egg-field name=René",
        "verify --no-egg-field name=René",
        "verify --egg-field map=canal",
    ]);
    assert_output!(shown, @r"
    $ vpodctl egg
    ? / canal / ? / 0 pilots (20 bytes)
    map=canal
    name=Ren�
    [stderr]
    warning: the egg is not valid UTF-8, so some of its letters cannot be read; set egg.encoding in the dialect, for example to windows-1252
    [exit 0]

    $ vpodctl verify --egg-field name=René
    [stderr]
    error: pod 1: expected the egg to have name=René, and cannot tell: the egg is not valid UTF-8, so some of its letters cannot be read; set egg.encoding in the dialect, for example to windows-1252
    [exit 1]

    $ vpodctl verify --no-egg-field name=René
    [stderr]
    error: pod 1: expected the egg to have no name=René, and cannot tell: the egg is not valid UTF-8, so some of its letters cannot be read; set egg.encoding in the dialect, for example to windows-1252
    [exit 1]

    $ vpodctl verify --egg-field map=canal
    pod 1: verified
    [exit 0]
    ");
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
