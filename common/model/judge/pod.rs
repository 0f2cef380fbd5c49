//! The judge's record of one pod: above all, what the console knows of it.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::interference::Interference;
use super::mission::{Load, Mission};
use super::{Moment, Rule};
use crate::api::v1::{self, Game, MissionState, Role};
use crate::model::ConnectionId;

/// A delayed egg, or another server's, is judged by what was known a little earlier.
const KEPT_IDLE_SPANS: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct Answer {
    pub uptime: Duration,
    pub state: MissionState,
    pub game: Game,
}

/// A time in which the last that the console knew of the pod was WaitingForEgg.
#[derive(Clone, Copy)]
pub(super) struct IdleSpan {
    pub start: Duration,
    pub end: Option<Duration>,
    pub game: Game,
}

#[derive(Default)]
pub(super) struct PodRecord {
    pub address: String,
    pub munga_port: u32,
    pub role: Role,
    pub added: Duration,
    pub is_game_running: bool,
    pub interference: Interference,
    pub last_answer: Option<Answer>,
    pub idle_spans: VecDeque<IdleSpan>,
    /// The end of the last idle span that is no longer kept.
    pub forgotten_until: Option<Duration>,
    /// The pod's game has cut the console off, and the console has not connected since.
    has_cut_console_off: bool,
    /// The pod was restored, and a console that it cut off may not have noticed.
    is_restore_unnoticed: bool,
    /// The number of the last mission that gave the pod an egg, and of the one before that.
    pub mission: Option<u32>,
    pub earlier_mission: Option<u32>,
    /// The number of a mission that names the pod, and has not given it an egg.
    pub expected_by: Option<u32>,
    /// The connection that brought the last chunk of an egg that the pod took.
    pub egg_connection: ConnectionId,
    pub last_flight_end: Option<Duration>,
    /// The position at which the pod was added or last restored.
    pub restore_position: u64,
    /// The number of the first mission after that.
    pub first_mission_since_restore: u32,
    /// The number of missions since then in which the pod reached RunningMission.
    pub flight_count: u32,
    /// The position at which the pod last left a mission. Its events since then belong to its next.
    pub segment_start: u64,
    /// The ranges of the pod's events that belong to missions with a breach, with their numbers.
    protected_events: VecDeque<(RangeInclusive<u64>, u32)>,
    /// The last position at which the pod's events stopped telling what the console knew, and why.
    pub uncertain: Option<(u64, &'static str)>,
    /// The last position at which an adapter may have lost the console's messages, and how.
    pub lost_input: Option<(u64, String)>,
    pub dropped: DroppedLoads,
}

/// What checks need to know of a pod's missions that are no longer kept.
#[derive(Default)]
pub(super) struct DroppedLoads {
    /// The position of the last egg in those missions, and of the last flight.
    pub egg_position: u64,
    pub flight_position: u64,
    /// The oldest answer that any pilot had at its egg.
    pub longest_answer_age: Duration,
    /// Each rule that was broken or could not be judged, with the last position of that.
    pub findings: Vec<(Rule, u64)>,
}

impl DroppedLoads {
    pub fn add(&mut self, mission: &Mission, load: &Load) {
        self.egg_position = self.egg_position.max(load.egg.position);
        self.flight_position = self.flight_position.max(load.flight_position.unwrap_or(0));
        self.longest_answer_age = self.longest_answer_age.max(mission.longest_answer_age());
        for finding in &mission.findings {
            let Some(position) = finding.position_on(load.pod) else {
                continue;
            };
            match self.findings.iter_mut().find(|it| it.0 == finding.rule) {
                Some((_, last)) => *last = position.max(*last),
                None => self.findings.push((finding.rule, position)),
            }
        }
    }
}

impl PodRecord {
    /// Takes the address and the role of a pod that is added. A pod that comes back at the same
    /// address is the same one to a console.
    pub fn identify(&mut self, status: &v1::Pod, at: Moment) {
        if self.address != status.address {
            *self = Self {
                address: status.address.clone(),
                added: at.uptime,
                segment_start: at.position.saturating_sub(1),
                protected_events: std::mem::take(&mut self.protected_events),
                ..Self::default()
            };
        }
        self.munga_port = status.ports.as_ref().map_or(0, |ports| ports.munga);
        self.role = status.settings.as_ref().map_or(Role::Game, |it| it.role());
    }

    /// The pod has been added or restored. What was known of it no longer counts, so that one test
    /// does not pass by the answers of the test before. A console that the restore has cut off
    /// cannot know of it, though, until it connects again.
    pub fn restart_history(&mut self, at: Moment, next_mission: u32) {
        self.is_restore_unnoticed = std::mem::take(&mut self.has_cut_console_off);
        if !self.is_restore_unnoticed {
            self.forget_answers(at.uptime);
        }
        self.interference = Interference::default();
        self.restore_position = at.position;
        self.first_mission_since_restore = next_mission;
        self.flight_count = 0;
        self.earlier_mission = None;
        self.uncertain = None;
        self.begin_segment(at.position.saturating_sub(1));
    }

    pub fn connection_changed(&mut self, at: Moment, is_open: bool) {
        self.has_cut_console_off = !is_open && !self.is_game_running;
        if is_open && std::mem::take(&mut self.is_restore_unnoticed) {
            self.forget_answers(at.uptime);
        }
    }

    fn forget_answers(&mut self, now: Duration) {
        self.end_idle(now);
        self.last_answer = None;
    }

    pub fn answered(&mut self, answer: Answer) {
        let is_first = self.last_answer.replace(answer).is_none();
        if answer.state != MissionState::WaitingForEgg {
            return;
        }
        // A change of game may be bad news, so the console may know either game until it asks again.
        let known = self.open_idle_span();
        if !is_first && known.is_some_and(|span| span.game != answer.game) {
            self.know_idle(answer.uptime, Game::Unspecified);
        } else {
            self.know_idle(answer.uptime, answer.game);
        }
    }

    /// The console has read the last answer, so it counts even if it is bad news.
    pub fn confirm_last_answer(&mut self, now: Duration) {
        let Some(answer) = self.last_answer else {
            return;
        };
        if answer.state != MissionState::WaitingForEgg {
            self.end_idle(now);
        } else if self.open_idle_span().is_some() {
            self.know_idle(now, answer.game);
        }
    }

    pub fn know_idle(&mut self, now: Duration, game: Game) {
        if self.open_idle_span().is_some_and(|span| span.game == game) {
            return;
        }
        self.end_idle(now);
        if self.idle_spans.len() == KEPT_IDLE_SPANS {
            self.forgotten_until = self.idle_spans.pop_front().and_then(|span| span.end);
        }
        self.idle_spans.push_back(IdleSpan {
            start: now,
            end: None,
            game,
        });
    }

    pub fn end_idle(&mut self, now: Duration) {
        if let Some(span) = self.idle_spans.back_mut() {
            span.end.get_or_insert(now);
        }
    }

    pub fn open_idle_span(&self) -> Option<&IdleSpan> {
        self.idle_spans.back().filter(|span| span.end.is_none())
    }

    /// If the console knew the pod to be idle at some time from `since` to `now`, this returns the
    /// game that it knew. The game is unspecified if it changed in that time.
    pub fn idle_game(&self, since: Duration, now: Duration) -> Option<Game> {
        let is_delayed = since < now;
        let spans = self.idle_spans.iter().rev();
        let spans = spans.take_while(|span| span.end.is_none_or(|end| is_delayed && end > since));
        spans
            .map(|span| span.game)
            .reduce(|a, b| if a == b { a } else { Game::Unspecified })
    }

    /// Returns why the pod's events since `position` may not tell what the console knew.
    pub fn doubt_since(&self, position: u64) -> Option<&'static str> {
        let (at, cause) = self.uncertain?;
        (at >= position.min(self.segment_start)).then_some(cause)
    }

    pub fn begin_segment(&mut self, position: u64) {
        self.segment_start = position;
        let ranges = self.protected_events.iter_mut().rev();
        for (range, _) in ranges.take_while(|(range, _)| *range.end() == u64::MAX) {
            *range = *range.start()..=position;
        }
    }

    pub fn protect_events(&mut self, mut range: RangeInclusive<u64>, mission: u32) {
        // The pod may have gone on to another mission before the breach was found.
        if *range.end() == u64::MAX && *range.start() <= self.segment_start {
            range = *range.start()..=self.segment_start;
        }
        let ranges = &mut self.protected_events;
        let index = ranges.partition_point(|(earlier, _)| earlier.end() <= range.end());
        ranges.insert(index, (range, mission));
    }

    pub fn broken_mission_at(&mut self, position: u64) -> Option<u32> {
        let ranges = &mut self.protected_events;
        while ranges.front().is_some_and(|(it, _)| *it.end() < position) {
            ranges.pop_front();
        }
        let (range, mission) = ranges.front()?;
        range.contains(&position).then_some(*mission)
    }
}
