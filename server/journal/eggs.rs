//! Keeps the bytes of recent eggs for traces. An event holds its egg only weakly, so that large
//! eggs do not push events out of the journal.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use crate::model::Egg;

/// A new egg is compared with this many recent ones. A mission's pods get the same egg, but
/// the eggs of other missions may arrive in between.
const COMPARED: usize = 4;
/// An egg's summary and allocations take about this many bytes.
const OVERHEAD: usize = 1024;

/// An egg counts as this many bytes against a limit.
pub(super) fn egg_size(egg: &Egg) -> usize {
    egg.bytes.capacity() + OVERHEAD
}

pub struct EggHistory {
    capacity: usize,
    eggs: VecDeque<Arc<Egg>>,
    size: usize,
}

impl EggHistory {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity,
            eggs: VecDeque::new(),
            size: 0,
        }
    }

    pub fn keep(&mut self, egg: &Arc<Egg>) -> Weak<Egg> {
        let mut recent = self.eggs.iter().rev().take(COMPARED);
        if let Some(same) = recent.find(|it| it.bytes == egg.bytes) {
            return Arc::downgrade(same);
        }
        self.size += egg_size(egg);
        self.eggs.push_back(egg.clone());
        while self.size > self.capacity
            && let Some(oldest) = self.eggs.pop_front()
        {
            self.size -= egg_size(&oldest);
        }
        Arc::downgrade(egg)
    }
}
