use std::net::UdpSocket;

use super::*;
use crate::support::site::{Ear, KEY, LOOPBACK_BROADCAST};

/// Ends the sessions of other kinds and pods unanswered.
fn next_session(adapter: &mut Adapter, kind: &str, pod: u32) -> Session {
    let mut sessions = std::iter::repeat_with(|| adapter.session());
    sessions
        .find(|it| it.start["kind"] == kind && it.start["pod"] == pod)
        .unwrap()
}

#[test]
fn a_pod_is_provisioned_from_its_beacon_to_its_key() {
    let ear = Ear::at(LOOPBACK_BROADCAST, 0);
    let port = ear.0.local_addr().unwrap().port();
    let (server, mut adapter) = attached("PROVISIONING", &format!("beacon-port = {port}"));
    let (pod, shown) = (
        server.address(2, "provisioning"),
        server.pod(2)["provisioning"].take(),
    );
    let mut beacon = next_session(&mut adapter, "KIND_BEACON", 2);
    assert_eq!(beacon.start["provisioning"], shown);
    beacon.pod.ask(json!({"sendDatagram": base64(b"here")}));
    drop(beacon);
    assert_eq!(ear.hear(pod), b"here");

    let console = UdpSocket::bind("127.0.0.1:0").unwrap();
    console.set_read_timeout(Some(PATIENCE)).unwrap();
    console.send_to(b"reply", pod).unwrap();
    // The broadcasts of other tests come here too.
    let mut datagram = std::iter::repeat_with(|| next_session(&mut adapter, "KIND_DATAGRAM", 2))
        .find(|it| it.start["datagram"] == base64(b"reply"))
        .unwrap();
    let refused = datagram.pod.ask(json!({"assign": {"address": "ten"}}));
    assert_eq!(refused["error"], "the address, \"ten\", is no IPv4 address");
    datagram
        .pod
        .ask(json!({"assign": {"name": "Bay 2", "address": "10.0.0.2"}}));
    datagram.pod.ask(json!({"sendDatagram": base64(b"ok")}));
    drop(datagram);
    assert_eq!(uninterrupted(|| console.recv(&mut [0; 9])).unwrap(), 2);

    let mut console = Console::connect(pod);
    let mut exchange = next_session(&mut adapter, "KIND_KEY_EXCHANGE", 2);
    assert_eq!(
        exchange.pod.ask(json!({"storeKey": base64(&KEY)}))["error"],
        ""
    );
    exchange.bytes().write(b"stored");
    assert_eq!(console.read(6), b"stored");
    assert_eq!(server.pod(2)["provisioning"]["network"]["name"], "Bay 2");
    server
        .ctl(&format!(
            "console volume --pod 2 --key {}",
            hex::encode(KEY)
        ))
        .ok();
}

#[test]
fn a_beacon_that_hangs_holds_up_no_other_pod_and_ends_with_the_power() {
    let (server, mut adapter) = attached("PROVISIONING", "powered-off = true");
    server.ctl("power-on --pod 1").ok();
    let mut hung = adapter.session();
    server.ctl("power-on --pod 2").ok();
    let console = UdpSocket::bind("127.0.0.1:0").unwrap();
    console
        .send_to(b"reply", server.address(2, "provisioning"))
        .unwrap();
    next_session(&mut adapter, "KIND_DATAGRAM", 2);
    server.ctl("power-off --pod 1").ok();
    assert_eq!(hung.pod.next(), Value::Null);
}

/// A connection that ends with a reset leaves neither of its ports in TIME_WAIT. The test does not
/// bind the port to prove that, since other connections on loopback may share it.
#[test]
fn a_finished_beacon_is_reset_so_that_no_port_stays_in_time_wait() {
    let (_server, mut adapter) = attached("PROVISIONING", "");
    let beacon = next_session(&mut adapter, "KIND_BEACON", 1);
    let socket = beacon.pod.0.into_inner();
    socket.shutdown(std::net::Shutdown::Write).unwrap();
    let end = (&socket).read(&mut [0]).map_err(|error| error.kind());
    assert_eq!(end, Err(std::io::ErrorKind::ConnectionReset));
}
