//! Streams, and links that fail under them.

use super::rig::*;
use crate::support::*;

#[test]
fn a_watch_shows_each_change_in_order_and_resumes_from_its_cursor() {
    let server = Server::start("");
    let watch = Running::start(&mut server.ctl_command("watch --kind state --count 2 --json"));
    watch.prints("\"start\"");
    server.ctl("console mission --drive-clock").ok();
    let lines = json_lines(&watch.ended().ok());
    let cursor = lines.last().unwrap()["cursor"].as_str().unwrap();
    let rest = server.ctl(&format!("watch --kind state --count 2 --after {cursor}"));
    assert_output!(rest, @r"
    hh:mm:ss.sss  pod 1  at [TIME]  state         WaitingForLaunch -> LaunchingMission
    hh:mm:ss.sss  pod 1  at [TIME]  state         LaunchingMission -> RunningMission
    [stderr]
    Watching 127.0.0.1:[PORT].
    [exit 0]
    ");
}

#[test]
fn a_followed_log_goes_from_the_past_into_the_present_with_its_polls() {
    let server = Server::paused("");
    let mut console = server.console(1);
    console.load(&egg(&[]));
    let log = Running::start(&mut server.ctl_command("log --polls"));
    log.prints("EggFile");
    log.prints("EggAck");
    log.remarks("Watching");
    console.query();
    log.prints("StateResponse");
    console.send("Abort");
    log.prints("AbortingMission");
}

#[test]
fn a_merged_watch_loses_nothing_across_a_cut_and_tells_of_a_restart() {
    let (steady, shaky) = (Server::start("--pods 2"), Server::start("--pods 2"));
    let relay = Relay::to(&shaky);
    let line = format!("--server {} watch --kind power", relay.address);
    let watch = Running::start(&mut steady.ctl_command(&line));
    watch.remarks("Watching");
    watch.remarks("Watching");

    relay.cut();
    assert_has(&watch.remarks("retrying"), &relay.address.to_string());
    shaky.ctl("power-off --pod 2").ok();
    steady.ctl("power-off --pod 1").ok();
    assert_has(&watch.prints(""), &format!("{}/1", steady.listen()));
    relay.lead_to(&shaky);
    assert_has(&watch.prints(""), &format!("{}/2", relay.address));

    let successor = Server::start("");
    relay.cut();
    relay.lead_to(&successor);
    watch.remarks("restarted");
    assert_has(&watch.prints(""), &format!("{}/1", relay.address));
}

#[test]
fn a_cursor_from_another_run_is_refused() {
    let (old, new) = (Server::start(""), Server::start(""));
    let cursor = old.ctl("status --cursor").ok();
    assert_output!(new.ctl(&format!("watch --after {cursor}")), @r"
    [stderr]
    error: the cursor is from another run of the server, whose history is gone; the oldest usable cursor is [CURSOR]
      Next: `vpodctl status --cursor` prints a fresh cursor.
    [exit 1]
    ");
}

#[test]
fn no_command_hangs_on_a_dead_or_silent_server() {
    let home = new_home();
    let lines = [
        "status",
        "watch",
        "log -f",
        "wait --power on --within 1h",
        "lease acquire --within 1h",
        "console mission",
    ];
    for (void, words) in [
        (Void::refusing(), "no server at"),
        (Void::silent(), "no answer from"),
    ] {
        let runs = lines.map(|line| {
            let line = format!("{line} --server {} --timeout 300ms", void.address);
            Running::start(&mut bare(home.path(), &line))
        });
        for running in runs {
            assert_has(
                &running.ended().fails(4),
                &format!("{words} {}", void.address),
            );
        }
    }
}

#[test]
fn a_link_that_goes_silent_ends_a_watch_and_a_long_wait() {
    let server = Server::start("");
    let relays = [Relay::to(&server), Relay::to(&server)];
    let start = |relay: &Relay, line: &str| {
        let line = format!("{line} --server {} --timeout 2s", relay.address);
        Running::start(&mut bare(server.home.path(), &line))
    };
    let watch = start(&relays[0], "watch --retry-for 0s");
    let wait = start(&relays[1], "wait --power off --within 1h");
    watch.remarks("Watching");
    eventually("the wait to begin", || {
        relays[1].has_carried_bytes().then_some(())
    });
    relays.iter().for_each(Relay::freeze);
    assert_has(&watch.ended().fails(4), "went silent");
    assert_has(&wait.ended().fails(4), &relays[1].address.to_string());
}

#[test]
fn a_followed_log_catches_up_on_a_server_that_was_away_at_its_start() {
    let (steady, shaky) = (Server::start(""), Server::start(""));
    let relay = Relay::to(&shaky);
    let both = |line: &str| steady.ctl_command(&format!("--server {} {line}", relay.address));
    let cursor = run(&mut both("status --cursor")).ok();
    relay.cut();
    shaky.ctl("power-off").ok();
    let log = Running::start(&mut both(&format!("log -f --kind power --after {cursor}")));
    log.remarks("retrying");
    relay.lead_to(&shaky);
    assert_has(&log.prints(""), &format!("{}/1", relay.address));

    let half = cursor.split(',').next().unwrap();
    let refused = Running::start(&mut both(&format!("log -f --after {half}"))).ended();
    assert_has(&refused.fails(2), "no position on this server");
}
