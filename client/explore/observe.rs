//! Asks the servers what a console has done in one span of time.

use std::collections::{BTreeMap, HashMap};

use super::record::Record;
use crate::api::Reason;
use crate::api::client::PodNumber;
use crate::api::v1::{self, ConsoleContact, event::Detail, expectation::Assertion};
use crate::client::lab::{self, Clock};
use crate::client::run::habits::PodLink;
use crate::client::testbed::{Result, Testbed};

/// The limit on the events read for one span, which is far more than a journal holds by default.
const MAX_EVENTS: usize = 1_000_000;
/// No console can exceed this rate. Asking for it only has the servers report their figures.
const UNREACHABLE_RATE: u32 = u32::MAX;

pub type Figures = BTreeMap<PodLink, v1::LinkFigures>;

#[derive(Clone, Default)]
pub struct SpanStart {
    pub cursor: String,
    /// The pods' statuses. The list may be empty if the pods are fresh.
    pub pods: Vec<v1::Pod>,
}

impl SpanStart {
    pub async fn now(testbed: &Testbed<'_>) -> Result<Self> {
        let (cursor, pods) = tokio::try_join!(testbed.cursor(), testbed.statuses())?;
        Ok(Self { cursor, pods })
    }
}

#[derive(Clone, Default)]
pub struct Observation {
    pub record: Record,
    /// The rules that were broken, each with its pod's name as output shows it.
    pub breaches: Vec<(String, v1::Breach)>,
    /// The reasons that some rules could not be judged.
    pub doubts: Vec<String>,
    pub figures: Figures,
    /// Whether the console was connected to any pod.
    pub has_connected: bool,
}

/// `has_struck` says that the case has acted on a pod without a fault that fires.
pub async fn observe(
    testbed: &Testbed<'_>,
    start: &SpanStart,
    rules: &[Assertion],
    has_struck: bool,
) -> Result<Observation> {
    // The verdicts come first also because Verify waits for the bytes that the console sent last.
    let mut seen = observe_verdicts(testbed, start, rules).await?;
    let (statuses, events) = statuses_and_events(testbed, &start.cursor).await?;
    seen.record = Record::new(&start.pods, statuses, &events, has_struck);
    Ok(seen)
}

/// Observes all but the record.
pub async fn observe_verdicts(
    testbed: &Testbed<'_>,
    start: &SpanStart,
    rules: &[Assertion],
) -> Result<Observation> {
    let mut assertions = rules.to_vec();
    assertions.push(Assertion::MaxRate(UNREACHABLE_RATE));
    let mut seen = Observation::default();
    for (server_index, response) in testbed.verify(assertions, &start.cursor).await? {
        seen.has_connected |= response.console_contact() == ConsoleContact::Connected;
        for error in response.results.into_iter().filter_map(|it| it.error) {
            if !rules.is_empty() && error.reason.parse() == Ok(Reason::CannotTell) {
                seen.doubts.push(doubts_about_rules(&error.message));
            }
        }
        for breach in response.breaches {
            let pod = [PodNumber(breach.pod)];
            let label = testbed.all().pods_label(server_index, &pod);
            seen.breaches.push((label, breach));
        }
        for figures in response.link_figures {
            if let Some(pod) = testbed.index_of(server_index, PodNumber(figures.pod)) {
                seen.figures.insert((pod, figures.link()), figures);
            }
        }
    }
    Ok(seen)
}

/// Leaves out the line about `UNREACHABLE_RATE`, which is no limit of the user's.
fn doubts_about_rules(message: &str) -> String {
    let rate = UNREACHABLE_RATE.to_string();
    let lines = message.lines().filter(|line| !line.contains(&rate));
    Vec::from_iter(lines).join("\n")
}

/// With several servers, pods get lab-wide ids and events are put on one clock.
async fn statuses_and_events(
    testbed: &Testbed<'_>,
    after: &str,
) -> std::result::Result<(Vec<v1::Pod>, Vec<v1::Event>), lab::Error> {
    let targets = testbed.all();
    let ids = lab::pod_ids(&testbed.servers);
    let mut statuses = Vec::new();
    let mut events = Vec::new();
    let mut addresses = HashMap::new();
    for (server_index, pods) in &targets.pods {
        let server = &targets.servers[*server_index];
        let query = v1::ListEventsRequest {
            after_cursor: targets.position(Some(after), server)?,
            ..Default::default()
        };
        let (own, list) = tokio::try_join!(
            server.list_pods(pods),
            server.list_events(query, MAX_EVENTS)
        )?;
        let mut clock = None;
        if ids.is_lab() {
            clock = Some(Clock::measure(server).await?);
        }
        for mut pod in own.pods {
            let id = ids.id(*server_index, PodNumber(pod.number))?;
            pod.number = id.0;
            addresses.insert(server.pod_ip(&pod).await?.to_string(), id);
            statuses.push(pod);
        }
        for mut event in list.events {
            ids.convert_field(*server_index, &mut event.pod)?;
            let time = clock.as_ref().map(|it| it.time_of(&event));
            events.push((time, *server_index, event));
        }
    }
    events.sort_by_key(|(time, ..)| *time);
    let events = events.into_iter().map(|(_, server_index, mut event)| {
        if let Some(Detail::Egg(egg)) = &mut event.detail {
            lab::assign_pilot_ids(egg, server_index, &ids, &addresses);
        }
        event
    });
    Ok((statuses, events.collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_doubt_does_not_name_the_rate_that_only_fetches_figures() {
        let rule = "cannot tell whether one-egg holds: input waits unread";
        let rate = "expected polls and connects to be at most 4294967295 a second, and cannot tell";
        assert_eq!(doubts_about_rules(&format!("{rule}\n{rate}")), rule);
    }
}
