//! Runs a user's command on Windows, inside a job object.

use std::ffi::OsStr;
use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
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

/// Finds the program as cmd.exe would: in the present folder first, and with any extension of
/// PATHEXT, since `npm` is `npm.cmd`. `Command` does neither. Given a script's path, it quotes the
/// arguments for cmd.exe.
fn command_for(program: &OsStr) -> Command {
    let is_startable = |path: &PathBuf| {
        let extension = path.extension().unwrap_or_default();
        let mut known = ["exe", "cmd", "bat"].into_iter();
        known.any(|it| extension.eq_ignore_ascii_case(it))
    };
    let in_folder = which::which(Path::new(".").join(program));
    let found = in_folder.or_else(|_| which::which(program));
    Command::new(found.ok().filter(is_startable).unwrap_or(program.into()))
}

/// Whether an exception ended the process.
pub(super) fn has_died(status: ExitStatus) -> bool {
    /// These are a breakpoint with no debugger, and .NET's `Environment.FailFast`, its fatal error
    /// and its stack overflow.
    const OTHER_CRASHES: [u32; 4] = [0x8000_0003, 0x8013_1623, 0x8013_1506, 0x8007_03e9];
    /// Most exceptions have the two highest bits set. So have small negative codes such as -1, which
    /// a program returns by itself.
    const EXCEPTIONS: RangeInclusive<u32> = 0xc000_0000..=0xffff_0000;
    let code = status.code().unwrap_or_default().cast_unsigned();
    EXCEPTIONS.contains(&code) || OTHER_CRASHES.contains(&code)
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

#[cfg(test)]
mod tests {
    use std::os::windows::process::ExitStatusExt;

    use super::*;

    #[test]
    fn a_crash_is_told_from_a_code_that_a_program_returns() {
        let has_died = |code| has_died(ExitStatus::from_raw(code));
        // An access violation, an exception that .NET did not catch, and FailFast.
        assert_eq!(
            [0xc000_0005, 0xe043_4352, 0x8013_1623].map(has_died),
            [true; 3]
        );
        // The last is the HResult of an exception that a program has caught.
        assert_eq!([0, 1, u32::MAX, 0x8013_1500].map(has_died), [false; 4]);
    }
}
