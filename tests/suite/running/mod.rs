//! Metrics, logs, and the start and end of a server.

#[cfg(target_os = "linux")]
mod open;
mod ready_file;
mod settings;
#[cfg(target_os = "linux")]
mod slow_refusal;
mod users_files;

use std::fs;

use crate::security::http::get;
use crate::support::*;

only_on!(target_os = "linux", "it stands in for xdg-open": open);
only_on!(target_os = "linux", "it reads /proc": slow_refusal);

fn metric(server: &Server, name: &str) -> u64 {
    let text = get(server, "/metrics", "");
    let value = text
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    let value = value.unwrap_or_else(|| panic!("{name} is not in:\n{text}"));
    value.parse().unwrap()
}

/// Ends an ephemeral server as its suite's end does, so that it writes out its log.
fn finish(server: &mut Server) {
    drop(server.process.stdin.take());
    let status = eventually("the exit", || server.process.try_wait().unwrap());
    assert!(status.success(), "{status}");
}

#[test]
fn metrics_follow_the_pods() {
    let server = Server::paused("--pods 4");
    let events = metric(&server, "vpod_events_total");
    let mut console = server.console(1);
    console.load(&egg(&[]));
    server.ctl("power-off --pod 2").ok();
    server.ctl("lease acquire --pod 4").ok();
    for (name, value) in [
        (r#"vpod_pods{power="on"}"#, 3),
        (r#"vpod_pods{power="off"}"#, 1),
        (r#"vpod_running_games{state="waiting-for-egg"}"#, 2),
        (r#"vpod_running_games{state="loading-mission"}"#, 1),
        (r#"vpod_running_games{state="running-mission"}"#, 0),
        ("vpod_munga_connections", 1),
        ("vpod_leases", 1),
        ("vpod_lease_waiters", 0),
    ] {
        assert_eq!(metric(&server, name), value, "{name}");
    }
    assert!(metric(&server, "vpod_events_total") > events);
}

#[test]
fn metrics_are_open_metrics_and_each_is_in_the_manual() {
    let text = get(&Server::start(""), "/metrics", "");
    assert_has(&text, "content-type: application/openmetrics-text");
    assert!(text.ends_with("# EOF\n"), "{text}");
    let samples = Vec::from_iter(text.lines().filter(|line| line.starts_with("vpod_")));
    assert!(!samples.is_empty(), "{text}");
    for sample in samples {
        let name = sample.split(['{', ' ']).next().unwrap();
        assert_has(
            include_str!("../../../docs/reference/server.md"),
            &format!("`{name}"),
        );
    }
}

#[test]
fn a_json_log_has_one_object_a_line_from_start_to_end() {
    let mut server = Server::start("--log-format json --log-level debug --log-file log");
    server.ctl("power-off").ok();
    finish(&mut server);
    let log = fs::read_to_string(server.path("log")).unwrap();
    let lines = log.lines().map(|line| serde_json::from_str(line).unwrap());
    let lines: Vec<Value> = lines.collect();
    for line in &lines {
        let time = line["timestamp"].as_str().unwrap();
        time.parse::<jiff::Timestamp>().unwrap();
    }
    let ready = lines.iter().find(|line| line["message"] == "ready");
    assert_eq!(ready.unwrap()["listen"], server.listen());
    let is_event = |line: &Value| line["level"] == "DEBUG" && line["pod"] == 1;
    assert!(lines.iter().any(is_event), "{log}");
    assert_has(&log, "stopping, on the end of standard input");
}

#[test]
fn a_log_file_is_appended_to_and_has_no_events_or_colour_by_default() {
    let home = new_home();
    for _ in 0..2 {
        let mut server = Server::start_in(&home, "--log-file log");
        server.ctl("power-off").ok();
        finish(&mut server);
    }
    let log = fs::read_to_string(home.path().join("log")).unwrap();
    assert_eq!(log.matches("INFO ready").count(), 2, "{log}");
    assert!(!log.contains("DEBUG") && !log.contains('\x1b'), "{log}");
}

#[test]
fn a_failure_to_start_reaches_the_log_file() {
    let first = Server::start("--data-dir data");
    let flags = "--ephemeral --free-addresses --data-dir data --log-file log";
    run(program(SERVER, first.home.path()).args(flags.split(' '))).fails(1);
    let log = fs::read_to_string(first.path("log")).unwrap();
    assert_has(&log, "another vpod-server is using the data folder");
}

#[test]
fn a_log_that_nobody_reads_stalls_no_pod() {
    use std::process::Stdio;

    let home = new_home();
    let flags = "--ephemeral --free-addresses --log-level debug --ready-file ready";
    let mut command = program(SERVER, home.path());
    command.args(flags.split(' ')).stdin(Stdio::piped());
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut process = command.spawn().unwrap();
    let ready = eventually("the ready file", || {
        fs::read(home.path().join("ready")).ok()
    });
    let ready: Value = serde_json::from_slice(&ready).unwrap();
    let address = format!("{}:1501", ready["pods"][0]["address"].as_str().unwrap());
    let mut console = Console::connect(address.parse().unwrap());
    // More lines than the pipe and the log's queue hold together.
    for _ in 0..8000 {
        assert_eq!(console.send("Run"), "WaitingForEgg");
    }
    drop(process.stdin.take());
    assert!(eventually("the exit", || process.try_wait().unwrap()).success());
}

only_on!(unix, "it needs signals": a_signal_ends_the_server_cleanly_despite_stuck_peers);
#[cfg(unix)]
#[test]
fn a_signal_ends_the_server_cleanly_despite_stuck_peers() {
    use rustix::process::{Pid, Signal, kill_process};

    use crate::security::http::send;

    for (signal, name) in [(Signal::TERM, "SIGTERM"), (Signal::INT, "SIGINT")] {
        // No deadline of a peer may be what lets the server go.
        let mut server = Server::configured("", "limits.handshake-timeout = '1h'");
        let address = server.address(1, "munga");
        let _peers = (send(&server, b""), send(&server, b"PRI"), server.console(1));
        let watch = server.api.stream("JournalService/Watch", json!({}));
        let mut watch = watch.unwrap();

        kill_process(Pid::from_child(&server.process), signal).unwrap();
        let farewell = eventually("the end of the watch", || watch.read().err());
        assert_eq!(reason_of(&farewell), "SERVER_STOPPING");
        let status = eventually("the exit", || server.process.try_wait().unwrap());
        assert!(status.success(), "{status}");
        assert_has(&server.output(), &format!("stopping, on {name}"));
        assert!(refuses(address));
        assert!(!fs::exists(server.ready["dataDir"].as_str().unwrap()).unwrap());
    }
}

/// The tests may run under `nohup` themselves, so GNU env sets how the server finds SIGHUP.
#[cfg(target_os = "linux")]
fn after_sighup(handling: &str) -> Server {
    use rustix::process::{Pid, Signal, kill_process};

    let home = new_home();
    let mut command = program("env", home.path());
    command.args([handling, SERVER, "--ephemeral", "--free-addresses"]);
    let server = Server::launch(&home, &mut command);
    kill_process(Pid::from_child(&server.process), Signal::HUP).unwrap();
    server
}

only_on!(target_os = "linux", "it needs signals": sighup_ends_the_server_cleanly);
#[cfg(target_os = "linux")]
#[test]
fn sighup_ends_the_server_cleanly() {
    let mut server = after_sighup("--default-signal=HUP");
    let status = eventually("the exit", || server.process.try_wait().unwrap());
    assert!(status.success(), "{status}");
    assert_has(&server.output(), "stopping, on SIGHUP");
    assert!(!fs::exists(server.ready["dataDir"].as_str().unwrap()).unwrap());
    let left = fs::read_dir(server.home.path()).unwrap();
    let left = Vec::from_iter(left.map(|entry| entry.unwrap().file_name()));
    let is_ready_file = |name: &std::ffi::OsString| name.to_string_lossy().starts_with("ready");
    assert!(!left.iter().any(is_ready_file), "{left:?}");
}

only_on!(target_os = "linux", "it needs signals": sighup_stays_ignored_as_under_nohup);
#[cfg(target_os = "linux")]
#[test]
fn sighup_stays_ignored_as_under_nohup() {
    let mut server = after_sighup("--ignore-signal=HUP");
    assert_eq!(server.console(1).state(), "WaitingForEgg");
    finish(&mut server);
    assert_has(&server.output(), "stopping, on the end of standard input");
}

only_on!(target_os = "linux", "it reads /proc": provisioning_a_fleet_takes_a_few_dozen_threads_and_gives_them_back);
#[cfg(target_os = "linux")]
#[test]
fn provisioning_a_fleet_takes_a_few_dozen_threads_and_gives_them_back() {
    let server = Server::start("--pods 300 --threads 1");
    let threads = || memory_kib(&server.process, "Threads");
    let mut most = 0;
    let mut provision = server.ctl_command("provision --all");
    let mut provision = provision
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    let status = eventually("the end of provisioning", || {
        most = most.max(threads());
        provision.try_wait().unwrap()
    });
    assert!(status.success(), "{status}");
    assert!(most <= 48, "{most} threads");
    eventually("idle threads to end", || (threads() <= 8).then_some(()));
}

only_on!(target_os = "linux", "it needs signals": a_command_under_a_lease_keeps_ignoring_sighup_as_under_nohup);
#[cfg(target_os = "linux")]
#[test]
fn a_command_under_a_lease_keeps_ignoring_sighup_as_under_nohup() {
    let server = Server::start("");
    let mut command = program("env", server.home.path());
    command.args(["--ignore-signal=HUP", VPODCTL, "--server", server.listen()]);
    command.args("--timeout 60s lease run --pod 1 -- sh -c".split(' '));
    let said = run(command.arg("kill -HUP $PPID $$; echo still here")).ok();
    assert_eq!(said, "still here\n");
}
