//! With their defaults, `run`, `explore` and `lease run` neither change nor give away what is the user's.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::explore::{HIDES, MISSION, explore, report};
use super::*;

const FINDING: &str = "out/hides-a-failed-mission.lost-pod";
const FINDS_ONE: &str = "--pods 2 --only power-off";

/// Every file below a folder, with its bytes.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(contents(&path));
        } else {
            files.insert(path.clone(), fs::read(path).unwrap());
        }
    }
    files
}

#[track_caller]
fn assert_unchanged(before: &BTreeMap<PathBuf, Vec<u8>>) {
    assert!(!before.is_empty());
    for (path, bytes) in before {
        assert_eq!(fs::read(path).ok().as_ref(), Some(bytes), "{path:?}");
    }
}

fn write(path: PathBuf, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[test]
fn explore_keeps_the_users_files_and_writes_beside_them() {
    let home = TempDir::new().unwrap();
    let home = home.path();
    for name in [
        "index.html",
        "junit.xml",
        "report.json",
        "trace.zip",
        "notes/a.txt",
    ] {
        write(home.join("out").join(name), "mine");
    }
    write(home.join(FINDING).join("scenario.toml"), "pods = 2");
    let before = contents(&home.join("out"));
    for _ in 0..2 {
        let said = run(&mut explore(home, FINDS_ONE, HIDES)).fails(3);
        assert_has(&said.replace('\\', "/"), "this run wrote out/junit-2.xml");
        assert_unchanged(&before);
    }
    let own: Value =
        serde_json::from_slice(&fs::read(home.join("out/report-2.json")).unwrap()).unwrap();
    assert_has(text(&own["findings"][0]["repeat"]), "scenario-2.toml");
}

#[test]
fn explore_keeps_a_finding_that_was_edited_or_is_its_scenario() {
    let home = TempDir::new().unwrap();
    let home = home.path();
    run(&mut explore(home, FINDS_ONE, HIDES)).fails(3);
    write(home.join(FINDING).join("scenario.toml"), "pods = 2");
    write(home.join(FINDING).join("finding.txt"), "my notes");
    let flags = format!("--only power-off --scenario {FINDING}/scenario.toml");
    run(&mut explore(home, &flags, MISSION)).ok();
    let left = Vec::from_iter(contents(&home.join(FINDING)).into_values());
    assert_eq!(left, [&b"my notes"[..], b"pods = 2"]);
}

#[test]
fn explore_replaces_the_report_of_a_release_that_kept_no_record() {
    let home = TempDir::new().unwrap();
    let home = home.path();
    let old_finding = home.join("out/hides-a-failed-mission");
    write(old_finding.join("output.txt"), "old");
    write(
        home.join("out/junit.xml"),
        r#"<testsuite name="vpodctl explore" tests="1">"#,
    );
    let old = json!({"findings": [{"id": "hides-a-failed-mission"}], "cases": [], "notRun": []});
    write(home.join("out/report.json"), &old.to_string());
    run(&mut explore(home, FINDS_ONE, MISSION)).ok();
    assert_eq!(report(home)["findings"], json!([]));
    assert_has(
        &fs::read_to_string(home.join("out/junit.xml")).unwrap(),
        "power-off",
    );
    assert!(!old_finding.exists());
}

#[test]
fn explore_replaces_nothing_if_it_cannot_start_or_its_folder_is_in_use() {
    let home = TempDir::new().unwrap();
    let home = home.path();
    run(&mut explore(home, FINDS_ONE, HIDES)).fails(3);
    let before = contents(&home.join("out"));
    let mistyped = ["explore", "--out", "out", "--", "./no-such-console"];
    assert_has(
        &run(program(VPODCTL, home).args(mistyped)).fails(1),
        "cannot run",
    );
    run(&mut explore(home, "--pods 1 --only no-such-case", MISSION)).fails(2);
    assert_eq!(contents(&home.join("out")), before);

    let finding = contents(&home.join(FINDING));
    run(&mut explore(home, "--pods 1", "./no-such-script")).fails(1);
    assert_unchanged(&finding);
    assert_has(text(&report(home)["error"]), "it exited with 127");

    let second = "vpodctl explore --out out -- true ; exit 9";
    let refusal = run(&mut explore(home, "--pods 1", second)).fails(1);
    assert_has(&refusal, "another exploration is using it");
}

only_on!(unix, "it needs symbolic links": a_scenario_writes_only_below_its_own_folder_or_the_present_one);
#[cfg(unix)]
#[test]
fn a_scenario_writes_only_below_its_own_folder_or_the_present_one() {
    let home = TempDir::new().unwrap();
    let elsewhere = TempDir::new().unwrap();
    let home = home.path();
    write(elsewhere.path().join("mine"), "mine");
    let before = contents(elsewhere.path());
    std::os::unix::fs::symlink(elsewhere.path(), home.join("link")).unwrap();
    let play = |line: &str| {
        write(
            home.join("s.toml"),
            &format!("pods = 1\nsetup = ['{line}']"),
        );
        run(&mut ctl(home, "run --scenario s.toml", "true"))
    };
    let absolute = elsewhere.path().join("mine").display().to_string();
    for command in [
        "roster write",
        "trace save",
        "egg --output",
        "decode x --save-eggs",
    ] {
        for path in [&absolute, "link/mine", "../new"] {
            let refusal = play(&format!("{command} {path}")).fails(2);
            assert_has(&refusal, "writes only below its own folder");
        }
    }
    assert_has(&play("completions bash").fails(2), "can use only apps, ");
    assert_eq!(contents(elsewhere.path()), before);
    play("roster write roster.json").ok();
    assert!(home.join("roster.json").exists());
}

only_on!(unix, "it needs sh and file modes": no_key_or_passphrase_is_in_what_explore_leaves_but_a_private_scenario);
#[cfg(unix)]
#[test]
fn no_key_or_passphrase_is_in_what_explore_leaves_but_a_private_scenario() {
    let home = TempDir::new().unwrap();
    let home = home.path();
    use std::os::unix::fs::PermissionsExt;

    let in_scenario = "a1b2".repeat(16);
    let in_command = "c3d4".repeat(16);
    let scenario = format!("setup = ['provision --pod 1 --key {in_scenario}']");
    write(home.join("s.toml"), &scenario);
    let script = format!(
        "vpodctl status --pod 2 --json | grep -o '\"passphrase\":\"[^\"]*' | cut -d'\"' -f4 | tee -a passphrases
        tr a-z A-Z <s.toml; echo {in_command}; {HIDES}"
    );
    let line = format!("explore --out out {FINDS_ONE} --scenario s.toml");
    let ran = run(&mut ctl_with_shell(home, &line, &script));
    assert_eq!(ran.code, Some(3), "{ran:?}");

    let passphrases = fs::read_to_string(home.join("passphrases")).unwrap();
    let mut secrets = vec![in_scenario.to_uppercase(), in_scenario, in_command];
    secrets.extend(passphrases.split_whitespace().map(str::to_owned));
    assert!(secrets.len() > 3);
    let private = home.join(FINDING).join("scenario.toml");
    let trace = Unpacked::of(&home.join(FINDING).join("trace.zip"));
    for secret in &secrets {
        assert!(!ran.stdout.contains(secret) && !trace.has(secret.as_bytes()));
        for (path, bytes) in contents(&home.join("out")) {
            let has_it = String::from_utf8_lossy(&bytes).contains(secret);
            assert!(path == private || !has_it, "{path:?} has {secret}");
        }
    }
    assert_eq!(private.metadata().unwrap().permissions().mode() & 0o077, 0);
    assert_has(&fs::read_to_string(private).unwrap(), "a1b2a1b2");
}

#[test]
fn a_pod_in_a_mission_is_taken_only_by_name_and_the_server_is_named() {
    let server = Server::start("--pods 2");
    let with_variable = |words: &str| {
        let mut command = ctl(server.home.path(), words, "echo $VPOD_LEASED_PODS");
        run(command.env("VPOD_SERVER", server.listen()))
    };
    server.ctl("console load --pod 1 --drive-clock").ok();
    let refusal = with_variable("run --pods 2").fails(3);
    assert_has(&refusal, "pod 1 was in a mission");
    assert_has(&refusal, &format!("VPOD_SERVER names {}", server.listen()));
    assert_eq!(with_variable("lease run").ok(), "2\n");
    let ran = with_variable("run --pods 1");
    assert_has(&ran.stderr, &format!("Using pod 2 of {}", server.listen()));
    assert_eq!(server.pod(1)["state"], "MISSION_STATE_WAITING_FOR_LAUNCH");
    assert_eq!(with_variable("run --pod 1").ok(), "1\n");
}

#[test]
fn a_queued_count_does_not_hold_up_a_lease_that_names_a_pod_in_a_mission() {
    let server = Server::start("--pods 1");
    server.ctl("console load --pod 1 --drive-clock").ok();
    std::thread::scope(|scope| {
        let queued = scope.spawn(|| server.ctl("lease acquire --count 1 --within 1m"));
        eventually("the queue", || {
            let list = server.api.ok("LeaseService/ListLeases", json!({}));
            (items(&list["waitingHolders"]).len() == 1).then_some(())
        });
        let named = format!("--server {} run --pod 1", server.listen());
        run(&mut ctl(server.home.path(), &named, "true")).ok();
        queued.join().unwrap().ok();
    });
}
