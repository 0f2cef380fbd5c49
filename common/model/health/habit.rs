//! The usual time between a console's polls.

use super::{MILLISECOND, Nanos};

/// Polls that are closer than this come from a loop or a batch, and not from a timer.
pub(super) const MIN_TIMER_INTERVAL: Nanos = 10 * MILLISECOND;
const VOTES_FOR_HABIT: u32 = 5;
/// The votes are capped, so that a console which changes its pace soon has a new habit.
const MAX_VOTES: u32 = 10;
const OVERDUE_FACTOR: u64 = 5;
pub(super) const MIN_OVERDUE: Nanos = 250 * MILLISECOND;

/// Each interval votes for or against the usual one, so one freeze does not change it.
#[derive(Default)]
pub(super) struct Habit {
    usual: Nanos,
    votes: u32,
}

impl Habit {
    /// Counts the interval if it is near the usual one, and returns whether it was.
    #[inline]
    pub fn confirm(&mut self, interval: Nanos) -> bool {
        let tolerance = self.usual / 2;
        if interval < tolerance || interval > self.usual + tolerance {
            return false;
        }
        self.usual = (7 * self.usual + interval) / 8;
        if self.votes < MAX_VOTES {
            self.votes += 1;
        }
        true
    }

    pub fn observe(&mut self, interval: Nanos) {
        if self.confirm(interval) {
            return;
        }
        if self.votes > 1 {
            self.votes -= 1;
        } else {
            self.usual = interval;
            self.votes = 1;
        }
    }

    /// Returns `None` unless the polls are steady.
    pub fn usual(&self) -> Option<Nanos> {
        (self.votes >= VOTES_FOR_HABIT).then_some(self.usual)
    }

    /// The longest silence that is no surprise. Returns `None` unless the console polls on a timer.
    pub fn overdue_after(&self) -> Option<Nanos> {
        let usual = self.usual().filter(|usual| *usual >= MIN_TIMER_INTERVAL)?;
        Some(MIN_OVERDUE.max(OVERDUE_FACTOR * usual))
    }
}
