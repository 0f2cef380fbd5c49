//! One change of a pod, from taking its lock to publishing its events.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use tokio::task::AbortHandle;

use super::{Host, Inner};
use crate::server::journal::Entry;
use crate::server::pod::{Effect, Happening, Step, describe};
use crate::wire::api::v1::event::Detail;
use crate::wire::text::printable;

/// Bounds a turn whose timers start each other for ever, as in a loop of crashes.
pub(super) const MOST_TIMERS: usize = 1000;
const PORT_RETRY: Duration = Duration::from_millis(250);
const MARKER_DELAY: Duration = Duration::from_secs(1);

pub(super) struct Turn<'a> {
    pub host: &'a Arc<Host>,
    pub inner: &'a mut Inner,
    pub step: Step,
    /// Pods that wait for this one, to be told once its lock is free.
    pub to_wake: Vec<Arc<Host>>,
}

/// The one sleeping task behind all of a pod's timers.
pub(super) struct Alarm {
    at: Instant,
    task: AbortHandle,
}

impl Host {
    pub(super) fn turn<T>(self: &Arc<Self>, act: impl FnOnce(&mut Turn) -> T) -> T {
        let _runtime = self.shared.runtime.enter();
        let mut inner = self.inner.lock();
        let real = Instant::now();
        let mut turn = Turn {
            host: self,
            step: Step::new(inner.pod.time(real), real, SystemTime::now()),
            inner: &mut inner,
            to_wake: Vec::new(),
        };
        turn.run_timers(turn.step.now);
        let result = act(&mut turn);
        turn.run_timers(turn.step.now);
        turn.set_alarm();
        let has_link_faults = turn.inner.pod.has_link_faults();
        self.has_link_faults
            .store(has_link_faults, Ordering::Release);
        turn.publish();
        let to_wake = turn.to_wake;
        drop(inner);
        self.changed.notify_waiters();
        to_wake.iter().for_each(Self::look_around);
        result
    }

    /// A turn in which the pod only sees what others have done.
    fn look_around(self: &Arc<Self>) {
        self.turn(|_| ());
    }

    /// Takes a turn after some real time, unless the pod is gone by then.
    fn turn_at(self: &Arc<Self>, at: Instant, act: fn(&mut Turn)) -> AbortHandle {
        let host = Arc::downgrade(self);
        let task = tokio::spawn(async move {
            tokio::time::sleep_until(at.into()).await;
            host.upgrade().map(|host| host.turn(act))
        });
        task.abort_handle()
    }
}

impl Turn<'_> {
    /// Carries out the effects so far, and those that their results bring.
    pub fn settle(&mut self) {
        loop {
            while let Some(effect) = self.step.effects.pop_front() {
                self.perform(effect);
            }
            self.meet_peers();
            if self.step.effects.is_empty() {
                return self.post_presence();
            }
        }
    }

    /// Fires the timers that are due by `until`. False if there were too many.
    pub fn run_timers(&mut self, until: Duration) -> bool {
        self.settle();
        let all_fired = (0..MOST_TIMERS).any(|_| {
            let fired = self.inner.pod.fire_next_timer(&mut self.step, until);
            if fired {
                self.settle();
            }
            !fired
        });
        self.step.now = until;
        all_fired
    }

    fn perform(&mut self, effect: Effect) {
        match effect {
            Effect::Open(port) => {
                let result = self.inner.ports.open(self.host, port);
                self.inner.pod.port_opened(&mut self.step, port, result);
            }
            Effect::Close(port) => self.inner.ports.close(port),
            Effect::RetryPorts => self.retry_ports_later(),
            Effect::Send(id, bytes) => {
                if let Some(connection) = self.inner.connections.iter().find(|each| each.id == id) {
                    connection.post(&bytes);
                }
            }
            Effect::Disconnect(id) => self.inner.connections.retain(|each| each.id != id),
            Effect::Beacon(bytes) => {
                if let Err(cause) = self.inner.ports.send_beacon(self.host, &bytes) {
                    self.inner.pod.warn(&mut self.step, cause);
                }
            }
            Effect::Launch(ticket, app) => drop(self.start_app(ticket, app)),
            Effect::Kill(ticket) => self.inner.jobs.cancel_launch(ticket),
            Effect::CancelJobs => {
                self.inner.jobs.cancel_all();
                // The model has let go of those that only owe a last reply.
                self.inner.connections.clear();
            }
        }
    }

    fn retry_ports_later(&mut self) {
        if !std::mem::replace(&mut self.inner.retry_pending, true) {
            self.host.turn_at(self.step.real + PORT_RETRY, |turn| {
                turn.inner.retry_pending = false;
                turn.inner.pod.retry_ports(&mut turn.step);
            });
        }
    }

    /// An alarm that rings early does no harm, so one is replaced only by an earlier one.
    fn set_alarm(&mut self) {
        let Some(at) = self.inner.pod.next_wake(self.step.real) else {
            return self.inner.alarm = None;
        };
        if self.inner.alarm.as_ref().is_none_or(|alarm| at < alarm.at) {
            let task = self.host.turn_at(at, |turn| turn.inner.alarm = None);
            self.inner.alarm = Some(Alarm { at, task });
        }
    }

    /// Puts markers for the events left out so far into the journal.
    pub fn mark_left_out(&mut self) {
        for marker in self.inner.throttle.take_markers() {
            self.inner.pod.emit(&mut self.step, Detail::LeftOut(marker));
        }
    }

    pub fn publish(&mut self) {
        if self.step.events.is_empty() || self.inner.removed {
            return;
        }
        let had_gap = self.inner.throttle.has_gap();
        let mut entries = Vec::with_capacity(self.step.events.len());
        for happening in std::mem::take(&mut self.step.events) {
            let before = std::mem::replace(&mut self.inner.facts, happening.facts.clone());
            if self
                .inner
                .throttle
                .admits(&happening.detail, self.step.real)
            {
                log(self.host.number(), &happening);
                entries.push(Entry::new(
                    self.host.number(),
                    self.step.wall,
                    before,
                    happening,
                ));
            }
        }
        if !entries.is_empty() {
            self.inner.last_event = self.host.shared.journal.append(entries);
        }
        if !had_gap && self.inner.throttle.has_gap() {
            let at = self.step.real + MARKER_DELAY;
            self.host.turn_at(at, |turn| turn.mark_left_out());
        }
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn log(pod: u32, happening: &Happening) {
    match &happening.detail {
        Detail::Notice(notice) if notice.warning => {
            tracing::warn!(pod, "{}", printable(&notice.message));
        }
        detail => tracing::debug!(pod, "{}", describe::event(detail)),
    }
}
