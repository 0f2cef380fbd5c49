//! What an adapter loses is marked, and an adapter that fails shows in the status.

use super::*;

const NO_ABORT: &str = "verify --pod 1 --message abort --times 0";

#[track_caller]
fn assert_cannot_tell(server: &Server, line: &str, cause: &str) {
    let unsure = server.ctl(line).fails(1);
    assert_has(&unsure, "cannot tell");
    assert_has(&unsure, cause);
}

/// A connection to pod 1 with an Abort that the adapter has read, and has not passed on.
fn holding_an_abort(server: &Server, adapter: &mut Adapter) -> (Console, Session) {
    let (mut console, mut session) = adapter.connect(server, 1, "munga");
    console.write(b"ABORT");
    assert_eq!(session.bytes().read(5), b"ABORT");
    (console, session)
}

#[test]
fn of_what_was_inside_an_adapter_that_ended_no_check_can_tell() {
    let (server, mut adapter) = attached("MUNGA", "");
    let (mut console, session) = holding_an_abort(&server, &mut adapter);
    drop(adapter);
    server.wait_for_log(1, "waiting for the next");
    drop(session);
    console.expect_close();
    let cause = "the adapter ended before it had confirmed the last bytes";
    for line in [
        NO_ABORT,
        "verify --pod 1 --message abort",
        "verify --pod 1 --state aborting-mission --times 0",
        "verify --pod 1 --nothing-unexpected",
        "verify --pod 1 --no-egg-field cheat",
        "verify --all --rule all",
    ] {
        assert_cannot_tell(&server, line, cause);
    }
    server
        .ctl("verify --pod 1 --method LaunchApp --times 0")
        .ok();
    server.ctl("verify --pod 2 --message abort --times 0").ok();
    server.ctl("restore --all").ok();
    server.ctl(NO_ABORT).ok();

    server.console(1).expect_close();
    assert_cannot_tell(&server, NO_ABORT, "the adapter is not running");
}

#[test]
fn an_adapter_that_ends_a_session_and_lives_has_lost_nothing() {
    let (server, mut adapter) = attached("MUNGA", "");
    let (mut console, session) = holding_an_abort(&server, &mut adapter);
    drop(session);
    console.expect_close();
    server.ctl(NO_ABORT).ok();
}

#[test]
fn a_power_cut_does_not_hide_what_a_stuck_adapter_held() {
    let (server, mut adapter) = attached("MUNGA", "");
    let _stuck = holding_an_abort(&server, &mut adapter);
    server.ctl("power-off --pod 1").ok();
    server.wait_for_log(1, "input may be lost");
    assert_cannot_tell(&server, NO_ABORT, "the adapter had not handled it");
}

#[test]
fn an_adapter_that_hangs_is_restarted_with_a_warning() {
    let (server, mut adapter) = started("MUNGA", "limits.adapter-timeout = '2s'");
    let (mut console, _hung) = holding_an_abort(&server, &mut adapter);
    console.expect_close();
    let cause = "the adapter did not handle the console's bytes";
    assert_cannot_tell(&server, NO_ABORT, cause);
    server.wait_for_log(2, "warning: the adapter hung");
    let _second = Adapter::hello(server.home.path(), "MUNGA");
    server.wait_for_log(2, "the adapter is back");
    assert_has(&server.ctl("status").ok(), cause);
}

#[test]
fn an_adapter_that_takes_no_session_is_restarted() {
    let (server, _adapter) = started("MUNGA", "limits.adapter-timeout = '2s'");
    server.console(1).expect_close();
    let cause = "did not take the session within 2s (limits.adapter-timeout)";
    assert_cannot_tell(&server, NO_ABORT, cause);
    server.wait_for_log(2, "warning: the adapter hung");
}

#[test]
fn an_exception_in_the_adapter_is_a_warning_until_a_restore() {
    let (server, mut adapter) = attached("MUNGA", "");
    let (mut console, mut session) = holding_an_abort(&server, &mut adapter);
    let cause = "the adapter threw FileNotFoundException: Munga Net.dll";
    session.pod.ask(json!({"unexpected": {"cause": cause}}));
    drop(session);
    console.expect_close();
    assert_has(&server.ctl("status").ok(), cause);
    assert_cannot_tell(&server, NO_ABORT, cause);
    server.ctl("restore --all").ok();
    assert_eq!(server.pod(1)["warnings"], json!([]));
}
