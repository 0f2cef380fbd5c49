//! A scenario's file. Its lines are `vpodctl`'s own command lines, which the command line reads.

use std::num::NonZeroU32;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::plan::Console;
use crate::util::text::decode;
use crate::util::toml_file::{TomlError, line_at, parse_toml};

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Scenario {
    pub pods: Option<NonZeroU32>,
    pub seed: Option<u32>,
    pub speed: Option<f64>,
    #[serde(with = "humantime_serde", skip_serializing_if = "Option::is_none")]
    pub within: Option<Duration>,
    /// How long a console that stays may take to return to its habits.
    #[serde(with = "humantime_serde", skip_serializing_if = "Option::is_none")]
    pub recover_within: Option<Duration>,
    /// The command may exit with any code, as long as it neither hangs nor dies.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub may_fail: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub setup: Vec<Line>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expect: Vec<Line>,
    /// The checks that must also hold if the command exits with 0.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expect_if_success: Vec<Line>,
    #[serde(rename = "round", skip_serializing_if = "Vec::is_empty")]
    pub rounds: Vec<Round>,
    pub finding: Option<Finding>,
}

/// One outage: the pods are broken, the console is watched, and the pods are mended.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Round {
    #[serde(rename = "break", skip_serializing_if = "Vec::is_empty")]
    pub break_lines: Vec<Line>,
    /// The console is stopped before the break, and started again after it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub restart_console: bool,
    /// How long the console is watched before its buttons are pressed.
    #[serde(rename = "for", with = "humantime_serde")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watch_time: Option<Duration>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expect: Vec<Line>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mend: Vec<Line>,
}

/// A finding of `explore` that the run must not show.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Finding {
    pub id: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skip_rule: Vec<String>,
    #[serde(default, skip_serializing_if = "GivenLimits::is_empty")]
    pub limits: GivenLimits,
}

/// The limits that the user has set. `explore` derives the others from a run with no fault.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct GivenLimits {
    #[serde(with = "humantime_serde", skip_serializing_if = "Option::is_none")]
    pub checked_within: Option<Duration>,
    #[serde(with = "humantime_serde", skip_serializing_if = "Option::is_none")]
    pub polled_within: Option<Duration>,
    pub max_connections: Option<u32>,
    pub max_rate: Option<u32>,
}

impl GivenLimits {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(from = "Spanned<String>", into = "String")]
pub struct Line {
    pub text: String,
    /// The line's number in its file, counted from 1, or 0 if it comes from no file.
    pub number: usize,
}

impl From<Spanned<String>> for Line {
    /// Leaves a byte offset in `number`, for `Scenario::parse` to convert.
    fn from(text: Spanned<String>) -> Self {
        Self {
            number: text.span().start,
            text: text.into_inner(),
        }
    }
}

impl From<String> for Line {
    fn from(text: String) -> Self {
        Self { text, number: 0 }
    }
}

impl From<Line> for String {
    fn from(line: Line) -> Self {
        line.text
    }
}

impl Scenario {
    pub fn parse(bytes: &[u8]) -> Result<Self, TomlError> {
        let mut scenario: Self = parse_toml(bytes)?;
        let source = decode(bytes);
        let mut lists = vec![
            &mut scenario.setup,
            &mut scenario.expect,
            &mut scenario.expect_if_success,
        ];
        for round in &mut scenario.rounds {
            lists.extend([&mut round.break_lines, &mut round.expect, &mut round.mend]);
        }
        for lines in lists {
            lines.retain(|line| !line.text.trim().is_empty());
            for line in lines {
                line.number = line_at(&source, line.number);
            }
        }
        Ok(scenario)
    }

    /// All the lines, in the order of the fields that hold them.
    pub fn lines(&self) -> impl Iterator<Item = &Line> {
        let own = [&self.setup, &self.expect, &self.expect_if_success];
        let rounds = self.rounds.iter();
        let of_rounds = rounds.flat_map(|it| [&it.break_lines, &it.expect, &it.mend]);
        own.into_iter().chain(of_rounds).flatten()
    }

    /// Returns what keeps the scenario from being run with this console, or with a command that exits.
    pub fn misfit(&self, console: Option<&Console>) -> Option<&'static str> {
        let restarts = self.rounds.iter().any(|round| round.restart_console);
        let only_breaks = |round: &Round| {
            let break_lines = round.break_lines.clone();
            *round
                == Round {
                    break_lines,
                    ..Default::default()
                }
        };
        match console {
            None if self.rounds.len() > 1 || !self.rounds.iter().all(only_breaks) => Some(
                "it is for a console that stays, so give --console or --attach; a command that exits can have one round, with only `break`",
            ),
            Some(_) if self.may_fail || !self.expect_if_success.is_empty() => Some(
                "`may-fail` and `expect-if-success` are for a command that exits, and the exit code of a console's buttons is ignored",
            ),
            Some(Console::Attached) if restarts => Some("an attached console cannot be restarted"),
            _ => None,
        }
    }

    pub fn to_toml(&self) -> String {
        toml::to_string_pretty(self).expect("a scenario has only numbers and texts")
    }
}
