//! Joins the missions of a lab's servers, and judges the pilots that no server can judge alone.
//!
//! Each server has judged its own pods. Its record of a mission is here called a part. The order of
//! two servers' events is known only as well as their clocks were matched, so each question has
//! three answers: it holds as measured, it fails by more than the clocks' error, or one cannot tell.

mod pairing;
mod rules;

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use super::mission::combined_outcome;
use crate::api::v1;
use pairing::{Lab, Part};

/// One server's records, and how its clock compares with the others'.
pub struct ServerEvidence {
    pub name: String,
    pub evidence: v1::GetLabEvidenceResponse,
    /// When the server started, on the clock that all the servers are compared with.
    pub start_time: SystemTime,
    /// The most by which `start_time` can be wrong.
    pub clock_error: Duration,
    /// The server's uptime when its clock was measured.
    pub uptime: Duration,
}

/// A finding on one server's pods, about a pilot of another.
pub struct CrossFinding {
    /// The index of that server in the list that was joined.
    pub server_index: usize,
    /// False if the rule could not be judged.
    pub is_certain: bool,
    pub breach: v1::Breach,
    /// Each of its pods, with the cursor of the last event that showed it there.
    pub cursors: Vec<(u32, String)>,
}

pub struct JoinedMissions {
    /// The missions are in the order of their starts.
    pub missions: Vec<v1::Mission>,
    /// For each of those, the index of every server that has a part of it, and that part's number.
    pub parts: Vec<Vec<(usize, u32)>>,
    /// The missions list these findings too.
    pub cross_findings: Vec<CrossFinding>,
}

/// `missing_servers` names those of the lab that gave no evidence. With `checked_within`, that rule
/// is judged too.
pub fn join(
    servers: &[ServerEvidence],
    missing_servers: &[String],
    checked_within: Option<Duration>,
) -> JoinedMissions {
    let lab = Lab::new(servers, missing_servers);
    let mut groups: BTreeMap<usize, Vec<&Part>> = BTreeMap::new();
    for (part, first_part) in lab.parts.iter().zip(lab.first_parts()) {
        groups.entry(first_part).or_default().push(part);
    }
    let mut joined = JoinedMissions {
        missions: Vec::new(),
        parts: Vec::new(),
        cross_findings: Vec::new(),
    };
    for parts in groups.values() {
        let judged = parts
            .iter()
            .flat_map(|part| lab.judge(part, parts, checked_within));
        let findings = Vec::from_iter(judged);
        joined.missions.push(lab.merge(parts, &findings));
        let numbers = parts.iter().map(|it| (it.server_index, it.mission.number));
        joined.parts.push(numbers.collect());
        joined.cross_findings.extend(findings);
    }
    joined
}

impl Lab<'_> {
    /// Makes one mission of its parts, the earliest of which is first.
    fn merge(&self, parts: &[&Part], cross_findings: &[CrossFinding]) -> v1::Mission {
        let first = parts[0];
        let named = naming_part(parts);
        let mut whole = v1::Mission {
            number: named.mission.number,
            server: self.servers[named.server_index].name.clone(),
            egg: first.mission.egg.clone(),
            start_time: Some(self.time_of(first.start)),
            ..Default::default()
        };
        let mut launches = Vec::new();
        for part in parts {
            let server = &self.servers[part.server_index].name;
            for pod in &part.mission.pods {
                // A pod that was loaded again can have two parts, of which the later counts.
                whole
                    .pods
                    .retain(|it| it.pod != pod.pod || it.server != *server);
                whole.pods.push(v1::MissionPod {
                    server: server.clone(),
                    evidence: None,
                    ..pod.clone()
                });
            }
            for pilot in &part.mission.pilots {
                add_pilot(&mut whole.pilots, pilot, self.owner_name(part, pilot));
            }
            whole
                .faults
                .extend(part.mission.faults.iter().map(|fault| v1::MissionFault {
                    server: server.clone(),
                    ..fault.clone()
                }));
            let own = |findings: &[v1::Breach]| {
                let own = findings.iter().filter(|it| !it.about_other_pilot);
                Vec::from_iter(own.map(|breach| v1::Breach {
                    server: server.clone(),
                    ..breach.clone()
                }))
            };
            whole.breaches.extend(own(&part.mission.breaches));
            whole.doubts.extend(own(&part.mission.doubts));
            launches.extend(part.launch());
        }
        for finding in cross_findings {
            if finding.is_certain {
                whole.breaches.push(finding.breach.clone());
            } else {
                whole.doubts.push(finding.breach.clone());
            }
        }
        keep_first_of_each_rule(&mut whole.breaches);
        keep_first_of_each_rule(&mut whole.doubts);
        whole
            .pods
            .sort_by(|a, b| (&a.server, a.pod).cmp(&(&b.server, b.pod)));

        let launch = launches.into_iter().reduce(f64::min);
        let end = parts
            .iter()
            .map(|part| part.end)
            .fold(first.start, f64::max);
        let outcomes = whole.pods.iter().map(v1::MissionPod::outcome);
        whole.outcome = combined_outcome(outcomes, launch.is_some()).into();
        whole.launch_time = launch.map(|it| self.time_of(it));
        whole.end_time = end.is_finite().then(|| self.time_of(end));
        whole
    }
}

/// Returns the part whose number the whole mission goes by. The earliest part would not do, since
/// which one that is can change with each measurement of the clocks.
fn naming_part<'a>(parts: &[&'a Part<'a>]) -> &'a Part<'a> {
    let by_server = parts.iter().min_by_key(|part| part.server_index);
    by_server.expect("a mission has a part")
}

/// Lists a pilot once, as its own server has it if that server has a part of the mission.
fn add_pilot(
    pilots: &mut Vec<v1::MissionPilot>,
    pilot: &v1::MissionPilot,
    owner: Option<(&str, u32)>,
) {
    let mut placed = pilot.clone();
    if let Some((server, pod)) = owner {
        placed.server = server.to_owned();
        placed.pod = pod;
    }
    match pilots.iter_mut().find(|it| it.address == pilot.address) {
        Some(known) if pilot.pod != 0 => *known = placed,
        Some(_) => {}
        None => pilots.push(placed),
    }
}

fn keep_first_of_each_rule(breaches: &mut Vec<v1::Breach>) {
    let mut rules = Vec::new();
    breaches.retain(|breach| {
        let is_new = !rules.contains(&breach.rule);
        rules.push(breach.rule.clone());
        is_new
    });
}
