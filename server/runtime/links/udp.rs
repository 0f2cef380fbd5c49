//! Sends, receives and records single datagrams, for both the built-in codec and an adapter.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::task::{Poll, ready};

use socket2::SockRef;
use tokio::io::ReadBuf;
use tokio::net::UdpSocket;

use crate::server::runtime::net::bind::LOOPBACK_BROADCAST;
use crate::server::runtime::net::closable::Closable;
use crate::server::runtime::net::tap::record_datagram;
use crate::server::runtime::{Instance, Shared};
use crate::trace::traffic::Content;

const MAX_DATAGRAM_BYTES: usize = 2048;

/// Returns the address to which the pod sends its beacons.
pub(super) fn beacon_address(instance: &Instance) -> SocketAddrV4 {
    let default = if instance.spec.address.is_loopback() {
        LOOPBACK_BROADCAST
    } else {
        Ipv4Addr::BROADCAST
    };
    let options = &instance.shared.options;
    SocketAddrV4::new(options.beacon_to.unwrap_or(default), options.beacon_port)
}

/// Sends a datagram without waiting. It is dropped if the socket is closed or its buffer is full.
pub(super) fn send(
    instance: &Instance,
    socket: &Closable<UdpSocket>,
    bytes: &[u8],
    to: SocketAddr,
) -> io::Result<()> {
    // This bypasses tokio, which would not write before its reactor has seen the socket ready.
    match socket.with(|socket| SockRef::from(socket).send_to(bytes, &to.into())) {
        Some(Ok(_)) => record(&instance.shared, pod_endpoint(instance), to, true, bytes),
        Some(Err(error)) if error.kind() != ErrorKind::WouldBlock => return Err(error),
        _ => {}
    }
    Ok(())
}

/// Waits for the next datagram, and returns it with its sender.
pub(super) async fn receive(socket: &Closable<UdpSocket>) -> (Vec<u8>, SocketAddr) {
    loop {
        let received = socket.poll(|socket, cx| {
            let mut space = [0; MAX_DATAGRAM_BYTES];
            let mut buffer = ReadBuf::new(&mut space);
            let sender = ready!(socket.poll_recv_from(cx, &mut buffer));
            Poll::Ready(sender.map(|sender| (buffer.filled().to_vec(), sender)))
        });
        // Errors are skipped, because Windows reports here that a beacon found no listener, or that
        // a datagram was too long.
        if let Ok(datagram) = received.await {
            return datagram;
        }
    }
}

/// Returns the pod's number and the address of its UDP port, which identify it in the recording.
pub(super) fn pod_endpoint(instance: &Instance) -> (u32, SocketAddrV4) {
    let spec = &instance.spec;
    let address = SocketAddrV4::new(spec.address, spec.ports.provisioning);
    (spec.number, address)
}

/// Adds a datagram to the recording, if the server runs with `--record`.
pub(super) fn record(
    shared: &Shared,
    endpoint: (u32, SocketAddrV4),
    peer: SocketAddr,
    is_sent: bool,
    bytes: &[u8],
) {
    if let Some(recording) = &shared.recording {
        let may_be_cut = !is_sent && bytes.len() == MAX_DATAGRAM_BYTES;
        let bytes = bytes.into();
        let content = Content::Datagram { bytes, may_be_cut };
        record_datagram(recording, endpoint, peer, is_sent, content);
    }
}
