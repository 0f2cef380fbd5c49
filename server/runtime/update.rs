//! Carries out one update of a pod: fires its timers, applies its effects, and publishes its
//! events.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use tokio::task::AbortHandle;

use super::instance::State;
use super::jobs::JobKind;
use super::net::output::{self, Frame};
use super::{Instance, links, peers, site};
use crate::api::v1::{EventKind, Link, NoticeEvent, event::Detail};
use crate::model::{Effect, Event, Outgoing, Pod, Port, Refusal, Sent, describe};
use crate::server::journal::Entry;
use crate::util::text::printable;
use crate::wire::munga::Message;

/// Timers can start each other for ever, as in a loop of crashes. If more than this are due, the
/// pod's clock loses the rest of the time, and its timers pause.
const MAX_TIMERS_DUE: usize = 32;
const OVERRUN_PAUSE: Duration = Duration::from_millis(100);
const PORT_RETRY: Duration = Duration::from_millis(250);
const MARKER_DELAY: Duration = Duration::from_secs(1);

pub struct Update<'a> {
    pub pod: &'a mut Pod,
    pub(super) state: &'a mut State,
    pub(super) instance: &'a Arc<Instance>,
    pub(super) real_time: Instant,
    wall: SystemTime,
    /// The pods that wait for this pod. They are notified once this pod's lock is free.
    waiters: Vec<Arc<Instance>>,
    /// The bytes of a StateResponse that this update has made, for those who watch polls.
    pub(super) last_response: Vec<u8>,
    /// Set if more timers were due than one update may fire.
    overrun: bool,
}

/// The one sleeping task behind all of a pod's timers.
pub(super) struct TimerTask {
    at: Instant,
    task: AbortHandle,
}

impl Drop for TimerTask {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl<'a> Update<'a> {
    pub(super) fn begin(
        instance: &'a Arc<Instance>,
        pod: &'a mut Pod,
        state: &'a mut State,
    ) -> Self {
        let real_time = Instant::now();
        let wall = SystemTime::now();
        pod.set_time(real_time, wall);
        let mut update = Self {
            pod,
            state,
            instance,
            real_time,
            wall,
            waiters: Vec::new(),
            last_response: Vec::new(),
            overrun: false,
        };
        update.catch_up();
        update
    }

    /// Ends the update: schedules the timers and publishes the events. Returns the pods that wait
    /// for this one, if it has joined or left a mission.
    pub(super) fn finish(mut self) -> Vec<Arc<Instance>> {
        self.catch_up();
        self.schedule_timers();
        self.share_link_faults();
        self.pod.sync_health();
        self.publish();
        self.waiters
    }

    /// Carries out the effects so far, and those that their results bring. It fails only after a
    /// command that starts the game, if the game's port is taken.
    pub(super) fn apply_effects(&mut self) -> Result<(), Refusal> {
        let mut result = Ok(());
        let mut frames = Vec::new();
        while let Some(effect) = self.next_effect() {
            result = result.and(self.apply(effect, &mut frames));
        }
        self.waiters
            .extend(peers::report_presence(self.instance, self.pod, self.state));
        // Frames are sent last, because another effect may close their connection.
        output::send_frames(self, frames);
        result
    }

    fn next_effect(&mut self) -> Option<Effect> {
        self.pod.context.next_effect().or_else(|| {
            peers::sync_waiting(self);
            self.pod.context.next_effect()
        })
    }

    fn apply(&mut self, effect: Effect, frames: &mut Vec<Frame>) -> Result<(), Refusal> {
        let instance = self.instance;
        let state = &mut *self.state;
        match effect {
            Effect::Open(port) => return self.open(port),
            Effect::Close(port) => {
                if port == Port::Datagrams {
                    state.datagram_queue = None;
                    state.jobs.cancel(JobKind::Provisioning);
                }
                state.ports.close(port);
            }
            Effect::RetryPorts => self.retry_ports_later(),
            Effect::Send(outgoing) => {
                let connection = state.connection(outgoing.connection);
                if let Some(relay) = connection.and_then(|it| it.relay.as_ref()) {
                    relay.send(outgoing);
                    self.confirm_sent(&outgoing, &[]);
                    return Ok(());
                }
                let mut bytes = Vec::new();
                links::munga::encode(instance, state, &outgoing, &mut bytes);
                if let Message::StateResponse(_) = outgoing.message {
                    self.last_response.clone_from(&bytes);
                }
                frames.push((outgoing, bytes));
            }
            Effect::Disconnect(id) => state.connections.retain(|each| each.id != id),
            Effect::Broadcast(beacon) => links::datagrams::send_beacon(self, &beacon),
            Effect::Launch(id, app) => drop(site::start_app(self, id, app)),
            Effect::Kill(id) => state.jobs.cancel(JobKind::Process(id)),
            Effect::CancelJobs => {
                state.jobs.cancel_all();
                // The remaining connections are those that the model has forgotten, and that still
                // had a reply to send.
                state.connections.clear();
            }
        }
        Ok(())
    }

    pub(super) fn confirm_sent(&mut self, outgoing: &Outgoing, bytes: &[u8]) {
        if let Message::StateResponse(_) = outgoing.message {
            *self.instance.last_answer.lock() = Some(self.real_time);
        }
        self.pod.context.confirm_sent(outgoing, bytes);
    }

    pub(super) fn record_delayed_send(&mut self, sent: Sent) {
        if let Sent::Report(..) = sent {
            *self.instance.last_answer.lock() = Some(self.real_time);
        }
        self.pod.context.record_delayed_send(sent);
    }

    fn open(&mut self, port: Port) -> Result<(), Refusal> {
        let is_for_provisioning = matches!(port, Port::Datagrams | Port::Exchange);
        if is_for_provisioning && self.instance.shared.config.adapter_owns_provisioning {
            if port == Port::Datagrams {
                links::adapted::own_sockets::start(self);
            }
            self.pod.port_opened(port);
            return Ok(());
        }
        // Windows will not bind a port while connections to its last socket linger.
        self.state.connections.retain(|each| {
            Some(each.link) != port.link()
                || each.keep_open
                || self.pod.connections.is_open(each.id)
        });
        match self.state.ports.open(self.instance, port) {
            Ok(()) => self.pod.port_opened(port),
            Err(error) => self.pod.port_failed(port, error)?,
        }
        Ok(())
    }

    /// Fires the timers that are due at the pod's present time.
    pub(super) fn catch_up(&mut self) {
        self.run_timers(self.pod.context.now(), MAX_TIMERS_DUE);
    }

    /// Fires the timers that are due by `until`. Returns false if it stops at `max` timers, and
    /// then the clock reads the time of the last timer fired.
    pub(super) fn run_timers(&mut self, until: Duration, max: usize) -> bool {
        for fired in 0..=max {
            // Commands check this result themselves, and a start by a timer retries by itself.
            let _ = self.apply_effects();
            if fired < max && !self.pod.fire_next_timer(until) {
                return true;
            }
        }
        self.pod.clock.set_to_timer_time(&self.pod.context);
        self.overrun = true;
        false
    }

    /// Schedules a task for the next timer. Waking early does no harm, so an existing task is
    /// replaced only by an earlier one.
    fn schedule_timers(&mut self) {
        let Some(mut at) = self.pod.next_wake(self.real_time) else {
            self.state.timer = None;
            return;
        };
        if self.overrun {
            at = at.max(self.real_time + OVERRUN_PAUSE);
        }
        if self.state.timer.as_ref().is_none_or(|timer| at < timer.at) {
            let task = self.update_at(at, |it| it.state.timer = None);
            self.state.timer = Some(TimerTask { at, task });
        }
    }

    fn retry_ports_later(&mut self) {
        if !std::mem::replace(&mut self.state.retrying_ports, true) {
            self.update_at(self.real_time + PORT_RETRY, |it| {
                it.state.retrying_ports = false;
                it.pod.ports.retry(&mut it.pod.context);
            });
        }
    }

    /// Makes another update at a real time, unless the pod is gone by then.
    fn update_at(&self, at: Instant, change: fn(&mut Update)) -> AbortHandle {
        let instance = Arc::downgrade(self.instance);
        let task = tokio::spawn(async move {
            tokio::time::sleep_until(at.into()).await;
            instance.upgrade().map(|instance| instance.update(change))
        });
        task.abort_handle()
    }

    /// Copies whether there are link faults to a flag that connections read without the pod's lock,
    /// and ends their pauses for faults that were removed.
    fn share_link_faults(&self) {
        let faults = self.pod.context.faults();
        let flag = &self.instance.has_link_faults;
        if flag.swap(faults.has_link_faults(), Ordering::AcqRel) {
            for connection in &self.state.connections {
                let progress = &mut connection.socket.lock().progress;
                progress.resume_unless(|id| faults.has(id));
            }
        }
    }

    pub(super) fn publish(&mut self) {
        self.publish_events();
        self.state.contact.update(self.pod, self.state.last_event);
    }

    fn publish_events(&mut self) {
        let (events, left_out) = self.pod.context.take_events();
        if self.state.removed || (events.is_empty() && left_out.is_empty()) {
            return;
        }
        let had_gap = self.state.throttle.has_gap();
        for kind in left_out {
            self.state.throttle.leave_out(kind, self.real_time);
        }
        self.append(events);
        if !had_gap && self.state.throttle.has_gap() {
            self.mark_gap_soon();
        }
    }

    /// Records that bytes of a console may never have reached the pod.
    pub(super) fn lose_input(&mut self, link: Link, cause: String) {
        let kind = match link {
            Link::Launcher => EventKind::Call,
            Link::Provisioning => EventKind::Provisioning,
            _ => EventKind::Frame,
        };
        if !self.state.throttle.has_gap() {
            self.mark_gap_soon();
        }
        self.state.throttle.lose_input(kind, cause);
    }

    /// Has the markers of left-out events written after `MARKER_DELAY`, or before the next API
    /// call.
    fn mark_gap_soon(&self) {
        let key = Arc::as_ptr(self.instance).addr();
        let instance = Arc::downgrade(self.instance);
        self.instance.shared.gaps.lock().insert(key, instance);
        self.update_at(self.real_time + MARKER_DELAY, |it| it.mark_gap());
    }

    /// Returns a timestamp that is after those of the events so far, and before later ones.
    pub(super) fn take_time(&mut self) -> SystemTime {
        const STEP: Duration = Duration::from_micros(1);
        self.publish();
        self.wall += 2 * STEP;
        self.wall - STEP
    }

    /// Publishes, and then writes markers for the events that were left out so far.
    pub(super) fn mark_gap(&mut self) {
        self.publish();
        let markers = self.state.throttle.take_markers();
        let cx = &self.pod.context;
        let event = |marker| Event::new(Detail::LeftOut(marker), cx.now(), cx.facts());
        if !self.state.removed {
            self.append(markers.into_iter().map(event).collect());
        }
        let key = Arc::as_ptr(self.instance).addr();
        self.instance.shared.gaps.lock().remove(&key);
    }

    fn append(&mut self, events: Vec<Event>) {
        let mut entries = Vec::with_capacity(events.len());
        for mut event in events {
            if matches!(&event.detail, Detail::Notice(it) if it.frozen_link() != Link::Unspecified)
                && self.instance.shared.pauses.has_just_resumed()
            {
                let text = "the server was paused, so the console's polls had to wait".to_owned();
                event.detail = Detail::Notice(NoticeEvent {
                    text,
                    ..Default::default()
                });
            }
            if let Detail::Egg(egg) = &mut event.detail {
                peers::identify_pilots(self, &mut egg.pilots);
            }
            let before = self.state.facts.replace(event.facts).unwrap_or(event.facts);
            let mut entry = Entry::new(self.instance.number(), self.wall, before, event);
            entry.uptime = self.real_time - self.instance.shared.journal.started;
            if matches!(&entry.detail, Detail::Egg(egg) if egg.summary.is_some())
                && let Some(egg) = self.pod.game.eggs.last()
            {
                entry.egg = self.instance.shared.eggs.lock().keep(egg);
            }
            entry.is_left_out = !self.state.throttle.admits(&entry, self.real_time);
            if !entry.is_left_out {
                log(&entry);
            }
            entries.push(entry);
        }
        if !entries.is_empty()
            && let Some(last) = self.instance.shared.journal.append(entries)
        {
            self.state.last_event = last;
        }
    }
}

fn log(entry: &Entry) {
    let pod = entry.pod;
    match &entry.detail {
        Detail::Notice(notice) if notice.warning => {
            tracing::warn!(pod, "{}", printable(&notice.text));
        }
        detail => tracing::debug!(pod, "{}", describe::event(detail)),
    }
}
