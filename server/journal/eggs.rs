//! Keeps the bytes of recent eggs for traces. An event holds its egg only weakly, so that large
//! eggs do not push events out of the journal.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use crate::model::Egg;

/// A mission's pods get the same egg, though other missions' may come between.
const COMPARED: usize = 4;
/// Its summary and its allocations, about.
const OVERHEAD: usize = 1024;

pub struct EggHistory {
    capacity: usize,
    eggs: VecDeque<Arc<Egg>>,
    size: usize,
}

impl EggHistory {
    pub fn new(capacity: usize) -> Self {
        let (eggs, size) = Default::default();
        Self {
            capacity,
            eggs,
            size,
        }
    }

    pub fn keep(&mut self, egg: &Arc<Egg>) -> Weak<Egg> {
        let mut recent = self.eggs.iter().rev().take(COMPARED);
        if let Some(same) = recent.find(|it| it.bytes == egg.bytes) {
            return Arc::downgrade(same);
        }
        self.size += egg.bytes.capacity() + OVERHEAD;
        self.eggs.push_back(egg.clone());
        while self.size > self.capacity
            && let Some(oldest) = self.eggs.pop_front()
        {
            self.size -= oldest.bytes.capacity() + OVERHEAD;
        }
        Arc::downgrade(egg)
    }
}
