use super::*;

fn state(session: &mut Session) -> Value {
    session.pod.ask(json!({"query": {}}))["report"]["state"].take()
}

fn command(session: &mut Session, name: &str) {
    let message = format!("MUNGA_MESSAGE_{name}");
    session.pod.ask(json!({"command": {"message": message}}));
}

fn load(session: &mut Session) {
    session
        .pod
        .send(json!({"egg": base64(&egg(&["10.0.0.1"]))}));
    assert_eq!(session.pod.next(), json!({"eggAck": {}}));
    assert_eq!(session.pod.next()["result"]["error"], "");
}

#[test]
fn a_mission_has_the_same_events_as_with_the_dialect() {
    let (server, mut adapter) = attached("MUNGA", "");
    let (mut console, mut session) = adapter.connect(&server, 2, "munga");
    assert_eq!(session.start["kind"], "KIND_MUNGA");
    assert_eq!(session.start["pod"], 2);
    assert_eq!(session.start["sessionKey"], "");
    session.bytes().write(b"the pod speaks first");
    assert_eq!(console.read(20), b"the pod speaks first");

    let report = session.pod.ask(json!({"query": {}}))["report"].take();
    let idle = "MISSION_STATE_WAITING_FOR_EGG";
    assert_eq!(
        report,
        json!({"hostId": 2, "state": idle, "game": "GAME_RED_PLANET"})
    );
    load(&mut session);
    server.advance(2, "1s");
    command(&mut session, "RUN");
    server.advance(2, "1s");
    assert_eq!(state(&mut session), "MISSION_STATE_RUNNING_MISSION");
    command(&mut session, "STOP");
    session.pod.ask(json!({"note": {"text": "a\u{1b}b"}}));
    let status = session.pod.ask(json!({"getStatus": {}}))["status"].take();
    assert_eq!(status["egg"]["map"], "canal");
    assert_eq!(status["adaptedLinks"], json!(["LINK_MUNGA"]));
    let verify = "verify --pod 2 --order egg-file,egg-ack,run,stop --nothing-unexpected";
    server.ctl(verify).ok();
    assert_has(&server.log(2, "NOTICE"), r"adapter: a\u{1b}b");

    session
        .pod
        .ask(json!({"unexpected": {"cause": "a bad CRC", "data": "q80="}}));
    assert_has(&server.ctl(verify).fails(3), "a bad CRC [ab cd]");
    server.advance(2, "1s");
    console.expect_close();
    assert_eq!(session.pod.next(), Value::Null);
}

#[test]
fn device_faults_act_on_the_messages_and_link_faults_on_the_bytes() {
    let (server, mut adapter) = attached("MUNGA", "");
    let (mut console, mut session) = adapter.connect(&server, 1, "munga");
    server
        .ctl("fault add --pod 1 ignore --message state-query --times 1")
        .ok();
    assert_eq!(state(&mut session), Value::Null);
    server
        .ctl("fault add --pod 1 delay-egg-ack --delay 200ms")
        .ok();
    let egg = json!({"egg": base64(b"map=canal")});
    assert_eq!(session.pod.ask(egg.clone())["accepted"], true);
    assert_eq!(session.pod.ask(egg)["accepted"], false);
    server.advance(1, "0.2s");
    assert_eq!(session.pod.next(), json!({"eggAck": {}}));

    server
        .ctl("fault add --pod 1 close-after --bytes 3 --direction from-pod")
        .ok();
    session.bytes().write(b"abcdef");
    assert_eq!(console.read(3), b"abc");
    assert_eq!(session.bytes().next(), Value::Null);
    drop(session);
    console.expect_close();
    server.wait_for_log(1, "closed (by a close-after fault)");
}

#[test]
fn verify_waits_for_the_bytes_that_are_inside_the_adapter() {
    let (server, mut adapter) = attached("MUNGA", "");
    let (mut console, mut session) = adapter.connect(&server, 1, "munga");
    console.write(b"EGG");
    std::thread::scope(|scope| {
        let verify = scope.spawn(|| server.ctl("verify --pod 1 --message egg-file"));
        assert_eq!(session.pod.next(), json!({"sync": "3"}));
        assert_eq!(session.bytes().read(3), b"EGG");
        load(&mut session);
        session.pod.send(json!({"synced": 3}));
        verify.join().unwrap().ok();
    });

    console.write(b"more");
    std::thread::scope(|scope| {
        let advance = scope.spawn(|| server.ctl("clock advance --pod 1 1s"));
        let verify = server.ctl("verify --pod 1 --nothing-unexpected");
        for unsure in [verify, advance.join().unwrap()] {
            assert_ne!(unsure.code, Some(0));
            assert_has(&unsure.stderr, "the adapter had not confirmed");
        }
    });
    server.ctl("verify --pod 2 --nothing-unexpected").ok();
}

#[test]
fn a_bad_line_closes_only_its_connection_and_is_named() {
    let (server, mut adapter) = attached("MUNGA", "limits.egg = '1 KiB'");
    let (_console, mut bystander) = adapter.connect(&server, 1, "munga");
    let long = "x".repeat(7000);
    let cases: [(&[u8], &str); 8] = [
        (
            b"Unhandled exception",
            "\"Unhandled exception\" is not a JSON object",
        ),
        (b"{\"qery\": {}}", "the valid fields are hello, ticket"),
        (b"{}", "it is empty"),
        (b"\xff", "it is not UTF-8"),
        (long.as_bytes(), "it is over 6144 bytes"),
        (b"{\"synced\": 9}", "no sync asked for 9 bytes"),
        (
            b"{\"call\": {\"method\": \"Ping\"}}",
            "does not belong in this kind of session",
        ),
        (
            b"{\"command\": {}}",
            "MUNGA_MESSAGE_UNSPECIFIED is no command",
        ),
    ];
    for (line, cause) in cases {
        let (mut console, mut session) = adapter.connect(&server, 1, "munga");
        session.pod.write(&[line, b"\n"].concat());
        console.expect_close();
        assert_has(&server.log(1, "NOTICE"), cause);
    }
    bystander.pod.write("\r\n\u{feff}".as_bytes());
    assert_eq!(state(&mut bystander), "MISSION_STATE_WAITING_FOR_EGG");
}

#[test]
fn an_adapter_that_hangs_floods_or_never_reads_loses_that_connection() {
    let (server, mut adapter) = started("MUNGA", "limits.adapter-timeout = '2s'");
    // Only Linux tells a process's peak memory.
    let peak = || cfg!(target_os = "linux").then(|| memory_kib(&server.process, "VmHWM"));
    let before = peak();
    let (mut unread, _hung) = adapter.connect(&server, 1, "munga");
    let (gone, _stays) = adapter.connect(&server, 1, "munga");
    let (_deaf, mut flood) = adapter.connect(&server, 1, "munga");
    let (_idle, mut bystander) = adapter.connect(&server, 2, "munga");
    // All the sessions are open first, since a restart would turn later ones away.
    unread.write(b"STATE");
    drop(gone);

    let socket = flood.pod.0.get_mut();
    socket.set_write_timeout(Some(PATIENCE)).unwrap();
    while socket
        .write_all("{\"getStatus\": {}}\n".repeat(100).as_bytes())
        .is_ok()
    {}
    for cause in [
        "did not handle the console's bytes",
        "did not end the session after the console's close",
        "did not read its messages",
    ] {
        server.wait_for_log(1, &format!("closed (the adapter {cause}"));
    }
    unread.expect_close();
    assert_eq!(state(&mut bystander), "MISSION_STATE_WAITING_FOR_EGG");
    if let Some((before, after)) = before.zip(peak()) {
        assert!(after - before < 16 << 10, "from {before} to {after} KiB");
    }
}

#[test]
fn the_stand_in_console_says_that_it_cannot_speak_to_an_adapter() {
    for (link, command) in [
        ("MUNGA", "mission"),
        ("LAUNCHER", "volume"),
        ("PROVISIONING", "configure"),
    ] {
        let (server, _adapter) = attached(link, "");
        let said = server.ctl(&format!("console {command} --pod 1"));
        assert_ne!(said.code, Some(0));
        assert_has(
            &said.stderr,
            &format!("an adapter serves its {} link", link.to_lowercase()),
        );
        if link != "MUNGA" {
            server.ctl("console mission --pod 1 --drive-clock").ok();
        }
    }
}

#[test]
fn the_consoles_health_counts_the_adapters_queries() {
    let (server, mut adapter) = attached("MUNGA", "");
    let (_console, mut session) = adapter.connect(&server, 1, "munga");
    let verify = |check: &str| server.ctl(&format!("verify --pod 1 {check}"));
    assert_has(
        &verify("--polled-within 1h").fails(3),
        "no console has polled",
    );
    for _ in 0..50 {
        state(&mut session);
    }
    verify("--polled-within 1h --max-connections 1 --max-rate 51").ok();
    assert_has(&verify("--max-rate 5").fails(3), "the Munga link had");
}
