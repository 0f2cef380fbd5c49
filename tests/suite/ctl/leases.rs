//! `lease`. The command under `lease run` is `vpodctl` itself, which every system has.

use super::rig::*;
use crate::support::*;

/// Holds one pod until it is stopped.
fn hold(server: &Server, flags: &str) -> Running {
    let mut command = server.ctl_command(&format!("lease run {flags} --"));
    let running = Running::start(command.args([VPODCTL, "watch", "--retry-for", "0s"]));
    running.remarks("Watching");
    running
}

fn is_leased(server: &Server, pod: u32) -> bool {
    server.pod(pod)["leaseHolder"] != ""
}

fn wait_in_queue(server: &Server, holder: &str) {
    let is_queued = || {
        let list = server.api.ok("LeaseService/ListLeases", json!({}));
        (list["waitingHolders"] == json!([holder])).then_some(())
    };
    eventually("the queue", is_queued);
    // A job's first request does not wait, and is listed for a moment. It ends before this one.
    server.ctl("lease acquire --within 10ms").fails(3);
    eventually("the queue", is_queued);
}

#[test]
fn a_token_opens_the_leased_pods_and_others_hear_who_holds_them() {
    let server = Server::start("--pods 3");
    let acquired = server.ctl("lease acquire --pod 2-3 --holder nightly");
    assert_output!(acquired, @r"
    [TOKEN]
    [stderr]
    Lease 1 holds pods 2-3 for 10m. Pass this token as --lease or VPOD_LEASE:
    [exit 0]
    ");
    let token = acquired.stdout.trim();
    let shown = server.transcript(&[
        "lease list",
        "power-off --pod 2",
        &format!("power-off --lease {token}"),
        "lease acquire --count 2",
    ]);
    assert_output!(shown, @r"
    $ vpodctl lease list
    ID  HOLDER   PODS  EXPIRES
    1   nightly  2-3   hh:mm:ss.sss
    [exit 0]

    $ vpodctl power-off --pod 2
    [stderr]
    error: pod 2: it is leased to nightly (lease 1)
    [exit 1]

    $ vpodctl power-off --lease [TOKEN]
    pods 2-3: powered off
    [exit 0]

    $ vpodctl lease acquire --count 2
    [stderr]
    error: the pods were not free within 0s: of 3 pods, nightly has 2; 0 ahead in the queue
    [exit 3]
    ");
    server.ctl("lease acquire --count 2 --within 1ms").fails(3);
    assert_output!(server.transcript(&[&format!("lease release {token}"), "lease list"]), @r"
    $ vpodctl lease release [TOKEN]
    pods 2-3: released from nightly, and restored
    [exit 0]

    $ vpodctl lease list
    [stderr]
    There are no leases.
    [exit 0]
    ");
    assert_eq!(server.pod(2)["power"], "POWER_ON");
}

#[test]
fn a_command_runs_on_its_own_pods_and_gives_its_exit_code() {
    let server = Server::start("--pods 3 --allow-exec");
    let under_lease = |line: &str| {
        let mut command = server.ctl_command("lease run --pod 2-3 --");
        run(command.arg(VPODCTL).args(line.split(' ')))
    };
    assert_output!(under_lease("console mission --drive-clock"), @r"
    check [TIME]  pods 2-3: ready for Red Planet
    load  [TIME]  pods 2-3: in WaitingForLaunch
    run   [TIME]  pods 2-3: in RunningMission
    stop  [TIME]  pods 2-3: back in WaitingForEgg
    Mission complete: 2 pods ran Red Planet.
    [exit 0]
    ");
    under_lease("wait --power off --within 1ms").fails(3);
    assert_has(&server.ctl("lease run -- ./missing").fails(1), "cannot run");
    assert_eq!(server.ctl("lease list").ok(), "");
}

#[test]
fn two_jobs_never_share_a_pod_and_a_lost_lease_stops_its_command() {
    let server = Server::start("--pods 2");
    let (first, _second) = (
        hold(&server, "--holder first --ttl 4s"),
        hold(&server, "--holder second"),
    );
    assert_eq!(
        [1, 2].map(|pod| server.pod(pod)["leaseHolder"].take()),
        ["first", "second"]
    );
    server.ctl("lease release --force 1").ok();
    assert_has(&first.ended().fails(1), "the lease was lost");
    assert!(is_leased(&server, 2));
}

#[test]
fn a_holder_renews_its_lease_and_a_killed_one_frees_its_pods() {
    let server = Server::start("");
    let mut holder = hold(&server, "--ttl 3s");
    let expiry = || server.ctl("lease list --json").json()["leases"][0]["expireTime"].take();
    let first = expiry();
    eventually("a renewal", || (expiry() != first).then_some(()));
    assert!(is_leased(&server, 1));
    holder.process.kill().unwrap();
    server.ctl("lease acquire --within 1m").ok();
}

only_on!(unix, "it needs signals": a_signal_reaches_the_command_and_the_lease_is_released);
#[cfg(unix)]
#[test]
fn a_signal_reaches_the_command_and_the_lease_is_released() {
    use rustix::process::{Pid, Signal, kill_process};
    let server = Server::start("");
    let holder = hold(&server, "--ttl 1h");
    kill_process(Pid::from_child(&holder.process), Signal::TERM).unwrap();
    holder.ended().fails(128 + 15);
    assert!(!is_leased(&server, 1));
}

#[test]
fn the_command_is_told_its_pods_and_the_servers_token() {
    let server = Server::start("--pods 3 --allow-exec");
    let script =
        "echo $VPOD_SERVER $VPOD_LEASED_PODS $VPOD_LEASED_ADDRESSES ; cat $VPOD_TOKEN_FILE";
    let told = run(server
        .ctl_command("lease run --pod 1,3 --")
        .args(crate::helper::words(script)))
    .ok();
    let [first, third] = [1, 3].map(|pod| server.address(pod, "munga").ip());
    let token = std::fs::read_to_string(server.ready["tokenFile"].as_str().unwrap()).unwrap();
    assert_eq!(
        told,
        format!(
            "{} 1,3 {first},{third}\n{}\n",
            server.listen(),
            token.trim()
        )
    );
}

only_on!(unix, "it needs signals": a_job_that_two_servers_grant_at_once_leaves_no_lease_and_breaks_no_other);
#[cfg(unix)]
#[test]
fn a_job_that_two_servers_grant_at_once_leaves_no_lease_and_breaks_no_other() {
    use rustix::process::{Pid, Signal, kill_process};
    let bays = [Server::start("--pods 2"), Server::start("--pods 2")];
    let leases = |bay: &Server| bay.api.ok("LeaseService/ListLeases", json!({}))["leases"].take();
    let tokens = bays.each_ref().map(|bay| {
        bay.ctl("lease acquire --holder job").ok();
        bay.ctl("lease acquire").ok()
    });
    let line = format!(
        "--server {} lease run --holder job --within 1m --",
        bays[1].listen()
    );
    let job = Running::start(bays[0].ctl_command(&line).args([VPODCTL, "--version"]));
    bays.iter().for_each(|bay| wait_in_queue(bay, "job"));

    kill_process(Pid::from_child(&job.process), Signal::STOP).unwrap();
    for (bay, token) in bays.iter().zip(tokens) {
        bay.ctl(&format!("lease release {token}")).ok();
        eventually("the grant", || is_leased(bay, 2).then_some(()));
    }
    kill_process(Pid::from_child(&job.process), Signal::CONT).unwrap();
    job.ended().ok();
    for bay in &bays {
        let ids = Vec::from_iter(items(&leases(bay)).iter().map(|lease| lease["id"].clone()));
        assert_eq!(ids, [1]);
    }
}

#[test]
fn a_queued_job_outlasts_a_restart_and_the_old_holder_is_stopped() {
    let (mut old, new) = (Server::start(""), Server::start(""));
    let relay = Relay::to(&old);
    let through_relay = |line: &str| {
        let line = format!("--server {} --timeout 60s {line}", relay.address);
        bare(new.home.path(), &line)
    };
    let mut holding = through_relay("lease run --ttl 1h --");
    let holder = Running::start(holding.args([VPODCTL, "watch", "--lease=", "--retry-for", "2m"]));
    holder.remarks("Watching");
    let line = "lease acquire --holder next --ttl 1h --within 1m --json";
    let queued = Running::start(&mut through_relay(line));
    wait_in_queue(&old, "next");

    old.kill();
    queued.remarks("retrying");
    relay.lead_to(&new);
    assert_eq!(queued.ended().json()["lease"]["ttl"], "3600s");
    assert_eq!(new.pod(1)["leaseHolder"], "next");
    assert_has(&holder.ended().fails(1), "the lease was lost");
}

#[test]
fn a_queued_job_gives_up_on_a_lost_server_when_its_time_is_over() {
    let mut server = Server::start("");
    server.ctl("lease acquire").ok();
    let queued = Running::start(&mut server.ctl_command("lease acquire --holder next --within 5s"));
    wait_in_queue(&server, "next");
    server.kill();
    queued.remarks("retrying");
    assert_has(&queued.ended().fails(4), "no server at");
}

only_on!(unix, "it needs signals": a_command_is_stopped_as_soon_as_its_server_shuts_down);
#[cfg(unix)]
#[test]
fn a_command_is_stopped_as_soon_as_its_server_shuts_down() {
    use rustix::process::{Pid, Signal, kill_process};
    let server = Server::start("");
    let mut command = server.ctl_command("lease run --ttl 1h --");
    let holder = Running::start(command.args([VPODCTL, "watch", "--retry-for", "2m"]));
    holder.remarks("Watching");
    kill_process(Pid::from_child(&server.process), Signal::TERM).unwrap();
    assert_has(&holder.ended().fails(4), "the lease was lost");
}

#[test]
fn a_command_that_passes_is_no_success_if_its_lease_cannot_be_released() {
    let server = Server::start("");
    let mut command = server.ctl_command("lease run --");
    let ran = run(command.args([VPODCTL, "lease", "release", "--force", "1"]));
    assert_has(&ran.fails(1), "the lease has expired, was released");
}
