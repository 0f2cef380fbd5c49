//! Verdicts outlive the journal, and say so when they have outlived the records of missions.

use super::*;

/// This holds about a hundred missions of two pods.
const FEW_MISSIONS: &str = "limits.mission-history = '128 KiB'";

#[test]
fn rules_are_judged_after_the_journal_has_lost_their_events() {
    let (server, mut operator) = operated_with(2, "limits.journal = '32 KiB'");
    let start = server.cursor();
    operator.fly(70);
    let request = json!({"afterCursor": start});
    server
        .api
        .refused("JournalService/ListEvents", request, "HISTORY_LOST");
    assert_has(&server.ctl(ALL_RULES).ok(), "70 missions");
    assert_has(
        &verify_after(&server, &start, "--rule all --flew 70").ok(),
        "70 missions",
    );

    operator.launch_early();
    let after_breach = server.cursor();
    operator.fly(30);
    assert_has(&server.ctl(ALL_RULES).fails(3), "in mission 71;");
    assert_has(
        &verify_after(&server, &after_breach, "--rule all").ok(),
        "30 missions",
    );
}

#[test]
fn each_breach_is_told_once_and_is_an_event_and_a_warning() {
    let (server, mut operator) = operated(2);
    operator.launch_early();
    operator.fly(1);
    operator.launch_early();

    let story = server.ctl(ALL_RULES).fails(3);
    assert_eq!(
        story.matches("launch-barrier is broken").count(),
        2,
        "{story}"
    );
    let events = server.events(1, "BREACH");
    assert_eq!(events.len(), 2);
    assert_eq!(server.events(2, "BREACH").len(), 0);
    for (event, mission) in events.iter().zip([1, 3]) {
        assert_has(&story, &format!("in mission {mission};"));
        assert_eq!(event["breach"]["mission"], mission);
        assert_eq!(event["breach"]["rule"], "launch-barrier");
        let headline = format!("mission {mission}: launch-barrier is broken: pod 1 got Run");
        let warning = eventually("the warning", || {
            let output = server.output();
            output
                .lines()
                .find(|line| line.contains(&headline))
                .map(str::to_owned)
        });
        assert_has(&warning.to_lowercase(), "warn");
    }

    server.ctl("restore --all").ok();
    let kept = list(&server, json!({}));
    assert_eq!(breaches(&kept), ["1 launch-barrier", "3 launch-barrier"]);
}

#[test]
fn a_part_of_an_egg_with_run_and_stop_is_no_flight() {
    let (server, mut operator) = operated(1);
    operator.await_all("WaitingForEgg");
    let console = &mut operator.consoles[0];
    console.write(&egg_frames(&egg(&[&operator.pilots[0]]))[0]);
    console.send("Run");
    console.send("Stop");
    let miss = server.ctl("verify --rule all --flew 1").fails(3);
    assert_has(&miss, "RunningMission in 1 mission, but it never did");
    assert_eq!(list(&server, json!({}))["missions"], json!([]));
}

#[test]
fn flights_count_from_the_cursor_or_else_from_the_restore() {
    let (server, mut operator) = operated(2);
    let start = server.cursor();
    operator.fly(2);
    let after_two = server.cursor();
    operator.load();
    operator.abort();
    operator.load();
    operator.await_all("WaitingForLaunch");
    operator.send_to_all("Run");
    operator.await_all("RunningMission");
    // A pod that resumes enters RunningMission again, in the same mission.
    server.ctl("set --all --resuming-time 0s").ok();
    operator.send_to_all("Suspend");
    operator.send_to_all("Resume");
    operator.await_all("RunningMission");
    operator.abort();

    server.ctl("verify --all --flew 3").ok();
    verify_after(&server, &after_two, "--flew 1").ok();
    assert_has(
        &server.ctl("verify --all --flew 4").fails(3),
        "but it did in 3",
    );
    // No wait can mend a flight too many, so the hour is not waited out.
    server.ctl("verify --all --flew 2 --within 1h").fails(3);

    server.ctl("restore --all").ok();
    server.ctl("verify --all --flew 0").ok();
    Operator::of(&server).fly(1);
    server.ctl("verify --all --flew 1").ok();
    verify_after(&server, &start, "--flew 4").ok();
}

#[test]
fn sound_missions_are_dropped_first_and_the_loss_is_marked() {
    let (server, mut operator) = operated_with(2, FEW_MISSIONS);
    let start = server.cursor();
    operator.fly(1);
    operator.launch_early();
    let after_breach = server.cursor();
    operator.fly(200);
    let near_end = server.cursor();
    operator.fly(2);

    let kept = list(&server, json!({}));
    let kept_numbers = numbers(&kept);
    let first_sound = kept_numbers[1];
    assert_eq!(kept_numbers[0], 2);
    assert!(first_sound > 3);
    assert_eq!(kept_numbers[1..], Vec::from_iter(first_sound..=204));
    let dropped_count = (204 - kept_numbers.len()).to_string();
    assert_eq!(
        kept["dropped"],
        json!({"count": dropped_count, "brokenCount": "0"})
    );
    assert!(list(&server, json!({"afterCursor": near_end}))["dropped"].is_null());
    let request = json!({"afterCursor": start});
    let mut watch = server
        .api
        .stream("MissionService/WatchMissions", request)
        .unwrap();
    assert_eq!(watch.read().unwrap()["dropped"], kept["dropped"]);

    assert_has(&server.ctl(ALL_RULES).fails(3), "in mission 2;");
    verify_after(&server, &after_breach, "--rule all").ok();
    server.ctl("verify --pod 2 --flew 203").ok();
    verify_after(&server, &near_end, "--flew 2").ok();
    // Neither the true count nor that of the kept missions can be confirmed.
    for count in [202, kept_numbers.len() - 1] {
        let unsure = verify_after(&server, &after_breach, &format!("--flew {count}"));
        assert_has(&unsure.fails(1), "no longer kept (limits.mission-history)");
    }
}

#[test]
fn no_rule_passes_because_its_breach_was_dropped() {
    let (server, mut operator) = operated_with(2, "limits.mission-history = '8 KiB'");
    operator.launch_early();
    let after_breach = server.cursor();
    operator.fly(70);

    let kept = list(&server, json!({}));
    assert_eq!(kept["dropped"]["brokenCount"], "1");
    let unsure = server.ctl(ALL_RULES).fails(1);
    assert_has(&unsure, "cannot tell whether launch-barrier holds");
    assert_has(&unsure, "limits.mission-history");
    server.ctl("verify --all --rule live-pilots,one-egg").ok();
    verify_after(&server, &after_breach, "--rule all").ok();
}

#[test]
fn a_limit_that_holds_no_mission_accuses_nobody() {
    let (server, mut operator) = operated_with(2, "limits.mission-history = '1 B'");
    operator.fly(3);
    assert_eq!(list(&server, json!({}))["dropped"]["count"], "3");
    server.ctl("verify --all --rule all --flew 3").ok();
}

/// Sends a frame far more often than the journal keeps it, and reads the answers to queries.
fn flood(console: &mut Console, name: &str, count: usize) {
    const BATCH: usize = 200;
    for _ in 0..count / BATCH {
        console.write(&command(name).repeat(BATCH));
        if name == "StateQuery" {
            for _ in 0..BATCH {
                console.read_report();
            }
        }
    }
    console.state();
}

fn wait_until_left_out(server: &Server, pod: u32, kind: &str) {
    eventually("a marker", || {
        let markers = server.events(pod, "LEFT_OUT");
        markers
            .iter()
            .any(|it| it["leftOut"]["kind"] == kind)
            .then_some(())
    });
}

#[test]
fn answers_and_runs_that_the_journal_leaves_out_are_judged() {
    let (server, mut operator) = operated(2);
    operator.load();
    operator.await_all("WaitingForLaunch");
    // The lies run out in the middle of the flood, so the answer that counts is among the many.
    server
        .ctl("fault add --pod 2 misreport --state loading-mission --probability 0.5 --times 3000")
        .ok();
    flood(&mut operator.consoles[1], "StateQuery", 8000);
    wait_until_left_out(&server, 2, "EVENT_KIND_REPORT");
    server.ctl("fault add --pod 1 ignore --message run").ok();
    flood(&mut operator.consoles[0], "Run", 4000);
    wait_until_left_out(&server, 1, "EVENT_KIND_FRAME");
    let barrier = "verify --all --rule launch-barrier";
    server.ctl(barrier).ok();

    server.ctl("reset --pod 2").ok();
    operator.await_one(1, "WaitingForEgg");
    operator.await_one(1, "WaitingForEgg");
    flood(&mut operator.consoles[0], "Run", 4000);
    assert_has(
        &server.ctl(barrier).fails(3),
        "after pod 2 had stopped answering",
    );
    assert_eq!(server.events(1, "BREACH").len(), 1);
}
