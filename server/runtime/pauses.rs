//! Notices that the server itself was stopped, as by Ctrl+Z or a machine's sleep. The console's polls
//! waited in the sockets meanwhile, so that silence is not the console's.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const TICK: Duration = Duration::from_secs(1);
/// No shorter gap between ticks can be a pause that is long enough for an alert.
const MIN_PAUSE: Duration = Duration::from_millis(1900);
/// A console may take this long after a pause to time out and reconnect.
const AFTERMATH: Duration = Duration::from_secs(15);
const KEPT_PAUSES: usize = 256;

pub struct Pauses(Mutex<Ticks>);

struct Ticks {
    last: Instant,
    /// The latest pauses, each from the tick before it to the tick after it.
    pauses: VecDeque<Range<Instant>>,
}

impl Pauses {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Ticks {
            last: Instant::now(),
            pauses: VecDeque::new(),
        }))
    }

    /// Ticks for as long as the server runs.
    pub async fn keep_watching(&self) {
        loop {
            self.tick();
            tokio::time::sleep(TICK).await;
        }
    }

    /// After a pause a caller may be here before the tick, so this ticks too.
    pub fn has_just_resumed(&self) -> bool {
        self.tick().is_some_and(|end| end.elapsed() < AFTERMATH)
    }

    /// Returns how much of a silence the pauses and their aftermaths may explain.
    pub fn excused_part(&self, silence: Range<Instant>) -> Duration {
        self.tick();
        let overlap = |pause: &Range<Instant>| {
            let end = silence.end.min(pause.end + AFTERMATH);
            end.saturating_duration_since(silence.start.max(pause.start))
        };
        self.0.lock().pauses.iter().map(overlap).sum()
    }

    /// Returns the end of the last pause.
    fn tick(&self) -> Option<Instant> {
        let mut ticks = self.0.lock();
        let now = Instant::now();
        let previous = std::mem::replace(&mut ticks.last, now);
        if now - previous > MIN_PAUSE {
            if ticks.pauses.len() == KEPT_PAUSES {
                ticks.pauses.pop_front();
            }
            ticks.pauses.push_back(previous..now);
        }
        ticks.pauses.back().map(|pause| pause.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_excuses_only_itself_and_its_aftermath() {
        let pauses = Pauses::new();
        let start = Instant::now() + Duration::from_secs(3600);
        let at = |seconds| start + Duration::from_secs(seconds);
        pauses.0.lock().pauses.push_back(at(10)..at(20));
        let excused = |from, to| pauses.excused_part(at(from)..at(to)).as_secs();
        assert_eq!(excused(0, 10), 0);
        assert_eq!(excused(9, 21), 11);
        assert_eq!(excused(0, 100), 25);
        assert_eq!(excused(35, 100), 0);
    }
}
