//! One ordered, bounded log of all that happens in a server.
//!
//! Writers append under a short lock and never wait. Readers keep only a position and pull at their
//! own pace, so a slow one costs nothing. It gets an error if it misses evicted events.

mod eggs;
mod entry;
mod excerpts;
mod history;
mod older;
mod past;
mod pattern;
mod polls;
mod recording;
pub mod secrets;
pub mod server_log;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::api::duration_to_proto;
use crate::api::v1::{self, event::Detail};
use crate::model::alerts::PastAlerts;
use crate::model::judge::{Judge, Moment};
pub use eggs::EggHistory;
pub use entry::{Entry, Filter};
use excerpts::{Excerpt, Excerpts};
pub use history::{PodHistory, Span};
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

struct Log {
    /// The newest events of all pods, with no gap, in up to half of the capacity.
    recent: VecDeque<Arc<Entry>>,
    recent_size: usize,
    older: OlderEvents,
    excerpts: Excerpts,
    head: Position,
    /// The judge is under the same lock, so that it is given the events in their order.
    judge: Judge,
    alerts: PastAlerts,
}

impl Log {
    fn push(&mut self, mut entry: Entry) {
        self.head += 1;
        self.recent_size += entry.size;
        entry.position = self.head;
        self.recent.push_back(Arc::new(entry));
    }

    /// Raises the alerts of an entry that the judge has just been given.
    fn raise_alerts(&mut self, entry: &Entry, at: Position, cursor: &dyn Fn(Position) -> String) {
        self.alerts
            .observe(entry.pod, entry.time, || cursor(at), &entry.detail);
        for (pod, finding) in self.judge.breaches_shown_at(at) {
            let breach = v1::Breach {
                cursor: cursor(at),
                ..finding.to_proto(cursor)
            };
            self.alerts.add_breach(pod, &breach, entry.time);
        }
    }

    fn size(&self) -> usize {
        self.recent_size + self.older.size + self.excerpts.size
    }

    /// Evicts one of the older events. If its mission had a breach, it moves to the excerpts.
    fn evict_one(&mut self) -> Option<()> {
        self.older.evict_one(|entry, before| {
            let mission = self.judge.broken_mission_at(entry.pod, entry.position);
            self.excerpts.on_evicted(entry, before, mission);
        })
    }

    /// Holds the eggs of a mission with a breach, since `EggHistory` may drop them before their
    /// events are evicted.
    fn hold_eggs_of(&mut self, number: u32) {
        let Some(mission) = self.judge.missions().get(number) else {
            return;
        };
        let positions = mission.egg_positions();
        let entries = positions.filter_map(|position| self.range(position - 1, position).next());
        let eggs = Vec::from_iter(entries.map(|entry| entry.egg.clone()));
        for egg in eggs {
            self.excerpts.hold_egg(number, &egg);
        }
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
    /// The capacities are in bytes: one for the events, and one for the records of missions.
    pub fn new(capacity: usize, mission_capacity: usize) -> Self {
        Self {
            boot_id: hex::encode(rand::random::<[u8; 6]>()),
            start_time: SystemTime::now(),
            started: Instant::now(),
            capacity,
            log: Mutex::new(Log {
                recent: VecDeque::new(),
                recent_size: 0,
                older: OlderEvents::default(),
                // An eighth stays for the older events, so that breaches cannot flush a quiet pod's.
                excerpts: Excerpts::new(capacity / 2 - capacity / 8),
                head: 0,
                judge: Judge::new(mission_capacity),
                alerts: PastAlerts::default(),
            }),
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
        let (boot_id, position) = crate::api::split_cursor(cursor).ok_or(CursorError::Malformed)?;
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

    /// Reads the judge's records, as they are at the position that `read` is also given. Every pod
    /// waits for this lock, so take out what is needed, and work on it afterwards.
    pub fn with_judge<T>(&self, read: impl FnOnce(&Judge, Position) -> T) -> T {
        let log = self.log.lock();
        read(&log.judge, log.head)
    }

    /// Gives each status its pod's alerts about the past.
    pub fn add_past_alerts(&self, pods: &mut [v1::Pod]) {
        let log = self.log.lock();
        for pod in pods {
            pod.alerts = log.alerts.of(pod.number).to_vec();
            pod.lab_alerts_cursor = log.alerts.lab_cursor(pod.number).to_owned();
        }
    }

    pub fn pods_with_past_alerts(&self) -> HashSet<u32> {
        self.log.lock().alerts.pods_with_any().collect()
    }

    /// Drops a pod's alerts up to a position, or else all. Returns false if it had none.
    pub fn dismiss_alerts(&self, pod: u32, until: Option<Position>) -> bool {
        let mut log = self.log.lock();
        let cursor = self.cursor(until.unwrap_or(log.head));
        log.alerts.dismiss(pod, &cursor)
    }

    /// Tells the judge that the console has read the pod's last answer. Polls are no events.
    pub fn asked_again(&self, pod: u32) {
        self.log
            .lock()
            .judge
            .asked_again(pod, self.started.elapsed());
    }

    /// Has the entries judged, and gives them and their breaches the next positions. Returns the
    /// last position, or `None` if all were left out.
    pub fn append(&self, entries: Vec<Entry>) -> Option<Position> {
        let mut log = self.log.lock();
        let old_head = log.head;
        let mut warnings = Vec::new();
        for entry in entries {
            // An event that is left out shares its position with the next, which is at the latest
            // the marker that counts it.
            let at = Moment {
                position: log.head + 1,
                uptime: entry.uptime,
            };
            let breaches = log.judge.observe(entry.pod, at, entry.time, &entry.detail);
            log.raise_alerts(&entry, at.position, &|position| self.cursor(position));
            let breaches = breaches
                .into_iter()
                .map(|it| entry.followed_by(Detail::Breach(it)));
            let breaches = Vec::from_iter(breaches);
            if !entry.is_left_out {
                log.push(entry);
            }
            for breach in breaches {
                warnings.push((breach.pod, breach.text()));
                if let Detail::Breach(event) = &breach.detail {
                    log.hold_eggs_of(event.mission);
                }
                log.push(breach);
            }
        }
        let added = (log.head - old_head) as usize;
        if added == 0 {
            return None;
        }
        while log.recent_size > self.capacity / 2
            && log.recent.len() > added
            && let Some(entry) = log.recent.pop_front()
        {
            log.recent_size -= entry.size;
            log.older.push(entry);
        }
        while log.size() > self.capacity && log.evict_one().is_some() {}
        let head = log.head;
        drop(log);
        self.appended.notify_waiters();
        for (pod, text) in warnings {
            tracing::warn!(pod, "{text}");
        }
        Some(head)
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

    /// Returns all that is kept of each pod's events in its span, with the excerpts of missions that
    /// had a breach. Only references are copied under the lock.
    pub fn histories(
        &self,
        filter: &Filter,
        span_of: impl Fn(u32) -> Span,
    ) -> BTreeMap<u32, PodHistory> {
        let log = self.log.lock();
        let excerpts = log.excerpts.iter().filter(|(pod, _)| filter.has_pod(*pod));
        let excerpts = Vec::from_iter(excerpts.map(|(pod, excerpt)| (pod, excerpt.clone())));
        let pasts = log.older.pasts().filter(|(pod, _)| filter.has_pod(*pod));
        let pasts = Vec::from_iter(pasts.map(|(pod, past)| (pod, past.clone())));
        let entries = log.range(0, log.head).filter(|it| filter.has_pod(it.pod));
        let entries = Vec::from_iter(entries.cloned());
        drop(log);

        let mut latest = BTreeMap::<u32, Excerpt>::new();
        for (pod, past) in pasts {
            latest.entry(pod).or_default().before = Arc::new(past);
        }
        for entry in entries {
            latest.entry(entry.pod).or_default().entries.push(entry);
        }
        let mut by_pod = BTreeMap::<u32, Vec<Excerpt>>::new();
        for (pod, excerpt) in excerpts.into_iter().chain(latest) {
            by_pod.entry(pod).or_default().push(excerpt);
        }
        let pods = by_pod.into_iter();
        pods.map(|(pod, excerpts)| (pod, PodHistory::new(excerpts, span_of(pod))))
            .collect()
    }

    /// The time of the last kept event up to `position`, or else of the server's start.
    pub fn time_at(&self, position: Position) -> SystemTime {
        let log = self.log.lock();
        let last = log.range(0, position).next_back();
        last.map_or(self.start_time, |entry| entry.time)
    }

    /// The earliest and the latest that the event at `position` can have happened. They differ only
    /// if it is no longer kept.
    pub fn time_bounds(&self, position: Position) -> RangeInclusive<Instant> {
        let log = self.log.lock();
        let before = log.range(0, position).next_back();
        let earliest = self.started + before.map(|entry| entry.uptime).unwrap_or_default();
        if before.map_or(0, |entry| entry.position) == position {
            return earliest..=earliest;
        }
        let after = log.range(position, log.head).next();
        earliest..=after.map_or_else(Instant::now, |entry| self.started + entry.uptime)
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
