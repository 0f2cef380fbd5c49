//! Decides when a fault of the game, the launcher or the power fires, if the fault has rules of its
//! own or acts in several places. Any other fault is checked where it acts, through
//! `Faults::fires`, `fire_oldest` or `total_delay`.

use std::time::Duration;

use super::kind::{FaultKind, Misreport};
use super::{Fault, Faults};
use crate::wire::launcher::Method;
use crate::wire::mission::MissionState;
use crate::wire::munga::StateReport;

/// The crash or power cut that a fault causes when its trigger fires.
pub enum Failure {
    Crash,
    PowerCut(Option<Duration>),
}

impl Faults {
    /// Arms a fault whose timer has run out. One that acts at that moment then waits for the next.
    pub fn release(&mut self, id: u32, is_game_running: bool) -> Option<Failure> {
        let index = self.active.iter().position(|it| it.fault.id() == id)?;
        self.active[index].is_armed = true;
        let fired = self.fire_first(|fault| match fault.kind {
            FaultKind::PowerCut(duration) => Some(Failure::PowerCut(duration)),
            FaultKind::Crash(None) if is_game_running => Some(Failure::Crash),
            _ => None,
        });
        self.active[index].is_armed = !self.active[index].fault.kind.needs_cue();
        fired.map(|due| due.value)
    }

    /// The ids of the hangs that fire. With `only`, no other gets an occasion.
    pub fn hangs_in(&mut self, state: MissionState, only: Option<u32>) -> Vec<u32> {
        self.fire_holding(|fault| {
            fault.kind == FaultKind::Hang(state) && only.is_none_or(|id| id == fault.id())
        })
    }

    pub fn slow_boot(&mut self) -> Option<Duration> {
        self.total_delay(|kind| match kind {
            FaultKind::SlowBoot(delay) => Some(*delay),
            _ => None,
        })
    }

    /// Applies the misreport faults to an answer. For each field, the newest fault wins.
    pub fn misreport(&mut self, actual: StateReport) -> StateReport {
        let due = self.due(|fault| match fault.kind {
            FaultKind::Misreport(misreport) => Some(misreport),
            _ => None,
        });
        let mut reported = Misreport::default();
        for due in due.into_iter().rev() {
            let merged = Misreport {
                state: reported.state.or(due.value.state),
                game: reported.game.or(due.value.game),
                host_id: reported.host_id.or(due.value.host_id),
            };
            if std::mem::replace(&mut reported, merged) != merged {
                self.fire(due);
            }
        }
        StateReport {
            state: reported.state.unwrap_or(actual.state),
            game: reported.game.or(actual.game),
            host_id: reported.host_id.or(actual.host_id),
        }
    }

    /// The error that a fault gives this call in place of carrying it out.
    pub fn call_failure(&mut self, method: Method) -> Option<String> {
        self.fire_oldest(|kind| match kind {
            FaultKind::FailCall(failing, error) if *failing == method => Some(error.clone()),
            _ => None,
        })
    }

    /// The lowest percentage in the range at which an install meets a fault.
    pub fn next_install_fault(&self, from: u8, to: u8) -> Option<u8> {
        let percents = self.iter().filter_map(|fault| match fault.kind {
            FaultKind::FailInstall(percent) | FaultKind::StallInstall(percent, _) => Some(percent),
            _ => None,
        });
        percents.filter(|at| (from..=to).contains(at)).min()
    }

    /// The stalls that fire, each with how long it lasts.
    pub fn stalls_install_at(&mut self, percent: u8) -> Vec<(u32, Option<Duration>)> {
        let fired = self.fire_all(|fault| match fault.kind {
            FaultKind::StallInstall(at, duration) if at == percent => Some(duration),
            _ => None,
        });
        fired.iter().map(|due| (due.id, due.value)).collect()
    }

    pub fn slow_extract(&mut self) -> Option<(u32, Duration)> {
        let fired = self.fire_first(|fault| match fault.kind {
            FaultKind::SlowExtract(duration) => Some(duration),
            _ => None,
        });
        fired.map(|due| (due.id, due.value))
    }

    /// Fires faults that each hold something until they are removed.
    pub(super) fn fire_holding(&mut self, applies: impl Fn(&Fault) -> bool) -> Vec<u32> {
        let fired = self.fire_all(|fault| applies(fault).then_some(()));
        fired.iter().map(|due| due.id).collect()
    }
}
