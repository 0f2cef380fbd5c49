//! Listens for the beacons of unprovisioned pods.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use socket2::{Domain, Socket, Type};
use tokio::net::UdpSocket;
use tokio::time::Instant;

use super::{Error, Pod, Result};
use crate::wire::provisioning::{Beacon, Format};

/// Shares the port, so that other consoles on this machine still hear every broadcast.
fn bind(port: u16) -> io::Result<UdpSocket> {
    let socket = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&SocketAddr::from((Ipv4Addr::UNSPECIFIED, port)).into())?;
    UdpSocket::from_std(socket.into())
}

/// Hands each beacon to `on_beacon`, until that returns true or the time is up.
pub async fn listen(
    port: u16,
    format: &Format,
    within: Duration,
    mut on_beacon: impl FnMut(IpAddr, Beacon) -> bool,
) -> Result {
    let socket = bind(port).map_err(|error| Error::BeaconPort(port, error))?;
    let deadline = Instant::now() + within;
    let mut datagram = vec![0; 1 << 16];
    while let Ok(received) =
        tokio::time::timeout_at(deadline, socket.recv_from(&mut datagram)).await
    {
        let (length, sender) = received.map_err(|error| Error::BeaconPort(port, error))?;
        let beacon = format.decode_beacon(&datagram[..length]);
        if beacon.is_ok_and(|beacon| on_beacon(sender.ip(), beacon)) || Instant::now() > deadline {
            break;
        }
    }
    Ok(())
}

pub async fn request_id(port: u16, pod: &Pod, within: Duration) -> Result<String> {
    let mut found = None;
    let on_beacon = |sender, beacon: Beacon| {
        found = (sender == pod.ip).then_some(beacon.request_id);
        found.is_some()
    };
    listen(port, &pod.dialect.provisioning, within, on_beacon).await?;
    found.ok_or(Error::NoBeacon(within))
}
