//! One trace of several servers.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures_util::future::join_all;

use super::missions::{self, LabMissions, Selection};
use super::{Clock, Error};
use crate::api::client::{Client, PodNumber};
use crate::api::{duration_to_proto, v1};
use crate::trace::{LabPart, WriteError, breaches_of, join, server_log_of};
use crate::util::secrets::hide_key_like_words;

pub struct SavedTrace {
    /// The file is `None` if no server gave a trace.
    pub file: Option<Result<Vec<u8>, WriteError>>,
    /// The servers that gave no trace, which the file notes, or whose rules could not be judged.
    pub failures: Vec<(usize, Error)>,
}

async fn fetch(client: &Client, request: &v1::SaveTraceRequest) -> Result<(Clock, Vec<u8>), Error> {
    let clock = Clock::measure(client).await?;
    let file = client.save_trace(request.clone()).await?;
    Ok((clock, file))
}

/// Has every server hide its secrets, since a text may hold those of any. For a server that does
/// not answer, all that looks like a key or a token is hidden.
pub async fn redact_by_all(clients: &[Arc<Client>], mut texts: Vec<String>) -> Vec<String> {
    // All are asked at once, so that servers that are down cost one timeout in all.
    let answers = join_all(clients.iter().map(|client| client.redact(texts.clone()))).await;
    let original = texts.clone();
    let mut is_complete = true;
    for (client, mut answer) in clients.iter().zip(answers) {
        if answer.as_ref().is_ok_and(|redacted| *redacted == original) {
            continue;
        }
        if answer.is_ok() && texts != original {
            // This answer lacks what an earlier server has hidden.
            answer = client.redact(texts.clone()).await;
        }
        match answer {
            Ok(redacted) => texts = redacted,
            Err(_) => is_complete = false,
        }
    }
    if is_complete {
        return texts;
    }
    texts.iter().map(|text| hide_key_like_words(text)).collect()
}

/// Has the servers redact what none of them has redacted for all: one server's adapter may have
/// printed a key of another server's pod, and the joined missions come from no server's trace.
async fn redact_parts(
    clients: &[Arc<Client>],
    failures: &[(usize, Error)],
    parts: &mut [LabPart],
    missions: &mut [v1::Mission],
) {
    let mut texts: Vec<&mut String> = Vec::new();
    for part in parts {
        texts.push(&mut part.server_log);
        texts.extend(part.server.breaches.iter_mut().map(|it| &mut it.story));
    }
    for mission in missions {
        if let Some(egg) = &mut mission.egg {
            texts.extend([&mut egg.adventure, &mut egg.map, &mut egg.scenario]);
        }
        texts.extend(mission.pilots.iter_mut().map(|it| &mut it.address));
        texts.extend(mission.faults.iter_mut().map(|it| &mut it.description));
        let findings = mission.breaches.iter_mut().chain(&mut mission.doubts);
        texts.extend(findings.map(|it| &mut it.story));
    }

    let has_failed = |index: usize| failures.iter().any(|(failed, _)| *failed == index);
    let answering = (0..clients.len()).filter(|index| !has_failed(*index));
    let answering = Vec::from_iter(answering.map(|index| clients[index].clone()));
    // Most texts repeat in every mission, so each is sent once.
    let distinct = BTreeSet::from_iter(texts.iter().map(|text| text.to_string()));
    let redacted = redact_by_all(&answering, distinct.iter().cloned().collect()).await;
    let redacted = HashMap::<_, _>::from_iter(distinct.into_iter().zip(redacted));
    for text in texts {
        let clean = &redacted[&*text];
        *text = if failures.is_empty() {
            clean.clone()
        } else {
            hide_key_like_words(clean)
        };
    }
}

/// Saves the trace of one mission, which is known by its number on one server. `request` has the
/// failure and the output.
pub async fn save_mission(
    clients: &[Arc<Client>],
    server_index: usize,
    number: u32,
    request: v1::SaveTraceRequest,
) -> SavedTrace {
    let mut lab = missions::fetch(clients, &[], &[], None).await;
    let named_part = (server_index, number);
    let found = lab.parts.iter().position(|it| it.contains(&named_part));
    // If there is no such mission, the named server says why.
    let mut parts = vec![named_part];
    let mut missions = Vec::new();
    if let Some(index) = found {
        parts = lab.parts.swap_remove(index);
        missions.push(lab.missions.swap_remove(index));
    }
    lab.missions = missions;
    lab.parts = vec![parts.clone()];
    lab.cross_findings
        .retain(|it| parts.contains(&(it.server_index, it.breach.mission)));

    parts.sort_unstable();
    parts.dedup_by_key(|(index, _)| *index);
    let requests = parts.into_iter().map(|(index, mission)| {
        let own = v1::SaveTraceRequest {
            mission,
            ..request.clone()
        };
        (index, own)
    });
    save_with(clients, requests.collect(), Some(lab)).await
}

/// Saves one trace of several servers. Each request comes with its server's index in `clients`.
/// All requests have the same failure and output.
pub async fn save(
    clients: &[Arc<Client>],
    requests: Vec<(usize, v1::SaveTraceRequest)>,
) -> SavedTrace {
    save_with(clients, requests, None).await
}

/// Without `chosen_missions`, the trace gets all the missions of the requests' pods.
async fn save_with(
    clients: &[Arc<Client>],
    mut requests: Vec<(usize, v1::SaveTraceRequest)>,
    chosen_missions: Option<LabMissions>,
) -> SavedTrace {
    let shared = requests
        .first()
        .map(|(_, request)| request.clone())
        .unwrap_or_default();
    let mut texts = redact_by_all(clients, vec![shared.failure, shared.command_output]).await;
    let command_output = texts.remove(1);
    let failure = texts.remove(0);
    for (_, request) in &mut requests {
        request.failure = failure.clone();
        // The lab's trace has the output once, beside the servers' folders.
        request.command_output = String::new();
    }

    let fetches = requests
        .iter()
        .map(|(index, request)| fetch(&clients[*index], request));
    let mut parts = Vec::new();
    let mut selections = Vec::new();
    let mut failures = Vec::new();
    for ((index, request), fetched) in requests.iter().zip(join_all(fetches).await) {
        let name = clients[*index].name.clone();
        match fetched {
            Ok((clock, file)) => {
                parts.push(saved_part(name, &clock, file));
                selections.push(selection_of(*index, request));
            }
            Err(error) => {
                parts.push(missing_part(name, &error));
                failures.push((*index, error));
            }
        }
    }
    if selections.is_empty() {
        return SavedTrace {
            file: None,
            failures,
        };
    }

    let mut lab = match chosen_missions {
        Some(chosen) => chosen,
        None => missions::list(clients, &selections).await,
    };
    for ((index, request), part) in requests.iter().zip(&mut parts) {
        part.server.breaches = cross_breaches(&lab, &selection_of(*index, request));
        add_server_breaches(&mut lab, *index, part);
    }
    // A server with no selected pod may be down, unless the chosen mission may have had pods there.
    let is_needed = |index: usize| {
        let is_selected = selections.iter().any(|it| it.server_index == index);
        let is_asked = requests.iter().any(|(asked, _)| *asked == index);
        is_selected || (shared.mission != 0 && !is_asked)
    };
    let unjudged = lab.failures.into_iter();
    failures.extend(unjudged.filter(|(index, _)| is_needed(*index)));
    redact_parts(clients, &failures, &mut parts, &mut lab.missions).await;
    SavedTrace {
        file: Some(join(parts, lab.missions, &command_output)),
        failures,
    }
}

fn selection_of(server_index: usize, request: &v1::SaveTraceRequest) -> Selection {
    let numbers = request.pods.iter().flat_map(|pods| &pods.numbers);
    Selection {
        server_index,
        pods: numbers.copied().map(PodNumber).collect(),
        after_cursor: request.after_cursor.clone(),
    }
}

fn saved_part(name: String, clock: &Clock, file: Vec<u8>) -> LabPart {
    let offset = clock.offset();
    LabPart {
        server: v1::TraceServer {
            name,
            start_time: Some(clock.start.into()),
            clock_offset: Some(prost_types::Duration {
                seconds: offset as i64,
                nanos: (offset.fract() * 1e9) as i32,
            }),
            clock_error: Some(duration_to_proto(clock.error)),
            ..Default::default()
        },
        server_log: server_log_of(&file).unwrap_or_default(),
        file: Some(file),
    }
}

fn missing_part(name: String, error: &Error) -> LabPart {
    LabPart {
        server: v1::TraceServer {
            name,
            problem: error.to_string(),
            ..Default::default()
        },
        server_log: String::new(),
        file: None,
    }
}

/// Returns the breaches on the selected pods that are about pilots on other servers.
fn cross_breaches(lab: &LabMissions, selection: &Selection) -> Vec<v1::Breach> {
    let is_selected =
        |pod: u32| selection.pods.is_empty() || selection.pods.contains(&PodNumber(pod));
    let mut breaches = Vec::new();
    for finding in &lab.cross_findings {
        if !finding.is_certain || finding.server_index != selection.server_index {
            continue;
        }
        let mut breach = finding.breach.clone();
        breach.pod_numbers.retain(|pod| is_selected(*pod));
        if !is_selected(breach.pod) {
            let mut cursors = finding.cursors.iter();
            let Some((pod, cursor)) = cursors.find(|(pod, _)| is_selected(*pod)) else {
                continue;
            };
            breach.pod = *pod;
            breach.cursor = cursor.clone();
        }
        breaches.push(breach);
    }
    breaches
}

/// Adds to the joined missions the breaches that only a server's trace has, such as stranded pods.
fn add_server_breaches(lab: &mut LabMissions, server_index: usize, part: &LabPart) {
    let mut mission_indexes = HashMap::new();
    for (mission_index, parts) in lab.parts.iter().enumerate() {
        let own_parts = parts.iter().filter(|(index, _)| *index == server_index);
        mission_indexes.extend(own_parts.map(|(_, number)| (*number, mission_index)));
    }
    let breaches = part.file.as_deref().and_then(|file| breaches_of(file).ok());
    for mut breach in breaches.unwrap_or_default() {
        let index = mission_indexes.get(&breach.mission);
        let Some(mission) = index.and_then(|index| lab.missions.get_mut(*index)) else {
            continue;
        };
        breach.server = part.server.name.clone();
        // A joined mission lists each rule once.
        let is_listed = mission.breaches.iter().any(|it| it.rule == breach.rule);
        if !is_listed && !breach.about_other_pilot {
            mission.breaches.push(breach);
        }
    }
}
