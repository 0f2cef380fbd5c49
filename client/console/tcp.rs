//! A TCP connection to a pod, with a timeout on every send and receive.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

use crate::util::format;
use crate::wire::secure::Transport;

pub struct Tcp {
    stream: TcpStream,
    /// How long a send or a receive may make no progress.
    pub timeout: Duration,
}

impl Tcp {
    pub async fn connect(address: SocketAddr, timeout: Duration) -> io::Result<Self> {
        let socket = socket_for(address)?;
        let connected = within(timeout, socket.connect(address)).await;
        let stream = connected.map_err(|error| match error.kind() {
            // A timeout counts as an unreachable pod, because Windows takes 2 s to report a closed
            // port, and a firewall may never report it.
            ErrorKind::TimedOut => io::Error::new(ErrorKind::HostUnreachable, error),
            _ => error,
        })?;
        // A closed port in the ephemeral range can be given to this very socket, which then
        // connects to itself. A reset frees the port for the pod at once.
        if stream.local_addr()? == address {
            socket2::SockRef::from(&stream).set_linger(Some(Duration::ZERO))?;
            return Err(ErrorKind::ConnectionRefused.into());
        }
        stream.set_nodelay(true)?;
        Ok(Self { stream, timeout })
    }
}

fn socket_for(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    #[cfg(windows)]
    if address.ip().is_loopback() {
        // Old versions of Windows lack this option, and only take longer to refuse.
        let _ = crate::util::os::disable_syn_retries(&socket);
    }
    Ok(socket)
}

impl Transport for Tcp {
    async fn receive(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        within(self.timeout, self.stream.read(buf)).await
    }

    async fn send(&mut self, mut data: &[u8]) -> io::Result<()> {
        while !data.is_empty() {
            match within(self.timeout, self.stream.write(data)).await? {
                0 => return Err(ErrorKind::WriteZero.into()),
                sent => data = &data[sent..],
            }
        }
        Ok(())
    }
}

pub async fn within<T>(
    limit: Duration,
    future: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    let outcome = tokio::time::timeout(limit, future).await;
    outcome.unwrap_or_else(|_| {
        let message = format!("no answer within {}", format::duration(limit));
        Err(io::Error::new(ErrorKind::TimedOut, message))
    })
}

/// Whether the pod closed or refused the connection. A timeout on an open connection is not a
/// hang-up.
pub fn is_hang_up(error: &io::Error) -> bool {
    use ErrorKind::*;
    matches!(
        error.kind(),
        ConnectionRefused
            | ConnectionReset
            | ConnectionAborted
            | BrokenPipe
            | UnexpectedEof
            | NotConnected
            | HostUnreachable
    )
}

/// Returns what happened to a connection, in the same words on every system.
pub fn describe(error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::ConnectionRefused => "refuses connections".to_owned(),
        ErrorKind::HostUnreachable => error.to_string(),
        _ if is_hang_up(error) => "closed the connection".to_owned(),
        _ => error.to_string(),
    }
}

/// Pauses between polls: short at first, for pods on a fast clock, and then longer.
pub struct Backoff {
    pause: Duration,
    max: Duration,
}

impl Backoff {
    pub fn up_to(max: Duration) -> Self {
        let pause = Duration::from_millis(1);
        Self { pause, max }
    }

    pub async fn pause(&mut self) {
        tokio::time::sleep(self.pause).await;
        self.pause = (self.pause * 3 / 2).min(self.max);
    }
}
