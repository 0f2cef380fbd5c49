//! A pod's own time, as a function of real time.

use std::time::{Duration, Instant};

use super::{Context, Refusal};
use crate::api::duration_to_proto;
use crate::api::v1::{self, event::Detail};

pub fn check_speed(speed: f64) -> Result<f64, Refusal> {
    if (0.001..=1e6).contains(&speed) {
        Ok(speed)
    } else {
        Err(Refusal::invalid("speed", "must be from 0.001 to 1000000"))
    }
}

pub struct Clock {
    /// When the pod was made. Its age is the real time since then.
    created: Instant,
    /// The pod's time at the age `since`. Later readings are computed from this pair.
    base: Duration,
    since: Duration,
    speed: f64,
    paused: bool,
    /// The real time of the input that the pod is handling.
    pub(super) real: Instant,
}

impl Clock {
    pub(super) fn new(real: Instant, speed: f64) -> Self {
        Self {
            created: real,
            base: Duration::ZERO,
            since: Duration::ZERO,
            speed,
            paused: false,
            real,
        }
    }

    pub(super) fn age(&self, real: Instant) -> Duration {
        real.saturating_duration_since(self.created)
    }

    pub fn read(&self, real: Instant) -> Duration {
        self.read_at_age(self.age(real))
    }

    pub(super) fn read_at_age(&self, age: Duration) -> Duration {
        let passed = age.saturating_sub(self.since);
        match self.speed {
            _ if self.paused => self.base,
            // Normal speed skips the multiplication, which is most of the cost of a read on every
            // query.
            1.0 => self.base + passed,
            speed => self.base + passed.mul_f64(speed),
        }
    }

    /// The real time at which the clock will read `time`, or `None` while it is paused.
    pub(super) fn when(&self, time: Duration) -> Option<Instant> {
        let real_delay = time.saturating_sub(self.base).div_f64(self.speed);
        let age = self.since.checked_add(real_delay)?;
        self.created.checked_add(age).filter(|_| !self.paused)
    }

    pub(super) fn to_proto(&self, real: Instant) -> v1::Clock {
        v1::Clock {
            paused: self.paused,
            speed: self.speed,
            elapsed: Some(duration_to_proto(self.read(real))),
        }
    }

    pub(super) fn set_real_time(&mut self, cx: &mut Context, real: Instant) {
        self.real = real;
        cx.now = self.read(real);
    }

    pub fn set_paused(&mut self, cx: &mut Context, paused: bool) -> bool {
        self.adjust(cx, paused, self.speed)
    }

    pub fn set_speed(&mut self, cx: &mut Context, speed: f64) -> bool {
        self.adjust(cx, self.paused, speed)
    }

    /// Ends a manual advance that began at `from` and has run its timers. Returns false if no time
    /// has passed.
    pub fn finish_advance(&mut self, cx: &mut Context, from: Duration) -> bool {
        cx.now = cx.now.max(from);
        if cx.now > from {
            self.announce(cx);
        }
        cx.now > from
    }

    /// Makes the clock read the time up to which the timers have run.
    pub fn set_to_timer_time(&mut self, cx: &Context) {
        self.base = cx.now;
        self.since = self.age(self.real);
    }

    pub(super) fn restart(&mut self, cx: &mut Context) {
        cx.now = Duration::ZERO;
        self.adjust(cx, false, cx.spec.speed);
        self.set_to_timer_time(cx);
    }

    fn adjust(&mut self, cx: &mut Context, paused: bool, speed: f64) -> bool {
        let changed = (paused, speed) != (self.paused, self.speed);
        if changed {
            self.paused = paused;
            self.speed = speed;
            self.announce(cx);
        }
        changed
    }

    fn announce(&mut self, cx: &mut Context) {
        self.set_to_timer_time(cx);
        cx.emit(Detail::Clock(self.to_proto(self.real)));
    }
}
