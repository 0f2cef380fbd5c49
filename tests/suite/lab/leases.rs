//! Leases that span servers.

use std::thread;

use super::*;

fn queued(lab: &Lab, holder: &str) {
    let is_there = |line: &str| line.contains(holder) && line.contains("queue");
    eventually("the queue", || {
        lab.ctl("lease list")
            .ok()
            .lines()
            .any(is_there)
            .then_some(())
    });
}

fn none() -> [Vec<String>; 2] {
    Default::default()
}

#[test]
fn a_lease_spans_servers_only_if_it_must() {
    let lab = Lab::start();
    let small = lab.ctl("lease acquire --count 1").ok();
    // Three pods are free, but one server has two.
    lab.ctl("lease acquire --pod bay2/1 --holder other").ok();
    lab.ctl("lease acquire --count 2").fails(3);
    lab.ctl("lease acquire --count 3").fails(3);
    assert_eq!(lab.holders().map(|it| it.len()), [1, 1]);

    let named = lab.ctl("lease acquire --pod bay1/2,bay2/2").ok();
    assert_eq!(
        lab.ctl(&format!("power-off --lease {named}"))
            .ok()
            .lines()
            .count(),
        2
    );
    assert_has(&lab.ctl("power-on --pod bay2/2").fails(1), "leased");
    assert_eq!(
        lab.ctl(&format!("lease release {named}"))
            .ok()
            .lines()
            .count(),
        2
    );
    assert_eq!(lab.bays[1].pod(2)["power"], "POWER_ON");
    lab.ctl(&format!("lease release {small}")).ok();
    assert_eq!(lab.holders(), [vec![], vec!["other"]]);
}

#[test]
fn a_job_finds_its_pods_on_all_its_servers_with_no_flags() {
    let lab = Lab::start();
    let flown = lab
        .ctl("lease run --count 4 -- VPODCTL console mission --drive-clock")
        .ok();
    assert_has(&flown, "bay1/1-2, bay2/1-2");
    let variables = lab.ctl("lease run --pod bay1/2,bay2/1 -- HELPER env").ok();
    assert_has(&variables, "VPOD_LEASED_PODS=bay1/2,bay2/1\n");
    let addresses = format!("{},{}", lab.address(0, 2), lab.address(1, 1));
    assert_has(&variables, &format!("VPOD_LEASED_ADDRESSES={addresses}\n"));
    assert_has(
        &lab.ctl("lease run --count 2 -- HELPER env").ok(),
        "VPOD_LEASED_PODS=1,2\n",
    );

    for (flags, cause) in [
        ("--pod bay1/1", "give --pod to"),
        ("--pods 2", "the lease has 4"),
    ] {
        let line = format!("lease run --count 4 -- VPODCTL run {flags} --wipe -- true");
        assert_has(&lab.ctl(&line).fails(2), cause);
    }

    let [first, second] = lab.bays.each_ref().map(Server::listen);
    let line = format!("--server {first},{second} lease run --count 3 -- {VPODCTL} status");
    assert_eq!(
        run(&mut bare(lab.home.path(), &line)).ok().lines().count(),
        4
    );
    assert_eq!(lab.holders(), none());
}

#[test]
fn a_scenarios_pods_are_counted_across_the_servers() {
    let lab = Lab::start();
    let scenario = "pods = 4\nspeed = 100\nsetup = ['fault add --pod 3 hang --in loading-mission']\n\
                    expect = ['verify --pod 1 --message run']";
    fs::write(lab.home.path().join("s.toml"), scenario).unwrap();
    let ran =
        lab.ctl("run --scenario s.toml --trace t.zip -- VPODCTL console mission --within 300ms");
    assert_has(&ran.fails(3), "bay1/1");
    assert_has(
        &lab.ctl("log t.zip --pod bay2/1").ok(),
        "hang in LoadingMission",
    );
    lab.ctl("run --pods 3 --speed 100 -- VPODCTL console mission")
        .ok();
    assert_eq!(lab.holders(), none());
}

only_on!(unix, "it needs signals": a_job_that_loses_a_part_is_stopped_and_gives_back_the_rest);
#[cfg(unix)]
#[test]
fn a_job_that_loses_a_part_is_stopped_and_gives_back_the_rest() {
    let lab = Lab::start();
    for (id, line) in [(1, "lease run --count 4"), (2, "run --pods 4")] {
        let job = Running::start(&mut lab.command(&format!("{line} -- VPODCTL watch --snapshot")));
        job.prints("bay2/2");
        lab.ctl(&format!("lease release --force bay2/{id}")).ok();
        let errors = job.ended().fails(1);
        assert_has(&errors, "the lease was lost");
        assert!(!errors.contains("releasing"), "{errors}");
    }
    assert_eq!(lab.holders(), none());
}

#[test]
fn a_job_that_gives_up_or_cannot_reach_a_server_holds_nothing() {
    let lab = Lab::start();
    lab.ctl("provision --all").ok();
    for busy in ["bay1/1", "bay2/1"] {
        let token = lab.ctl(&format!("lease acquire --pod {busy}")).ok();
        lab.ctl("lease acquire --count 4 --within 100ms --wipe")
            .fails(3);
        lab.ctl(&format!("lease release {token}")).ok();
        assert_eq!(lab.holders(), none());
    }
    lab.ctl("wait --all --provisioned --within 0s").ok();
    lab.ctl("lease run --count 4 --wipe -- VPODCTL status").ok();
    lab.ctl("wait --any --all --provisioned --within 0s")
        .fails(3);
    lab.links[1].cut();
    assert_has(&lab.ctl("lease acquire --count 4").fails(4), "bay2");
    assert_eq!(lab.holders(), none());
}

#[test]
fn a_large_job_is_not_overtaken_by_small_ones() {
    let lab = Lab::start();
    let tokens = ["bay1/1", "bay2/1"].map(|it| lab.ctl(&format!("lease acquire --pod {it}")).ok());
    let large =
        Running::start(&mut lab.command("lease acquire --count 4 --within 1m --holder large"));
    queued(&lab, "large");
    let list = lab.ctl("lease list").ok();
    let first = usize::from(list.contains("queue of bay2"));
    lab.ctl(&format!("lease acquire --pod bay{}/2", first + 1))
        .fails(3);
    lab.ctl(&format!("lease release {}", tokens[first])).ok();
    eventually("the first part", || {
        (lab.holders()[first] == ["large"]).then_some(())
    });
    queued(&lab, "large");
    lab.ctl("lease acquire --count 1").fails(3);
    lab.ctl(&format!("lease release {}", tokens[1 - first]))
        .ok();
    large.ended().ok();
    assert_eq!(lab.holders(), [["large"], ["large"]]);
}

#[test]
fn jobs_that_name_the_servers_in_opposite_orders_never_deadlock() {
    let lab = Lab::start();
    thread::scope(|scope| {
        for servers in ["bay1,bay2", "bay2,bay1"] {
            let line =
                format!("--server {servers} lease run --count 3 --within 50s -- VPODCTL status");
            let lab = &lab;
            scope.spawn(move || (0..10).for_each(|_| drop(lab.ctl(&line).ok())));
        }
    });
    assert_eq!(lab.holders(), none());
}

#[test]
fn a_waiting_job_takes_whichever_pods_become_free() {
    let lab = Lab::start();
    lab.ctl("lease acquire --pod bay1/1 --holder long").ok();
    let short = lab.ctl("lease acquire --pod bay2/all").ok();
    let job = Running::start(&mut lab.command("lease acquire --count 3 --within 1h --holder job"));
    queued(&lab, "job");
    lab.ctl(&format!("lease release {short}")).ok();
    job.ended().ok();
    assert_eq!(lab.holders(), [vec!["long", "job"], vec!["job"]]);
}

#[test]
fn a_silent_server_or_a_second_address_costs_no_lease() {
    let lab = Lab::start();
    let twice = format!("--server {},{}", lab.bays[0].listen(), lab.links[0].address);
    let ran = run(&mut bare(
        lab.home.path(),
        &format!("{twice} lease acquire --count 3 --within 1m"),
    ));
    assert_has(&ran.fails(1), "do not have 3 pods");
    lab.links[0].freeze();
    assert_eq!(
        lab.ctl("lease acquire --within 1s --json").json()["server"],
        "bay2"
    );
}
