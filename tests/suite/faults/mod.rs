//! Every fault, as a peer sees it on a real socket. A delay is checked only from below, which no
//! busy machine can break.

mod moments;
mod together;

use std::io::{ErrorKind, Read};
use std::net::{Ipv4Addr, Shutdown, TcpStream, UdpSocket};
use std::time::{Duration, Instant};

use crate::support::*;

const KEY: &str = "1111111111111111111111111111111111111111111111111111111111111111";

fn add(server: &Server, fault: Value) -> Value {
    server
        .api
        .ok("FaultService/AddFault", json!({"fault": fault}))["fault"]["id"]
        .take()
}

fn clear(server: &Server) {
    server.api.ok("FaultService/ClearFaults", json!({}));
}

/// A paused pod, with a console that connected before the fault came.
fn with_fault(fault: Value) -> (Server, Console) {
    let server = Server::paused("");
    let mut console = server.console(1);
    console.state();
    add(&server, fault);
    (server, console)
}

fn provisioned() -> Server {
    let server = Server::start("");
    server.ctl(&format!("provision --key {KEY}")).ok();
    server
}

#[track_caller]
fn takes_at_least(millis: u64, act: impl FnOnce()) {
    let start = Instant::now();
    act();
    assert!(
        start.elapsed() >= Duration::from_millis(millis),
        "{:?}",
        start.elapsed()
    );
}

fn has_nothing_to_read(console: &Console) -> bool {
    console.0.set_nonblocking(true).unwrap();
    let peeked = console.0.peek(&mut [0]);
    console.0.set_nonblocking(false).unwrap();
    peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

#[test]
fn latency_bandwidth_slices_and_a_timed_stall_delay_a_reply_and_keep_it_whole() {
    for fault in [
        json!({"latency": {"delay": "0.08s", "jitter": "0.02s"}}),
        json!({"latency": {"delay": "0.08s"}, "direction": "DIRECTION_TO_POD"}),
        json!({"bandwidth": {"bytesPerSecond": 900}}),
        json!({"slice": {"sizeBytes": 8, "gap": "0.02s"}}),
        json!({"stall": {"duration": "0.04s"}}),
    ] {
        let (server, mut console) = with_fault(fault);
        takes_at_least(79, || assert_eq!(console.state(), "WaitingForEgg"));
        assert_has(&server.log(1, "FAULT"), "fault 1 fired");
    }
}

#[test]
fn a_slice_arrives_alone() {
    let (server, mut console) = with_fault(json!({"slice": {"sizeBytes": 3, "gap": "3600s"}}));
    console.write(&command("StateQuery"));
    let arrived = uninterrupted(|| console.0.read(&mut [0; 64]));
    assert_eq!(arrived.unwrap(), 3);
    clear(&server);
    console.read(37);
}

#[test]
fn faults_come_and_go_at_once_while_a_peer_is_blocked() {
    let (server, mut console) = with_fault(json!({"stall": {}}));
    console.write(&command("StateQuery"));
    server.wait_for_log(1, "fired: stall");
    let other = add(&server, json!({"dropEggAck": {}}));
    server
        .api
        .ok("FaultService/RemoveFault", json!({"id": other}));
    server.api.refused(
        "FaultService/RemoveFault",
        json!({"id": other}),
        "FAULT_NOT_FOUND",
    );
    assert!(has_nothing_to_read(&console));
    clear(&server);
    assert_eq!(console.read_report().state, "WaitingForEgg");
}

#[test]
fn reset_resets_the_connection() {
    let (_server, mut console) = with_fault(json!({"resetConnection": {}}));
    console.write(&command("StateQuery"));
    assert_eq!(
        console.0.read_exact(&mut [0]).unwrap_err().kind(),
        ErrorKind::ConnectionReset
    );
}

#[test]
fn close_after_lets_just_so_many_bytes_through() {
    let (_server, mut console) = with_fault(json!({"closeAfter": {"sizeBytes": 50}}));
    console.state();
    console.write(&command("StateQuery"));
    console.read(10);
    console.expect_close();

    let (server, mut console) =
        with_fault(json!({"closeAfter": {"sizeBytes": 1500}, "direction": "DIRECTION_TO_POD"}));
    console.write(&egg_frames(&egg(&[])).concat());
    console.expect_close();
    assert_has(&server.log(1, "EGG"), "half egg dropped");
}

#[test]
fn a_slow_close_keeps_the_pods_end_open() {
    let (_server, mut console) = with_fault(json!({"slowClose": {"delay": "0.08s"}}));
    takes_at_least(80, || {
        console.0.shutdown(Shutdown::Write).unwrap();
        console.expect_close();
    });
}

only_on!(unix, "on Windows the port stays open, and resets": refuse_closes_the_port_and_spares_open_connections);

#[cfg(unix)]
#[test]
fn refuse_closes_the_port_and_spares_open_connections() {
    let (server, mut console) = with_fault(json!({"refuse": {}}));
    let address = server.address(1, "munga");
    assert!(refuses(address));
    assert_eq!(console.state(), "WaitingForEgg");
    server.ctl("power-off").ok();
    server.ctl("power-on").ok();
    assert!(refuses(address) && server.pod(1)["gameRunning"] == true);
    clear(&server);
    assert_eq!(server.console(1).state(), "WaitingForEgg");
}

#[test]
fn refuse_with_a_trigger_turns_away_the_chosen_connections() {
    let (server, _console) = with_fault(json!({"refuse": {}, "trigger": {"skip": 1, "times": 1}}));
    server.console(1).state();
    // The reset may come before the connect has returned.
    if let Ok(stream) = TcpStream::connect(server.address(1, "munga")) {
        Console(stream).expect_close();
    }
    assert_eq!(server.console(1).state(), "WaitingForEgg");
    assert_eq!(server.pod(1)["faults"][0]["fireCount"], 1);
}

#[test]
fn corrupt_flips_one_bit() {
    let (_server, mut console) =
        with_fault(json!({"corrupt": {"offset": 28}, "trigger": {"times": 1}}));
    assert_eq!((console.query().host_id ^ 1).count_ones(), 1);
    assert_eq!(console.query().host_id, 1);
}

#[test]
fn a_link_fault_meets_only_its_own_link() {
    let server = Server::start("");
    add(
        &server,
        json!({"closeAfter": {"sizeBytes": 5}, "link": "LINK_PROVISIONING"}),
    );
    let mut exchange = Console::connect(server.address(1, "provisioning"));
    exchange.read(5);
    exchange.expect_close();

    server.ctl(&format!("provision --key {KEY}")).ok();
    server.ctl(&format!("console volume --key {KEY}")).ok();
    add(
        &server,
        json!({"resetConnection": {}, "link": "LINK_LAUNCHER"}),
    );
    assert_ne!(
        server.ctl(&format!("console volume --key {KEY}")).code,
        Some(0)
    );
    assert_has(&server.log(1, "CONNECTION"), "by a reset-connection fault");
    assert_eq!(server.console(1).state(), "WaitingForEgg");
}

#[test]
fn a_hang_holds_until_stop_abort_or_its_removal() {
    let (server, mut console) =
        with_fault(json!({"hang": {"state": "MISSION_STATE_LOADING_MISSION"}}));
    server.ctl("set --watchdog off").ok();
    for way_out in ["Stop", "Abort", ""] {
        console.load(b"x");
        server.advance(1, "60s");
        assert_eq!(
            (console.state(), &server.pod(1)["hung"]),
            ("LoadingMission", &json!(true))
        );
        match way_out {
            "" => clear(&server),
            command => drop(console.send(command)),
        }
        server.advance(1, "1s");
        assert_eq!(
            console.state(),
            if way_out.is_empty() {
                "WaitingForLaunch"
            } else {
                "WaitingForEgg"
            }
        );
    }

    add(
        &server,
        json!({"hang": {"state": "MISSION_STATE_WAITING_FOR_LAUNCH"}}),
    );
    add(
        &server,
        json!({"hang": {"state": "MISSION_STATE_ABORTING_MISSION"}}),
    );
    assert_eq!(console.send("Run"), "WaitingForLaunch");
    console.send("Abort");
    server.advance(1, "60s");
    assert_eq!(console.send("Abort"), "AbortingMission");
    server.advance(1, "0.5s");
    assert_eq!(console.state(), "WaitingForEgg");
}

#[test]
fn a_crash_drops_the_console_and_the_watchdog_restarts_the_game() {
    let (server, mut console) =
        with_fault(json!({"crash": {"state": "MISSION_STATE_WAITING_FOR_LAUNCH"}}));
    console.load(b"x");
    server.advance(1, "1s");
    console.expect_close();
    assert!(refuses(server.address(1, "munga")));
    server.advance(1, "2s");
    assert_eq!(server.console(1).state(), "WaitingForEgg");
}

#[test]
fn a_crash_on_loading_comes_before_the_acknowledgement_leaves() {
    let (_server, mut console) =
        with_fault(json!({"crash": {"state": "MISSION_STATE_LOADING_MISSION"}}));
    console.write(&egg_frames(b"x").concat());
    console.expect_close();
}

#[test]
fn an_ignored_message_changes_nothing() {
    let (_server, mut console) =
        with_fault(json!({"ignore": {"message": "MUNGA_MESSAGE_ABORT"}, "trigger": {"times": 1}}));
    console.load(b"x");
    assert_eq!(
        [console.send("Abort"), console.send("Abort")],
        ["LoadingMission", "AbortingMission"]
    );

    let (_server, mut console) =
        with_fault(json!({"ignore": {"message": "MUNGA_MESSAGE_STATE_QUERY"}}));
    console.write(&command("StateQuery"));
    console.load(b"x");
}

#[test]
fn an_egg_ack_is_dropped_or_delayed_on_the_pods_clock() {
    let (_server, mut console) = with_fault(json!({"dropEggAck": {}}));
    console.write(&egg_frames(b"x").concat());
    assert_eq!(console.state(), "LoadingMission");

    let (server, mut console) = with_fault(json!({"delayEggAck": {"delay": "5s"}}));
    console.write(&egg_frames(b"x").concat());
    console.state();
    server.advance(1, "4.999s");
    assert_eq!(console.state(), "WaitingForLaunch");
    server.advance(1, "0.001s");
    console.expect("EggAck");
}

#[test]
fn a_misreport_lies_on_the_wire_and_not_in_the_status() {
    let lie =
        json!({"state": "MISSION_STATE_RUNNING_MISSION", "game": "GAME_BATTLETECH", "hostId": 9});
    let (server, mut console) = with_fault(json!({"misreport": lie}));
    let report = console.query();
    assert_eq!(
        (report.state, report.game, report.host_id),
        ("RunningMission", 1, 9)
    );
    assert_eq!(server.pod(1)["state"], "MISSION_STATE_WAITING_FOR_EGG");
}

#[test]
fn a_failed_call_gets_its_error_and_does_nothing() {
    let server = provisioned();
    add(
        &server,
        json!({"failCall": {"method": "set-volume", "error": "no sound card"}}),
    );
    assert_has(
        &server
            .ctl(&format!("console volume --key {KEY} 0.5"))
            .fails(1),
        "no sound card",
    );
    assert_eq!(server.pod(1)["launcher"]["volume"], 1.0);
}

#[test]
fn an_install_fails_or_stalls_at_its_percentage() {
    let server = provisioned();
    let mut package = zip::ZipWriter::new(std::fs::File::create(server.path("p.zip")).unwrap());
    package
        .start_file("Demo/demo.exe", zip::write::SimpleFileOptions::default())
        .unwrap();
    std::io::Write::write_all(&mut package, b"demo").unwrap();
    package.finish().unwrap();
    let install = format!("console install --key {KEY} p.zip");
    let latest = || {
        items(&server.pod(1)["launcher"]["installs"])
            .last()
            .cloned()
            .unwrap_or_default()
    };
    let product =
        std::path::Path::new(server.pod(1)["launcher"]["gamesRoot"].as_str().unwrap()).join("Demo");

    for percent in [0, 20, 70, 95] {
        add(
            &server,
            json!({"failInstall": {"percent": percent}, "trigger": {"times": 1}}),
        );
        assert_has(&server.ctl(&install).fails(1), "injected fault");
        assert_eq!(latest()["percent"], percent);
        assert!(!product.exists());
    }
    add(&server, json!({"stallInstall": {"percent": 60}}));
    std::thread::scope(|scope| {
        let installing = scope.spawn(|| server.ctl(&install).ok());
        server.wait_for_log(1, "fired: stall installs");
        assert_eq!(
            (&latest()["percent"], product.exists()),
            (&json!(60), false)
        );
        clear(&server);
        installing.join().unwrap();
    });
    assert!(product.exists());
}

#[test]
fn lost_beacons_are_not_sent() {
    let listener = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    listener.set_read_timeout(Some(PATIENCE)).unwrap();
    let port = listener.local_addr().unwrap().port();
    let server = Server::paused(&format!(
        "--powered-off --beacon-to 127.0.0.1 --beacon-port {port}"
    ));
    add(&server, json!({"loseBeacons": {}, "trigger": {"times": 2}}));
    server.ctl("power-on").ok();
    server.advance(1, "2s");
    // Only a beacon from after this has the new request ID.
    server.ctl("reprovision").ok();
    let mut beacon = [0; 14];
    uninterrupted(|| listener.recv(&mut beacon)).unwrap();
    assert_eq!(
        server.pod(1)["provisioning"]["requestId"],
        str::from_utf8(&beacon[10..]).unwrap()
    );
    assert_eq!(server.pod(1)["faults"][0]["fireCount"], 2);
}

#[test]
fn a_slow_boot_stays_dark_for_its_time() {
    let server = Server::paused("--powered-off");
    add(&server, json!({"slowBoot": {"delay": "30s"}}));
    server.ctl("power-on").ok();
    server.advance(1, "29.999s");
    assert!(refuses(server.address(1, "munga")) && server.pod(1)["power"] == "POWER_BOOTING");
    server.advance(1, "0.001s");
    assert_eq!(server.console(1).state(), "WaitingForEgg");
}

#[test]
fn the_same_seed_gives_the_same_faults_in_each_run_and_after_each_restore() {
    let lies = |server: &Server| {
        add(
            server,
            json!({"misreport": {"hostId": 0}, "trigger": {"probability": 0.5}}),
        );
        let mut console = server.console(1);
        let answers: Vec<u32> = (0..64).map(|_| console.query().host_id).collect();
        server.ctl("restore").ok();
        answers
    };
    let server = Server::start("--seed 7");
    let first = lies(&server);
    assert!(first.contains(&0) && first.contains(&1));
    assert_eq!(lies(&server), first);
    assert_eq!(lies(&Server::start("--seed 7")), first);
    assert_ne!(lies(&Server::start("--seed 8")), first);
}

#[test]
fn an_impossible_fault_is_refused_by_its_field_and_a_pod_has_a_limit() {
    let server = Server::start("");
    for (fault, field) in [
        (json!({}), "effect"),
        (json!({"hang": {}}), "hang.state"),
        (json!({"latency": {"delay": "-1s"}}), "latency.delay"),
        (json!({"bandwidth": {}}), "bandwidth.bytes_per_second"),
        (
            json!({"failInstall": {"percent": 96}}),
            "fail_install.percent",
        ),
        (json!({"failCall": {"method": "Lunch"}}), "fail_call.method"),
        (
            json!({"ignore": {"message": "MUNGA_MESSAGE_EGG_ACK"}}),
            "ignore.message",
        ),
        (json!({"misreport": {}}), "misreport"),
        (json!({"dropEggAck": {}, "link": "LINK_LAUNCHER"}), "link"),
        (
            json!({"resetConnection": {}, "trigger": {"probability": 1.5}}),
            "trigger.probability",
        ),
        (
            json!({"resetConnection": {}, "trigger": {"times": 0}}),
            "trigger.times",
        ),
    ] {
        let refusal = server.api.refused(
            "FaultService/AddFault",
            json!({"fault": fault}),
            "INVALID_FIELD",
        );
        assert!(
            refusal.starts_with(&format!("fault.{field}: ")),
            "{refusal}"
        );
    }
    assert_eq!(server.pod(1)["faults"], json!([]));
    (0..64).for_each(|_| drop(add(&server, json!({"dropEggAck": {}}))));
    let one_more = json!({"fault": {"dropEggAck": {}}});
    assert_has(
        &server
            .api
            .refused("FaultService/AddFault", one_more, "LIMIT_REACHED"),
        "limits.faults",
    );
}
