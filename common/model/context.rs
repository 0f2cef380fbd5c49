//! The context that the parts of a pod share: the time, the settings, timers and faults, and the
//! queues of effects and events.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::faults::{Cue, Faults};
use super::health::Health;
use super::launcher::LaunchId;
use super::timers::{Timer, Timers};
use super::{Config, ConnectionId, Event, PodSpec, Port, Settings, StatusFacts, frame_event};
use crate::api::v1::{self, Direction, EventKind, InstallPhase, Power, event::Detail};
use crate::wire::app::App;
use crate::wire::munga::{Message, Stamp, StateReport};
use crate::wire::provisioning::Beacon;

/// Work for the caller, to be done in order and before the events are published.
#[derive(Debug)]
pub enum Effect {
    /// Bind the port, and answer with `Pod::port_opened` or `Pod::port_failed`.
    Open(Port),
    Close(Port),
    /// Call `Ports::retry` after a moment of real time.
    RetryPorts,
    /// Encode and write the message, and answer with `confirm_sent` or `retract_sent`.
    Send(Outgoing),
    Disconnect(ConnectionId),
    Broadcast(Beacon),
    /// Start a real process, and answer with `Apps::started` or `Apps::failed_to_start`.
    Launch(LaunchId, App),
    /// Kill the process of this launch, or cancel its start.
    Kill(LaunchId),
    /// End every install and process.
    CancelJobs,
}

/// A Munga message from the pod, with the host id and the time that its header may need.
#[derive(Clone, Copy, Debug)]
pub struct Outgoing {
    pub connection: ConnectionId,
    pub message: Message<'static>,
    pub(super) host_id: u32,
    pub(super) time: Duration,
}

/// What to record in the journal once a message's last byte has been written.
#[derive(Clone, Debug, PartialEq)]
pub enum Sent {
    Frame(v1::FrameEvent),
    Report(ConnectionId, StateReport),
}

/// An answer that the console may not have read yet.
#[derive(Clone, Copy)]
enum UnreadAnswer {
    SentOn(ConnectionId),
    /// The console has asked on another connection, and has been answered there too.
    Repeated,
}

pub struct Context {
    pub(super) config: Arc<Config>,
    pub(super) spec: Arc<PodSpec>,
    pub(super) settings: Settings,
    pub(super) timers: Timers,
    pub(super) faults: Faults,
    pub health: Health,
    /// Each part of the pod updates the facts that concern it, and each event gets a copy of them
    /// all.
    pub(super) facts: StatusFacts,
    /// The pod's time. While timers catch up, it is that of the timer that fires.
    pub(super) now: Duration,
    pub(super) wall: SystemTime,
    /// When the power, the game or its state last changed.
    pub(super) state_time: SystemTime,
    /// The last StateResponse that was sent in the present state. Only a report that differs from
    /// it gets an event.
    pub(super) last_sent_report: Option<StateReport>,
    /// This is set from a new answer until the console asks again. It is a cell, so that a query
    /// only reads the pod.
    unread_answer: Cell<Option<UnreadAnswer>>,
    effects: VecDeque<Effect>,
    pub(super) events: Vec<Event>,
    /// The kinds of the events that were skipped because they were too costly to make.
    pub(super) left_out: Vec<EventKind>,
}

impl Context {
    pub(super) fn new(config: Arc<Config>, spec: Arc<PodSpec>, provisioned: bool) -> Self {
        Self {
            settings: spec.settings.clone(),
            config,
            spec,
            timers: Timers::default(),
            faults: Faults::default(),
            health: Health::default(),
            facts: StatusFacts {
                power: Power::Off,
                state: None,
                console_connected: false,
                egg_kept: false,
                provisioned,
                install_phase: InstallPhase::Unspecified,
                volume: super::launcher::DEFAULT_VOLUME as f32,
            },
            now: Duration::ZERO,
            wall: SystemTime::UNIX_EPOCH,
            state_time: SystemTime::UNIX_EPOCH,
            last_sent_report: None,
            unread_answer: Cell::new(None),
            effects: VecDeque::new(),
            events: Vec::new(),
            left_out: Vec::new(),
        }
    }

    pub fn spec(&self) -> &PodSpec {
        &self.spec
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn faults(&self) -> &Faults {
        &self.faults
    }

    pub fn facts(&self) -> StatusFacts {
        self.facts
    }

    /// The pod's time at the present input, or at the last one. `Clock::read` is for between inputs.
    pub fn now(&self) -> Duration {
        self.now
    }

    pub fn next_effect(&mut self) -> Option<Effect> {
        let next = self.effects.pop_front();
        if next.is_none() {
            // The empty queue is freed, or thousands of idle pods would each keep a buffer.
            self.effects.shrink_to_fit();
        }
        next
    }

    /// The events so far, and the kind of each one that was left out.
    pub fn take_events(&mut self) -> (Vec<Event>, Vec<EventKind>) {
        let events = std::mem::take(&mut self.events);
        (events, std::mem::take(&mut self.left_out))
    }

    /// Runs `act` on the pod's faults, and emits an event for each fault that it adds, removes or
    /// fires.
    pub fn with_faults<T>(&mut self, act: impl FnOnce(&mut Faults) -> T) -> T {
        self.faults.set_state(self.facts.state);
        let result = act(&mut self.faults);
        for event in self.faults.take_events() {
            self.emit(Detail::Fault(event));
        }
        result
    }

    /// Arms the faults that wait for this cue. Call it before the pod acts, so that they can apply.
    pub(super) fn cue(&mut self, cue: Cue) {
        let waits = |id| self.timers.any(|timer| timer == Timer::Fault(id));
        self.faults.set_state(self.facts.state);
        for (id, delay) in self.faults.cue(cue, waits) {
            self.start_timer(Timer::Fault(id), delay);
        }
    }

    /// Notes a StateQuery that the console can have sent after the last answer left. Returns true if
    /// it is the first to show that the console has read that answer. A query on another connection
    /// does not show it yet, since the answer may have been lost with its own.
    pub fn confirms_last_answer(&self, from: ConnectionId) -> bool {
        let Some(unread) = self.unread_answer.get() else {
            return false;
        };
        let is_elsewhere = matches!(unread, UnreadAnswer::SentOn(own) if own != from);
        self.unread_answer
            .set(is_elsewhere.then_some(UnreadAnswer::Repeated));
        !is_elsewhere
    }

    pub fn note(&mut self, text: String) {
        self.emit(Detail::Notice(v1::NoticeEvent {
            text,
            ..Default::default()
        }));
    }

    pub fn warn(&mut self, text: String) {
        self.emit(Detail::Notice(v1::NoticeEvent {
            text,
            warning: true,
            ..Default::default()
        }));
    }

    /// Records that the message was written at once, as these bytes.
    pub fn confirm_sent(&mut self, sent: &Outgoing, bytes: &[u8]) {
        if let Message::StateResponse(report) = sent.message {
            self.record_delayed_send(Sent::Report(sent.connection, report));
        } else if let Some(index) = self.placeholder_index(sent) {
            self.events[index].detail = Detail::Frame(sent.event(bytes));
        }
    }

    /// Withdraws the event of a message that cannot be written yet. Pass the result to
    /// `record_delayed_send` once the message is written.
    pub fn retract_sent(&mut self, sent: &Outgoing, bytes: &[u8]) -> Option<Sent> {
        if let Message::StateResponse(report) = sent.message {
            return Some(Sent::Report(sent.connection, report));
        }
        let index = self.placeholder_index(sent)?;
        self.events.remove(index);
        Some(Sent::Frame(sent.event(bytes)))
    }

    pub fn record_delayed_send(&mut self, sent: Sent) {
        match sent {
            Sent::Frame(frame) => self.emit(Detail::Frame(frame)),
            Sent::Report(connection, report)
                if self.last_sent_report.replace(report) != Some(report) =>
            {
                self.unread_answer
                    .set(Some(UnreadAnswer::SentOn(connection)));
                self.emit(Detail::Report(v1::ReportEvent {
                    connection,
                    state: report.state.into(),
                    game: report.game.map_or(0, i32::from),
                }));
            }
            Sent::Report(..) => {}
        }
    }

    fn placeholder_index(&self, sent: &Outgoing) -> Option<usize> {
        let placeholder = Detail::Frame(sent.event(&[]));
        self.events.iter().position(|it| it.detail == placeholder)
    }

    pub(super) fn outgoing(&self, connection: ConnectionId, message: Message<'static>) -> Outgoing {
        Outgoing {
            connection,
            message,
            host_id: self.settings.host_id,
            time: self.now,
        }
    }

    /// Queues a message, and emits a placeholder event so that the order of events is right.
    /// `confirm_sent` fills in the bytes.
    pub(super) fn send_logged(&mut self, connection: ConnectionId, message: Message<'static>) {
        let outgoing = self.outgoing(connection, message);
        self.emit(Detail::Frame(outgoing.event(&[])));
        self.effect(Effect::Send(outgoing));
    }

    pub(super) fn effect(&mut self, effect: Effect) {
        self.effects.push_back(effect);
    }

    pub(super) fn start_timer(&mut self, timer: Timer, delay: Duration) {
        self.timers.start(timer, self.now + delay);
    }

    pub(super) fn emit(&mut self, detail: Detail) {
        if let Detail::Power(_) | Detail::Game(_) | Detail::State(_) = detail {
            self.state_time = self.wall;
        }
        self.events.push(Event::new(detail, self.now, self.facts));
    }
}

impl Outgoing {
    /// `counter` is the number of frames that the connection has sent before.
    pub fn stamp(&self, counter: u32) -> Stamp {
        Stamp {
            host_id: self.host_id,
            // A millisecond counter on the wire wraps.
            millis: self.time.as_millis() as u32,
            counter,
        }
    }

    fn event(&self, bytes: &[u8]) -> v1::FrameEvent {
        let kind = Some(self.message.kind());
        frame_event(self.connection, Direction::FromPod, kind, bytes)
    }
}
