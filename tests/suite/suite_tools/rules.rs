//! Verify's rules of a console, and what else it says across pods.

use crate::support::*;

/// Consoles on pods 1 and 2 of three, and an egg that names those two.
fn pair() -> (Server, [Console; 2], Vec<u8>) {
    let server = Server::paused("--pods 3");
    let [one, two] = [1, 2].map(|pod| server.address(pod, "munga").ip().to_string());
    let consoles = [server.console(1), server.console(2)];
    (server, consoles, egg(&[&one, &two]))
}

fn check_and_load(consoles: &mut [Console], egg: &[u8]) {
    consoles
        .iter_mut()
        .for_each(|it| assert_eq!(it.state(), "WaitingForEgg"));
    consoles.iter_mut().for_each(|it| it.load(egg));
}

#[test]
fn the_stand_in_console_keeps_every_rule_mission_after_mission() {
    let server = Server::start("--pods 4");
    for _ in 0..3 {
        server.ctl("console mission --all --drive-clock").ok();
    }
    server
        .ctl("verify --all --rule all --checked-within 1m --egg-pilots 1-4")
        .ok();
    server.ctl("restore --pod 2").ok();
    server.ctl("verify --all --rule all").ok();
    // The answers are not counted among the events with that text.
    server
        .ctl("verify --pod 1 --text LaunchingMission --times 6")
        .ok();
    server
        .ctl("verify --pod 1 --kind report --text RunningMission --times 3")
        .ok();
}

#[test]
fn a_run_before_the_last_pilot_has_answered_breaks_the_barrier() {
    let (server, mut consoles, egg) = pair();
    check_and_load(&mut consoles, &egg);
    server.ctl("clock advance --all 1s").ok();
    let cursor = server.cursor();
    // Pod 2 has loaded, but the console has not asked.
    consoles[0].state();
    consoles[0].send("Run");
    consoles[1].state();
    consoles[1].send("Run");
    let story = server
        .ctl(&format!(
            "verify --pod 1 --rule all --after {}",
            text(&cursor)
        ))
        .fails(3);
    assert_has(&story, "launch-barrier is broken: pod 1 got Run at ");
    assert_has(
        &story,
        "before pod 2 had answered WaitingForLaunch\n  pod 2 got the egg at ",
    );
    assert_has(&story, "had answered WaitingForEgg (Red Planet) since -0.");
    assert_has(&story, "; it answered WaitingForLaunch at ");
    server.ctl("verify --pod 2-3 --rule all").ok();
    server
        .ctl(&format!(
            "verify --all --rule all --after {}",
            text(&server.cursor())
        ))
        .ok();
}

#[test]
fn an_answer_that_never_left_does_not_count() {
    let (server, mut consoles, egg) = pair();
    check_and_load(&mut consoles, &egg);
    server.ctl("clock advance --all 1s").ok();
    server
        .ctl("fault add --pod 2 stall --direction from-pod")
        .ok();
    consoles[1].write(&command("StateQuery"));
    server
        .ctl("verify --pod 2 --faults-fired --within 50s")
        .ok();
    consoles[0].state();
    consoles[0].send("Run");
    server.ctl("verify --pod 1 --rule launch-barrier").fails(3);
}

#[test]
fn an_egg_needs_live_pilots_of_one_game_unless_they_are_assumed() {
    let (server, mut consoles, two) = pair();
    check_and_load(&mut consoles[..1], &two);
    let story = server.ctl("verify --all --rule live-pilots").fails(3);
    assert_has(
        &story,
        "the egg names pod 2, which had not answered WaitingForEgg",
    );
    assert_has(&story, "pod 2 got no egg, and had answered nothing");

    server.ctl("reset --all").ok();
    server.ctl("set --pod 2 --game bt").ok();
    check_and_load(&mut consoles, &two);
    let story = server.ctl("verify --all --rule one-game").fails(3);
    assert_has(
        &story,
        "pod 1 had answered with Red Planet, and pod 2 with BattleTech",
    );

    for (assumed, code) in [("10.9.9.8", 3), ("10.9.9.9", 0)] {
        server.ctl("restore --all").ok();
        server
            .ctl(&format!("set --all --assumed-peers {assumed}"))
            .ok();
        check_and_load(&mut [server.console(3)], &egg(&["10.9.9.9"]));
        assert_eq!(
            server.ctl("verify --all --rule live-pilots").code,
            Some(code)
        );
    }
}

#[test]
fn a_pod_is_stranded_unless_a_fault_fired_on_it() {
    let (server, mut consoles, egg) = pair();
    server
        .ctl("fault add --pod 2 hang --in loading-mission")
        .ok();
    check_and_load(&mut consoles, &egg);
    let story = server.ctl("verify --all --rule none-stranded").fails(3);
    assert_has(
        &story,
        "pod 1: none-stranded is broken: left in LoadingMission",
    );
    assert!(!story.contains("pod 2"), "{story}");
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| server.ctl("verify --all --rule none-stranded --within 50s"));
        consoles[0].send("Abort");
        waiting.join().unwrap().ok();
    });
}

#[test]
fn the_check_at_the_click_covers_a_pilot_that_got_no_egg() {
    let (server, mut consoles, egg) = pair();
    consoles[1].state();
    server.ctl("power-off --pod 2").ok();
    check_and_load(&mut consoles[..1], &egg);
    server
        .ctl("verify --all --rule live-pilots --checked-within 1m")
        .ok();
    let pilots = server.events(1, "EGG")[0]["egg"]["pilots"].take();
    let age = |at: usize| {
        text(&pilots[at]["answerAge"])
            .trim_end_matches('s')
            .parse::<f64>()
            .unwrap()
    };
    assert!(age(0) < age(1), "{pilots}");
    let between = ((age(0) + age(1)) / 2.0 * 1e9) as u64;
    let story = server
        .ctl(&format!("verify --all --checked-within {between}ns"))
        .fails(3);
    assert_has(&story, "checked-within is broken: pod 2 had last answered ");
}

#[test]
fn a_rule_cannot_tell_without_readable_pilots_but_can_with_lost_history() {
    let server = Server::configured("--pods 2", "limits.journal = '16 KiB'");
    check_and_load(&mut [server.console(1)], b"binary");
    let unsure = server.ctl("verify --pod 1 --rule live-pilots").fails(1);
    assert_has(
        &unsure,
        "cannot tell whether live-pilots holds: the egg has no readable pilots",
    );

    server.ctl("restore --all").ok();
    server.console(2).state();
    (0..60).for_each(|_| assert_eq!(server.console(2).state(), "WaitingForEgg"));
    let (cursor, two) = (server.cursor(), server.address(2, "munga").ip().to_string());
    check_and_load(&mut [server.console(1)], &egg(&[&two]));
    let line = format!(
        "verify --pod 1 --rule live-pilots --after {}",
        text(&cursor)
    );
    server.ctl(&line).ok();
}

#[test]
fn an_egg_may_name_its_pilots_with_their_ports() {
    let server = Server::start("--pods 2");
    let [one, two] = [1, 2].map(|pod| server.address(pod, "munga"));
    let egg = egg(&[&one.to_string(), &two.to_string()]);
    check_and_load(&mut [server.console(1)], &egg);
    let verify = |pilots: &str| server.ctl(&format!("verify --pod 1 --egg-pilots {pilots}"));
    verify("1-2").ok();
    verify(&format!("1,{}", two.ip())).ok();
    verify("1").fails(3);
}

#[test]
fn the_eggs_pilots_absent_fields_and_unfired_faults_are_named() {
    let (server, mut consoles, egg) = pair();
    check_and_load(&mut consoles, &egg);
    let two = server.address(2, "munga").ip();
    server
        .ctl(&format!(
            "verify --pod 1 --egg-pilots 1,{two} --no-egg-field map=arena --no-egg-field cheat"
        ))
        .ok();
    assert_has(
        &server.ctl("verify --pod 1 --egg-pilots 1-3").fails(3),
        "to have the pilots",
    );
    let present = server
        .ctl("verify --pod 1 --no-egg-field mission.map")
        .fails(3);
    assert_has(
        &present,
        "to have no [mission] map=..., but it has [mission] map=canal",
    );
    server.ctl("fault add --pod 1 ignore --message stop").ok();
    let unfired = server
        .ctl("verify --all --faults-fired --within 10ms")
        .fails(3);
    assert_has(&unfired, "fault 1 (ignore Stop) never did");
    // Waiting cannot mend this one, so the hour is not waited out.
    server
        .ctl("verify --pod 1 --message egg-ack --times 0 --message run --within 1h")
        .fails(3);
}

#[test]
fn an_answer_is_as_old_as_its_leaving() {
    let (server, mut consoles, egg) = pair();
    server
        .ctl("fault add --pod 2 stall --direction from-pod")
        .ok();
    consoles[1].write(&command("StateQuery"));
    server
        .ctl("verify --pod 2 --faults-fired --within 50s")
        .ok();
    check_and_load(&mut consoles[..1], &egg);
    assert_has(
        &server.ctl("verify --all --checked-within 1h").fails(3),
        "pod 2 had never answered",
    );
}

#[test]
fn an_address_that_two_pilots_share_is_given_twice() {
    let server = Server::start("");
    let one = server.address(1, "munga");
    let address = one.ip();
    let egg = egg(&[&one.to_string(), &format!("{address}:9")]);
    check_and_load(&mut [server.console(1)], &egg);
    let verify = |pilots: String| server.ctl(&format!("verify --pod 1 --egg-pilots {pilots}"));
    verify(format!("{address},{address}")).ok();
    verify(format!("1,1,{address},{address}")).ok();
    verify(format!("1,{address}")).fails(3);
    verify(format!("{address},{address},{address}")).fails(3);
}
