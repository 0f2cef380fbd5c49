//! Notices that the server itself was stopped, as by Ctrl+Z or a machine's sleep. The console's polls
//! waited in the sockets meanwhile, so that silence is not the console's.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

const TICK: Duration = Duration::from_secs(1);
/// No shorter gap between ticks can be a pause that is long enough for an alert.
const MIN_PAUSE: Duration = Duration::from_millis(1900);
/// A console may take this long after a pause to time out and reconnect.
const AFTERMATH: Duration = Duration::from_secs(15);

pub struct Pauses(Mutex<Ticks>);

struct Ticks {
    last: Instant,
    last_pause_end: Option<Instant>,
}

impl Pauses {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Ticks {
            last: Instant::now(),
            last_pause_end: None,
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

    /// Returns the end of the last pause.
    fn tick(&self) -> Option<Instant> {
        let mut ticks = self.0.lock();
        let now = Instant::now();
        if now - ticks.last > MIN_PAUSE {
            ticks.last_pause_end = Some(now);
        }
        ticks.last = now;
        ticks.last_pause_end
    }
}
