//! One ordered, bounded log of all that happens in a server.
//!
//! Writers append under a short lock and never wait. Readers keep only a position and pull at their
//! own pace, so a slow one costs nothing. It gets an error if it misses evicted events.

mod eggs;
mod entry;
mod older;
mod past;
mod pattern;
mod polls;
mod recording;
pub mod secrets;
pub mod server_log;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::api::{duration_to_proto, v1};
pub use eggs::EggHistory;
pub use entry::{Entry, Filter};
use older::OlderEvents;
pub use past::PastPodState;
pub use pattern::Pattern;
pub use polls::{PollFeed, PollReader};
pub use recording::{Recording, records_outside_range};

/// The number of events up to a point. The first event has position 1.
pub type Position = u64;

/// The most entries that a reader copies under the lock.
const READ_BATCH: usize = 256;

pub struct Journal {
    boot_id: String,
    pub start_time: SystemTime,
    /// Uptime is measured from this instant.
    pub started: Instant,
    capacity: usize,
    log: Mutex<Log>,
    appended: Notify,
    pub polls: PollFeed,
}

#[derive(Default)]
struct Log {
    /// The newest events of all pods, with no gap, in up to half of the capacity.
    recent: VecDeque<Arc<Entry>>,
    recent_size: usize,
    older: OlderEvents,
    head: Position,
}

impl Log {
    fn size(&self) -> usize {
        self.recent_size + self.older.size
    }

    /// The kept entries in `after + 1 ..= until`.
    fn range(
        &self,
        after: Position,
        until: Position,
    ) -> impl DoubleEndedIterator<Item = &Arc<Entry>> {
        let until = until.min(self.head).max(after);
        let before_recent = self.head - self.recent.len() as u64;
        let recent_index = |position: Position| position.saturating_sub(before_recent) as usize;
        let older = self.older.entries.range(after + 1..until + 1);
        let recent = self.recent.range(recent_index(after)..recent_index(until));
        older.map(|(_, entry)| entry).chain(recent)
    }

    fn check_not_evicted(
        &self,
        after: Position,
        needs: impl Fn(u32, Position) -> bool,
    ) -> Result<(), CursorError> {
        let mut lost = self.older.lost.range(after + 1..);
        if lost.any(|(position, pod)| needs(*pod, *position)) {
            Err(CursorError::HistoryLost)
        } else {
            Ok(())
        }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CursorError {
    #[error("that is no cursor of this server; pass one back just as it was given")]
    Malformed,
    #[error("the cursor is from another run of the server, whose history is gone")]
    OtherBoot,
    #[error("the history since the cursor is gone, because the journal is full (limits.journal)")]
    HistoryLost,
}

impl Journal {
    pub fn new(capacity: usize) -> Self {
        Self {
            boot_id: hex::encode(rand::random::<[u8; 6]>()),
            start_time: SystemTime::now(),
            started: Instant::now(),
            capacity,
            log: Mutex::default(),
            appended: Notify::new(),
            polls: PollFeed::default(),
        }
    }

    pub fn boot_id(&self) -> &str {
        &self.boot_id
    }

    pub fn head(&self) -> Position {
        self.log.lock().head
    }

    /// The oldest position after which no pod has lost anything.
    pub fn oldest(&self) -> Position {
        let log = self.log.lock();
        log.older.lost.keys().next_back().copied().unwrap_or(0)
    }

    /// Each pod that has lost events, with the position of the last.
    pub fn losses(&self) -> Vec<(u32, Position)> {
        let log = self.log.lock();
        Vec::from_iter(
            log.older
                .lost
                .iter()
                .map(|(position, pod)| (*pod, *position)),
        )
    }

    pub fn size(&self) -> usize {
        self.log.lock().size()
    }

    pub fn cursor(&self, position: Position) -> String {
        format!("{}-{position}", self.boot_id)
    }

    pub fn head_cursor(&self) -> String {
        self.cursor(self.head())
    }

    pub fn position(&self, cursor: &str) -> Result<Position, CursorError> {
        let (boot_id, position) = cursor.split_once('-').ok_or(CursorError::Malformed)?;
        let position = position.parse().map_err(|_| CursorError::Malformed)?;
        if boot_id.len() != self.boot_id.len() || hex::decode(boot_id).is_err() {
            Err(CursorError::Malformed)
        } else if boot_id != self.boot_id {
            Err(CursorError::OtherBoot)
        } else if position > self.head() {
            Err(CursorError::Malformed)
        } else {
            Ok(position)
        }
    }

    /// Gives the entries the next positions, and returns the last.
    pub fn append(&self, entries: Vec<Entry>) -> Position {
        let mut log = self.log.lock();
        let added = entries.len();
        for mut entry in entries {
            log.head += 1;
            log.recent_size += entry.size;
            entry.position = log.head;
            log.recent.push_back(Arc::new(entry));
        }
        while log.recent_size > self.capacity / 2
            && log.recent.len() > added
            && let Some(entry) = log.recent.pop_front()
        {
            log.recent_size -= entry.size;
            log.older.push(entry);
        }
        while log.size() > self.capacity && log.older.evict_one().is_some() {}
        let head = log.head;
        drop(log);
        self.appended.notify_waiters();
        head
    }

    /// The first batch of entries in `after + 1 ..= until`; empty only if there are none. Fails if
    /// an entry past `after` was evicted for which `needs(pod, position)` is true.
    pub fn read(
        &self,
        after: Position,
        until: Position,
        needs: impl Fn(u32, Position) -> bool,
    ) -> Result<Vec<Arc<Entry>>, CursorError> {
        let log = self.log.lock();
        log.check_not_evicted(after, needs)?;
        Ok(log.range(after, until).take(READ_BATCH).cloned().collect())
    }

    /// Like [`Self::read`], but the last batch, newest first.
    pub fn read_back(
        &self,
        after: Position,
        until: Position,
        needs: impl Fn(u32, Position) -> bool,
    ) -> Result<Vec<Arc<Entry>>, CursorError> {
        let log = self.log.lock();
        log.check_not_evicted(after, needs)?;
        let entries = log.range(after, until).rev();
        Ok(entries.take(READ_BATCH).cloned().collect())
    }

    /// Returns what the pods' evicted events add up to, and all their kept ones up to `until`.
    pub fn past(
        &self,
        filter: &Filter,
        until: Position,
    ) -> (BTreeMap<u32, PastPodState>, Vec<Arc<Entry>>) {
        let log = self.log.lock();
        let pasts = log.older.pasts().filter(|(pod, _)| filter.has_pod(*pod));
        let entries = log.range(0, until).filter(|it| filter.has_pod(it.pod));
        let pasts = pasts.map(|(pod, past)| (pod, past.clone()));
        (pasts.collect(), entries.cloned().collect())
    }

    /// The time of the last kept event up to `position`, or else of the server's start.
    pub fn time_at(&self, position: Position) -> SystemTime {
        let log = self.log.lock();
        let last = log.range(0, position).next_back();
        last.map_or(self.start_time, |entry| entry.time)
    }

    /// Returns once there is an entry past `position`.
    pub async fn wait_past(&self, position: Position) {
        loop {
            let appended = self.appended.notified();
            if self.head() > position {
                return;
            }
            appended.await;
        }
    }

    pub fn event(&self, entry: &Entry) -> v1::Event {
        v1::Event {
            cursor: self.cursor(entry.position),
            uptime: Some(duration_to_proto(entry.uptime)),
            ..entry.to_proto()
        }
    }
}
