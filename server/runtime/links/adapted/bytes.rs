//! Moves bytes between a console and the adapter, and notices an adapter that does not keep up.

use std::convert::Infallible;
use std::future::pending;
use std::io;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::server::adapter::{Adapter, AdapterError, Channel, reset_on_close};
use crate::server::runtime::links::LinkError;
use crate::server::runtime::net::connection::Connection;
use crate::server::runtime::net::relay::Relay;
use crate::wire::secure::Transport;

/// A read buffer starts at this size and doubles whenever a read fills it, so only an upload has a
/// large one.
const SMALLEST_READ: usize = 512;
const LARGEST_READ: usize = 256 << 10;
/// The adapter's time limit is split into this many steps. After each, the timer checks whether a
/// `TimeoutPause` exists.
const TIMEOUT_STEPS: u32 = 10;
/// How long an adapter has to write its last reply, or to send its last note.
const CLOSING_GRACE: Duration = Duration::from_secs(2);

/// Copies one connection's bytes in both directions, between the console and the adapter.
pub(super) struct Forwarder<'a> {
    /// A second handle to the console's connection, which is used for writing while the first
    /// reads.
    pub console: Connection,
    pub relay: &'a Relay,
    adapter: &'a Adapter,
    /// Cancelled when the pod wants the connection to end after its last reply.
    pub closing: CancellationToken,
    /// Set when the console's stream ends: `Ok` for a normal close, or else the read error.
    input_end: OnceLock<io::Result<()>>,
    /// How many `TimeoutPause` guards exist.
    pauses: Arc<AtomicUsize>,
}

/// A guard that suspends the adapter's time limit. It is held while the adapter waits for the pod
/// or the console, because that delay is not the adapter's fault.
pub(super) struct TimeoutPause(Arc<AtomicUsize>);

impl Drop for TimeoutPause {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl<'a> Forwarder<'a> {
    pub fn new(connection: &Connection, adapter: &'a Adapter, relay: &'a Relay) -> Self {
        let Connection {
            instance, socket, ..
        } = connection;
        Self {
            console: Connection::new(instance, connection.id, connection.link, socket),
            relay,
            adapter,
            closing: CancellationToken::new(),
            input_end: OnceLock::new(),
            pauses: Arc::default(),
        }
    }

    /// While the connection is exempt, no API call waits for its input.
    pub fn set_exempt(&self, exempt: bool) {
        self.console.set_exempt(exempt);
        self.relay.set_exempt(exempt);
    }

    /// Marks the start or the end of an upload. API calls do not wait for an upload's bytes, and
    /// the recording leaves them out.
    pub fn set_uploading(&self, is_uploading: bool) {
        self.set_exempt(is_uploading);
        if let Some(tap) = &mut self.console.socket.lock().tap {
            tap.set_uploading(is_uploading);
        }
    }

    pub fn pause_timeout(&self) -> TimeoutPause {
        self.pauses.fetch_add(1, Ordering::Relaxed);
        TimeoutPause(self.pauses.clone())
    }

    /// Runs until the adapter has closed both its sockets, and returns who ended the connection.
    pub async fn run(
        &self,
        connection: &mut Connection,
        bytes: Channel,
        messages: impl Future<Output = Result<(), LinkError>>,
    ) -> Result<&'static str, LinkError> {
        let (mut socket, already_read) = bytes.into_raw();
        let (from_adapter, to_adapter) = socket.split();
        let both_closed = async {
            let mut output = pin!(self.forward_to_console(from_adapter, already_read));
            let mut messages = pin!(messages);
            tokio::select! {
                () = &mut output => timeout(CLOSING_GRACE, messages).await.unwrap_or(Ok(())),
                ended = &mut messages => {
                    ended?;
                    self.within_pausable("did not close its byte socket", output).await?;
                    Ok(())
                }
            }
        };
        tokio::select! {
            biased;
            closed = both_closed => closed?,
            ended = self.forward_to_adapter(connection, to_adapter) => ended?,
            Err(timed_out) = self.detect_hang() => return Err(timed_out.into()),
        }
        match self.input_end.get() {
            Some(Ok(())) => Ok(super::super::BY_CONSOLE),
            Some(Err(error)) => Err(io::Error::other(error.to_string()).into()),
            None if self.closing.is_cancelled() => Ok("by the pod, after its last reply"),
            None => Ok("by the adapter"),
        }
    }

    /// Copies the console's bytes to the adapter. After the last of them the adapter should end the
    /// session, so this returns only if it takes too long to do that.
    async fn forward_to_adapter(
        &self,
        mut connection: &mut Connection,
        mut adapter: WriteHalf<'_>,
    ) -> Result<(), AdapterError> {
        let forwarding = async {
            let mut buffer = vec![0; SMALLEST_READ];
            loop {
                let count = connection.receive(&mut buffer).await?;
                if count == 0 {
                    return Ok(());
                }
                self.relay.forward(count);
                if adapter.write_all(&buffer[..count]).await.is_err() {
                    // The adapter has gone. `forward_to_console` notices that, and ends the
                    // session.
                    return pending().await;
                }
                resize_buffer(&mut buffer, count);
            }
        };
        let Some(end) = self.closing.run_until_cancelled(forwarding).await else {
            let _ = adapter.shutdown().await;
            sleep(CLOSING_GRACE).await;
            return Ok(());
        };
        let _ = self.input_end.set(end);
        let _ = adapter.shutdown().await;
        let what = "did not end the session after the console's close";
        self.within_pausable(what, pending()).await
    }

    /// Copies the adapter's bytes to the console, until the adapter closes its byte socket.
    async fn forward_to_console(&self, mut adapter: ReadHalf<'_>, already_read: Vec<u8>) {
        self.write(&already_read).await;
        let mut buffer = vec![0; SMALLEST_READ];
        while let Ok(count @ 1..) = adapter.read(&mut buffer).await {
            self.write(&buffer[..count]).await;
            resize_buffer(&mut buffer, count);
        }
        reset_on_close(adapter.as_ref());
    }

    async fn write(&self, bytes: &[u8]) {
        if !bytes.is_empty() && !self.console.write_or_queue(bytes) {
            let _slow_console = self.pause_timeout();
            self.console.await_outbox_space_while_reading().await;
        }
    }

    /// Asks for a sync now and then, since a hung adapter would otherwise look like a slow console.
    async fn detect_hang(&self) -> Result<Infallible, AdapterError> {
        let Some(limit) = self.adapter.timeout else {
            return pending().await;
        };
        loop {
            self.relay.unconfirmed().await;
            sleep(limit / TIMEOUT_STEPS).await;
            let what = "did not handle the console's bytes, and answer a sync,";
            self.within_pausable(what, self.relay.sync()).await?;
        }
    }

    /// Like `Adapter::within`, but the time starts afresh whenever a `TimeoutPause` exists.
    async fn within_pausable<T>(
        &self,
        what: &'static str,
        work: impl Future<Output = T>,
    ) -> Result<T, AdapterError> {
        let Some(limit) = self.adapter.timeout else {
            return Ok(work.await);
        };
        let mut work = pin!(work);
        let mut steps = 0;
        while steps < TIMEOUT_STEPS {
            if let Ok(result) = timeout(limit / TIMEOUT_STEPS, &mut work).await {
                return Ok(result);
            }
            let is_paused = self.pauses.load(Ordering::Relaxed) > 0;
            steps = if is_paused { 0 } else { steps + 1 };
        }
        Err(AdapterError::Timeout(what, limit))
    }
}

/// Grows the buffer after a read that filled it, and shrinks it after a small one.
fn resize_buffer(buffer: &mut Vec<u8>, last_read: usize) {
    if last_read == buffer.len() {
        buffer.resize((2 * last_read).min(LARGEST_READ), 0);
    } else if last_read < SMALLEST_READ && buffer.len() > SMALLEST_READ {
        *buffer = vec![0; SMALLEST_READ];
    }
}
