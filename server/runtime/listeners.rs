//! A pod's open ports, and the tasks that take in what arrives on them.

use std::io::{self, ErrorKind};
use std::net::{Shutdown, SocketAddr, SocketAddrV4};
use std::sync::Arc;
use std::time::Duration;

use socket2::SockRef;
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::task::AbortHandle;

use super::links::datagrams::{self, BroadcastSocket};
use super::net::bind::{BindError, bind_udp, listen_tcp};
use super::net::closable::Closable;
use super::net::connection::{Handle, reset};
use super::net::input::{Pause, SharedInput};
use super::net::open_files::{CONSOLE_HEADROOM, check_open_files};
use super::net::tap::Tap;
use super::{Instance, Update, links};
use crate::api::v1::Link;
use crate::model::Port;

const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

enum Socket {
    Tcp(Closable<TcpListener>),
    Udp {
        socket: Closable<UdpSocket>,
        _broadcasts: Vec<Arc<BroadcastSocket>>,
    },
}

struct OpenPort {
    socket: Socket,
    task: AbortHandle,
}

#[derive(Default)]
pub(super) struct OpenPorts([Option<OpenPort>; 4]);

impl OpenPorts {
    pub fn open(&mut self, instance: &Arc<Instance>, port: Port) -> Result<(), BindError> {
        let address = SocketAddrV4::new(instance.spec.address, instance.spec.ports.of(port));
        let (socket, task) = if let Some(link) = port.link() {
            let listener = Closable::new(listen_tcp(address.into())?);
            let task = tokio::spawn(accept(instance.clone(), link, listener.clone()));
            (Socket::Tcp(listener), task)
        } else {
            let socket = Closable::new(bind_udp(address, false)?);
            let _broadcasts = datagrams::join_broadcasts(&instance.shared, address)?;
            let task = tokio::spawn(datagrams::serve(instance.clone(), socket.clone()));
            let socket = Socket::Udp {
                socket,
                _broadcasts,
            };
            (socket, task)
        };
        let task = task.abort_handle();
        self.0[port as usize] = Some(OpenPort { socket, task });
        Ok(())
    }

    pub fn close(&mut self, port: Port) {
        self.0[port as usize] = None;
    }

    pub fn inputs(&self) -> impl Iterator<Item = SharedInput> {
        self.0.iter().flatten().map(|port| match &port.socket {
            Socket::Tcp(listener) => listener.input(),
            Socket::Udp { socket, .. } => socket.input(),
        })
    }

    pub fn datagram_socket(&self) -> Option<&Closable<UdpSocket>> {
        match &self.0[Port::Datagrams as usize].as_ref()?.socket {
            Socket::Udp { socket, .. } => Some(socket),
            Socket::Tcp(_) => None,
        }
    }
}

impl Drop for OpenPort {
    fn drop(&mut self) {
        self.task.abort();
        match &self.socket {
            Socket::Tcp(listener) => {
                // A child process between fork and exec has a copy of the socket, which would go on
                // listening without this shutdown.
                if let Some(listener) = listener.take() {
                    let _ = SockRef::from(&listener).shutdown(Shutdown::Both);
                }
            }
            Socket::Udp { socket, .. } => drop(socket.take()),
        }
    }
}

async fn accept(instance: Arc<Instance>, link: Link, listener: Closable<TcpListener>) {
    let mut was_failing = false;
    loop {
        let accepted = listener.poll(|listener, cx| listener.poll_accept(cx)).await;
        let is_first_failure = !std::mem::replace(&mut was_failing, accepted.is_err());
        match accepted {
            Ok((stream, peer)) => {
                let is_open = instance.update(|it| {
                    let is_open = listener.with(|_| ()).is_some();
                    if is_open {
                        add_connection(it, link, stream, peer)
                    } else {
                        reset(stream, None)
                    }
                    is_open
                });
                if !is_open {
                    return;
                }
            }
            Err(error) => {
                if let Some(pause) = pause_after_accept_error(&error) {
                    if is_first_failure {
                        let warning = format!("cannot accept a connection: {error}");
                        instance.update(|it| it.pod.context.warn(warning));
                    }
                    listener.pause(Pause::Blocked("the pod cannot accept a connection"));
                    Box::pin(tokio::time::sleep(pause)).await;
                }
            }
        }
    }
}

fn add_connection(update: &mut Update, link: Link, stream: TcpStream, peer: SocketAddr) {
    update.state.contact.record_connect();
    update.mark_ended_connections(link);
    let recording = &update.instance.shared.recording;
    let number = update.instance.number();
    let tap = recording
        .as_ref()
        .and_then(|it| Tap::open(it, number, &stream, peer));
    let shortage = check_open_files(&stream, CONSOLE_HEADROOM).err();
    let pod = &mut *update.pod;
    let shortage = shortage.as_ref().map(|it| it as _);
    let connections = &mut pod.connections;
    let Some(id) = connections.accept(&mut pod.context, link, peer, shortage) else {
        return reset(stream, tap);
    };
    let handle = Handle::new(update.instance, id, link, stream, tap, links::serve);
    update.state.connections.reserve_exact(1);
    update.state.connections.push(handle);
}

/// Returns how long to pause after a failed accept, or `None` if only that one connection failed.
/// Other errors mean that the system is short of something, such as open files, and trying again at
/// once would spin.
pub fn pause_after_accept_error(error: &io::Error) -> Option<Duration> {
    let kinds = [ErrorKind::ConnectionAborted, ErrorKind::ConnectionReset];
    (!kinds.contains(&error.kind())).then_some(ACCEPT_PAUSE)
}
