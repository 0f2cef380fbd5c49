//! A pod's timers, which run on the pod's own clock.

use std::time::{Duration, Instant};

use uuid::Uuid;

use super::ConnectionId;
use super::clock::Clock;

/// The shortest real time between beacons, so that a fast clock does not flood the network.
const MIN_BEACON_GAP: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Timer {
    /// The present state of the mission is over.
    State,
    GameRestart,
    Boot,
    EggAck(ConnectionId),
    Beacon,
    /// The fault with this id is due to fire.
    Fault(u32),
    /// The fault with this id lets this install go on.
    Install(Uuid, u32),
    /// The app's key, and the id of its process that exited.
    AppRestart(Uuid, u32),
}

/// The pending timers, sorted by when each is due. Timers that are due together fire in the order
/// in which they were started.
#[derive(Default)]
pub(super) struct Timers(Vec<(Duration, Timer)>);

impl Timers {
    pub fn start(&mut self, timer: Timer, due: Duration) {
        let index = self.0.partition_point(|(other, _)| *other <= due);
        self.0.insert(index, (due, timer));
    }

    pub fn cancel(&mut self, which: impl Fn(Timer) -> bool) {
        self.0.retain(|(_, timer)| !which(*timer));
    }

    pub fn any(&self, which: impl Fn(Timer) -> bool) -> bool {
        self.0.iter().any(|(_, timer)| which(*timer))
    }

    pub fn pop_due(&mut self, until: Duration) -> Option<(Duration, Timer)> {
        let (due, _) = self.0.first()?;
        if *due > until {
            return None;
        }
        Some(self.0.remove(0))
    }

    pub fn busy_until(&self) -> Option<Duration> {
        let is_background = |timer| matches!(timer, Timer::Beacon | Timer::AppRestart(..));
        let next = self.0.iter().find(|(_, timer)| !is_background(*timer));
        next.map(|(due, _)| *due)
    }

    pub fn next_wake(&self, clock: &Clock, real: Instant) -> Option<Instant> {
        // Two timers are examined, because the first may be the beacon, which `MIN_BEACON_GAP` can
        // delay until after the second.
        let wakes = self.0.iter().take(2).filter_map(|(due, timer)| {
            let wake = clock.when(*due)?;
            Some(match timer {
                Timer::Beacon => wake.max(real + MIN_BEACON_GAP),
                _ => wake,
            })
        });
        wakes.min()
    }
}
