//! Reads the pilots that an egg names.

use std::net::{Ipv4Addr, SocketAddrV4};

/// Reads a pilot as an address, and a Munga port if it has one.
pub fn pilot_address(pilot: &str) -> Option<(Ipv4Addr, Option<u16>)> {
    if let Ok(socket) = pilot.parse::<SocketAddrV4>() {
        return Some((*socket.ip(), Some(socket.port())));
    }
    Some((pilot.parse().ok()?, None))
}

/// Whether `assumed` has the pilot, as the egg writes it or without its port.
pub(super) fn is_assumed(assumed: &[String], pilot: &str) -> bool {
    let without_port = pilot.split_once(':').map_or(pilot, |(address, _)| address);
    assumed.iter().any(|it| it == pilot || it == without_port)
}
