//! Runs a user's command on Windows, inside a job object.

use std::ffi::OsStr;
use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;

use tokio::process::{Child, Command};
use windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP;

use super::{Launch, Mode, StopRequest};
use crate::util::os::Job;

/// A running command. The command and all that it started end when this value is dropped, or this
/// program ends.
pub struct Process {
    child: Child,
    /// The job holds the processes that the command starts, which would survive the end of a
    /// script's `cmd.exe`.
    job: Job,
    /// This is true while the command's children may keep running after it exits.
    leaves_children: bool,
}

impl Process {
    pub fn start(launch: Launch) -> io::Result<Self> {
        let leaves_children = launch.mode == Mode::LeavesChildren;
        let job = if leaves_children {
            Job::allowing_breakaway()?
        } else {
            Job::killing_on_close()?
        };
        let mut command = command_for(&launch.words[0]);
        command.args(&launch.words[1..]);
        launch.configure(&mut command);
        let child = command.spawn()?;
        // The command may have ended by now.
        let _ = job.assign(&child);
        Ok(Self {
            child,
            job,
            leaves_children,
        })
    }

    /// Returns the command's process id, or `None` once it has ended.
    pub async fn id(&mut self) -> io::Result<Option<u32>> {
        Ok(self.child.id())
    }

    /// Returns once the command has ended, and ends the processes that end with it.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.child.wait().await?;
        if self.leaves_children {
            self.job.stop_killing_on_close()?;
        } else {
            self.job.terminate()?;
        }
        Ok(status)
    }

    pub(super) async fn request_stop(&mut self, request: StopRequest) {
        self.leaves_children = false;
        if request {
            self.kill().await;
        }
    }

    pub(super) async fn kill(&mut self) {
        // The command may have ended by now.
        let _ = self.child.start_kill();
        let _ = self.job.terminate();
    }
}

/// `Command` looks only for an `.exe`, and `npm` is `npm.cmd`. Given a script's path, it quotes
/// the arguments for `cmd.exe`.
fn command_for(program: &OsStr) -> Command {
    let is_script = |path: &PathBuf| {
        let extension = path.extension().unwrap_or_default();
        extension.eq_ignore_ascii_case("cmd") || extension.eq_ignore_ascii_case("bat")
    };
    let script = which::which(program).ok().filter(is_script);
    Command::new(script.unwrap_or_else(|| program.into()))
}

/// Whether an exception ended the process. The codes of exceptions, .NET's among them, have their
/// two highest bits set. Small negative codes such as -1 do too, and are excluded.
pub(super) fn has_died(status: ExitStatus) -> bool {
    status
        .code()
        .is_some_and(|code| (-0x4000_0000..-0xffff).contains(&code))
}

/// Returns the exit code, or 1 if it does not fit a byte, so that it still reads as a failure.
pub fn exit_code(status: ExitStatus) -> u8 {
    let code = status.code().and_then(|code| code.try_into().ok());
    code.unwrap_or(1)
}

/// Keeps the console's Ctrl+C from a server, which must outlast the command that uses it.
pub fn shield_from_ctrl_c(command: &mut Command) {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
}
