//! The habits of a console that stays: how it polls each link of healthy pods.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::{Duration, Instant};

use crate::api::v1::{self, Link};
use crate::client::testbed::PodIndex;
use crate::model::health::link_name;
use crate::util::format::{count, duration};

/// A shorter time between polls counts as this one, since no shorter silence could be told from a
/// busy machine.
const MIN_INTERVAL: Duration = Duration::from_millis(25);
/// A last poll is recent if it is at most this many intervals old.
const RECENT_INTERVALS: u32 = 2;
/// A link is back once it has been polled steadily for this many intervals. That is longer than a
/// poll stays recent, so that the polls which a stall had held do not count.
const STEADY_INTERVALS: u32 = 3;
const MAX_RATE_FACTOR: f64 = 2.5;
const MIN_RECOVERY_TIME: Duration = Duration::from_secs(10);

pub type PodLink = (PodIndex, Link);

/// The statuses of a job's pods, in their order, at one moment.
#[derive(Clone)]
pub struct Sample {
    pub time: Instant,
    pub pods: Vec<v1::Pod>,
}

/// What a sample shows of one link.
#[derive(Clone, Copy)]
struct Reading {
    time: Instant,
    since_last_poll: Option<Duration>,
    usual_interval: Option<Duration>,
    polls: i64,
    connections: u32,
}

impl Sample {
    fn readings(&self) -> BTreeMap<PodLink, Reading> {
        let to_duration = |time: Option<prost_types::Duration>| time?.try_into().ok();
        let mut readings = BTreeMap::new();
        for (index, pod) in PodIndex::enumerate(&self.pods) {
            let counts = pod.polls.unwrap_or_default();
            for health in &pod.health {
                let reading = Reading {
                    time: self.time,
                    since_last_poll: to_duration(health.since_last_poll),
                    usual_interval: to_duration(health.usual_interval),
                    polls: match health.link() {
                        Link::Munga => counts.state_queries,
                        _ => counts.launcher_polls,
                    },
                    connections: health.connection_count,
                };
                readings.insert((index, health.link()), reading);
            }
        }
        readings
    }

    pub fn has_polls(&self) -> bool {
        let readings = self.readings();
        readings.values().any(|it| it.since_last_poll.is_some())
    }
}

impl Reading {
    /// The usual interval outlasts a console that has gone, so the last poll must be recent too.
    fn steady_interval(&self) -> Option<Duration> {
        let interval = self.usual_interval?.max(MIN_INTERVAL);
        self.is_recent(interval).then_some(interval)
    }

    fn is_recent(&self, interval: Duration) -> bool {
        let limit = RECENT_INTERVALS * interval;
        self.since_last_poll.is_some_and(|age| age <= limit)
    }

    fn polls_per_second_since(&self, earlier: &Self) -> f64 {
        (self.polls - earlier.polls) as f64 / (self.time - earlier.time).as_secs_f64()
    }
}

#[derive(Clone, Copy)]
pub struct LinkHabit {
    pub interval: Duration,
    /// A console may send several polls at each tick of its timer.
    polls_per_second: f64,
    /// The most connections that may stay open. It is `None` while that is not checked.
    max_connections: Option<u32>,
}

#[derive(Clone, Default)]
pub struct Habits {
    pub links: BTreeMap<PodLink, LinkHabit>,
    /// The longest time for which the pods seemed at rest after a press of the buttons, before the
    /// console went on with its work.
    pub button_lag: Duration,
    pub given_recovery_time: Option<Duration>,
}

impl Habits {
    /// Adds the links that are steady in `sample`. Their rates count from `first`.
    pub fn learn(&mut self, first: &Sample, sample: &Sample) {
        let first = first.readings();
        for (link, reading) in sample.readings() {
            let Some(interval) = reading.steady_interval() else {
                continue;
            };
            let earlier = first.get(&link).filter(|it| it.time < reading.time);
            let measured = earlier.map_or(0.0, |it| reading.polls_per_second_since(it));
            let habit = LinkHabit {
                interval,
                polls_per_second: measured.max(1.0 / interval.as_secs_f64()),
                max_connections: None,
            };
            self.links.insert(link, habit);
        }
    }

    /// Whether there is a habit for each pod, and for each link that the console has connected to.
    pub fn cover(&self, sample: &Sample) -> bool {
        let is_known = |link: &PodLink| self.links.contains_key(link);
        self.pods().len() == sample.pods.len() && sample.readings().keys().all(is_known)
    }

    /// The pods that the console polls.
    pub fn pods(&self) -> BTreeSet<PodIndex> {
        self.links.keys().map(|(pod, _)| *pod).collect()
    }

    /// Allows each link one connection more than it has in this sample, or than the one that a poll
    /// needs.
    pub fn learn_connections(&mut self, sample: &Sample) {
        let readings = sample.readings();
        for (link, habit) in &mut self.links {
            let open = readings.get(link).map_or(0, |it| it.connections);
            habit.max_connections = Some(open.max(1) + 1);
        }
    }

    pub fn ignore_connections(&mut self) {
        for habit in self.links.values_mut() {
            habit.max_connections = None;
        }
    }

    /// The longest interval on this link of any pod, or `None` if it is polled on none.
    pub fn interval_on(&self, wanted: Link) -> Option<Duration> {
        let on_link = self.links.iter().filter(|((_, link), _)| *link == wanted);
        on_link.map(|(_, habit)| habit.interval).max()
    }

    /// The interval of the link that is polled most often.
    pub fn period(&self) -> Duration {
        let intervals = self.links.values().map(|habit| habit.interval);
        intervals.min().unwrap_or(MIN_INTERVAL)
    }

    /// The most polls a second on any one link.
    pub fn highest_rate(&self) -> f64 {
        let rates = self.links.values().map(|habit| habit.polls_per_second);
        rates.fold(0.0, f64::max)
    }

    /// The default leaves room for the console's timeouts and its back-off.
    pub fn recovery_time(&self) -> Duration {
        let intervals = self.links.values().map(|habit| habit.interval);
        let slowest = intervals.max().unwrap_or_default();
        let default = MIN_RECOVERY_TIME.max(50 * self.period()).max(10 * slowest);
        self.given_recovery_time.unwrap_or(round_up(default))
    }
}

/// Rounds a limit up to two digits, so that it reads as it would be typed.
pub fn round_up(time: Duration) -> Duration {
    let millis = time.as_millis() as u64;
    let step = 10_u64.pow(millis.max(10).ilog10() - 1);
    Duration::from_millis(millis.div_ceil(step) * step)
}

/// A link on which the console does not keep its habit.
#[derive(Clone, Debug)]
pub struct Deviation {
    pub pod: PodIndex,
    pub link: Link,
    pub interval: Duration,
    pub kind: DeviationKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeviationKind {
    /// This holds the age of the last poll, if there has been one.
    Silent(Option<Duration>),
    /// This holds the polls a second.
    TooFast(f64),
    Connections(u32),
}

impl Deviation {
    pub fn lines(deviations: &[Self]) -> Vec<String> {
        deviations.iter().map(Self::to_string).collect()
    }
}

impl fmt::Display for Deviation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "the {} link of pod {} ",
            link_name(self.link),
            self.pod
        )?;
        let usual = duration(self.interval);
        match self.kind {
            DeviationKind::Silent(None) => write!(out, "has not been polled"),
            DeviationKind::Silent(Some(age)) => {
                let age = duration(age);
                write!(
                    out,
                    "is not polled every {usual}; its last poll was {age} ago"
                )
            }
            DeviationKind::TooFast(rate) => {
                write!(
                    out,
                    "is polled {rate:.0} times a second, and not every {usual}"
                )
            }
            DeviationKind::Connections(open) => {
                write!(out, "has {} open", count(open as usize, "connection"))
            }
        }
    }
}

/// Follows the links that are not yet known to be back at their habits.
pub struct ReturnWatch {
    pending: BTreeMap<PodLink, PendingLink>,
}

struct PendingLink {
    habit: LinkHabit,
    /// The reading since which the link has been polled steadily.
    steady_since: Option<Reading>,
    problem: DeviationKind,
}

impl ReturnWatch {
    pub fn new(habits: &Habits, ignored: &[PodIndex]) -> Self {
        let links = habits.links.iter();
        let watched = links.filter(|((pod, _), _)| !ignored.contains(pod));
        let pending = watched.map(|(link, habit)| {
            let pending = PendingLink {
                habit: *habit,
                steady_since: None,
                problem: DeviationKind::Silent(None),
            };
            (*link, pending)
        });
        Self {
            pending: pending.collect(),
        }
    }

    /// Returns whether every link is back.
    pub fn observe(&mut self, sample: &Sample) -> bool {
        let readings = sample.readings();
        let is_back = |link: &PodLink, pending: &mut PendingLink| {
            readings.get(link).is_some_and(|it| pending.observe(*it))
        };
        self.pending.retain(|link, pending| !is_back(link, pending));
        self.pending.is_empty()
    }

    pub fn deviations(self) -> Vec<Deviation> {
        let to_deviation = |((pod, link), pending): (PodLink, PendingLink)| Deviation {
            pod,
            link,
            interval: pending.habit.interval,
            kind: pending.problem,
        };
        self.pending.into_iter().map(to_deviation).collect()
    }
}

impl PendingLink {
    /// Returns whether the link is back.
    fn observe(&mut self, reading: Reading) -> bool {
        let habit = self.habit;
        if !reading.is_recent(habit.interval) {
            self.steady_since = None;
            self.problem = DeviationKind::Silent(reading.since_last_poll);
            return false;
        }
        let start = *self.steady_since.get_or_insert(reading);
        if reading.time - start.time < STEADY_INTERVALS * habit.interval {
            return false;
        }
        self.steady_since = Some(reading);
        let rate = reading.polls_per_second_since(&start);
        if rate > MAX_RATE_FACTOR * habit.polls_per_second {
            self.problem = DeviationKind::TooFast(rate);
            return false;
        }
        let open = reading.connections;
        if habit.max_connections.is_some_and(|limit| open > limit) {
            self.problem = DeviationKind::Connections(open);
            return false;
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::duration_to_proto;

    const INTERVAL: Duration = Duration::from_millis(100);

    /// One pod's Munga link, `tick` intervals after `start`.
    fn sample(start: Instant, tick: u32, age_in_ticks: u32, polls: i64, open: u32) -> Sample {
        let health = v1::LinkHealth {
            link: Link::Munga.into(),
            since_last_poll: Some(duration_to_proto(age_in_ticks * INTERVAL)),
            usual_interval: Some(duration_to_proto(INTERVAL)),
            connection_count: open,
            ..Default::default()
        };
        let pod = v1::Pod {
            health: vec![health],
            polls: Some(v1::PollCounts {
                state_queries: polls,
                launcher_polls: 0,
            }),
            ..Default::default()
        };
        Sample {
            time: start + tick * INTERVAL,
            pods: vec![pod],
        }
    }

    /// Watches 20 ticks, for each of which `link` gives the last poll's age, the polls and the
    /// connections.
    fn problem(link: impl Fn(u32) -> (u32, i64, u32)) -> Option<DeviationKind> {
        let start = Instant::now();
        let mut habits = Habits::default();
        let learnt = sample(start, 10, 0, 10, 1);
        habits.learn(&sample(start, 0, 0, 0, 1), &learnt);
        habits.learn_connections(&learnt);
        let mut watch = ReturnWatch::new(&habits, &[]);
        for tick in 0..20 {
            let (age, polls, open) = link(tick);
            watch.observe(&sample(start, tick, age, polls, open));
        }
        watch.deviations().first().map(|it| it.kind)
    }

    #[test]
    fn only_steady_polls_at_the_old_rate_are_a_return() {
        assert_eq!(problem(|tick| (0, tick.into(), 2)), None);
        let after_a_backlog = problem(|tick| (tick, 30, 1));
        assert_eq!(
            after_a_backlog,
            Some(DeviationKind::Silent(Some(19 * INTERVAL)))
        );
        let slow = problem(|tick| (tick % 10, (tick / 10).into(), 1));
        assert!(matches!(slow, Some(DeviationKind::Silent(_))));
        let fast = problem(|tick| (0, (4 * tick).into(), 1));
        assert!(matches!(fast, Some(DeviationKind::TooFast(_))));
        let leaky = problem(|tick| (0, tick.into(), 3));
        assert_eq!(leaky, Some(DeviationKind::Connections(3)));
    }

    #[test]
    fn a_limit_is_rounded_up_to_two_digits() {
        let rounded = [7, 1501, 10_230].map(|it| round_up(Duration::from_millis(it)).as_millis());
        assert_eq!(rounded, [7, 1600, 11_000]);
    }
}
