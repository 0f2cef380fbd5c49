//! The progress of installs, as the console is told it.

use uuid::Uuid;

use super::LauncherError;
use crate::api::v1::{self, InstallPhase, event::Detail};
use crate::model::Context;
use crate::util::text::clip;
use crate::wire::launcher::{Phase, Progress};

pub const RECEIVED_PERCENT: u8 = 50;
pub const EXTRACTED_PERCENT: u8 = 95;
const COMPLETE_PERCENT: u8 = 99;
const FINISHED_INSTALLS_KEPT: usize = 16;
const MAX_ERROR_BYTES: usize = 1000;

/// What a fault does to an install that reaches its percentage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstallFault {
    Fail,
    /// Until the fault with this id is removed.
    Stall(u32),
}

struct Install {
    progress: Progress,
    /// The first percentage at which faults have not yet had their chance.
    unchecked: u8,
    /// The percentage at which it has met faults, and the stalls that fired there.
    stopped: Option<(u8, Vec<u32>)>,
}

impl Install {
    fn is_finished(&self) -> bool {
        self.progress.phase.is_over()
    }

    fn status(&self, job: Uuid) -> v1::Install {
        v1::Install::of(job.to_string(), &self.progress)
    }
}

/// By job id, oldest first.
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
            progress: Progress {
                percent: 0,
                phase: Phase::Receiving,
            },
            unchecked: 0,
            stopped: None,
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
            // A failure at the same percentage gets its chance once the stalls are over.
            if let Some((at, stalls)) = self.install(job)?.stopped.take() {
                if let Some(&stall) = stalls.iter().find(|id| cx.faults.has(**id)) {
                    self.install(job)?.stopped = Some((at, stalls));
                    return Some(InstallFault::Stall(stall));
                }
                if cx.with_faults(|faults| faults.fails_install_at(at)) {
                    return Some(InstallFault::Fail);
                }
            }
            let unchecked = self.install(job)?.unchecked;
            let fault_at = cx.faults.next_install_fault(unchecked, percent);
            let reached = fault_at.unwrap_or(percent);
            self.install(job)?.unchecked = unchecked.max(reached + 1);
            self.report(cx, job, phase.clone(), reached);
            let at = fault_at?;
            let stalls = cx.with_faults(|faults| faults.stalls_install_at(at));
            self.install(job)?.stopped = Some((at, stalls));
        }
    }

    /// With the cause, if it failed.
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
