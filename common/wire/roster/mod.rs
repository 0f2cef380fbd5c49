//! The session roster: the file in which a lobby lists the slots that were claimed.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::mission::Game;
use super::setting::{SettingError, check_distinct};
use crate::util::json::{describe_members, items, member, quote};
use crate::util::text::{self, excerpt};

pub const SLOTS: u8 = 8;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Roster {
    pub session_key: String,
    pub game: Game,
    pub written_at: Timestamp,
    pub waiting: u32,
    /// The slots that were claimed. A reader puts them in order.
    pub slots: Vec<Slot>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Slot {
    /// The slot's number, which counts from 1.
    pub number: u8,
    pub name: String,
}

/// Why a file cannot be used as a roster.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RosterError {
    #[error("the roster is truncated: its JSON breaks off after {0} bytes")]
    Truncated(usize),
    #[error("the roster is unreadable: {0}")]
    Unreadable(String),
    #[error(
        "the roster is refused: its state is \"{found}\", not \"{expected}\" (roster.launching)"
    )]
    NotLaunching { found: String, expected: String },
    #[error("the roster is refused: slot {0} is out of the range 1 to {SLOTS}")]
    SlotOutOfRange(i64),
    #[error("the roster is refused: slot {0} is listed twice")]
    SlotTwice(u8),
    #[error("the roster is refused: it is for {found}, not {expected}")]
    OtherGame { found: Game, expected: Game },
    #[error("the roster is stale: it was written {} ago, and the limit is {}", seconds(*age), seconds(*max_age))]
    Stale { age: Duration, max_age: Duration },
    #[error("the roster is refused: it is dated {} in the future; check the lobby's clock and time zone", seconds(*.0))]
    FromTheFuture(Duration),
}

fn seconds(duration: Duration) -> humantime::FormattedDuration {
    humantime::format_duration(Duration::from_secs(duration.as_secs()))
}

impl Roster {
    /// Refuses a roster that is too old, or for another game than `game`.
    pub fn check(
        &self,
        now: Timestamp,
        max_age: Duration,
        game: Option<Game>,
    ) -> Result<(), RosterError> {
        let since = now.duration_since(self.written_at);
        let age = since.unsigned_abs();
        let found = self.game;
        match game {
            _ if age > max_age && since.is_negative() => Err(RosterError::FromTheFuture(age)),
            _ if age > max_age => Err(RosterError::Stale { age, max_age }),
            Some(expected) if expected != found => Err(RosterError::OtherGame { found, expected }),
            _ => Ok(()),
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct Format {
    launching: String,
    fields: Names,
    games: BTreeMap<Game, String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Names {
    session_key: String,
    game: String,
    state: String,
    written_at: String,
    waiting: String,
    slots: String,
    slot: String,
    name: String,
}

impl Format {
    pub(super) fn checked(self) -> Result<Self, SettingError> {
        let names = &self.fields;
        let top = [
            ("session-key", &names.session_key),
            ("game", &names.game),
            ("state", &names.state),
            ("written-at", &names.written_at),
            ("waiting", &names.waiting),
            ("slots", &names.slots),
        ];
        check_distinct("roster.fields", &top, &[])?;
        let slot = [("slot", &names.slot), ("name", &names.name)];
        check_distinct("roster.fields", &slot, &[])?;
        let games = Game::ALL.map(|game| (game.key(), &self.games[&game]));
        check_distinct("roster.games", &games, &[])?;
        check_distinct("roster", &[("launching", &self.launching)], &[])?;
        Ok(self)
    }

    pub fn read(&self, file: &[u8]) -> Result<Roster, RosterError> {
        // A write that was cut short leaves half a character, or zeros, at the end.
        let text = text::decode(file);
        let json = text.trim_end_matches(['\0', char::REPLACEMENT_CHARACTER]);
        let root: Value = serde_json::from_str(json).map_err(|error| {
            if error.is_eof() {
                RosterError::Truncated(file.len())
            } else {
                RosterError::Unreadable(format!("bad JSON: {error}"))
            }
        })?;
        let names = &self.fields;
        let state = required(&root, &names.state, string)?;
        if !state.eq_ignore_ascii_case(&self.launching) {
            return Err(RosterError::NotLaunching {
                found: excerpt(&state),
                expected: self.launching.clone(),
            });
        }
        let session_key = required(&root, &names.session_key, string)?;
        let game = required(&root, &names.game, |game| self.game(game))?;
        let written_at = required(&root, &names.written_at, time)?;
        let waiting = optional(&root, &names.waiting, number)?;
        let listed_slots = required(&root, &names.slots, Ok)?;
        let slots = self.slots(listed_slots)?;
        Ok(Roster {
            session_key,
            game,
            written_at,
            waiting,
            slots,
        })
    }

    /// Writes a roster file as a lobby would. `launching` says whether its state is the one that
    /// starts a mission.
    pub fn write(&self, roster: &Roster, launching: bool) -> Vec<u8> {
        let names = &self.fields;
        let slot = |slot: &Slot| json!({ &names.slot: slot.number, &names.name: slot.name });
        let state = if launching {
            self.launching.clone()
        } else {
            format!("not-{}", self.launching)
        };
        let file = json!({
            &names.session_key: roster.session_key,
            &names.game: self.games[&roster.game],
            &names.state: state,
            &names.written_at: roster.written_at.to_string(),
            &names.waiting: roster.waiting,
            &names.slots: roster.slots.iter().map(slot).collect::<Value>(),
        });
        format!("{file:#}\n").into_bytes()
    }

    fn game(&self, value: &Value) -> Result<Game, &'static str> {
        let string = string(value)?;
        let named = self
            .games
            .iter()
            .find(|(_, it)| it.eq_ignore_ascii_case(&string));
        if let Some((game, _)) = named {
            return Ok(*game);
        }
        string
            .parse()
            .map_err(|_| "is none of the games in roster.games")
    }

    fn slots(&self, listed: &Value) -> Result<Vec<Slot>, RosterError> {
        let mut slots: Vec<Slot> = Vec::new();
        for slot in items(listed) {
            let claimed: i64 = required(slot, &self.fields.slot, number)?;
            let number = u8::try_from(claimed)
                .ok()
                .filter(|number| (1..=SLOTS).contains(number))
                .ok_or(RosterError::SlotOutOfRange(claimed))?;
            if slots.iter().any(|slot| slot.number == number) {
                return Err(RosterError::SlotTwice(number));
            }
            let name = optional(slot, &self.fields.name, string)?;
            slots.push(Slot { number, name });
        }
        slots.sort_by_key(|slot| slot.number);
        Ok(slots)
    }
}

fn required<'a, T>(
    object: &'a Value,
    name: &str,
    read: impl Fn(&'a Value) -> Result<T, &'static str>,
) -> Result<T, RosterError> {
    let Some(value) = member(object, name) else {
        let found = describe_members(object);
        let reason = format!("\"{name}\" is missing ({found}); see roster.fields");
        return Err(RosterError::Unreadable(reason));
    };
    read(value)
        .map_err(|problem| RosterError::Unreadable(format!("{name} {} {problem}", quote(value))))
}

fn optional<T: Default>(
    object: &Value,
    name: &str,
    read: impl Fn(&Value) -> Result<T, &'static str>,
) -> Result<T, RosterError> {
    match member(object, name) {
        None | Some(Value::Null) => Ok(T::default()),
        Some(_) => required(object, name, read),
    }
}

fn string(value: &Value) -> Result<String, &'static str> {
    match value {
        Value::String(text) => Ok(text.trim().to_owned()),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err("is not a text"),
    }
}

/// A whole number, also when it is quoted or ends in `.0`.
fn number<T: std::str::FromStr>(value: &Value) -> Result<T, &'static str> {
    let digits = string(value).unwrap_or_default();
    let digits = digits.strip_suffix(".0").unwrap_or(&digits);
    digits.parse().map_err(|_| "is not a usable whole number")
}

fn time(value: &Value) -> Result<Timestamp, &'static str> {
    const UNREADABLE: &str = "is not an RFC 3339 time, such as 2026-07-11T19:30:00Z";
    // Windows PowerShell wraps what Get-Date returns in an object.
    let text = string(member(value, "value").unwrap_or(value)).map_err(|_| UNREADABLE)?;
    let date = text.strip_prefix("/Date(");
    if let Some(inner) = date.and_then(|it| it.strip_suffix(")/")) {
        // The milliseconds are in UTC, whatever offset follows them.
        let end = inner.rfind(['+', '-']).filter(|&at| at > 0);
        let millis = inner[..end.unwrap_or(inner.len())].parse().ok();
        return millis
            .and_then(|it| Timestamp::from_millisecond(it).ok())
            .ok_or(UNREADABLE);
    }
    let problem = |_| match text.parse::<jiff::civil::DateTime>() {
        Ok(_) => "is ambiguous, as it has no time zone; end it with Z or an offset such as +02:00",
        Err(_) => UNREADABLE,
    };
    text.parse().map_err(problem)
}
