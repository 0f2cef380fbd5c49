//! The launcher: apps, their processes, installs and the volume.

mod apps;
mod installs;

use bytesize::ByteSize;
use uuid::Uuid;

pub use apps::{Apps, LaunchId, LaunchKind};
pub(super) use installs::FINISHED_INSTALLS_KEPT;
pub use installs::{InstallFault, Installs};

use super::Context;
use super::faults::Cue;
use crate::api::v1::{self, event::Detail};
use crate::wire::app::App;
use crate::wire::launcher::Method;

pub(super) const DEFAULT_VOLUME: f64 = 1.0;

/// Why the launcher refuses a call. The console is told this text.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum LauncherError {
    #[error("no app is registered with the key {0}")]
    UnknownApp(Uuid),
    #[error("there is no install job {0}")]
    UnknownInstall(Uuid),
    #[error("the registered apps would pass {0} (limits.app-list)")]
    AppListFull(ByteSize),
    #[error("the limit is {0} running apps (limits.running-apps)")]
    TooManyProcesses(usize),
    #[error("the limit is {0} installs at once (limits.installs)")]
    TooManyInstalls(usize),
    #[error("{0}")]
    Fault(String),
}

pub struct Launcher {
    pub apps: Apps,
    pub installs: Installs,
    volume: f64,
    games_root: String,
    polls: i64,
}

impl Launcher {
    pub(super) fn new(apps: Vec<App>, games_root: String) -> Self {
        Self {
            apps: Apps::new(apps),
            installs: Installs::default(),
            volume: DEFAULT_VOLUME,
            games_root,
            polls: 0,
        }
    }

    /// Records a call for the console's health. `method` is `None` for a dialect's fixed method.
    pub fn call_arrived(&self, cx: &mut Context, method: Option<Method>) {
        if let Some(notice) = cx.health.call(method) {
            cx.emit(Detail::Notice(notice));
        }
    }

    /// Counts the call if it is a poll. Returns an error if a fault makes the call fail.
    pub fn begin_call(&mut self, cx: &mut Context, method: Method) -> Result<(), LauncherError> {
        self.polls += i64::from(method.is_poll());
        cx.cue(Cue::Call(method));
        let failure = cx.with_faults(|faults| faults.call_failure(method));
        match failure {
            Some(message) => Err(LauncherError::Fault(message)),
            None => Ok(()),
        }
    }

    pub fn call_answered(&self, cx: &mut Context, call: v1::CallEvent) {
        cx.emit(Detail::Call(call));
    }

    /// An app or an install's script has printed a line.
    pub fn process_printed(&self, cx: &mut Context, source: &str, line: String) {
        let source = source.to_owned();
        cx.emit(Detail::Output(v1::OutputEvent { source, line }));
    }

    pub fn volume(&self) -> f64 {
        self.volume
    }

    pub fn set_volume(&mut self, cx: &mut Context, volume: f64) {
        let volume = volume.clamp(0.0, 1.0);
        if volume != self.volume && !volume.is_nan() {
            self.volume = volume;
            cx.facts.volume = volume as f32;
            cx.emit(Detail::Volume(v1::VolumeEvent { volume }));
        }
    }

    pub(super) fn poll_count(&self) -> i64 {
        self.polls
    }

    pub(super) fn restore(&mut self, cx: &mut Context) {
        self.installs.clear(cx);
        self.apps.restart_process_ids();
        self.polls = 0;
        self.set_volume(cx, DEFAULT_VOLUME);
    }

    /// The launcher's status, without the registered apps and the fields that only the pod knows.
    pub(super) fn status(&self) -> v1::Launcher {
        v1::Launcher {
            running_apps: self.apps.running_status(),
            volume: self.volume,
            installs: self.installs.status(),
            games_root: self.games_root.clone(),
            ..Default::default()
        }
    }
}
