//! Why a pod needs attention. The server, a lab and a trace all get their alerts from here, so the
//! page and `vpodctl status` only show them.
//!
//! An alert about the past comes from events (`past.rs`), and stays until it is dismissed or its pod
//! is restored. An alert about the present follows from the statuses (`present.rs`).

mod past;
mod present;
#[cfg(test)]
mod tests;

use std::time::SystemTime;

pub use past::PastAlerts;
pub use present::{Pollers, add_present_alerts, add_silences, is_unconnected_and_silent};

use super::judge::Rule;
use crate::api::v1::{self, alert::Cause, alert::Kind};

fn new_alert(kind: Kind, cause: Cause, title: String, details: String) -> v1::Alert {
    v1::Alert {
        kind: kind.into(),
        cause: cause.into(),
        title,
        details,
        ..Default::default()
    }
}

/// Makes the alert of a breach that showed at this time, and at the breach's cursor.
pub fn of_breach(breach: &v1::Breach, time: SystemTime) -> v1::Alert {
    let title = format!("console {}", Rule::mistake_of(&breach.rule));
    v1::Alert {
        time: Some(time.into()),
        cursor: breach.cursor.clone(),
        rule: breach.rule.clone(),
        mission: breach.mission,
        about_other_pilot: breach.about_other_pilot,
        ..new_alert(Kind::Breach, Cause::Console, title, breach.story.clone())
    }
}

/// Adds an alert about the past to a pod's list. One of the same sort takes the old one's place, and
/// counts it, so the list stays short however often a mistake is made.
pub fn add_past(alerts: &mut Vec<v1::Alert>, mut new: v1::Alert) {
    let is_same_sort = |old: &&mut v1::Alert| {
        old.kind == new.kind
            && old.title == new.title
            && old.about_other_pilot == new.about_other_pilot
    };
    match alerts.iter_mut().find(is_same_sort) {
        // A rule is broken once in a mission, however many messages show it.
        Some(old) if new.kind() == Kind::Breach && old.mission == new.mission => {}
        Some(old) => {
            new.count = old.count.saturating_add(1);
            *old = new;
        }
        None => {
            new.count = 1;
            alerts.push(new);
            sort(alerts);
        }
    }
}

fn sort(alerts: &mut [v1::Alert]) {
    alerts.sort_by_key(|alert| (alert.cause, alert.kind));
}
