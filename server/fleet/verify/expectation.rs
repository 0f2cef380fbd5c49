//! An expectation, checked for mistakes before anything is read.

use std::collections::BTreeSet;

use super::egg::ExpectedPilot;
use super::health::HealthLimit;
use crate::api::v1::{self, expectation::Assertion};
use crate::model::judge::Rule;
use crate::model::{Refusal, checked_duration};
use crate::server::fleet::Fleet;
use crate::server::journal::Pattern;

pub enum Expectation {
    Count {
        pattern: Pattern,
        min: usize,
        max: Option<usize>,
    },
    Order(Vec<Pattern>),
    EggField(v1::EggFieldExpectation),
    /// The egg must name exactly these pilots.
    EggPilots(Vec<ExpectedPilot>),
    NothingUnexpected,
    FaultsFired,
    Rules(Vec<Rule>),
    /// The pod must have reached RunningMission in exactly this many missions.
    Flew(u32),
    Health(HealthLimit),
}

impl Expectation {
    /// Whether it is checked on the journal's events, and not on records that outlive them.
    pub fn reads_events(&self) -> bool {
        matches!(
            self,
            Self::Count { .. }
                | Self::Order(_)
                | Self::EggField(_)
                | Self::EggPilots(_)
                | Self::NothingUnexpected
                | Self::FaultsFired
        )
    }

    pub fn new(fleet: &Fleet, index: usize, expectation: v1::Expectation) -> Result<Self, Refusal> {
        let field = |name: &str| format!("expectations[{index}]{name}");
        let invalid = |name, problem| Err(Refusal::invalid(&field(name), problem));
        match expectation.assertion {
            None | Some(Assertion::NothingUnexpected(false) | Assertion::FaultsFired(false)) => {
                invalid("", "say what is expected")
            }
            Some(Assertion::NothingUnexpected(true)) => Ok(Self::NothingUnexpected),
            Some(Assertion::FaultsFired(true)) => Ok(Self::FaultsFired),
            Some(Assertion::Flew(count)) => Ok(Self::Flew(count)),
            Some(Assertion::PolledWithin(limit)) => {
                let limit = checked_duration(&field(".polled_within"), limit)?;
                if limit.is_zero() {
                    return invalid(".polled_within", "must be more than 0");
                }
                Ok(Self::Health(HealthLimit::PolledWithin(limit)))
            }
            Some(Assertion::MaxConnections(limit)) => {
                Ok(Self::Health(HealthLimit::MaxConnections(limit)))
            }
            Some(Assertion::MaxRate(limit)) => Ok(Self::Health(HealthLimit::MaxRate(limit))),
            Some(Assertion::Rule(rule)) => match Rule::of(rule.try_into().unwrap_or_default()) {
                [] => invalid(".rule", "is no known rule"),
                rules => Ok(Self::Rules(rules.to_vec())),
            },
            Some(Assertion::CheckedWithin(limit)) => {
                let limit = checked_duration(&field(".checked_within"), limit)?;
                Ok(Self::Rules(vec![Rule::CheckedWithin(limit)]))
            }
            Some(Assertion::EggPilots(pilots)) => {
                let by_address = pilots.addresses.iter().map(|address| ExpectedPilot {
                    address: address.trim().to_owned(),
                    munga_port: None,
                });
                let mut expected = Vec::from_iter(by_address);
                for number in BTreeSet::from_iter(pilots.pod_numbers) {
                    let spec = &fleet.get(number)?.spec;
                    let mut pilot = ExpectedPilot {
                        address: spec.address.to_string(),
                        munga_port: None,
                    };
                    // A pod that is also given by its address counts once.
                    if let Some(index) = expected.iter().position(|it| *it == pilot) {
                        expected.remove(index);
                    }
                    pilot.munga_port = Some(spec.ports.munga);
                    expected.push(pilot);
                }
                expected.sort();
                if expected.is_empty() {
                    invalid(".egg_pilots", "give the pilots")
                } else {
                    Ok(Self::EggPilots(expected))
                }
            }
            Some(Assertion::Count(count)) => {
                let min = count.at_least.unwrap_or(count.at_most.is_none().into());
                match count.at_most {
                    Some(max) if max < min => invalid(".count.at_most", "is below at_least"),
                    None if min == 0 => invalid(".count.at_least", "0 alone asserts nothing"),
                    max => Ok(Self::Count {
                        pattern: Pattern::new(
                            &field(".count.event"),
                            &count.event.unwrap_or_default(),
                        )?,
                        min: min as usize,
                        max: max.map(|max| max as usize),
                    }),
                }
            }
            Some(Assertion::Order(order)) if order.events.is_empty() => {
                invalid(".order.events", "give the events")
            }
            Some(Assertion::Order(order)) => {
                let events = order.events.iter();
                let patterns = events.map(|event| Pattern::new(&field(".order.events"), event));
                patterns.collect::<Result<_, _>>().map(Self::Order)
            }
            Some(Assertion::EggField(egg)) if egg.key.trim().is_empty() => {
                invalid(".egg_field.key", "give the key")
            }
            Some(Assertion::EggField(egg)) => Ok(Self::EggField(egg)),
        }
    }
}
