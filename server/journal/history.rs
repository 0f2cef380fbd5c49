//! Joins a pod's excerpts and kept events into its history for a span, and finds the holes in it.

use std::sync::Arc;
use std::time::SystemTime;

use super::excerpts::Excerpt;
use super::{Entry, PastPodState, Position};

/// The positions `after + 1 ..= until`.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub after: Position,
    pub until: Position,
}

#[derive(Default)]
pub struct PodHistory {
    pub span: Span,
    /// The pod at the span's start or, if the span begins in a hole, at the end of that hole.
    pub start: PastPodState,
    pub entries: Vec<Arc<Entry>>,
    /// The holes, oldest first. The last one may reach beyond the span.
    pub holes: Vec<Hole>,
}

/// Consecutive events of one pod that are gone.
pub struct Hole {
    /// The time of the first of them. It is `None` if the span begins in the hole.
    pub start_time: Option<SystemTime>,
    /// The pod after the last of them.
    pub end: Arc<PastPodState>,
}

impl PodHistory {
    /// `excerpts` are all that the journal has of one pod, in any order.
    pub fn new(mut excerpts: Vec<Excerpt>, span: Span) -> Self {
        excerpts.sort_by_key(|excerpt| excerpt.before.position);
        let mut history = Self {
            span,
            ..Self::default()
        };
        let mut last_position = 0;
        let mut next_event: Option<(Position, SystemTime)> = None;
        for excerpt in excerpts {
            if excerpt.before.position > last_position {
                let first_missing = next_event.map_or(last_position + 1, |(position, _)| position);
                if first_missing > span.until {
                    break;
                }
                history.add_hole(next_event.map(|(_, time)| time), excerpt.before);
            }
            for entry in excerpt.entries {
                if entry.position > span.until {
                    return history;
                }
                last_position = entry.position;
                if entry.position > span.after {
                    history.entries.push(entry);
                } else {
                    history.start.apply(&entry);
                }
            }
            next_event = excerpt.next_event;
        }
        history
    }

    fn add_hole(&mut self, start_time: Option<SystemTime>, end: Arc<PastPodState>) {
        if !self.entries.is_empty() {
            self.holes.push(Hole { start_time, end });
            return;
        }
        self.start = PastPodState::clone(&end);
        if end.position > self.span.after {
            self.holes.push(Hole {
                start_time: None,
                end,
            });
        }
    }

    /// The pod at the span's end or, if the span ends in a hole, at the end of that hole.
    pub fn end(&self) -> PastPodState {
        let last_hole = self.holes.last();
        let mut state = last_hole.map_or(&self.start, |hole| &hole.end).clone();
        let resumed_at = state.position;
        for entry in self.entries.iter().filter(|it| it.position > resumed_at) {
            state.apply(entry);
        }
        state
    }
}
