//! Assertions over the console's health: its silences, its connections and its rate of polls.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use super::{History, Miss};
use crate::api::{duration_to_proto, v1};
use crate::model::health::{Figures, link_name};
use crate::server::runtime::{Instance, Pauses};
use crate::util::format::{count, duration};

#[derive(Clone, Copy)]
pub enum HealthLimit {
    PolledWithin(Duration),
    MaxConnections(u32),
    MaxRate(u32),
}

impl HealthLimit {
    /// Whether the check needs a poll in order to pass. The others need a console that connected.
    pub(super) fn needs_polls(self) -> bool {
        matches!(self, Self::PolledWithin(_))
    }

    /// Returns a miss for each link that is past the limit. `start` has the bounds of the cursor's
    /// time. Without one, the span begins at the pod's last restore.
    pub(super) fn misses(
        self,
        history: &History,
        start: Option<&RangeInclusive<Instant>>,
    ) -> Vec<Miss> {
        let Some(start) = start else {
            return self.misses_since(history, None);
        };
        let certain = self.misses_since(history, Some(*start.end()));
        if !certain.is_empty() || start.start() == start.end() {
            return certain;
        }
        let possible = self.misses_since(history, Some(*start.start()));
        if possible.is_empty() {
            return possible;
        }
        let cause = "the cursor's event is no longer kept, and the limit was passed near that time";
        vec![Miss::cannot_tell(&self.expected(), cause)]
    }

    fn misses_since(self, history: &History, start: Option<Instant>) -> Vec<Miss> {
        let (instance, unread) = (history.instance, history.unread);
        let pauses = &history.fleet.shared.pauses;
        let now = Instant::now();
        let links = instance.read(|pod, _| pod.health_figures(start, now));
        let expected = self.expected();
        let mut misses = Vec::new();
        for figures in &links {
            misses.extend(match self {
                Self::PolledWithin(limit) if pauses_explain(pauses, figures, limit, now) => {
                    let cause = "the server was paused, so the console's polls had to wait";
                    Some(Miss::cannot_tell(&expected, cause))
                }
                // The input that is unread may be the polls that end the present silence.
                Self::PolledWithin(limit) if unread.is_some() => {
                    past_silence(&expected, figures, limit)
                }
                Self::PolledWithin(limit) => past_silence(&expected, figures, limit)
                    .or_else(|| present_silence(&expected, figures, limit, start)),
                Self::MaxConnections(limit) => connections(&expected, figures, limit, instance),
                Self::MaxRate(limit) => rate(&expected, figures, limit),
            });
        }
        if misses.is_empty()
            && let Some(cause) = unread
        {
            misses.push(Miss::cannot_tell(&expected, &cause.to_string()));
        }
        misses
    }

    fn expected(self) -> String {
        match self {
            Self::PolledWithin(limit) => {
                format!("expected a poll at least every {}", duration(limit))
            }
            Self::MaxConnections(limit) => {
                let connections = count(limit as usize, "connection");
                format!("expected at most {connections} at once")
            }
            Self::MaxRate(limit) => {
                format!("expected polls and connects to be at most {limit} a second")
            }
        }
    }
}

/// `start` has the bounds of the cursor's time. The later one is used, so that no figure is too high.
pub(super) fn link_figures(
    instance: &Instance,
    start: Option<&RangeInclusive<Instant>>,
) -> Vec<v1::LinkFigures> {
    let start = start.map(|bounds| *bounds.end());
    let links = instance.read(|pod, _| pod.health_figures(start, Instant::now()));
    let to_proto = |figures: Figures| {
        let past_silence = figures.past_silence.map_or(Duration::ZERO, |it| it.value);
        let past_connections = figures.connections.map_or(0, |it| it.value as u32);
        let open_now = instance.count_live_connections(figures.link) as u32;
        v1::LinkFigures {
            pod: instance.number(),
            link: figures.link.into(),
            longest_silence: Some(duration_to_proto(past_silence.max(figures.present_silence))),
            max_connection_count: past_connections.max(open_now),
            max_rate: figures.rate.map_or(0, |it| it.value as u32),
        }
    };
    links.into_iter().map(to_proto).collect()
}

/// Unread input may be a poll. The pod's verdict is then that it cannot tell, and never a pass.
pub(super) fn may_have_polls(history: &History) -> bool {
    let has_polls = history
        .instance
        .read(|pod, _| pod.context.health.has_polls());
    has_polls || history.unread.is_some()
}

/// Whether a silence is past the limit, and none is once the server's own pauses are taken off.
fn pauses_explain(pauses: &Pauses, figures: &Figures, limit: Duration, now: Instant) -> bool {
    let past = figures.past_silence.map(|it| (it.value, now - it.ago));
    let mut silences = Vec::from_iter(past);
    silences.push((figures.present_silence, now));
    silences.retain(|(length, _)| *length > limit);
    let is_explained = |&(length, end): &(Duration, Instant)| {
        length.saturating_sub(pauses.excused_part(end - length..end)) <= limit
    };
    !silences.is_empty() && silences.iter().all(is_explained)
}

fn past_silence(expected: &str, figures: &Figures, limit: Duration) -> Option<Miss> {
    let silence = figures.past_silence.filter(|it| it.value > limit)?;
    Some(Miss::final_failure(format!(
        "{expected}, but the {} link was silent for {}, until {} ago",
        link_name(figures.link),
        duration(silence.value),
        duration(silence.ago)
    )))
}

fn present_silence(
    expected: &str,
    figures: &Figures,
    limit: Duration,
    start: Option<Instant>,
) -> Option<Miss> {
    if figures.present_silence <= limit {
        return None;
    }
    let text = format!(
        "{expected}, but the {} link has been silent for the last {}",
        link_name(figures.link),
        duration(figures.present_silence)
    );
    // Once a silence ends, only its part within the span counts, and that may yet be short enough.
    if start.is_some_and(|start| start.elapsed() <= limit) {
        return Some(Miss::not_yet_met(text));
    }
    Some(Miss::final_failure(text))
}

fn connections(expected: &str, figures: &Figures, limit: u32, instance: &Instance) -> Option<Miss> {
    let port = link_name(figures.link);
    let open_now = instance.count_live_connections(figures.link) as u64;
    let found = match figures.connections {
        Some(most) if most.value > open_now.max(limit.into()) => {
            format!("had {} open, {} ago", most.value, duration(most.ago))
        }
        _ if open_now > limit.into() => format!("has {open_now} open now"),
        _ => return None,
    };
    let text = format!("{expected}, but the {port} port {found}");
    Some(Miss::final_failure(text))
}

fn rate(expected: &str, figures: &Figures, limit: u32) -> Option<Miss> {
    let most = figures.rate.filter(|it| it.value > limit.into())?;
    Some(Miss::final_failure(format!(
        "{expected}, but the {} link had {} in the second that began {} ago",
        link_name(figures.link),
        most.value,
        duration(most.ago)
    )))
}
