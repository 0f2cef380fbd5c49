//! Carries out link faults, on one direction of one connection.
//!
//! Latency counts from when a transfer began, and later ones begin meanwhile, up to a limit. Past
//! that, or behind any other fault, nothing more is read, so TCP pushes back on the peer.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::task::{Poll, ready};
use std::time::{Duration, Instant};

use tokio::io::ReadBuf;
use tokio::time::timeout_at;

use super::connection::{Connection, READ_SIZE};
use super::input::Pause;
use super::socket::Socket;
use crate::api::v1::Direction;
use crate::model::Sent;
use crate::model::faults::{Faults, Path, Shaping};
use crate::server::runtime::Update;

/// The most bytes that may be in flight in each direction of a connection.
pub const MAX_IN_FLIGHT: usize = 4 << 20;
/// A link with a bandwidth cap sends this many pieces each second.
const PIECES_PER_SECOND: usize = 20;
const TIMER_SLACK: Duration = Duration::from_millis(20);
const CLOSED_AFTER: &str = "by a close-after fault";

/// The bytes of one read or write, while link faults delay them.
pub struct Transfer {
    bytes: Vec<u8>,
    began: Instant,
    /// Each latency fault's id and delay.
    delays: Vec<(u32, Duration)>,
    /// An event for the journal, and how many of the bytes must leave before it is recorded.
    pub event: Option<Box<(usize, Sent)>>,
}

impl Transfer {
    pub fn begin(update: &mut Update, path: Path, bytes: Vec<u8>) -> Self {
        let context = &mut update.pod.context;
        let delays = context.with_faults(|faults| faults.latency(path));
        Self {
            bytes,
            began: update.real_time,
            delays,
            event: None,
        }
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Returns how much this transfer counts towards `MAX_IN_FLIGHT`.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.bytes.len()
    }

    /// Appends the next transfers whose latency is over, up to `limit` bytes, and returns their
    /// size. One stall then covers them all; otherwise a steady poll would build a backlog.
    pub fn merge_due(&mut self, queue: &mut VecDeque<Self>, limit: usize) -> usize {
        let is_due = |next: &Self| {
            let latency: Duration = next.delays.iter().map(|(_, delay)| *delay).sum();
            next.began.elapsed() >= latency
        };
        let mut size = 0;
        while self.len() < limit
            && let Some(next) = queue.pop_front_if(|next| self.can_merge(next) && is_due(next))
        {
            size += next.size();
            let event = next
                .event
                .map(|event| Box::new((self.len() + event.0, event.1)));
            self.event = self.event.take().or(event);
            self.bytes.extend(next.bytes);
        }
        size
    }

    /// Whether `next` can be merged into this transfer. A transfer holds only one event, so two
    /// with events merge only if both are the same report.
    fn can_merge(&self, next: &Self) -> bool {
        match [self, next].map(|it| it.event.as_ref().map(|event| &event.1)) {
            [Some(Sent::Frame(_)), _] | [_, Some(Sent::Frame(_))] => false,
            [Some(own), Some(next)] => own == next,
            _ => true,
        }
    }
}

pub struct Shaper {
    connection: Connection,
    path: Path,
    /// The data that has been read from the socket, but has not yet reached the pod.
    incoming: VecDeque<Transfer>,
    incoming_size: usize,
    /// Set once a close-after fault has let its last bytes through.
    cut_short: bool,
    /// When the bytes that a bandwidth cap last let through were due.
    paced_until: Option<Instant>,
}

impl Shaper {
    pub fn new(connection: Connection, direction: Direction) -> Self {
        Self {
            path: (connection.link, direction),
            connection,
            incoming: VecDeque::new(),
            incoming_size: 0,
            cut_short: false,
            paced_until: None,
        }
    }

    /// Whether `receive` has bytes or an error to return even if nothing more is read.
    pub fn has_input(&self) -> bool {
        self.cut_short || !self.incoming.is_empty()
    }

    /// Takes what was just read, and returns from 1 to `max` bytes that have got through.
    pub async fn receive(&mut self, just_read: Vec<u8>, max: usize) -> io::Result<Vec<u8>> {
        if self.cut_short {
            return Err(io::Error::other(CLOSED_AFTER));
        }
        if !just_read.is_empty() {
            let transfer = self.begin(just_read)?;
            self.incoming_size += transfer.size();
            self.incoming.push_back(transfer);
        }
        let mut first = self.next_arrival().await?;
        self.incoming_size -= first.merge_due(&mut self.incoming, max);
        let rest = first.bytes.split_off(max.min(first.bytes.len()));
        let mut data = std::mem::replace(&mut first.bytes, rest);
        if !first.bytes.is_empty() {
            self.incoming_size += first.size();
            self.incoming.push_front(first);
        }
        let shaping = self.shape(&mut data).await?;
        self.cut_short = shaping.close_after.is_some();
        self.pace(&shaping, data.len()).await;
        if data.is_empty() {
            Err(io::Error::other(CLOSED_AFTER))
        } else {
            Ok(data)
        }
    }

    /// Waits out the latency of the oldest transfer, and goes on reading meanwhile.
    async fn next_arrival(&mut self) -> io::Result<Transfer> {
        let first = self
            .incoming
            .pop_front()
            .ok_or(io::ErrorKind::UnexpectedEof)?;
        let mut read = Vec::new();
        let mut size = self.incoming_size;
        {
            let mut arrived = pin!(self.wait_out_latency(&first));
            let mut keep_reading = !first.delays.is_empty();
            loop {
                tokio::select! {
                    biased;
                    bytes = self.read(), if keep_reading && size < MAX_IN_FLIGHT => match bytes {
                        // The end of the stream need not be queued: a later read reports it again.
                        None => keep_reading = false,
                        Some(bytes) => {
                            let transfer = self.begin(bytes)?;
                            size += transfer.size();
                            read.push(transfer);
                        }
                    },
                    () = &mut arrived => break,
                }
            }
        }
        self.incoming.extend(read);
        self.incoming_size = size - first.size();
        Ok(first)
    }

    async fn read(&self) -> Option<Vec<u8>> {
        poll_fn(|cx| {
            let mut space = [0; READ_SIZE];
            let mut buffer = ReadBuf::new(&mut space);
            let result = ready!(self.connection.socket.lock().poll_read(cx, &mut buffer));
            let bytes = result.ok().map(|()| buffer.filled().to_vec());
            Poll::Ready(bytes.filter(|bytes| !bytes.is_empty()))
        })
        .await
    }

    /// Sends a transfer whose latency is over.
    pub async fn send(&mut self, mut transfer: Transfer) -> io::Result<()> {
        let length = transfer.bytes.len();
        let data = &mut transfer.bytes;
        let shaping = self.shape(data).await?;
        let slice = shaping.slices.map(|(_, size, _)| size);
        let piece = shaping
            .bytes_per_second
            .map(|(_, rate)| rate as usize / PIECES_PER_SECOND);
        let size = slice.into_iter().chain(piece).min().unwrap_or(length);
        let mut sent = 0;
        for piece in data.chunks(size.max(1)) {
            if let Some((fault, _, gap)) = shaping.slices.filter(|_| sent > 0) {
                self.pause(fault, Some(Instant::now() + gap)).await;
            }
            self.pace(&shaping, piece.len()).await;
            sent += piece.len();
            let event = transfer
                .event
                .take_if(|event| sent >= event.0)
                .map(|event| event.1);
            self.connection.write_all(piece, event).await?;
        }
        if shaping.close_after.is_some() {
            return Err(self.abort_connection(CLOSED_AFTER, |_| ()));
        }
        Ok(())
    }

    /// Ends both directions of the connection, whatever each is waiting for. `prepare` runs first,
    /// under the socket's lock.
    fn abort_connection(&self, cause: &'static str, prepare: fn(&mut Socket)) -> io::Error {
        let mut socket = self.connection.socket.lock();
        prepare(&mut socket);
        socket.failure = Some(cause);
        socket.outbox = None;
        socket.wake_reader();
        self.connection.instance.changed.notify_waiters();
        io::Error::other(cause)
    }

    pub async fn delay_close(&self) {
        if let Ok(Some((fault, delay))) = self.with_faults(|faults| faults.slow_close(self.path.0))
        {
            self.pause_unless(fault, Some(Instant::now() + delay), || false)
                .await;
        }
    }

    /// Updates the pod only if the connection is still open, so that a connection of an earlier
    /// test cannot use up the current test's faults.
    fn update_if_open<T>(&self, act: impl FnOnce(&mut Update) -> T) -> io::Result<T> {
        let Connection { instance, id, .. } = &self.connection;
        let result = instance.update(|it| it.state.connection(*id).is_some().then(|| act(it)));
        result.ok_or_else(|| io::ErrorKind::NotConnected.into())
    }

    fn with_faults<T>(&self, act: impl FnOnce(&mut Faults) -> T) -> io::Result<T> {
        self.update_if_open(|it| it.pod.context.with_faults(act))
    }

    fn begin(&self, bytes: Vec<u8>) -> io::Result<Transfer> {
        self.update_if_open(|it| Transfer::begin(it, self.path, bytes))
    }

    pub async fn wait_out_latency(&self, transfer: &Transfer) {
        let mut due = transfer.began;
        for &(fault, delay) in &transfer.delays {
            if self.pause(fault, Some(due + delay)).await {
                due += delay;
            }
        }
    }

    /// Applies the faults that come after the latency: stalls, a reset, damage and a cut.
    async fn shape(&self, data: &mut Vec<u8>) -> io::Result<Shaping> {
        if !self.connection.has_faults() {
            return Ok(Shaping::default());
        }
        for (fault, duration) in self.with_faults(|faults| faults.stalls(self.path))? {
            let end = duration.map(|duration| Instant::now() + duration);
            self.pause(fault, end).await;
        }
        let socket = &self.connection.socket;
        if let Some(cause) = socket.lock().failure {
            return Err(io::Error::other(cause));
        }
        let shaping = self
            .with_faults(|faults| faults.shape(self.path, data.len(), &mut socket.lock().counts))?;
        if shaping.loses_bytes() {
            let Connection { link, id, .. } = self.connection;
            self.update_if_open(|it| it.pod.context.health.withhold_answer(link, id))?;
        }
        if shaping.reset {
            return Err(self.abort_connection("by a reset-connection fault", Socket::reset));
        }
        for index in &shaping.flips {
            data[*index] ^= 0x40;
        }
        data.truncate(shaping.close_after.unwrap_or(data.len()));
        Ok(shaping)
    }

    async fn pace(&mut self, shaping: &Shaping, bytes: usize) {
        let Some((fault, rate)) = shaping.bytes_per_second else {
            return;
        };
        // Timers wake late. Going on from the last due time keeps that from lowering the rate.
        let now = Instant::now();
        let last_due = self
            .paced_until
            .filter(|due| *due <= now && now - *due < TIMER_SLACK);
        let due = last_due.unwrap_or(now) + Duration::from_secs_f64(bytes as f64 / f64::from(rate));
        self.paced_until = Some(due);
        self.pause(fault, Some(due)).await;
    }

    /// Waits until `end`. Returns false if the fault is removed, or another fault ends the
    /// connection, before then.
    async fn pause(&self, fault: u32, end: Option<Instant>) -> bool {
        self.excuse_console(fault, end);
        let has_failed = || self.connection.socket.lock().failure.is_some();
        self.pause_unless(fault, end, has_failed).await
    }

    /// Keeps a fault's wait from counting as the console's silence.
    fn excuse_console(&self, fault: u32, end: Option<Instant>) {
        if end.is_some_and(|end| end <= Instant::now()) {
            return;
        }
        let Connection { link, id, .. } = self.connection;
        // A connection that is gone keeps nobody waiting.
        let _ = self.update_if_open(|it| {
            let time = end.map(|end| end.saturating_duration_since(it.real_time));
            it.pod.context.health.hold(link, id, fault, time);
        });
    }

    async fn pause_unless(
        &self,
        fault: u32,
        end: Option<Instant>,
        stop: impl Fn() -> bool,
    ) -> bool {
        if end.is_some_and(|end| end <= Instant::now()) {
            return true;
        }
        let set_pause = |pause| {
            if self.path.1 == Direction::ToPod {
                self.connection.socket.lock().progress.set_pause(pause);
            }
        };
        // The pause is recorded under the pod's lock, so that the fault's removal always finds it.
        let interrupted = self.connection.instance.read_until(|pod| {
            let is_paused = pod.context.faults().has(fault) && !stop();
            set_pause(is_paused.then_some(Pause::Fault(fault)));
            (!is_paused).then_some(())
        });
        let Some(end) = end else {
            interrupted.await;
            return false;
        };
        let reached_end = timeout_at(end.into(), interrupted).await.is_err();
        set_pause(None);
        reached_end
    }
}
