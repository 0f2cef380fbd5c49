//! The rule one-egg, and the ways in which an egg can name a pilot.

use super::*;

const FIELDS: [&str; 3] = ["adventure=Red Planet", "map=canal", "scenario=race"];

/// Gives each pod its own egg, and then aborts the mission.
fn load_each(operator: &mut Operator, eggs: &[Vec<u8>]) {
    operator.await_all("WaitingForEgg");
    for (console, egg) in operator.consoles.iter_mut().zip(eggs) {
        console.load(egg);
    }
    operator.abort();
}

/// Asserts that the server has one mission, which broke one-egg and nothing else.
#[track_caller]
fn assert_breaks_one_egg(server: &Server, cause: &str) {
    let story = server.ctl(ALL_RULES).fails(3);
    assert_has(&story, &format!("one-egg is broken: {cause}"));
    let missions = list(server, json!({}));
    assert_eq!(numbers(&missions), [1]);
    assert_eq!(breaches(&missions), ["1 one-egg"]);
}

#[test]
fn eggs_that_list_different_pilots_are_named_as_that() {
    let (server, mut operator) = operated(3);
    let all = egg_with(&FIELDS, &operator.pilots);
    let last_two = egg_with(&FIELDS, &operator.pilots[1..]);
    operator.await_all("WaitingForEgg");
    for (console, egg) in operator
        .consoles
        .iter_mut()
        .zip([&all, &last_two, &last_two])
    {
        console.load(egg);
    }
    operator.launch_and_stop();
    assert_breaks_one_egg(&server, "the eggs list different pilots");
    assert!(!server.ctl(ALL_RULES).stderr.contains("got no egg"));
}

#[test]
fn eggs_must_agree_in_adventure_map_and_scenario() {
    let others = [
        ("adventure=Other", "adventures"),
        ("map=arena", "maps"),
        ("scenario=duel", "scenarios"),
    ];
    for (index, (other, name)) in others.into_iter().enumerate() {
        let (server, mut operator) = operated(2);
        let mut odd_fields = FIELDS;
        odd_fields[index] = other;
        let eggs = [FIELDS, odd_fields].map(|fields| egg_with(&fields, &operator.pilots));
        load_each(&mut operator, &eggs);
        assert_breaks_one_egg(&server, &format!("the eggs have different {name}"));
    }
}

#[test]
fn eggs_may_differ_in_other_fields_and_in_the_order_of_pilots() {
    let (server, mut operator) = operated(2);
    let reversed = Vec::from_iter(operator.pilots.iter().rev().cloned());
    let first = egg_with(&["map=canal", "seat=1"], &operator.pilots);
    let second = egg_with(&["map=canal", "seat=2"], &reversed);
    load_each(&mut operator, &[first, second]);
    assert_has(&server.ctl(ALL_RULES).ok(), "1 mission");
}

#[test]
fn no_pilot_may_be_listed_twice_even_in_two_forms() {
    for suffix in ["", ":1501"] {
        let (server, mut operator) = operated(2);
        operator
            .pilots
            .push(format!("{}{suffix}", operator.pilots[1]));
        operator.fly(1);
        assert_breaks_one_egg(&server, "the egg lists pod 2 twice");
    }
}

#[test]
fn a_cockpit_that_gets_an_egg_must_be_listed_but_a_camera_need_not_be() {
    let (server, mut operator) = operated(3);
    operator.pilots.pop();
    operator.fly(1);
    assert_breaks_one_egg(&server, "pod 3 got an egg that does not list it");

    let cursor = server.cursor();
    server.ctl("set --pod 3 --role live-camera").ok();
    operator.fly(1);
    // The camera's egg may also be the first.
    operator.consoles.reverse();
    operator.fly(1);
    assert_has(
        &verify_after(&server, &cursor, "--rule all --flew 2").ok(),
        "2 missions",
    );
}

#[test]
fn a_pilot_with_a_port_is_that_pod() {
    let (server, mut operator) = operated(2);
    operator.pilots = Vec::from_iter((1..=2).map(|pod| server.address(pod, "munga").to_string()));
    operator.fly(1);
    server.ctl(ALL_RULES).ok();
    operator.launch_early();
    assert_has(&server.ctl(ALL_RULES).fails(3), "before pod 2 had answered");
}

#[test]
fn a_pilot_that_is_no_address_cannot_be_judged() {
    let (server, mut operator) = operated(2);
    operator.pilots[1] = "cockpit-two".to_owned();
    operator.fly(1);
    let unsure = server.ctl(ALL_RULES).fails(1);
    assert_has(
        &unsure,
        "cockpit-two is in the egg as a pilot, and is no IPv4 address",
    );
    assert!(!unsure.contains("is broken"), "{unsure}");
}

#[test]
fn pods_that_share_an_address_are_told_apart_by_their_ports_or_not_judged() {
    // The first server only reserves a block of addresses, so that no other test has this one.
    let reservation = Server::start("--no-manage");
    let address = reservation.address(1, "munga").ip();
    let pod_table = |pod: u32| {
        format!(
            "[[pod]]\nnumber = {pod}\naddress = '{address}'\nmunga-port = {}\n",
            1510 + pod
        )
    };
    let home = new_home();
    let config = pod_table(1) + &pod_table(2);
    std::fs::write(home.path().join("config.toml"), config).unwrap();
    let mut command = program(SERVER, home.path());
    command.args(["--ephemeral", "--no-manage", "--config", "config.toml"]);
    let server = Server::launch(&home, &mut command);
    let mut operator = Operator::of(&server);
    assert_eq!(operator.pilots[0], operator.pilots[1]);
    let without_ports = operator.pilots.clone();
    operator.pilots = Vec::from_iter((1..=2).map(|pod| server.address(pod, "munga").to_string()));
    operator.fly(1);
    server.ctl(ALL_RULES).ok();
    operator.launch_early();
    assert_has(&server.ctl(ALL_RULES).fails(3), "before pod 2 had answered");

    let cursor = server.cursor();
    operator.pilots = without_ports;
    operator.fly(2);
    let unsure = verify_after(&server, &cursor, "--rule all").fails(1);
    assert_has(&unsure, "is the address of several pods");
    verify_after(&server, &cursor, "--flew 2").ok();
    assert_eq!(numbers(&list(&server, json!({}))), [1, 2, 3, 4]);
}
