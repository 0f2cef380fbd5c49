//! Tells the pod the time, and hands each timer that is due to its part.

use std::time::{Duration, Instant, SystemTime};

use super::Pod;
use super::power::Starter;
use crate::api::v1::Link;
use crate::model::game::Game;
use crate::model::timers::Timer;
use crate::wire::munga::Message;

impl Pod {
    /// Sets the present time. Call it before each input.
    pub fn set_time(&mut self, real: Instant, wall: SystemTime) {
        self.clock.set_real_time(&mut self.context, real);
        self.context.wall = wall;
        self.context.health.set_age(self.clock.age(real));
    }

    /// Fires the first timer that is due by `until`, at its own time. If there is none, the pod's
    /// time becomes `until`.
    pub fn fire_next_timer(&mut self, until: Duration) -> bool {
        let cx = &mut self.context;
        let Some((due, timer)) = cx.timers.pop_due(until) else {
            cx.now = until;
            return false;
        };
        cx.now = due;
        match timer {
            Timer::State => self.with_game(Game::state_elapsed),
            Timer::GameRestart => self.start(Starter::Watchdog),
            Timer::Boot => self.start(Starter::Boot),
            Timer::EggAck(connection) => {
                cx.health.release_answer(Link::Munga);
                cx.send_logged(connection, Message::EggAck);
            }
            Timer::Beacon => self.provisioning.send_beacon(cx, until),
            Timer::Fault(id) => self.release_fault(id),
            Timer::Install(job, fault) => self.launcher.installs.release(job, fault),
            Timer::AppRestart(key, _) => self.launcher.apps.restart(cx, key),
        }
        true
    }

    /// The time of the next timer of the game or the power.
    pub fn busy_until(&self) -> Option<Duration> {
        self.context.timers.busy_until()
    }

    /// Returns when the caller must next run the timers.
    pub fn next_wake(&self, real: Instant) -> Option<Instant> {
        self.context.timers.next_wake(&self.clock, real)
    }
}
