//! Each command reaches the API with what was typed, and tells what came of it.

use std::fs;

use crate::support::*;

#[test]
fn status_has_a_row_for_each_pod_and_tells_all_of_one() {
    let server = Server::paused("--pods 3");
    server.ctl("power-off --pod 2").ok();
    server.ctl("fault add --pod 3 drop-egg-ack --times 2").ok();
    let table = server.ctl("status").ok();
    let rows: Vec<Vec<&str>> =
        (table.lines().map(|row| row.split_whitespace().collect())).collect();
    assert_eq!(rows.len(), 4, "{table}");
    assert_eq!(
        rows[1][..2],
        ["1", server.pod(1)["address"].as_str().unwrap()]
    );
    assert_eq!(rows[1][2..6], ["on", "Red", "Planet", "WaitingForEgg"]);
    assert_eq!(rows[2][2], "off");

    let detail = server.ctl("status --pod 3").ok();
    assert_has(
        &detail,
        server.pod(3)["provisioning"]["passphrase"]
            .as_str()
            .unwrap(),
    );
    for part in [
        "host id 3",
        "watchdog on",
        "loading 1s",
        "paused",
        "at most 2 times",
    ] {
        assert_has(&detail, part);
    }
}

#[test]
fn a_command_tells_changed_unchanged_and_failed_pods_apart() {
    let server = Server::start("--pods 4");
    assert_eq!(server.ctl("power-off --pod 4").ok(), "pod 4: powered off\n");
    server.ctl("stop-game --pod 1-2").ok();
    let ran = server.ctl("start-game --all");
    assert_eq!(
        ran.stdout,
        "pods 1-2: game started\npod 3: game already running\n"
    );
    assert_has(&ran.fails(1), "error: pod 4: ");
    assert_eq!(server.console(1).state(), "WaitingForEgg");
}

#[test]
fn only_a_lone_pod_needs_no_selection() {
    let server = Server::start("");
    assert_eq!(server.ctl("reboot").ok(), "pod 1: rebooting\n");
    assert_has(&server.ctl("add --count 2 --game bt").ok(), "BattleTech");
    assert_has(&server.ctl("power-off").fails(2), "--pod N or --all");
    assert_has(&server.ctl("power-off --pod 2,9").fails(1), "9");
    assert_eq!(server.pod(2)["power"], "POWER_ON");
    assert_eq!(
        server.ctl("remove --pod 1 --pod 3").ok(),
        "pods 1,3: removed\n"
    );
    assert_eq!(server.ctl("power-off").ok(), "pod 2: powered off\n");
}

#[test]
fn set_changes_every_setting_and_only_those_given() {
    let server = Server::start("--allow-exec");
    let line = "set --game BT --host-id 9 --role mr --watchdog off --exit-on-abort on \
        --wait-for-peers ON --assumed-peers 10.0.0.1,10.0.0.2 --real-launch on --auto-restart off \
        --run-postinstall on --loading-time 11s --launching-time 12s --resuming-time 13s \
        --ending-time 14s --aborting-time 15s --game-restart-time 16s --reboot-time 17s \
        --app-restart-time 18s --beacon-time 0.5s";
    server.ctl(line).ok();
    let mut expected = json!({
        "game": "GAME_BATTLETECH", "hostId": 9, "role": "ROLE_MISSION_REVIEW", "watchdog": false,
        "exitOnAbort": true, "waitForPeers": true, "assumedPeers": ["10.0.0.1", "10.0.0.2"],
        "realLaunch": true, "autoRestart": false, "runPostinstall": true,
        "timings": {
            "loading": "11s", "launching": "12s", "resuming": "13s", "ending": "14s",
            "aborting": "15s", "gameRestart": "16s", "reboot": "17s", "appRestart": "18s",
            "beacon": "0.500s",
        },
    });
    assert_eq!(server.pod(1)["settings"], expected);
    server.ctl("set --assumed-peers").ok();
    expected["assumedPeers"] = json!([]);
    assert_eq!(server.pod(1)["settings"], expected);
    assert_has(&server.ctl("set").fails(2), "name a setting");
}

#[test]
fn every_fault_arrives_with_its_values() {
    let server = Server::start("");
    let faults = [
        (
            "latency --delay 2s --jitter 1s",
            json!({"latency": {"delay": "2s", "jitter": "1s"}}),
        ),
        (
            "bandwidth --rate 2KiB",
            json!({"bandwidth": {"bytesPerSecond": 2048}}),
        ),
        (
            "slice --bytes 3 --gap 1s",
            json!({"slice": {"sizeBytes": 3, "gap": "1s"}}),
        ),
        ("stall --for 4s", json!({"stall": {"duration": "4s"}})),
        (
            "reset-connection --direction to-pod",
            json!({"resetConnection": {}, "direction": "DIRECTION_TO_POD"}),
        ),
        (
            "close-after --bytes 40",
            json!({"closeAfter": {"sizeBytes": "40"}}),
        ),
        (
            "slow-close --delay 5s",
            json!({"slowClose": {"delay": "5s"}}),
        ),
        (
            "refuse --link launcher",
            json!({"refuse": {}, "link": "LINK_LAUNCHER"}),
        ),
        ("corrupt --offset 0", json!({"corrupt": {"offset": 0}})),
        (
            "hang --in LoadingMission",
            json!({"hang": {"state": "MISSION_STATE_LOADING_MISSION"}}),
        ),
        (
            "crash --in ending-mission",
            json!({"crash": {"state": "MISSION_STATE_ENDING_MISSION"}}),
        ),
        (
            "ignore --message run",
            json!({"ignore": {"message": "MUNGA_MESSAGE_RUN"}}),
        ),
        (
            "delay-egg-ack --delay 6s",
            json!({"delayEggAck": {"delay": "6s"}}),
        ),
        (
            "misreport --state running-mission --game bt --host-id 0",
            json!({"misreport": {"state": "MISSION_STATE_RUNNING_MISSION", "game": "GAME_BATTLETECH", "hostId": 0}}),
        ),
        (
            "fail-call --method Ping --error no",
            json!({"failCall": {"method": "Ping", "error": "no"}}),
        ),
        (
            "fail-install --at 60%",
            json!({"failInstall": {"percent": 60}}),
        ),
        (
            "stall-install --at 30",
            json!({"stallInstall": {"percent": 30}}),
        ),
        ("lose-beacons", json!({"loseBeacons": {}})),
        ("slow-boot --delay 7s", json!({"slowBoot": {"delay": "7s"}})),
        (
            "--skip 2 drop-egg-ack --times 3 --probability 0.5",
            json!({"dropEggAck": {}, "trigger": {"skip": 2, "times": 3, "probability": 0.5, "whileState": "MISSION_STATE_UNSPECIFIED"}}),
        ),
    ];
    for (line, expected) in &faults {
        server.ctl(&format!("fault add {line}")).ok();
        let added = items(&server.pod(1)["faults"]).last().unwrap().clone();
        for (name, value) in expected.as_object().unwrap() {
            assert_eq!(&added[name], value, "{line}");
        }
    }
    server.ctl("fault remove 1").ok();
    assert_eq!(server.ctl("fault list").ok().lines().count(), faults.len());
    server.ctl("fault clear").ok();
    assert_eq!(server.ctl("fault list").ok(), "");
    assert_has(
        &server
            .ctl("fault add reset-connection --probability 2")
            .fails(2),
        "probability",
    );
}

#[test]
fn the_clock_stops_steps_and_runs_again() {
    let server = Server::start("");
    server.ctl("clock pause").ok();
    let mut console = server.console(1);
    console.load(&egg(&[]));
    server.ctl("clock advance 999ms").ok();
    assert_eq!(console.state(), "LoadingMission");
    server.ctl("clock advance --until-idle").ok();
    assert_eq!(console.send("Run"), "LaunchingMission");
    server.ctl("clock speed 1000").ok();
    server.ctl("clock resume").ok();
    server.ctl("wait --state running-mission").ok();
    assert_eq!(server.pod(1)["clock"]["speed"], 1000.0);
}

#[test]
fn restore_keeps_the_key_unless_told_to_wipe() {
    let server = Server::start("");
    let is_provisioned = || server.pod(1)["provisioning"]["provisioned"] == true;
    server.ctl("provision").ok();
    server.ctl("restore").ok();
    assert!(is_provisioned());
    server.ctl("restore --wipe").ok();
    assert!(!is_provisioned());
}

#[test]
fn provision_imports_the_originals_folder_or_says_why_not() {
    let server = Server::start("");
    fs::create_dir(server.path("old")).unwrap();
    assert_has(
        &server.ctl("provision --import old").fails(1),
        "TeslaKeyStore.key",
    );
    fs::write(server.path("old/TeslaKeyStore.key"), [32; 33]).unwrap();
    let app = json!({"LaunchKey": "5d1c0c6e-8f0b-4f0a-9a57-0e6c3b1f2a11", "DisplayName": "Old", "ExeFile": "a.exe"});
    fs::write(server.path("old/LaunchApps.json"), json!([app]).to_string()).unwrap();
    server.ctl("provision --import old").ok();
    assert_has(&server.ctl("apps").ok(), "Old");
    assert_has(&server.ctl("console launch").ok(), "launched Old");
    server.ctl("reprovision").ok();
    assert_eq!(server.ctl("apps").ok(), "");
}

#[test]
fn a_switch_is_also_taken_as_the_config_file_writes_it() {
    let server = Server::start("");
    server.ctl("set --watchdog false --exit-on-abort True").ok();
    let settings = &server.pod(1)["settings"];
    assert_eq!(
        [&settings["watchdog"], &settings["exitOnAbort"]],
        [false, true]
    );
}
