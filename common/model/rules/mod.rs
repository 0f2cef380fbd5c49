//! The rules of a console. They judge it by what pods told it, and tell the story of each breach.

mod history;
mod subject;
#[cfg(test)]
mod tests;

use std::time::Duration;

use strum::VariantArray;

use history::{Answer, Load};
pub use history::{History, Moment};
pub use subject::{missing_console, missing_faults};

use crate::api::v1::{self, MissionState};
use crate::util::format::duration;
use crate::util::text::printable;

/// An egg's event lists no more pilots than this.
pub const MAX_LISTED_PILOTS: usize = 64;
/// A breach's story has a line for at most this many pilots.
const MAX_PILOTS_IN_STORY: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    LaunchBarrier,
    LivePilots,
    OneGame,
    NoneStranded,
    CheckedWithin(Duration),
}

#[derive(Clone, Debug)]
pub struct Breach {
    pub rule: Rule,
    pub pod: u32,
    /// The event that broke the rule.
    pub at: Moment,
    /// False if the history cannot tell.
    pub is_certain: bool,
    /// The explanation for the user. Each line after the first is indented.
    pub story: String,
}

impl Rule {
    /// The number of values of `v1::Rule`, without Unspecified and All.
    const COUNT: usize = v1::Rule::VARIANTS.len() - 2;

    /// Every rule that `v1::Rule` names, in its order. The list is computed from that enum, so that
    /// a rule added to `proto/` cannot be left out.
    pub const ALL: [Self; Self::COUNT] = {
        let mut all = [Self::LaunchBarrier; Self::COUNT];
        let mut filled = 0;
        let mut values = v1::Rule::VARIANTS;
        while let [value, rest @ ..] = values {
            if let [rule] = Self::single(*value) {
                all[filled] = *rule;
                filled += 1;
            }
            values = rest;
        }
        assert!(filled == Self::COUNT, "a value of v1::Rule has no rule");
        all
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::LaunchBarrier => "launch-barrier",
            Self::LivePilots => "live-pilots",
            Self::OneGame => "one-game",
            Self::NoneStranded => "none-stranded",
            Self::CheckedWithin(_) => "checked-within",
        }
    }

    /// The rules that a value of the API stands for. Unspecified stands for none.
    pub fn of(rule: v1::Rule) -> &'static [Self] {
        if rule == v1::Rule::All {
            &Self::ALL
        } else {
            Self::single(rule)
        }
    }

    /// The one rule that a value names. The slice is empty for Unspecified and All.
    const fn single(rule: v1::Rule) -> &'static [Self] {
        match rule {
            v1::Rule::Unspecified | v1::Rule::All => &[],
            v1::Rule::LaunchBarrier => &[Self::LaunchBarrier],
            v1::Rule::LivePilots => &[Self::LivePilots],
            v1::Rule::OneGame => &[Self::OneGame],
            v1::Rule::NoneStranded => &[Self::NoneStranded],
        }
    }
}

impl History {
    /// The pod's first breach of the rule, or else the first thing that cannot be told.
    pub fn check(&self, rule: Rule, pod: u32) -> Option<Breach> {
        let found = self.check_events(rule, pod);
        let Some((at, cause)) = &self.pod(pod)?.lost_input else {
            return found;
        };
        // A lost Abort may be all that strands a pod, and a lost message may have broken any rule.
        let stands = |breach: &Breach| breach.is_certain && rule != Rule::NoneStranded;
        found.filter(stands).or_else(|| {
            Some(Breach {
                rule,
                pod,
                at: *at,
                is_certain: false,
                story: format!("cannot tell whether {} holds: {cause}", rule.name()),
            })
        })
    }

    fn check_events(&self, rule: Rule, pod: u32) -> Option<Breach> {
        let history = self.pod(pod)?;
        if rule == Rule::NoneStranded {
            return self.stranded(pod);
        }
        let moments = history.loads.iter().flat_map(|load| {
            let judged = match rule {
                Rule::LaunchBarrier => &load.runs[..],
                _ if load.is_judged => std::slice::from_ref(&load.at),
                _ => &[],
            };
            judged.iter().map(move |at| (load, *at))
        });
        let breaches = moments.filter_map(|(load, at)| {
            let mission = Mission::of(self, load, at);
            mission
                .check(rule)
                .or_else(|| mission.check_unjudged_pilots(rule))
        });
        let unseen_run = history.gap.as_ref().zip(history.loads.last());
        let unseen_run = unseen_run.filter(|_| rule == Rule::LaunchBarrier);
        let unseen_run = unseen_run.map(|(gap, load)| cannot_tell(rule, load, gap));
        breaches
            .chain(unseen_run)
            .min_by_key(|it| (!it.is_certain, it.at))
    }

    fn stranded(&self, pod: u32) -> Option<Breach> {
        use MissionState::{LoadingMission, WaitingForLaunch};
        let history = self.pod(pod).filter(|it| !it.has_fault_fired)?;
        let (state, at) = history.state?;
        matches!(state, LoadingMission | WaitingForLaunch).then(|| Breach {
            rule: Rule::NoneStranded,
            pod,
            at,
            is_certain: true,
            story: format!(
                "none-stranded is broken: left in {state:?}, with no Run, Stop or Abort, though no fault fired there"
            ),
        })
    }
}

fn cannot_tell(rule: Rule, load: &Load, cause: &str) -> Breach {
    Breach {
        rule,
        pod: load.pod,
        at: load.at,
        is_certain: false,
        story: format!("cannot tell whether {} holds: {cause}", rule.name()),
    }
}

/// Whether the pilot's pod may be on a server whose events the history does not have.
fn is_elsewhere(pilot: &v1::EggPilot) -> bool {
    pilot.pod == 0 && !pilot.assumed && !pilot.other_server.is_empty()
}

/// One pod's egg, and each pilot that it names.
struct Mission<'a> {
    history: &'a History,
    load: &'a Load,
    /// What is judged: the egg, or a Run.
    at: Moment,
    /// The egg's pilots, except assumed peers and those that may be on another server.
    pilots: Vec<Pilot<'a>>,
    /// The mission's earliest egg. Stories count time from there.
    first: &'a Load,
}

struct Pilot<'a> {
    entry: &'a v1::EggPilot,
    load: Option<&'a Load>,
    name: String,
}

impl<'a> Mission<'a> {
    fn of(history: &'a History, load: &'a Load, at: Moment) -> Self {
        let real = load
            .pilots
            .iter()
            .filter(|entry| !entry.assumed && !is_elsewhere(entry));
        let pilots = Vec::from_iter(real.map(|entry| Pilot {
            entry,
            load: history.counterpart(load, entry.pod, at),
            name: match entry.pod {
                0 => printable(&entry.address).into_owned(),
                pod => history.name(pod),
            },
        }));
        let loads = pilots.iter().filter_map(|pilot| pilot.load).chain([load]);
        Self {
            history,
            load,
            at,
            first: loads.min_by_key(|it| it.at).unwrap_or(load),
            pilots,
        }
    }

    fn check(&self, rule: Rule) -> Option<Breach> {
        let load = self.load;
        let at = self.at;
        if load.pilots.is_empty() {
            let cause = match load.pilot_count {
                0 => "the egg has no readable pilots; see egg.summary in the dialect".to_owned(),
                count => {
                    format!("the egg has {count} pilots, and rules judge up to {MAX_LISTED_PILOTS}")
                }
            };
            return Some(cannot_tell(rule, load, &cause));
        }
        let (culprit, what) = match rule {
            Rule::LaunchBarrier => self.early_run()?,
            Rule::LivePilots => self.dead_pilot()?,
            Rule::OneGame => self.other_game()?,
            Rule::CheckedWithin(limit) => self.stale_pilot(limit)?,
            Rule::NoneStranded => return None,
        };
        let gap = self
            .history
            .pod(culprit.entry.pod)
            .and_then(|it| it.gap.as_ref());
        if let Some(gap) = gap.filter(|_| !matches!(rule, Rule::CheckedWithin(_))) {
            return Some(cannot_tell(
                rule,
                load,
                &format!("on {}, {gap}", culprit.name),
            ));
        }
        let others = self.pilots.iter().filter(|it| !std::ptr::eq(*it, culprit));
        let lines = [culprit]
            .into_iter()
            .chain(others)
            .take(MAX_PILOTS_IN_STORY);
        // An egg's rules are about its whole mission, whichever pod is asked.
        let until = if rule == Rule::LaunchBarrier {
            Some(at)
        } else {
            None
        };
        let lines =
            String::from_iter(lines.map(|it| format!("\n  {}", self.describe_pilot(it, until))));
        Some(Breach {
            rule,
            pod: load.pod,
            at,
            is_certain: true,
            story: format!("{} is broken: {what}{lines}", rule.name()),
        })
    }

    /// Reports "cannot tell" if some pilot cannot be judged. It is called when the others have kept
    /// the rule.
    fn check_unjudged_pilots(&self, rule: Rule) -> Option<Breach> {
        if let Some(pilot) = self.load.pilots.iter().find(|it| is_elsewhere(it)) {
            let address = printable(&pilot.address);
            let server = printable(&pilot.other_server);
            let cause = format!(
                "{address} may be a pod of {server}; `vpodctl verify` judges across those servers of a lab that answer, and have not restarted"
            );
            return Some(cannot_tell(rule, self.load, &cause));
        }
        let is_timed = |pilot: &&Pilot| self.entry_of(pilot).is_some();
        let untimed = self
            .pilots
            .iter()
            .find(|it| matches!(rule, Rule::CheckedWithin(_)) && !is_timed(it))?;
        let cause = format!(
            "{} got no egg, and its answers were timed on another server",
            untimed.name
        );
        Some(cannot_tell(rule, self.load, &cause))
    }

    /// The entry that has the age of the pilot's last answer. One that got no egg is judged by
    /// the mission's first.
    fn entry_of(&self, pilot: &Pilot<'a>) -> Option<&'a v1::EggPilot> {
        let mut listed = pilot.load.unwrap_or(self.first).pilots.iter();
        listed.find(|it| it.address == pilot.entry.address && it.other_server.is_empty())
    }

    fn early_run(&self) -> Option<(&Pilot<'a>, String)> {
        let is_ready = |it: &&Pilot| {
            it.load
                .and_then(|it| it.ready)
                .is_some_and(|at| at < self.at)
        };
        let late = self.pilots.iter().find(|it| !is_ready(it))?;
        let pod = self.history.name(self.load.pod);
        let time = self.time(self.at);
        let name = &late.name;
        Some((
            late,
            format!("{pod} got Run at {time}, before {name} had answered WaitingForLaunch"),
        ))
    }

    fn dead_pilot(&self) -> Option<(&Pilot<'a>, String)> {
        let dead = self
            .pilots
            .iter()
            .find(|it| self.idle_answer(it).is_none())?;
        let what = match dead.entry.pod {
            0 if self
                .history
                .pod(self.load.pod)
                .is_some_and(|it| it.name.is_some()) =>
            {
                "is no pod of these servers, and not in assumed-peers"
            }
            0 => "is no pod of this server, and not in assumed-peers",
            _ => "had not answered WaitingForEgg since its last mission",
        };
        Some((dead, format!("the egg names {}, which {what}", dead.name)))
    }

    fn other_game(&self) -> Option<(&Pilot<'a>, String)> {
        let games = || {
            self.pilots
                .iter()
                .filter_map(|it| Some((it, self.idle_answer(it)?.game)))
        };
        let count = |game| games().filter(|(_, own)| *own == game).count();
        let (odd, game) = games().min_by_key(|(_, game)| count(*game))?;
        let (other, usual) = games().find(|(_, own)| *own != game)?;
        let what = format!(
            "{} had answered with {}, and {} with {}",
            odd.name,
            game_name(game),
            other.name,
            game_name(usual)
        );
        Some((odd, what))
    }

    fn stale_pilot(&self, limit: Duration) -> Option<(&Pilot<'a>, String)> {
        self.pilots.iter().find_map(|pilot| {
            let age = self
                .entry_of(pilot)?
                .answer_age
                .and_then(|age| Duration::try_from(age).ok());
            let what = match age {
                Some(age) if age <= limit => return None,
                Some(age) => format!("had last answered {} before the egg", duration(age)),
                None => "had never answered when the egg came".to_owned(),
            };
            let name = &pilot.name;
            let limit = duration(limit);
            Some((pilot, format!("{name} {what}, and the limit is {limit}")))
        })
    }

    fn idle_answer(&self, pilot: &Pilot) -> Option<Answer> {
        let at = pilot.load.unwrap_or(self.load).at;
        self.history.idle_answer(pilot.entry.pod, at)
    }

    /// What a pilot had got and answered by a Run, or else by its egg.
    fn describe_pilot(&self, pilot: &Pilot, run: Option<Moment>) -> String {
        let egg = pilot
            .load
            .map(|it| it.at)
            .filter(|at| run.is_none_or(|run| *at < run));
        let got = egg.map_or("got no egg".to_owned(), |at| {
            format!("got the egg at {}", self.time(at))
        });
        let until = run.or(egg).unwrap_or(self.first.at);
        let told = match self.history.last_answer(pilot.entry.pod, until) {
            Some(it) => format!(
                "{:?} ({}) since {}",
                it.state,
                game_name(it.game),
                self.time(it.at)
            ),
            None => "nothing".to_owned(),
        };
        let ready = pilot
            .load
            .and_then(|it| it.ready)
            .filter(|at| run.is_some_and(|run| *at > run));
        let later = ready.map(|at| format!("; it answered WaitingForLaunch at {}", self.time(at)));
        format!(
            "{} {got}, and had answered {told}{}",
            pilot.name,
            later.unwrap_or_default()
        )
    }

    fn time(&self, at: Moment) -> String {
        match at.time.duration_since(self.first.at.time) {
            Ok(after) => format!("{:.3}s", after.as_secs_f64()),
            Err(before) => format!("-{:.3}s", before.duration().as_secs_f64()),
        }
    }
}

fn game_name(game: v1::Game) -> &'static str {
    game.known().map_or("no game", |game| game.name())
}
