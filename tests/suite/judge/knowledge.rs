//! A console is judged by the last that it knew, and only this mission's faults excuse it.

use super::*;

const STRANDED: &str = "verify --all --rule none-stranded";

#[test]
fn latency_and_slicing_do_not_excuse_a_stranded_pod() {
    for fault in ["latency --delay 1ms", "slice --bytes 7"] {
        let (server, mut operator) = operated(2);
        server.ctl(&format!("fault add --all {fault}")).ok();
        operator.load();
        operator.await_all("WaitingForLaunch");
        server.ctl("verify --all --faults-fired").ok();
        let story = server.ctl(STRANDED).fails(3);
        assert_has(&story, "none-stranded is broken: left in WaitingForLaunch");
        operator.abort();
        server.ctl(STRANDED).ok();
    }
}

#[test]
fn a_fault_excuses_a_stranded_pod_only_in_its_own_mission() {
    let (server, mut operator) = operated(1);
    server.ctl("fault add ignore --message abort").ok();
    operator.load();
    operator.await_all("WaitingForLaunch");
    assert_eq!(operator.consoles[0].send("Abort"), "WaitingForLaunch");
    server.ctl(STRANDED).ok();

    server.ctl("fault clear").ok();
    operator.abort();
    operator.load();
    assert_has(&server.ctl(STRANDED).fails(3), "in mission 2");
}

/// Pod 2 has loaded and is reset. It answers WaitingForEgg so many times, and then pod 1 gets Run.
fn launch_after_a_reset(answer_count: usize) -> Ran {
    let (server, mut operator) = operated(2);
    operator.load();
    operator.await_all("WaitingForLaunch");
    server.ctl("reset --pod 2").ok();
    for _ in 0..answer_count {
        assert_eq!(operator.consoles[1].state(), "WaitingForEgg");
    }
    operator.consoles[0].send("Run");
    server.ctl("verify --all --rule launch-barrier")
}

#[test]
fn a_pilot_that_is_no_longer_ready_counts_once_the_console_has_asked_again() {
    launch_after_a_reset(0).ok();
    launch_after_a_reset(1).ok();
    let story = launch_after_a_reset(2).fails(3);
    assert_has(&story, "after pod 2 had stopped answering WaitingForLaunch");
}

#[test]
fn a_pilot_whose_last_answer_was_running_mission_is_not_live() {
    let (server, mut operator) = operated(2);
    operator.load();
    operator.await_all("WaitingForLaunch");
    operator.send_to_all("Run");
    operator.await_all("RunningMission");
    operator.send_to_all("Stop");
    operator.await_one(0, "WaitingForEgg");
    server.wait(2, json!({"state": "MISSION_STATE_WAITING_FOR_EGG"}));
    let egg = operator.egg();
    operator.consoles[0].load(&egg);

    let story = server.ctl("verify --all --rule live-pilots").fails(3);
    assert_has(
        &story,
        "the egg names pod 2, which had not answered WaitingForEgg",
    );
    assert_has(&story, "had answered RunningMission");
    assert_has(&story, "in mission 2;");
}
