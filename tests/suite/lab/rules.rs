//! Rules and traces of a mission that spans servers.

use std::time::{Duration, Instant};

use super::*;

/// Consoles of the first pod of each bay, which have been checked, and have loaded.
fn loaded(lab: &Lab) -> [Console; 2] {
    let mut consoles = lab.bays.each_ref().map(|bay| bay.console(1));
    consoles
        .iter_mut()
        .for_each(|it| assert_eq!(it.state(), "WaitingForEgg"));
    consoles.iter_mut().for_each(|it| it.load(&lab.egg()));
    lab.ctl("clock advance --all 1s").ok();
    lab.ctl("wait --pod bay1/1,bay2/1 --state waiting-for-launch --within 1m")
        .ok();
    consoles
}

/// The first pod gets Run, and the second is never asked whether it has loaded.
fn launch_early(lab: &Lab) {
    let mut consoles = loaded(lab);
    consoles[0].state();
    consoles[0].send("Run");
}

#[test]
fn a_run_before_another_servers_pilot_has_answered_breaks_the_barrier() {
    let lab = Lab::start();
    launch_early(&lab);
    let story = lab
        .ctl("verify --pod bay1/1 --rule launch-barrier")
        .fails(3);
    assert_has(&story, "before pod bay2/1 had answered WaitingForLaunch");
    assert_has(&story, "clocks were matched to within");
    lab.ctl("verify --all --rule live-pilots --rule one-game")
        .ok();
    assert_has(
        &lab.ctl("verify --all --rule all").fails(3),
        "none-stranded",
    );
    let cursor = lab.ctl("status --cursor").ok();
    lab.bays[0].console(1).state();
    lab.ctl(&format!(
        "verify --all --rule launch-barrier --after {cursor}"
    ))
    .ok();
}

#[test]
fn of_an_early_run_within_the_clocks_error_a_rule_cannot_tell() {
    let lab = Lab::start();
    let mut consoles = loaded(&lab);
    consoles[0].state();
    let before = Instant::now();
    consoles[0].send("Run");
    // The Run is early by far more than a busy machine adds to the quickest of several round trips.
    std::thread::sleep(Duration::from_millis(200));
    consoles[1].state();
    let earliness = before.elapsed();
    let line = "verify --pod bay1/1 --rule launch-barrier";
    assert_has(&lab.ctl(line).fails(3), "launch-barrier is broken");

    // The error is then twice the time by which Run was early, at the least.
    lab.links[1].delay(2 * earliness);
    assert_has(&lab.ctl(line).fails(1), "clocks are matched only to within");
}

#[test]
fn dead_pilots_and_other_games_are_seen_across_servers() {
    let lab = Lab::start();
    lab.ctl("set --pod bay2/1 --game bt").ok();
    let mut consoles = lab.bays.each_ref().map(|bay| bay.console(1));
    consoles
        .iter_mut()
        .for_each(|it| assert_eq!(it.state(), "WaitingForEgg"));
    consoles[0].load(&egg(&[
        &lab.address(0, 1),
        &lab.address(1, 1),
        &lab.address(1, 2),
    ]));
    assert_has(
        &lab.ctl("verify --pod bay1/1 --rule live-pilots").fails(3),
        "bay2/2",
    );
    assert_has(
        &lab.ctl("verify --pod bay1/1 --rule one-game").fails(3),
        "BattleTech",
    );
}

#[test]
fn without_a_pilots_server_a_rule_cannot_tell() {
    let lab = Lab::start();
    launch_early(&lab);
    let line = "verify --pod 1 --rule launch-barrier";
    assert_has(&lab.bays[0].ctl(line).fails(1), "cannot tell");
    lab.links[1].cut();
    assert_has(
        &lab.ctl("verify --pod bay1/1 --rule launch-barrier")
            .fails(1),
        "bay2",
    );
}

#[test]
fn one_trace_has_all_the_servers_and_marks_one_that_is_lost() {
    let lab = Lab::start();
    launch_early(&lab);
    let cursor = lab.ctl("status --cursor").ok();
    lab.ctl("power-off --pod bay2/2").ok();
    lab.ctl("trace save whole.zip").ok();
    let later = lab
        .ctl(&format!(
            "log whole.zip --after {cursor} --kind power --kind frame"
        ))
        .ok();
    assert_eq!(later.lines().count(), 1, "{later}");
    let log = lab.ctl("log whole.zip --limit 500").ok();
    assert_has(&log, "bay1/1");
    assert_has(&log, "bay2/1");
    assert!(!lab.ctl("log whole.zip --pod bay2/1").ok().contains("Run"));
    let decoded = lab.ctl("decode whole.zip").ok();
    (0..2).for_each(|bay| assert_has(&decoded, &lab.address(bay, 1)));
    lab.ctl("dialect check whole.zip --protocol munga").ok();
    let entries = crate::trace::Unpacked::of(&lab.home.path().join("whole.zip"));
    assert!(entries.has(b"before pod bay2/1 had answered"));

    lab.links[1].cut();
    assert_has(&lab.ctl("trace save part.zip").fails(4), "bay2");
    assert_has(&lab.ctl("log part.zip").fails(0), "bay2");
}

#[test]
fn of_a_pilot_whose_server_has_restarted_a_rule_cannot_tell() {
    let mut lab = Lab::start();
    lab.ctl("console mission --pod bay1/1,bay2/1 --drive-clock")
        .ok();
    let address = lab.address(1, 1);
    lab.bays[1].kill();
    lab.bays[1] = Lab::start_bay(&lab.home, &lab.links[1]);
    // Off, since the address may be another test's by now.
    lab.bays[1]
        .ctl(&format!("add --address {address} --powered-off"))
        .ok();
    assert_has(
        &lab.ctl("verify --pod bay1/1 --rule all").fails(1),
        "cannot tell",
    );
}

#[test]
fn a_mission_on_one_server_is_judged_without_the_others() {
    let lab = Lab::start();
    lab.ctl("console mission --pod bay1/all --drive-clock").ok();
    lab.links[1].freeze();
    let line = "verify --lab lab.toml --timeout 1h --pod bay1/all --rule all";
    Running::start(&mut bare(lab.home.path(), line))
        .ended()
        .ok();
}

#[test]
fn with_a_bad_lab_file_a_server_cannot_tell_of_other_pilots() {
    let server = Server::start("--lab gone.toml");
    server.console(1).load(&egg(&["10.0.0.23"]));
    assert_has(
        &server.ctl("verify --rule live-pilots").fails(1),
        "may be a pod of another server",
    );
}

#[test]
fn a_console_or_a_fault_on_one_server_is_enough_and_on_none_is_a_miss() {
    let lab = Lab::start();
    let checks = ["--rule all", "--rule one-game", "--checked-within 1s"];
    for flags in checks {
        let miss = lab.ctl(&format!("verify --all {flags}")).fails(3);
        assert_has(&miss, "no console connected");
    }
    let miss = lab.ctl("verify --all --faults-fired --within 1ms").fails(3);
    assert_has(&miss, "none of the selected pods has a fault");

    lab.ctl("power-off --pod bay1/all").ok();
    lab.ctl("verify --pod bay2/all --rule all").fails(3);
    let unsure = lab.ctl("verify --all --rule all").fails(1);
    assert_has(&unsure, "cannot tell whether a console came");

    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| lab.ctl("verify --all --rule all --within 50s"));
        lab.bays[1].console(1).state();
        waiting.join().unwrap().ok();
    });
    for flags in checks {
        lab.ctl(&format!("verify --all {flags}")).ok();
    }
    lab.ctl("fault add --pod bay2/1 hang --in waiting-for-egg")
        .ok();
    lab.ctl("verify --all --faults-fired").ok();
}
