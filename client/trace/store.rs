//! All the events of a trace, in compressed blocks. An index tells which blocks a question needs.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::{Range, RangeInclusive};
use std::time::SystemTime;

use super::blocks::{Block, OpenBlock};
use super::filter::kinds_of;
use super::time_of;
use crate::api::split_cursor;
use crate::api::v1;

pub(super) struct EventStore {
    blocks: Vec<(Summary, Block)>,
    open: OpenBlock,
    open_summary: Summary,
    len: usize,
    last_cursor: String,
}

/// What one block holds.
pub(super) struct Summary {
    /// How many events come before the block.
    start: usize,
    /// The time of the event before the block.
    time_before: SystemTime,
    last_time: SystemTime,
    pods: BTreeSet<u32>,
    kinds: BTreeSet<i32>,
    /// The least and the greatest position of its cursors, by their boot id.
    positions: BTreeMap<String, RangeInclusive<u64>>,
    /// It has a cursor that is not a boot id and a position.
    has_other_cursor: bool,
}

/// An event, and its place in the trace.
pub(super) struct Stored {
    pub index: usize,
    /// The event's time, raised where needed so that the times never go back.
    pub time: SystemTime,
    pub event: v1::Event,
}

impl Summary {
    fn new(start: usize, time_before: SystemTime) -> Self {
        Self {
            start,
            time_before,
            last_time: time_before,
            pods: BTreeSet::new(),
            kinds: BTreeSet::new(),
            positions: BTreeMap::new(),
            has_other_cursor: false,
        }
    }

    fn add(&mut self, event: &v1::Event) {
        self.last_time = self.last_time.max(time_of(event.time));
        self.pods.insert(event.pod);
        self.kinds.extend(kinds_of(event));
        let Some((boot, position)) = split_cursor(&event.cursor) else {
            self.has_other_cursor = true;
            return;
        };
        if let Some(range) = self.positions.get_mut(boot) {
            *range = position.min(*range.start())..=position.max(*range.end());
        } else {
            self.positions.insert(boot.to_owned(), position..=position);
        }
    }

    /// Whether the block has one of these pods and one of these kinds. An empty list means any.
    pub fn has_any(&self, pods: &[u32], kinds: &[i32]) -> bool {
        let has_pod = pods.is_empty() || pods.iter().any(|pod| self.pods.contains(pod));
        let has_kind = kinds.is_empty() || kinds.iter().any(|kind| self.kinds.contains(kind));
        has_pod && has_kind
    }
}

impl EventStore {
    pub fn new(start_time: SystemTime) -> Self {
        Self {
            blocks: Vec::new(),
            open: OpenBlock::default(),
            open_summary: Summary::new(0, start_time),
            len: 0,
            last_cursor: String::new(),
        }
    }

    /// The event can be read once `close_block` has been called.
    pub fn push(&mut self, event: &v1::Event) {
        self.open.push(event);
        self.open_summary.add(event);
        self.len += 1;
        self.last_cursor.clone_from(&event.cursor);
        if self.open.is_full() {
            self.close_block();
        }
    }

    pub fn close_block(&mut self) {
        if self.open.is_empty() {
            return;
        }
        let next = Summary::new(self.len, self.last_time());
        let summary = std::mem::replace(&mut self.open_summary, next);
        self.blocks.push((summary, self.open.close()));
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The time of the last event, or else of the trace's start.
    pub fn last_time(&self) -> SystemTime {
        self.open_summary.last_time
    }

    pub fn last_cursor(&self) -> &str {
        &self.last_cursor
    }

    /// Returns the events whose indexes are in `range`, from the blocks that `is_needed` picks.
    pub fn read(
        &self,
        range: Range<usize>,
        is_needed: impl Fn(&Summary) -> bool,
    ) -> impl DoubleEndedIterator<Item = Stored> {
        let Range { start, end } = range;
        let blocks = self.blocks.iter().filter(move |(summary, block)| {
            summary.start < end && summary.start + block.len > start && is_needed(summary)
        });
        let events = blocks.flat_map(|(summary, block)| unpack(summary, block));
        events.filter(move |stored| (start..end).contains(&stored.index))
    }

    /// Returns the last of the first `count` events.
    pub fn last_of(&self, count: usize) -> Option<Stored> {
        self.read(count.checked_sub(1)?..count, |_| true).next()
    }

    /// Returns how many events there are up to this time.
    pub fn count_until(&self, time: SystemTime) -> usize {
        let mut events = self.read(0..self.len, |block| block.last_time > time);
        let first_later = events.find(|stored| stored.time > time);
        first_later.map_or(self.len, |stored| stored.index)
    }

    /// Returns how many events there are up to this cursor, or `None` if it is another server's.
    pub fn count_at(&self, cursor: &str) -> Option<usize> {
        if let Some((index, _)) = self.locate(&HashSet::from([cursor])).get(cursor) {
            return Some(index + 1);
        }
        // The cursor may be from before the trace, or from a pod that the trace does not have.
        let (boot, position) = split_cursor(cursor)?;
        let mut summaries = self.blocks.iter().map(|(summary, _)| summary);
        if !summaries.any(|block| block.positions.contains_key(boot)) {
            return None;
        }
        let has_later = |block: &Summary| {
            let range = block.positions.get(boot);
            range.is_some_and(|range| *range.end() > position)
        };
        let first_later = self.read(0..self.len, has_later).find(|stored| {
            split_cursor(&stored.event.cursor).is_some_and(|own| own.0 == boot && own.1 > position)
        });
        Some(first_later.map_or(self.len, |stored| stored.index))
    }

    /// Returns the index and the time of each event that has one of these cursors.
    pub fn locate(&self, cursors: &HashSet<&str>) -> HashMap<String, (usize, SystemTime)> {
        let wanted = BTreeSet::from_iter(cursors.iter().filter_map(|it| split_cursor(it)));
        let has_other_cursor = wanted.len() < cursors.len();
        let may_have_one = |block: &Summary| {
            let has_position = block.positions.iter().any(|(boot, range)| {
                let cursors = (boot.as_str(), *range.start())..=(boot.as_str(), *range.end());
                wanted.range(cursors).next().is_some()
            });
            has_position || (has_other_cursor && block.has_other_cursor)
        };
        self.read(0..self.len, may_have_one)
            .filter(|stored| cursors.contains(stored.event.cursor.as_str()))
            .map(|stored| (stored.event.cursor, (stored.index, stored.time)))
            .collect()
    }
}

fn unpack(summary: &Summary, block: &Block) -> Vec<Stored> {
    let mut time = summary.time_before;
    let mut stored = Vec::with_capacity(block.len);
    for (index, event) in (summary.start..).zip(block.events()) {
        time = time.max(time_of(event.time));
        stored.push(Stored { index, time, event });
    }
    stored
}
