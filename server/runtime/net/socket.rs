//! The socket of one connection, which its tasks and its pod share.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::Shutdown;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use rustix::event::PollFlags;
use rustix::fd::{AsFd, BorrowedFd};
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};
use tokio::net::TcpStream;
use tokio::task::AbortHandle;

use super::input::{Input, ReadProgress, poll_now};
use super::shaping::Transfer;
use super::tap::Tap;
use crate::model::faults::ByteCounts;

/// What to poll for, to learn that the peer has closed its end, even behind unread input.
#[cfg(target_os = "linux")]
const CLOSE_EVENTS: PollFlags = PollFlags::RDHUP;
/// WSAPoll reports that as HUP, and refuses a request for it, so another event is asked for.
#[cfg(not(target_os = "linux"))]
const CLOSE_EVENTS: PollFlags = PollFlags::IN;

pub struct Socket {
    pub stream: Option<TcpStream>,
    pub progress: ReadProgress,
    /// The outbox exists only while bytes wait for a fault, or for a peer that is slow to read.
    pub outbox: Option<Box<Outbox>>,
    /// How a fault has ended the connection.
    pub failure: Option<&'static str>,
    pub counts: ByteCounts,
    /// This is set only when the server runs with `--record`.
    pub tap: Option<Box<Tap>>,
    reader: Option<Waker>,
}

pub struct Outbox {
    pub queue: VecDeque<Transfer>,
    /// The total size of the queued transfers and of the transfer that is being written.
    pub size: usize,
    pub writer: AbortHandle,
}

impl Drop for Outbox {
    fn drop(&mut self) {
        self.writer.abort();
    }
}

/// Resets the connection. Unlike a plain close, a reset leaves nothing that would keep Windows from
/// binding the port again.
pub fn reset(stream: TcpStream, tap: Option<Box<Tap>>) {
    if let Some(mut tap) = tap {
        tap.reset(&stream);
    }
    let _ = SockRef::from(&stream).set_linger(Some(Duration::ZERO));
}

impl Socket {
    pub fn new(stream: TcpStream, tap: Option<Box<Tap>>) -> Self {
        Self {
            stream: Some(stream),
            progress: ReadProgress::default(),
            outbox: None,
            failure: None,
            counts: ByteCounts::default(),
            tap,
            reader: None,
        }
    }

    pub fn reset(&mut self) {
        if let Some(stream) = self.stream.take() {
            reset(stream, self.tap.take());
        }
    }

    /// Fails if a fault has ended the connection. Otherwise it stores the waker for `wake_reader`.
    pub fn check(&mut self, cx: &Context) -> io::Result<()> {
        if let Some(cause) = self.failure {
            return Err(io::Error::other(cause));
        }
        let stored = self.reader.as_ref();
        if !stored.is_some_and(|reader| reader.will_wake(cx.waker())) {
            self.reader = Some(cx.waker().clone());
        }
        Ok(())
    }

    pub fn wake_reader(&self) {
        self.reader.iter().for_each(Waker::wake_by_ref);
    }

    pub fn poll_read(&mut self, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let stream = self.connected_stream()?;
        let result = ready!(Pin::new(stream).poll_read(cx, buffer));
        self.progress.record_read(buffer.filled().len());
        if let Some(tap) = &mut self.tap {
            tap.received(result.as_ref().map(|()| buffer.filled()));
        }
        Poll::Ready(result)
    }

    pub fn poll_write(&mut self, cx: &mut Context, data: &[u8]) -> Poll<io::Result<usize>> {
        let stream = self.connected_stream()?;
        let written = ready!(Pin::new(stream).poll_write(cx, data));
        Poll::Ready(self.record(data, written))
    }

    /// Writes what fits now. An error is ignored, because the next `poll_write` reports it.
    pub fn write_now(&mut self, data: &[u8]) -> usize {
        let written = self.stream.as_ref().map(|it| SockRef::from(it).send(data));
        written
            .and_then(|it| self.record(data, it).ok())
            .unwrap_or(0)
    }

    fn record(&mut self, data: &[u8], written: io::Result<usize>) -> io::Result<usize> {
        if let Some(tap) = &mut self.tap {
            tap.wrote(written.as_ref().map(|count| &data[..*count]));
        }
        written
    }

    /// Shuts down the pod's sending side. The peer can still send.
    pub fn shut_down(&mut self) -> io::Result<()> {
        if let Some(stream) = &self.stream {
            SockRef::from(stream).shutdown(Shutdown::Write)?;
            self.tap.iter_mut().for_each(|tap| tap.close(true));
        }
        Ok(())
    }

    /// Whether the peer has closed the connection, or it has failed. This asks the system.
    pub fn has_ended(&self) -> bool {
        let Some(stream) = self.stream.as_ref().filter(|_| self.failure.is_none()) else {
            return true;
        };
        let events = poll_now([stream.as_fd()], CLOSE_EVENTS)[0];
        !events.difference(PollFlags::IN).is_empty()
    }

    /// Whether bytes may be written directly: none are queued, and no fault ended the connection.
    pub fn can_write_now(&self) -> bool {
        self.outbox.is_none() && self.failure.is_none()
    }

    /// Whether `write_now` will take a small frame whole.
    pub fn has_send_space(&self) -> bool {
        self.stream
            .as_ref()
            .is_some_and(|it| check_send_space(it).is_ok())
    }

    pub fn poll_send_space(&mut self, cx: &mut Context) -> Poll<io::Result<()>> {
        let stream = &*self.connected_stream()?;
        loop {
            ready!(stream.poll_write_ready(cx))?;
            match stream.try_io(Interest::WRITABLE, || check_send_space(stream)) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                result => return Poll::Ready(result),
            }
        }
    }

    fn connected_stream(&mut self) -> io::Result<&mut TcpStream> {
        self.stream
            .as_mut()
            .ok_or_else(|| ErrorKind::NotConnected.into())
    }
}

fn check_send_space(stream: &TcpStream) -> io::Result<()> {
    match poll_now([stream.as_fd()], PollFlags::OUT)[0] {
        events if events.is_empty() => Err(ErrorKind::WouldBlock.into()),
        events if events.contains(PollFlags::ERR) || !events.intersects(PollFlags::OUT) => {
            Err(ErrorKind::ConnectionReset.into())
        }
        _ => Ok(()),
    }
}

impl Input for Socket {
    fn socket(&self) -> Option<BorrowedFd<'_>> {
        self.stream.as_ref().map(AsFd::as_fd)
    }

    fn progress(&mut self) -> &mut ReadProgress {
        &mut self.progress
    }

    fn queued(&self) -> u64 {
        let queued = self.socket().map(rustix::io::ioctl_fionread);
        queued.and_then(Result::ok).unwrap_or(0)
    }
}
