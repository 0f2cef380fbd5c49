//! Provisioning by an adapter that binds the ports itself.

use std::net::{TcpListener, UdpSocket};

use super::*;
use crate::support::site::KEY;

fn deliver_key(session: &mut Session) -> Value {
    session
        .pod
        .send(json!({"assign": {"name": "Bay", "address": "10.0.0.2"}}));
    session.pod.send(json!({"storeKey": base64(&KEY)}));
    let messages = std::iter::repeat_with(|| session.pod.next());
    let mut results = messages.filter(|it| it.get("cancel").is_none());
    results.nth(1).unwrap()["result"]["error"].take()
}

fn powered_off() -> (Server, Adapter) {
    attached(OWN_SOCKETS, "powered-off = true")
}

#[test]
fn each_pod_has_a_session_and_no_port_until_it_gets_its_key() {
    // On Windows, other tests' servers listen for broadcasts on the usual port of every address.
    let (server, mut adapter) = attached(OWN_SOCKETS, "provisioning-port = 15330");
    let mut sessions = [adapter.session(), adapter.session()];
    for session in &mut sessions {
        let pod = session.start["pod"].as_u64().unwrap() as u32;
        assert_eq!(session.start["kind"], "KIND_PROVISION");
        assert_eq!(
            session.start["provisioning"],
            server.pod(pod)["provisioning"]
        );
        let port = server.address(pod, "provisioning");
        drop((
            TcpListener::bind(port).unwrap(),
            UdpSocket::bind(port).unwrap(),
        ));
        assert_eq!(deliver_key(session), "");
        assert_eq!(server.pod(pod)["provisioning"]["network"]["name"], "Bay");
    }
    drop(sessions);
    let key = hex::encode(KEY);
    server
        .ctl(&format!("console volume --all --key {key}"))
        .ok();
}

#[test]
fn power_off_waits_for_the_cancelled_session_whose_key_then_counts_for_nothing() {
    let (server, mut adapter) = powered_off();
    server.ctl("power-on --pod 1").ok();
    let mut session = adapter.session();
    let mut power_off = server.ctl_command("power-off --pod 1").spawn().unwrap();
    assert_eq!(session.pod.next(), json!({"cancel": {}}));
    assert_has(text(&deliver_key(&mut session)), "no longer waits");
    drop(session);
    assert!(power_off.wait().unwrap().success());
    assert_eq!(server.pod(1)["provisioning"]["provisioned"], false);
    server.wait_for_log(1, "so the pod has dropped it");
    let texts = json!({"texts": [hex::encode(KEY)]});
    let redacted = server.api.ok("ServerService/RedactText", texts);
    assert_eq!(redacted["texts"], json!(["<hidden>"]));
}

#[test]
fn a_new_passphrase_ends_the_session_and_begins_another() {
    let (server, mut adapter) = powered_off();
    server.ctl("power-on --pod 1").ok();
    let mut first = adapter.session();
    server.ctl("reprovision --pod 1").ok();
    assert_eq!(first.pod.next(), json!({"cancel": {}}));
    drop(first);
    let second = adapter.session();
    assert_eq!(second.start["provisioning"], server.pod(1)["provisioning"]);
}

#[test]
fn a_library_that_ignores_its_cancellation_is_named_and_gets_no_second_call() {
    let (server, mut adapter) = powered_off();
    server.ctl("power-on --pod 1").ok();
    let stuck = adapter.session();
    server.ctl("power-off --pod 1").ok();
    assert_has(
        &server.pod(1)["warnings"].to_string(),
        "its ports may be open",
    );
    server.ctl("power-on --all").ok();
    let other = adapter.session();
    assert_eq!(other.start["pod"], 2);
    drop(stuck);
    assert_eq!(adapter.session().start["pod"], 1);
}

#[test]
fn a_session_that_ends_with_no_key_is_followed_by_another() {
    let (server, mut adapter) = powered_off();
    server.ctl("power-on --pod 2").ok();
    drop(adapter.session());
    assert_eq!(deliver_key(&mut adapter.session()), "");
}

#[test]
fn faults_that_cannot_reach_those_sockets_are_refused() {
    let (server, _adapter) = powered_off();
    for fault in ["lose-beacons", "refuse --link provisioning"] {
        let refusal = server.ctl(&format!("fault add --pod 1 {fault}"));
        assert_has(&refusal.fails(2), "the adapter owns provisioning's sockets");
    }
    server.ctl("fault add --pod 1 refuse --link launcher").ok();
}
