//! Binds sockets as each system needs, and explains why it could not.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV4};
use std::sync::LazyLock;

use socket2::{Domain, Socket, Type};
use tokio::net::{TcpListener, UdpSocket};

const BACKLOG: i32 = 1024;
pub const LOOPBACK_BROADCAST: Ipv4Addr = Ipv4Addr::new(127, 255, 255, 255);

/// A failure to bind. Its message gives the cause and the remedy.
#[derive(Debug)]
pub struct BindError {
    protocol: &'static str,
    address: SocketAddr,
    pub cause: io::Error,
}

impl std::error::Error for BindError {}

impl std::fmt::Display for BindError {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let hint = match self.cause.kind() {
            ErrorKind::AddrInUse if self.address.ip().is_unspecified() => {
                "the port is taken, on every address or on one. A pod on every address cannot run \
                 beside bound pods, because it would answer for every empty slot: bind all or none"
            }
            ErrorKind::AddrInUse => {
                "the port is taken by another program, or by a pod on this or on every address"
            }
            ErrorKind::AddrNotAvailable if cfg!(target_os = "macos") => {
                "this machine has no such address; add it with `sudo ifconfig lo0 alias ADDRESS`"
            }
            ErrorKind::AddrNotAvailable => {
                "this machine has no such address; add it to a network adapter, or bind another"
            }
            ErrorKind::PermissionDenied if cfg!(windows) => &format!(
                "another program or pod holds the port, on this or on every address, or Hyper-V or \
                 WSL has reserved it. If `netsh int ipv4 show excludedportrange {protocol}` lists \
                 it, run as administrator `net stop winnat`, `netsh int ipv4 add \
                 excludedportrange {protocol} {port} 1` and `net start winnat`",
                protocol = self.protocol.to_lowercase(),
                port = self.address.port()
            ),
            _ => &self.cause.to_string(),
        };
        write!(
            out,
            "cannot bind {} {}: {hint}",
            self.protocol, self.address
        )
    }
}

pub fn listen_tcp(address: SocketAddr) -> Result<TcpListener, BindError> {
    let listen = || {
        let socket = new_socket(address, Type::STREAM)?;
        // Windows' SO_REUSEADDR would let another process take the port.
        #[cfg(windows)]
        crate::util::os::set_exclusive_address_use(&socket)?;
        #[cfg(not(windows))]
        socket.set_reuse_address(true)?;
        socket.bind(&address.into())?;
        socket.listen(BACKLOG)?;
        TcpListener::from_std(socket.into())
    };
    listen().map_err(|cause| BindError {
        protocol: "TCP",
        address,
        cause,
    })
}

/// Binds a UDP socket. With `shared`, other servers may bind the same address, and each gets its
/// own copy of every broadcast.
pub fn bind_udp(address: SocketAddrV4, shared: bool) -> Result<UdpSocket, BindError> {
    let address = SocketAddr::V4(address);
    let bind = || {
        let socket = new_socket(address, Type::DGRAM)?;
        // On Windows the shared socket binds every address, so the others need SO_REUSEADDR too.
        if shared || cfg!(windows) {
            socket.set_reuse_address(true)?;
        }
        socket.set_broadcast(true)?;
        socket.bind(&address.into())?;
        UdpSocket::from_std(socket.into())
    };
    bind().map_err(|cause| BindError {
        protocol: "UDP",
        address,
        cause,
    })
}

/// Linux can create a socket as non-blocking. That saves two system calls, which counts with
/// thousands of pods.
#[cfg(target_os = "linux")]
fn new_socket(address: SocketAddr, kind: Type) -> io::Result<Socket> {
    Socket::new(Domain::for_address(address), kind.nonblocking(), None)
}

#[cfg(not(target_os = "linux"))]
fn new_socket(address: SocketAddr, kind: Type) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), kind, None)?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}

/// The addresses to bind in order to hear the broadcasts meant for a pod at `address`.
pub fn broadcast_addresses(address: Ipv4Addr) -> Vec<Ipv4Addr> {
    if address.is_unspecified() {
        Vec::new()
    } else if cfg!(windows) {
        // Windows binds no broadcast address. A socket on an adapter's address hears that adapter's
        // broadcasts, but nothing promises a loopback pod those that a console sends on the LAN.
        vec![Ipv4Addr::UNSPECIFIED]
    } else if address.is_loopback() {
        vec![LOOPBACK_BROADCAST, Ipv4Addr::BROADCAST]
    } else {
        let subnets = interfaces().filter(|each| each.ip == address && each.prefixlen < 31);
        let subnets = subnets.map(|each| each.ip | !each.netmask);
        subnets.chain([Ipv4Addr::BROADCAST]).collect()
    }
}

/// Whether the address is one of this machine's. The interfaces are read once, on first use.
pub fn is_local(address: Ipv4Addr) -> bool {
    static OWN: LazyLock<Vec<Ipv4Addr>> = LazyLock::new(|| interfaces().map(|i| i.ip).collect());
    address.is_loopback() || OWN.contains(&address)
}

pub fn is_from_this_machine(sender: SocketAddr) -> bool {
    matches!(sender.ip(), IpAddr::V4(address) if is_local(address))
}

fn interfaces() -> impl Iterator<Item = if_addrs::Ifv4Addr> {
    let all = if_addrs::get_if_addrs().unwrap_or_default();
    all.into_iter()
        .filter_map(|interface| match interface.addr {
            if_addrs::IfAddr::V4(address) => Some(address),
            if_addrs::IfAddr::V6(_) => None,
        })
}
