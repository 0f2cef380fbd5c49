use super::*;
use crate::helper;

fn ctl(home: &Path, words: &str, script: &str) -> Ran {
    run(program(VPODCTL, home)
        .args(words.split_whitespace())
        .arg("--")
        .args(helper::words(script)))
}

#[test]
fn a_failed_run_leaves_a_trace_and_a_passed_one_only_if_asked() {
    let home = new_home();
    let (home, load) = (home.path(), "vpodctl console load");
    ctl(home, "run --pods 1 --speed 1000", load).ok();
    assert!(!home.join("vpod-traces").exists());
    ctl(
        home,
        "run --pods 1 --speed 1000 --trace out/passed.zip",
        load,
    )
    .ok();
    assert_eq!(Unpacked::of(&home.join("out/passed.zip")).rules(), [""; 0]);
    assert_has(
        &offline(home, "decode out/passed.zip").ok(),
        "StateResponse",
    );

    let said = ctl(
        home,
        "run --pods 1 --speed 1000",
        "vpodctl console load ; exit 5",
    )
    .fails(5);
    let (_, path) = said.trim().split_once("vpodctl trace show ").unwrap();
    let trace = Unpacked::of(&home.join(path));
    assert_eq!(trace.manifest()["failure"], "the command exited with 5");
    assert_eq!(trace.rules(), ["1 none-stranded"]);
    let (events, at) = (
        trace.events(),
        trace.manifest()["breaches"][0]["cursor"].take(),
    );
    let marked = events.iter().find(|event| event["cursor"] == at).unwrap();
    assert_has(text(&marked["text"]), "closed (by the console)");

    let unwritable = "run --pods 1 --trace out/passed.zip/t.zip";
    assert_has(
        &ctl(home, unwritable, "false").fails(1),
        "no trace was saved",
    );
    assert_has(&ctl(home, unwritable, "true").fails(1), "cannot write");
}

#[test]
fn a_failed_setup_leaves_one_too_with_no_secret_of_the_scenario() {
    let home = new_home();
    let (home, words) = (home.path(), "run --pods 1 --trace t.zip");
    let line = "console configure --passphrase=ZQ7XK --within 50ms --timeout 50ms";
    std::fs::write(home.join("s.toml"), format!("setup = ['{line}']")).unwrap();
    assert_ne!(
        ctl(home, &format!("{words} --scenario s.toml"), "true").code,
        Some(0)
    );
    let trace = Unpacked::of(&home.join("t.zip"));
    assert!(trace.has(b"the setup failed") && !trace.has(b"ZQ7XK"));
}

#[test]
#[cfg_attr(windows, ignore = "it needs signals")]
fn a_termination_leaves_one_too() {
    let home = new_home();
    let home = home.path();
    let mut command = program(VPODCTL, home);
    command.args("run --pods 1 --trace t.zip -- sh -c".split(' '));
    run(command.arg("kill -TERM $PPID; exec sleep 600")).fails(130);
    assert_eq!(
        Unpacked::of(&home.join("t.zip")).manifest()["failure"],
        "interrupted"
    );
}

#[test]
fn on_a_named_server_it_has_only_its_own_pods_and_time() {
    let server = Server::start("--pods 2");
    server.console(2).send("Abort");
    let words = format!("run --server {} --pod 2 --trace t.zip", server.listen());
    ctl(server.home.path(), &words, "vpodctl console query").ok();
    let trace = Unpacked::of(&server.path("t.zip"));
    assert!(!trace.has(b"received unexpected Abort") && !trace.events().is_empty());
    assert_eq!(items(&trace.manifest()["startPods"]).len(), 1);
}

#[test]
fn each_finding_has_a_trace_and_so_has_a_failure_on_sound_pods() {
    let home = new_home();
    let (home, words) = (
        home.path(),
        "explore --pods 1 --speed 1000 --out out --only hang",
    );
    let script = "vpodctl console mission --within 2s ; true";
    ctl(home, &format!("{words} --fail-fast"), script).fails(3);
    let report: Value =
        serde_json::from_slice(&std::fs::read(home.join("out/report.json")).unwrap()).unwrap();
    let finding = &report["findings"][0];
    let trace = Unpacked::of(&home.join(text(&finding["trace"])));
    assert_has(text(&trace.manifest()["failure"]), text(&finding["title"]));
    assert!(trace.has(b"fired: hang"));

    assert_has(
        &ctl(home, words, "false").fails(1).replace('\\', "/"),
        "trace show out/trace.zip",
    );
    assert_has(
        &Unpacked::of(&home.join("out/trace.zip"))
            .manifest()
            .to_string(),
        "fails on healthy pods",
    );
}

#[test]
fn the_commands_output_and_the_adapters_words_are_in_the_report_and_the_trace() {
    let home = new_home();
    let home = home.path();
    let config = helper::as_adapter("echo cannot load Wire.dll ; be-adapter");
    std::fs::write(home.join("vpod.toml"), config).unwrap();
    let command = "warn no licence ; exit 5";
    for (words, code, file) in [
        ("run --trace t.zip", 5, "t.zip"),
        ("explore --out out", 1, "out/trace.zip"),
    ] {
        let report = ctl(home, &format!("{words} --config vpod.toml"), command).fails(code);
        let trace = Unpacked::of(&home.join(file));
        for words in ["no licence", "cannot load Wire.dll"] {
            assert_has(&report, words);
            assert!(trace.has(words.as_bytes()), "{words}");
        }
    }
}
