//! How each system starts, signals and ends a user's command.

#[cfg(unix)]
mod keeper;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::ffi::OsString;
use std::fmt;
use std::io;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

#[cfg(windows)]
pub use self::windows::*;
#[cfg(unix)]
pub use self::{keeper::run_if_keeper, unix::*};
use super::running_time;
use super::signals::StopRequest;

/// A command to start.
pub struct Launch {
    /// The program and its arguments.
    pub words: Vec<OsString>,
    /// The variables to set or, with `None`, to remove.
    pub variables: Vec<(&'static str, Option<OsString>)>,
    pub mode: Mode,
    pub stdout: Stdio,
    pub stderr: Stdio,
    /// A folder of credentials that only the command needs. On Unix it goes even if this program
    /// is killed.
    #[cfg_attr(windows, expect(dead_code, reason = "a job cannot remove files"))]
    pub scratch_folder: Option<PathBuf>,
}

/// Whether a command has the terminal, and what becomes of the processes that it starts. In every
/// mode they all end if the command has to be stopped, or if this program is killed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
pub enum Mode {
    /// The command has the terminal. If it exits by itself, its children keep running, as in a
    /// shell.
    LeavesChildren,
    /// The command has the terminal, and all that it started ends with it.
    Foreground,
    /// The command is one of several at once, so it gets no input. All that it started ends with
    /// it.
    Background,
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Exited(u8),
    /// A signal or, on Windows, an unhandled exception ended the command. The number is the exit
    /// code that a shell reports.
    Died(u8),
    TimedOut,
    Interrupted,
}

/// The text continues a sentence whose subject is the command.
impl fmt::Display for End {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(out, "exited with {code}"),
            Self::Died(_) if cfg!(windows) => write!(out, "crashed"),
            Self::Died(_) => write!(out, "died of a signal"),
            Self::TimedOut => write!(out, "outlasted --within"),
            Self::Interrupted => write!(out, "was interrupted"),
        }
    }
}

impl From<ExitStatus> for End {
    fn from(status: ExitStatus) -> Self {
        if has_died(status) {
            Self::Died(exit_code(status))
        } else {
            Self::Exited(exit_code(status))
        }
    }
}

impl Launch {
    /// Gives `command` the variables and the standard streams.
    fn configure(self, command: &mut tokio::process::Command) {
        for (name, value) in self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if self.mode == Mode::Background {
            command.stdin(Stdio::null());
        }
        command.stdout(self.stdout).stderr(self.stderr);
    }
}

impl Process {
    /// Asks the command to end, and kills it if it has not after `grace`.
    pub async fn stop(&mut self, request: StopRequest, grace: Duration) -> io::Result<ExitStatus> {
        self.request_stop(request).await;
        tokio::select! {
            biased;
            status = self.wait() => return status,
            () = running_time::sleep(grace) => {}
        }
        self.kill().await;
        self.wait().await
    }
}
