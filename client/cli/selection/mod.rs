//! Which pods a command is for: `--pod 1-4,7`, `--pod bay2/3` or `--all`.

pub mod cursor;
mod pods;
mod responses;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::str::FromStr;

pub use self::pods::FoundPods;
pub use self::responses::{Responses, print_json, print_json_line};
use super::context::{Context, Server, token};
use super::failure::{Failure, Outcome};
use crate::api::client::PodNumber;
use crate::api::v1::PodSelector;
use crate::client::control::Targets;
pub use crate::util::groups::grouped;

/// More than a server holds, so that a slip such as `1-4000000000` costs no memory.
const MAX_RANGE: u32 = 100_000;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Pods")]
pub struct Selection {
    /// The pods: 3, or 1-4,7, or with several servers bay2/3 or bay2/all
    #[arg(long, global = true, value_name = "PODS", conflicts_with = "all")]
    pub pod: Vec<PodList>,
    /// Every pod
    #[arg(long, global = true)]
    pub all: bool,
}

/// The value of one `--pod`. A server's name holds for the numbers that follow it.
#[derive(Debug, Clone, PartialEq)]
pub struct PodList(pub Vec<PodRange>);

#[derive(Debug, Clone, PartialEq)]
pub struct PodRange {
    pub server: Option<String>,
    /// This is the range as it was typed, or `None` for all of the server's pods. It means pod
    /// numbers on the command line, and indexes into the given pods in a scenario.
    pub numbers: Option<RangeInclusive<u32>>,
}

impl PodRange {
    /// Reads the range as pod numbers. `None` means all of the server's pods.
    pub fn pod_numbers(&self) -> Option<Vec<PodNumber>> {
        Some(self.numbers.clone()?.map(PodNumber).collect())
    }
}

impl FromStr for PodList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut server = None;
        let mut ranges = Vec::new();
        for item in text.split(',') {
            let numbers = match item.rsplit_once('/') {
                Some((name, numbers)) => {
                    server = Some(name.trim().to_owned());
                    numbers
                }
                None => item,
            };
            let all = numbers.trim().eq_ignore_ascii_case("all");
            ranges.push(PodRange {
                server: server.clone(),
                numbers: (!all).then(|| parse_range(numbers)).transpose()?,
            });
        }
        Ok(Self(ranges))
    }
}

pub fn parse_range(text: &str) -> Result<RangeInclusive<u32>, String> {
    let number = |text: &str| match text.trim().parse() {
        Ok(0) => Err("pods are numbered from 1".to_owned()),
        Ok(number) => Ok(number),
        Err(_) => Err("write pods like 3, or 1-4,7, or bay2/3".to_owned()),
    };
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let first: u32 = number(first)?;
    let last: u32 = number(last)?;
    match last.checked_sub(first) {
        None => Err(format!("{first}-{last} runs backwards")),
        Some(MAX_RANGE..) => Err(format!("a range has at most {MAX_RANGE} pods")),
        Some(_) => Ok(first..=last),
    }
}

/// One server, and the pods of it that are meant.
#[derive(Clone)]
pub struct Target<'a> {
    pub server: &'a Server,
    pub pods: PodSelector,
}

impl Selection {
    pub fn is_empty(&self) -> bool {
        self.pod.is_empty() && !self.all
    }

    /// Returns the targets of a command that only reads. No selection means all pods.
    pub fn or_all<'a>(&self, context: &'a Context) -> Outcome<Vec<Target<'a>>> {
        if !self.pod.is_empty() {
            return targets_of(context, self.pod.iter().flat_map(|list| &list.0));
        }
        let mut targets = every_server(context)?;
        (targets.iter_mut()).for_each(|target| target.pods.all = self.all);
        within_lease(context, targets)
    }

    /// Returns the targets of a command that acts. No selection means the only pod, or those of the
    /// lease.
    pub fn or_lone<'a>(&self, context: &'a Context) -> Outcome<Vec<Target<'a>>> {
        let targets = self.or_all(context)?;
        if self.is_empty() && targets.len() > 1 && context.lease().is_none() {
            return Err(Failure::usage(format!(
                "there are {} servers; choose pods with --all, or like --pod {}/1",
                targets.len(),
                targets[0].server.name
            )));
        }
        Ok(targets)
    }
}

/// Returns the selected pods in the form that the client's libraries take.
pub fn to_targets(context: &Context, selected: &[Target]) -> Outcome<Targets> {
    let pods = selected
        .iter()
        .map(|it| (context.server_index(it.server), it.pods.clone()));
    Ok(Targets {
        servers: context.clients()?,
        pods: pods.collect(),
    })
}

/// Each server, with an empty selector.
pub fn every_server(context: &Context) -> Outcome<Vec<Target<'_>>> {
    let targets = context.servers()?.iter().map(|server| Target {
        server,
        pods: PodSelector::default(),
    });
    Ok(targets.collect())
}

/// Sorts ranges of pods by their servers.
pub fn targets_of<'a, 'b>(
    context: &'a Context,
    ranges: impl IntoIterator<Item = &'b PodRange>,
) -> Outcome<Vec<Target<'a>>> {
    let mut resolved = Vec::new();
    for range in ranges {
        let server = context.server_called(range.server.as_deref())?;
        resolved.push((server, range));
    }
    let targets = context.servers()?.iter().filter_map(|server| {
        let mut numbers = BTreeSet::new();
        let mut all = false;
        for (_, range) in resolved.iter().filter(|(owner, _)| *owner == server) {
            match range.pod_numbers() {
                Some(named) => numbers.extend(named),
                None => all = true,
            }
        }
        let pods = if all {
            PodSelector {
                numbers: Vec::new(),
                all,
            }
        } else if numbers.is_empty() {
            return None;
        } else {
            PodSelector::from_iter(numbers)
        };
        Some(Target { server, pods })
    });
    within_lease(context, targets.collect())
}

fn within_lease<'a>(context: &Context, targets: Vec<Target<'a>>) -> Outcome<Vec<Target<'a>>> {
    if context
        .lease()
        .is_some_and(|it| token::parts(it).is_empty())
        && targets.len() > 1
    {
        return Err(Failure::usage(
            "the lease covers pods of one server; name that one with --server",
        ));
    }
    Ok(targets)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_name_holds_for_the_numbers_after_it() {
        let PodList(list) = "2, bay2/1-4,7,10.0.0.1:7501/ALL".parse().unwrap();
        let parts: Vec<_> = (list.iter())
            .map(|range| (range.server.as_deref(), range.numbers.clone()))
            .collect();
        let expected = [
            (None, Some(2..=2)),
            (Some("bay2"), Some(1..=4)),
            (Some("bay2"), Some(7..=7)),
            (Some("10.0.0.1:7501"), None),
        ];
        assert_eq!(parts, expected);
    }

    #[test]
    fn impossible_ranges_are_refused() {
        for text in ["", "0", "4-1", "1-4000000000", "x", "1,,2", "bay2/"] {
            assert!(text.parse::<PodList>().is_err(), "{text}");
        }
    }
}
