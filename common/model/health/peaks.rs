//! The largest value since any time, in bounded memory.

use super::Nanos;

/// A series that falls for longer than this loses the peaks that differ least from the next.
const MAX_PEAKS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Peak {
    pub time: Nanos,
    pub value: u64,
}

/// The values that no later value has reached, oldest and so largest first.
#[derive(Clone, Default)]
pub(super) struct Peaks(Vec<Peak>);

impl Peaks {
    #[inline]
    pub fn push(&mut self, time: Nanos, value: u64) {
        let peak = Peak { time, value };
        let larger = self.0.iter().rposition(|older| older.value > value);
        let place = larger.map_or(0, |index| index + 1);
        if let Some(outdated) = self.0.get_mut(place) {
            *outdated = peak;
            self.0.truncate(place + 1);
            return;
        }
        if self.0.len() == MAX_PEAKS {
            self.drop_least_distinct();
        }
        self.0.push(peak);
    }

    /// The peaks that are later than `time`, largest first.
    pub fn after(&self, time: Nanos) -> impl Iterator<Item = Peak> {
        self.0.iter().copied().filter(move |peak| peak.time > time)
    }

    /// The oldest peak always stays, so the largest value of all is exact. Others can only come out
    /// too low, which accuses nobody.
    #[cold]
    fn drop_least_distinct(&mut self) {
        let step_to_next = |index: &usize| self.0[*index].value - self.0[index + 1].value;
        if let Some(index) = (1..self.0.len() - 1).min_by_key(step_to_next) {
            self.0.remove(index);
        }
    }
}
