//! The limits on a console's silences, connections and rate. Those that the user has not set come
//! from its runs with no fault, with a wide margin.

use std::time::Duration;

use super::observe::Observation;
use crate::api::v1::Link;
use crate::client::run::habits::{Habits, round_up};
use crate::client::run::scenario::GivenLimits;

const SILENT_INTERVALS: u32 = 10;
/// A console that polls its pods in turn may wait this long for one that is silent.
const MIN_SILENCE: Duration = Duration::from_millis(1500);
/// A loop with any pause at all, even of a millisecond, stays below this rate.
const RATE_WITHOUT_PAUSE: u32 = 1000;
/// The least limit on the rate of a console that has shown a timer of `TIMER_INTERVAL` or more.
const MIN_RATE_WITH_A_TIMER: u32 = 250;
/// The least limit on the rate while no button is pressed, when a console has nothing to wait for.
const MIN_IDLE_RATE: u32 = 100;
const IDLE_RATE_FACTOR: f64 = 10.0;
const TIMER_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Clone, Default)]
pub struct Limits {
    munga_silence: Duration,
    launcher_silence: Duration,
    pub max_connections: u32,
    pub max_rate: u32,
    /// This limit holds for a console that stays, until its buttons are pressed.
    pub max_idle_rate: u32,
}

impl Limits {
    /// `healthy` are the spans with no fault.
    pub fn new(given: &GivenLimits, habits: Option<&Habits>, healthy: &[Observation]) -> Self {
        let figures = || healthy.iter().flat_map(|seen| seen.figures.values());
        let silence_on = |link: Link| {
            let interval = habits
                .and_then(|it| it.interval_on(link))
                .unwrap_or_default();
            let on_link = figures().filter(|it| it.link() == link);
            let silences = on_link.filter_map(|it| Duration::try_from(it.longest_silence?).ok());
            let longest = silences.max().unwrap_or_default();
            let derived = MIN_SILENCE
                .max(SILENT_INTERVALS * interval)
                .max(2 * longest);
            given.polled_within.unwrap_or(round_up(derived))
        };
        let connections = figures().map(|it| it.max_connection_count).max();
        let rate = figures().map(|it| it.max_rate).max().unwrap_or(0);

        let pods = healthy.iter().flat_map(|seen| seen.record.pods.values());
        let links = pods.flat_map(|pod| &pod.status.health);
        let intervals = links.filter_map(|link| Duration::try_from(link.usual_interval?).ok());
        let has_a_timer = intervals.min().is_some_and(|it| it >= TIMER_INTERVAL);
        let derived_rate = if has_a_timer {
            (3 * rate).clamp(MIN_RATE_WITH_A_TIMER, RATE_WITHOUT_PAUSE)
        } else {
            RATE_WITHOUT_PAUSE
        };
        let polls_per_second = habits.map_or(0.0, Habits::highest_rate);
        let idle_rate = MIN_IDLE_RATE.max((IDLE_RATE_FACTOR * polls_per_second) as u32);
        Self {
            max_idle_rate: given.max_rate.unwrap_or(idle_rate.min(derived_rate)),
            munga_silence: silence_on(Link::Munga),
            launcher_silence: silence_on(Link::Launcher),
            max_connections: given
                .max_connections
                .unwrap_or(2 * connections.unwrap_or(1) + 2),
            max_rate: given.max_rate.unwrap_or(derived_rate),
        }
    }

    /// The longest that a healthy pod may go without a poll on this link.
    pub fn polled_within(&self, link: Link) -> Duration {
        match link {
            Link::Launcher => self.launcher_silence,
            _ => self.munga_silence,
        }
    }

    /// An outage of this link lasts a little longer than the limit on silence.
    pub fn outage_time(&self, link: Link) -> Duration {
        round_up(self.polled_within(link).mul_f64(1.25))
    }
}
