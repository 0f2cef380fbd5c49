//! Keeps pods off each other's ports, within a server and between servers.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, UdpSocket};

use crate::api::Reason;
use crate::model::{PodSpec, Refusal};

/// A server claims a block by binding this UDP port on the block's first address. The system ends
/// the claim when the process ends, and the claim holds between users too.
pub const CLAIM_PORT: u16 = 7500;
const BLOCK_SIZE: u32 = 1 << 14;
/// The blocks run from 127.1.0.0 to 127.254.255.255, clear of ordinary pods and of the broadcast
/// address.
const FIRST_BLOCK: Ipv4Addr = Ipv4Addr::new(127, 1, 0, 0);
const BLOCKS: u32 = 254 * 4;

/// A range of loopback addresses, which no other vPOD server takes until this is dropped.
pub struct AddressBlock {
    pub first_address: Ipv4Addr,
    _claim: UdpSocket,
}

impl AddressBlock {
    pub const PODS: u32 = BLOCK_SIZE - 1;

    pub fn claim() -> io::Result<Self> {
        // A random start avoids clients that are left over from the previous run.
        let start = rand::random_range(0..BLOCKS);
        for block in (start..BLOCKS).chain(0..start) {
            let base = FIRST_BLOCK.to_bits() + block * BLOCK_SIZE;
            match UdpSocket::bind((Ipv4Addr::from_bits(base), CLAIM_PORT)) {
                Err(error) if error.kind() == ErrorKind::AddrInUse => {}
                Err(error) => return Err(error),
                Ok(socket) => {
                    return Ok(Self {
                        first_address: Ipv4Addr::from_bits(base + 1),
                        _claim: socket,
                    });
                }
            }
        }
        let cause = format!("UDP port {CLAIM_PORT} is taken in each of the {BLOCKS} blocks");
        Err(io::Error::new(ErrorKind::AddrInUse, cause))
    }
}

pub(super) fn check_conflicts<'a>(pods: impl Iterator<Item = &'a PodSpec>) -> Result<(), Refusal> {
    let mut owners = HashMap::new();
    let mut first_on_port: HashMap<u16, &PodSpec> = HashMap::new();
    for pod in pods {
        let ports = [pod.ports.munga, pod.ports.launcher, pod.ports.provisioning];
        let used_ports = if pod.managed { &ports[..] } else { &ports[..1] };
        for &port in used_ports {
            let number = pod.number;
            let address = pod.address;
            let first = *first_on_port.entry(port).or_insert(pod);
            let shares_with_wildcard = first.number != number
                && (first.address.is_unspecified() || address.is_unspecified());
            let problem = match owners.insert((address, port), number) {
                _ if shares_with_wildcard => format!(
                    "pods {} and {number} share port {port}, and one is bound to every address, \
                     so it would answer for every empty slot; give each pod its own address",
                    first.number
                ),
                Some(other) if other == number => format!("pod {number} has port {port} twice"),
                Some(other) => {
                    format!("pods {other} and {number} would both be at {address}:{port}")
                }
                None => continue,
            };
            return Err(Refusal::new(Reason::AddressConflict, problem));
        }
    }
    Ok(())
}
