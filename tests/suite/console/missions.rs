//! Flying missions, and what a failure says and leaves.

use super::{loaded_pods, serverless, states};
use crate::ctl::rig::{Running, json_lines};
use crate::support::*;

const WHOLE_MISSION: &str = "verify --all --nothing-unexpected --order \
    egg-ack,waiting-for-launch,run,running-mission,stop,waiting-for-egg";

#[test]
fn eight_pods_fly_on_stopped_clocks_that_the_console_drives() {
    let server = Server::paused("--pods 8");
    let lines = json_lines(
        &server
            .ctl("console mission --all --drive-clock --fly-for 1h --json")
            .ok(),
    );
    let phases: Vec<&Value> = lines.iter().map(|line| &line["phase"]).collect();
    assert_eq!(phases, ["check", "load", "run", "fly", "stop"]);
    server.ctl(WHOLE_MISSION).ok();
    server
        .ctl("verify --all --message egg-ack --message run --message stop --times 1")
        .ok();
    assert_eq!(server.pod(8)["egg"]["pilotCount"], 8);
    assert_eq!(states(&server), ["WaitingForEgg"; 8]);
}

#[test]
fn a_mission_works_at_any_speed_with_the_watchdog_on_or_off() {
    for speed in [20, 1000, 1_000_000] {
        let server = Server::start(&format!("--pods 4 --speed {speed}"));
        server.ctl("set --pod 1-2 --watchdog off").ok();
        server.ctl("set --all --wait-for-peers on").ok();
        server.ctl("console mission --all").ok();
        server.ctl(WHOLE_MISSION).ok();
    }
}

#[test]
fn addresses_need_no_server() {
    let server = Server::start("--pods 2 --speed 1000");
    let [first, second] = [1, 2].map(|pod| server.address(pod, "munga"));
    let pods = format!("--address {} --address {second}", first.ip());
    serverless(&server, &format!("console mission {pods}")).ok();
    server.ctl(WHOLE_MISSION).ok();
    let report = &json_lines(&serverless(&server, &format!("console query {pods} --json")).ok())[1];
    assert_eq!(report["hostId"], 2);
    assert_eq!(report["state"], "MISSION_STATE_WAITING_FOR_EGG");
}

#[test]
fn the_console_speaks_its_servers_dialect() {
    let home = new_home();
    std::fs::write(
        home.path().join("big.toml"),
        "[munga]\nbyte-order = 'big'\n",
    )
    .unwrap();
    let server = Server::start_in(&home, "--dialect big.toml");
    server.ctl("console mission --drive-clock").ok();
    let query = format!("console query --address {}", server.address(1, "munga"));
    serverless(&server, &query).fails(4);
    serverless(&server, &format!("{query} --dialect big.toml")).ok();
}

#[test]
fn single_steps_are_sent_only_in_a_state_that_takes_them() {
    let server = Server::paused("--pods 2");
    let step = |line: &str| server.ctl(&format!("console {line} --drive-clock"));
    step("load --pod 1").ok();
    assert_has(&step("run --all").fails(3), "pod 2: is in WaitingForEgg");
    assert_has(&step("load --all").fails(3), "console reset");
    assert_eq!(states(&server), ["WaitingForLaunch", "WaitingForEgg"]);
    step("resume --pod 1").fails(3);
    for (line, state) in [
        ("run", "RunningMission"),
        ("suspend", "SuspendingMission"),
        ("suspend", "SuspendingMission"),
        ("resume", "RunningMission"),
        ("abort", "WaitingForEgg"),
        ("stop", "WaitingForEgg"),
    ] {
        step(&format!("{line} --pod 1")).ok();
        assert_eq!(states(&server), [state], "{line}");
    }
    server.ctl("verify --all --nothing-unexpected").ok();
}

#[test]
fn a_hung_pod_is_named_with_its_fault_and_the_others_return() {
    let server = Server::start("--pods 8 --speed 1000");
    server
        .ctl("fault add --pod 3 hang --in loading-mission")
        .ok();
    let complaint = server.ctl("console mission --all --within 2s").fails(3);
    assert_has(&complaint, "pod 3: did not reach WaitingForLaunch");
    assert_has(
        &complaint,
        server.pod(3)["faults"][0]["description"].as_str().unwrap(),
    );
    let mut expected = ["WaitingForEgg"; 8];
    expected[2] = "LoadingMission";
    assert_eq!(states(&server), expected);
    server.ctl("restore --all").ok();
    server.ctl("console mission --all").ok();
}

#[test]
fn a_stuck_load_names_the_missing_peer_the_paused_clock_or_the_lost_ack() {
    let cases = [
        (
            "set --wait-for-peers on",
            "--drive-clock",
            "waits for 192.0.2.7",
        ),
        ("clock pause", "", "clock paused"),
        (
            "fault add drop-egg-ack",
            "--drive-clock",
            "never acknowledged",
        ),
    ];
    for (setup, flags, cause) in cases {
        let server = Server::start("");
        std::fs::write(server.path("egg"), egg(&["192.0.2.7"])).unwrap();
        server.ctl(setup).ok();
        assert_has(
            &server
                .ctl(&format!("console load --egg egg --within 300ms {flags}"))
                .fails(3),
            cause,
        );
    }
}

#[test]
fn the_gate_lists_every_problem_and_loads_nothing() {
    let server = Server::start("--pods 5");
    server.ctl("power-off --pod 1").ok();
    server.ctl("stop-game --pod 2").ok();
    server.ctl("set --pod 3 --game bt").ok();
    let problems = server.ctl("console mission --all").fails(3);
    for part in [
        "powered off",
        "game is not running",
        "pod 3: plays BattleTech, not Red Planet",
    ] {
        assert_has(&problems, part);
    }
    assert_eq!(loaded_pods(&server), [0; 0]);
    assert_has(&server.ctl("console mission").fails(2), "--all");
}

#[test]
fn a_pod_that_dies_between_the_check_and_the_load_keeps_the_gate_closed() {
    let server = Server::start("--pods 3");
    server
        .ctl("fault add --pod 2 reset-connection --skip 1")
        .ok();
    let ran = server.ctl("console mission --all");
    assert_has(&ran.stdout, "ready for Red Planet");
    assert_has(&ran.fails(3), "pod 2: ");
    assert_eq!(loaded_pods(&server), [0; 0]);
}

#[test]
fn a_crash_ends_the_wait_of_the_peers_that_miss_the_pod() {
    let server = Server::start("--pods 3 --speed 1000");
    server.ctl("set --all --wait-for-peers on").ok();
    server
        .ctl("fault add --pod 2 crash --in loading-mission")
        .ok();
    let mission = Running::start(&mut server.ctl_command("console mission --all --within 1h"));
    assert_has(&mission.ended().fails(3), "pod 2: ");
    assert_eq!(
        [1, 3].map(|pod| server.console(pod).state()),
        ["WaitingForEgg"; 2]
    );
}

#[test]
fn a_pod_that_dies_in_flight_is_noticed() {
    let server = Server::start("--pods 2 --speed 1000");
    let mission = Running::start(&mut server.ctl_command("console mission --all --fly-for 1h"));
    mission.prints("in RunningMission");
    server.ctl("power-off --pod 2").ok();
    assert_has(&mission.ended().fails(3), "powered off");
    assert_eq!(states(&server), ["WaitingForEgg"]);
}

#[test]
fn reset_aborts_only_where_it_may_and_names_who_stays_away() {
    let server = Server::paused("--pods 5");
    server.ctl("set --pod 4 --exit-on-abort on").ok();
    server.ctl("console load --pod 2-4 --drive-clock").ok();
    assert_eq!(server.console(3).send("Stop"), "EndingMission");
    server.ctl("power-off --pod 5").ok();
    let ran = server.ctl("console reset --all --drive-clock");
    assert_eq!(
        ran.stdout,
        "pod 1: already in WaitingForEgg\npods 2-4: back in WaitingForEgg\n"
    );
    assert_has(&ran.fails(3), "pod 5: did not come back");
    assert_eq!(states(&server), ["WaitingForEgg"; 4]);
    server
        .ctl("verify --pod 1,3 --message abort --times 0")
        .ok();
}

only_on!(unix, "it needs ulimit": a_mission_may_have_more_pods_than_the_shells_limit_on_open_files);
#[cfg(unix)]
#[test]
fn a_mission_may_have_more_pods_than_the_shells_limit_on_open_files() {
    let server = Server::start("--pods 40 -nomanage");
    let script = r#"ulimit -Sn 32 && exec "$0" console mission --all --drive-clock --timeout 60s --server "$1""#;
    let mut shell = program("/bin/sh", server.home.path());
    let flown = run(shell.args(["-c", script, VPODCTL, server.listen()])).ok();
    assert_has(&flown, "40 pods ran");
}
