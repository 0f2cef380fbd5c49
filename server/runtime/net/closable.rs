//! A port's socket, which its task uses, and which an update can close without waiting for that task.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;
use rustix::fd::{AsFd, BorrowedFd};

use super::input::{Input, Pause, ReadProgress, SharedInput};

/// An upper bound on the connections or datagrams that wait in a socket. It stands in for their
/// real number, which is not read from the system.
const MAX_QUEUED: u64 = 1024;

pub struct Closable<T>(Arc<Mutex<Slot<T>>>);

struct Slot<T> {
    socket: Option<T>,
    progress: ReadProgress,
}

impl<T> Clone for Closable<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: AsFd + Send + 'static> Closable<T> {
    pub fn new(socket: T) -> Self {
        Self(Arc::new(Mutex::new(Slot {
            socket: Some(socket),
            progress: ReadProgress::default(),
        })))
    }

    pub fn input(&self) -> SharedInput {
        self.0.clone()
    }

    /// Calls `act` with the socket. Returns `None` once the socket is closed.
    pub fn with<R>(&self, act: impl FnOnce(&T) -> R) -> Option<R> {
        self.0.lock().socket.as_ref().map(act)
    }

    /// Records why the task has stopped reading, so that API calls do not wait for it.
    pub fn pause(&self, reason: Pause) {
        self.0.lock().progress.set_pause(Some(reason));
    }

    pub fn take(&self) -> Option<T> {
        let mut slot = self.0.lock();
        slot.progress.set_exempt(true);
        slot.socket.take()
    }

    /// Polls the socket until it yields a connection or a datagram. If the socket is closed this
    /// never returns, because its task is about to be aborted.
    pub async fn poll<R>(&self, mut poll: impl FnMut(&T, &mut Context) -> Poll<R>) -> R {
        poll_fn(|cx| {
            let mut slot = self.0.lock();
            slot.progress.mark_handled();
            let Some(socket) = slot.socket.as_ref() else {
                return Poll::Pending;
            };
            let result = ready!(poll(socket, cx));
            slot.progress.record_read(1);
            Poll::Ready(result)
        })
        .await
    }
}

impl<T: AsFd + Send> Input for Slot<T> {
    fn socket(&self) -> Option<BorrowedFd<'_>> {
        self.socket.as_ref().map(AsFd::as_fd)
    }

    fn progress(&mut self) -> &mut ReadProgress {
        &mut self.progress
    }

    fn queued(&self) -> u64 {
        MAX_QUEUED
    }
}
