//! The judge sees an adapter's messages as it sees the dialect's.

use super::*;

fn state(session: &mut Session) -> String {
    let answer = session.pod.ask(json!({"query": {}}));
    text(&answer["report"]["state"]).replace("MISSION_STATE_", "")
}

fn send(session: &mut Session, name: &str) {
    let message = format!("MUNGA_MESSAGE_{name}");
    session.pod.ask(json!({"command": {"message": message}}));
}

/// Loads both pods, and hears from each that it has loaded.
fn load(server: &Server, sessions: &mut [Session; 2]) {
    let [one, two] = [1, 2].map(|pod| server.address(pod, "munga").ip().to_string());
    for session in sessions.iter_mut() {
        assert_eq!(state(session), "WAITING_FOR_EGG");
    }
    for (pod, session) in (1..).zip(sessions) {
        session
            .pod
            .send(json!({"egg": base64(&egg(&[&one, &two]))}));
        assert_eq!(session.pod.next(), json!({"eggAck": {}}));
        assert_eq!(session.pod.next()["result"]["error"], "");
        server.advance(pod, "1s");
        assert_eq!(state(session), "WAITING_FOR_LAUNCH");
    }
}

#[test]
fn missions_behind_an_adapter_are_judged_by_what_the_console_knew() {
    let (server, mut adapter) = attached("MUNGA", "settings.watchdog = false");
    let (_first_console, first) = adapter.connect(&server, 1, "munga");
    let (_second_console, second) = adapter.connect(&server, 2, "munga");
    let mut sessions = [first, second];
    load(&server, &mut sessions);
    for (pod, session) in (1..).zip(&mut sessions) {
        send(session, "RUN");
        server.advance(pod, "1s");
        send(session, "STOP");
        server.advance(pod, "1s");
    }
    assert_has(
        &server.ctl("verify --all --rule all --flew 1").ok(),
        "1 mission",
    );

    load(&server, &mut sessions);
    server.ctl("reset --pod 2").ok();
    for _ in 0..2 {
        assert_eq!(state(&mut sessions[1]), "WAITING_FOR_EGG");
    }
    send(&mut sessions[0], "RUN");
    let story = server.ctl("verify --all --rule all").fails(3);
    assert_has(&story, "after pod 2 had stopped answering WaitingForLaunch");
    assert_eq!(server.events(1, "BREACH")[0]["breach"]["mission"], 2);
}
