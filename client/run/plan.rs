//! The plan that `run` and `explore` follow, with the scenario's lines already parsed.

use std::ffi::OsString;
use std::time::Duration;

use super::round::Round;
use super::scenario::Scenario;
use crate::client::control::Action;
use crate::client::testbed::{Result, Source, Step, Testbed};
use crate::util::secrets::Secrets;

const DEFAULT_WITHIN: Duration = Duration::from_secs(60);

/// A console that stays open.
pub enum Console {
    Started {
        /// The command as it was typed.
        line: String,
        /// The program and its arguments.
        words: Vec<OsString>,
    },
    /// It already runs against a named server.
    Attached,
}

pub struct Plan {
    pub console: Option<Console>,
    /// The program and its arguments. With a console that stays, it presses that console's buttons,
    /// and may be empty.
    pub command: Vec<OsString>,
    pub source: Source,
    /// The scenario as written, with the values of the flags in place of its own.
    pub scenario: Scenario,
    pub setup: Vec<Step>,
    pub expect: Vec<Step>,
    pub expect_if_success: Vec<Step>,
    pub rounds: Vec<Round>,
    /// Whether a named server's pods lose their keys, apps and games before the setup.
    pub wipe: bool,
    pub setup_acts_as_console: bool,
    /// Whether the run itself must check that the command connected to a pod. `may-fail` would pass
    /// a command that fails at once, and a rule would mistake the setup's console for the command.
    pub needs_a_console: bool,
    /// The secrets that are written in the command or the scenario.
    pub secrets: Secrets,
}

impl Plan {
    pub fn within(&self) -> Duration {
        self.scenario.within.unwrap_or(DEFAULT_WITHIN)
    }

    pub fn is_attached(&self) -> bool {
        matches!(self.console, Some(Console::Attached))
    }

    /// The program and the arguments of the console that stays, if this job starts one.
    pub fn console_words(&self) -> &[OsString] {
        match &self.console {
            Some(Console::Started { words, .. }) => words,
            _ => &[],
        }
    }

    pub fn console_line(&self) -> Option<&str> {
        match &self.console {
            Some(Console::Started { line, .. }) => Some(line),
            _ => None,
        }
    }

    /// Restores the pods, unless the server is the run's own, and returns the cursor at which they
    /// are fresh. An attached console's pods stay as they are, since a restore cuts its connections.
    pub async fn refresh(&self, testbed: &Testbed<'_>) -> Result<String> {
        if !self.source.is_own_server() {
            let restore = Action::Restore {
                wipe_key: self.wipe,
                wipe_apps: self.wipe,
                wipe_games: self.wipe,
            };
            if !self.is_attached() {
                testbed.apply(restore).await?;
            }
            if let Some(speed) = self.scenario.speed {
                testbed.apply(Action::SetClockSpeed(speed)).await?;
            }
        }
        testbed.cursor().await
    }

    /// The cursor after which a console on the pods is the command, and not a step of the setup.
    pub async fn command_start(&self, testbed: &Testbed<'_>, fresh_cursor: &str) -> Result<String> {
        if !self.setup_acts_as_console {
            return Ok(fresh_cursor.to_owned());
        }
        // Verify waits until the pods have seen the setup's connections close.
        let answers = testbed.verify(Vec::new(), fresh_cursor).await?;
        Ok(testbed.all().cursor_of(&answers, |it| &it.cursor))
    }
}
