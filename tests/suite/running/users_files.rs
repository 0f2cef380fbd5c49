//! A server replaces and removes its own files, and none of the user's.

use std::path::Path;

use super::*;
use crate::ctl::rig::Running;

/// Runs a server to its end, which comes at once because its standard input is a closed pipe.
fn run_briefly(home: &Path, flags: &str) -> Ran {
    let mut command = program(SERVER, home);
    command.args(["--ephemeral", "--free-addresses"]);
    let mut server = Running::start(command.args(flags.split_whitespace()));
    drop(server.process.stdin.take());
    server.ended()
}

#[test]
fn a_file_of_the_users_is_refused_and_stays() {
    for (flags, file, code) in [
        ("--attach-adapter mine.py", "mine.py", 2),
        ("--ready-file mine.py", "mine.py", 2),
        ("--data-dir . --allow-exec", "api.token", 1),
    ] {
        for contents in ["print('mine')", r#"{"address": "mine"}"#] {
            let home = new_home();
            let path = home.path().join(file);
            fs::write(&path, contents).unwrap();
            let ran = run_briefly(home.path(), flags);
            assert_eq!(fs::read_to_string(path).unwrap(), contents, "{flags}");
            assert_has(&ran.fails(code), "a file that vPOD did not write");
        }
    }
}

#[test]
fn an_adapter_does_not_replace_a_file_in_a_data_folder_of_the_users() {
    let home = new_home();
    let path = home.path().join("adapter.json");
    fs::write(&path, "{}").unwrap();
    let mut command = program(SERVER, home.path());
    let ran = run(command.args("--free-addresses --data-dir . --adapter ./missing".split(' ')));
    assert_eq!(fs::read_to_string(path).unwrap(), "{}");
    assert_has(&ran.fails(1), "a file that vPOD did not write");
}

#[test]
fn an_empty_file_and_one_that_a_killed_server_left_are_taken() {
    let home = new_home();
    let endpoint = r#"{"address": "127.0.0.1:1", "secret": "0"}"#;
    for (flag, contents) in [
        ("--ready-file", ""),
        ("--attach-adapter", "\r\n"),
        ("--attach-adapter", endpoint),
    ] {
        fs::write(home.path().join("file"), contents).unwrap();
        run_briefly(home.path(), &format!("{flag} file")).ok();
    }
}

#[test]
fn files_with_names_like_the_servers_own_stay() {
    let home = new_home();
    fs::create_dir(home.path().join("servers")).unwrap();
    let names = [
        "ready.part",
        "server.lock",
        "servers/a.json",
        "servers/a.lock",
    ];
    for name in names {
        fs::write(home.path().join(name), "mine").unwrap();
    }
    let mut command = program(SERVER, home.path());
    command.args("--free-addresses --data-dir . --ready-file ready".split(' '));
    let _server = Running::start(&mut command);
    let is_ready = || home.path().join("ready").exists().then_some(());
    eventually("the ready file", is_ready);
    run(program(VPODCTL, home.path()).args(["--local", "status"])).ok();
    for name in names {
        let contents = fs::read_to_string(home.path().join(name));
        assert_eq!(contents.ok().as_deref(), Some("mine"), "{name}");
    }
}

#[test]
fn a_ready_file_that_the_user_has_written_over_stays() {
    let mut server = Server::start("");
    let path = ready_file::path_of(&server);
    fs::write(&path, "mine").unwrap();
    finish(&mut server);
    assert_eq!(fs::read_to_string(path).unwrap(), "mine");
}

only_on!(unix, "it sets TMPDIR": the_next_server_removes_the_token_and_the_temporary_folder_of_a_killed_one);
#[cfg(unix)]
#[test]
fn the_next_server_removes_the_token_and_the_temporary_folder_of_a_killed_one() {
    let home = new_home();
    let start = || {
        let mut command = program(SERVER, home.path());
        command.args(["--isolated", "--allow-exec"]);
        Server::launch(&home, command.env("TMPDIR", home.path()))
    };
    let folder_of = |server: &Server| Path::new(text(&server.ready["dataDir"])).to_owned();
    let [running, mut killed, mut renamed, mut named] = [(); 4].map(|()| start());
    for server in [&mut killed, &mut renamed, &mut named] {
        server.kill();
    }
    let kept = home.path().join("vpod-kept");
    fs::rename(folder_of(&renamed), &kept).unwrap();
    let flags = format!("--data-dir {}", folder_of(&named).display());
    run_briefly(home.path(), &flags).ok();

    let _next = start();
    assert!(!folder_of(&killed).exists());
    for folder in [folder_of(&running), kept, folder_of(&named)] {
        assert!(folder.join("api.token").exists(), "{folder:?}");
    }
    let records_and_locks = fs::read_dir(home.path().join("servers")).unwrap();
    assert_eq!(records_and_locks.count(), 2 * 2);
}
