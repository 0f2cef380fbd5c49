//! The progress of installs, as the console is told it.

use std::time::{Duration, SystemTime};

use uuid::Uuid;

use super::LauncherError;
use crate::api::v1::{self, InstallPhase, event::Detail};
use crate::model::Context;
use crate::model::faults::Faults;
use crate::model::timers::Timer;
use crate::util::text::clip;
use crate::wire::launcher::{EXTRACTED_PERCENT, Phase, Progress, RECEIVED_PERCENT};

const COMPLETE_PERCENT: u8 = 99;
pub const FINISHED_INSTALLS_KEPT: usize = 16;
const MAX_ERROR_BYTES: usize = 1000;

/// What a fault does to an install that reaches its percentage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstallFault {
    Fail,
    /// The install waits for as long as `Installs::is_held` is true.
    Stall,
}

struct Install {
    began: SystemTime,
    progress: Progress,
    /// The first percentage at which faults have not yet had their chance.
    unchecked: u8,
    /// The percentage at which it has met faults.
    stopped: Option<u8>,
    /// The faults that hold it, until they are removed or their timers run out.
    held_by: Vec<u32>,
    pace: Option<Pace>,
}

/// How a slow-extract fault spreads the extraction over the pod's time.
#[derive(Clone, Copy)]
struct Pace {
    fault: u32,
    began: Duration,
    duration: Duration,
}

impl Pace {
    fn due(self, percent: u8) -> Duration {
        let steps = percent.saturating_sub(RECEIVED_PERCENT);
        self.began
            + self.duration * u32::from(steps) / u32::from(EXTRACTED_PERCENT - RECEIVED_PERCENT)
    }
}

impl Install {
    fn is_finished(&self) -> bool {
        self.progress.phase.is_over()
    }

    fn status(&self, job: Uuid) -> v1::Install {
        v1::Install {
            start_time: Some(self.began.into()),
            ..v1::Install::of(job.to_string(), &self.progress)
        }
    }
}

/// The installs under way, each with its job id, oldest first.
#[derive(Default)]
pub struct Installs(Vec<(Uuid, Install)>);

impl Installs {
    pub(super) fn status(&self) -> Vec<v1::Install> {
        Vec::from_iter(self.0.iter().map(|(job, install)| install.status(*job)))
    }

    pub(super) fn clear(&mut self, cx: &mut Context) {
        self.0.clear();
        cx.facts.install_phase = InstallPhase::Unspecified;
    }

    fn emit(&self, cx: &mut Context, event: v1::Install) {
        if let Some((_, latest)) = self.0.last() {
            cx.facts.install_phase = (&latest.progress.phase).into();
        }
        cx.emit(Detail::Install(event));
    }

    pub fn begin(&mut self, cx: &mut Context, job: Uuid) -> Result<(), LauncherError> {
        let installs = &mut self.0;
        let under_way = installs
            .iter()
            .filter(|(_, each)| !each.is_finished())
            .count();
        let limit = cx.config.limits.installs;
        if under_way >= limit {
            return Err(LauncherError::TooManyInstalls(limit));
        }
        if installs.len() - under_way >= FINISHED_INSTALLS_KEPT
            && let Some(oldest) = installs.iter().position(|(_, each)| each.is_finished())
        {
            installs.remove(oldest);
        }
        let install = Install {
            began: cx.wall,
            progress: Progress {
                percent: 0,
                phase: Phase::Receiving,
            },
            unchecked: 0,
            stopped: None,
            held_by: Vec::new(),
            pace: None,
        };
        let event = install.status(job);
        installs.push((job, install));
        self.emit(cx, event);
        Ok(())
    }

    pub fn progress(&self, job: Uuid) -> Result<Progress, LauncherError> {
        let install = self.0.iter().find(|(id, _)| *id == job);
        let (_, install) = install.ok_or(LauncherError::UnknownInstall(job))?;
        Ok(install.progress.clone())
    }

    /// Moves the install on to `percent`, or to a fault on the way. After a stall, call again.
    pub fn advance(
        &mut self,
        cx: &mut Context,
        job: Uuid,
        phase: &Phase,
        percent: u8,
    ) -> Option<InstallFault> {
        loop {
            if self.is_held(cx, job) {
                return Some(InstallFault::Stall);
            }
            let install = self.install(job)?;
            // A failure at the same percentage gets its chance once the stalls are over.
            let stopped = install.stopped.take();
            if stopped.is_some_and(|at| cx.with_faults(|faults| faults.fails_install_at(at))) {
                return Some(InstallFault::Fail);
            }
            if *phase == Phase::Extracting && install.progress.phase == Phase::Receiving {
                let slow = cx.with_faults(Faults::slow_extract);
                let began = cx.now;
                install.pace = slow.map(|(fault, duration)| Pace {
                    fault,
                    began,
                    duration,
                });
            }
            let pace = install.pace.filter(|pace| cx.faults.has(pace.fault));
            let is_due = |percent: &u8| pace.is_none_or(|pace| pace.due(*percent) <= cx.now);
            let allowed = (0..=percent).rev().find(is_due).unwrap_or(0);
            let fault_at = cx.faults.next_install_fault(install.unchecked, allowed);
            let reached = fault_at.unwrap_or(allowed);
            install.unchecked = install.unchecked.max(reached + 1);
            self.report(cx, job, phase.clone(), reached);
            let holds = match (fault_at, pace.filter(|_| allowed < percent)) {
                (Some(at), _) => cx.with_faults(|faults| faults.stalls_install_at(at)),
                (None, Some(pace)) => vec![(pace.fault, Some(pace.due(allowed + 1) - cx.now))],
                (None, None) => return None,
            };
            let install = self.install(job)?;
            install.stopped = fault_at;
            install.held_by = holds.iter().map(|(fault, _)| *fault).collect();
            for (fault, duration) in holds {
                if let Some(duration) = duration {
                    cx.start_timer(Timer::Install(job, fault), duration);
                }
            }
        }
    }

    pub fn is_held(&self, cx: &Context, job: Uuid) -> bool {
        let own = self
            .0
            .iter()
            .filter(|(id, each)| *id == job && !each.is_finished());
        (own.flat_map(|(_, install)| &install.held_by)).any(|fault| cx.faults.has(*fault))
    }

    pub(in crate::model) fn release(&mut self, job: Uuid, fault: u32) {
        if let Some(install) = self.install(job) {
            install.held_by.retain(|id| *id != fault);
        }
    }

    /// Ends an install. `failure` is the cause, if it failed.
    pub fn finish(&mut self, cx: &mut Context, job: Uuid, failure: Option<&str>) {
        match failure.map(|cause| clip(cause, MAX_ERROR_BYTES).into_owned()) {
            None => self.report(cx, job, Phase::Complete, COMPLETE_PERCENT),
            Some(cause) => self.report(cx, job, Phase::Failed(cause), 0),
        }
    }

    /// `None` once it has finished, or a restore has forgotten it.
    fn install(&mut self, job: Uuid) -> Option<&mut Install> {
        let mut installs = self.0.iter_mut();
        let (_, install) = installs.find(|(id, each)| *id == job && !each.is_finished())?;
        Some(install)
    }

    fn report(&mut self, cx: &mut Context, job: Uuid, phase: Phase, percent: u8) {
        let Some(install) = self.install(job) else {
            return;
        };
        let percent = percent.max(install.progress.percent);
        let progress = Progress { percent, phase };
        if install.progress != progress {
            install.progress = progress;
            let event = install.status(job);
            self.emit(cx, event);
        }
    }
}
