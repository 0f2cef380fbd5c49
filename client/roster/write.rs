//! Writes a roster file, valid or deliberately flawed, for testing a console.

use jiff::SignedDuration;

use crate::wire::dialect::Dialect;
use crate::wire::roster::{Roster, SLOTS, Slot};

#[derive(Clone, Copy, PartialEq, strum::EnumMessage, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Flaw {
    /// It breaks off half way
    Truncated,
    /// It is a day old
    Stale,
    /// Its state is not the launching one
    NotLaunching,
    /// It lists a slot twice
    SlotTwice,
    /// It lists slot 9
    SlotOutOfRange,
}

pub fn slot(number: u8, name: Option<&str>) -> Slot {
    let name = name.map_or_else(|| format!("Pilot {number}"), str::to_owned);
    Slot { number, name }
}

pub fn encode(dialect: &Dialect, mut roster: Roster, flaw: Option<Flaw>) -> Vec<u8> {
    match flaw {
        Some(Flaw::Stale) => roster.written_at -= SignedDuration::from_hours(24),
        Some(Flaw::SlotTwice) => roster.slots.extend_from_within(..1),
        Some(Flaw::SlotOutOfRange) => roster.slots.push(slot(SLOTS + 1, None)),
        _ => {}
    }
    let is_launching = flaw != Some(Flaw::NotLaunching);
    let mut bytes = dialect.roster.write(&roster, is_launching);
    if flaw == Some(Flaw::Truncated) {
        bytes.truncate(bytes.len() / 2);
    }
    bytes
}
