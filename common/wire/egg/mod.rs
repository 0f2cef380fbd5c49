//! The egg: a mission's description, as lines of `[section]` and `key=value`.

mod assembler;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fmt;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use serde::Deserialize;

pub use self::assembler::{Assembler, AssemblyError};
use super::mission::Game;
use super::setting::{SettingError, check_distinct};
use crate::util::text::{clip, excerpt};

/// A summary goes into every status, so no value in it may be as large as the egg.
const MAX_SUMMARY_VALUE: usize = 256;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Settings {
    encoding: String,
    line_separator: String,
    summary: Names,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Names {
    mission_section: String,
    adventure: String,
    map: String,
    scenario: String,
    pilots_section: String,
    pilot: String,
    pilot_name: String,
}

/// One `key=value` line. Its texts are borrowed, since copying a long section name for each line
/// could exhaust memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Field<'a> {
    pub section: &'a str,
    pub key: &'a str,
    pub value: &'a str,
}

/// Writes the field as a short excerpt that is safe to show.
impl fmt::Display for Field<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let section = self.section;
        let key = self.key;
        let value = self.value;
        let line = if section.is_empty() {
            format!("{key}={value}")
        } else {
            format!("[{section}] {key}={value}")
        };
        f.write_str(&excerpt(&line))
    }
}

/// The main values of an egg. A field is empty if the egg lacks it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Summary {
    pub adventure: String,
    pub map: String,
    pub scenario: String,
    /// The addresses of the pilots.
    pub pilots: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pilot {
    pub address: String,
    pub name: String,
}

#[derive(Debug, Clone)]
pub struct Format {
    encoding: &'static Encoding,
    separator: String,
    names: Names,
}

impl Format {
    pub(super) fn new(settings: Settings) -> Result<Self, SettingError> {
        let label = settings.encoding;
        let encoding = Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
            let reason = format!("\"{label}\" is unknown; try utf-8, utf-16le or windows-1252");
            SettingError::new("egg.encoding", reason)
        })?;
        let separator = settings.line_separator;
        let names = settings.summary;
        check_distinct("egg", &[("line-separator", &separator)], &[])?;
        let keys = [
            ("adventure", &names.adventure),
            ("map", &names.map),
            ("scenario", &names.scenario),
            ("pilot", &names.pilot),
        ];
        check_distinct("egg.summary", &keys, &[])?;
        Ok(Self {
            encoding,
            separator,
            names,
        })
    }

    /// The lines that are not blank, section headings among them.
    pub fn lines(&self, egg: &[u8]) -> Vec<String> {
        self.split(&self.text(egg)).map(str::to_owned).collect()
    }

    /// Summarizes an egg. Each key is taken from its own section or, failing that, from any
    /// section.
    pub fn summary(&self, egg: &[u8]) -> Summary {
        let names = &self.names;
        let wanted = [&names.adventure, &names.map, &names.scenario];
        let text = self.text(egg);
        // In both, index 0 holds what the expected section has, and index 1 what the others have.
        let mut mission = [[None; 2]; 3];
        let mut pilots = [Vec::new(), Vec::new()];
        for field in self.fields(&text) {
            let section = field.section;
            let key = field.key;
            let value = field.value;
            let is_outside = |expected: &str| usize::from(!section.eq_ignore_ascii_case(expected));
            if key.eq_ignore_ascii_case(&names.pilot) {
                pilots[is_outside(&names.pilots_section)].push(value);
            } else if let Some(at) = wanted.iter().position(|it| key.eq_ignore_ascii_case(it)) {
                mission[at][is_outside(&names.mission_section)].get_or_insert(value);
            }
        }
        let clipped = |value| clip(value, MAX_SUMMARY_VALUE).into_owned();
        let [adventure, map, scenario] =
            mission.map(|[inside, outside]| clipped(inside.or(outside).unwrap_or("")));
        let pilots = pilots.into_iter().find(|found| !found.is_empty());
        Summary {
            adventure,
            map,
            scenario,
            pilots: pilots.into_iter().flatten().map(clipped).collect(),
        }
    }

    /// Builds a minimal egg that lists these pilots.
    pub fn compose(&self, game: Game, pilots: &[Pilot]) -> Vec<u8> {
        let names = &self.names;
        let (map, scenario) = match game {
            Game::RedPlanet => ("canal", "race"),
            Game::BattleTech => ("arena", "skirmish"),
        };
        let mut lines = vec![
            format!("[{}]", names.mission_section),
            format!("{}={game}", names.adventure),
            format!("{}={map}", names.map),
            format!("{}={scenario}", names.scenario),
            format!("[{}]", names.pilots_section),
        ];
        lines.extend(
            pilots
                .iter()
                .map(|pilot| format!("{}={}", names.pilot, pilot.address)),
        );
        for pilot in pilots {
            lines.push(format!("[{}]", pilot.address));
            lines.push(format!("{}={}", names.pilot_name, pilot.name));
        }
        // A name from a roster must not be able to start a line of its own.
        let one_line = |line: &String| self.split(line).collect::<Vec<_>>().join(" ");
        let text: String = lines
            .iter()
            .map(|line| one_line(line) + &self.separator)
            .collect();
        if self.encoding == UTF_16LE {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if self.encoding == UTF_16BE {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            self.encoding.encode(&text).0.into_owned()
        }
    }

    pub fn text<'a>(&self, egg: &'a [u8]) -> Cow<'a, str> {
        self.encoding.decode(egg).0
    }

    /// Returns what to tell the user if the egg's bytes are not in the dialect's encoding.
    pub fn encoding_warning(&self, egg: &[u8]) -> Option<String> {
        let (_, encoding, has_errors) = self.encoding.decode(egg);
        has_errors.then(|| {
            format!(
                "the egg is not valid {}, so some of its letters cannot be read; set egg.encoding in the dialect, for example to windows-1252",
                encoding.name()
            )
        })
    }

    fn split<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        text.split(self.separator.as_str())
            .flat_map(|part| part.split(['\n', '\r', '\0']))
            .map(str::trim)
            .filter(|line| !line.is_empty())
    }

    /// The `key=value` lines of an egg's [text](Self::text), in order.
    pub fn fields<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Field<'a>> {
        let mut section = "";
        self.split(text).filter_map(move |line| {
            if let Some(name) = line.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
                section = name.trim();
                return None;
            }
            let (key, value) = line.split_once('=')?;
            Some(Field {
                section,
                key: key.trim_end(),
                value: value.trim_start(),
            })
        })
    }
}
