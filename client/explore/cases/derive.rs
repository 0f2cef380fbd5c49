//! Derives the first cases from the baseline, the likeliest first.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::catalog::{self, Entries, Tier};
use super::{Case, Cause, Class, Injection, Round};
use crate::api::v1::fault::Effect;
use crate::api::v1::{Link, MissionState};
use crate::client::control::Action;
use crate::client::explore::baseline::Baseline;
use crate::client::explore::record::{Occurrence, Point};
use crate::client::run::habits::{Habits, round_up};
use crate::client::testbed::PodIndex;

/// A console that stays gets this many rounds with no fault in one case, for the bugs that need many
/// missions.
const HEALTHY_ROUNDS: usize = 10;
/// A fault that passes has fired after this many polls.
const INTERVALS_TO_FIRE: u32 = 2;

#[derive(Clone, Copy, PartialEq)]
enum Position {
    First,
    Middle,
    Last,
}

/// One pod, and one occurrence of each of its points, with the faults that are tried there. The
/// middle pod gets most, since a loop over the pods has some before it and some after it.
struct Slot {
    pod: Position,
    /// The middle occurrence is the second.
    occurrence: Position,
    max_tier: Tier,
}

const fn slot(pod: Position, occurrence: Position, max_tier: Tier) -> Slot {
    Slot {
        pod,
        occurrence,
        max_tier,
    }
}

const COMMAND_SLOTS: &[Slot] = &[
    slot(Position::Middle, Position::First, Tier::Parser),
    slot(Position::First, Position::Middle, Tier::Full),
    slot(Position::Last, Position::First, Tier::Core),
    slot(Position::First, Position::First, Tier::Essential),
    slot(Position::Last, Position::Last, Tier::Core),
];

/// Each case of a console that stays takes several presses, so there are fewer.
const STAYING_SLOTS: &[Slot] = &[
    slot(Position::Middle, Position::First, Tier::Parser),
    slot(Position::First, Position::Middle, Tier::Essential),
    slot(Position::Last, Position::Last, Tier::Essential),
];

/// The cases with one fault each. Among pods with the same points, only three get cases.
pub fn first_cases(baseline: &Baseline) -> Vec<Case> {
    let slots = match baseline.habits {
        Some(_) => STAYING_SLOTS,
        None => COMMAND_SLOTS,
    };
    let mut ranked = Vec::new();
    for pods in alike_pods(baseline) {
        for (slot_number, slot) in slots.iter().enumerate() {
            let pod = match slot.pod {
                Position::First => pods[0],
                Position::Middle => pods[(pods.len() - 1) / 2],
                Position::Last => pods[pods.len() - 1],
            };
            let is_chosen = |occurrence: &Occurrence, count: u32| match slot.occurrence {
                Position::First => occurrence.ordinal == 0,
                Position::Middle => occurrence.ordinal == 1.min(count - 1),
                Position::Last => occurrence.ordinal == count - 1,
            };
            let rounds = rounds_on(baseline, pod, is_chosen).into_iter();
            for (tier, round) in rounds.filter(|(tier, _)| *tier <= slot.max_tier) {
                ranked.push(((tier, slot_number, round.injections[0].cause()), round));
            }
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);

    let mut cases = Vec::new();
    if baseline.has_buttons() {
        let rounds = vec![Round::default(); HEALTHY_ROUNDS];
        cases.push(Case { rounds });
    }
    cases.extend(ranked.into_iter().map(|(_, round)| Case::from(round)));
    cases.extend(on_all_pods(baseline).into_iter().map(Case::from));
    let mut names = BTreeSet::new();
    cases.retain(|case| names.insert(case.name()));
    cases
}

/// Every round with one fault, on every pod and at every occurrence.
pub fn every_round(baseline: &Baseline) -> Vec<Round> {
    let pods = alike_pods(baseline).into_iter().flatten();
    let rounds = pods.flat_map(|pod| rounds_on(baseline, pod, |_, _| true));
    rounds.map(|(_, round)| round).collect()
}

/// Groups the pods that the console uses by what it does to them.
fn alike_pods(baseline: &Baseline) -> Vec<Vec<PodIndex>> {
    let mut groups: BTreeMap<_, Vec<PodIndex>> = BTreeMap::new();
    for (index, pod) in &baseline.first().pods {
        // Whether a poll falls into a short state is chance.
        let points = pod.occurrences.iter().map(|it| &it.point);
        let points = points.filter(|it| !matches!(it, Point::Entry(_) | Point::Answer(_)));
        let points = BTreeSet::from_iter(points);
        let links = polled_links(baseline, *index);
        if !points.is_empty() || !links.is_empty() {
            groups.entry((points, links)).or_default().push(*index);
        }
    }
    groups.into_values().collect()
}

fn polled_links(baseline: &Baseline, pod: PodIndex) -> Vec<Link> {
    let links = baseline.habits.iter().flat_map(|it| it.links.keys());
    links.filter(|it| it.0 == pod).map(|it| it.1).collect()
}

/// `is_chosen` gets each occurrence, with the number of its point's occurrences.
fn rounds_on(
    baseline: &Baseline,
    pod: PodIndex,
    is_chosen: impl Fn(&Occurrence, u32) -> bool,
) -> Vec<(Tier, Round)> {
    let record = &baseline.first().pods[&pod];
    let settings = record.status.settings.clone().unwrap_or_default();
    let to_rounds = |entries: Entries| {
        let to_round = |(tier, action)| (tier, Round::of(Injection { pod, action }));
        Vec::from_iter(entries.into_iter().map(to_round))
    };
    let mut rounds = to_rounds(catalog::for_pod(&settings, !record.flights.is_empty()));
    if let Some(habits) = &baseline.habits {
        for link in polled_links(baseline, pod) {
            let is_pinged = record
                .start_status
                .polls
                .is_some_and(|it| it.launcher_polls > 0);
            rounds.extend(to_rounds(catalog::for_polled_link(link, is_pinged)));
        }
        for (_, round) in &mut rounds {
            round.watch_time = watch_time(baseline, habits, &round.injections[0]);
        }
        if !baseline.is_attached {
            rounds.extend(before_the_start(&rounds));
        }
    }
    for occurrence in &record.occurrences {
        let count = record.count(&occurrence.point);
        if is_chosen(occurrence, count) && !is_covered_by_polls(baseline, &occurrence.point) {
            let mut entries = catalog::at(occurrence, &settings);
            if baseline.habits.is_some() && matches!(occurrence.point, Point::Connection(_)) {
                // The other faults of a new connection would strike the one that is polled.
                entries.retain(|(_, action)| is_a_refusal(action));
            }
            let mut own = to_rounds(entries);
            if baseline.habits.is_some() && !baseline.has_buttons() {
                // With no press to wait for, the console needs time to reach the point.
                for (_, round) in &mut own {
                    round.watch_time = baseline.limits.outage_time(Link::Launcher);
                }
            }
            rounds.extend(own);
        }
    }
    rounds
}

fn is_a_refusal(action: &Action) -> bool {
    matches!(action, Action::AddFault(fault) if matches!(fault.effect, Some(Effect::Refuse(_))))
}

/// Whether the faults at this point would only repeat those on a link that is polled all the time.
fn is_covered_by_polls(baseline: &Baseline, point: &Point) -> bool {
    let idle = MissionState::WaitingForEgg;
    let polls = [
        Point::Answer(idle),
        Point::Entry(idle),
        Point::Call("Ping".to_owned()),
    ];
    baseline.habits.is_some() && polls.contains(point)
}

/// An outage that lasts must outlast the limit on silence, or it could not show that the console
/// neglects the other pods.
fn watch_time(baseline: &Baseline, habits: &Habits, injection: &Injection) -> Duration {
    let link = injection.link();
    let interval = habits.interval_on(link).unwrap_or(habits.period());
    let is_harmless = injection.cause().class() == Class::Harmless;
    let is_brief = injection.is_passing() && injection.cause() != Cause::Silence;
    if is_harmless || is_brief || injection.cause() == Cause::OtherGame {
        return round_up(INTERVALS_TO_FIRE * interval);
    }
    baseline.limits.outage_time(link)
}

/// A console may deal with a pod that fails, and yet not with one that has failed before it starts.
fn before_the_start(rounds: &[(Tier, Round)]) -> Vec<(Tier, Round)> {
    let essential = rounds.iter().filter(|(tier, round)| {
        *tier == Tier::Essential && round.injections[0].cause() != Cause::OtherGame
    });
    let restarting = essential.map(|(_, round)| Round {
        restart_console: true,
        watch_time: Duration::ZERO,
        ..round.clone()
    });
    restarting.map(|round| (Tier::Core, round)).collect()
}

/// A switch that fails takes all the pods with it. A command that would fly on without one faulty pod
/// also meets its other main faults on all of them, in its first and its last mission.
fn on_all_pods(baseline: &Baseline) -> Vec<Round> {
    let mut rounds = Vec::new();
    for pods in alike_pods(baseline).iter().filter(|pods| pods.len() > 1) {
        let is_at_an_end = |it: &Occurrence, count: u32| [0, count - 1].contains(&it.ordinal);
        for (tier, mut round) in rounds_on(baseline, pods[0], is_at_an_end) {
            let first = round.injections[0].clone();
            let is_main =
                tier == Tier::Essential && !first.is_passing() && first.cause() != Cause::OtherGame;
            let is_wanted = baseline.habits.is_none() || first.action == Action::PowerOff;
            if is_main && is_wanted {
                let on_pod = |&pod| Injection {
                    pod,
                    ..first.clone()
                };
                round.injections = pods.iter().map(on_pod).collect();
                rounds.push(round);
            }
        }
    }
    rounds
}
