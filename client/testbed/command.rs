//! Running a user's command on a testbed's pods.

use std::ffi::OsString;
use std::fs::File;
use std::time::Duration;

use super::capture::Capture;
use super::error::Result;
use super::lease::{self, PreparedCommand, variables};
use super::pods::Testbed;
use super::process::{End, Mode, Process};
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

/// A command that has ended.
pub struct FinishedCommand {
    pub end: End,
    /// The start and the end of what the command printed, which may hold secrets.
    pub output: String,
}

impl Testbed<'_> {
    /// Runs the command, and returns once it and all its descendants have ended. With no streams,
    /// it runs in the background.
    pub async fn run_command(
        &self,
        words: &[OsString],
        within: Duration,
        streams: Option<Streams>,
    ) -> Result<FinishedCommand> {
        let cannot_run = |cause| lease::Error::cannot_run(words, cause);
        let mut prepared = PreparedCommand::new(&self.lease, words).await?;
        prepared.set(variables::RUN, "1");
        let mut capture = Capture::default();
        let (piped, mode, grace) = match streams {
            Some(Streams { stdout, stderr }) => {
                let piped = capture.echoing_to(stdout, stderr);
                (piped, Mode::Foreground, lease::GRACE)
            }
            None => (capture.silently(), Mode::Background, SHORT_GRACE),
        };
        let (stdout, stderr) = piped.map_err(cannot_run)?;
        let launch = prepared.launch(mode, stdout, stderr);
        let mut process = Process::start(launch).map_err(cannot_run)?;

        let ending = async {
            let (request, end) = tokio::select! {
                biased;
                status = process.wait() => return status.map(End::from),
                request = self.interrupt.wait() => (request, End::Interrupted),
                () = self.lease_ended.cancelled() => (TERMINATE, End::Interrupted),
                () = running_time::sleep(within) => (TERMINATE, End::TimedOut),
            };
            process.stop(request, grace).await.map(|_| end)
        };
        let mut end = ending.await.map_err(cannot_run)?;

        // A slow reader of the output is waited for, unless the run has been told to end.
        let has_waited_enough = async {
            if matches!(end, End::Exited(_) | End::Died(_)) {
                self.interrupt.wait().await;
            }
            tokio::time::sleep(SHORT_GRACE).await;
        };
        tokio::select! {
            () = capture.drain() => {}
            () = has_waited_enough => {}
        }
        // The terminal's Ctrl+C may have ended the command before this program has seen it.
        tokio::task::yield_now().await;
        if self.interrupt.is_set() {
            end = End::Interrupted;
        }
        Ok(FinishedCommand {
            end,
            output: capture.text(),
        })
    }
}
