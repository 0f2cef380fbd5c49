//! What users stored and typed with each release still works. `tests/released/` has the samples.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use crate::helper;
use crate::support::site::*;
use crate::support::*;

/// A copy of each release's samples, to serve as a home.
fn releases() -> Vec<Arc<TempDir>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released");
    let releases = entries(&folder).filter(|path| path.join("api.binpb").exists());
    let homes = Vec::from_iter(releases.map(|release| {
        let home = new_home();
        copy_tree(&release, home.path());
        home
    }));
    assert!(!homes.is_empty());
    homes
}

/// The samples of the releases that have this file.
fn releases_with(file: &str) -> Vec<Arc<TempDir>> {
    let mut homes = releases();
    homes.retain(|home| home.path().join(file).exists());
    assert!(!homes.is_empty());
    homes
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).unwrap();
    entries.map(|entry| entry.unwrap().path())
}

fn copy_tree(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for path in entries(from) {
        let copy = to.join(path.file_name().unwrap());
        if path.is_dir() {
            copy_tree(&path, &copy);
        } else {
            fs::copy(path, copy).unwrap();
        }
    }
}

fn ctl(home: &TempDir, line: &str) -> Ran {
    run(program(VPODCTL, home.path()).args(line.split_whitespace()))
}

/// Later releases may add members to objects, and change nothing.
#[track_caller]
fn assert_holds(now: &Value, then: &Value, path: &str) {
    match then {
        Value::Object(members) => members
            .iter()
            .for_each(|(name, then)| assert_holds(&now[name], then, &format!("{path}.{name}"))),
        _ => assert_eq!(now, then, "{path}"),
    }
}

#[test]
fn a_data_folder_opens_whole() {
    for home in releases() {
        let server = Server::start_in(&home, "--data-dir data");
        let stored = json!({
            "provisioning": {"provisioned": true, "network": {
                "name": "Bahía 1", "address": "10.9.8.7", "mask": "255.255.255.0",
                "gateway": "10.9.8.1", "dns": "10.9.8.2",
            }},
            "launcher": {"apps": [{
                "launchKey": "5d1c0c6e-8f0b-4f0a-9a57-0e6c3b1f2a11", "displayName": "Demo",
                "exeFile": r"C:\Games\Demo\demo.exe", "workingDirectory": r"C:\Games\Demo",
                "arguments": "-net 1501", "autoRestart": true,
            }]},
        });
        assert_holds(&server.pod(1), &stored, "pod");
        assert_eq!(Launcher::connect(&server, 1, KEY).get("GetVolume"), 1.0);

        // The sample's server died in the middle of an install's merge.
        let warnings = server.pod(1)["warnings"].clone();
        assert_eq!(items(&warnings).len(), 1, "{warnings}");
        assert_has(&warnings.to_string(), "finished an interrupted install");
        let games = server.path("data/pods/1/Games");
        assert_eq!(Vec::from_iter(entries(&games)), [games.join("Demo")]);
        let read = |name| fs::read_to_string(games.join("Demo").join(name)).ok();
        assert_eq!(
            ["demo.exe", "kept.txt", "postinstall.bat"].map(read),
            [Some("new".to_owned()), Some("old".to_owned()), None]
        );

        // The console's key is under its launcher's address, which differs in each run.
        let launcher = server.address(1, "launcher").ip();
        let key = |address: &str| server.path(format!("console/{address}-53290.key"));
        fs::rename(key("127.0.0.1"), key(&launcher.to_string())).unwrap();
        assert_has(&server.ctl("console launch Demo").ok(), "Demo");
    }
}

#[test]
fn a_dialect_means_the_same_and_so_does_all_that_it_leaves_out() {
    for home in releases() {
        for (name, flags) in [("dialect", "--dialect dialect.toml"), ("built-in", "")] {
            let then = fs::read(home.path().join(format!("{name}.toml"))).unwrap();
            let then: Value = toml::from_slice(&then).unwrap();
            let now = ctl(&home, &format!("dialect show --json {flags}")).json();
            assert_holds(&now, &then, name);
        }
    }
}

#[test]
fn a_config_a_token_and_a_lab_file_still_serve() {
    for home in releases() {
        let server = Server::start_in(&home, "--config vpod.toml");
        let own = json!({"power": "POWER_OFF", "ports": {"munga": 1502}, "settings": {
            "game": "GAME_BATTLETECH", "hostId": 90, "watchdog": false,
            "timings": {"loading": "0.250s"},
        }});
        assert_holds(&server.pod(9), &own, "pod");

        let lab = fs::read_to_string(server.path("lab.toml")).unwrap();
        let lab = lab.replace("127.0.0.1:7501", server.listen());
        fs::write(server.path("lab.toml"), lab).unwrap();
        // With no record of the server, the token can only come from the lab file.
        let mut status = program(VPODCTL, home.path());
        status.env("VPOD_HOME", server.path("elsewhere"));
        let status = run(status.args(["status", "--lab", "lab.toml", "--json"])).json();
        assert_eq!(status["server"], "bay1");
        assert_eq!(items(&status["pods"]).len(), 3);
    }
}

#[test]
fn a_roster_is_read() {
    for home in releases() {
        let path = home.path().join("roster.json");
        let mut roster: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        roster["writtenAt"] = jiff::Timestamp::now().to_string().into();
        fs::write(path, roster.to_string()).unwrap();
        assert_has(&ctl(&home, "roster show roster.json").ok(), "Ace");
    }
}

#[test]
fn every_command_and_flag_is_still_there() {
    for home in releases() {
        let commands = fs::read_to_string(home.path().join("commands.txt")).unwrap();
        for line in commands.lines() {
            let (command, flags) = line.split_once(':').unwrap();
            let help = match command.strip_prefix("vpodctl") {
                Some(words) => ctl(&home, &format!("{words} --help")),
                None => run(program(SERVER, home.path()).arg("--help")),
            };
            let help = help.ok();
            let words = Vec::from_iter(help.split([' ', '\n', '[', ',']));
            for flag in flags.split_whitespace() {
                assert!(words.contains(&flag), "{command} has lost {flag}");
            }
        }
    }
}

#[test]
fn a_scenario_runs_and_a_labs_trace_opens() {
    for home in releases_with("scenario.toml") {
        let mut command = program(VPODCTL, home.path());
        command.args(["run", "--scenario", "scenario.toml", "--", VPODCTL]);
        run(command.args(["console", "mission"])).ok();
        let log = ctl(&home, "log lab-trace.zip --pod bay2/1").ok();
        assert_has(&log, "received Run");
        assert_has(&ctl(&home, "decode lab-trace.zip").ok(), "/ 2 pilots");
    }
}

#[test]
fn a_scenarios_rounds_and_a_findings_scenario_run() {
    for home in releases_with("rounds.toml") {
        let play = |scenario: &str, console: &str, buttons: &[&str]| {
            let mut command = program(VPODCTL, home.path());
            let console = helper::line(&format!("be-console {console}"));
            command.args(["run", "--scenario", scenario, "--console", &console]);
            for switches in buttons {
                command.arg("--").args(crate::run::console::words(switches));
            }
            run(&mut command)
        };
        play("rounds.toml", "stay", &["press"]).ok();
        play("finding.toml", "stay", &[]).ok();
        let found = play("finding.toml", "stay dies-with-a-pod", &[]).fails(3);
        assert_has(&found, "exits.lost-pod");
    }
}

#[test]
fn a_wipe_takes_what_an_inventory_lists_and_no_more() {
    for home in releases_with("games-root") {
        let root = home.path().join("games-root");
        // Git keeps no times, so the game gets back the one that it had at its install.
        let inventory = fs::read(root.join(".vpod-inventory.json")).unwrap();
        let inventory: Value = serde_json::from_slice(&inventory).unwrap();
        let nanos = &inventory["entries"]["Demo/demo.exe"]["file"]["modified_ns"];
        let time = SystemTime::UNIX_EPOCH + Duration::from_nanos(nanos.as_u64().unwrap());
        let game = fs::File::options()
            .write(true)
            .open(root.join("Demo/demo.exe"));
        game.unwrap().set_modified(time).unwrap();

        let server = Server::start_in(&home, "--games-root games-root");
        server.ctl("restore --wipe").ok();
        assert!(!root.join("Demo").exists());
        assert!(root.join("mine.txt").exists());
    }
}
