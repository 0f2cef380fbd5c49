//! How each system starts, signals and ends a command.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

pub use platform::*;

use super::signals::StopRequest;

/// How much of what a command starts is ended with it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// On Unix, the command must end its own children.
    Command,
    /// All of it. The command keeps the terminal.
    Tree,
    /// All of it, apart from the terminal and from other commands that run meanwhile.
    Group,
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Exited(u8),
    /// By a signal or, on Windows, an unhandled exception. With the code that a shell reports.
    Died(u8),
    TimedOut,
    Interrupted,
}

impl From<ExitStatus> for End {
    fn from(status: ExitStatus) -> Self {
        match has_died(status) {
            true => Self::Died(exit_code(status)),
            false => Self::Exited(exit_code(status)),
        }
    }
}

impl Process {
    /// Asks it to end, and kills it if it has not after `grace`.
    pub async fn stop(&mut self, request: StopRequest, grace: Duration) -> io::Result<ExitStatus> {
        self.request_stop(request);
        if tokio::time::timeout(grace, self.child.wait())
            .await
            .is_err()
        {
            self.kill()?;
        }
        self.child.wait().await
    }
}

#[cfg(unix)]
mod platform {
    use std::ffi::OsStr;
    use std::io;
    use std::os::unix::process::ExitStatusExt;
    use std::process::ExitStatus;
    use std::sync::LazyLock;

    use parking_lot::Mutex;
    use rustix::process::{Pid, Signal, kill_process, kill_process_group};
    use tokio::process::{Child, Command};

    use super::{Scope, StopRequest};
    use crate::util::os::{adopt_orphans, children, kill_children};

    /// The children that this program started itself, each with whether it is a command.
    static STARTED: Mutex<Vec<(Pid, bool)>> = Mutex::new(Vec::new());

    /// Those that it had from a shell that became this program. They are not its to end.
    static INHERITED: LazyLock<Vec<Pid>> = LazyLock::new(children);

    pub fn command(program: &OsStr) -> Command {
        Command::new(program)
    }

    /// Dropping it ends all that its scope covers.
    pub struct Process {
        pub child: Child,
        id: Pid,
        scope: Scope,
        /// The variable by which its orphans can be told from those of other commands.
        lease: Option<String>,
    }

    impl Process {
        pub fn start(command: &mut Command, scope: Scope) -> io::Result<Self> {
            if scope != Scope::Command {
                adopt_orphans()?;
            }
            Self::spawn(command, scope, true)
        }

        /// For a server, which Ctrl+C must not reach before its command has ended.
        pub fn start_helper(command: &mut Command) -> io::Result<Self> {
            Self::spawn(command, Scope::Group, false)
        }

        fn spawn(command: &mut Command, scope: Scope, is_command: bool) -> io::Result<Self> {
            LazyLock::force(&INHERITED);
            if scope == Scope::Group {
                command.process_group(0);
            }
            let mut variables = command.as_std().get_envs();
            let lease = variables.find_map(|(name, value)| value.filter(|_| name == "VPOD_LEASE"));
            let lease = lease.map(|token| format!("VPOD_LEASE={}", token.display()));
            let child = command.spawn()?;
            let id = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
            let id = id.ok_or(io::ErrorKind::NotFound)?;
            STARTED.lock().push((id, is_command));
            Ok(Self {
                child,
                id,
                scope,
                lease,
            })
        }

        pub(super) fn request_stop(&mut self, request: StopRequest) {
            // It may have ended by now.
            let _ = match (self.child.id(), request, self.scope) {
                (Some(_), _, Scope::Group) => {
                    kill_process_group(self.id, request.unwrap_or(Signal::INT))
                }
                (Some(_), Some(signal), _) => kill_process(self.id, signal),
                _ => Ok(()),
            };
        }

        pub(super) fn kill(&mut self) -> io::Result<()> {
            self.child.start_kill()
        }
    }

    impl Drop for Process {
        fn drop(&mut self) {
            let mut started = STARTED.lock();
            let was_command = started.contains(&(self.id, true));
            started.retain(|(id, _)| *id != self.id);
            if self.scope == Scope::Group {
                let _ = kill_process_group(self.id, Signal::KILL);
            }
            let is_last = started.iter().all(|(_, is_command)| !is_command);
            let is_known =
                |child| INHERITED.contains(&child) || started.iter().any(|(id, _)| *id == child);
            if self.scope != Scope::Command && was_command {
                kill_children(|child| is_known(child) || !(is_last || self.owns(child)));
            }
        }
    }

    impl Process {
        /// One that has dropped the variable could be any running command's, and waits for the last.
        fn owns(&self, orphan: Pid) -> bool {
            let variables = std::fs::read(format!("/proc/{}/environ", orphan.as_raw_pid()));
            let lease = self.lease.as_ref().map(String::as_bytes);
            variables.is_ok_and(|all| all.split(|byte| *byte == 0).any(|it| Some(it) == lease))
        }
    }

    pub(super) fn has_died(status: ExitStatus) -> bool {
        status.signal().is_some()
    }

    /// As a shell reports it.
    pub fn exit_code(status: ExitStatus) -> u8 {
        let code = status.code().or(status.signal().map(|signal| 128 + signal));
        code.and_then(|code| code.try_into().ok()).unwrap_or(1)
    }
}

#[cfg(windows)]
mod platform {
    use std::ffi::OsStr;
    use std::io;
    use std::path::PathBuf;
    use std::process::ExitStatus;

    use tokio::process::{Child, Command};
    use windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP;

    use super::{Scope, StopRequest};
    use crate::util::os::Job;

    /// `Command` looks only for an `.exe`, and `npm` is `npm.cmd`. Given a script's path, it quotes
    /// the arguments for `cmd.exe`.
    pub fn command(program: &OsStr) -> Command {
        let is_script = |path: &PathBuf| {
            let extension = path.extension().unwrap_or_default();
            extension.eq_ignore_ascii_case("cmd") || extension.eq_ignore_ascii_case("bat")
        };
        let script = which::which(program).ok().filter(is_script);
        Command::new(script.unwrap_or_else(|| program.into()))
    }

    /// The job holds what the command starts, which the end of a script's `cmd.exe` would not stop.
    pub struct Process {
        pub child: Child,
        job: Job,
    }

    impl Process {
        pub fn start(command: &mut Command, scope: Scope) -> io::Result<Self> {
            let job = match scope {
                Scope::Command => Job::allowing_breakaway()?,
                Scope::Tree | Scope::Group => Job::killing_on_close()?,
            };
            let child = command.spawn()?;
            // It may have ended by now.
            let _ = job.assign(&child);
            Ok(Self { child, job })
        }

        /// For a server, which Ctrl+C must not reach before its command has ended.
        pub fn start_helper(command: &mut Command) -> io::Result<Self> {
            Self::start(
                command.creation_flags(CREATE_NEW_PROCESS_GROUP),
                Scope::Group,
            )
        }

        pub(super) fn request_stop(&mut self, request: StopRequest) {
            if request {
                // It may have ended by now.
                let _ = self.kill();
            }
        }

        pub(super) fn kill(&mut self) -> io::Result<()> {
            self.child.start_kill().and(self.job.terminate())
        }
    }

    /// The codes of exceptions, .NET's among them, have their two highest bits set. A plain -1 does too.
    pub(super) fn has_died(status: ExitStatus) -> bool {
        status
            .code()
            .is_some_and(|code| (-0x4000_0000..-0xffff).contains(&code))
    }

    /// A code that does not fit a byte still reads as a failure.
    pub fn exit_code(status: ExitStatus) -> u8 {
        (status.code().and_then(|code| code.try_into().ok())).unwrap_or(1)
    }
}
