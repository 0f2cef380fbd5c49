//! One event as it is kept, and the choice of events by pod and kind.

use std::collections::HashSet;
use std::sync::Weak;
use std::time::{Duration, SystemTime};

use super::Position;
use crate::api::duration_to_proto;
use crate::api::v1::{self, EventKind, event::Detail};
use crate::model::{AppChange, Egg, Event, StatusFacts, classify, describe};

/// The allocator and the log's own indexes add about this many bytes to an entry.
const OVERHEAD: usize = 128;
/// Each string of a list takes about this many bytes besides its text.
const STRING_OVERHEAD: usize = 56;

pub struct Entry {
    pub position: Position,
    pub pod: u32,
    pub time: SystemTime,
    pub clock_elapsed: Duration,
    /// The server's uptime at the event. It is zero for a poll.
    pub uptime: Duration,
    pub detail: Detail,
    pub before: StatusFacts,
    pub after: StatusFacts,
    pub app_changes: Box<[AppChange]>,
    /// The egg that arrived, for as long as `EggHistory` or its pod has it.
    pub egg: Weak<Egg>,
    /// The entry counts as this many bytes against the journal's limit.
    pub size: usize,
    /// The event is part of a flood. The judge is given it, but the journal does not keep it.
    pub is_left_out: bool,
}

impl Entry {
    pub fn new(pod: u32, time: SystemTime, before: StatusFacts, event: Event) -> Self {
        let names = event.app_changes.iter().map(|change| change.name.len());
        let names: usize = names.map(|length| STRING_OVERHEAD + length).sum();
        Self {
            position: 0,
            pod,
            time,
            clock_elapsed: event.clock_elapsed,
            uptime: Duration::ZERO,
            size: size_of::<Self>() + OVERHEAD + heap_size(&event.detail) + names,
            detail: event.detail,
            before,
            after: event.facts,
            app_changes: event.app_changes.into(),
            egg: Weak::new(),
            is_left_out: false,
        }
    }

    /// Makes an entry for the same pod and the same moment.
    pub(super) fn followed_by(&self, detail: Detail) -> Self {
        let event = Event::new(detail, self.clock_elapsed, self.after);
        Self {
            uptime: self.uptime,
            ..Self::new(self.pod, self.time, self.after, event)
        }
    }

    pub fn kind(&self) -> EventKind {
        classify::kind(&self.detail)
    }

    pub fn text(&self) -> String {
        describe::event(&self.detail)
    }

    /// Returns the event without a cursor or an uptime, which is how a poll is sent.
    pub fn to_proto(&self) -> v1::Event {
        v1::Event {
            cursor: String::new(),
            pod: self.pod,
            time: Some(self.time.into()),
            clock_elapsed: Some(duration_to_proto(self.clock_elapsed)),
            uptime: None,
            kind: self.kind().into(),
            text: self.text(),
            detail: Some(self.detail.clone()),
        }
    }
}

/// Strings may have twice the room that they use.
fn heap_size(detail: &Detail) -> usize {
    let parts = match detail {
        Detail::Peers(peers) => STRING_OVERHEAD * peers.missing.len(),
        Detail::Settings(it) => size_of_val(&**it) + STRING_OVERHEAD * it.assumed_peers.len(),
        Detail::Egg(egg) => (size_of::<v1::EggPilot>() + STRING_OVERHEAD) * egg.pilots.len(),
        Detail::Fleet(fleet) if fleet.pod.is_some() => size_of::<v1::Pod>(),
        Detail::Fault(_) => size_of::<v1::Fault>(),
        Detail::Provisioning(_) => size_of::<v1::Network>() + 5 * STRING_OVERHEAD,
        _ => 0,
    };
    parts + 2 * detail.encoded_len()
}

#[derive(Default)]
pub struct Filter {
    /// `None` is every pod, later ones too.
    pub pods: Option<HashSet<u32>>,
    /// Empty is every kind.
    pub kinds: Vec<EventKind>,
}

impl Filter {
    pub fn has_pod(&self, pod: u32) -> bool {
        self.pods.as_ref().is_none_or(|pods| pods.contains(&pod))
    }

    /// A left-out marker matches a filter for the kind that it counts.
    pub fn passes(&self, entry: &Entry) -> bool {
        let has_kind = self.kinds.is_empty()
            || self.kinds.contains(&entry.kind())
            || matches!(&entry.detail, Detail::LeftOut(gap) if self.kinds.contains(&gap.kind()));
        has_kind && self.has_pod(entry.pod)
    }
}
