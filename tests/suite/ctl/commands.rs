//! Each command reaches the API with what was typed, and tells what came of it.

use std::fs;

use crate::support::*;

#[test]
fn status_has_a_row_for_each_pod_and_tells_all_of_one() {
    let server = Server::paused("--pods 3");
    server.ctl("power-off --pod 2").ok();
    server.ctl("fault add --pod 3 drop-egg-ack --times 2").ok();
    assert_output!(server.transcript(&["status", "status --pod 3", "status --cursor"]), @r"
    $ vpodctl status
    POD  ADDRESS    POWER  GAME        STATE          CONSOLES  LAUNCHER                           NOTES
    1    127.x.x.1  on     Red Planet  WaitingForEgg  0         request XXXX, passphrase XXXXXXXX  clock paused
    2    127.x.x.2  off    Red Planet  -              0         request XXXX, passphrase XXXXXXXX  clock paused
    3    127.x.x.3  on     Red Planet  WaitingForEgg  0         request XXXX, passphrase XXXXXXXX  fault 1: drop EggAck, 2 times; clock paused
    [exit 0]

    $ vpodctl status --pod 3
    Pod 3
      Address     127.x.x.3 (Munga 1501, launcher 53290, provisioning 53292)
      Power       on
      State       WaitingForEgg since hh:mm:ss.sss
      Consoles    0 connected; state queries so far: 0
      Game        Red Planet, host id 3, role game
      Settings    watchdog on, exit-on-abort off, wait-for-peers off
                  real-launch off, auto-restart on, run-postinstall off
      Timings     loading 1s, launching 1s, resuming 500ms, ending 500ms, aborting 500ms
                  game-restart 2s, reboot 3s, app-restart 2s, beacon 2s
      Key         none; the pod waits to be configured
      Request ID  XXXX
      Passphrase  XXXXXXXX
      MAC         [MAC]
      Launcher    closed; volume 1.00
      Games root  [TEMP]/pods/3/Games
      Clock       paused, speed 1, at [TIME]
      Faults      1: drop EggAck, 2 times (at most 2 times; fired 0 times)
    [exit 0]

    $ vpodctl status --cursor
    [CURSOR]
    [exit 0]
    ");

    // The snapshot hides these values.
    let pod = server.pod(3);
    for line in ["status", "status --pod 3"] {
        let shown = server.ctl(line).ok();
        assert_has(&shown, text(&pod["address"]));
        assert_has(&shown, text(&pod["provisioning"]["passphrase"]));
    }
}

#[test]
fn a_command_tells_changed_unchanged_and_failed_pods_apart() {
    let server = Server::paused("--pods 4");
    let shown = server.transcript(&[
        "power-off --pod 4",
        "stop-game --pod 1-2",
        "start-game --all",
    ]);
    assert_output!(shown, @r"
    $ vpodctl power-off --pod 4
    pod 4: powered off
    [exit 0]

    $ vpodctl stop-game --pod 1-2
    pods 1-2: game stopped
    [exit 0]

    $ vpodctl start-game --all
    pods 1-2: game started
    pod 3: game already running
    [stderr]
    error: pod 4: the power is off; power it on first
    [exit 1]
    ");
    assert_eq!(server.console(1).state(), "WaitingForEgg");
}

#[test]
fn each_power_command_says_what_it_did() {
    let server = Server::paused("--pods 2");
    let shown = server.transcript(&[
        "power-off --pod 1",
        "power-off --all",
        "power-on --pod 1",
        "power-on --all",
        "reset --all",
        "reboot --pod 2",
        "restore --all",
    ]);
    assert_output!(shown, @r"
    $ vpodctl power-off --pod 1
    pod 1: powered off
    [exit 0]

    $ vpodctl power-off --all
    pod 1: already off
    pod 2: powered off
    [exit 0]

    $ vpodctl power-on --pod 1
    pod 1: powered on
    [exit 0]

    $ vpodctl power-on --all
    pod 1: already on
    pod 2: powered on
    [exit 0]

    $ vpodctl reset --all
    pods 1-2: already in WaitingForEgg
    [exit 0]

    $ vpodctl reboot --pod 2
    pod 2: rebooting
    [exit 0]

    $ vpodctl restore --all
    pods 1-2: restored
    [exit 0]
    ");
}

#[test]
fn only_a_lone_pod_needs_no_selection() {
    let server = Server::start("");
    let shown = server.transcript(&[
        "reboot",
        "add --count 2 --game bt",
        "power-off",
        "power-off --pod 2,9",
    ]);
    assert_output!(shown, @r"
    $ vpodctl reboot
    pod 1: rebooting
    [exit 0]

    $ vpodctl add --count 2 --game bt
    POD  ADDRESS    POWER  GAME        STATE          CONSOLES  LAUNCHER
    2    127.x.x.2  on     BattleTech  WaitingForEgg  0         request XXXX, passphrase XXXXXXXX
    3    127.x.x.3  on     BattleTech  WaitingForEgg  0         request XXXX, passphrase XXXXXXXX
    [exit 0]

    $ vpodctl power-off
    [stderr]
    error: this server has 3 pods; say which, or all
      Next: use --pod N or --all.
    [exit 2]

    $ vpodctl power-off --pod 2,9
    [stderr]
    error: there is no pod 9; this server has pods 1, 2, 3
      Next: `vpodctl status` lists the pods.
    [exit 1]
    ");
    assert_eq!(server.pod(2)["power"], "POWER_ON");
    assert_output!(server.transcript(&["remove --pod 1 --pod 3", "power-off"]), @r"
    $ vpodctl remove --pod 1 --pod 3
    pods 1,3: removed
    [exit 0]

    $ vpodctl power-off
    pod 2: powered off
    [exit 0]
    ");
}

#[test]
fn set_changes_every_setting_and_only_those_given() {
    let server = Server::start("--allow-exec");
    let line = "set --game BT --host-id 9 --role mr --watchdog off --exit-on-abort on \
        --wait-for-peers ON --assumed-peers 10.0.0.1,10.0.0.2 --real-launch on --auto-restart off \
        --run-postinstall on --loading-time 11s --launching-time 12s --resuming-time 13s \
        --ending-time 14s --aborting-time 15s --game-restart-time 16s --reboot-time 17s \
        --app-restart-time 18s --beacon-time 0.5s";
    assert_output!(server.ctl(line), @r"
    pod 1: settings changed
    [exit 0]
    ");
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
    assert_output!(server.ctl("set"), @r"
    [stderr]
    error: name a setting, such as --game bt; `vpodctl set --help` lists them
    [exit 2]
    ");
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
}

#[test]
fn faults_are_added_listed_and_removed() {
    let server = Server::paused("--pods 2");
    let shown = server.transcript(&[
        "fault add --all drop-egg-ack --times 2",
        "fault add --pod 2 stall --for 2s --probability 0.5",
        "fault add --pod 2 reset-connection --probability 2",
        "fault list --all",
        "fault remove --pod 1 1",
        "fault remove --pod 1 9",
        "fault clear --all",
        "fault list --all",
    ]);
    assert_output!(shown, @r"
    $ vpodctl fault add --all drop-egg-ack --times 2
    pods 1-2: added fault 1: drop EggAck, 2 times
    [exit 0]

    $ vpodctl fault add --pod 2 stall --for 2s --probability 0.5
    pod 2: added fault 2: stall for 2s on munga, probability 0.5
    [exit 0]

    $ vpodctl fault add --pod 2 reset-connection --probability 2
    [stderr]
    error: --probability: must be above 0, up to 1
    [exit 2]

    $ vpodctl fault list --all
    POD  ID  FAULT                                   TRIGGER          FIRED
    1    1   drop EggAck, 2 times                    at most 2 times  0
    2    1   drop EggAck, 2 times                    at most 2 times  0
    2    2   stall for 2s on munga, probability 0.5  probability 0.5  0
    [exit 0]

    $ vpodctl fault remove --pod 1 1
    pod 1: removed fault 1
    [exit 0]

    $ vpodctl fault remove --pod 1 9
    [stderr]
    error: no selected pod has fault 9
      Next: `vpodctl fault list` shows the ids.
    [exit 1]

    $ vpodctl fault clear --all
    pod 1: had no faults
    pod 2: faults cleared
    [exit 0]

    $ vpodctl fault list --all
    [stderr]
    There are no faults.
    [exit 0]
    ");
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
    assert_output!(server.ctl("provision --import old"), @r"
    [stderr]
    error: cannot import old/TeslaKeyStore.key: [OS ERROR]; name the folder of a vPOD that has been provisioned
    [exit 1]
    ");
    fs::write(server.path("old/TeslaKeyStore.key"), [32; 33]).unwrap();
    let app = json!({"LaunchKey": "5d1c0c6e-8f0b-4f0a-9a57-0e6c3b1f2a11", "DisplayName": "Old", "ExeFile": "a.exe"});
    fs::write(server.path("old/LaunchApps.json"), json!([app]).to_string()).unwrap();
    let shown = server.transcript(&[
        "provision --import old",
        "apps",
        "console launch",
        "reprovision",
        "apps",
    ]);
    assert_output!(shown, @r"
    $ vpodctl provision --import old
    pod 1: provisioned
    [exit 0]

    $ vpodctl apps
    POD  APP  KEY                                   RUNNING  COMMAND
    1    Old  5d1c0c6e-8f0b-4f0a-9a57-0e6c3b1f2a11  no       a.exe
    [exit 0]

    $ vpodctl console launch
    pod 1: launched Old as process 1004
    [exit 0]

    $ vpodctl reprovision
    pod 1: key and apps dropped
    [exit 0]

    $ vpodctl apps
    [stderr]
    No app is registered. `vpodctl console install` installs one.
    [exit 0]
    ");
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
