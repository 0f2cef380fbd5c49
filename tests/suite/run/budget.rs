//! `explore --for`, which goes on with random cases.

use std::time::{Duration, Instant};

use super::rig::*;
use super::*;

const FEW_CASES: &str =
    "--pods 2 --depth 1 --only \"crash --in loading\" --only \"crash --in running\"";

#[test]
fn the_search_fills_its_time_and_ends() {
    let rig = Rig::new();
    let began = Instant::now();
    let ran = rig.explore(&format!("{FEW_CASES} --for 10s"), "", "fly");
    assert_has(&ran.ok(), "0 findings in");
    assert!(began.elapsed() >= Duration::from_secs(10));
    assert_nothing_is_left(rig.home());
}

#[test]
fn the_random_cases_depend_only_on_the_seed() {
    // The command shows its bug after a fixed number of runs, and that ends the search.
    let cases_of = |seed: u32| {
        let rig = Rig::new();
        let flags = format!("{FEW_CASES} --for 1h --fail-fast --seed {seed}");
        let said = rig.explore(&flags, "", "fly tires").fails(3);
        assert_has(&said, &format!("the seed {seed}"));
        let report = rig.report();
        Vec::from_iter(items(&report["cases"]).iter().map(|it| it["name"].clone()))
    };
    let first = cases_of(7);
    assert_eq!(cases_of(7), first);
    assert_ne!(cases_of(8), first);
}

#[test]
fn a_finding_is_written_while_the_search_goes_on() {
    let rig = Rig::new();
    let line = format!("explore --out out --speed 100 --jobs 1 --for 2m {FEW_CASES}");
    let mut command = rig.command(&line, "", "fly hides-failure");
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let mut vpodctl = command.spawn().unwrap();
    let id = "hides-a-failed-mission.lost-pod";
    eventually("the finding in each report", || {
        let has_it = |file: &str| {
            let written = fs::read_to_string(rig.home().join("out").join(file));
            written.is_ok_and(|it| it.contains(id))
        };
        let reports = ["report.json", "index.html"];
        reports.into_iter().all(has_it).then_some(())
    });
    let was_running = vpodctl.try_wait().unwrap().is_none();
    vpodctl.kill().unwrap();
    vpodctl.wait().unwrap();
    assert!(was_running);

    let finding = &rig.report()["findings"][0];
    assert_eq!(finding["status"], "repeated");
    assert_has(&rig.read(text(&finding["scenario"])), id);
    let trace = Unpacked::of(&rig.home().join(text(&finding["trace"])));
    assert!(trace.has(b"fired: crash"));
}
