//! The traffic that `--record` keeps. When it is full, the pods with the most lose their oldest, so
//! that a busy pod cannot flush the traffic of a quiet one.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use crate::trace::traffic::{Content, Flow, Record};

/// The allocator and a share of the flow add about this many bytes to a record.
const OVERHEAD: usize = 64;
/// A full recording frees its limit divided by this number at once.
const FREED_PART: usize = 32;

pub struct Recording {
    capacity: usize,
    store: Mutex<Store>,
}

#[derive(Default)]
struct Store {
    shares: HashMap<u32, PodRecords>,
    size: usize,
}

#[derive(Default)]
struct PodRecords {
    records: VecDeque<Record>,
    size: usize,
    last_lost: Option<SystemTime>,
}

fn size(record: &Record) -> usize {
    let bytes = match &record.content {
        Content::Data(bytes) | Content::Datagram { bytes, .. } => bytes.len(),
        _ => 0,
    };
    size_of::<Record>() + OVERHEAD + bytes
}

impl Recording {
    pub fn new(capacity: usize) -> Self {
        let store = Mutex::default();
        Self { capacity, store }
    }

    pub fn push(&self, record: Record) {
        let mut store = self.store.lock();
        store.push(record);
        if store.size > self.capacity {
            store.shrink_to(self.capacity - self.capacity / FREED_PART);
        }
    }

    /// Drops those of the console's bytes in `range` that are recorded already.
    pub fn leave_out(&self, flow: &Arc<Flow>, range: &Range<u64>) {
        let mut store = self.store.lock();
        let share = store.shares.entry(flow.pod).or_default();
        let is_from_console = |it: &Record| Arc::ptr_eq(&it.flow, flow) && !it.is_from_pod;
        let is_first = |it: &Record| is_from_console(it) && it.sent[0] <= range.start;
        let first = share.records.iter().rposition(is_first).unwrap_or(0);
        let later = share.records.split_off(first);
        let freed: usize = later.iter().map(size).sum();
        share.size -= freed;
        store.size -= freed;
        for record in later {
            match &record.content {
                Content::Data(bytes) if is_from_console(&record) => {
                    records_outside_range(range, &record, bytes).for_each(|part| store.push(part));
                }
                _ => store.push(record),
            }
        }
    }

    /// The whole of each connection that has traffic from `start` on, in order of time. Also each
    /// pod that has lost some of that, with the time of the last.
    pub fn read(
        &self,
        start: SystemTime,
        has_pod: impl Fn(u32) -> bool,
    ) -> (Vec<Record>, Vec<(u32, SystemTime)>) {
        let mut pods = Vec::from_iter(self.store.lock().shares.keys().copied());
        pods.retain(|pod| *pod == 0 || has_pod(*pod));
        pods.sort_unstable();
        let mut records = Vec::new();
        let mut losses = Vec::new();
        for pod in pods {
            // One pod at a time, so that traffic goes on meanwhile.
            let (mut own, last_lost) = {
                let share = &self.store.lock().shares[&pod];
                (share.records.clone(), share.last_lost)
            };
            let recent = own.iter().filter(|it| it.time >= start);
            let flows = HashSet::<_>::from_iter(recent.map(|it| Arc::as_ptr(&it.flow)));
            own.retain(|it| flows.contains(&Arc::as_ptr(&it.flow)));
            losses.extend(last_lost.filter(|it| *it >= start).map(|time| (pod, time)));
            records.extend(own);
        }
        records.sort_by_key(|record| record.time);
        (records, losses)
    }
}

/// The console's `bytes`, at the stream offset of `record`, with those in `range` left out.
pub fn records_outside_range(
    range: &Range<u64>,
    record: &Record,
    bytes: &[u8],
) -> impl Iterator<Item = Record> {
    let index_in_bytes = |offset: u64| {
        offset
            .saturating_sub(record.sent[0])
            .min(bytes.len() as u64) as usize
    };
    let start = index_in_bytes(range.start);
    let end = index_in_bytes(range.end);
    let parts = [
        (0..start, true),
        (start..end, false),
        (end..bytes.len(), true),
    ];
    let parts = parts.into_iter().filter(|(part, _)| !part.is_empty());
    parts.map(|(part, is_kept)| Record {
        sent: [record.sent[0] + part.start as u64, record.sent[1]],
        content: if is_kept {
            Content::Data(bytes[part].into())
        } else {
            Content::LeftOut(part.len() as u64)
        },
        ..record.clone()
    })
}

impl Store {
    fn push(&mut self, mut record: Record) {
        let share = self.shares.entry(record.flow.pod).or_default();
        if let Some(last) = share.records.back_mut() {
            // The clock may be set back, and the order must hold.
            record.time = record.time.max(last.time);
            if let (Content::LeftOut(count), Content::LeftOut(more)) =
                (&mut last.content, &record.content)
                && Arc::ptr_eq(&last.flow, &record.flow)
            {
                *count += more;
                return;
            }
        }
        share.size += size(&record);
        self.size += size(&record);
        share.records.push_back(record);
    }

    fn shrink_to(&mut self, target: usize) {
        let mut shares = Vec::from_iter(self.shares.values_mut());
        shares.sort_unstable_by_key(|share| share.size);
        let count = shares.len();
        self.size = 0;
        for (index, share) in shares.into_iter().enumerate() {
            // What smaller shares leave is divided among the larger ones.
            let allowed = (target - self.size) / (count - index);
            while share.size > allowed
                && let Some(oldest) = share.records.pop_front()
            {
                share.size -= size(&oldest);
                share.last_lost = Some(oldest.time);
            }
            if share.records.len() < share.records.capacity() / 4 {
                share.records.shrink_to_fit();
            }
            self.size += share.size;
        }
    }
}
