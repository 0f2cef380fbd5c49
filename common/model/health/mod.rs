//! The console's health, as one pod sees it: its silences, its connections and its rate of polls.
//!
//! A console lives in real time, whatever the pod's clock does. So every time here is the pod's
//! *age*: the real time since it was made.

mod habit;
mod holds;
mod link;
mod peaks;
mod rate;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::time::Duration;

use link::LinkHealth;

use super::{ConnectionId, Refusal};
use crate::api::Reason;
use crate::api::v1::{self, Link};
use crate::util::format;
use crate::wire::launcher::Method;

/// An age or a length of time. It is a plain number, because each StateQuery computes with it.
type Nanos = u64;
const MILLISECOND: Nanos = 1_000_000;
const SECOND: Nanos = 1000 * MILLISECOND;
const NEVER: Nanos = Nanos::MAX;

/// The links that have connections. A console polls only the first two.
pub const LINKS: [Link; 3] = [Link::Munga, Link::Launcher, Link::Provisioning];

/// What the rest of the pod knows about a link.
pub(super) struct Conditions<'a> {
    pub is_reachable: bool,
    pub has_link_fault: bool,
    /// The game waits for an egg.
    pub is_game_idle: bool,
    /// The ids of all the pod's faults.
    pub faults: &'a [u32],
    /// The link's connections that the console is not known to have closed.
    pub in_use: &'a [ConnectionId],
}

/// The worst value of a span, and how long ago it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Worst<T> {
    pub value: T,
    pub ago: Duration,
}

/// One link's figures for a span that ends now.
#[derive(Debug)]
pub struct Figures {
    pub link: Link,
    /// This is the whole silence, even if it began before the span.
    pub present_silence: Duration,
    /// Only the part of a silence that is within the span counts.
    pub past_silence: Option<Worst<Duration>>,
    /// Connections that were open all through the span may be missing from this.
    pub connections: Option<Worst<u64>>,
    pub rate: Option<Worst<u64>>,
}

#[derive(Default)]
pub struct Health {
    /// The pod's age at the present input.
    now: Nanos,
    /// A link has an entry from its first connect on, so an idle pod stays small. The `RefCell` is
    /// there because a query is answered without mutable access.
    links: [Option<Box<RefCell<LinkHealth>>>; LINKS.len()],
}

impl Health {
    pub(super) fn set_age(&mut self, age: Duration) {
        self.now = nanos(age);
    }

    pub(super) fn restore(&mut self) {
        self.links = Default::default();
    }

    /// Records a StateQuery on the hot path. Returns false, and records nothing, if the query needs
    /// an event and so must go to `query`.
    #[inline]
    pub(super) fn try_query(&self, age: Duration) -> bool {
        let Some(munga) = self.get(Link::Munga) else {
            return false;
        };
        munga.borrow_mut().try_query(nanos(age))
    }

    /// Records a StateQuery. Returns a notice if it ends a freeze.
    pub(super) fn query(&mut self) -> Option<v1::NoticeEvent> {
        let now = self.now;
        let munga = self.entry(Link::Munga);
        let notice = freeze_notice(munga, Link::Munga, now);
        munga.holds.unanswered = None;
        munga.query(now);
        notice
    }

    /// Records a call to the launcher. Returns a notice if it ends a freeze.
    pub(super) fn call(&mut self, method: Option<Method>) -> Option<v1::NoticeEvent> {
        let now = self.now;
        let launcher = self.entry(Link::Launcher);
        let notice = freeze_notice(launcher, Link::Launcher, now);
        launcher.holds.unanswered = None;
        launcher.call(now, method);
        notice
    }

    /// Records a connect, whatever then becomes of it.
    pub(super) fn connect(&mut self, link: Link) {
        let now = self.now;
        self.entry(link).connect(now);
    }

    /// `in_use` is the number of the link's connections, with the new one.
    pub(super) fn accepted(&mut self, link: Link, in_use: usize) {
        let now = self.now;
        self.entry(link).accepted(now, in_use);
    }

    /// Ends the silence, because the console tried and was turned away through no fault of its own.
    pub(super) fn turned_away(&mut self, link: Link) {
        let now = self.now;
        self.entry(link).end_silence(now);
    }

    /// A fault holds a connection's bytes for this long, or else until it is removed.
    pub fn hold(
        &mut self,
        link: Link,
        connection: ConnectionId,
        fault: u32,
        time: Option<Duration>,
    ) {
        let now = self.now;
        let end = time.map_or(NEVER, |time| {
            now.saturating_add(time.as_nanos().try_into().unwrap_or(NEVER))
        });
        self.entry(link).holds.add_wait(now, fault, connection, end);
    }

    /// A fault has taken away an answer. The console may wait for it until it polls again, the
    /// connection closes, or the pod's faults are removed.
    pub fn withhold_answer(&mut self, link: Link, connection: ConnectionId) {
        let now = self.now;
        let health = self.entry(link);
        health.holds.unanswered = Some(connection);
        health.excuse_until(now, NEVER);
    }

    /// The launcher has begun or ended a call that may take long. A console may wait for its reply.
    pub fn set_call_in_progress(&mut self, connection: ConnectionId, is_in_progress: bool) {
        let calls = &mut self.entry(Link::Launcher).holds.calls_in_progress;
        calls.retain(|own| *own != connection);
        if is_in_progress {
            calls.push(connection);
        }
    }

    /// An answer that was withheld has been sent after all.
    pub(super) fn release_answer(&mut self, link: Link) {
        self.entry(link).holds.unanswered = None;
    }

    /// Whether a console has connected to the link since the last restore.
    pub(super) fn has_seen(&self, link: Link) -> bool {
        self.get(link).is_some()
    }

    pub(super) fn sync(&mut self, link: Link, conditions: &Conditions) {
        let now = self.now;
        self.entry(link).sync(now, conditions);
    }

    /// Whether a console has polled the pod since the last restore.
    pub fn has_polls(&self) -> bool {
        let mut links = self.links.iter().flatten();
        links.any(|link| link.borrow().is_polled())
    }

    /// Whether a console has connected to any link since the last restore.
    pub fn has_seen_console(&self) -> bool {
        self.links.iter().any(Option::is_some)
    }

    /// The time between StateQuery polls, if the console makes them all the time.
    pub fn steady_query_interval(&self) -> Option<Duration> {
        let interval = self.get(Link::Munga)?.borrow().steady_interval()?;
        Some(Duration::from_nanos(interval))
    }

    pub(super) fn status(&self, age: Duration) -> Vec<v1::LinkHealth> {
        let status = |link: Link| Some(self.get(link)?.borrow().status(link, nanos(age)));
        let polled_links = [Link::Munga, Link::Launcher];
        polled_links.into_iter().filter_map(status).collect()
    }

    /// The figures of each link that a console has connected to, for the span between two ages.
    pub(super) fn figures(&self, start: Duration, age: Duration) -> Vec<Figures> {
        let figures = |link: Link| {
            let health = self.get(link)?.borrow();
            Some(health.figures(link, nanos(age), nanos(start)))
        };
        LINKS.into_iter().filter_map(figures).collect()
    }

    #[inline]
    fn get(&self, link: Link) -> Option<&RefCell<LinkHealth>> {
        self.links[index(link)].as_deref()
    }

    fn entry(&mut self, link: Link) -> &mut LinkHealth {
        self.links[index(link)].get_or_insert_default().get_mut()
    }
}

#[inline]
fn index(link: Link) -> usize {
    match link {
        Link::Munga => 0,
        Link::Launcher => 1,
        _ => 2,
    }
}

/// An age fits for 584 years.
#[inline]
fn nanos(age: Duration) -> Nanos {
    age.as_nanos() as Nanos
}

/// The link's name within a sentence.
pub fn link_name(link: Link) -> &'static str {
    ["Munga", "launcher", "provisioning"][index(link)]
}

fn freeze_notice(health: &LinkHealth, link: Link, now: Nanos) -> Option<v1::NoticeEvent> {
    if !health.ends_freeze(now) {
        return None;
    }
    let (silence, usual) = health.silence_and_usual(now);
    let text = format!(
        "the console is back after {} of silence on the {} link, which it usually polls every {}",
        format::duration(silence),
        link_name(link),
        format::duration(usual)
    );
    let frozen_link = if health.is_silent(now) || health.has_reconnected_after_freeze(now) {
        link
    } else {
        Link::Unspecified
    };
    Some(v1::NoticeEvent {
        text,
        warning: false,
        frozen_link: frozen_link.into(),
    })
}

/// Why the check of the time between polls cannot pass.
pub fn missing_polls(has_polls: bool) -> Option<Refusal> {
    let message = "expected steady polls, but no console has polled any of the selected pods";
    (!has_polls).then(|| Refusal::new(Reason::ExpectationFailed, message))
}
