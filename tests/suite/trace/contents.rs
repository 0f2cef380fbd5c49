use super::*;
use crate::support::site::{KEY, give_key};

fn cursor(server: &Server) -> String {
    text(&server.cursor()).to_owned()
}

#[test]
fn it_has_the_journal_each_egg_and_no_secret() {
    let home = new_home();
    std::fs::write(home.path().join("token"), "a-token-for-this-test").unwrap();
    let server = Server::start_in(&home, "--pods 2 --seed 7 --record --token-file token");
    give_key(&server, 1);
    let eggs = [egg(&["10.0.0.1"]), egg(&["10.0.0.2"])];
    for egg in &eggs {
        server.console(1).load(egg);
        server.ctl("reset --pod 1").ok();
    }
    let lease = server.ctl("lease acquire --pod 2").ok();
    let trace = Unpacked::save(&server, "");

    let manifest = trace.manifest();
    assert_eq!(
        (&manifest["formatVersion"], &manifest["seed"]),
        (&json!(2), &json!(7))
    );
    assert_eq!(text(&manifest["dialect"]), server.ctl("dialect show").ok());
    assert_eq!(manifest["endPods"][0]["provisioning"]["provisioned"], true);
    let mut own = trace.events();
    own.retain(|event| event["pod"] == 1);
    assert_eq!(own, server.events(1, "")[..own.len()]);
    assert_eq!(
        own.iter()
            .filter(|it| it["kind"] == "EVENT_KIND_EGG")
            .count(),
        2
    );
    let saved = items(&manifest["eggs"])
        .iter()
        .map(|it| &trace.0[text(&it["file"])]);
    assert!(saved.eq(&eggs));
    let passphrase = server.pod(2)["provisioning"]["passphrase"].take();
    for secret in [
        text(&passphrase),
        lease.trim(),
        "a-token-for",
        &hex::encode(KEY),
    ] {
        assert!(!trace.has(secret.as_bytes()), "{secret}");
    }
    assert!(!trace.has(&KEY));

    assert_eq!(
        offline(home.path(), "log t.zip --pod 1 --kind egg,state --hex").ok(),
        server.ctl("log --pod 1 --kind egg,state --hex").ok()
    );
    assert_has(
        &offline(home.path(), "log t.zip --pod 3").fails(2),
        "no pod 3; it has 1, 2",
    );
}

#[test]
fn after_a_cursor_it_starts_with_the_chosen_pods_as_they_were_then() {
    let server = Server::paused("--pods 3");
    server
        .ctl("fault add --pod 2 hang --in loading-mission")
        .ok();
    server.ctl("set --pod 2 --game bt").ok();
    let mut console = server.console(2);
    console.load(&egg(&["10.0.0.1"]));
    let (then, after) = (server.pod(2), cursor(&server));
    server.ctl("restore --all").ok();
    server.ctl("remove --pod 2").ok();

    let trace = Unpacked::save(&server, &format!("--pod 2 --after {after}"));
    let manifest = trace.manifest();
    assert_eq!(
        (items(&manifest["startPods"]).len(), &manifest["endPods"]),
        (1, &json!([]))
    );
    for field in [
        "state",
        "hung",
        "faults",
        "settings",
        "egg",
        "clock",
        "launcher",
        "stateTime",
    ] {
        assert_eq!(manifest["startPods"][0][field], then[field], "{field}");
    }
    assert_eq!(
        manifest["eggs"],
        json!([{"pod": 2, "cursor": "", "file": "eggs/1.egg"}])
    );
    assert!(trace.events().iter().all(|event| event["pod"] == 2));
    let log = offline(server.home.path(), &format!("log t.zip --after {after}")).ok();
    assert_eq!(log.lines().count(), trace.events().len());
    assert!(!trace.0.contains_key("traffic.pcapng"));
    assert_has(
        &offline(server.home.path(), "decode t.zip").fails(1),
        "start the server with --record",
    );
}

#[test]
fn what_the_server_has_dropped_is_marked_and_a_quiet_pod_loses_nothing() {
    let config = "[limits]\njournal = '48KiB'\negg-history = '4KiB'\nrecording = '32KiB'";
    let server = Server::configured("--pods 2 --record --no-manage", config);
    server
        .ctl("fault add --pod 1 ignore --message suspend")
        .ok();
    server.console(2).query();
    let mut console = server.console(1);
    let address = server.address(1, "munga").ip().to_string();
    for round in 0..80 {
        // The missions are sound, since one with a breach would keep its events and its egg.
        console.query();
        let mut bytes = egg(&[&address]);
        bytes.extend(format!("round={round}\0").bytes());
        console.load(&bytes);
        server
            .api
            .ok("PowerService/ResetGame", json!({"pods": {"numbers": [1]}}));
    }
    let warnings = server.ctl("trace save t.zip").stderr;
    for limit in ["journal", "egg-history", "recording"] {
        assert_has(&warnings, &format!("of pod 1 (limits.{limit})"));
    }
    let trace = Unpacked::of(&server.path("t.zip"));
    assert_eq!(
        trace.gaps(),
        ["1 KIND_EVENTS", "1 KIND_EGGS", "1 KIND_TRAFFIC"]
    );
    // Its events are long gone.
    assert_eq!(
        trace.manifest()["startPods"][0]["faults"],
        server.pod(1)["faults"]
    );
    assert!(trace.has(b"the start of this connection is gone"));
    assert!(trace.size("traffic.pcapng") < 32 << 10);
}

#[test]
fn broken_rules_are_in_it_and_a_waiting_pod_is_stranded_only_once_the_run_is_over() {
    let server = Server::paused("--pods 2");
    let addresses = [1, 2].map(|pod| server.address(pod, "munga").ip().to_string());
    let mut consoles = [1, 2].map(|pod| server.console(pod));
    assert!(consoles.iter_mut().all(|it| it.state() == "WaitingForEgg"));
    consoles
        .iter_mut()
        .for_each(|it| it.load(&egg(&[&addresses[0], &addresses[1]])));
    server.advance(1, "5s");
    consoles[0].query();
    consoles[0].send("Run");
    assert_eq!(Unpacked::save(&server, "").rules(), ["1 launch-barrier"]);
    assert_eq!(
        Unpacked::save(&server, "--failure timeout").rules(),
        ["2 none-stranded", "1 launch-barrier"]
    );
    server.ctl("verify --pod 1 --checked-within 1ns").fails(3);
    assert_eq!(
        Unpacked::save(&server, "").rules(),
        ["1 checked-within", "1 launch-barrier"]
    );
}

#[test]
fn events_are_listed_by_text_and_up_to_a_cursor() {
    let server = Server::start("");
    server.console(1).send("Abort");
    let until = cursor(&server);
    server.console(1).send("Abort");
    let count =
        |request| items(&server.api.ok("JournalService/ListEvents", request)["events"]).len();
    assert_eq!(count(json!({"text": "ABORT"})), 2);
    assert_eq!(
        count(json!({"text": "frame received", "untilCursor": until})),
        1
    );
}
