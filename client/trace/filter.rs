//! Which events a question about a trace asks for.

use std::collections::HashMap;

use crate::api::split_cursor;
use crate::api::v1::{self, event::Detail};

/// Returns each server's cursor within a lab's. The list is empty for the cursor of one server.
pub(super) fn lab_cursor_parts(cursor: &str) -> Vec<&str> {
    let parts = cursor.split(',').filter_map(|part| part.split_once('='));
    parts.map(|(_server, own)| own).collect()
}

pub(super) struct Filter<'a> {
    /// If the list is empty, all kinds match.
    kinds: &'a [i32],
    lowercase_text: String,
    /// For a lab's cursor, the position on each server, by the server's boot id.
    after_positions: HashMap<&'a str, u64>,
}

impl<'a> Filter<'a> {
    /// Only a lab's `after_cursor` counts here. That of one server is a place in the list.
    pub fn new(kinds: &'a [i32], text: &str, after_cursor: &'a str) -> Self {
        let parts = lab_cursor_parts(after_cursor);
        Self {
            kinds,
            lowercase_text: text.to_lowercase(),
            after_positions: parts.into_iter().filter_map(split_cursor).collect(),
        }
    }

    pub fn matches(&self, event: &v1::Event) -> bool {
        let has_kind = self.kinds.is_empty() || kinds_of(event).any(|it| self.kinds.contains(&it));
        has_kind && event.has_text(&self.lowercase_text) && self.is_after_cursor(event)
    }

    fn is_after_cursor(&self, event: &v1::Event) -> bool {
        let Some((boot, position)) = split_cursor(&event.cursor) else {
            return true;
        };
        let after = self.after_positions.get(boot);
        after.is_none_or(|after| position > *after)
    }
}

/// Returns the event's kind and, if it stands for events that were left out, their kind too.
pub(super) fn kinds_of(event: &v1::Event) -> impl Iterator<Item = i32> {
    let left_out = match &event.detail {
        Some(Detail::LeftOut(marker)) => Some(marker.kind),
        _ => None,
    };
    std::iter::once(event.kind).chain(left_out)
}
