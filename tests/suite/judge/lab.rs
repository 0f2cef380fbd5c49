//! Verdicts on missions across three servers. `lab/rules.rs` has each rule across two.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use super::*;
use crate::ctl::rig::Relay;

/// A pause that is far longer than the error of the clocks, also on a busy machine.
const MARGIN: Duration = Duration::from_millis(250);

/// Three servers of one pod, which follow each other through relays.
struct Lab {
    bays: [Server; 3],
    links: [Relay; 3],
}

impl Lab {
    fn start() -> (Self, Operator) {
        let home = new_home();
        let links = [(); 3].map(|()| Relay::cut_off());
        let entries = (1..).zip(&links);
        let entries =
            entries.map(|(bay, link)| format!("servers.bay{bay}.address = '{}'\n", link.address));
        fs::write(home.path().join("lab.toml"), String::from_iter(entries)).unwrap();
        let bays = links.each_ref().map(|link| {
            let server = Server::start_in(&home, "--no-manage --lab lab.toml");
            link.lead_to(&server);
            server
        });
        for bay in &bays {
            eventually("the other bays", || {
                let about = bay.api.ok("ServerService/GetServer", json!({}));
                let followed = items(&about["labServers"]);
                let is_whole = followed.len() == 2 && followed.iter().all(|it| it["problem"] == "");
                is_whole.then_some(())
            });
        }
        let operator = Operator::across(&bays);
        (Self { bays, links }, operator)
    }

    fn ctl(&self, line: &str) -> Ran {
        let mut command = program(VPODCTL, self.bays[0].home.path());
        command.args(["--lab", "lab.toml", "--timeout", "60s"]);
        run(command.args(line.split_whitespace()))
    }
}

/// Flies a sound mission whose verdict does not depend on how well the clocks are matched.
fn fly_with_margins(operator: &mut Operator) {
    operator.load();
    operator.await_all("WaitingForLaunch");
    sleep(MARGIN);
    operator.launch_and_stop();
    sleep(MARGIN);
}

#[test]
fn quick_sound_missions_are_never_accused_however_large_the_clocks_error() {
    let (lab, mut operator) = Lab::start();
    operator.fly(60);
    for delay in [0, 0, 1, 3, 10, 30] {
        lab.links[1].delay(Duration::from_millis(delay));
        let verdict = lab.ctl(ALL_RULES);
        // These missions are shorter than the error, so the clocks may leave the verdict open.
        if verdict.code != Some(0) {
            assert_has(&verdict.fails(1), "clocks are matched only to within");
        }
    }
    lab.ctl("verify --all --flew 60").ok();
}

#[test]
fn each_early_launch_is_listed_also_after_a_restore() {
    let (lab, mut operator) = Lab::start();
    operator.launch_early();
    sleep(MARGIN);
    fly_with_margins(&mut operator);
    operator.launch_early();
    let story = lab.ctl(ALL_RULES).fails(3);
    assert_eq!(
        story.matches("launch-barrier is broken").count(),
        2,
        "{story}"
    );

    lab.ctl("restore --all").ok();
    let missions = lab.ctl("missions --json").json();
    assert_eq!(
        breaches(&missions),
        ["1 launch-barrier", "3 launch-barrier"]
    );
}

#[test]
fn a_sound_mission_stays_sound_when_a_pilot_is_removed_or_restored() {
    let (lab, mut operator) = Lab::start();
    fly_with_margins(&mut operator);
    let first_bay = "verify --pod bay1/1 --rule all";
    assert_has(&lab.ctl(ALL_RULES).ok(), "1 mission");
    lab.ctl("remove --pod bay2/1").ok();
    lab.ctl(first_bay).ok();
    lab.ctl("restore --pod bay3/1").ok();
    lab.ctl(first_bay).ok();
}

#[test]
fn a_sound_mission_is_not_accused_when_a_pilots_server_has_restarted() {
    let (mut lab, mut operator) = Lab::start();
    fly_with_margins(&mut operator);
    // The new server starts while the old one has its addresses, so it gets others.
    let restarted = Server::start_in(&lab.bays[0].home, "--no-manage --lab lab.toml");
    lab.links[2].cut();
    lab.links[2].lead_to(&restarted);
    lab.bays[2] = restarted;
    let unsure = lab.ctl("verify --pod bay1/1 --rule all").fails(1);
    assert_has(&unsure, "may be a pod of bay3");
}

#[test]
fn eggs_that_differ_between_servers_break_one_egg() {
    let (lab, mut operator) = Lab::start();
    operator.await_all("WaitingForEgg");
    let maps = ["map=canal", "map=canal", "map=arena"];
    for (console, map) in operator.consoles.iter_mut().zip(maps) {
        console.load(&egg_with(&[map], &operator.pilots));
    }
    sleep(MARGIN);
    operator.abort();
    let story = lab.ctl("verify --all --rule one-egg").fails(3);
    assert_has(&story, "the eggs have different maps");
}
