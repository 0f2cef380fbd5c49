//! Summarizes a pod's events that have left the journal, or that precede a trace's start.

use std::sync::Weak;
use std::time::SystemTime;

use super::{Entry, Position};
use crate::api::v1::event::Detail;
use crate::model::{Egg, RebuiltStatus};

#[derive(Clone)]
pub struct PastPodState {
    /// The position and the time are those of the last event that was applied.
    pub position: Position,
    pub time: SystemTime,
    pub status: Option<RebuiltStatus>,
    pub egg: Weak<Egg>,
}

impl Default for PastPodState {
    fn default() -> Self {
        Self {
            position: 0,
            time: SystemTime::UNIX_EPOCH,
            status: None,
            egg: Weak::new(),
        }
    }
}

impl PastPodState {
    pub fn apply(&mut self, entry: &Entry) {
        self.position = entry.position;
        self.time = entry.time;
        RebuiltStatus::apply(
            &mut self.status,
            &entry.detail,
            entry.time,
            entry.clock_elapsed,
        );
        if matches!(&entry.detail, Detail::Egg(egg) if egg.summary.is_some()) {
            self.egg = entry.egg.clone();
        }
    }
}
