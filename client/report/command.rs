//! Runs a command or a console that a test has started, and answers the test's questions about it.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tonic::Code;

use super::{Error, Pods};
use crate::client::testbed::process::End;
use crate::client::testbed::signals::Interrupt;
use crate::client::testbed::{self, CommandOptions, RunningCommand, Source, Testbed, running_time};
use crate::util::text::{clip, printable};

const LINES_SHOWN: usize = 20;
const MAX_LINE_LENGTH: usize = 500;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StartCommand {
    words: Vec<String>,
    /// The process id of the test's console, whose buttons this command may press.
    console_id: Option<u32>,
}

/// A question after the start. Its answer is the command's state.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CommandRequest {
    /// The answer waits this long for the command to end.
    wait_seconds: f64,
    /// Whether a command that still runs after that is stopped.
    stop: bool,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CommandState {
    process_id: Option<u32>,
    /// There is none while the command runs, or if it was stopped.
    exit_code: Option<i32>,
    /// A sentence that names the program, and says how it has ended. Its arguments are left out,
    /// since they may have a key that no server knows.
    pub(super) heading: String,
    /// The heading, and the last lines of the output.
    pub(super) summary: String,
    /// The start and the end of all that it has printed.
    pub(super) output: String,
}

impl StartCommand {
    /// Answers once when the command has started, and once for each request. When the requests end,
    /// so do the command and all that it has started.
    pub async fn serve(
        self,
        pods: &Pods,
        interrupt: &Interrupt,
        requests: &mut mpsc::UnboundedReceiver<CommandRequest>,
        answer: &dyn Fn(&CommandState),
    ) -> Result<(), Error> {
        if self.words.is_empty() {
            return Err(Error::new(Code::InvalidArgument, "the command is empty"));
        }
        let served = self.follow(pods, interrupt, requests, answer).await;
        served.map_err(|error| Error::new(Code::FailedPrecondition, error))
    }

    async fn follow(
        &self,
        pods: &Pods,
        interrupt: &Interrupt,
        requests: &mut mpsc::UnboundedReceiver<CommandRequest>,
        answer: &dyn Fn(&CommandState),
    ) -> testbed::Result {
        let source = Source::Test(pods.targets.clone());
        let testbed = Testbed::open(&source, interrupt, &drop).await?;
        let words = Vec::from_iter(self.words.iter().map(OsString::from));
        let options = CommandOptions {
            console_id: self.console_id,
            ..Default::default()
        };
        let mut command = testbed.start_command(&words, options).await?;
        let process_id = command.id().await?;
        let state = |ending: &str, exit_code, output| CommandState {
            process_id,
            exit_code,
            ..self.describe(ending, output)
        };

        let mut end = None;
        let mut request = CommandRequest {
            wait_seconds: 0.0,
            stop: false,
        };
        loop {
            let time = Duration::try_from_secs_f64(request.wait_seconds).unwrap_or(Duration::MAX);
            tokio::select! {
                biased;
                ended = wait_for_end(&mut command, &mut end) => ended?,
                _ = interrupt.wait() => break,
                () = running_time::sleep(time) => {}
            }
            match end {
                Some(End::Exited(_)) => {
                    let ending = format!("exited with {}", command.exit_code.unwrap_or_default());
                    answer(&state(&ending, command.exit_code, command.output()));
                }
                Some(end) => answer(&state(
                    &end.to_string(),
                    command.exit_code,
                    command.output(),
                )),
                None if request.stop => break,
                None => answer(&state("is still running", None, command.output())),
            }
            // The command is watched between requests too, so that its descendants end with it.
            let next = loop {
                tokio::select! {
                    biased;
                    ended = wait_for_end(&mut command, &mut end), if end.is_none() => ended?,
                    next = requests.recv() => break next,
                    _ = interrupt.wait() => break None,
                }
            };
            let Some(next) = next else {
                break;
            };
            request = next;
        }
        let stopped = testbed.finish_command(command, Duration::ZERO).await?;
        answer(&state("was stopped", None, stopped.output));
        Ok(())
    }

    fn describe(&self, ending: &str, output: String) -> CommandState {
        let program = Path::new(&self.words[0]).file_name().unwrap_or_default();
        let heading = format!("The command {} {ending}.", program.display());
        let lines = Vec::from_iter(output.lines());
        let mut summary = match lines.len() {
            0 => format!("{heading} It printed nothing."),
            1..=LINES_SHOWN => format!("{heading} It printed:"),
            _ => format!("{heading} Its last {LINES_SHOWN} lines:"),
        };
        for line in &lines[lines.len().saturating_sub(LINES_SHOWN)..] {
            summary += &format!("\n  | {}", printable(&shorten(line)));
        }
        CommandState {
            heading,
            summary,
            output,
            ..Default::default()
        }
    }
}

/// Cuts a long line between two words, since half of a key would no longer be found and hidden.
fn shorten(line: &str) -> String {
    let clipped = clip(line, MAX_LINE_LENGTH);
    if clipped == line {
        return line.to_owned();
    }
    let (whole_words, _) = clipped.rsplit_once(' ').unwrap_or_default();
    format!("{whole_words} ...")
}

async fn wait_for_end(command: &mut RunningCommand, end: &mut Option<End>) -> testbed::Result {
    if end.is_none() {
        *end = Some(command.wait().await?);
    }
    Ok(())
}
