//! The plan that `run` and `explore` follow, with the scenario's lines already parsed.

use std::ffi::OsString;
use std::time::Duration;

use super::scenario::Scenario;
use crate::client::control::Action;
use crate::client::testbed::{Result, Source, Step, Testbed};
use crate::util::secrets::Secrets;

const DEFAULT_WITHIN: Duration = Duration::from_secs(60);

pub struct Plan {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    pub source: Source,
    /// The scenario as written, with the values of the flags in place of its own.
    pub scenario: Scenario,
    pub setup: Vec<Step>,
    pub expect: Vec<Step>,
    pub expect_if_success: Vec<Step>,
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

    /// Restores the pods, unless the server is the run's own, and returns the cursor at which they
    /// are fresh.
    pub async fn refresh(&self, testbed: &Testbed<'_>) -> Result<String> {
        if !self.source.is_own_server() {
            let restore = Action::Restore {
                wipe_key: self.wipe,
                wipe_apps: self.wipe,
                wipe_games: self.wipe,
            };
            testbed.apply(restore).await?;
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
