//! A roster's banner: its session, and who has claimed each slot.

use serde_json::{Value, json};

use crate::api::v1;
use crate::client::cli::{Context, output};
use crate::wire::roster::{Roster, SLOTS};

pub fn print_banner(context: &Context, roster: &Roster) {
    if context.flags.json {
        let slots = roster
            .slots
            .iter()
            .map(|slot| json!({ "slot": slot.number, "name": slot.name }));
        return context.printer.json(&json!({
            "sessionKey": roster.session_key,
            "game": v1::Game::from(roster.game).as_str_name(),
            "writtenAt": roster.written_at.to_string(),
            "waiting": roster.waiting,
            "slots": slots.collect::<Value>(),
        }));
    }
    let banner = format!(
        "Session {}: {}, {} of {SLOTS} slots claimed, {} waiting, written at {:.0}",
        roster.session_key,
        roster.game,
        roster.slots.len(),
        roster.waiting,
        roster.written_at,
    );
    context.printer.styled(output::HEADING, banner);
    for slot in &roster.slots {
        context
            .printer
            .line(format!("  slot {}  {}", slot.number, slot.name).trim_end());
    }
}
