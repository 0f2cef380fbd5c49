//! Turns the judge's findings into each pod's misses, so that a report tells each breach once.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use super::Miss;
use crate::model::judge::{Finding, Rule, Scope};
use crate::server::fleet::Fleet;
use crate::server::journal::Position;
use crate::server::runtime::UnreadCause;
use crate::util::format;
use crate::util::text::short_list;

/// A pod's result tells this many breaches in full, and only names the missions of the others.
const MAX_STORIES: usize = 5;

#[derive(Default)]
pub(super) struct RuleVerdicts {
    pub misses: HashMap<u32, Vec<Miss>>,
    /// The breaches on the selected pods.
    pub breaches: Vec<Finding>,
    pub mission_count: u32,
    /// The uptime at the first judged mission with a pilot that is no pod of this server.
    pub other_pilots_uptime: Option<Duration>,
}

impl Fleet {
    /// With `spans_servers`, the pilots that are no pods of this server are left to the caller.
    pub(super) fn judge_rules(
        &self,
        scope: Scope,
        rules: &[Rule],
        unread: &HashMap<u32, UnreadCause>,
        spans_servers: bool,
    ) -> RuleVerdicts {
        let check = self
            .journal()
            .with_judge(|judge, _| judge.check(scope, rules));
        let mut findings = check.findings();
        findings.retain(|finding| !(spans_servers && finding.is_about_other_pilot));
        // A pod that waits may yet be freed, also by the input that is unread.
        for finding in findings.iter_mut().filter(|it| check.may_pass(it)) {
            finding.pods.retain(|(pod, _)| !unread.contains_key(pod));
        }
        findings.retain(|finding| !finding.pods.is_empty());

        let mut findings_by_pod: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
        for (index, finding) in findings.iter().enumerate() {
            for (pod, _) in &finding.pods {
                findings_by_pod.entry(*pod).or_default().push(index);
            }
        }
        // Pods with the same findings get the same text, which vpodctl then prints once for all.
        let mut texts: HashMap<&[usize], Vec<Miss>> = HashMap::new();
        let mut told = HashSet::new();
        let mut misses = HashMap::new();
        for (pod, indexes) in &findings_by_pod {
            let own = texts.entry(indexes).or_insert_with(|| {
                let own = indexes.iter().map(|index| (*index, &findings[*index]));
                misses_of(own, &mut told, |it| check.may_pass(it))
            });
            misses.insert(*pod, own.clone());
        }
        for (pod, cause) in unread {
            let own: &mut Vec<Miss> = misses.entry(*pod).or_default();
            let doubts = rules
                .iter()
                .map(|rule| rule.cannot_tell(&cause.to_string()));
            own.extend(doubts.map(Miss::inconclusive));
        }
        findings.retain(|finding| finding.is_certain);
        RuleVerdicts {
            misses,
            breaches: findings,
            mission_count: check.mission_count,
            other_pilots_uptime: check.first_with_other_pilots().filter(|_| spans_servers),
        }
    }

    /// Checks in how many missions the pod flew after a position, or since its last restore.
    pub(super) fn flights_miss(
        &self,
        pod: u32,
        expected_count: u32,
        after: Option<Position>,
        unread: Option<&UnreadCause>,
    ) -> Option<Miss> {
        let flights = self
            .journal()
            .with_judge(|judge, _| judge.flights(pod, after));
        let missions = format::count(expected_count as usize, "mission");
        let expected = format!("expected to reach RunningMission in {missions}");
        let text = match flights.count {
            0 => format!("{expected}, but it never did"),
            count => format!("{expected}, but it did in {count}"),
        };
        if flights.count > expected_count {
            return Some(Miss::final_failure(text));
        }
        if !flights.is_complete {
            let cause = "some of its missions are no longer kept (limits.mission-history)";
            return Some(Miss::cannot_tell(&expected, cause));
        }
        if let Some(cause) = flights.lost_input.or(unread.map(UnreadCause::to_string)) {
            return Some(Miss::cannot_tell(&expected, &cause));
        }
        (flights.count < expected_count).then(|| Miss::not_yet_met(text))
    }
}

/// Words one pod's findings. `told` has the indexes of those whose stories other pods have got.
fn misses_of<'a>(
    findings: impl Iterator<Item = (usize, &'a Finding)>,
    told: &mut HashSet<usize>,
    may_pass: impl Fn(&Finding) -> bool,
) -> Vec<Miss> {
    let (breaches, doubts): (Vec<_>, Vec<_>) = findings.partition(|(_, it)| it.is_certain);
    let mut misses = Vec::new();
    let mut untold: BTreeMap<&str, Vec<u32>> = BTreeMap::new();
    for (index, breach) in &breaches {
        let is_first_of_rule = || {
            let mut earlier = breaches.iter().take_while(|(other, _)| other != index);
            earlier.all(|(_, other)| other.rule != breach.rule)
        };
        let has_room = misses.len() < MAX_STORIES;
        if (has_room || (!untold.contains_key(breach.rule.name()) && is_first_of_rule()))
            && told.insert(*index)
        {
            misses.push(Miss {
                is_final: !may_pass(breach),
                ..Miss::not_yet_met(breach.story.clone())
            });
        } else {
            untold
                .entry(breach.rule.name())
                .or_default()
                .push(breach.mission);
        }
    }
    for (rule, missions) in untold {
        let noun = if missions.len() == 1 {
            "mission"
        } else {
            "missions"
        };
        let missions = short_list(missions);
        misses.push(Miss::final_failure(format!(
            "{rule} is broken in {noun} {missions} too"
        )));
    }
    let mut doubted_rules = Vec::new();
    for (_, doubt) in doubts {
        let is_broken = breaches.iter().any(|(_, breach)| breach.rule == doubt.rule);
        if !is_broken && !doubted_rules.contains(&doubt.rule) {
            doubted_rules.push(doubt.rule);
            misses.push(Miss {
                is_final: doubt.rule != Rule::NoneStranded,
                ..Miss::inconclusive(doubt.story.clone())
            });
        }
    }
    misses
}
