//! Works out the missions of a trace of format 1, which lists none, by judging its events.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, SystemTime};

use super::missing::{MissingHistory, hides_evidence};
use super::time_of;
use crate::api::client::{LabPodId, PodIds, PodNumber};
use crate::api::split_cursor;
use crate::api::v1::{self, event::Detail, trace_gap::Kind};
use crate::model::judge::{Judge, Moment, Rule, lab};
use crate::trace::Archive;

/// The limit on the records of missions, which the servers of a lab share.
const MISSIONS_BYTES: usize = 128 << 20;
/// No server reaches these, and the judge's sums with larger values could overflow.
const MAX_UPTIME: Duration = Duration::from_secs(u32::MAX as u64);
const MAX_POSITION: u64 = u64::MAX / 2;

pub(super) struct TraceJudge {
    ids: PodIds,
    start_time: SystemTime,
    /// The judge of each server, by the server's index.
    servers: Vec<ServerJudge>,
    missing: MissingHistory,
}

pub(super) struct Judged {
    /// In a lab, each pod is its number on the server that `server` names.
    pub missions: Vec<v1::Mission>,
    pub dropped: Option<v1::DroppedMissions>,
    /// Those of the judge and of the manifest. Each field that names a pod holds a `LabPodId`.
    pub breaches: Vec<v1::Breach>,
}

struct ServerJudge {
    judge: Judge,
    boot_id: String,
    last: Moment,
    /// The pods that the trace has the events of, as far as it has been read.
    traced_pods: HashSet<u32>,
    /// The pods whose earliest events are gone, until their first kept event.
    pods_in_gap: HashSet<u32>,
}

impl TraceJudge {
    pub fn new(archive: &Archive) -> Self {
        let server_count = archive.servers.len().max(1);
        let servers = (0..server_count).map(|_| ServerJudge {
            judge: Judge::new(MISSIONS_BYTES / server_count),
            boot_id: String::new(),
            last: Moment::default(),
            traced_pods: HashSet::new(),
            pods_in_gap: HashSet::new(),
        });
        let mut judge = Self {
            ids: archive.ids.clone(),
            start_time: time_of(archive.manifest.start_time),
            servers: servers.collect(),
            missing: MissingHistory::at_start(&archive.manifest),
        };
        for status in &archive.manifest.start_pods {
            if let Some((server, number)) = judge.server_of(LabPodId(status.number)) {
                let status = v1::Pod {
                    number,
                    ..status.clone()
                };
                server.judge.begin_with(&status, Moment::default());
                server.traced_pods.insert(number);
            }
        }
        for gap in &archive.manifest.gaps {
            if gap.kind() == Kind::Events
                && let Some((server, number)) = judge.server_of(LabPodId(gap.pod))
            {
                server.judge.mark_gap(number, Moment::default());
                server.pods_in_gap.insert(number);
            }
        }
        judge
    }

    /// Returns the judge of the pod's server, and the pod's number there.
    fn server_of(&mut self, pod: LabPodId) -> Option<(&mut ServerJudge, u32)> {
        let server = self.servers.get_mut(self.ids.server_index(pod))?;
        Some((server, self.ids.number(pod).0))
    }

    pub fn note_event(&mut self, mut event: v1::Event) {
        let pod = LabPodId(event.pod);
        let time = time_of(event.time);
        self.missing.note_event(&event);
        // The events of release 0.1.0 have no uptime.
        let uptime = match event.uptime {
            Some(uptime) => Duration::try_from(uptime).unwrap_or_default(),
            None => time.duration_since(self.start_time).unwrap_or_default(),
        };
        let Some((server, number)) = self.server_of(pod) else {
            return;
        };
        event.pod = number;
        if let Some(Detail::Fleet(fleet)) = &mut event.detail
            && let Some(status) = &mut fleet.pod
        {
            status.number = number;
        }
        server.observe(&event, uptime);
    }

    pub fn finish(self, archive: &Archive) -> Judged {
        let mut missions = if archive.servers.is_empty() {
            self.servers[0].missions()
        } else {
            self.joined_missions(archive)
        };
        let mut breaches = Vec::new();
        for mission in &mut missions {
            self.doubt_if_incomplete(mission);
            breaches.extend(mission.breaches.iter().filter_map(|it| self.with_ids(it)));
        }

        let key = |breach: &v1::Breach| (breach.rule.clone(), breach.cursor.clone());
        let found: HashSet<_> = breaches.iter().map(key).collect();
        let eggs = self.missions_by_egg(&missions);
        for listed in &archive.manifest.breaches {
            if found.contains(&key(listed)) {
                continue;
            }
            breaches.push(listed.clone());
            if let Some(index) = mission_of(&eggs, listed) {
                self.add_listed_breach(&mut missions[index], listed);
            }
        }
        Judged {
            missions,
            dropped: self.dropped(),
            breaches,
        }
    }

    fn joined_missions(&self, archive: &Archive) -> Vec<v1::Mission> {
        let mut evidence = Vec::new();
        let mut missing = Vec::new();
        for (server, own) in archive.servers.iter().zip(&self.servers) {
            if !server.problem.is_empty() {
                missing.push(server.name.clone());
                continue;
            }
            let start_time = time_of(server.start_time);
            let clock_error = Duration::try_from(server.clock_error.unwrap_or_default());
            // The clocks were measured when the trace was saved.
            let uptime = time_of(archive.manifest.end_time).duration_since(start_time);
            evidence.push(lab::ServerEvidence {
                name: server.name.clone(),
                evidence: own.evidence(),
                start_time,
                clock_error: clock_error.unwrap_or_default().min(MAX_UPTIME),
                uptime: uptime.unwrap_or_default().min(MAX_UPTIME),
            });
        }
        lab::join(&evidence, &missing, None).missions
    }

    fn dropped(&self) -> Option<v1::DroppedMissions> {
        let servers = self.servers.iter();
        let dropped = servers.filter_map(|server| server.judge.missions().dropped_after(0));
        dropped.reduce(|total, next| v1::DroppedMissions {
            count: total.count + next.count,
            broken_count: total.broken_count + next.broken_count,
        })
    }

    /// `server` is empty in the trace of one server.
    fn id_of(&self, server: &str, number: u32) -> Option<LabPodId> {
        let index = self.ids.servers.iter().position(|name| name == server);
        self.ids.id(index.unwrap_or(0), PodNumber(number)).ok()
    }

    fn with_ids(&self, breach: &v1::Breach) -> Option<v1::Breach> {
        let id_of = |number: &u32| Some(self.id_of(&breach.server, *number)?.0);
        Some(v1::Breach {
            pod: id_of(&breach.pod)?,
            pod_numbers: breach.pod_numbers.iter().filter_map(id_of).collect(),
            ..breach.clone()
        })
    }

    /// Turns a mission's breaches into doubts if the trace lacks events that they may depend on.
    fn doubt_if_incomplete(&self, mission: &mut v1::Mission) {
        let Some(cause) = self.cause_of_doubt(mission) else {
            return;
        };
        for mut breach in mission.breaches.drain(..) {
            let rule = Rule::ALL.into_iter().find(|it| it.name() == breach.rule);
            breach.story = rule.map_or(cause.clone(), |rule| rule.cannot_tell(&cause));
            mission.doubts.push(breach);
        }
    }

    fn cause_of_doubt(&self, mission: &v1::Mission) -> Option<String> {
        let mut pilots = mission.pilots.iter();
        // In a lab, a pilot that no server of the trace has may be a pod that was not saved.
        if !self.ids.servers.is_empty()
            && let Some(unknown) = pilots.find(|pilot| pilot.pod == 0 && !pilot.assumed)
        {
            return Some(format!("the trace has no pod at {}", unknown.address));
        }
        let pods = mission.pods.iter().map(|it| (&it.server, it.pod));
        let pilots = mission.pilots.iter().map(|it| (&it.server, it.pod));
        let involved = pods.chain(pilots);
        let mut involved = involved.filter_map(|(server, number)| self.id_of(server, number));
        let incomplete = involved.find(|pod| self.missing.touches(*pod, mission))?;
        let name = self.ids.name(incomplete);
        Some(format!("the trace lacks events of pod {name}"))
    }

    /// Returns the index of each mission by its pods, each with the position of its egg.
    fn missions_by_egg(&self, missions: &[v1::Mission]) -> BTreeMap<(LabPodId, u64), usize> {
        let mut eggs = BTreeMap::new();
        for (index, mission) in missions.iter().enumerate() {
            for pod in &mission.pods {
                if let Some(id) = self.id_of(&pod.server, pod.pod)
                    && let Some((_, position)) = split_cursor(&pod.egg_cursor)
                {
                    eggs.insert((id, position), index);
                }
            }
        }
        eggs
    }

    /// Adds a breach of the manifest, which has one for each pod where a mission has one in all.
    fn add_listed_breach(&self, mission: &mut v1::Mission, listed: &v1::Breach) {
        let id = LabPodId(listed.pod);
        let pod = self.ids.number(id).0;
        let server = self.ids.servers.get(self.ids.server_index(id));
        let server = server.cloned().unwrap_or_default();
        mission.doubts.retain(|doubt| doubt.rule != listed.rule);
        let mut known = mission.breaches.iter_mut();
        if let Some(same) = known.find(|it| it.rule == listed.rule && it.server == server) {
            if let Err(place) = same.pod_numbers.binary_search(&pod) {
                same.pod_numbers.insert(place, pod);
            }
            return;
        }
        mission.breaches.push(v1::Breach {
            pod,
            mission: mission.number,
            pod_numbers: vec![pod],
            server,
            ..listed.clone()
        });
    }
}

impl ServerJudge {
    fn observe(&mut self, event: &v1::Event, uptime: Duration) {
        let Some((boot_id, position)) = split_cursor(&event.cursor) else {
            return;
        };
        let Some(detail) = &event.detail else {
            return;
        };
        if position <= self.last.position || position > MAX_POSITION {
            return;
        }
        if self.boot_id.is_empty() {
            self.boot_id = boot_id.to_owned();
        }
        let at = Moment {
            position,
            uptime: uptime.clamp(self.last.uptime, MAX_UPTIME),
        };
        self.last = at;
        self.traced_pods.insert(event.pod);
        if self.pods_in_gap.remove(&event.pod) || hides_evidence(detail) {
            self.judge.mark_gap(event.pod, at);
        }
        if let Detail::Egg(egg) = detail {
            // A trace may have only some of a server's pods.
            for pilot in &egg.pilots {
                if pilot.pod != 0 && !self.traced_pods.contains(&pilot.pod) {
                    self.judge.mark_gap(pilot.pod, at);
                }
            }
        }
        self.judge
            .observe(event.pod, at, time_of(event.time), detail);
    }

    fn cursor(&self, position: u64) -> String {
        format!("{}-{position}", self.boot_id)
    }

    fn missions(&self) -> Vec<v1::Mission> {
        let cursor = |position| self.cursor(position);
        let missions = self.judge.missions().by_number(..);
        missions.map(|mission| mission.to_proto(&cursor)).collect()
    }

    fn evidence(&self) -> v1::GetLabEvidenceResponse {
        let cursor = |position| self.cursor(position);
        let evidence = self.judge.lab_evidence(Duration::ZERO, &cursor);
        evidence.into_proto(&cursor)
    }
}

/// Returns the index of the mission that last gave an egg to the breach's pod, up to the breach.
fn mission_of(eggs: &BTreeMap<(LabPodId, u64), usize>, breach: &v1::Breach) -> Option<usize> {
    let pod = LabPodId(breach.pod);
    let (_, position) = split_cursor(&breach.cursor)?;
    let (_, index) = eggs.range((pod, 0)..=(pod, position)).next_back()?;
    Some(*index)
}
