//! Counts polls and connects by the second.
//!
//! A second begins with its first poll, so each count is one that some real second had.

use super::peaks::{Peak, Peaks};
use super::{Nanos, SECOND};

/// The fewest polls from one checkpoint to the next.
const MIN_CHECKPOINT_STEP: u64 = 8;

/// A poll within the present second. A span that begins in that second is counted from the first
/// checkpoint in it.
#[derive(Clone, Copy)]
struct Checkpoint {
    time: Nanos,
    count_before: u64,
}

#[derive(Clone, Default)]
pub(super) struct Rate {
    start: Nanos,
    end: Nanos,
    count: u64,
    next_checkpoint: u64,
    checkpoints: Vec<Checkpoint>,
    /// The counts of past seconds, each with the time of its first poll.
    peaks: Peaks,
}

impl Rate {
    #[inline]
    pub fn count(&mut self, now: Nanos) {
        if now >= self.end {
            self.begin_second(now);
        } else if self.count == self.next_checkpoint {
            self.add_checkpoint(now);
        }
        self.count += 1;
    }

    /// The highest count of a second, of the polls that came after `time`.
    pub fn highest_after(&self, time: Nanos) -> Option<Peak> {
        let mut finished = self.clone();
        finished.begin_second(self.end);
        finished.peaks.after(time).next()
    }

    #[inline(never)]
    fn begin_second(&mut self, now: Nanos) {
        self.peaks.push(self.start, self.count);
        for checkpoint in &self.checkpoints {
            let count = self.count - checkpoint.count_before;
            self.peaks.push(checkpoint.time, count);
        }
        self.checkpoints.clear();
        self.start = now;
        self.end = now + SECOND;
        self.count = 0;
        self.next_checkpoint = MIN_CHECKPOINT_STEP;
    }

    /// The steps grow with the count, so that a flood has only some dozens of checkpoints.
    #[cold]
    fn add_checkpoint(&mut self, time: Nanos) {
        let count_before = self.count;
        self.checkpoints.push(Checkpoint { time, count_before });
        self.next_checkpoint += MIN_CHECKPOINT_STEP.max(self.count / 4);
    }
}
