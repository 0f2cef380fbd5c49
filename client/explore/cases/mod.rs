//! The cases of an exploration: what is done to which pods, and in what order the cases come.

mod catalog;
pub mod derive;
mod fault_builder;
pub mod follow_ups;
mod injection;
pub mod random;
mod words;

use std::time::Duration;

pub use self::injection::{Cause, Class, Injection};
use crate::client::run;
use crate::client::testbed::PodIndex;
use crate::util::format::{count, duration};

/// The name of a run with no case.
pub const NO_CASE: &str = "sound pods";

/// The faults that are in place at the same time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Round {
    pub injections: Vec<Injection>,
    /// How long a console that stays is watched before its buttons are pressed.
    pub watch_time: Duration,
    pub restart_console: bool,
    /// Whether the round is the longer form of one that showed nothing.
    pub is_long: bool,
}

/// A command that exits has one round. A console that stays may have several, one after the other.
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub rounds: Vec<Round>,
}

impl Round {
    pub fn of(injection: Injection) -> Self {
        Self {
            injections: vec![injection],
            ..Default::default()
        }
    }

    /// The class of its worst injection.
    pub fn class(&self) -> Class {
        let classes = self.injections.iter().map(|it| it.cause().class());
        classes.max().unwrap_or(Class::Harmless)
    }

    /// The pods that a console need not treat as healthy ones.
    pub fn faulty_pods(&self) -> Vec<PodIndex> {
        self.pods_with(|it| it.cause().class() != Class::Harmless)
    }

    /// The pods that no console can be sure to free from a mission.
    pub fn unreachable_pods(&self) -> Vec<PodIndex> {
        let mut pods = self.pods_with(Injection::blocks_the_console);
        // A console has to try again after one failure, but it may give up after two.
        let interrupted = self.pods_with(Injection::interrupts_the_console);
        let is_hit_twice = |pod: &&PodIndex| interrupted.iter().filter(|it| it == pod).count() > 1;
        pods.extend(interrupted.iter().filter(is_hit_twice));
        pods
    }

    pub fn pods_with(&self, is_chosen: impl Fn(&Injection) -> bool) -> Vec<PodIndex> {
        let chosen = self.injections.iter().filter(|it| is_chosen(it));
        chosen.map(|it| it.pod).collect()
    }

    pub fn to_steps(&self) -> run::round::Round {
        run::round::Round {
            break_steps: self.injections.iter().map(Injection::to_step).collect(),
            restart_console: self.restart_console,
            watch_time: Some(self.watch_time),
            ..Default::default()
        }
    }

    fn is_one_action_on_several_pods(&self) -> bool {
        let is_the_same = |it: &Injection| it.action == self.injections[0].action;
        self.injections.len() > 1 && self.injections.iter().all(is_the_same)
    }

    fn name(&self) -> String {
        let lines = Vec::from_iter(self.injections.iter().map(Injection::line));
        let mut name = lines.join(" + ");
        if lines.is_empty() {
            name += "no fault";
        }
        if self.restart_console {
            name += ", before the console starts";
        }
        if self.is_long {
            name += &format!(", for {}", duration(self.watch_time));
        }
        name
    }
}

impl From<Round> for Case {
    fn from(round: Round) -> Self {
        Self {
            rounds: vec![round],
        }
    }
}

impl Case {
    pub fn name(&self) -> String {
        if self.injections().next().is_none() {
            return format!("{} with no fault", count(self.rounds.len(), "round"));
        }
        if self.rounds.len() > 1 && self.rounds.iter().all(|it| *it == self.rounds[0]) {
            return format!("{}, {} times", self.rounds[0].name(), self.rounds.len());
        }
        Vec::from_iter(self.rounds.iter().map(Round::name)).join("; then ")
    }

    pub fn injections(&self) -> impl Iterator<Item = &Injection> {
        self.rounds.iter().flat_map(|round| &round.injections)
    }

    pub fn class(&self) -> Class {
        let classes = self.rounds.iter().map(Round::class);
        classes.max().unwrap_or(Class::Harmless)
    }

    /// The second half of a finding's id: what it took to show the symptom.
    pub fn cause_name(&self) -> String {
        let causes = Vec::from_iter(self.injections().map(Injection::cause));
        let Some(last) = causes.last() else {
            return "many-missions".to_owned();
        };
        if self.rounds.iter().any(|round| round.is_long) {
            "long-outage".to_owned()
        } else if self.rounds.iter().any(|round| round.restart_console) {
            format!("{last}-at-start")
        } else if self.rounds.len() > 1 {
            format!("{last}-in-a-sequence")
        } else if self.rounds[0].is_one_action_on_several_pods() {
            format!("{last}-on-several-pods")
        } else if causes.len() > 1 {
            format!("{last}-in-recovery")
        } else {
            last.to_string()
        }
    }

    /// Each case that has one round or one injection less than this one.
    pub fn smaller(&self) -> Vec<Self> {
        let mut cases = Vec::new();
        for (round_index, round) in self.rounds.iter().enumerate() {
            if self.rounds.len() > 1 {
                let mut case = self.clone();
                case.rounds.remove(round_index);
                cases.push(case);
            }
            // An empty round still presses the buttons, so it only stands in for a longer history.
            if self.rounds.len() > 1 || round.injections.len() > 1 {
                for index in 0..round.injections.len() {
                    let mut case = self.clone();
                    case.rounds[round_index].injections.remove(index);
                    cases.push(case);
                }
            }
        }
        cases
    }
}
