//! The newest events of a trace that match a query. Only those stay in memory, compressed.

use std::collections::{BTreeSet, HashSet, VecDeque};

use super::blocks::{Block, OpenBlock};
use super::filter::{Filter, lab_cursor_parts};
use super::holes::Hole;
use crate::api::client::{LabPodId, PodIds, PodNumber};
use crate::api::split_cursor;
use crate::api::v1;
use crate::trace::{Archive, ReadError};
use crate::util::text::short_list;

pub struct Query<'a> {
    /// Each range of `--pod`, as its server's name and its numbers. No numbers mean all that
    /// server's pods, and no ranges mean all pods.
    pub pods: Vec<(Option<&'a str>, Option<Vec<PodNumber>>)>,
    pub kinds: &'a [i32],
    pub after_cursor: &'a str,
    pub limit: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("{0}")]
    Pods(String),
    #[error("that is no cursor of the trace's server")]
    UnknownCursor,
}

/// In the events, each field that names a pod holds a `LabPodId`.
#[derive(Default)]
pub struct NewestEvents {
    /// The blocks have one event more than the limit if there are that many, oldest first.
    blocks: VecDeque<Block>,
    len: usize,
    limit: usize,
    /// The cursor of the trace's last event.
    pub end_cursor: String,
    /// The holes in the events of the query's pods, oldest first.
    pub holes: Vec<Hole>,
}

impl NewestEvents {
    pub fn read(archive: &Archive, query: &Query) -> Result<Self, QueryError> {
        let chosen = ChosenPods::new(&archive.ids, query).map_err(QueryError::Pods)?;
        archive.dialects()?;
        archive.check_eggs()?;
        let filter = Filter::new(query.kinds, "", query.after_cursor);
        let mut start = Start::new(query.after_cursor);
        let start_pods = archive.manifest.start_pods.iter();
        let mut known_pods = BTreeSet::from_iter(start_pods.map(|pod| LabPodId(pod.number)));
        let mut newest = Self {
            limit: query.limit,
            holes: Hole::list(&archive.manifest),
            ..Self::default()
        };
        known_pods.extend(newest.holes.iter().map(|hole| hole.pod));
        newest.holes.retain(|hole| chosen.has(hole.pod));

        let mut open = OpenBlock::default();
        archive.for_each_event(|event| {
            let pod = LabPodId(event.pod);
            known_pods.insert(pod);
            if start.admits(&event.cursor) && chosen.has(pod) && filter.matches(&event) {
                open.push(&event);
            }
            if open.is_full() {
                newest.push(open.close());
            }
            newest.end_cursor = event.cursor;
        })?;
        newest.push(open.close());

        chosen.check_known(&known_pods).map_err(QueryError::Pods)?;
        if !start.is_known {
            return Err(QueryError::UnknownCursor);
        }
        Ok(newest)
    }

    /// Adds a block, and drops the oldest ones that the limit does not need.
    fn push(&mut self, block: Block) {
        self.len += block.len;
        self.blocks.push_back(block);
        while let Some(oldest) = self
            .blocks
            .pop_front_if(|it| self.len - it.len > self.limit)
        {
            self.len -= oldest.len;
        }
    }

    /// Returns the events up to the limit, newest first.
    pub fn iter(&self) -> impl Iterator<Item = v1::Event> {
        self.all_kept().take(self.limit)
    }

    /// Returns the cursor of the newest event that the limit leaves out, if it leaves any out.
    pub fn first_cursor_past_limit(&self) -> Option<String> {
        if self.len <= self.limit {
            return None;
        }
        self.all_kept().nth(self.limit).map(|event| event.cursor)
    }

    fn all_kept(&self) -> impl Iterator<Item = v1::Event> {
        self.blocks.iter().flat_map(Block::events).rev()
    }
}

struct ChosenPods<'a> {
    ids: &'a PodIds,
    is_all: bool,
    pods: BTreeSet<LabPodId>,
    /// The indexes of the servers whose pods are all chosen.
    whole_servers: HashSet<usize>,
}

impl<'a> ChosenPods<'a> {
    fn new(ids: &'a PodIds, query: &Query) -> Result<Self, String> {
        let mut chosen = Self {
            ids,
            is_all: query.pods.is_empty(),
            pods: BTreeSet::new(),
            whole_servers: HashSet::new(),
        };
        let names = &ids.servers;
        for (server, numbers) in &query.pods {
            let server_index = match server {
                None if ids.is_lab() => {
                    return Err(format!("say which server is meant, as in {}/1", names[0]));
                }
                None => 0,
                Some(name) => names
                    .iter()
                    .position(|it| it.eq_ignore_ascii_case(name))
                    .ok_or_else(|| format!("the trace has no server called {name}"))?,
            };
            let Some(numbers) = numbers else {
                chosen.whole_servers.insert(server_index);
                continue;
            };
            for number in numbers {
                let id = ids.id(server_index, *number);
                chosen.pods.insert(id.map_err(|error| error.to_string())?);
            }
        }
        Ok(chosen)
    }

    fn has(&self, pod: LabPodId) -> bool {
        self.is_all
            || self.pods.contains(&pod)
            || self.whole_servers.contains(&self.ids.server_index(pod))
    }

    fn check_known(&self, known: &BTreeSet<LabPodId>) -> Result<(), String> {
        let Some(unknown) = self.pods.difference(known).next() else {
            return Ok(());
        };
        let unknown = self.ids.name(*unknown);
        let known = short_list(known.iter().map(|pod| self.ids.name(*pod)));
        Err(format!("the trace has no pod {unknown}; it has {known}"))
    }
}

/// Finds the place of the query's cursor while the events go by.
struct Start<'a> {
    /// The cursor itself, or the parts of a lab's cursor.
    cursors: Vec<&'a str>,
    is_passed: bool,
    /// The cursor is empty, or is of a server that has an event in the trace.
    is_known: bool,
}

impl<'a> Start<'a> {
    fn new(cursor: &'a str) -> Self {
        let parts = lab_cursor_parts(cursor);
        // `Filter` applies a lab's cursor, since that is no single place.
        let is_lab_cursor = !parts.is_empty();
        Self {
            cursors: if is_lab_cursor { parts } else { vec![cursor] },
            is_passed: is_lab_cursor || cursor.is_empty(),
            is_known: cursor.is_empty(),
        }
    }

    /// Whether the next event, which has this cursor, comes after the start.
    fn admits(&mut self, event_cursor: &str) -> bool {
        let mut is_admitted = self.is_passed;
        if self.is_passed && self.is_known {
            return true;
        }
        for cursor in &self.cursors {
            if *cursor == event_cursor {
                self.is_known = true;
                self.is_passed = true;
            } else if let Some((boot, position)) = split_cursor(cursor)
                && let Some((event_boot, event_position)) = split_cursor(event_cursor)
                && boot == event_boot
            {
                self.is_known = true;
                is_admitted |= event_position > position;
                self.is_passed |= is_admitted;
            }
        }
        is_admitted
    }
}
