//! What the ready file says, and who may remove it.

use std::fs;
use std::path::PathBuf;

use super::finish;
use crate::ctl::rig::Running;
use crate::support::*;

/// The ready file of the only server that has been started in its home.
pub(super) fn path_of(server: &Server) -> PathBuf {
    let entries = fs::read_dir(server.home.path()).unwrap();
    let mut paths = entries.map(|entry| entry.unwrap().path());
    let found = paths.find(|path| path.extension().is_some_and(|end| end == "json"));
    found.unwrap()
}

fn read(path: &std::path::Path) -> Option<Value> {
    Some(serde_json::from_slice(&fs::read(path).ok()?).unwrap())
}

/// Another server with the same ready file.
fn another(first: &Server, flags: &str) -> std::process::Command {
    let mut command = program(SERVER, first.home.path());
    command.args(["--ephemeral", "--ready-file"]);
    command.arg(path_of(first)).args(flags.split(' '));
    command
}

#[test]
fn a_server_that_is_refused_leaves_the_ready_file_of_one_that_runs() {
    let first = Server::start("--data-dir data");
    let (path, taken) = (path_of(&first), first.address(1, "munga").ip());
    for (flags, cause) in [
        ("--free-addresses --data-dir data", "using the data folder"),
        (&format!("--bind {taken}"), "cannot bind"),
    ] {
        assert_has(&run(&mut another(&first, flags)).fails(1), cause);
        assert_eq!(read(&path).as_ref(), Some(&first.ready), "{flags}");
    }
}

#[test]
fn the_ready_file_of_a_killed_server_goes_even_if_the_next_cannot_start() {
    let mut killed = Server::start("");
    let path = path_of(&killed);
    killed.kill();
    let holder = Server::start("");
    let flags = format!("--bind {}", holder.address(1, "munga").ip());
    run(&mut another(&killed, &flags)).fails(1);
    assert_eq!(read(&path), None);
}

#[test]
fn a_server_that_ends_leaves_a_ready_file_that_another_has_written_since() {
    let mut first = Server::start("");
    let path = path_of(&first);
    let mut second = Running::start(&mut another(&first, "--free-addresses"));
    let is_seconds = |ready: &Value| ready["processId"] == second.process.id();
    let ready = eventually("the second's file", || read(&path).filter(is_seconds));
    finish(&mut first);
    assert_eq!(read(&path), Some(ready));
    drop(second.process.stdin.take());
    second.ended().ok();
    assert_eq!(read(&path), None);
}

#[test]
fn a_random_seed_is_in_the_ready_file_and_the_log() {
    let mut server = Server::start("--log-file log");
    let seed = server.api.ok("ServerService/GetServer", json!({}))["seed"].take();
    assert_eq!(server.ready["seed"].as_u64(), Some(seed.as_u64().unwrap()));
    finish(&mut server);
    let log = fs::read_to_string(server.path("log")).unwrap();
    assert_has(&log, &format!(" seed={seed}\n"));
}
