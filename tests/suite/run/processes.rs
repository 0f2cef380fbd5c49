//! What becomes of a command, its terminal and its files, however `vpodctl` ends.

use std::fs::File;
use std::io::Read;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{self, OpenptFlags};

use super::*;

fn leftovers(home: &Path) -> Vec<String> {
    let names = fs::read_dir(home).unwrap();
    let names = names.map(|entry| entry.unwrap().file_name().display().to_string());
    Vec::from_iter(names.filter(|name| name.starts_with("vpod-") && name != "vpod-traces"))
}

/// Runs the command in a terminal of its own, and returns its exit code and what the terminal got.
fn in_a_terminal(inner: &Command) -> (Option<i32>, String) {
    let screen =
        pty::openpt(OpenptFlags::RDWR | OpenptFlags::CLOEXEC | OpenptFlags::NOCTTY).unwrap();
    pty::unlockpt(&screen).unwrap();
    let flags = OpenptFlags::RDWR | OpenptFlags::CLOEXEC | OpenptFlags::NOCTTY;
    let terminal = File::from(pty::ioctl_tiocgptpeer(&screen, flags).unwrap());

    let mut command = program("setsid", inner.get_current_dir().unwrap());
    command.args(["--ctty", "--wait"]).arg(inner.get_program());
    command.args(inner.get_args());
    command.envs(inner.get_envs().filter_map(|(name, it)| Some((name, it?))));
    command.stdin(terminal.try_clone().unwrap());
    command.stdout(terminal.try_clone().unwrap());
    let mut child = command.stderr(terminal).spawn().unwrap();
    drop(command);
    let mut shown = Vec::new();
    // Reading ends with an error once the terminal's last user has gone.
    let _ = File::from(screen).read_to_end(&mut shown);
    let shown = String::from_utf8_lossy(&shown).into_owned();
    (child.wait().unwrap().code(), shown)
}

#[test]
fn killing_vpodctl_ends_the_command_and_leaves_no_folder_or_token() {
    let server = Server::start("--pods 3 --allow-exec");
    let home = server.home.path();
    let script = "setsid sleep 600 & echo $! $$ >pids; touch up; exec sleep 600";
    let named = format!("--server {}", server.listen());
    for words in [
        "run --pods 1".to_owned(),
        "explore --pods 1 --out out".to_owned(),
        format!("run --pod 1 {named}"),
        format!("explore --pod 2 --out out {named}"),
        format!("lease run --pod 3 {named}"),
    ] {
        let mut vpodctl = ctl_with_shell(home, &words, script).spawn().unwrap();
        eventually("the command", || fs::remove_file(home.join("up")).ok());
        vpodctl.kill().unwrap();
        vpodctl.wait().unwrap();
        let processes = fs::read_to_string(home.join("pids")).unwrap();
        eventually(&format!("the end of all that `{words}` had"), || {
            let is_over = !processes.split_whitespace().any(is_running);
            (is_over && leftovers(home).is_empty()).then_some(())
        });
    }
}

#[test]
fn the_next_run_clears_what_a_killed_one_left_and_nothing_else() {
    let server = Server::start("--pods 2 --allow-exec");
    let home = server.home.path();
    let named = format!("run --server {} --pods 1", server.listen());
    fs::create_dir(home.join("vpod-run-mine")).unwrap();
    let kills_both = "kill -STOP $PPID; kill -KILL $(cut -d' ' -f4 /proc/$PPID/stat) $PPID";
    run(&mut ctl_with_shell(home, &named, kills_both));
    assert_eq!(leftovers(home).len(), 2);

    let script = "env -u VPOD_SERVER -u VPOD_LEASE vpodctl run --pods 1 -- true";
    let script = format!("{script} && test -s $VPOD_TOKEN_FILE");
    run(&mut ctl_with_shell(home, &named, &script)).ok();
    assert_eq!(leftovers(home), ["vpod-run-mine"]);
}

#[test]
fn ctrl_c_while_the_server_starts_leaves_nothing() {
    let home = TempDir::new().unwrap();
    let home = home.path();
    fs::create_dir(home.join("servers")).unwrap();
    let adapter = "adapter = \"sh -c 'echo $$ >pids; touch up; exec sleep 600'\"";
    fs::write(home.join("slow.toml"), adapter).unwrap();
    let command = ctl_with_shell(home, "run --config slow.toml", "true");
    interrupt_when(command, &home.join("up")).fails(130);
    assert_eq!(leftovers(home), [""; 0]);
}

#[test]
fn time_for_which_the_run_is_stopped_does_not_count() {
    const LIMIT: Duration = Duration::from_secs(5);
    let home = TempDir::new().unwrap();
    let home = home.path();
    let script = "touch up; until [ -e go ]; do sleep 0.01; done; vpodctl status";
    let words = format!("run --pods 1 --within {}s", LIMIT.as_secs());
    let mut command = ctl_with_shell(home, &words, script);
    let vpodctl = command.stdout(Stdio::piped()).spawn().unwrap();
    eventually("the command", || home.join("up").exists().then_some(()));
    kill_process(Pid::from_child(&vpodctl), Signal::STOP).unwrap();
    // The condition is that the whole limit has passed.
    std::thread::sleep(LIMIT);
    kill_process(Pid::from_child(&vpodctl), Signal::CONT).unwrap();
    fs::write(home.join("go"), "").unwrap();
    Ran::from(vpodctl.wait_with_output().unwrap()).ok();
}

#[test]
fn a_command_keeps_its_terminal_and_the_trace_marks_what_it_lacks() {
    let home = TempDir::new().unwrap();
    let home = home.path();
    let script =
        "test -t 0 && test -t 1 && test -t 2 && echo on a $((6 * 7))-column terminal; exit 5";
    let (code, shown) = in_a_terminal(&ctl_with_shell(home, "run --pods 1 --trace t.zip", script));
    assert_eq!(code, Some(5), "{shown}");
    assert_has(&shown, "on a 42-column terminal\r\n");
    assert!(Unpacked::of(&home.join("t.zip")).has(b"to the terminal is not kept"));
}

#[test]
fn explore_runs_a_command_that_touches_the_terminal() {
    let home = TempDir::new().unwrap();
    let script = "stty -echo </dev/tty && vpodctl console mission --drive-clock";
    let words = "explore --pods 1 --only slice --out out --within 20s";
    let (code, shown) = in_a_terminal(&ctl_with_shell(home.path(), words, script));
    assert_eq!(code, Some(0), "{shown}");
}

#[test]
fn a_temporary_folder_that_cannot_be_used_is_named() {
    let home = TempDir::new().unwrap();
    let mut command = ctl_with_shell(home.path(), "run", "true");
    let refusal = run(command.env("TMPDIR", home.path().join("missing"))).fails(1);
    assert_has(&refusal, "cannot make a folder in ");

    // No file can grow, as on a full disk.
    let full = "trap '' XFSZ; ulimit -f 0; exec \"$0\" run -- true";
    let refusal = run(program("sh", home.path()).args(["-c", full, VPODCTL])).fails(1);
    assert_has(&refusal, "File too large");
}

#[test]
fn a_reader_that_stalls_does_not_keep_the_run_past_its_limit() {
    let home = TempDir::new().unwrap();
    let mut command = ctl_with_shell(home.path(), "run --pods 1 --within 200ms", "yes");
    let mut vpodctl = command.stdout(Stdio::piped()).spawn().unwrap();
    let status = eventually("the run's end", || vpodctl.try_wait().unwrap());
    assert_eq!(status.code(), Some(3));
}

#[test]
fn output_to_a_stream_that_does_not_block_arrives_whole() {
    let home = TempDir::new().unwrap();
    let (mut reader, writer) = std::io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&writer, true).unwrap();
    let script = "head -c 100000 /dev/zero; touch full; head -c 900000 /dev/zero";
    let mut command = ctl_with_shell(home.path(), "run --pods 1", script);
    let mut vpodctl = command.stdout(writer).spawn().unwrap();
    drop(command);
    eventually("a full pipe", || {
        fs::remove_file(home.path().join("full")).ok()
    });
    assert_eq!(reader.read_to_end(&mut Vec::new()).unwrap(), 1_000_000);
    assert!(vpodctl.wait().unwrap().success());
}
