//! One ordered, bounded log of all that happens in a server.
//!
//! Writers append under a short lock and never wait. Readers keep only a position and pull at
//! their own pace, so a slow one costs nothing until it falls out of history, and then it is told.

mod entry;
mod pattern;
mod polls;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::wire::api::v1;
pub use entry::{Entry, Filter};
pub use pattern::Pattern;
pub use polls::{PollFeed, PollReader};

/// The number of events up to a point. The first event has position 1.
pub type Position = u64;

/// The most entries that a reader copies under the lock.
const READ_BATCH: usize = 256;

pub struct Journal {
    boot_id: String,
    capacity: usize,
    log: Mutex<Log>,
    appended: Notify,
    pub polls: PollFeed,
}

#[derive(Default)]
struct Log {
    entries: VecDeque<Arc<Entry>>,
    size: usize,
    head: Position,
    /// For each pod, the position of its last event that is gone.
    last_lost: HashMap<u32, Position>,
}

impl Log {
    /// The oldest position after which nothing is lost.
    fn oldest(&self) -> Position {
        self.head - self.entries.len() as u64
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

    pub fn oldest(&self) -> Position {
        self.log.lock().oldest()
    }

    pub fn size(&self) -> usize {
        self.log.lock().size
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
            log.size += entry.size;
            entry.position = log.head;
            log.entries.push_back(Arc::new(entry));
        }
        while log.size > self.capacity && log.entries.len() > added {
            if let Some(entry) = log.entries.pop_front() {
                log.size -= entry.size;
                log.last_lost.insert(entry.pod, entry.position);
            }
        }
        let head = log.head;
        drop(log);
        self.appended.notify_waiters();
        head
    }

    /// The first few entries in `after + 1 ..= until`. Empty only if there are none.
    pub fn read(&self, after: Position, until: Position) -> Result<Vec<Arc<Entry>>, CursorError> {
        let log = self.log.lock();
        let skipped = after.checked_sub(log.oldest());
        let skipped = skipped.ok_or(CursorError::HistoryLost)? as usize;
        let count = until.saturating_sub(after).min(READ_BATCH as u64) as usize;
        Ok(log
            .entries
            .iter()
            .skip(skipped)
            .take(count)
            .cloned()
            .collect())
    }

    /// Where a reader that has fallen out of history can go on, if none of the pods that it follows
    /// has lost an event since the position given with it.
    pub fn skip_lost(
        &self,
        mut followed: impl Iterator<Item = (u32, Position)>,
    ) -> Result<Position, CursorError> {
        let log = self.log.lock();
        match followed.any(|(pod, since)| log.last_lost.get(&pod).is_some_and(|lost| *lost > since))
        {
            true => Err(CursorError::HistoryLost),
            false => Ok(log.oldest()),
        }
    }

    /// The last few kept entries in `after + 1 ..= until`, newest first.
    pub fn read_back(&self, after: Position, until: Position) -> Vec<Arc<Entry>> {
        let log = self.log.lock();
        let skipped = log.head.saturating_sub(until) as usize;
        let count = until.saturating_sub(after).min(READ_BATCH as u64) as usize;
        let entries = log.entries.iter().rev().skip(skipped);
        entries.take(count).cloned().collect()
    }

    /// Returns once there is an entry past `position`.
    pub async fn grown_past(&self, position: Position) {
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
            ..entry.to_proto()
        }
    }
}
