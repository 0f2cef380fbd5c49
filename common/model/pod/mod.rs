//! A pod coordinates its parts. An input that concerns one part goes straight to that part, with the
//! pod's context; one that concerns several is a method here.

mod health;
mod power;
mod status;
mod time;

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use status::with_apps;

use super::clock::Clock;
use super::connections::Connections;
use super::faults::{Failure, Fault, Faults};
use super::game::{Exit, Game};
use super::launcher::Launcher;
use super::lease::Lease;
use super::ports::Ports;
use super::provisioning::Provisioning;
use super::timers::Timer;
use super::{
    Config, ConnectionId, Context, Credentials, Outcome, Outgoing, PodSpec, Port, Refusal,
    Settings, frame_event,
};
use crate::api::Reason;
use crate::api::v1::{self, Direction, Link, event::Detail, fleet_event::Change};
use crate::wire::app::App;
use crate::wire::munga::Message;
use crate::wire::provisioning::Network;

/// The stored state that a pod starts with.
pub struct InitialState {
    pub credentials: Credentials,
    pub network: Option<Network>,
    pub apps: Vec<App>,
    pub games_root: String,
    /// Problems with the pod's stored files, which become warnings in its status.
    pub problems: Vec<String>,
}

impl InitialState {
    pub fn empty(credentials: Credentials) -> Self {
        Self {
            credentials,
            network: None,
            apps: Vec::new(),
            games_root: String::new(),
            problems: Vec::new(),
        }
    }
}

pub struct Pod {
    pub context: Context,
    pub game: Game,
    pub launcher: Launcher,
    pub provisioning: Provisioning,
    pub connections: Connections,
    pub ports: Ports,
    pub lease: Lease,
    pub clock: Clock,
    /// The cause of the game's current start. It is set only while the game waits for its port to
    /// open.
    starting: Option<power::Starter>,
    storage_problems: Vec<String>,
    adapter_warning: Option<String>,
    /// The last way in which the adapter failed on this pod, since the last restore.
    adapter_failure: Option<String>,
    lab_warnings: Vec<String>,
}

impl Pod {
    /// Creates a pod that is off. It emits no event until `announce`.
    pub fn new(
        config: Arc<Config>,
        spec: Arc<PodSpec>,
        stored: InitialState,
        real: Instant,
    ) -> Self {
        let provisioning = Provisioning::new(stored.credentials, stored.network);
        Self {
            clock: Clock::new(real, spec.speed),
            context: Context::new(config, spec, provisioning.session_key().is_some()),
            game: Game::default(),
            launcher: Launcher::new(stored.apps, stored.games_root),
            provisioning,
            connections: Connections::default(),
            ports: Ports::default(),
            lease: Lease::default(),
            starting: None,
            storage_problems: stored.problems,
            adapter_warning: None,
            adapter_failure: None,
            lab_warnings: Vec::new(),
        }
    }

    pub fn announce(&mut self) {
        self.context.state_time = self.context.wall;
        self.emit_fleet(Change::Added);
        let cx = &mut self.context;
        for problem in &self.storage_problems {
            cx.warn(problem.clone());
        }
        if cx.spec.managed && !cx.facts.provisioned {
            self.provisioning.announce(cx);
        }
    }

    pub fn remove(&mut self) {
        self.power_off();
        self.emit_fleet(Change::Removed);
    }

    /// Leaves the pod off and as new. The caller powers it on, and then calls `mark_restored`.
    pub fn restore(&mut self) {
        self.power_off();
        self.remove_faults(|_| true);
        self.context.faults = Faults::default();
        self.game.restore(&mut self.context);
        self.replace_settings(self.context.spec.settings.clone());
        self.launcher.restore(&mut self.context);
        self.context.health.restore();
        self.storage_problems.clear();
        self.adapter_failure = None;
        self.clock.restart(&mut self.context);
    }

    pub fn mark_restored(&mut self) {
        self.emit_fleet(Change::Restored);
    }

    fn emit_fleet(&mut self, change: Change) {
        let pod = (change == Change::Added).then(|| {
            // The warnings, poll counts and health are left out, because no later event would keep
            // them up to date.
            Box::new(v1::Pod {
                warnings: Vec::new(),
                polls: None,
                health: Vec::new(),
                ..self.public_status(self.clock.real)
            })
        });
        let change = change.into();
        self.context
            .emit(Detail::Fleet(v1::FleetEvent { change, pod }));
    }

    pub fn update_settings(&mut self, settings: Settings) -> Outcome {
        settings.check_exec(self.context.config.allow_exec)?;
        Ok(self.replace_settings(settings))
    }

    fn replace_settings(&mut self, settings: Settings) -> bool {
        let changed = settings != self.context.settings;
        if changed {
            self.context
                .emit(Detail::Settings(Box::new(settings.to_proto())));
            self.context.settings = settings;
            self.with_game(Game::settings_changed);
        }
        changed
    }

    pub fn add_fault(&mut self, fault: Fault) -> Outcome {
        let cx = &mut self.context;
        if fault.needs_site_management() && !cx.spec.managed {
            let message =
                "this fault can never fire: the pod has no site management, because of -nomanage";
            return Err(Refusal::new(Reason::NotManaged, message));
        }
        if fault.acts_on_provisioning() && cx.config.adapter_owns_provisioning {
            let message = "this fault can never fire: the adapter owns provisioning's sockets, \
                           so vPOD sees none of their traffic";
            return Err(Refusal::new(Reason::InvalidField, message));
        }
        let limit = cx.config.limits.faults;
        if cx.faults.len() >= limit {
            let message = format!("the limit is {limit} faults on a pod (limits.faults)");
            return Err(Refusal::limit(message));
        }
        let id = fault.id();
        let seed = cx.config.seed;
        let number = cx.spec.number;
        cx.with_faults(|faults| faults.add(fault, seed, number));
        self.game.try_hangs(cx, Some(id));
        self.sync_ports();
        Ok(true)
    }

    /// Removes the faults whose ids `which` picks.
    pub fn remove_faults(&mut self, which: impl Fn(u32) -> bool) -> bool {
        self.game.end_hangs(&mut self.context, &which);
        let belongs_to_fault =
            |timer| matches!(timer, Timer::Fault(id) | Timer::Install(_, id) if which(id));
        self.context.timers.cancel(belongs_to_fault);
        let changed = self.context.with_faults(|faults| faults.remove(which));
        self.sync_ports();
        changed
    }

    /// Fires a fault whose trigger timer has run out.
    fn release_fault(&mut self, id: u32) {
        let is_running = self.game.state().is_some();
        let failure = self
            .context
            .with_faults(|faults| faults.release(id, is_running));
        match failure {
            Some(Failure::PowerCut(None)) => drop(self.power_off()),
            Some(Failure::PowerCut(Some(duration))) => self.boot_after(duration),
            Some(Failure::Crash) => self.with_game(|_, _| Err(Exit("crash"))),
            None => self.game.try_hangs(&mut self.context, Some(id)),
        }
    }

    /// Gives the game an input that may make it exit.
    pub fn with_game(&mut self, input: impl FnOnce(&mut Game, &mut Context) -> Result<(), Exit>) {
        if let Err(Exit(cause)) = input(&mut self.game, &mut self.context) {
            self.end_game(cause);
            let cx = &mut self.context;
            if cx.settings.watchdog {
                cx.start_timer(Timer::GameRestart, cx.settings.timings.game_restart);
            }
        }
    }

    /// Answers a StateQuery without mutable access, which is the hot path. Returns `None` if the
    /// query must go through `receive` instead.
    pub fn answer_query(&self, from: ConnectionId, real: Instant) -> Option<Outgoing> {
        let cx = &self.context;
        let report = self.game.report(cx)?;
        // Faults may alter the answer, and a changed answer needs an event. Both take the slow
        // path.
        if !cx.faults.is_empty() || cx.last_sent_report != Some(report) {
            return None;
        }
        let age = self.clock.age(real);
        if !cx.health.try_query(age) {
            return None;
        }
        self.game.count_query();
        Some(Outgoing {
            time: self.clock.read_at_age(age),
            ..cx.outgoing(from, Message::StateResponse(report))
        })
    }

    /// Handles a Munga message. `bytes` is its frame, which is used only for the event.
    pub fn receive(&mut self, from: ConnectionId, message: Message, bytes: &[u8]) {
        if self.connections.is_open(from) {
            self.with_game(|game, cx| game.receive(cx, from, message, bytes));
        }
    }

    /// Logs bytes on the Munga link that do not decode as a message.
    pub fn receive_garbage(&mut self, from: ConnectionId, bytes: &[u8], cause: impl Display) {
        if self.connections.is_open(from) {
            self.context.emit(Detail::Frame(v1::FrameEvent {
                note: cause.to_string(),
                unexpected: true,
                ..frame_event(from, Direction::ToPod, None, bytes)
            }));
        }
    }

    /// The connection has ended, or the caller is about to end it.
    pub fn disconnected(&mut self, id: ConnectionId, cause: &str) {
        self.game.connection_closed(&mut self.context, id);
        self.connections.remove(&mut self.context, id, cause);
    }

    /// Replaces the credentials and the network, after the caller has stored or deleted them on
    /// disk.
    pub fn set_credentials(&mut self, credentials: Credentials, network: Option<Network>) {
        self.provisioning
            .replace(&mut self.context, credentials, network);
        self.sync_ports();
        let cx = &mut self.context;
        for link in [Link::Launcher, Link::Provisioning] {
            self.connections.close_all(cx, link, "the key changed");
        }
        self.provisioning.announce(cx);
        // A pod that was waiting already sends its new request ID at once.
        if self.ports.is_open(Port::Datagrams) {
            cx.start_timer(Timer::Beacon, Duration::ZERO);
        }
    }
}
