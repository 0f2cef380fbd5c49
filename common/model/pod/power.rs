//! The power, the start and end of the game's process, and the ports that follow from them.

use std::fmt::Display;
use std::time::Duration;

use super::Pod;
use crate::api::Reason;
use crate::api::v1::{self, Link, Power, event::Detail};
use crate::model::faults::Faults;
use crate::model::game::Game;
use crate::model::timers::Timer;
use crate::model::{Effect, Outcome, Port, Refusal};

/// The cause of a game's start. If the port is taken, `PowerOn` and `StartGame` fail, while `Boot`
/// and `Watchdog` keep trying.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Starter {
    PowerOn,
    StartGame,
    Boot,
    Watchdog,
}

impl Pod {
    pub fn power(&self) -> Power {
        self.context.facts.power
    }

    pub fn power_on(&mut self) -> bool {
        match self.power() {
            Power::On => return false,
            // The caller is promised open ports, so a boot in progress is cut short.
            Power::Booting => self.switch_off(Power::Booting),
            _ => {
                if let Some(delay) = self.context.with_faults(Faults::slow_boot) {
                    self.boot_after(delay);
                    return true;
                }
            }
        }
        self.start(Starter::PowerOn);
        true
    }

    pub fn power_off(&mut self) -> bool {
        let changed = self.power() != Power::Off;
        self.switch_off(Power::Off);
        changed
    }

    pub fn reboot(&mut self) -> Outcome {
        if self.power() == Power::Off {
            return Err(powered_off());
        }
        let extra = self.context.with_faults(Faults::slow_boot);
        self.boot_after(self.context.settings.timings.reboot + extra.unwrap_or_default());
        Ok(true)
    }

    pub fn start_game(&mut self) -> Outcome {
        if self.power() != Power::On {
            return Err(powered_off());
        }
        if self.game.state().is_some() {
            return Ok(false);
        }
        self.end_game("stopped");
        self.start(Starter::StartGame);
        Ok(true)
    }

    pub fn stop_game(&mut self) -> bool {
        if self.power() != Power::On {
            return false;
        }
        let will_restart = self.context.timers.any(|timer| timer == Timer::GameRestart);
        let changed = self.serves(Port::Munga) || will_restart;
        self.end_game("Stop Game");
        changed
    }

    pub fn reset_game(&mut self) -> Outcome {
        if self.power() != Power::On {
            return Err(powered_off());
        }
        if self.game.state().is_none() {
            let message = "the game is not running; start it first";
            return Err(Refusal::new(Reason::GameNotRunning, message));
        }
        let changed = !self.game.is_reset(&self.context);
        self.with_game(Game::reset);
        Ok(changed)
    }

    /// Reports that `Effect::Open` succeeded.
    pub fn port_opened(&mut self, port: Port) {
        let is_wanted = self.ports.opened(&mut self.context, port);
        if !is_wanted {
            return;
        }
        match port {
            Port::Munga => self.game_port_ready(),
            Port::Datagrams => self.context.start_timer(Timer::Beacon, Duration::ZERO),
            Port::Launcher | Port::Exchange => {}
        }
    }

    /// Reports that `Effect::Open` failed. A command that wanted the game's port fails too.
    pub fn port_failed(&mut self, port: Port, cause: impl Display) -> Result<(), Refusal> {
        let is_commanded = matches!(self.starting, Some(Starter::PowerOn | Starter::StartGame));
        if port != Port::Munga || !is_commanded {
            self.ports.failed(&mut self.context, port, cause);
            return Ok(());
        }
        match self.starting.take() {
            Some(Starter::PowerOn) => self.switch_off(Power::Off),
            _ => self.sync_ports(),
        }
        Err(Refusal::new(Reason::PortUnavailable, cause))
    }

    /// Whether the service behind the port is up.
    fn serves(&self, port: Port) -> bool {
        let is_managing = self.power() == Power::On && self.context.spec.managed;
        let has_key = self.provisioning.session_key().is_some();
        match port {
            Port::Munga => self.game.state().is_some() || self.starting.is_some(),
            Port::Launcher => is_managing && has_key,
            Port::Exchange | Port::Datagrams => is_managing && !has_key,
        }
    }

    /// Queues the effects that open the ports which should be open, and close the others.
    pub(super) fn sync_ports(&mut self) {
        for port in Port::ALL {
            let serves = self.serves(port);
            let cx = &mut self.context;
            let link = port.link().filter(|_| serves);
            let refused = link.is_some_and(|link| cx.with_faults(|it| it.closes_port(link)));
            self.ports.set_wanted(cx, port, serves && !refused);
            if refused && port == Port::Munga {
                self.game_port_ready();
            }
        }
    }

    /// Begins to start the game. It runs, and emits its events, only once its port is open.
    pub(super) fn start(&mut self, starter: Starter) {
        self.starting = Some(starter);
        self.sync_ports();
    }

    fn game_port_ready(&mut self) {
        let cause = match self.starting.take() {
            Some(Starter::PowerOn | Starter::Boot) => "power on",
            Some(Starter::StartGame) => "Start Game",
            Some(Starter::Watchdog) => "watchdog",
            None => return,
        };
        self.set_power(Power::On);
        self.game.start(&mut self.context);
        self.game.announce(&mut self.context, cause);
        self.sync_ports();
        self.with_game(|game, cx| game.begin_state(cx, None));
    }

    pub(super) fn boot_after(&mut self, delay: Duration) {
        self.switch_off(Power::Booting);
        self.context.start_timer(Timer::Boot, delay);
    }

    /// Stops everything on the pod, and sets `power`, which must be `Off` or `Booting`.
    fn switch_off(&mut self, power: Power) {
        const CAUSE: &str = "power off";
        self.context.timers.cancel(|_| true);
        self.end_game(CAUSE);
        let cx = &mut self.context;
        self.connections.close_all(cx, Link::Launcher, CAUSE);
        self.connections.close_all(cx, Link::Provisioning, CAUSE);
        self.launcher.apps.kill(cx, |_, _| true);
        self.provisioning.forget_assignment();
        cx.effect(Effect::CancelJobs);
        self.set_power(power);
        self.sync_ports();
    }

    pub(super) fn end_game(&mut self, cause: &str) {
        self.starting = None;
        let was_running = self.game.stop(&mut self.context);
        // The port closes before the connections, so that a console which sees its connection drop
        // cannot reconnect.
        self.sync_ports();
        if was_running {
            self.game.announce(&mut self.context, cause);
        }
        self.connections
            .close_all(&mut self.context, Link::Munga, cause);
    }

    fn set_power(&mut self, power: Power) {
        if std::mem::replace(&mut self.context.facts.power, power) != power {
            let power = power.into();
            self.context.emit(Detail::Power(v1::PowerEvent { power }));
        }
    }
}

fn powered_off() -> Refusal {
    Refusal::new(Reason::PoweredOff, "the power is off; power it on first")
}
