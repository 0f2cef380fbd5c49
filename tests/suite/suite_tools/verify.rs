//! Assertions over what has happened.

use super::*;

#[test]
fn checks_of_a_quiet_pod_outlive_the_history_of_a_flooded_one() {
    let server = Server::configured("--pods 2 --speed 1000000", "[limits]\njournal = '64 KiB'");
    let start = server.cursor();
    server.console(1).load(b"x");
    let mut flood = server.console(2);
    for _ in 0..100 {
        flood.load(b"x");
        flood.write(&command("Abort"));
        server.wait(2, json!({"state": "MISSION_STATE_WAITING_FOR_EGG"}));
    }
    let after = format!("--after {}", text(&start));
    for line in [
        "verify --message egg-ack".to_owned(),
        format!("wait --message egg-ack {after}"),
        format!("log {after}"),
    ] {
        server.ctl(&format!("{line} --pod 1")).ok();
        let lost = server.ctl(&format!("{line} --pod 2"));
        assert_has(&lost.stderr, "history since the cursor is gone");
    }
    assert_has(&server.log(1, ""), "sent EggAck");
}

#[test]
fn each_miss_names_its_pod_and_a_check_of_no_pods_is_refused() {
    let server = Server::start("--pods 2");
    let expectations = ["RUN", "STOP"].map(|name| json!({"count": {"event": message(name)}}));
    let request = json!({"pods": {"all": true}, "expectations": expectations});
    let verify = |reason| {
        server
            .api
            .refused("CheckService/Verify", request.clone(), reason)
    };
    let misses = verify("EXPECTATION_FAILED");
    let heads = misses.lines().filter(|line| !line.starts_with(' '));
    let pods = Vec::from_iter(heads.map(|line| &line[..6]));
    assert_eq!(pods, ["pod 1:", "pod 1:", "pod 2:", "pod 2:"]);
    server.ctl("remove --all").ok();
    verify("POD_NOT_FOUND");
}

#[test]
fn a_flood_before_a_cursor_is_not_held_against_what_follows_it() {
    let server = Server::paused("");
    let (start, mut console) = (server.cursor(), server.console(1));
    console.write(&command("Run").repeat(1000));
    console.state();
    let clean =
        json!({"expectations": [{"nothingUnexpected": true}], "afterCursor": server.cursor()});
    server.api.ok("CheckService/Verify", clean);

    let hidden = json!({"event": {"message": "MUNGA_MESSAGE_RUN", "text": "late"}});
    let wait = json!({"condition": hidden, "afterCursor": start, "timeout": "0s"});
    assert_has(
        &server
            .api
            .refused("CheckService/Wait", wait, "WAIT_TIMEOUT"),
        "may have happened unseen",
    );
}

#[test]
fn verify_counts_messages_and_shows_the_nearest_that_came() {
    let (server, _console) = flown();
    let count = |name, least: u32, most: u32| {
        verify(
            &server,
            json!({"count": {"event": message(name), "atLeast": least, "atMost": most}}),
        )
    };
    assert_eq!(count("EGG_FILE", 3, 3), Ok(()));
    assert_eq!(count("STOP", 0, 0), Ok(()));
    assert_has(
        &count("RUN", 2, 2).unwrap_err(),
        "expected the message Run 2 times, but it came once",
    );
    let miss = count("STOP", 1, 1).unwrap_err();
    assert_has(
        &miss,
        "EXPECTATION_FAILED: pod 1: expected the message Stop once, but it never came",
    );
    assert_has(&miss, "received Abort");
}

#[test]
fn verify_counts_launcher_calls() {
    let server = Server::start("");
    let key = "11".repeat(32);
    server.ctl(&format!("provision --key {key}")).ok();
    server.ctl(&format!("console volume --key {key} 0.5")).ok();
    let called = |method| verify(&server, json!({"count": {"event": {"method": method}}}));
    assert_eq!(called("SetVolume"), Ok(()));
    assert_has(&called("LaunchApp").unwrap_err(), "SetVolume");
}

#[test]
fn verify_checks_an_order() {
    let (server, _console) = flown();
    let order =
        |names: [&str; 2]| verify(&server, json!({"order": {"events": names.map(message)}}));
    assert_eq!(order(["EGG_ACK", "ABORT"]), Ok(()));
    let miss = order(["ABORT", "RUN"]).unwrap_err();
    assert_has(
        &miss,
        "expected the message Run after the message Abort, but it came only before",
    );
}

#[test]
fn verify_looks_into_the_egg() {
    let (server, _console) = flown();
    let field = |section, key, value| {
        verify(
            &server,
            json!({"eggField": {"section": section, "key": key, "value": value}}),
        )
    };
    assert_eq!(field("Mission", "MAP", "canal"), Ok(()));
    assert_eq!(field("", "pilot", "127.0.0.1"), Ok(()));
    assert_has(
        &field("mission", "map", "dunes").unwrap_err(),
        "but it has [mission] map=canal",
    );
}

only_on!(target_os = "linux", "it reads /proc": verify_does_not_copy_a_long_heading_for_each_field);
#[cfg(target_os = "linux")]
#[test]
fn verify_does_not_copy_a_long_heading_for_each_field() {
    let server = Server::start("");
    let egg = format!("[{}]\n{}", "x".repeat(256), "=\n".repeat(200_000));
    let mut console = server.console(1);
    console.load(egg.as_bytes());
    let peak = || memory_kib(&server.process, "VmHWM");
    let before = peak();
    let miss = verify(&server, json!({"eggField": {"key": "map"}})).unwrap_err();
    assert_has(&miss, "and 199992 more");
    assert!(peak() - before < 16 * 1024, "{before} to {} KiB", peak());
}

#[test]
fn verify_finds_the_unexpected_since_a_cursor_or_the_last_restore() {
    let (server, mut console) = flown();
    let clean = json!({"nothingUnexpected": true});
    assert_eq!(verify(&server, clean.clone()), Ok(()));
    console.send("Resume");
    assert_has(
        &verify(&server, clean.clone()).unwrap_err(),
        "unexpected Resume (in AbortingMission)",
    );
    server.api.ok(
        "CheckService/Verify",
        json!({"expectations": [clean], "afterCursor": server.cursor()}),
    );
    server.ctl("restore").ok();
    assert_eq!(verify(&server, clean), Ok(()));
}

#[test]
fn verify_never_guesses_past_left_out_events() {
    let server = Server::paused("");
    let mut console = server.console(1);
    console.write(&command("Run").repeat(5000));
    console.state();
    let miss = verify(
        &server,
        json!({"count": {"event": message("RUN"), "atMost": 4000}}),
    );
    assert_has(&miss.unwrap_err(), "cannot tell");
    assert_eq!(
        verify(
            &server,
            json!({"count": {"event": message("STOP"), "atMost": 0}})
        ),
        Ok(())
    );
}
