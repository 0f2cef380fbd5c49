//! Formats the console's health, for `status`.

use std::collections::HashMap;
use std::time::Duration;

use crate::api::v1;
use crate::model::health::link_name;
use crate::util::format::{count, duration};

/// For each lease holder and link, the time since the newest steady poll of any pod. It tells a
/// console that has left one pod from one that was closed. Each holder has a console of its own.
pub struct PolledLinks<'a>(HashMap<(&'a str, v1::Link), Duration>);

impl<'a> PolledLinks<'a> {
    pub fn of(pods: impl Iterator<Item = &'a v1::Pod>) -> Self {
        let mut newest = HashMap::new();
        for pod in pods {
            for health in &pod.health {
                if health.usual_interval.is_some() && !health.overdue {
                    let key = (pod.lease_holder.as_str(), health.link());
                    let time = newest.entry(key).or_insert(Duration::MAX);
                    *time = since_last_poll(health).min(*time);
                }
            }
        }
        Self(newest)
    }

    /// Returns a note for each link of the pod on which the console has gone silent.
    pub fn silence_notes(&self, pod: &'a v1::Pod) -> Vec<String> {
        let mut notes = Vec::new();
        for health in &pod.health {
            let silence = since_last_poll(health);
            let elsewhere = self.0.get(&(pod.lease_holder.as_str(), health.link()));
            // The pods of a console that was closed had their last polls at about the same time.
            let polls_other_pods = elsewhere.is_some_and(|time| *time < silence / 2);
            if health.silent || (health.overdue && polls_other_pods) {
                notes.push(format!(
                    "console silent on the {} link: last poll {} ago, usually every {}",
                    link_name(health.link()),
                    duration(silence),
                    duration(health.usual_interval.unwrap_or_default())
                ));
            }
        }
        notes
    }
}

fn since_last_poll(health: &v1::LinkHealth) -> Duration {
    let time = health.since_last_poll.unwrap_or_default();
    time.try_into().unwrap_or_default()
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
