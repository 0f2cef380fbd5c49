//! `verify`: asserts what has happened to each pod.

use std::net::Ipv4Addr;
use std::ops::RangeInclusive;
use std::time::Duration;

use crate::api::client::PodNumber;
use crate::api::v1::{self, EventPattern, expectation::Assertion};
use crate::client::cli::args::values::api_enum;
use crate::client::cli::selection::{Selection, parse_range};
use crate::client::cli::{Failure, Outcome, values};
use crate::client::control::{self, Action};
use crate::client::testbed::{Check, PodIndex};
use crate::wire::launcher::Method;

#[derive(clap::Args)]
pub struct Verify {
    /// Look only after this cursor [default: since the last restore]
    #[arg(long, value_name = "CURSOR")]
    after: Option<String>,
    /// Wait this long for what has not come yet
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    within: Option<Duration>,
    #[command(flatten)]
    expectations: ExpectationFlags,
    #[command(flatten)]
    pub pods: Selection,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Expectations")]
struct ExpectationFlags {
    /// The console kept this rule, across the pods
    #[arg(long, value_delimiter = ',', value_parser = api_enum::<v1::Rule>())]
    rule: Vec<i32>,
    /// Each pilot had answered this recently when its egg came
    #[arg(long, value_name = "TIME", value_parser = values::api_duration)]
    checked_within: Option<prost_types::Duration>,
    /// The pod reached RunningMission in exactly this many missions
    #[arg(long, value_name = "N")]
    flew: Option<u32>,
    /// The console never stopped polling for longer than this, up to now
    #[arg(long, value_name = "TIME", value_parser = values::api_duration)]
    polled_within: Option<prost_types::Duration>,
    /// No port had more connections open at once
    #[arg(long, value_name = "N")]
    max_connections: Option<u32>,
    /// No second had more polls and connects on one link
    #[arg(long, value_name = "N")]
    max_rate: Option<u32>,
    /// This Munga message passed
    #[arg(long, value_parser = api_enum::<v1::MungaMessage>())]
    message: Vec<i32>,
    /// This launcher method was called
    #[arg(long, value_name = "METHOD")]
    method: Vec<String>,
    /// The game entered this state
    #[arg(long, value_parser = api_enum::<v1::MissionState>())]
    state: Vec<i32>,
    /// An install was in this phase, such as complete
    #[arg(long, value_name = "PHASE", value_parser = api_enum::<v1::InstallPhase>())]
    install_phase: Vec<i32>,
    /// An event of this kind happened
    #[arg(long, value_parser = api_enum::<v1::EventKind>())]
    kind: Vec<i32>,
    /// Each of those, or else any event, had this in its text
    #[arg(long)]
    text: Option<String>,
    /// Each of those happened exactly this often [default: at least once]
    #[arg(long, value_name = "N", conflicts_with_all = ["at_least", "at_most"])]
    times: Option<u32>,
    /// Each of those happened at least this often
    #[arg(long, value_name = "N")]
    at_least: Option<u32>,
    /// Each of those happened at most this often
    #[arg(long, value_name = "N")]
    at_most: Option<u32>,
    /// These messages, states or launcher methods came in this order
    #[arg(long, value_name = "A,B,C", value_parser = order)]
    order: Vec<v1::OrderExpectation>,
    /// Every egg had this field
    #[arg(long, value_name = "[SECTION.]KEY[=VALUE]")]
    egg_field: Vec<String>,
    /// No egg had this field
    #[arg(long, value_name = "[SECTION.]KEY[=VALUE]")]
    no_egg_field: Vec<String>,
    /// Every egg's pilots were exactly these pods or addresses, such as 1-3,10.0.0.7
    #[arg(long, value_name = "PILOTS", value_delimiter = ',', value_parser = pilot)]
    egg_pilots: Vec<Pilot>,
    /// There is a fault, and every fault in place has fired
    #[arg(long)]
    faults_fired: bool,
    /// No message or call came in the wrong state, or made no sense
    #[arg(long)]
    nothing_unexpected: bool,
}

impl ExpectationFlags {
    fn counted_events(&self) -> Vec<EventPattern> {
        let mut events = Vec::new();
        let narrowed = || EventPattern {
            text: self.text.clone().unwrap_or_default(),
            ..EventPattern::default()
        };
        macro_rules! each {
            ($($field:ident),*) => {$(
                for $field in self.$field.clone() {
                    events.push(EventPattern { $field, ..narrowed() });
                }
            )*};
        }
        each!(message, method, state, install_phase, kind);
        if events.is_empty() && self.text.is_some() {
            events.push(narrowed());
        }
        events
    }

    fn assertions(&self) -> Outcome<Vec<Assertion>> {
        let at_least = self.times.or(self.at_least);
        let at_most = self.times.or(self.at_most);
        let events = self.counted_events();
        if events.is_empty() && at_least.or(at_most).is_some() {
            return Err(Failure::usage(
                "say what to count, with --message, --method, --state, --kind or --text",
            ));
        }
        let counts = events.into_iter().map(|event| {
            Assertion::Count(v1::CountExpectation {
                event: Some(event),
                at_least,
                at_most,
            })
        });
        let orders = self.order.iter().cloned().map(Assertion::Order);
        let all: Vec<_> = (counts.chain(orders))
            .chain(self.egg_field.iter().map(|field| egg_field(field, false)))
            .chain(self.no_egg_field.iter().map(|field| egg_field(field, true)))
            .chain(self.egg_pilots())
            .chain(self.rule.iter().copied().map(Assertion::Rule))
            .chain(self.checked_within.map(Assertion::CheckedWithin))
            .chain(self.flew.map(Assertion::Flew))
            .chain(self.polled_within.map(Assertion::PolledWithin))
            .chain(self.max_connections.map(Assertion::MaxConnections))
            .chain(self.max_rate.map(Assertion::MaxRate))
            .chain(self.faults_fired.then_some(Assertion::FaultsFired(true)))
            .chain((self.nothing_unexpected).then_some(Assertion::NothingUnexpected(true)))
            .collect();
        if all.is_empty() {
            return Err(Failure::usage(
                "name an expectation, such as --message run; `vpodctl verify --help` lists them",
            ));
        }
        Ok(all)
    }

    /// The assertion lists only the addresses, because the meaning of a number depends on whether
    /// the line is a scenario's.
    fn egg_pilots(&self) -> Option<Assertion> {
        let mut pilots = v1::EggPilotsExpectation::default();
        for pilot in &self.egg_pilots {
            if let Pilot::Address(address) = pilot {
                pilots.addresses.push(address.to_string());
            }
        }
        (!self.egg_pilots.is_empty()).then_some(Assertion::EggPilots(pilots))
    }

    /// Returns the pods of `--egg-pilots` as they were typed.
    fn pilot_pods(&self) -> impl Iterator<Item = u32> {
        let ranges = self.egg_pilots.iter().filter_map(|pilot| match pilot {
            Pilot::Pods(range) => Some(range.clone()),
            Pilot::Address(_) => None,
        });
        ranges.flatten()
    }
}

#[derive(Clone)]
enum Pilot {
    Address(Ipv4Addr),
    Pods(RangeInclusive<u32>),
}

fn pilot(text: &str) -> Result<Pilot, String> {
    let address = text.trim().parse().map(Pilot::Address);
    let pilot = address.or_else(|_| parse_range(text).map(Pilot::Pods));
    pilot.map_err(|_| "write pilots as pods or addresses, like 1-3,10.0.0.7".to_owned())
}

fn order(list: &str) -> Result<v1::OrderExpectation, String> {
    let events = list.split(',').map(named_event).collect::<Result<_, _>>()?;
    Ok(v1::OrderExpectation { events })
}

/// A message, a state, or a launcher method. No name is two of these.
pub fn named_event(name: &str) -> Result<EventPattern, String> {
    let mut event = EventPattern::default();
    if let Some(message) = api_enum::<v1::MungaMessage>().find(name) {
        event.message = message;
    } else if let Some(state) = api_enum::<v1::MissionState>().find(name) {
        event.state = state;
    } else {
        let unknown = |_| {
            format!(
                "{name:?} is no message (as run), state (as running-mission) or launcher method (as LaunchApp)"
            )
        };
        event.method = name.trim().parse::<Method>().map_err(unknown)?.to_string();
    }
    Ok(event)
}

fn egg_field(text: &str, absent: bool) -> Assertion {
    let (name, value) = text.split_once('=').unzip();
    let name = name.unwrap_or(text);
    // A pilot's section is named by an address, so the last dot divides.
    let (section, key) = name.rsplit_once('.').unwrap_or(("", name));
    Assertion::EggField(v1::EggFieldExpectation {
        section: section.to_owned(),
        key: key.to_owned(),
        value: value.map(str::to_owned),
        absent,
    })
}

impl Verify {
    /// Reads the line as a command, in which pilots are pod numbers.
    pub fn action(&self) -> Outcome<Action> {
        let mut verify = self.without_pilot_pods()?;
        for number in self.expectations.pilot_pods().map(PodNumber) {
            verify.add_pilot_by_number(number);
        }
        Ok(Action::Verify(verify))
    }

    /// Converts these arguments to a scenario's `Check`, which names each pilot by its index among
    /// the job's pods.
    pub fn check(&self) -> Outcome<Check> {
        Ok(Check {
            verify: self.without_pilot_pods()?,
            egg_pilots: self.expectations.pilot_pods().map(PodIndex).collect(),
        })
    }

    fn without_pilot_pods(&self) -> Outcome<control::Verify> {
        Ok(control::Verify {
            assertions: self.expectations.assertions()?,
            after: self.after.clone(),
            within: self.within,
        })
    }
}
