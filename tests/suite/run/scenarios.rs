use super::*;

fn with_scenario(home: &Path, scenario: impl AsRef<[u8]>, flags: &str, script: &str) -> Ran {
    fs::write(home.join("s.toml"), scenario).unwrap();
    run(&mut ctl(
        home,
        &format!("run --scenario s.toml {flags}"),
        script,
    ))
}

#[test]
fn the_three_incidents_pass_with_a_sound_console_and_fail_with_a_careless_one() {
    let home = TempDir::new().unwrap();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/scenarios");
    let careless = "write-egg egg $VPOD_LEASED_ADDRESSES ; vpodctl console query ; \
        vpodctl console load --pod 1 --egg egg --within 1s";
    for (name, rule) in [
        ("died-before-load", "none-stranded"),
        ("endless-barrier", "none-stranded"),
        ("dead-pilot", "live-pilots"),
    ] {
        let scenario = fs::read(folder.join(format!("{name}.toml"))).unwrap();
        let play =
            |script| with_scenario(home.path(), &scenario, "--speed 100 --within 1m", script);
        play("vpodctl console mission --within 1s").ok();
        // With a pod off, there is no telling whether the command tried that one.
        play("false").fails(if name == "dead-pilot" { 1 } else { 3 });
        assert_has(&play(careless).fails(3), &format!("{rule} is broken"));
    }
}

#[test]
fn a_bad_scenario_is_refused_with_its_line_before_anything_runs() {
    let home = TempDir::new().unwrap();
    let refusal = with_scenario(home.path(), "# nothing", "", "touch ran").fails(2);
    assert_has(&refusal, "the scenario s.toml: it is empty");
    for (line, cause) in [
        ("fault add --pod 2 hnag", "unrecognized subcommand 'hnag'"),
        (
            "fault add --pod 2 fail-install --at 99",
            "must be from 0 to 95",
        ),
        ("power-off --pod 4", "there is no pod 4; the scenario has 3"),
        (
            "verify --all --egg-pilots 2-4",
            "there is no pod 4; the scenario has 3",
        ),
        ("remove --pod 1", "cannot add or remove pods"),
        ("trace show run.zip", "must end by itself"),
        ("verify --all", "name an expectation"),
        ("lease run -- touch ran", "cannot start a program"),
        ("vpodctl run -- touch ran", "cannot start a program"),
        ("status; touch ran", "unrecognized subcommand 'status;'"),
        ("status --server 127.0.0.1:9", "cannot take --server"),
        ("console query --address 127.0.0.9", "only its own pods"),
        ("set --all --run-postinstall on", "cannot start a program"),
        ("log --follow", "must end by itself"),
        ("status 'x", "is never closed"),
    ] {
        let scenario =
            format!("\u{feff}pods = 3\r\n\r\nexpect = [\r\n  \"\",\r\n  \"{line}\",\r\n]\r\n");
        let refusal = with_scenario(home.path(), scenario, "", "touch ran").fails(2);
        assert_has(&refusal, "the scenario s.toml: line 5, ");
        assert_has(&refusal, cause);
    }
    assert_has(
        &with_scenario(home.path(), "\nexpects = []", "", "touch ran").fails(2),
        "line 2",
    );
    assert!(!home.path().join("ran").exists() && !home.path().join("servers").exists());
}

#[test]
fn success_must_mean_what_the_scenario_says() {
    let home = TempDir::new().unwrap();
    let scenario = "pods = 1\nmay-fail = true\nexpect-if-success = ['verify --message run']";
    with_scenario(home.path(), scenario, "", "vpodctl console query ; exit 5").ok();
    let never_came = with_scenario(home.path(), scenario, "", "exit 5").fails(3);
    assert_has(&never_came, "the command connected to none of its pods");
    assert_has(
        &with_scenario(home.path(), scenario, "", "true").fails(3),
        "line 3, `verify --message run`",
    );
    with_scenario(home.path(), scenario, "", "crash").fails(CRASH_CODE);
    let unmet = "pods = 1\nexpect = ['verify --message run']";
    let said = with_scenario(home.path(), unmet, "", "crash").fails(3);
    assert!(cfg!(windows) || said.contains("also died"), "{said}");
}

#[test]
fn on_a_named_server_pod_n_is_the_nth_of_the_lease() {
    let server = Server::start("--pods 4");
    let (home, named) = (
        server.home.path(),
        format!("--server {} --pod 3-4", server.listen()),
    );
    server.ctl("fault add --pod 3 refuse").ok();
    let scenario = "setup = ['power-off --pod 2']\nexpect = ['wait --pod 2 --power off', 'verify --pod 1 --egg-pilots 1']";
    let script = "echo $VPOD_LEASED_PODS ; vpodctl console mission --pod 3";
    let printed = with_scenario(home, scenario, &format!("{named} --speed 1000"), script).ok();
    assert!(printed.starts_with("3,4\n"), "{printed}");
    assert_has(&server.log(4, "POWER"), "power off");
    assert_eq!(server.ctl("lease list --json").json()["leases"], json!([]));
    assert_has(
        &with_scenario(home, "seed = 7", &named, "true").fails(2),
        "has its own seed",
    );

    let breaks = "note-pid pids ; echo last words ; vpodctl lease release $VPOD_LEASE ; hang";
    assert_has(
        &with_scenario(home, "speed = 1", &format!("{named} --trace t.zip"), breaks).fails(1),
        "the lease was lost",
    );
    let trace = Unpacked::of(&home.join("t.zip"));
    assert!(trace.has(b"the lease was lost") && trace.has(b"last words"));
    let process = fs::read_to_string(home.join("pids")).unwrap();
    assert!(!is_running(&process));
}

#[test]
fn the_setups_console_is_not_taken_for_the_command() {
    let home = TempDir::new().unwrap();
    let home = home.path();
    let scenario =
        "pods = 2\nsetup = ['console configure', 'status']\nexpect = ['verify --rule all']";
    let said = with_scenario(home, scenario, "", "true").fails(3);
    assert_has(&said, "the command connected to none of its pods");
    with_scenario(home, scenario, "", "vpodctl console query").ok();
    let explored = run(&mut ctl(
        home,
        "explore --scenario s.toml --out out",
        "true",
    ));
    assert_has(&explored.fails(1), "talked to no pod");
    assert_eq!(fs::read_dir(home.join("console")).unwrap().count(), 0);
}

#[test]
fn what_a_scenario_prints_has_no_secret() {
    let home = TempDir::new().unwrap();
    let ran = with_scenario(home.path(), "pods = 1\nsetup = ['status']", "", "true");
    assert_has(&ran.stderr, "<hidden>");
    let mistyped = format!("setup = ['provision --all --kye {}']", "ab".repeat(32));
    let refusal = with_scenario(home.path(), mistyped, "", "true").fails(2);
    assert!(!refusal.contains("abab"), "{refusal}");
}

#[test]
fn on_a_named_server_a_scenario_wipes_only_with_the_flag() {
    let server = Server::start("");
    let named = format!("--server {}", server.listen());
    for line in [
        "restore --wipe-key",
        "provision",
        "reprovision",
        "console reconfigure",
        "console install game.zip",
        "console uninstall Game",
    ] {
        let scenario = format!("pods = 1\nsetup = ['{line}']");
        let refusal = with_scenario(server.home.path(), scenario, &named, "true").fails(2);
        assert_has(&refusal, "only if you give --wipe");
    }
    let harmless = "pods = 1\nsetup = ['restore', 'egg --clear', 'console configure']";
    with_scenario(server.home.path(), harmless, &named, "true").ok();
    let scenario = "pods = 1\nsetup = ['restore --wipe', 'provision', 'reprovision']";
    with_scenario(
        server.home.path(),
        scenario,
        &format!("{named} --wipe"),
        "true",
    )
    .ok();
}
