//! Writes a case's action as a scenario line, for people and for the scenario of a finding.
//!
//! It has words for any fault, and for the other actions that `catalog.rs` makes.
//! A test of the command line parses each line back.

use crate::api::fault_schema::fault_line;
use crate::api::v1;
use crate::client::control::Action;
use crate::util::format;

pub fn action_words(action: &Action) -> String {
    match action {
        Action::PowerOff => "power-off".to_owned(),
        Action::StopGame => "stop-game".to_owned(),
        Action::Reboot => "reboot".to_owned(),
        Action::AddFault(fault) => format!("fault add {}", fault_line(fault)),
        Action::Set { settings, .. } => {
            let timings = settings.timings.unwrap_or_default();
            match (timings.loading, timings.game_restart, settings.game()) {
                (Some(loading), ..) => format!("set --loading-time {}", time(loading)),
                (_, Some(restart), _) => format!("set --game-restart-time {}", time(restart)),
                (.., v1::Game::Battletech) => "set --game bt".to_owned(),
                _ => "set --game rp".to_owned(),
            }
        }
        other => format!("{other:?}"),
    }
}

fn time(duration: prost_types::Duration) -> String {
    format::duration(duration).replace(' ', "")
}
