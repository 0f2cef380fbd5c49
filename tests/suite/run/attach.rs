//! `explore --attach`, with a console that already polls the pods of a named server.

use std::process::Child;

use super::rig::*;
use super::*;

/// A console that ends with its test.
struct Attached(Child);

impl Attached {
    /// Returns once it polls each of these pods.
    fn start(rig: &Rig, server: &Server, pods: &[u32], switches: &str) -> Self {
        let address = |pod: &u32| server.address(*pod, "munga").ip().to_string();
        let addresses = Vec::from_iter(pods.iter().map(address)).join(",");
        let words = console::words(switches);
        let mut command = program(&words[0], rig.home());
        command.args(&words[1..]).stdout(Stdio::null());
        command.env("VPOD_LEASED_ADDRESSES", addresses);
        let attached = Self(command.spawn().unwrap());
        for pod in pods {
            let line = format!("verify --pod {pod} --polled-within 1m");
            eventually("a poll", || server.ctl(&line).code.filter(|it| *it == 0));
        }
        attached
    }
}

impl Drop for Attached {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn attach(server: &Server) -> String {
    let server = server.listen();
    format!("--server {server} --attach --depth 1 {PLAIN_CASES}")
}

fn is_free_and_healthy(server: &Server) -> bool {
    let pod = server.pod(1);
    server.ctl("lease list --json").json()["leases"] == json!([])
        && pod["faults"] == json!([])
        && pod["power"] == "POWER_ON"
}

#[test]
fn an_attached_console_that_is_lost_ends_the_search_with_an_unrecovered_finding() {
    let rig = Rig::new();
    let server = Server::start("--pods 2");
    let _console = Attached::start(&rig, &server, &[1], "stay never-reconnects");
    let cases = "--only power-off --only reboot --recover-within 2s";
    let ran = rig.explore(&format!("{} {cases}", attach(&server)), "", "");
    assert_has(&ran.stderr, "Using pod 1 of");
    assert_has(&ran.stderr, "the attached console has not recovered");
    let finding = rig.only_finding(ran, "stops-polling-the-game.lost-pod");
    assert_eq!(finding["status"], "unrecovered");
    assert_eq!(rig.report()["notRun"], json!(["reboot --pod 1"]));
    assert!(is_free_and_healthy(&server), "{}", server.pod(1));
}

#[test]
fn an_attached_run_keeps_the_keys_and_the_apps_and_the_console() {
    let rig = Rig::new();
    let server = Server::start("--pods 1");
    let package = site::package(&[("Game/game.exe", "")]);
    fs::write(server.path("game.zip"), package).unwrap();
    server.ctl("console configure --all").ok();
    let install = "console install --all game.zip --exe Game/game.exe --name Game";
    server.ctl(install).ok();

    let mut console = Attached::start(&rig, &server, &[1], "stay");
    let flags = format!("{} --only power-off --recover-within 1m", attach(&server));
    rig.assert_passed(rig.explore(&flags, "", "press"), 1);
    assert!(is_free_and_healthy(&server), "{}", server.pod(1));
    assert!(console.0.try_wait().unwrap().is_none());
    server.ctl("console launch --all Game").ok();
}

#[test]
fn attach_needs_a_named_server_with_a_console() {
    let rig = Rig::new();
    let unnamed = rig.explore("--attach", "", "");
    assert_has(&unnamed.fails(2), "--attach needs the server");
    let server = Server::start("--pods 1");
    let unpolled = rig.explore(&attach(&server), "", "");
    assert_has(&unpolled.fails(1), "no console is polling any pod");
}

/// Sends the signal while a fault holds the pod and the buttons wait for it.
#[cfg(target_os = "linux")]
fn assert_nothing_outlasts(signal: rustix::process::Signal, code: Option<i32>) {
    let rig = Rig::new();
    let server = Server::start("--pods 1");
    let console = Attached::start(&rig, &server, &[1], "stay");
    let cases = "--speed 100 --only \"hang --in loading-mission\" --recover-within 1m";
    let line = format!("explore --out out {} {cases}", attach(&server));
    let mut command = rig.command(&line, "", "press");
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let mut vpodctl = command.spawn().unwrap();
    eventually("the hang", || (server.pod(1)["hung"] == true).then_some(()));
    rustix::process::kill_process(rustix::process::Pid::from_child(&vpodctl), signal).unwrap();
    assert_eq!(vpodctl.wait().unwrap().code(), code);

    if code.is_some() {
        assert!(is_free_and_healthy(&server), "{}", server.pod(1));
    }
    eventually("a healthy pod, and no process but the console", || {
        let pids = rig.read("pids");
        let running = Vec::from_iter(pids.lines().filter(|it| is_running(it)));
        let is_alone = running == [console.0.id().to_string()];
        (is_alone && is_free_and_healthy(&server)).then_some(())
    });
}

only_on!(target_os = "linux", "it needs signals": ctrl_c_leaves_no_fault_and_no_process);
#[cfg(target_os = "linux")]
#[test]
fn ctrl_c_leaves_no_fault_and_no_process() {
    assert_nothing_outlasts(rustix::process::Signal::INT, Some(130));
}

only_on!(target_os = "linux", "it needs signals": a_kill_leaves_no_process_and_no_fault_past_the_lease);
#[cfg(target_os = "linux")]
#[test]
fn a_kill_leaves_no_process_and_no_fault_past_the_lease() {
    assert_nothing_outlasts(rustix::process::Signal::KILL, None);
}
