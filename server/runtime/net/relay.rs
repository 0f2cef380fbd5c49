//! Tracks the progress of a connection whose bytes go on to an adapter.
//!
//! Such bytes are handled only once the adapter says so, in its answer to a sync message.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::model::Outgoing;

#[derive(Default)]
pub struct Relay {
    progress: watch::Sender<Progress>,
    /// The pod's Munga messages, for the adapter to encode.
    outgoing: Mutex<Vec<Outgoing>>,
    /// Notified when the connection's task has a sync or a message to send.
    pub has_work: Notify,
}

/// The adapter's progress, counted in bytes from the console.
#[derive(Default)]
struct Progress {
    forwarded: u64,
    /// The byte count that the next sync will ask the adapter to confirm.
    wanted: u64,
    /// The byte count that the last sync asked the adapter to confirm.
    asked: u64,
    handled: u64,
    /// Since when an unanswered sync has been waiting. Each answer resets this.
    waiting_since: Option<Instant>,
    /// If this is set, API calls do not wait for this connection's input.
    exempt: bool,
}

impl Relay {
    pub fn forward(&self, count: usize) {
        self.progress.send_modify(|it| it.forwarded += count as u64);
    }

    /// Records that the adapter has handled `count` bytes. Returns false if no sync asked for so
    /// many.
    pub fn mark_handled(&self, count: u64) -> bool {
        self.progress.send_if_modified(|it| {
            it.handled = it.handled.max(count.min(it.asked));
            if it.handled >= it.wanted {
                it.waiting_since = None;
            } else {
                it.waiting_since = Some(Instant::now());
            }
            count <= it.asked
        })
    }

    pub fn set_exempt(&self, exempt: bool) {
        self.progress.send_modify(|it| it.exempt = exempt);
    }

    /// Asks for a sync at once, if one is needed. The future ends when it is answered.
    pub fn sync(&self) -> impl Future<Output = ()> + use<> {
        let mut progress = self.progress.subscribe();
        let mut target = 0;
        self.progress.send_if_modified(|it| {
            target = it.forwarded;
            if it.wanted < target && !it.exempt {
                it.wanted = target;
                it.waiting_since.get_or_insert_with(Instant::now);
                self.has_work.notify_one();
            }
            false
        });
        async move {
            let confirmed = progress.wait_for(|it| it.exempt || it.handled >= target);
            let _ = confirmed.await;
        }
    }

    /// Returns the byte count to send in a sync message, if a sync is due.
    pub fn take_sync(&self) -> Option<u64> {
        let mut due = None;
        self.progress.send_if_modified(|it| {
            if it.wanted > it.asked {
                due = Some(it.wanted);
            }
            it.asked = it.wanted;
            false
        });
        due
    }

    /// Returns once there are bytes that the adapter has not confirmed.
    pub async fn unconfirmed(&self) {
        let mut progress = self.progress.subscribe();
        let unconfirmed = progress.wait_for(|it| !it.exempt && it.handled < it.forwarded);
        let _ = unconfirmed.await;
    }

    pub fn has_unconfirmed(&self) -> bool {
        let progress = self.progress.borrow();
        progress.handled < progress.forwarded
    }

    /// Returns how long a sync has gone unanswered, or `None` if no sync is waiting.
    pub fn sync_age(&self) -> Option<Duration> {
        self.progress.borrow().waiting_since.map(|it| it.elapsed())
    }

    pub fn send(&self, message: Outgoing) {
        self.outgoing.lock().push(message);
        self.has_work.notify_one();
    }

    pub fn take_outgoing(&self) -> Vec<Outgoing> {
        std::mem::take(&mut self.outgoing.lock())
    }
}
