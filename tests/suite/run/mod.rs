//! `vpodctl run` and `explore`, with the tests' own console, or with scripts around the stand-in
//! console.

mod addresses_and_keys;
mod attach;
mod breaches;
mod budget;
mod buttons;
pub mod console;
mod explore;
mod page;
#[cfg(target_os = "linux")]
mod processes;
mod repeats;
mod rig;
mod rounds;
mod scenarios;
mod search;
mod staying;
mod unfit;
mod users_files;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::helper;
use crate::support::*;
use crate::trace::Unpacked;

only_on!(target_os = "linux", "it needs signals, terminals and /proc": processes);

/// The exit code of a run whose command has crashed.
const CRASH_CODE: i32 = if cfg!(windows) { 1 } else { 134 };

fn use_as_temporary_folder(command: &mut Command, folder: &Path) {
    command.env("TMPDIR", folder).env("TMP", folder);
}

/// `vpodctl` with these words, and then a script of the helper program.
fn ctl(home: &Path, words: &str, script: &str) -> Command {
    let mut command = program(VPODCTL, home);
    use_as_temporary_folder(&mut command, home);
    command.args(words.split_whitespace());
    command.arg("--").args(helper::words(script));
    command
}

/// The same with a script of `sh`, which finds `vpodctl` on its PATH.
fn ctl_with_shell(home: &Path, words: &str, script: &str) -> Command {
    let mut command = program(VPODCTL, home);
    let bin = Path::new(VPODCTL).parent().unwrap().display();
    command.env("PATH", format!("{bin}:{}", std::env::var("PATH").unwrap()));
    use_as_temporary_folder(&mut command, home);
    command.args(words.split_whitespace());
    command.args(["--", "sh", "-c", script]);
    command
}

fn assert_nothing_is_left(home: &Path) {
    let entries = |folder: &Path| {
        Vec::from_iter(
            fs::read_dir(folder)
                .unwrap()
                .map(|it| it.unwrap().file_name()),
        )
    };
    assert_eq!(entries(&home.join("servers")), [""; 0]);
    assert!(
        !entries(home)
            .iter()
            .any(|name| name.to_string_lossy().starts_with("vpod-") && name != "vpod-traces")
    );
    for process in fs::read_to_string(home.join("pids"))
        .unwrap_or_default()
        .lines()
    {
        assert!(!is_running(process), "{process} still runs");
    }
}

fn interrupt_when(mut command: Command, file: &Path) -> Ran {
    let child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    eventually("the command", || file.exists().then_some(()));
    run(Command::new("kill").args(["-INT", &child.id().to_string()])).ok();
    child.wait_with_output().unwrap().into()
}

#[test]
fn a_command_gets_fresh_pods_and_keeps_its_output_and_its_code() {
    let home = TempDir::new().unwrap();
    let script = "echo $VPOD_RUN $VPOD_LEASED_PODS ; vpodctl console mission && exit 7";
    let ran = run(&mut ctl(home.path(), "run --pods 2 --speed 1000", script));
    assert!(ran.stdout.starts_with("1 1,2\n"), "{ran}");
    ran.fails(7);
    assert_nothing_is_left(home.path());
    run(&mut ctl(home.path(), "run", "crash")).fails(CRASH_CODE);
    let missing = run(program(VPODCTL, home.path()).args(["run", "--", "no-such-console"]));
    assert_has(&missing.fails(1), "cannot run no-such-console");
}

#[test]
fn a_child_that_the_command_leaves_ends_with_it() {
    let home = TempDir::new().unwrap();
    run(&mut ctl(home.path(), "run --pods 1", "leave-child pids")).ok();
    let child = fs::read_to_string(home.path().join("pids")).unwrap();
    eventually("the child's end", || (!is_running(&child)).then_some(()));
}

#[test]
#[cfg_attr(unix, ignore = "a Unix shell does not look in the present folder")]
fn a_bare_name_is_found_in_the_present_folder() {
    let home = TempDir::new().unwrap();
    fs::copy(VPODCTL, home.path().join("MyConsole.exe")).unwrap();
    for name in ["MyConsole.exe", "MyConsole"] {
        let line = ["run", "--pods", "1", "--", name, "console", "query"];
        run(program(VPODCTL, home.path()).args(line)).ok();
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs signals and sessions")]
fn the_whole_tree_ends_though_it_forks_and_ignores_signals() {
    let home = TempDir::new().unwrap();
    let daemon = "setsid sh -c 'trap \"\" TERM; echo $$ >>pids; touch up; exec sleep 600' &";
    let leaves = format!("{daemon} until [ -e up ]; do sleep 0.01; done; rm up");
    run(&mut ctl_with_shell(home.path(), "run --pods 1", &leaves)).ok();
    assert_nothing_is_left(home.path());

    // As in a container's entry script, whose child is not the command's.
    let entry = "sleep 600 >/dev/null 2>&1 & echo $! >other; exec \"$0\" run --pods 1 -- true";
    run(program("sh", home.path()).args(["-c", entry, VPODCTL])).ok();
    let other = fs::read_to_string(home.path().join("other")).unwrap();
    run(Command::new("kill").arg(other.trim())).ok();

    let stays = format!("trap '' INT TERM; echo $$ >>pids; {daemon} wait");
    let ran = interrupt_when(
        ctl_with_shell(home.path(), "run --pods 1", &stays),
        &home.path().join("up"),
    );
    assert_has(&ran.fails(130), "interrupted");
    assert_nothing_is_left(home.path());

    let late = run(&mut ctl_with_shell(
        home.path(),
        "run --pods 1 --within 50ms",
        "trap 'exit 0' TERM; sleep 600 & wait",
    ));
    assert_has(&late.fails(3), "the command outlasted --within 50ms");
}

#[test]
fn the_servers_settings_come_from_a_config_file() {
    let home = TempDir::new().unwrap();
    let config = home.path().join("server.toml");
    fs::write(
        &config,
        "pods = 2\nopen = true\ndata-dir = 'kept'\nsettings.game = 'bt'",
    )
    .unwrap();
    let status = run(&mut ctl(
        home.path(),
        "run --config server.toml",
        "vpodctl status",
    ))
    .ok();
    assert_eq!(status.matches("BattleTech").count(), 2, "{status}");
    assert!(!home.path().join("kept").exists());
    fs::create_dir(home.path().join("games")).unwrap();
    fs::write(home.path().join("games/mine"), "").unwrap();
    fs::write(&config, "games-root = 'games'").unwrap();
    run(&mut ctl(
        home.path(),
        "run --config server.toml",
        "vpodctl restore --wipe",
    ))
    .ok();
    assert!(home.path().join("games/mine").exists());
    fs::write(&config, "attach-adapter = 'file'").unwrap();
    let refused = run(&mut ctl(home.path(), "run --config server.toml", "true")).fails(2);
    assert_has(&refused, "a server that you start yourself");
    fs::write(&config, "adapter = './missing'").unwrap();
    let refused = run(&mut ctl(home.path(), "run --config server.toml", "true")).fails(1);
    assert_has(&refused, "missing was not found");
}
