//! Chooses the missions of a trace, and lists their breaches.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::{Fleet, TraceRequest};
use crate::api::{Reason, v1};
use crate::model::Refusal;
use crate::model::judge::{Finding, Judge, Mission, Rule, Scope};
use crate::server::journal::{Journal, Position};

const MAX_REMEMBERED_BREACHES: usize = 500;

/// The breaches that Verify has found lately and that no mission's record has, newest first.
#[derive(Default)]
pub(in crate::server::fleet) struct ReportedBreaches(VecDeque<Finding>);

pub(super) struct TracedMissions {
    /// The missions, by number.
    pub missions: Vec<Arc<Mission>>,
    pub dropped: Option<v1::DroppedMissions>,
    /// The breaches that the judge's records lack, by their missions' numbers.
    added: BTreeMap<u32, Vec<Finding>>,
    /// The position at which the trace ends.
    head: Position,
}

impl Fleet {
    /// Keeps for traces those of Verify's findings that depend on when or how it was asked.
    pub fn remember_breaches(&self, findings: &[Finding]) {
        let depends_on_check = |finding: &&Finding| {
            finding.is_certain
                && matches!(finding.rule, Rule::NoneStranded | Rule::CheckedWithin(_))
        };
        let findings = findings.iter().filter(depends_on_check);
        let kept = &mut self.reported_breaches.lock().0;
        for finding in findings.take(MAX_REMEMBERED_BREACHES) {
            kept.retain(|it| it.story != finding.story || it.pods != finding.pods);
            kept.truncate(MAX_REMEMBERED_BREACHES - 1);
            kept.push_front(finding.clone());
        }
    }

    pub fn kept_mission(&self, number: u32) -> Result<Arc<Mission>, Refusal> {
        let (mission, next_number) = self.journal().with_judge(|judge, _| {
            let next_number = judge.missions().next_number();
            (mission_by_number(judge, number), next_number)
        });
        mission.ok_or_else(|| {
            let message = if number < next_number {
                format!("mission {number} is no longer kept (limits.mission-history)")
            } else if next_number == 1 {
                format!("there is no mission {number}; no egg has arrived yet")
            } else {
                let last_number = next_number - 1;
                format!("there is no mission {number}; the last is {last_number}")
            };
            Refusal::new(Reason::MissionNotFound, message)
        })
    }

    pub(super) fn traced_missions(&self, request: &TraceRequest, head: Position) -> TracedMissions {
        let pods = self.all().into_iter().map(|instance| instance.number());
        let pods = pods.filter(|pod| request.filter.has_pod(*pod));
        let scope = Scope {
            starts: pods.map(|pod| (pod, request.after)).collect(),
            is_since_restore: false,
        };
        // A pod that waits for Run is stranded only if the run is over.
        let is_over = !request.failure.is_empty();
        let (mut missions, dropped, stranded) = self.journal().with_judge(|judge, _| {
            let stranded = is_over.then(|| judge.check(scope, &[Rule::NoneStranded]));
            if let Some(chosen) = &request.mission {
                // The mission may have gone on while the request waited for its turn.
                let latest = mission_by_number(judge, chosen.number);
                return (vec![latest.unwrap_or(chosen.clone())], None, stranded);
            }
            let missions = Vec::from_iter(judge.missions().by_number(..).cloned());
            let dropped = judge.missions().dropped_after(request.after);
            (missions, dropped, stranded)
        });
        missions.retain(|mission| {
            let is_in_span = mission.is_open() || mission.changed.position > request.after;
            let has_pod = mission.pods().any(|pod| request.filter.has_pod(pod));
            is_in_span && mission.start.position <= head && has_pod
        });

        let mut traced = TracedMissions {
            missions,
            dropped,
            added: BTreeMap::new(),
            head,
        };
        let stranded = stranded.map(|check| check.findings()).unwrap_or_default();
        let reported = self.reported_breaches.lock().0.clone();
        for finding in stranded.into_iter().chain(reported) {
            traced.add(finding);
        }
        traced
    }
}

impl TracedMissions {
    /// Adds a breach to its mission, for those of its pods that have no breach of that rule there.
    fn add(&mut self, mut finding: Finding) {
        let number = finding.mission;
        let Ok(index) = self.missions.binary_search_by_key(&number, |it| it.number) else {
            return;
        };
        let added = self.added.entry(number).or_default();
        for known in self.missions[index].findings.iter().chain(&*added) {
            let is_same_kind = known.is_certain
                && known.rule.name() == finding.rule.name()
                && known.is_about_other_pilot == finding.is_about_other_pilot;
            if is_same_kind {
                finding
                    .pods
                    .retain(|(pod, _)| known.position_on(*pod).is_none());
            }
        }
        if !finding.is_certain || !point_at_listed_pod(&mut finding) {
            return;
        }
        match added.iter_mut().find(|known| known.story == finding.story) {
            Some(same) => {
                same.pods.extend(finding.pods);
                same.pods.sort_unstable();
            }
            None => added.push(finding),
        }
    }

    /// Converts the missions one at a time, since all of them at once would take much memory.
    pub fn records(&self, journal: &Journal) -> impl Iterator<Item = v1::Mission> {
        self.missions.iter().map(|mission| {
            let cursor = |position| journal.cursor(position);
            let mut record = mission.to_proto(&cursor);
            let added = self.added.get(&mission.number).into_iter().flatten();
            record.breaches.extend(added.map(|it| it.to_proto(&cursor)));
            record
        })
    }

    /// Returns the breaches that showed on the trace's pods in its span, oldest first.
    pub fn breaches(&self, request: &TraceRequest, journal: &Journal) -> Vec<v1::Breach> {
        let recorded = self.missions.iter().flat_map(|mission| &mission.findings);
        let mut breaches = Vec::new();
        for finding in recorded.chain(self.added.values().flatten()) {
            if !finding.is_certain || finding.position > self.head {
                continue;
            }
            let mut breach = finding.clone();
            breach.pods.retain(|(pod, position)| {
                request.filter.has_pod(*pod) && *position > request.after
            });
            if breach.position <= request.after {
                // The event that first showed it is before the trace, so a later one stands for it.
                breach.position = breach.position_on(breach.pod).unwrap_or_default();
            }
            if point_at_listed_pod(&mut breach) {
                breaches.push(breach);
            }
        }
        breaches.sort_by_key(|breach| (breach.position, breach.rule.name()));
        let cursor = |position| journal.cursor(position);
        breaches.iter().map(|it| it.to_proto(&cursor)).collect()
    }
}

/// Makes a finding's own pod and event one of those that it still lists. Returns false if it lists none.
fn point_at_listed_pod(finding: &mut Finding) -> bool {
    if finding.position_on(finding.pod).is_some() {
        return true;
    }
    let Some((pod, position)) = finding.pods.iter().min_by_key(|(_, position)| *position) else {
        return false;
    };
    finding.pod = *pod;
    finding.position = *position;
    true
}

fn mission_by_number(judge: &Judge, number: u32) -> Option<Arc<Mission>> {
    judge.missions().by_number(number..=number).next().cloned()
}
