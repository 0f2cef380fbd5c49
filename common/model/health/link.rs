//! What a console has done on one link of a pod.

use std::time::Duration;

use super::habit::{Habit, MIN_OVERDUE, MIN_TIMER_INTERVAL};
use super::holds::Holds;
use super::peaks::{Peak, Peaks};
use super::rate::Rate;
use super::{Conditions, Figures, MILLISECOND, NEVER, Nanos, SECOND, Worst};
use crate::api::duration_to_proto;
use crate::api::v1::{self, Link};
use crate::wire::launcher::Method;

/// A console may read a list or the volume once or twice for an operator. More often is polling.
const READS_FOR_POLLING: u32 = 3;
/// Polls that are closer than this are only counted, which keeps a flood of them cheap.
const MIN_SILENCE: Nanos = MILLISECOND;
/// A connected console that nothing has disturbed is silent after this many polls, and this long.
const FREEZE_POLLS: u64 = 5;
const MIN_FREEZE: Nanos = 2 * SECOND;
/// A console that has to time out or to reconnect gets this many polls, and this long.
const RECOVERY_POLLS: u64 = 10;
const MIN_RECOVERY: Nanos = 10 * SECOND;
/// Its pauses may have grown with the outage, so it also gets as long as that took, up to this.
const MAX_BACKOFF: Nanos = 60 * SECOND;

#[derive(Default)]
pub(super) struct LinkHealth {
    /// Silence counts only on a link that the console polls.
    is_polled: bool,
    launcher_reads: u32,
    /// When the console began to poll, or came back after it was closed.
    first_poll: Nanos,
    last_poll: Nanos,
    /// When the present silence began. It is in the future while the link is held or unreachable.
    silent_since: Nanos,
    /// Past silences, each with the time of its end.
    silences: Peaks,
    habit: Habit,
    /// The habit while the console waits for nothing. A script that polls only until a state comes
    /// has none, and may be silent for as long as it likes.
    idle_habit: Habit,
    is_game_idle: bool,
    rate: Rate,
    pub holds: Holds,
    /// A copy of `Holds::backlog_end`, for the hot path.
    backlog_end: Nanos,
    last_connect: Nanos,
    /// The last time that a connection opened or closed while the console was frozen. A console that
    /// wakes up often finds that its timeouts have passed, and reconnects before it polls.
    last_freeze_end: Option<Nanos>,
    connections: u64,
    connection_peaks: Peaks,
    /// Until this time, a close that the pod sees may be one that a link fault has hidden.
    late_closes_end: Nanos,
}

impl LinkHealth {
    /// Records a StateQuery, unless it ends a freeze and so needs an event.
    #[inline]
    pub fn try_query(&mut self, now: Nanos) -> bool {
        if self.silent_since != self.last_poll || !self.is_polled || now < self.last_poll {
            return self.try_unusual_query(now);
        }
        let interval = now - self.last_poll;
        if interval >= MIN_SILENCE {
            if !self.habit.confirm(interval) {
                return self.try_unusual_query(now);
            }
            if self.is_game_idle {
                self.idle_habit.observe(interval);
            }
            self.silences.push(now, interval);
        }
        self.silent_since = now;
        self.count_poll(now);
        true
    }

    #[cold]
    fn try_unusual_query(&mut self, now: Nanos) -> bool {
        if self.ends_freeze(now) {
            return false;
        }
        self.query(now);
        true
    }

    pub fn query(&mut self, now: Nanos) {
        if !self.is_polled {
            self.first_poll = now;
        }
        self.last_freeze_end = None;
        // The time for which a fault held the link counts too. A console under steady latency has a
        // habit, and one outage is outvoted.
        let interval = now.saturating_sub(self.last_poll);
        if self.is_polled && interval >= MIN_SILENCE {
            self.habit.observe(interval);
            if self.is_game_idle {
                self.idle_habit.observe(interval);
            }
        }
        self.end_silence(now);
        self.is_polled = true;
        self.count_poll(now);
    }

    /// `method` is `None` for one of the dialect's fixed methods.
    pub fn call(&mut self, now: Nanos, method: Option<Method>) {
        let is_read = matches!(
            method,
            Some(Method::GetInstalledApps | Method::GetLaunchedApps | Method::GetVolume)
        );
        let is_poll = is_read || method.is_some_and(Method::is_poll);
        if !self.is_polled {
            self.first_poll = now;
        }
        self.last_freeze_end = None;
        // A console may make several calls at each tick of its timer.
        let interval = self.silence(now);
        if is_poll && self.is_polled && interval >= MIN_TIMER_INTERVAL {
            self.habit.observe(interval);
            // The polls of an install end with it.
            if method != Some(Method::GetInstallProgress) {
                self.idle_habit.observe(interval);
            }
        }
        self.end_silence(now);
        self.launcher_reads = self.launcher_reads.saturating_add(is_read.into());
        self.is_polled |= method == Some(Method::Ping) || self.launcher_reads >= READS_FOR_POLLING;
        if is_poll {
            self.count_poll(now);
        }
    }

    #[inline]
    fn count_poll(&mut self, now: Nanos) {
        self.last_poll = now;
        if now >= self.backlog_end {
            self.rate.count(now);
        }
    }

    #[inline]
    pub fn end_silence(&mut self, now: Nanos) {
        let silence = self.silence(now);
        if silence >= MIN_SILENCE && self.is_polled {
            self.silences.push(now, silence);
        }
        self.silent_since = self.silent_since.max(now);
    }

    #[inline]
    fn silence(&self, now: Nanos) -> Nanos {
        now.saturating_sub(self.silent_since)
    }

    #[inline]
    fn is_overdue(&self, now: Nanos) -> bool {
        let silence = self.silence(now);
        silence > MIN_OVERDUE && self.habit.overdue_after().is_some_and(|it| silence > it)
    }

    /// How long faults or the pod have kept the console away since its last poll.
    fn outage(&self) -> Nanos {
        self.silent_since.saturating_sub(self.last_poll)
    }

    /// The time between polls of a console that polls all the time. Of two paces, it is the slower.
    pub fn steady_interval(&self) -> Option<Nanos> {
        let idle = self.idle_habit.usual()?;
        let slower = idle.max(self.habit.usual().unwrap_or(0));
        (idle >= MIN_TIMER_INTERVAL).then_some(slower)
    }

    /// Whether the silence is longer than any that a correct console has, unless it was closed.
    pub fn is_silent(&self, now: Nanos) -> bool {
        let Some(interval) = self.steady_interval() else {
            return false;
        };
        let is_connected = self.connections > 0;
        if is_connected && self.outage() == 0 && self.last_connect <= self.silent_since {
            return self.silence(now) > MIN_FREEZE.max(FREEZE_POLLS * interval);
        }
        let mut silence = self.silence(now);
        if is_connected {
            silence = silence.min(now.saturating_sub(self.last_connect));
        }
        let recovery = MIN_RECOVERY.max(RECOVERY_POLLS * interval);
        silence > recovery.max(self.outage().min(MAX_BACKOFF))
    }

    /// Whether a poll at this time ends a freeze that no event shows. A new connection is an event.
    #[inline]
    pub fn ends_freeze(&self, now: Nanos) -> bool {
        let is_on_same_connection = self.last_connect <= self.silent_since;
        (self.is_overdue(now) && is_on_same_connection) || self.has_reconnected_after_freeze(now)
    }

    pub fn has_reconnected_after_freeze(&self, now: Nanos) -> bool {
        self.last_freeze_end
            .is_some_and(|end| now.saturating_sub(end) < MIN_RECOVERY)
    }

    /// Call this before the connections change.
    fn remember_freeze(&mut self, now: Nanos) {
        if self.connections > 0 && self.is_silent(now) {
            self.last_freeze_end = Some(now);
        }
    }

    /// The present silence, and the usual time between polls.
    pub fn silence_and_usual(&self, now: Nanos) -> (Duration, Duration) {
        // An outage may have begun a new silence since the freeze.
        let freeze = self
            .last_freeze_end
            .map_or(0, |end| end.saturating_sub(self.last_poll));
        let silence = Duration::from_nanos(self.silence(now).max(freeze));
        let usual = Duration::from_nanos(self.habit.usual().unwrap_or(0));
        (silence, usual)
    }

    pub fn connect(&mut self, now: Nanos) {
        self.remember_freeze(now);
        self.last_connect = now;
        self.rate.count(now);
    }

    /// `in_use` includes the new connection.
    pub fn accepted(&mut self, now: Nanos, in_use: usize) {
        // Unless an outage has just made the console reconnect, this may well be another one.
        let is_unexplained = self.outage() == 0 || self.silence(now) > MIN_RECOVERY;
        if in_use == 1 && is_unexplained {
            self.first_poll = now;
        }
        self.connections = in_use as u64;
        self.connection_peaks.push(now, self.connections);
    }

    pub fn sync(&mut self, now: Nanos, conditions: &Conditions) {
        if conditions.has_link_fault || self.late_closes_end == NEVER {
            self.late_closes_end = if conditions.has_link_fault {
                NEVER
            } else {
                now + SECOND
            };
        }
        // The old count is recorded for a span that began while those connections were open.
        let in_use = conditions.in_use.len() as u64;
        if in_use < self.connections && now >= self.late_closes_end {
            self.connection_peaks.push(now, self.connections);
        }
        if in_use < self.connections {
            self.remember_freeze(now);
        }
        self.connections = in_use;
        self.is_game_idle = conditions.is_game_idle;

        self.holds.prune(now, conditions.faults, conditions.in_use);
        self.backlog_end = self.holds.backlog_end();
        if conditions.is_reachable {
            self.excuse_until(now, self.holds.end());
        } else {
            self.excuse_until(now, NEVER);
        }
    }

    /// A new silence begins at `end`. The parts before and after are not added up, since a console
    /// may have tried in between.
    pub fn excuse_until(&mut self, now: Nanos, end: Nanos) {
        if end > now || self.silent_since > now {
            self.end_silence(now);
            self.silent_since = end.max(now);
        }
    }

    pub fn is_polled(&self) -> bool {
        self.is_polled
    }

    pub fn status(&self, link: Link, now: Nanos) -> v1::LinkHealth {
        let to_proto = |nanos: Nanos| duration_to_proto(Duration::from_nanos(nanos));
        let most_connections = self.connection_peaks.after(0).next();
        let since = |time: Nanos| self.is_polled.then(|| to_proto(now.saturating_sub(time)));
        v1::LinkHealth {
            link: link.into(),
            since_last_poll: since(self.last_poll),
            since_first_poll: since(self.first_poll),
            usual_interval: self.habit.usual().map(to_proto),
            connection_count: self.connections as u32,
            max_connection_count: most_connections.map_or(0, |peak| peak.value as u32),
            overdue: self.is_overdue(now),
            silent: self.is_silent(now),
        }
    }

    pub fn figures(&self, link: Link, now: Nanos, start: Nanos) -> Figures {
        let ago = |peak: Peak| Duration::from_nanos(now.saturating_sub(peak.time));
        let worst_count = |peak: Peak| Worst {
            value: peak.value,
            ago: ago(peak),
        };
        let within_span = |peak: Peak| Worst {
            value: Duration::from_nanos(peak.value.min(peak.time - start)),
            ago: ago(peak),
        };
        let silences = self.silences.after(start).map(within_span);
        let present_silence = if self.is_polled { self.silence(now) } else { 0 };
        Figures {
            link,
            present_silence: Duration::from_nanos(present_silence),
            past_silence: silences.max_by_key(|silence| silence.value),
            connections: self.connection_peaks.after(start).next().map(worst_count),
            rate: self.rate.highest_after(start).map(worst_count),
        }
    }
}
