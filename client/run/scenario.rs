//! A scenario's file. Its lines are `vpodctl`'s own command lines, which the command line reads.

use std::num::NonZeroU32;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use toml::Spanned;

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
        for lines in [
            &mut scenario.setup,
            &mut scenario.expect,
            &mut scenario.expect_if_success,
        ] {
            lines.retain(|line| !line.text.trim().is_empty());
            (lines.iter_mut()).for_each(|line| line.number = line_at(&source, line.number));
        }
        Ok(scenario)
    }

    pub fn lines(&self) -> impl Iterator<Item = &Line> {
        (self.setup.iter().chain(&self.expect)).chain(&self.expect_if_success)
    }

    pub fn to_toml(&self) -> String {
        toml::to_string_pretty(self).expect("a scenario has only numbers and texts")
    }
}
