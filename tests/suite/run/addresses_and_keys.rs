//! A site's own addresses and key: in the server's config file, and for `run` and `explore`.

use std::net::{Ipv4Addr, TcpListener};

use super::*;

const KEY: &str = "0f1e2d3c4b5a69788796a5b4c3d2e1f00112233445566778899aabbccddeeff0";
const OTHER_KEY: &str = "aa1e2d3c4b5a69788796a5b4c3d2e1f00112233445566778899aabbccddeef55";

/// The server is there to keep other tests off the addresses, which lie in its block.
fn site_address() -> (Server, Ipv4Addr) {
    let server = Server::start("--no-manage");
    let first: Ipv4Addr = text(&server.pod(1)["address"]).parse().unwrap();
    (server, Ipv4Addr::from_bits(first.to_bits() + 10))
}

fn opens_with(server: &Server, pod: u32, key: &str) -> bool {
    let line = format!("console volume --pod {pod} --key {key}");
    server.ctl(&line).code == Some(0)
}

#[test]
fn a_pod_starts_with_the_configured_key_and_a_wipe_gives_it_back() {
    let config = format!("key = '{KEY}'\n[[pod]]\nnumber = 2\nkey = '{OTHER_KEY}'");
    let server = Server::configured("--pods 2 --log-level debug", &config);
    assert!(opens_with(&server, 1, KEY) && opens_with(&server, 2, OTHER_KEY));
    server.ctl("reprovision --pod 1").ok();
    assert_eq!(server.pod(1)["provisioning"]["provisioned"], false);
    server.ctl("provision --pod 2").ok();
    assert!(!opens_with(&server, 2, OTHER_KEY));
    server.ctl("restore --all --wipe").ok();
    assert!(opens_with(&server, 1, KEY) && opens_with(&server, 2, OTHER_KEY));
    assert!(!server.output().contains(KEY));
    assert!(!Unpacked::save(&server, "").has(KEY.as_bytes()));
}

#[test]
fn a_configured_key_never_replaces_a_stored_one() {
    let home = new_home();
    let first = Server::start_in(&home, "--data-dir data");
    first.ctl(&format!("provision --key {OTHER_KEY}")).ok();
    drop(first);
    let second = Server::start_in(&home, &format!("--data-dir data --key {KEY}"));
    assert!(opens_with(&second, 1, OTHER_KEY));
    assert_has(
        &second.pod(1)["warnings"].to_string(),
        "keeps its stored key",
    );
}

#[test]
fn a_mistyped_key_is_refused_and_not_shown() {
    let home = TempDir::new().unwrap();
    let short = &KEY[1..];
    let mut refusals = vec![run(program(SERVER, home.path()).args(["--key", short]))];
    refusals.push(run(program(SERVER, home.path()).env("VPOD_KEY", short)));
    for line in [format!("key = '{short}'"), format!("key = {KEY}")] {
        fs::write(home.path().join("vpod.toml"), line).unwrap();
        refusals.push(run(
            program(SERVER, home.path()).args(["--config", "vpod.toml"])
        ));
    }
    for refusal in refusals {
        let said = refusal.fails(2);
        assert!(
            said.contains("key") && !said.contains(&KEY[8..24]),
            "{said}"
        );
    }
}

#[test]
fn a_run_has_the_sites_addresses_and_key_and_leaves_the_consoles_own_key_alone() {
    let (_block, first) = site_address();
    let home = TempDir::new().unwrap();
    let home = home.path();
    let own_key = home.join(format!("console/{first}-53290.key"));
    fs::create_dir(home.join("console")).unwrap();
    fs::write(&own_key, "the user's").unwrap();
    let line = format!("run --pods 2 --bind {first} --key {KEY} --trace t.zip");
    let script =
        "echo $VPOD_LEASED_ADDRESSES ; vpodctl console volume && vpodctl console reconfigure";
    let printed = run(&mut ctl(home, &line, script)).ok();
    let second = Ipv4Addr::from_bits(first.to_bits() + 1);
    assert!(
        printed.starts_with(&format!("{first},{second}\n")),
        "{printed}"
    );
    assert_eq!(fs::read_to_string(own_key).unwrap(), "the user's");
    assert!(!Unpacked::of(&home.join("t.zip")).has(KEY.as_bytes()));
}

#[test]
fn runs_whose_addresses_overlap_take_turns() {
    let (_block, first) = site_address();
    let home = TempDir::new().unwrap();
    let start = |offset: u32| {
        let bind = Ipv4Addr::from_bits(first.to_bits() + offset);
        let line = format!("run --pods 3 --bind {bind}");
        let script = "vpodctl console mission --drive-clock && vpodctl verify --flew 1";
        let mut command = ctl(home.path(), &line, script);
        command.stdout(Stdio::null()).stderr(Stdio::piped());
        command.spawn().unwrap()
    };
    for running in [0, 2, 1, 0].map(start) {
        Ran::from(running.wait_with_output().unwrap()).ok();
    }
}

#[test]
fn an_address_that_another_program_has_is_named() {
    let (_block, first) = site_address();
    let _other = TcpListener::bind((first, 1501)).unwrap();
    let home = TempDir::new().unwrap();
    let ran = run(&mut ctl(
        home.path(),
        &format!("run --bind {first}"),
        "true",
    ));
    assert_has(
        &ran.fails(1),
        &format!("pod 1: cannot bind TCP {first}:1501"),
    );
}

#[test]
fn an_ignored_address_gives_one_warning() {
    let (_block, first) = site_address();
    let home = TempDir::new().unwrap();
    fs::write(home.path().join("site.toml"), format!("bind = '{first}'")).unwrap();
    let line = "explore --out out --config site.toml --only power-off";
    let said = run(&mut ctl(home.path(), line, explore::MISSION)).stderr;
    let warning = format!("puts pods at {first}, and that is ignored");
    assert_eq!(said.matches(&warning).count(), 1, "{said}");
    let line = format!("run --config site.toml --bind {first}");
    assert_eq!(run(&mut ctl(home.path(), &line, "true")).stderr, "");
}

#[test]
fn an_exploration_takes_one_case_at_a_time_and_keeps_the_key_out_of_its_report() {
    let (_block, first) = site_address();
    let site = format!("--pods 1 --bind {first} --key {KEY}");
    for (console, command, id) in [
        ("", "fly hides-failure", "hides-a-failed-mission.lost-pod"),
        ("stay dies-with-a-pod", "", "exits.lost-pod"),
    ] {
        let rig = rig::Rig::new();
        let cases = format!("--only power-off --depth 1 {}", rig::PLAIN_CASES);
        let line = format!("explore --out out --speed 100 {site} {cases}");
        let finding = rig.only_finding(run(&mut rig.command(&line, console, command)), id);
        assert!(!rig.read("out/report.json").contains(KEY));
        assert_has(&rig.repeat(&finding, "<hidden>", KEY).fails(3), id);
        let at_once = run(&mut rig.command(&format!("{line} --jobs 2"), console, command));
        assert_has(&at_once.fails(2), "one at a time");
    }
}
