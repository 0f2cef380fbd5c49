//! Assertions over the eggs that a pod got. Each of them must meet an assertion.

use std::sync::Arc;

use super::Miss;
use super::history::History;
use crate::api::v1::{self, event::Detail};
use crate::model::{Egg, pilot_address};
use crate::server::fleet::wait::event_line;
use crate::server::journal::Entry;
use crate::util::text::{excerpt, short_list};
use crate::wire::egg::{Field, Format};

const NO_FIELDS: &str = "an egg has no readable fields; see [egg] in the dialect";

/// A pilot that an egg is expected to name.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct ExpectedPilot {
    pub address: String,
    /// This is known if the pilot was given as a pod.
    pub munga_port: Option<u16>,
}

impl ExpectedPilot {
    /// An egg may write a port after the address.
    fn matches(&self, pilot: &str) -> bool {
        let Some((address, Some(port))) = pilot_address(pilot) else {
            return pilot == self.address;
        };
        let has_port = self.munga_port.is_none_or(|own| own == port);
        pilot == self.address || (address.to_string() == self.address && has_port)
    }
}

/// What an assertion makes of one egg.
enum Finding {
    Holds,
    /// What the egg has in place of what is expected.
    Has(String),
    /// Why the egg cannot be judged.
    Unreadable(String),
}

impl History<'_> {
    /// `judge` gets the bytes of each egg.
    fn check_eggs(
        &self,
        expected: String,
        judge: impl Fn(&Format, &[u8]) -> Finding,
    ) -> Option<Miss> {
        let expected = format!("expected the egg to have {expected}");
        let arrivals =
            self.matching(|it| matches!(&it.detail, Detail::Egg(egg) if egg.summary.is_some()));
        let mut doubt = self.missing_input();
        if arrivals.is_empty() && doubt.is_none() {
            return Some(Miss::not_yet_met(format!("{expected}, but no egg came")));
        }
        let mut previous: Option<Arc<Egg>> = None;
        for (index, arrival) in arrivals.iter().enumerate() {
            let number = index + 1;
            let count = arrivals.len();
            let Some(egg) = self.egg_of(arrival, number == count) else {
                doubt = Some(format!(
                    "egg {number} of {count} is no longer kept (limits.egg-history)"
                ));
                continue;
            };
            // Equal eggs share their bytes, so a day of the same mission is read once.
            if previous.as_ref().is_some_and(|it| Arc::ptr_eq(it, &egg)) {
                continue;
            }
            match judge(&self.fleet.shared.dialect.egg, &egg.bytes) {
                Finding::Holds => {}
                Finding::Has(found) if count == 1 => {
                    return Some(Miss::final_failure(format!(
                        "{expected}, but it has {found}"
                    )));
                }
                Finding::Has(found) => {
                    return Some(Miss::final_failure(format!(
                        "{expected}, but egg {number} of {count} has {found}\n  {}",
                        event_line(arrival)
                    )));
                }
                Finding::Unreadable(cause) => doubt = Some(cause),
            }
            previous = Some(egg);
        }
        doubt.map(|cause| Miss::cannot_tell(&expected, &cause))
    }

    /// The pod itself still has its last egg after the history of eggs has dropped it.
    fn egg_of(&self, arrival: &Entry, is_last: bool) -> Option<Arc<Egg>> {
        if let Some(egg) = arrival.egg.upgrade() {
            return Some(egg);
        }
        if !is_last {
            return None;
        }
        self.instance.read(|pod, _| pod.game.eggs.last().cloned())
    }

    pub(super) fn egg_field(&self, wanted: &v1::EggFieldExpectation) -> Option<Miss> {
        let field = Field {
            section: &wanted.section,
            key: &wanted.key,
            value: wanted.value.as_deref().unwrap_or("..."),
        };
        let no = if wanted.absent { "no " } else { "" };
        self.check_eggs(format!("{no}{field}"), |format, egg| {
            let text = format.text(egg);
            let fields = || format.fields(&text);
            let section = wanted.section.trim();
            let key = wanted.key.trim();
            let in_section =
                |it: &Field| section.is_empty() || it.section.eq_ignore_ascii_case(section);
            let has_key = |it: &Field| it.key.eq_ignore_ascii_case(key);
            let has_value =
                |it: &Field| wanted.value.as_ref().is_none_or(|value| value == it.value);
            let found = fields().find(|it| has_key(it) && in_section(it) && has_value(it));
            // A wrong encoding garbles only the letters beyond ASCII.
            let is_ascii = [section, key, field.value].iter().all(|it| it.is_ascii());
            if found.is_none()
                && !is_ascii
                && let Some(cause) = format.encoding_warning(egg)
            {
                return Finding::Unreadable(cause);
            }
            match found {
                Some(found) if wanted.absent => Finding::Has(found.to_string()),
                Some(_) => Finding::Holds,
                None if wanted.absent && fields().next().is_none() => {
                    Finding::Unreadable(NO_FIELDS.to_owned())
                }
                None if wanted.absent => Finding::Holds,
                None => {
                    let filters_narrowest_first: [&dyn Fn(&Field) -> bool; 3] =
                        [&has_key, &in_section, &|_| true];
                    let nearest = filters_narrowest_first
                        .iter()
                        .map(|is_near| short_list(fields().filter(is_near)))
                        .find(|list| !list.is_empty());
                    Finding::Has(nearest.unwrap_or("no fields".to_owned()))
                }
            }
        })
    }

    pub(super) fn egg_pilots(&self, wanted: &[ExpectedPilot]) -> Option<Miss> {
        let list = |pilots: Vec<&String>| short_list(pilots.into_iter().map(|it| excerpt(it)));
        let addresses = wanted.iter().map(|it| &it.address).collect();
        let expected = format!("the pilots {}", list(addresses));
        self.check_eggs(expected, |format, egg| {
            let mut pilots = format.summary(egg).pilots;
            pilots.sort();
            if pilots.is_empty() && format.fields(&format.text(egg)).next().is_none() {
                Finding::Unreadable(NO_FIELDS.to_owned())
            } else if pilots.is_empty() {
                Finding::Has("no readable pilots".to_owned())
            } else if match_one_to_one(&pilots, wanted) {
                Finding::Holds
            } else {
                Finding::Has(list(pilots.iter().collect()))
            }
        })
    }
}

fn match_one_to_one(pilots: &[String], wanted: &[ExpectedPilot]) -> bool {
    // Those with a port go first, since one without could take the partner that they need.
    let mut pilots = Vec::from_iter(pilots);
    pilots.sort_by_key(|pilot| !pilot.contains(':'));
    // `wanted` is sorted, so of the pilots of one address those with a port are tried first.
    let mut unmatched = Vec::from_iter(wanted);
    for pilot in pilots {
        let Some(index) = unmatched.iter().rposition(|it| it.matches(pilot)) else {
            return false;
        };
        unmatched.remove(index);
    }
    unmatched.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_pilot_stands_for_one_pod_of_a_shared_address() {
        let pods = [("10.0.0.1", 1501), ("10.0.0.1", 1601), ("10.0.0.2", 1501)];
        let wanted = pods.map(|(address, port)| ExpectedPilot {
            address: address.to_owned(),
            munga_port: Some(port),
        });
        let holds = |pilots: [&str; 3]| match_one_to_one(&pilots.map(str::to_owned), &wanted);
        assert!(holds(["10.0.0.1", "10.0.0.1:1601", "10.0.0.2"]));
        assert!(!holds(["10.0.0.1", "10.0.0.2", "10.0.0.2"]));
        assert!(!holds(["10.0.0.1:1501", "10.0.0.1:1501", "10.0.0.2"]));
    }
}
