//! One TCP connection to a pod. Its task reads and writes through a `Connection`, and the pod keeps
//! a `Handle`, with which it can reset the connection.

use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::ReadBuf;
use tokio::net::TcpStream;
use tokio::task::{AbortHandle, JoinHandle};
use tokio::time::timeout;

use super::input::SharedInput;
use super::relay::Relay;
use super::shaping::Shaper;
use super::socket::Socket;
pub use super::socket::reset;
use super::tap::Tap;
use crate::api::v1::{Direction, Link};
use crate::model::{ConnectionId, Pod};
use crate::server::runtime::Instance;
use crate::wire::secure::Transport;

/// The size of a read buffer. The buffer is on the stack for one read, so an idle connection uses
/// no memory for it.
pub const READ_SIZE: usize = 8192;
/// How long a peer has to answer the pod's close with its own.
const LINGER: Duration = Duration::from_secs(2);

/// The pod's handle to a connection. Dropping it resets the connection and ends its task.
pub struct Handle {
    pub id: ConnectionId,
    pub link: Link,
    pub socket: Arc<Mutex<Socket>>,
    /// Set if this connection asked the pod to shut down. A reset before `LINGER` is over could
    /// lose the reply to that request.
    pub keep_open: bool,
    /// The frame counter, for dialects that number their frames. It is a `Cell` because a query is
    /// answered inside `Instance::read`.
    pub frames_sent: Cell<u32>,
    /// The relay is set only if an adapter serves the connection.
    pub relay: Option<Arc<Relay>>,
    task: AbortHandle,
}

impl Handle {
    pub fn new(
        instance: &Arc<Instance>,
        id: ConnectionId,
        link: Link,
        stream: TcpStream,
        tap: Option<Box<Tap>>,
        serve: fn(Connection) -> JoinHandle<()>,
    ) -> Self {
        // If this fails the connection is dead, and the first read says so.
        let _ = stream.set_nodelay(true);
        let socket = Arc::new(Mutex::new(Socket::new(stream, tap)));
        let task = serve(Connection::new(instance, id, link, &socket)).abort_handle();
        Self {
            id,
            link,
            socket,
            keep_open: false,
            frames_sent: Cell::new(0),
            relay: None,
            task,
        }
    }

    pub fn input(&self) -> SharedInput {
        self.socket.clone()
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.task.abort();
        let mut socket = self.socket.lock();
        socket.reset();
        socket.outbox = None;
        socket.progress.set_exempt(true);
    }
}

pub struct Connection {
    pub instance: Arc<Instance>,
    pub id: ConnectionId,
    pub link: Link,
    pub socket: Arc<Mutex<Socket>>,
    /// The shaper is created when input first arrives while the pod has a link fault.
    shaper: Option<Box<Shaper>>,
    /// How many bytes `Transport::receive` has returned so far.
    received: u64,
}

impl Connection {
    pub fn new(
        instance: &Arc<Instance>,
        id: ConnectionId,
        link: Link,
        socket: &Arc<Mutex<Socket>>,
    ) -> Self {
        Self {
            instance: instance.clone(),
            id,
            link,
            socket: socket.clone(),
            shaper: None,
            received: 0,
        }
    }

    pub fn has_faults(&self) -> bool {
        self.instance.has_link_faults.load(Ordering::Acquire)
    }

    /// While a connection is exempt, as during an upload, API calls do not wait for its input.
    pub fn set_exempt(&self, exempt: bool) {
        self.socket.lock().progress.set_exempt(exempt);
    }

    /// Keeps the package that comes next out of the recording, except for its signature.
    pub fn expect_package(&self, length: u64) {
        const SIGNATURE_BYTES: u64 = 4;
        if let Some(tap) = &mut self.socket.lock().tap {
            let start = self.received + SIGNATURE_BYTES.min(length);
            tap.leave_out(start..self.received.saturating_add(length));
        }
    }

    /// Appends what the peer sent to `input`. Returns false at the end of the stream.
    pub async fn receive_into(&mut self, input: &mut Vec<u8>) -> io::Result<bool> {
        let start = input.len();
        if !self.has_shaped_input() {
            let read = poll_fn(|cx| {
                let mut space = [const { MaybeUninit::uninit() }; READ_SIZE];
                let mut buffer = ReadBuf::uninit(&mut space);
                ready!(self.poll_read(cx, &mut buffer))?;
                input.extend_from_slice(buffer.filled());
                Poll::Ready(io::Result::Ok(()))
            });
            read.await?;
            if input.len() == start || !self.has_faults() {
                return Ok(input.len() > start);
            }
        }
        let just_read = input.split_off(start);
        let delivered = Box::pin(self.shaper().receive(just_read, READ_SIZE)).await?;
        input.extend(delivered);
        Ok(true)
    }

    fn poll_read(&self, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let mut socket = self.socket.lock();
        socket.check(cx)?;
        socket.progress.mark_handled();
        socket.poll_read(cx, buffer)
    }

    fn has_shaped_input(&self) -> bool {
        self.shaper.as_ref().is_some_and(|it| it.has_input())
    }

    fn shaper(&mut self) -> &mut Shaper {
        self.shaper.get_or_insert_with(|| {
            let reader = Self::new(&self.instance, self.id, self.link, &self.socket);
            Box::new(Shaper::new(reader, Direction::ToPod))
        })
    }

    /// Runs a change that powers the pod off, which resets all its connections but this one.
    pub fn keep_open_during<T>(&self, change: impl FnOnce(&mut Pod) -> T) -> T {
        self.instance.update(|it| {
            let connections = &mut it.state.connections;
            let mut own_handle =
                Vec::from_iter(connections.extract_if(.., |each| each.id == self.id));
            let result = change(it.pod);
            // Powering off binds no port, so this cannot fail.
            let _ = it.apply_effects();
            own_handle
                .iter_mut()
                .for_each(|handle| handle.keep_open = true);
            it.state.connections.append(&mut own_handle);
            result
        })
    }

    pub async fn close(&mut self, cause: &str) {
        // A fault may keep the connection open for long, and that is not the console's doing.
        if self.has_faults() {
            self.instance
                .update(|it| it.pod.connections.mark_ending(self.id));
        }
        // The error is ignored, because a connection that has failed has nothing left to send.
        let _ = Box::pin(self.flush()).await;
        if self.has_faults() && self.socket.lock().stream.is_some() {
            Box::pin(self.shaper().delay_close()).await;
        }
        // The disconnect goes into the journal before the peer can see it.
        let may_linger = self.instance.update(|it| {
            it.pod.disconnected(self.id, cause);
            let handles = it.state.connections.iter();
            let lingering = handles.filter(|each| !it.pod.connections.is_open(each.id));
            lingering.count() <= self.instance.shared.config.limits.port_connections
        });
        self.set_exempt(true);
        if may_linger
            && Box::pin(timeout(LINGER, self.await_peers_close()))
                .await
                .is_ok()
        {
            self.socket.lock().stream = None;
        }
        self.instance
            .update(|it| it.state.connections.retain(|each| each.id != self.id));
    }

    /// Closes the pod's end, and returns once the peer has closed its own. Until then the pod can
    /// still reset the connection, and a last reply is not lost to unread input.
    async fn await_peers_close(&self) -> io::Result<()> {
        self.socket.lock().shut_down()?;
        let mut space = [0; 512];
        loop {
            let mut buffer = ReadBuf::new(&mut space);
            poll_fn(|cx| self.socket.lock().poll_read(cx, &mut buffer)).await?;
            if buffer.filled().is_empty() {
                return Ok(());
            }
        }
    }
}

impl Transport for &mut Connection {
    async fn receive(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        let mut length = 0;
        // Small reads let a bandwidth cap run smoothly.
        let max = buf.len().min(READ_SIZE);
        if !self.has_shaped_input() {
            let read = poll_fn(|cx| {
                let size = if self.has_faults() { max } else { buf.len() };
                let mut buffer = ReadBuf::new(&mut buf[..size]);
                let polled = self.poll_read(cx, &mut buffer);
                polled.map_ok(|()| buffer.filled().len())
            });
            length = read.await?;
            if length == 0 || !self.has_faults() {
                self.received += length as u64;
                return Ok(length);
            }
        }
        let delivered = Box::pin(self.shaper().receive(buf[..length].to_vec(), max)).await?;
        buf[..delivered.len()].copy_from_slice(&delivered);
        self.received += delivered.len() as u64;
        Ok(delivered.len())
    }

    async fn send(&mut self, data: &[u8]) -> io::Result<()> {
        if !self.write_or_queue(data) {
            Box::pin(self.await_outbox_space()).await?;
        }
        Ok(())
    }
}
