//! Answers a check from the judge's records. Its cost follows the missions that had a finding, and
//! not the length of the history.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::mission::{Finding, Mission, PilotOwner};
use super::{Judge, Rule, launch, story};

/// Up to this many missions are counted one by one.
const SHORT_HISTORY: u32 = 64;

/// The pods that a check is about.
#[derive(Clone)]
pub struct Scope {
    /// Each pod, with the position after which its events are judged.
    pub starts: BTreeMap<u32, u64>,
    /// True if each of those positions is the pod's last restore.
    pub is_since_restore: bool,
}

/// What a check needs of the judge. It is quick to take, so the journal's lock is soon free again.
pub struct Check {
    scope: Scope,
    rules: Vec<Rule>,
    missions: Vec<Arc<Mission>>,
    /// The findings that are about a pod's present state, or about missing evidence.
    of_pods: Vec<Finding>,
    /// The number of missions that the rules were judged on.
    pub mission_count: u32,
}

pub struct Flights {
    /// The number of missions in which the pod reached RunningMission.
    pub count: u32,
    /// False if more may have been dropped.
    pub is_complete: bool,
    /// Tells how an adapter may have lost messages that would have changed the count.
    pub lost_input: Option<String>,
}

impl Scope {
    fn earliest(&self) -> u64 {
        self.starts.values().copied().min().unwrap_or(u64::MAX)
    }

    fn has(&self, pod: u32, position: u64) -> bool {
        self.starts.get(&pod).is_some_and(|start| position > *start)
    }

    fn judges(&self, mission: &Mission) -> bool {
        let mut loads = mission.loads.iter();
        loads.any(|load| self.has(load.pod, load.judged_position()))
    }
}

impl Judge {
    pub fn check(&self, scope: Scope, rules: &[Rule]) -> Check {
        let earliest = scope.earliest();
        // The limit of checked-within is the caller's, so any mission may turn out to break it.
        let has_limit = rules.iter().any(|it| matches!(it, Rule::CheckedWithin(_)));
        let missions = if has_limit {
            self.missions.changed_after(earliest).cloned().collect()
        } else {
            self.missions
                .with_findings_after(earliest)
                .cloned()
                .collect()
        };
        let mut of_pods = Vec::new();
        for (pod, start) in &scope.starts {
            of_pods.extend(
                rules
                    .iter()
                    .filter_map(|it| self.finding_on_pod(*it, *pod, *start)),
            );
        }
        Check {
            mission_count: self.count_missions(&scope),
            scope,
            rules: rules.to_vec(),
            missions,
            of_pods,
        }
    }

    /// Counts the pod's flights after a position or, with none, since its last restore.
    pub fn flights(&self, pod: u32, after: Option<u64>) -> Flights {
        let record = self.pods.get(&pod);
        let start = after.or(record.map(|it| it.restore_position)).unwrap_or(0);
        let lost_input = record.and_then(|it| it.lost_input.clone());
        let lost_input = lost_input.filter(|it| it.0 > start).map(|(_, cause)| cause);
        let Some(after) = after else {
            return Flights {
                count: record.map_or(0, |it| it.flight_count),
                is_complete: true,
                lost_input,
            };
        };
        let loads = self
            .missions
            .changed_after(after)
            .filter_map(|it| it.load(pod));
        let flights = loads.filter(|load| load.flight_position.is_some_and(|it| it > after));
        Flights {
            count: flights.count() as u32,
            is_complete: record.is_none_or(|it| it.dropped.flight_position <= after),
            lost_input,
        }
    }

    fn finding_on_pod(&self, rule: Rule, pod: u32, start: u64) -> Option<Finding> {
        let record = self.pods.get(&pod)?;
        let doubt = |position, cause: &str| {
            Some(Finding::new(rule, 0, pod, position, String::new()).doubted(cause))
        };
        // A lost Abort may be all that strands a pod, and a lost message may have broken any rule.
        if let Some((position, cause)) = record.lost_input.as_ref().filter(|it| it.0 > start) {
            return doubt(*position, cause);
        }
        if rule == Rule::NoneStranded
            && let Some(mission) = self.mission_of(pod)
            && let Some(finding) = mission
                .load(pod)
                .and_then(|it| launch::stranded(mission, it))
        {
            return Some(finding);
        }
        let dropped = &record.dropped;
        let position = match rule {
            Rule::CheckedWithin(limit) if dropped.longest_answer_age > limit => {
                dropped.egg_position
            }
            _ => dropped.findings.iter().find(|it| it.0 == rule)?.1,
        };
        if position <= start {
            return None;
        }
        let cause =
            "a mission in which it may not have held is no longer kept (limits.mission-history)";
        doubt(position, cause)
    }

    fn count_missions(&self, scope: &Scope) -> u32 {
        if let Some(count) = self.count_all_since_restore(scope) {
            return count;
        }
        let missions = self.missions.changed_after(scope.earliest());
        missions.filter(|mission| scope.judges(mission)).count() as u32
    }

    /// If a long history has only missions of the scope's pods, their numbers give their count.
    /// That also counts those that were dropped.
    fn count_all_since_restore(&self, scope: &Scope) -> Option<u32> {
        let (any_pod, _) = scope.starts.first_key_value()?;
        let first = self.pods.get(any_pod)?.first_mission_since_restore;
        let count = self.missions.next_number() - first.max(1);
        if !scope.is_since_restore || count <= SHORT_HISTORY {
            return None;
        }
        let has_only_those = self.pods.iter().all(|(pod, record)| {
            if scope.starts.contains_key(pod) {
                record.first_mission_since_restore == first
            } else {
                record.mission.is_none_or(|last| last < first)
            }
        });
        has_only_those.then_some(count)
    }
}

impl Check {
    /// Returns the findings on the scope's pods, by mission. Each lists only those pods.
    pub fn findings(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for mission in &self.missions {
            let kept = mission
                .findings
                .iter()
                .filter(|it| self.rules.contains(&it.rule));
            let timed = self.rules.iter().flat_map(|rule| match rule {
                Rule::CheckedWithin(limit) => checked_within(mission, *limit),
                _ => Vec::new(),
            });
            for mut finding in kept.cloned().chain(timed) {
                finding
                    .pods
                    .retain(|(pod, position)| self.scope.has(*pod, *position));
                if !finding.pods.is_empty() {
                    findings.push(finding);
                }
            }
        }
        let of_missions = findings.len();
        for new in &self.of_pods {
            let is_same_mission = |it: &Finding| it.rule == new.rule && it.mission == new.mission;
            let (kept, merged) = findings.split_at_mut(of_missions);
            if kept
                .iter()
                .any(|it| is_same_mission(it) && it.position_on(new.pod).is_some())
            {
                continue;
            }
            match merged.iter_mut().rev().find(|it| it.story == new.story) {
                Some(same) => same.add_pod(new.pod, new.position),
                None => findings.push(new.clone()),
            }
        }
        findings.sort_by_key(|it| it.mission);
        findings
    }

    /// Whether the finding is of a pod that waits now, and that the console may yet free.
    pub fn may_pass(&self, finding: &Finding) -> bool {
        let mut of_pods = self.of_pods.iter();
        finding.rule == Rule::NoneStranded && of_pods.any(|it| it.story == finding.story)
    }

    /// Returns the start of the first judged mission that names a pilot of no pod of this server.
    pub fn first_with_other_pilots(&self) -> Option<Duration> {
        let missions = self.missions.iter().filter(|mission| {
            mission.pilots.iter().any(|it| it.may_be_elsewhere()) && self.scope.judges(mission)
        });
        missions.map(|mission| mission.start.uptime).min()
    }
}

fn checked_within(mission: &Mission, limit: Duration) -> Vec<Finding> {
    if mission.longest_answer_age() <= limit {
        return Vec::new();
    }
    let rule = Rule::CheckedWithin(limit);
    let finding = |story: String| {
        let first = mission
            .loads
            .iter()
            .min_by_key(|it| it.first_egg.at.position);
        let pod = first.map_or(0, |load| load.pod);
        let mut finding = Finding::new(rule, mission.number, pod, mission.start.position, story);
        for load in &mission.loads {
            finding.add_pod(load.pod, load.first_egg.at.position);
        }
        finding
    };
    if mission.pilots.is_empty() {
        return vec![finding(String::new()).doubted(&story::unreadable_pilots(&mission.egg))];
    }
    let mut findings: Vec<Finding> = Vec::new();
    for pilot in &mission.pilots {
        let stale = story::stale_answer(&pilot.name(), pilot.answer_age, limit);
        let Some(what) = stale.filter(|_| pilot.owner != PilotOwner::Assumed) else {
            continue;
        };
        let mut new = match pilot.why_unjudged() {
            Some(cause) => finding(String::new()).doubted(&cause),
            None => finding(format!(
                "{}\n  in mission {}",
                rule.broken(&what),
                mission.number
            )),
        };
        new.is_about_other_pilot = pilot.may_be_elsewhere();
        let kind = |it: &Finding| (it.is_certain, it.is_about_other_pilot);
        if findings.iter().all(|it| kind(it) != kind(&new)) {
            findings.push(new);
        }
    }
    findings
}
