//! The conditions of the Wait call: a fact about a pod's status, or a matching event.

use std::fmt;

use crate::api::enum_words;
use crate::api::v1::condition::Subject;
use crate::api::v1::{self, EventKind, InstallPhase, Power, event::Detail};
use crate::model::{AppList, Pod, Refusal, StatusFacts};
use crate::server::journal::{Entry, Pattern, Position};

pub enum Condition {
    /// The flag says whether the fact should be true or false.
    Fact(StatusFact, bool),
    Event(Pattern),
}

pub enum StatusFact {
    State(v1::MissionState),
    Power(Power),
    InstallPhase(InstallPhase),
    GameRunning,
    ConsoleConnected,
    EggKept,
    Provisioned,
    Volume(f64),
    /// The list has an app with this launch key or name. The text is in lower case.
    App(AppList, String),
}

impl Condition {
    pub fn new(condition: v1::Condition) -> Result<Self, Refusal> {
        let app = |list, name: String| {
            if name.is_empty() {
                Err(invalid("", "give an app's GUID or name"))
            } else {
                Ok((StatusFact::App(list, name.to_lowercase()), true))
            }
        };
        let missing = || invalid("", "say what to wait for");
        let subject = condition.subject.ok_or_else(missing)?;
        let (fact, wanted) = match subject {
            Subject::Event(_) if condition.negate => {
                return Err(invalid(".negate", "is not for events"));
            }
            Subject::Event(event) => {
                return Pattern::new("condition.event", &event).map(Self::Event);
            }
            Subject::State(number) => {
                let state = parse_enum(number, ".state", "name a state")?;
                (StatusFact::State(state), true)
            }
            Subject::Power(number) => {
                let power = parse_enum(number, ".power", "name a power")?;
                (StatusFact::Power(power), true)
            }
            Subject::InstallPhase(number) => {
                let phase = parse_enum(number, ".install_phase", "name a phase")?;
                (StatusFact::InstallPhase(phase), true)
            }
            Subject::GameRunning(wanted) => (StatusFact::GameRunning, wanted),
            Subject::ConsoleConnected(wanted) => (StatusFact::ConsoleConnected, wanted),
            Subject::EggKept(wanted) => (StatusFact::EggKept, wanted),
            Subject::Provisioned(wanted) => (StatusFact::Provisioned, wanted),
            Subject::Volume(volume @ 0.0..=1.0) => (StatusFact::Volume(volume), true),
            Subject::Volume(_) => return Err(invalid(".volume", "must be from 0 to 1")),
            Subject::AppRegistered(name) => app(AppList::Registered, name)?,
            Subject::AppRunning(name) => app(AppList::Running, name)?,
        };
        Ok(Self::Fact(fact, wanted != condition.negate))
    }

    pub(super) fn holds_now(&self, pod: &Pod) -> bool {
        match self {
            Self::Fact(StatusFact::App(list, name), wanted) => {
                pod.launcher.apps.lists(*list, name) == *wanted
            }
            _ => self.holds(&pod.context.facts()),
        }
    }

    pub(super) fn is_about_an_app(&self) -> bool {
        matches!(self, Self::Fact(StatusFact::App(..), _))
    }

    /// Returns false for a condition on events or apps, which `StatusFacts` does not cover.
    fn holds(&self, facts: &StatusFacts) -> bool {
        let Self::Fact(fact, wanted) = self else {
            return false;
        };
        let is_true = match fact {
            StatusFact::State(state) => facts.state == state.known(),
            StatusFact::Power(power) => facts.power == *power,
            StatusFact::InstallPhase(phase) => facts.install_phase == *phase,
            StatusFact::GameRunning => facts.state.is_some(),
            StatusFact::ConsoleConnected => facts.console_connected,
            StatusFact::EggKept => facts.egg_kept,
            StatusFact::Provisioned => facts.provisioned,
            StatusFact::Volume(volume) => (f64::from(facts.volume) - volume).abs() <= 0.001,
            StatusFact::App(..) => return false,
        };
        is_true == *wanted
    }

    /// Whether `entry` is a marker of left-out events, one of which may have met this condition.
    pub(super) fn may_be_hidden_by(&self, entry: &Entry) -> bool {
        let kind = match self {
            Self::Event(pattern) => return pattern.may_be_hidden_by(entry),
            Self::Fact(StatusFact::ConsoleConnected, _) => EventKind::Connection,
            Self::Fact(StatusFact::App(..), _) => EventKind::App,
            Self::Fact(StatusFact::InstallPhase(_), _) => EventKind::Install,
            Self::Fact(StatusFact::Volume(_), _) => EventKind::Volume,
            Self::Fact(..) => return false,
        };
        matches!(&entry.detail, Detail::LeftOut(gap) if gap.kind() == kind)
    }

    /// Returns the position at which `entry` shows that the condition held. That is `start`, where
    /// the wait began, if it held before the entry.
    pub(super) fn met_at(&self, entry: &Entry, start: Position) -> Option<Position> {
        match self {
            Self::Event(pattern) => pattern.matches(entry).then_some(entry.position),
            Self::Fact(StatusFact::App(list, name), wanted) => {
                let mut changes = entry.app_changes.iter();
                let change = changes.find(|it| it.list == *list && it.name == *name)?;
                // If this event makes the condition false, it was true before.
                let ends_it = change.listed != *wanted;
                Some(if ends_it { start } else { entry.position })
            }
            _ if self.holds(&entry.before) => Some(start),
            _ => self.holds(&entry.after).then_some(entry.position),
        }
    }
}

fn invalid(field: &str, problem: &str) -> Refusal {
    Refusal::invalid(&format!("condition{field}"), problem)
}

/// Converts an enum's number from the API, and refuses 0 (unspecified) and unknown numbers.
fn parse_enum<E: TryFrom<i32>>(number: i32, field: &str, problem: &str) -> Result<E, Refusal> {
    let value = E::try_from(number).ok().filter(|_| number != 0);
    value.ok_or_else(|| invalid(field, problem))
}

impl fmt::Display for Condition {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (fact, wanted) = match self {
            Self::Event(pattern) => return pattern.fmt(out),
            Self::Fact(fact, wanted) => (fact, *wanted),
        };
        out.write_str(if wanted { "" } else { "the end of " })?;
        match fact {
            StatusFact::State(state) => write!(out, "{state:?}"),
            StatusFact::Power(power) => write!(out, "power {}", enum_words(power)),
            StatusFact::InstallPhase(phase) => {
                write!(out, "an install that is {}", enum_words(phase))
            }
            StatusFact::GameRunning => write!(out, "a running game"),
            StatusFact::ConsoleConnected => write!(out, "a console's connection"),
            StatusFact::EggKept => write!(out, "a kept egg"),
            StatusFact::Provisioned => write!(out, "a session key"),
            StatusFact::Volume(volume) => write!(out, "a volume of {volume}"),
            StatusFact::App(AppList::Registered, name) => {
                write!(out, "the registration of {name:?}")
            }
            StatusFact::App(AppList::Running, name) => write!(out, "a process of {name:?}"),
        }
    }
}
