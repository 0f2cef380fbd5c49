//! The eggs that are arriving in chunks, and the last whole one.

use std::sync::Arc;

use crate::api::v1::{self, egg_event::Change, event::Detail};
use crate::model::judge::MAX_LISTED_PILOTS;
use crate::model::pilots::is_assumed;
use crate::model::{ConnectionId, Context, Limits};
use crate::util::text::clip;
use crate::wire::egg::{Assembler, AssemblyError};
use crate::wire::munga::EggChunk;

/// How much of an egg's field an event keeps.
const LOGGED_FIELD: usize = 200;
/// A pod waits for no more pilots than this.
const MAX_PILOTS: usize = 1024;

pub struct Egg {
    pub bytes: Vec<u8>,
    pub summary: v1::EggSummary,
}

#[derive(Default)]
pub struct Eggs {
    last: Option<Arc<Egg>>,
    partial: Vec<(ConnectionId, Assembler)>,
}

impl Eggs {
    pub fn last(&self) -> Option<&Arc<Egg>> {
        self.last.as_ref()
    }

    pub fn clear(&mut self, cx: &mut Context) -> bool {
        let changed = self.last.take().is_some();
        if changed {
            cx.facts.egg_kept = false;
            emit(cx, Change::Cleared, String::new());
        }
        changed
    }

    pub(super) fn has_partial(&self) -> bool {
        !self.partial.is_empty()
    }

    pub(super) fn drop_partial(&mut self) {
        self.partial.clear();
    }

    pub(super) fn connection_closed(&mut self, cx: &mut Context, id: ConnectionId) {
        if self.take_partial(id).is_some() {
            emit_dropped(cx, format!("connection {id} closed before the last chunk"));
        }
    }

    fn take_partial(&mut self, id: ConnectionId) -> Option<Assembler> {
        let (_, assembler) = self.partial.extract_if(.., |it| it.0 == id).next()?;
        Some(assembler)
    }

    /// Returns the egg's pilots if this chunk completes it.
    pub(super) fn push(
        &mut self,
        cx: &mut Context,
        from: ConnectionId,
        chunk: EggChunk,
    ) -> Option<Vec<String>> {
        let mut assembler = self.take_partial(from).unwrap_or_default();
        let pushed = assembler.push(chunk, Limits::length(cx.config.limits.egg));
        if assembler.is_partial() {
            self.partial.push((from, assembler));
        }
        match pushed {
            Ok(whole) => return whole.map(|bytes| self.store_egg(cx, bytes)),
            Err(error @ AssemblyError::TooLarge { .. }) => {
                emit_dropped(cx, format!("{error} (limits.egg)"));
            }
            Err(error) => emit_dropped(cx, error.to_string()),
        }
        None
    }

    fn store_egg(&mut self, cx: &mut Context, bytes: Vec<u8>) -> Vec<String> {
        let field = |text: &String| clip(text, LOGGED_FIELD).into_owned();
        let found = cx.config.egg_format.summary(&bytes);
        let summary = v1::EggSummary {
            adventure: field(&found.adventure),
            map: field(&found.map),
            scenario: field(&found.scenario),
            pilot_count: found.pilots.len() as u32,
            size_bytes: bytes.len() as u32,
        };
        cx.facts.egg_kept = true;
        let is_short_list = found.pilots.len() <= MAX_LISTED_PILOTS;
        let listed = found.pilots.iter().filter(|_| is_short_list);
        // The server fills in each pilot's other fields, because only it knows the other pods.
        let pilots = listed.map(|address| v1::EggPilot {
            address: field(address),
            assumed: is_assumed(&cx.settings.assumed_peers, address),
            ..Default::default()
        });
        let event = v1::EggEvent {
            change: Change::Received.into(),
            summary: Some(summary.clone()),
            pilots: pilots.collect(),
            cause: String::new(),
        };
        cx.emit(Detail::Egg(event));
        self.last = Some(Arc::new(Egg { bytes, summary }));
        if let Some(other) = self.partial.drain(..).map(|(id, _)| id).max() {
            emit_dropped(
                cx,
                format!("another egg overtook that of connection {other}"),
            );
        }
        found.pilots.iter().take(MAX_PILOTS).map(field).collect()
    }
}

fn emit_dropped(cx: &mut Context, cause: String) {
    emit(cx, Change::Dropped, cause);
}

fn emit(cx: &mut Context, change: Change, cause: String) {
    cx.emit(Detail::Egg(v1::EggEvent {
        change: change.into(),
        cause,
        ..Default::default()
    }));
}
