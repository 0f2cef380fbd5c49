//! Writes a case's action as a scenario line, for people and for the scenario of a finding.
//!
//! It has words for any fault, and for the other actions that `cases.rs` makes.
//! A test of the command line parses each line back.

use crate::api::fault_schema::fault_line;
use crate::api::v1;
use crate::client::control::Action;
use crate::util::format;

pub fn action_words(action: &Action) -> String {
    match action {
        Action::PowerOff => "power-off".to_owned(),
        Action::AddFault(fault) => format!("fault add {}", fault_line(fault)),
        Action::Set { settings, .. } => {
            let loading = settings.timings.and_then(|timings| timings.loading);
            match (loading, settings.game()) {
                (Some(_), _) => format!("set --loading-time {}", time(loading)),
                (None, v1::Game::Battletech) => "set --game bt".to_owned(),
                (None, _) => "set --game rp".to_owned(),
            }
        }
        other => format!("{other:?}"),
    }
}

pub fn time(duration: Option<prost_types::Duration>) -> String {
    format::duration(duration.unwrap_or_default()).replace(' ', "")
}
