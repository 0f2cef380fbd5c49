use super::*;

fn failed_start(flags: &[&str]) -> Ran {
    let home = new_home();
    let mut command = program(SERVER, home.path());
    run(command
        .args(["--ephemeral", "--free-addresses"])
        .args(flags))
}

/// The newest of the adapter's processes.
fn process_of(server: &Server) -> String {
    let ids = fs::read_to_string(server.path("pids")).unwrap();
    ids.lines().last().unwrap().to_owned()
}

#[test]
fn an_adapter_that_is_missing_or_ends_stops_the_start_with_its_output() {
    let missing = failed_start(&["--adapter", "./no-such-adapter x"]).fails(1);
    assert_has(&missing, "no-such-adapter was not found");
    let ended =
        failed_start(&["--adapter", &helper::line("echo no Munga Net.dll ; exit 4")]).fails(1);
    assert_has(
        &ended,
        "exited with code 4; its last output:\n  no Munga Net.dll",
    );
    assert_has(
        &failed_start(&["--adapter", "a \"b"]).fails(2),
        "is never closed",
    );
    let both = failed_start(&["--adapter", "a", "--attach-adapter", "b"]).fails(2);
    assert_has(&both, "cannot go with");
}

#[test]
fn an_adapter_that_is_silent_or_of_another_version_stops_the_start() {
    let home = new_home();
    let adapter = helper::as_adapter(&format!("env ; {STAND_IN}"));
    let start = |limit: &str| {
        let config = format!("{adapter}\nlimits.adapter-timeout = '{limit}'");
        fs::write(home.path().join("config.toml"), config).unwrap();
        let mut command = program(SERVER, home.path());
        command.args(["--ephemeral", "--free-addresses", "--config", "config.toml"]);
        run(&mut command).fails(1)
    };
    std::thread::scope(|scope| {
        let said = scope.spawn(|| start("60s"));
        let endpoint = take_endpoint(home.path());
        let hello = json!({"version": 2, "secret": endpoint["secret"], "colour": "red"});
        let _control = Socket::open(&endpoint, json!({ "hello": hello }));
        let said = said.join().unwrap();
        assert_has(
            &said,
            "has version 2 of the contract, and this server has version 1",
        );
        assert_has(&said, "VPOD_ADAPTER_FILE=");
        assert!(!said.contains("VPOD_HOME") && !said.contains(text(&endpoint["secret"])));
    });
    assert_has(&start("50ms"), "did not say hello within 50ms");
}

#[test]
fn an_adapter_that_crashes_is_a_warning_until_it_is_back() {
    let (server, mut adapter) = started("MUNGA", "limits.adapter-timeout = '60s'");
    let (mut console, session) = adapter.connect(&server, 1, "munga");
    let crash = |pause: &str| {
        kill(&process_of(&server));
        server.wait_for_log(2, &format!("); it starts again in {pause}"));
        let warnings = server.pod(2)["warnings"].take();
        assert_eq!(items(&warnings).len(), 1);
        let end = if cfg!(windows) {
            "the adapter exited with code"
        } else {
            "the adapter died of a signal"
        };
        assert_has(text(&warnings[0]), end);
        assert_has(text(&warnings[0]), " (its last output: ");
    };
    crash("100ms");
    drop(session);
    console.expect_close();
    server.console(1).expect_close();
    server.wait_for_log(1, "closed (the adapter is not running)");
    take_endpoint(server.home.path());
    crash("200ms");
    server.ctl("add").ok();
    assert_eq!(server.pod(3)["warnings"], server.pod(2)["warnings"]);

    let mut adapter = Adapter::hello(server.home.path(), "MUNGA");
    server.wait_for_log(3, "the adapter is back");
    assert_eq!(server.pod(1)["warnings"], json!([]));
    let (_console, session) = adapter.connect(&server, 3, "munga");
    assert_eq!(session.start["pod"], 3);
}

#[test]
fn an_adapter_ends_with_a_server_that_is_killed() {
    let (mut server, _adapter) = started("MUNGA", "");
    server.kill();
    let adapter = process_of(&server);
    eventually("the adapter's end", || {
        (!is_running(&adapter)).then_some(())
    });
}

#[test]
fn a_program_without_the_secret_gets_nothing_and_blocks_nothing() {
    let (server, mut adapter) = attached("LAUNCHER", "");
    site::give_key(&server, 1);
    let address = text(&adapter.endpoint["address"]).parse().unwrap();
    let _silent = Vec::from_iter((0..600).map(|_| Console::connect(address)));
    let _console = Console::connect(server.address(1, "launcher"));
    let open = adapter.control.next()["open"].take();
    let socket = |first| Socket::open(&adapter.endpoint, first);
    for first in [
        json!({"hello": {"version": 1, "links": ["LINK_LAUNCHER"]}}),
        json!({"hello": {"version": 1, "secret": "0".repeat(32), "links": ["LINK_LAUNCHER"]}}),
        json!({"ticket": ""}),
        json!({"ticket": adapter.endpoint["secret"]}),
        json!({"getStatus": {}}),
    ] {
        assert_eq!(socket(first).next(), Value::Null);
    }
    let _bytes = socket(json!({"ticket": open["byteTicket"]}));
    let mut pod = socket(json!({"ticket": open["messageTicket"]}));
    assert_eq!(pod.next()["start"]["sessionKey"], base64(&site::KEY));
    assert_eq!(
        socket(json!({"ticket": open["messageTicket"]})).next(),
        Value::Null
    );
}
