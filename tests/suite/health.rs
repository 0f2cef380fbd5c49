//! The console's health: a freeze, a lost launcher, leaked connections and a storm are found, and a
//! sound console is not accused.

use std::thread::{scope, sleep};
use std::time::Duration;

use crate::support::site::managed;
use crate::support::*;

/// The pace of these tests' consoles.
const INTERVAL: Duration = Duration::from_millis(40);
/// This is long enough that a busy machine does not make a console miss it.
const LIMIT_SECONDS: f64 = 3.0;
const POLLED: &str = "--polled-within 3s";

fn health(server: &Server, pod: u32, link: &str) -> Value {
    let links = server.pod(pod)["health"].take();
    let found = items(&links).iter().find(|it| it["link"] == link);
    found.cloned().unwrap_or_default()
}

fn munga(server: &Server, pod: u32) -> Value {
    health(server, pod, "LINK_MUNGA")
}

fn is_past_limit(health: &Value) -> bool {
    let seconds = text(&health["sinceLastPoll"]).trim_end_matches('s');
    seconds.parse::<f64>().unwrap() > LIMIT_SECONDS + 0.1
}

fn await_limit(server: &Server, pod: u32) {
    eventually("a long silence", || {
        is_past_limit(&munga(server, pod)).then_some(())
    });
}

/// Polls on a timer, at least ten times, until `is_done`.
fn poll_until(mut poll: impl FnMut(), mut is_done: impl FnMut() -> bool) {
    eventually("the polls to have their effect", || {
        for _ in 0..10 {
            sleep(INTERVAL);
            poll();
        }
        is_done().then_some(())
    });
}

fn steady_console(server: &Server, pod: u32) -> Console {
    let mut console = server.console(pod);
    let has_habit = || munga(server, pod)["usualInterval"].is_string();
    poll_until(|| _ = console.state(), has_habit);
    console
}

fn await_connections(server: &Server, count: u32) {
    eventually("the connections", || {
        (server.pod(1)["mungaConnectionCount"] == count).then_some(())
    });
}

#[track_caller]
fn holds(server: &Server, check: &str) {
    server.ctl(&format!("verify {check}")).ok();
}

#[track_caller]
fn misses(server: &Server, check: &str) -> String {
    server.ctl(&format!("verify {check}")).fails(3)
}

fn after_now(server: &Server, check: &str) -> String {
    format!("{check} --after {}", text(&server.cursor()))
}

#[test]
fn a_freeze_is_shown_logged_and_found_and_a_fresh_cursor_lies_after_it() {
    let server = Server::start("");
    let mut console = steady_console(&server, 1);
    holds(&server, POLLED);
    await_limit(&server, 1);
    assert_eq!(munga(&server, 1)["silent"], true);
    let status = server.ctl("status").ok();
    assert_has(&status, "console silent on the Munga link");
    assert_has(&status, "1 connection now, 1 at most");
    let miss = misses(&server, &after_now(&server, POLLED));
    assert_has(&miss, "the Munga link has been silent for the last");

    console.state();
    holds(&server, &after_now(&server, POLLED));
    assert_has(&server.log(1, "NOTICE"), "the console is back after");
    assert_has(&misses(&server, POLLED), "the Munga link was silent for");

    server.ctl("restore").ok();
    assert_eq!(server.pod(1)["health"], json!([]));
    server.console(1).state();
    holds(&server, POLLED);
}

#[test]
fn a_lost_launcher_is_found_while_the_console_polls_the_game() {
    let server = Server::start("");
    let launcher_health = || health(&server, 1, "LINK_LAUNCHER");
    let mut launcher = managed(&server, 1);
    let has_habit = || launcher_health()["usualInterval"].is_string();
    poll_until(|| _ = launcher.get("GetVolume"), has_habit);
    drop(launcher);
    let mut console = server.console(1);
    poll_until(|| _ = console.state(), || is_past_limit(&launcher_health()));
    let miss = misses(&server, POLLED);
    assert_has(&miss, "the launcher link has been silent");
    assert!(!miss.contains("Munga"), "{miss}");

    let mut launcher = managed(&server, 1);
    launcher.get("GetVolume");
    console.state();
    holds(&server, &after_now(&server, POLLED));
    assert_has(&misses(&server, POLLED), "the launcher link was silent");
}

#[test]
fn a_closed_console_is_no_alarm_but_one_that_left_a_single_pod_is() {
    let server = Server::start("--pods 2");
    let mut left = server.console(1);
    let mut kept = server.console(2);
    let has_habits =
        || [1, 2].map(|pod| munga(&server, pod)["usualInterval"].is_string()) == [true; 2];
    poll_until(|| _ = (kept.state(), left.state()), has_habits);
    drop(left);
    let is_noted = || {
        server
            .ctl("status")
            .ok()
            .contains("console has dropped the Munga link")
    };
    poll_until(|| _ = kept.state(), is_noted);

    drop(kept);
    eventually("no alarm", || (!is_noted()).then_some(()));
    assert_has(&server.ctl("status --full").ok(), "Munga: last poll");
    misses(&server, &format!("--pod 1 {POLLED}"));
}

#[test]
fn leaked_connections_count_in_each_span_in_which_they_were_open() {
    let server = Server::start("");
    let leaked = Vec::from_iter((0..5).map(|_| server.console(1)));
    await_connections(&server, 5);
    holds(&server, "--max-connections 5");
    let while_open = after_now(&server, "--max-connections 4");
    assert_has(&misses(&server, &while_open), "Munga port has 5 open now");

    drop(leaked);
    await_connections(&server, 0);
    let fresh = after_now(&server, "--max-connections 1");
    server.console(1).state();
    holds(&server, &fresh);
    assert_has(&misses(&server, &while_open), "Munga port had 5 open");
    assert_eq!(munga(&server, 1)["maxConnectionCount"], 5);
}

#[test]
fn a_connection_that_the_console_closed_does_not_count_though_a_fault_hides_the_close() {
    for fault in ["", "stall", "slow-close --delay 1h", "latency --delay 1h"] {
        let server = Server::start("");
        if !fault.is_empty() {
            server.ctl(&format!("fault add {fault}")).ok();
        }
        for _ in 0..10 {
            let mut console = server.console(1);
            console.write(&command("StateQuery"));
            // A child process that another test is starting may hold a copy of the socket.
            let _ = console.0.shutdown(std::net::Shutdown::Both);
        }
        holds(&server, "--max-connections 1");
        assert_eq!(munga(&server, 1)["maxConnectionCount"], 1, "{fault}");
    }
}

#[test]
fn latency_does_not_hide_a_console_that_has_gone_silent() {
    let server = Server::start("");
    server.ctl("fault add latency --delay 20ms").ok();
    let _console = steady_console(&server, 1);
    eventually("the silence", || {
        (munga(&server, 1)["silent"] == true).then_some(())
    });
}

#[test]
fn a_storm_is_found_and_a_cursor_after_it_passes() {
    let server = Server::start("");
    let mut console = server.console(1);
    console.state();
    let before = after_now(&server, "--max-rate 50");
    holds(&server, &before);
    console.write(&command("StateQuery").repeat(500));
    for _ in 0..500 {
        console.read_report();
    }
    assert_has(&misses(&server, &before), "the Munga link had");

    // Polls are no events, so it is the new connection that moves the cursor past them.
    server.console(1).state();
    let fresh = after_now(&server, "--max-rate 50");
    console.state();
    holds(&server, &fresh);
    misses(&server, "--max-rate 50");
}

#[test]
fn connects_that_a_fault_turns_away_count_in_the_rate() {
    let server = Server::start("");
    server.ctl("fault add refuse --times 1000").ok();
    for _ in 0..60 {
        // The reset may come before the connect has returned.
        let _ = std::net::TcpStream::connect(server.address(1, "munga"));
    }
    assert_has(&misses(&server, "--max-rate 5"), "the Munga link had");
}

#[test]
fn polls_that_a_stall_held_are_no_storm() {
    let server = Server::start("");
    let mut console = server.console(1);
    console.state();
    server.ctl("fault add stall").ok();
    for _ in 0..50 {
        console.write(&command("StateQuery"));
        sleep(INTERVAL);
    }
    server.ctl("fault clear").ok();
    for _ in 0..50 {
        console.read_report();
    }
    holds(&server, "--max-rate 30");
}

/// Pod 1 of a new server is out of reach for longer than the limit, and then comes back.
fn sit_out(outage: &str, recovery: &str, closes_first: bool) {
    let server = Server::start("");
    let mut console = server.console(1);
    console.state();
    server.ctl(outage).ok();
    if closes_first {
        let _ = console.0.shutdown(std::net::Shutdown::Both);
    } else {
        console.write(&command("StateQuery"));
    }
    await_limit(&server, 1);
    assert_eq!(munga(&server, 1)["overdue"], false, "{outage}");
    holds(&server, POLLED);
    server.ctl(recovery).ok();
    server.console(1).state();
    holds(&server, POLLED);

    // The excuse ends with the outage.
    await_limit(&server, 1);
    misses(&server, POLLED);
}

#[test]
fn a_console_is_not_silent_while_it_cannot_reach_the_pod() {
    let waiting_for_an_answer = [
        "fault add stall",
        "fault add stall --for 1h --direction from-pod",
        "fault add latency --delay 1h",
        "fault add slice --bytes 1 --gap 1h",
        "fault add ignore --message state-query",
    ];
    scope(|scope| {
        scope.spawn(|| sit_out("power-off", "power-on", true));
        scope.spawn(|| sit_out("stop-game", "start-game", true));
        scope.spawn(|| sit_out("fault add refuse", "fault clear", true));
        for outage in waiting_for_an_answer {
            scope.spawn(move || sit_out(outage, "fault clear", false));
        }
    });
}

#[test]
fn no_check_of_health_passes_with_nothing_to_look_at() {
    let server = Server::start("--pods 2");
    for check in ["--all --max-connections 1", "--all --max-rate 10"] {
        assert_has(&misses(&server, check), "no console connected");
    }
    let mut console = server.console(1);
    holds(&server, "--all --max-connections 1 --max-rate 10");
    let polled = "--all --polled-within 1h";
    assert_has(&misses(&server, polled), "no console has polled");
    console.state();
    holds(&server, polled);
}

#[test]
fn a_poll_on_one_server_is_enough_for_a_check_across_two() {
    let servers = [Server::start(""), Server::start("")];
    let verify = |check: &str| {
        let [first, second] = servers.each_ref().map(Server::listen);
        let mut command = program(VPODCTL, servers[0].home.path());
        command.args(["verify", "--all", "--server", first, "--server", second]);
        run(command.args(check.split(' ')))
    };
    assert_has(
        &verify("--polled-within 1h").fails(3),
        "no console has polled",
    );
    assert_has(&verify("--max-rate 9").fails(3), "no console connected");
    servers[1].console(1).state();
    verify("--polled-within 1h --max-rate 9 --max-connections 1").ok();
}
