//! Tracks the progress of installs, which the console polls.

use std::time::{Duration, SystemTime};

use uuid::Uuid;

use super::LauncherError;
use crate::api::v1::{self, InstallPhase, event::Detail};
use crate::model::Context;
use crate::model::faults::{FaultKind, Faults};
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
    /// The lowest percentage that has not been checked for faults yet.
    next_unchecked_percent: u8,
    /// The percentage at which a fault has stopped the install, if one has.
    fault_percent: Option<u8>,
    /// The ids of the faults that stall the install, until they are removed or their timers run
    /// out.
    held_by: Vec<u32>,
    slow_extraction: Option<SlowExtraction>,
}

/// How a slow-extract fault spreads the extraction over the pod's time.
#[derive(Clone, Copy)]
struct SlowExtraction {
    fault: u32,
    began: Duration,
    duration: Duration,
}

impl SlowExtraction {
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
            next_unchecked_percent: 0,
            fault_percent: None,
            held_by: Vec::new(),
            slow_extraction: None,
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
            // A fault that fails the install fires only after the stalls at the same percentage are
            // over.
            let fault_percent = install.fault_percent.take();
            let failure = fault_percent.map(FaultKind::FailInstall);
            if failure.is_some_and(|kind| cx.with_faults(|faults| faults.fires(&kind))) {
                return Some(InstallFault::Fail);
            }
            if *phase == Phase::Extracting && install.progress.phase == Phase::Receiving {
                let slow = cx.with_faults(Faults::slow_extract);
                let began = cx.now;
                install.slow_extraction = slow.map(|(fault, duration)| SlowExtraction {
                    fault,
                    began,
                    duration,
                });
            }
            // The slowdown ends when its fault is removed.
            let slowdown = install.slow_extraction.filter(|it| cx.faults.has(it.fault));
            let is_due = |percent: &u8| slowdown.is_none_or(|it| it.due(*percent) <= cx.now);
            let allowed = (0..=percent).rev().find(is_due).unwrap_or(0);
            let fault_at = cx
                .faults
                .next_install_fault(install.next_unchecked_percent, allowed);
            let reached = fault_at.unwrap_or(allowed);
            install.next_unchecked_percent = install.next_unchecked_percent.max(reached + 1);
            self.report(cx, job, phase.clone(), reached);
            let holds = match (fault_at, slowdown.filter(|_| allowed < percent)) {
                (Some(at), _) => cx.with_faults(|faults| faults.stalls_install_at(at)),
                (None, Some(slowdown)) => {
                    let delay = slowdown.due(allowed + 1) - cx.now;
                    vec![(slowdown.fault, Some(delay))]
                }
                (None, None) => return None,
            };
            let install = self.install(job)?;
            install.fault_percent = fault_at;
            install.held_by = holds.iter().map(|(fault, _)| *fault).collect();
            for (fault, duration) in holds {
                if let Some(duration) = duration {
                    cx.start_timer(Timer::Install(job, fault), duration);
                }
            }
        }
    }

    pub fn is_held(&self, cx: &Context, job: Uuid) -> bool {
        let installs = self.0.iter();
        let matching = installs.filter(|(id, each)| *id == job && !each.is_finished());
        let mut fault_ids = matching.flat_map(|(_, install)| &install.held_by);
        fault_ids.any(|fault| cx.faults.has(*fault))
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

    /// Returns the job's install, or `None` if it has finished or a restore has cleared it.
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
