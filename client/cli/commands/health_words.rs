//! Formats the console's health and a pod's alerts, for `status`.

use crate::api::v1;
use crate::model::health::link_name;
use crate::util::format::{count, duration};

/// An alert as one line.
pub fn alert(alert: &v1::Alert) -> String {
    let mut line = alert.title.clone();
    if alert.count > 1 {
        line += &format!(", {} times", alert.count);
    }
    if alert.mission != 0 {
        let last = if alert.count > 1 { "last " } else { "" };
        return format!(
            "{line} ({}, {last}in mission {})",
            alert.rule, alert.mission
        );
    }
    match alert.details.lines().next() {
        Some(details) => format!("{line} ({details})"),
        None => line,
    }
}

/// One link's figures, as a line.
pub fn figures(health: &v1::LinkHealth) -> String {
    let mut polls = match health.since_last_poll {
        Some(time) => format!("last poll {} ago", duration(time)),
        None => "not polled".to_owned(),
    };
    if let Some(usual) = health.usual_interval {
        polls += &format!(", usually every {}", duration(usual));
    }
    format!(
        "{}: {polls}; {} now, {} at most",
        link_name(health.link()),
        count(health.connection_count as usize, "connection"),
        health.max_connection_count
    )
}
