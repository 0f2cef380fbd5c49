//! Running a user's command on a testbed's pods.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::time::Duration;

use super::capture::Capture;
use super::error::{Error, Result};
use super::lease::{self, PreparedCommand, variables};
use super::pods::Testbed;
use super::process::{End, Mode, Process, exit_code};
use super::running_time;
use super::signals::TERMINATE;

/// How long a background command has to end once it is asked to, and how long a stopped command's
/// last output may take.
const SHORT_GRACE: Duration = Duration::from_secs(1);

/// Where a command's output goes, besides being kept.
pub struct Streams {
    pub stdout: File,
    pub stderr: File,
}

impl Streams {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(Self {
            stdout: self.stdout.try_clone()?,
            stderr: self.stderr.try_clone()?,
        })
    }
}

#[derive(Clone, Copy, Default)]
pub struct CommandOptions<'a> {
    /// With no streams, the output is only kept.
    pub streams: Option<&'a Streams>,
    /// Whether the command gets this program's input and its terminal.
    pub is_foreground: bool,
    /// The process whose buttons the command presses.
    pub console_id: Option<u32>,
}

/// A command that has been started. Dropping this value ends it, and all that it started.
pub struct RunningCommand {
    words: Vec<OsString>,
    process: Process,
    capture: Capture,
    grace: Duration,
    /// The exit code as the system gave it, once the command has ended by itself.
    pub exit_code: Option<i32>,
    /// The command's credentials last as long as this value.
    _prepared: PreparedCommand,
}

/// A command that has ended.
pub struct FinishedCommand {
    pub end: End,
    /// The start and the end of what the command printed, which may hold secrets.
    pub output: String,
}

impl RunningCommand {
    /// Returns the command's process id. It fails if the command could not be started.
    pub async fn id(&mut self) -> Result<Option<u32>> {
        let id = self.process.id().await;
        id.map_err(|cause| self.cannot_run(cause))
    }

    /// Returns once the command has ended by itself. Cancelling it loses nothing.
    pub async fn wait(&mut self) -> Result<End> {
        let status = self.process.wait().await;
        let status = status.map_err(|cause| self.cannot_run(cause))?;
        self.exit_code = status.code().or(Some(exit_code(status).into()));
        self.capture.drain().await;
        Ok(status.into())
    }

    /// The start and the end of what the command has printed so far, which may hold secrets.
    pub fn output(&self) -> String {
        self.capture.text()
    }

    fn cannot_run(&self, cause: io::Error) -> Error {
        lease::Error::cannot_run(&self.words, cause).into()
    }
}

impl Testbed<'_> {
    pub async fn start_command(
        &self,
        words: &[OsString],
        options: CommandOptions<'_>,
    ) -> Result<RunningCommand> {
        let cannot_run = |cause| lease::Error::cannot_run(words, cause);
        let mut prepared = PreparedCommand::new(&self.lease, words).await?;
        prepared.set(variables::RUN, "1");
        match options.console_id {
            Some(id) => prepared.set(variables::CONSOLE_PID, id.to_string()),
            None => prepared.remove(variables::CONSOLE_PID),
        }
        let mut capture = Capture::default();
        let piped = match options.streams {
            Some(streams) => {
                let Streams { stdout, stderr } = streams.try_clone().map_err(cannot_run)?;
                capture.echoing_to(stdout, stderr)
            }
            None => capture.silently(),
        };
        let (stdout, stderr) = piped.map_err(cannot_run)?;
        let (mode, grace) = if options.is_foreground {
            (Mode::Foreground, lease::GRACE)
        } else {
            (Mode::Background, SHORT_GRACE)
        };
        let launch = prepared.launch(mode, stdout, stderr);
        Ok(RunningCommand {
            words: words.to_vec(),
            process: Process::start(launch).map_err(cannot_run)?,
            capture,
            grace,
            exit_code: None,
            _prepared: prepared,
        })
    }

    /// Runs the command, and returns once it and all its descendants have ended.
    pub async fn run_command(
        &self,
        words: &[OsString],
        within: Duration,
        options: CommandOptions<'_>,
    ) -> Result<FinishedCommand> {
        let command = self.start_command(words, options).await?;
        self.finish_command(command, within).await
    }

    /// Waits for the command's end, and stops it if that takes longer than `within`.
    pub async fn finish_command(
        &self,
        mut command: RunningCommand,
        within: Duration,
    ) -> Result<FinishedCommand> {
        let process = &mut command.process;
        let ending = async {
            let (request, end) = tokio::select! {
                biased;
                status = process.wait() => return status.map(End::from),
                request = self.interrupt.wait() => (request, End::Interrupted),
                () = self.lease_ended.cancelled() => (TERMINATE, End::Interrupted),
                () = running_time::sleep(within) => (TERMINATE, End::TimedOut),
            };
            process.stop(request, command.grace).await.map(|_| end)
        };
        let ended = ending.await;
        let mut end = ended.map_err(|cause| command.cannot_run(cause))?;

        // A slow reader of the output is waited for, unless the run has been told to end.
        let has_waited_enough = async {
            if matches!(end, End::Exited(_) | End::Died(_)) {
                self.interrupt.wait().await;
            }
            tokio::time::sleep(SHORT_GRACE).await;
        };
        tokio::select! {
            () = command.capture.drain() => {}
            () = has_waited_enough => {}
        }
        // The terminal's Ctrl+C may have ended the command before this program has seen it.
        tokio::task::yield_now().await;
        if self.interrupt.is_set() {
            end = End::Interrupted;
        }
        Ok(FinishedCommand {
            end,
            output: command.output(),
        })
    }

    /// Waits for this long. It fails at once if the job is interrupted or loses its lease.
    pub async fn pause(&self, time: Duration) -> Result {
        tokio::select! {
            biased;
            _ = self.interrupt.wait() => Err(Error::Interrupted),
            () = self.lease_ended.cancelled() => Err(Error::Interrupted),
            () = running_time::sleep(time) => Ok(()),
        }
    }
}
