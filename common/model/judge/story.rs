//! Words for breaches. A server and a lab tell the same mistake in the same way.

use std::time::Duration;

use super::grouping::EggDifference;
use super::mission::{Mission, Pilot, PilotOwner};
use super::{Judge, MAX_LISTED_PILOTS, Rule};
use crate::api::v1::{self, Game, MissionState};
use crate::util::format::duration;
use crate::util::text::{printable, short_list};

/// A story has a line for at most this many pilots.
const MAX_PILOTS_IN_STORY: usize = 8;

pub(super) const NOT_IDLE: &str = "had not answered WaitingForEgg since its last mission";

pub(super) fn game_name(game: Game) -> &'static str {
    game.known().map_or("no game", |game| game.name())
}

pub(super) fn seconds(seconds: f64) -> String {
    format!("{seconds:.3}s")
}

/// The last line of a story.
pub(super) fn mission_line(mission: impl std::fmt::Display) -> String {
    format!("\n  in mission {mission}; times count from its first egg")
}

pub(super) fn unreadable_pilots(egg: &v1::EggSummary) -> String {
    match egg.pilot_count {
        0 => "the egg has no readable pilots; see egg.summary in the dialect".to_owned(),
        count => format!("the egg has {count} pilots, and rules judge up to {MAX_LISTED_PILOTS}"),
    }
}

pub(super) fn held_run(pod: &str) -> String {
    format!("a fault has held the Run of {pod}, which may have been meant for an earlier mission")
}

pub(super) fn different_eggs(difference: &EggDifference, first: &str, second: &str) -> String {
    let text = match difference {
        EggDifference::Pilots(a, b) => format!(
            "the eggs list different pilots: that of {first} has {}, and that of {second} has {}",
            short_list(a),
            short_list(b)
        ),
        EggDifference::Field(name, a, b) => format!(
            "the eggs have different {name}: that of {first} has \"{a}\", and that of {second} has \"{b}\""
        ),
    };
    printable(&text).into_owned()
}

/// Returns the index of a pilot whose game is the rarest, and the story of that, if they differ.
pub(super) fn mixed_games(pilots: &[(String, Game)]) -> Option<(usize, String)> {
    let known = || {
        let pilots = pilots.iter().enumerate();
        pilots.filter(|(_, (_, game))| *game != Game::Unspecified)
    };
    let count = |game: Game| known().filter(|(_, (_, own))| *own == game).count();
    let (index, (odd, game)) = known().min_by_key(|(_, (_, game))| count(*game))?;
    let (_, (other, usual)) = known().find(|(_, (_, own))| own != game)?;
    let what = format!(
        "{odd} had answered with {}, and {other} with {}",
        game_name(*game),
        game_name(*usual)
    );
    Some((index, what))
}

/// Says what is wrong with the age of a pilot's last answer, if it is over the limit.
pub(super) fn stale_answer(name: &str, age: Option<Duration>, limit: Duration) -> Option<String> {
    let what = match age {
        Some(age) if age <= limit => return None,
        Some(age) => format!("had last answered {} before the egg", duration(age)),
        None => "had never answered when the egg came".to_owned(),
    };
    Some(format!(
        "{name} {what}, and the limit is {}",
        duration(limit)
    ))
}

pub(super) fn stranded(state: MissionState, mission: u32) -> String {
    let what = format!(
        "left in {state:?}, with no Run, Stop or Abort, though no fault kept the console from it"
    );
    format!(
        "{}\n  in mission {mission}",
        Rule::NoneStranded.broken(&what)
    )
}

impl Pilot {
    pub fn name(&self) -> String {
        match self.owner {
            PilotOwner::Pod(pod) => format!("pod {pod}"),
            _ => printable(&self.address).into_owned(),
        }
    }

    /// Returns why no rule can judge this pilot here, if that is so.
    pub fn why_unjudged(&self) -> Option<String> {
        let cause = match &self.owner {
            PilotOwner::OtherServer(server) => format!(
                "may be a pod of {}; `vpodctl verify` judges across those servers of a lab that answer, and have not restarted",
                printable(server)
            ),
            PilotOwner::Ambiguous => {
                "is the address of several pods, and the egg gives no port".to_owned()
            }
            PilotOwner::NoAddress => "is in the egg as a pilot, and is no IPv4 address".to_owned(),
            PilotOwner::Pod(_) | PilotOwner::Assumed | PilotOwner::Nobody => return None,
        };
        Some(format!("{} {cause}", self.name()))
    }

    pub fn may_be_elsewhere(&self) -> bool {
        matches!(self.owner, PilotOwner::OtherServer(_) | PilotOwner::Nobody)
    }
}

impl Mission {
    pub(super) fn time_words(&self, uptime: Duration) -> String {
        seconds(uptime.as_secs_f64() - self.start.uptime.as_secs_f64())
    }
}

impl Judge {
    /// Tells a breach, with a line for each pilot. The pilot at fault comes first.
    pub(super) fn story(
        &self,
        mission: &Mission,
        rule: Rule,
        what: &str,
        culprit: &Pilot,
    ) -> String {
        let others = mission.local_pilots().map(|(_, pilot)| pilot);
        let others = others.filter(|pilot| pilot.owner != culprit.owner);
        let mut story = rule.broken(what);
        for pilot in [culprit]
            .into_iter()
            .chain(others)
            .take(MAX_PILOTS_IN_STORY)
        {
            story += "\n  ";
            story += &self.pilot_line(mission, pilot);
        }
        story + &mission_line(mission.number)
    }

    fn pilot_line(&self, mission: &Mission, pilot: &Pilot) -> String {
        let PilotOwner::Pod(pod) = pilot.owner else {
            return format!("{} got no egg, and had answered nothing", pilot.name());
        };
        let got = match mission.load(pod) {
            Some(load) => format!("got the egg at {}", mission.time_words(load.egg.uptime)),
            None => "got no egg".to_owned(),
        };
        let answered = match self.pods.get(&pod).and_then(|record| record.last_answer) {
            Some(answer) => format!(
                "{:?} ({}) since {}",
                answer.state,
                game_name(answer.game),
                mission.time_words(answer.uptime)
            ),
            None => "nothing".to_owned(),
        };
        format!("pod {pod} {got}, and had answered {answered}")
    }
}
