use super::*;

#[test]
fn registered_apps_are_listed_replaced_and_shown() {
    let server = Server::start("");
    let mut launcher = managed(&server, 1);
    launcher.call("InstallApp", json!([demo_app()]));
    let newer = demo_with(json!({"DisplayName": "Demo 2", "WorkingDirectory": null,
        "Arguments": "-net 1501", "AutoRestart": true}));
    launcher.call("InstallApp", json!([newer]));

    assert_eq!(launcher.get("GetInstalledApps"), json!([newer]));
    assert_eq!(
        each(&server.pod(1)["launcher"]["apps"], "displayName"),
        ["Demo 2"]
    );
    assert_has(
        &server.ctl("apps").ok(),
        r"C:\Games\Demo\demo.exe -net 1501",
    );
    server.wait(1, json!({"appRegistered": "Demo 2"}));
}

#[test]
fn the_volume_round_trips_and_is_clamped() {
    let server = Server::start("");
    let mut launcher = managed(&server, 1);
    for (set, kept) in [(0.25, 0.25), (7.0, 1.0), (-1.0, 0.0)] {
        launcher.call("SetVolume", json!([set]));
        assert_eq!(launcher.get("GetVolume"), kept);
        assert_eq!(server.pod(1)["launcher"]["volume"], kept);
    }
}

#[test]
fn launches_are_simulated_by_default_and_each_kill_takes_its_own() {
    let server = Server::start("");
    let mut launcher = managed(&server, 1);
    launcher.call("InstallApp", json!([demo_app()]));
    launcher.call(
        "InstallApp",
        json!([demo_with(json!({"LaunchKey": OTHER_APP}))]),
    );
    let keys = [APP, &APP.to_uppercase(), APP, OTHER_APP];
    let ids = keys.map(|key| launcher.call("LaunchApp", json!([key])));
    assert_eq!(
        each(&server.pod(1)["launcher"]["runningApps"], "real"),
        [false; 4]
    );

    let kills = [
        ("KillApp", json!([OTHER_APP, ids[0]]), &ids[..]),
        ("KillApp", json!([APP, ids[0]]), &ids[1..]),
        ("KillAllOfType", json!([APP]), &ids[3..]),
        ("KillAllApps", json!([]), &[]),
    ];
    for (method, arguments, left) in kills {
        launcher.call(method, arguments);
        assert_eq!(each(&launcher.get("GetLaunchedApps"), "ProcessId"), left);
    }
}

#[test]
fn a_restart_is_answered_and_then_dark_for_three_seconds() {
    let server = Server::paused("");
    let mut launcher = managed(&server, 1);
    launcher.call("InstallApp", json!([demo_app()]));
    launcher.call("LaunchApp", json!([APP]));
    let mut game = server.console(1);
    game.query();

    assert_eq!(launcher.call("Shutdown", json!([true])), Value::Null);
    launcher.stream.socket.expect_close();
    game.expect_close();
    server.advance(1, "2.999s");
    assert!(refuses(server.address(1, "launcher")) && refuses(server.address(1, "munga")));
    server.advance(1, "0.001s");

    assert_eq!(server.console(1).state(), "WaitingForEgg");
    let mut launcher = Launcher::connect(&server, 1, KEY);
    assert_eq!(each(&launcher.get("GetInstalledApps"), "LaunchKey"), [APP]);
    assert_eq!(launcher.get("GetLaunchedApps"), json!([]));
}

#[test]
fn a_shutdown_leaves_the_pod_off() {
    let server = Server::paused("");
    let mut launcher = managed(&server, 1);
    assert_eq!(launcher.call("Shutdown", json!([false])), Value::Null);
    launcher.stream.socket.expect_close();
    server.advance(1, "3600s");
    assert_eq!(server.pod(1)["power"], "POWER_OFF");
    assert!(refuses(server.address(1, "launcher")));
}

#[test]
fn the_launcher_outlives_the_game() {
    let server = Server::start("");
    let mut launcher = managed(&server, 1);
    server.ctl("stop-game").ok();
    assert_eq!(
        launcher.call("Ping", json!([{"any": ["value"]}])),
        json!({"any": ["value"]})
    );
}

#[test]
fn running_other_peoples_code_needs_the_flag() {
    let server = Server::start("");
    for setting in ["real-launch", "run-postinstall"] {
        assert_has(
            &server.ctl(&format!("set --{setting} on")).fails(1),
            "--allow-exec",
        );
        fs::write(
            server.path("exec.toml"),
            format!("[settings]\n{setting} = true"),
        )
        .unwrap();
        let mut second = program(SERVER, server.home.path());
        let refused =
            run(second.args(["--ephemeral", "--free-addresses", "--config", "exec.toml"]));
        assert_ne!(refused.code, Some(0));
        assert_has(&refused.stderr, "--allow-exec");
    }
}

#[test]
fn a_server_that_may_run_code_makes_a_token_that_vpodctl_finds() {
    let server = Server::start("--allow-exec");
    Api::new(server.listen()).refused("FleetService/GetPod", json!({"pod": 1}), "TOKEN_REFUSED");
    server.ctl("set --real-launch on --run-postinstall on").ok();
    assert_eq!(server.pod(1)["settings"]["realLaunch"], true);
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let token = fs::metadata(text(&server.ready["tokenFile"])).unwrap();
        assert_eq!(token.mode() & 0o077, 0);
    }
}
