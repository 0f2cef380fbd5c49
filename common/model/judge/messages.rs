//! Turns the judge's records into the API's messages. `cursor` gives a position's cursor.

use std::sync::Arc;
use std::time::Duration;

use super::Judge;
use super::mission::{Arrival, Finding, Load, Mission, Pilot, PilotOwner, Readiness};
use super::pod::PodRecord;
use crate::api::{duration_to_proto, v1};

type Cursor<'a> = &'a dyn Fn(u64) -> String;

impl Finding {
    pub fn to_proto(&self, cursor: Cursor) -> v1::Breach {
        v1::Breach {
            rule: self.rule.name().to_owned(),
            pod: self.pod,
            cursor: cursor(self.position),
            story: self.story.clone(),
            mission: self.mission,
            pod_numbers: self.pods.iter().map(|(pod, _)| *pod).collect(),
            server: String::new(),
            about_other_pilot: self.is_about_other_pilot,
        }
    }
}

impl Mission {
    pub fn to_proto(&self, cursor: Cursor) -> v1::Mission {
        let time = |uptime: Duration| {
            let time = self
                .start_time
                .checked_add(uptime.saturating_sub(self.start.uptime));
            time.unwrap_or(self.start_time).into()
        };
        let launch = self.loads.iter().filter_map(|load| load.launch).min();
        let ends = self.loads.iter().filter_map(|load| Some(load.end?.1));
        let findings = |is_certain: bool| {
            let findings = self
                .findings
                .iter()
                .filter(|it| it.is_certain == is_certain);
            findings.map(|it| it.to_proto(cursor)).collect()
        };
        let pods = self.loads.iter().map(|load| v1::MissionPod {
            pod: load.pod,
            server: String::new(),
            role: load.role.into(),
            flew: load.flight_position.is_some(),
            outcome: load.outcome().into(),
            egg_cursor: cursor(load.egg.position),
            evidence: None,
        });
        v1::Mission {
            number: self.number,
            server: String::new(),
            outcome: self.outcome().into(),
            egg: Some(self.egg.clone()),
            pilots: self.pilots.iter().map(pilot_to_proto).collect(),
            pods: pods.collect(),
            start_time: Some(self.start_time.into()),
            launch_time: launch.map(time),
            end_time: ends.max().filter(|_| !self.is_open()).map(time),
            faults: self.faults.clone(),
            breaches: findings(true),
            doubts: findings(false),
        }
    }

    fn to_evidence(&self, cursor: Cursor) -> v1::Mission {
        let mut mission = self.to_proto(cursor);
        for (pod, load) in mission.pods.iter_mut().zip(&self.loads) {
            pod.evidence = Some(load_evidence(load, cursor));
        }
        mission
    }
}

fn pilot_to_proto(pilot: &Pilot) -> v1::MissionPilot {
    let mut message = v1::MissionPilot {
        address: pilot.address.to_string(),
        known_idle: pilot.idle_game.is_some(),
        game: pilot.idle_game.unwrap_or_default().into(),
        answer_age: pilot.answer_age.map(duration_to_proto),
        ..Default::default()
    };
    match &pilot.owner {
        PilotOwner::Pod(pod) => message.pod = *pod,
        PilotOwner::Assumed => message.assumed = true,
        PilotOwner::OtherServer(name) => message.server = name.to_string(),
        PilotOwner::Ambiguous => message.ambiguous = true,
        PilotOwner::Nobody | PilotOwner::NoAddress => {}
    }
    message
}

fn load_evidence(load: &Load, cursor: Cursor) -> v1::MissionPodEvidence {
    let run_to_proto = |run: Arrival| v1::RunEvidence {
        cursor: cursor(run.at.position),
        uptime: Some(duration_to_proto(run.at.uptime)),
        sent_uptime: Some(duration_to_proto(run.sent)),
    };
    let runs = load.first_run.into_iter().chain(load.last_run);
    let mut runs = Vec::from_iter(runs.map(run_to_proto));
    runs.dedup();
    let unready = match load.readiness {
        Readiness::Lost(since) => Some(since),
        _ => None,
    };
    let end = load.end.map(|(_, uptime)| uptime);
    v1::MissionPodEvidence {
        egg_uptime: Some(duration_to_proto(load.first_egg.at.uptime)),
        egg_sent_uptime: Some(duration_to_proto(load.first_egg.sent)),
        ready_uptime: load.first_ready.map(duration_to_proto),
        unready_uptime: unready.map(duration_to_proto),
        runs,
        wait_end_uptime: load.launch.or(end).map(duration_to_proto),
        end_uptime: end.map(duration_to_proto),
        previous_flight_end_uptime: load.previous_flight_end.map(duration_to_proto),
        disturbed: load.is_disturbed,
        garbled: load.is_garbled,
    }
}

/// What a lab needs of one server. It is quick to take, so the journal's lock is soon free again.
pub struct LabEvidence {
    missions: Vec<Arc<Mission>>,
    /// This has all but the missions.
    response: v1::GetLabEvidenceResponse,
}

impl LabEvidence {
    /// The response has no boot id.
    pub fn into_proto(self, cursor: Cursor) -> v1::GetLabEvidenceResponse {
        v1::GetLabEvidenceResponse {
            missions: self
                .missions
                .iter()
                .map(|it| it.to_evidence(cursor))
                .collect(),
            ..self.response
        }
    }
}

impl Judge {
    /// Leaves out what was over before the uptime `since`.
    pub fn lab_evidence(&self, since: Duration, cursor: Cursor) -> LabEvidence {
        let missions = self.missions.by_number(..);
        let missions = missions.filter(|it| it.is_open() || it.changed.uptime >= since);
        let pods = self.pods.iter();
        let mut pods = Vec::from_iter(pods.map(|(pod, it)| pod_evidence(*pod, it, since, cursor)));
        pods.sort_by_key(|it| it.pod);
        LabEvidence {
            missions: missions.cloned().collect(),
            response: v1::GetLabEvidenceResponse {
                pods,
                dropped: self.missions.dropped_after(0),
                dropped_uptime: self.missions.last_dropped_uptime().map(duration_to_proto),
                ..Default::default()
            },
        }
    }
}

fn pod_evidence(pod: u32, record: &PodRecord, since: Duration, cursor: Cursor) -> v1::PodEvidence {
    let spans = record.idle_spans.iter();
    let spans = spans.filter(|span| span.end.is_none_or(|end| end >= since));
    let idle = spans.map(|span| v1::IdleEvidence {
        start_uptime: Some(duration_to_proto(span.start)),
        end_uptime: span.end.map(duration_to_proto),
        game: span.game.into(),
    });
    v1::PodEvidence {
        pod,
        address: record.address.clone(),
        munga_port: record.munga_port,
        restore_cursor: cursor(record.restore_position),
        added_uptime: Some(duration_to_proto(record.added)),
        idle: idle.collect(),
        forgotten_uptime: record.forgotten_until.map(duration_to_proto),
    }
}
