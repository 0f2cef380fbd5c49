//! What a pod sends on a connection. Bytes are written at once if they can be. Otherwise they wait
//! in the socket's outbox, which has a task for as long as it has bytes.
//!
//! A frame's event is published just before its last bytes are written, under the pod's lock, and
//! only if the socket has room. So the journal has all that a peer has seen, and nothing that did
//! not leave.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::task::Poll;

use super::connection::Connection;
use super::input::Pause;
use super::shaping::{MAX_IN_FLIGHT, Shaper, Transfer};
use super::socket::Outbox;
use crate::api::v1::Direction;
use crate::model::{ConnectionId, Outgoing, Sent};
use crate::server::runtime::Update;

/// A message of the model, and its bytes.
pub type Frame = (Outgoing, Vec<u8>);

/// Sends the frames whose connection is still open.
pub fn send_frames(update: &mut Update, frames: Vec<Frame>) {
    let mut ready = Vec::new();
    for (outgoing, bytes) in frames {
        if is_writable(update, outgoing.connection) {
            update.confirm_sent(&outgoing, &bytes);
            ready.push((outgoing.connection, bytes));
        } else {
            let event = update.pod.context.retract_sent(&outgoing, &bytes);
            enqueue(update, outgoing.connection, bytes, event);
        }
    }
    if !ready.is_empty() {
        update.publish();
    }
    for (id, bytes) in ready {
        write(update, id, &bytes);
    }
}

/// Whether a small frame would leave at once, and whole.
fn is_writable(update: &Update, id: ConnectionId) -> bool {
    update.state.connection(id).is_some_and(|connection| {
        let faults = update.pod.context.faults();
        let socket = connection.socket.lock();
        !faults.apply_to((connection.link, Direction::FromPod))
            && socket.can_write_now()
            && socket.has_send_space()
    })
}

fn write(update: &mut Update, id: ConnectionId, bytes: &[u8]) {
    let socket = update.state.connection(id).map(|each| each.socket.lock());
    let written = socket
        .filter(|it| it.can_write_now())
        .map(|mut it| it.write_now(bytes));
    if written != Some(bytes.len()) {
        enqueue(update, id, bytes[written.unwrap_or(0)..].to_vec(), None);
    }
}

fn enqueue(update: &mut Update, id: ConnectionId, bytes: Vec<u8>, event: Option<Sent>) {
    let Some(handle) = update.state.connection(id) else {
        return;
    };
    if handle.socket.lock().failure.is_some() {
        return;
    }
    let link = handle.link;
    let socket = handle.socket.clone();
    let mut transfer = Transfer::begin(update, (link, Direction::FromPod), bytes);
    transfer.event = event.map(|event| Box::new((transfer.len(), event)));
    let mut locked = socket.lock();
    let outbox = locked.outbox.get_or_insert_with(|| {
        let connection = Connection::new(update.instance, id, link, &socket);
        Box::new(Outbox {
            queue: VecDeque::new(),
            size: 0,
            writer: tokio::spawn(drain_outbox(connection)).abort_handle(),
        })
    });
    outbox.size += transfer.size();
    outbox.queue.push_back(transfer);
}

async fn drain_outbox(connection: Connection) {
    let socket = connection.socket.clone();
    let mut shaper = Shaper::new(connection, Direction::FromPod);
    let mut written = 0;
    loop {
        let mut transfer = {
            let mut socket = socket.lock();
            socket.wake_reader();
            let next = socket.outbox.as_mut().and_then(|outbox| {
                outbox.size -= written;
                outbox.queue.pop_front()
            });
            let Some(transfer) = next else {
                socket.outbox = None;
                return;
            };
            transfer
        };
        written = transfer.size();
        shaper.wait_out_latency(&transfer).await;
        if let Some(outbox) = &mut socket.lock().outbox {
            written += transfer.merge_due(&mut outbox.queue, MAX_IN_FLIGHT);
        }
        if shaper.send(transfer).await.is_err() {
            // If the peer has gone, the reader still acts on what it sent, and then reads EOF.
            let mut socket = socket.lock();
            socket.outbox = None;
            socket.wake_reader();
            return;
        }
    }
}

impl Connection {
    /// Returns true if all of `data` was written at once. Otherwise the caller must call
    /// `await_outbox_space` before it reads more.
    pub fn write_or_queue(&self, data: &[u8]) -> bool {
        let socket = (!self.has_faults()).then(|| self.socket.lock());
        let written = socket
            .filter(|it| it.can_write_now())
            .map(|mut it| it.write_now(data));
        if written == Some(data.len()) {
            return true;
        }
        let rest = &data[written.unwrap_or(0)..];
        self.instance.update(|it| {
            if is_writable(it, self.id) {
                write(it, self.id, rest)
            } else {
                enqueue(it, self.id, rest.to_vec(), None)
            }
        });
        false
    }

    /// Waits until the outbox has room, so that a peer that never reads holds up only itself. With
    /// link faults, the outbox may keep some bytes in flight, as a network would.
    pub async fn await_outbox_space(&self) -> io::Result<()> {
        self.await_outbox(self.outbox_limit()).await
    }

    /// Like `await_outbox_space`, for a task that goes on reading meanwhile. Its reads report any
    /// error.
    pub async fn await_outbox_space_while_reading(&self) {
        poll_fn(|cx| {
            let mut socket = self.socket.lock();
            let _ = socket.check(cx);
            let outbox = socket.outbox.as_ref();
            let is_full = outbox.is_some_and(|it| it.size > self.outbox_limit());
            if is_full {
                Poll::Pending
            } else {
                Poll::Ready(())
            }
        })
        .await
    }

    fn outbox_limit(&self) -> usize {
        if self.has_faults() { MAX_IN_FLIGHT } else { 0 }
    }

    pub async fn flush(&self) -> io::Result<()> {
        self.await_outbox(0).await
    }

    async fn await_outbox(&self, limit: usize) -> io::Result<()> {
        const CAUSE: &str = "the pod's replies are not getting through to the console";
        poll_fn(|cx| {
            let mut socket = self.socket.lock();
            let checked = socket.check(cx);
            let is_full = socket.outbox.as_ref().is_some_and(|it| it.size > limit);
            let pause = is_full.then_some(Pause::Blocked(CAUSE));
            socket.progress.set_pause(pause);
            if is_full {
                Poll::Pending
            } else {
                Poll::Ready(checked)
            }
        })
        .await
    }

    /// Writes all of `data`, bypassing link faults. If `event` is given, `data` is the end of that
    /// event's frame, and the event is published just before the write.
    pub async fn write_all(&self, mut data: &[u8], event: Option<Sent>) -> io::Result<()> {
        if let Some(event) = event {
            poll_fn(|cx| self.socket.lock().poll_send_space(cx)).await?;
            let written = self.instance.update(|it| {
                if it.state.connection(self.id).is_none() {
                    return 0;
                }
                it.record_delayed_send(event);
                it.publish();
                self.socket.lock().write_now(data)
            });
            data = &data[written..];
        }
        while !data.is_empty() {
            let written = poll_fn(|cx| self.socket.lock().poll_write(cx, data)).await?;
            data = &data[written..];
        }
        Ok(())
    }
}
