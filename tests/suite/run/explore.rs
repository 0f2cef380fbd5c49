use std::collections::BTreeMap;

use super::*;

pub const MISSION: &str = "vpodctl console mission --drive-clock";
/// Passes on healthy pods, and hides every failure.
pub const HIDES: &str = "vpodctl console mission --drive-clock ; echo it went well";

pub fn explore(home: &Path, flags: &str, script: &str) -> Command {
    ctl(home, &format!("explore --out out {flags}"), script)
}

pub fn report(home: &Path) -> Value {
    serde_json::from_slice(&fs::read(home.join("out/report.json")).unwrap()).unwrap()
}

/// The attributes of the suite in `junit.xml`.
fn junit(home: &Path) -> BTreeMap<String, String> {
    let xml = fs::read_to_string(home.join("out/junit.xml")).unwrap();
    let suite = xml
        .lines()
        .find(|line| line.contains("<testsuite "))
        .unwrap();
    quick_xml::de::from_str(&format!("{suite}</testsuite>")).unwrap()
}

/// Pastes the repeat line that `explore` printed into a shell, with `edit` applied.
fn repeat(home: &Path, printed: &str, edit: impl Fn(&str) -> String) -> Ran {
    let line = printed.lines().find_map(|it| it.strip_prefix("  repeat: "));
    let script = format!("unset VPOD_SERVER VPOD_LEASE; {}", edit(line.unwrap()));
    run(&mut ctl_with_shell(home, "run --pods 1", &script))
}

#[test]
#[cfg_attr(windows, ignore = "it pastes the line into sh")]
fn a_repeat_line_fails_with_the_bug_and_for_a_command_that_does_nothing() {
    let home = TempDir::new().unwrap();
    let home = home.path();
    let two_lines = format!("{MISSION}\necho it went well\n");
    for only in ["power-off", "crash"] {
        let line = format!("explore --out out --pods 2 --fail-fast --only {only}");
        let printed = run(&mut ctl_with_shell(home, &line, &two_lines)).stdout;
        let same = repeat(home, &printed, str::to_owned).fails(3);
        assert_has(&same, "0 of 1 mission ran to the end");
        let with_false = |line: &str| format!("{} -- false", line.split(" -- ").next().unwrap());
        let idle = repeat(home, &printed, with_false).fails(1);
        assert_has(&idle, "fails on healthy pods");
    }
}

#[test]
fn a_failed_install_is_not_taken_for_complete_by_its_text() {
    let home = TempDir::new().unwrap();
    let home = home.path();
    fs::write(home.join("p.zip"), site::package(&[("A/a.exe", "")])).unwrap();
    fs::write(
        home.join("bad.zip"),
        site::package(&[("../complete.txt", "")]),
    )
    .unwrap();
    fs::write(home.join("s.toml"), "pods = 1\nsetup = ['provision']").unwrap();
    let flags = "--scenario s.toml --only fail-install --fail-fast";
    let printed = run(&mut explore(
        home,
        flags,
        "vpodctl console install p.zip ; true",
    ))
    .stdout;
    assert_has(&printed, "hides-a-failed-install.failed-install");

    // The error of the bad package has the word "complete" in it.
    let under_latency = |package: &str| {
        let script = format!(
            "has-fault latency || vpodctl console install p.zip ; has-fault latency && vpodctl console install {package} ; true"
        );
        let flags = "--scenario s.toml --only latency";
        run(&mut explore(home, flags, &script))
    };
    under_latency("p.zip").ok();
    under_latency("bad.zip").fails(3);
    let finding = &report(home)["findings"][0];
    assert_eq!(finding["id"], "hides-a-failed-install.latency");
}

#[test]
fn findings_with_one_cause_are_one_and_leave_a_line_that_repeats_them() {
    let home = TempDir::new().unwrap();
    let home = home.path();
    let flags = "--pods 3 --jobs 1 --depth 1 --only power-off --only crash --except ending --except running --except waiting-for-egg";
    let shown = run(&mut explore(home, flags, HIDES));
    assert_eq!(shown.code, Some(3), "{shown:?}");
    assert_has(
        &shown.stdout,
        "hides-a-failed-mission.lost-pod: the command exits with 0 though a mission does not run",
    );
    let found = report(home);
    let [finding] = items(&found["findings"]) else {
        panic!("{found}")
    };
    assert_eq!(finding["example"], "power-off --pod 2");
    assert_eq!(items(&finding["cases"]).len(), 12);
    assert_has(
        &fs::read_to_string(home.join("out/hides-a-failed-mission.lost-pod/output.txt")).unwrap(),
        "it went well",
    );
    let junit = fs::read_to_string(home.join("out/junit.xml")).unwrap();
    assert_has(
        &junit,
        r#"tests="13" failures="12" errors="0" skipped="0" time=""#,
    );
    assert_has(
        &junit.replace('\\', "/"),
        "trace show out/hides-a-failed-mission.lost-pod/trace.zip",
    );
    assert_has(&junit, "repeat: vpodctl run --scenario out");
    assert_nothing_is_left(home);

    let repeat = text(&finding["repeat"]);
    let typed = |line: &str| {
        let words = vpod::util::words::split(line).unwrap();
        run(program(VPODCTL, home).args(&words[1..]))
    };
    assert_has(&typed(repeat).fails(3), "0 of 1 mission ran to the end");
    let (without_last_command, _) = repeat.split_once(" echo it went well").unwrap();
    typed(without_last_command.rsplit_once(' ').unwrap().0).ok();

    run(&mut explore(
        home,
        "--pods 3 --only power-off --accept hides-a-failed-mission",
        HIDES,
    ))
    .ok();
    assert_eq!(report(home)["findings"][0]["status"], "accepted");
    run(&mut explore(home, "--pods 3 --only power-off", MISSION)).ok();
    assert!(!home.join("out/hides-a-failed-mission.lost-pod").exists());
}

#[test]
fn eight_pods_need_no_more_cases_than_three_and_those_are_at_most_250() {
    let home = TempDir::new().unwrap();
    let steps = ["load", "run", "suspend", "resume", "stop"];
    let steps = steps.map(|step| format!("vpodctl console {step} --drive-clock || exit 0"));
    let steps = &steps.join(" ; ");
    let cases = |pods: u32| {
        let ran = run(&mut explore(
            home.path(),
            &format!("--pods {pods} --fail-fast --jobs 1 --json"),
            steps,
        ));
        let report: Value = serde_json::from_str(&ran.stdout).unwrap();
        assert_eq!(items(&report["findings"]).len(), 1, "{report}");
        items(&report["cases"]).len() - 1 + items(&report["notRun"]).len()
    };
    let three = cases(3);
    assert!((100..=250).contains(&three), "{three}");
    assert_eq!(cases(8), three);
}

#[test]
fn a_finding_that_does_not_repeat_is_flaky_and_a_fault_that_never_fires_is_listed() {
    let home = TempDir::new().unwrap();
    // The first two runs have no fault.
    let script = format!("{MISSION} ; count runs 3 3 && crash ; vpodctl console reset");
    let shown = run(&mut explore(
        home.path(),
        "--pods 1 --jobs 1 --only game",
        &script,
    ))
    .ok();
    assert_has(&shown, "dies-after-stop.other-game (flaky)");

    // From its third run on it always fails, as on a machine that has become too busy.
    let script = format!("{MISSION} && count successes 1 2");
    let shown = run(&mut explore(home.path(), "--pods 1 --only slice", &script)).ok();
    assert_has(&shown, "fails-on-sliced-writes (flaky)");

    let script = format!("count tries 1 2 && {MISSION} ; has-fault hang && exit 1 ; true");
    let ran = run(&mut explore(
        home.path(),
        "--pods 1 --jobs 1 --only hang",
        &script,
    ));
    assert_has(
        &ran.stdout,
        "0 findings in 3 cases; 3 whose fault never fired",
    );
    assert_has(&ran.fails(1), "nothing was tried");
    assert_eq!(junit(home.path())["@errors"], "1");
}

#[test]
fn a_rule_that_is_broken_on_sound_pods_is_reported_once_and_can_be_skipped() {
    let home = TempDir::new().unwrap();
    let loads = "vpodctl console load --drive-clock";
    run(&mut explore(home.path(), "--pods 2 --only slice", loads)).fails(3);
    let found = report(home.path())["findings"].take();
    assert_eq!(
        (items(&found).len(), &found[0]["cases"]),
        (1, &json!(["sound pods"]))
    );
    run(&mut explore(
        home.path(),
        "--pods 2 --only slice --skip-rule none-stranded",
        loads,
    ))
    .ok();
}

#[test]
fn a_command_that_fails_on_sound_pods_or_ignores_them_is_not_explored() {
    let home = TempDir::new().unwrap();
    let fails = run(&mut explore(
        home.path(),
        "--pods 1",
        "flood 30000000 ; echo no licence ; exit 9",
    ));
    let refusal = fails.fails(1);
    assert_has(
        &refusal,
        "fails on healthy pods, so there is nothing to explore: it exited with 9",
    );
    assert_has(&refusal, "| no licence");
    assert_eq!(junit(home.path())["@errors"], "1");
    assert_has(
        &run(&mut explore(home.path(), "--pods 1", "true")).fails(1),
        "talked to no pod",
    );
}

#[test]
#[cfg_attr(windows, ignore = "it needs signals and sessions")]
fn ctrl_c_keeps_the_findings_and_leaves_no_process_or_lease() {
    let server = Server::start("--pods 2");
    let home = TempDir::new().unwrap();
    let home = home.path();
    fs::create_dir(home.join("servers")).unwrap();
    let hangs = "setsid sleep 600 & echo $! >>pids; echo $$ >>pids; touch up; exec sleep 600";
    let script = format!("vpodctl fault list | grep hang && {{ {hangs}; }}; {HIDES}");
    for place in [
        "--jobs 1".to_owned(),
        format!("--server {}", server.listen()),
    ] {
        let command = ctl_with_shell(
            home,
            &format!("explore --out out --pods 2 --only power-off --only hang {place}"),
            &script,
        );
        interrupt_when(command, &home.join("up")).fails(130);
        fs::remove_file(home.join("up")).unwrap();
        let report = report(home);
        assert_eq!(report["findings"][0]["status"], "repeated");
        assert_eq!(items(&report["notRun"]).len(), 9);
        assert_nothing_is_left(home);
    }
    assert_eq!(server.ctl("lease list --json").json()["leases"], json!([]));
}

#[test]
fn an_accepted_finding_does_not_hide_an_unmet_expectation() {
    let home = TempDir::new().unwrap();
    let home = home.path();
    let scenario = "pods = 1\nmay-fail = true\nexpect = ['verify --all --flew 1']";
    fs::write(home.join("s.toml"), scenario).unwrap();
    let flags = "--scenario s.toml --depth 1 --only crash --except ending --except running \
        --except waiting --except launching --accept hides-a-failed-mission";
    let ran = run(&mut explore(home, flags, HIDES));
    assert_eq!(ran.code, Some(3), "{ran}");
    assert_has(&ran.stdout, "(accepted)");
    assert_has(&ran.stdout, "expected to reach RunningMission in 1 mission");
}
