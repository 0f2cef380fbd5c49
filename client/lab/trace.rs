//! One trace of several servers.

use std::sync::Arc;

use futures_util::future::join_all;

use super::rules::{Judged, judge};
use super::{Clock, Error};
use crate::api::client::{Client, PodNumber};
use crate::api::{duration_to_proto, v1};
use crate::model::rules::Rule;
use crate::trace::{LabPart, WriteError, join, server_log_of};
use crate::util::secrets::hide_key_like_words;

pub struct SavedTrace {
    /// The file is `None` if no server gave a trace.
    pub file: Option<Result<Vec<u8>, WriteError>>,
    /// The servers that gave no trace, which the file notes, or whose rules could not be judged.
    pub failures: Vec<(usize, Error)>,
}

struct ServerTrace {
    clock: Clock,
    file: Vec<u8>,
    judged: Judged,
}

async fn fetch(
    client: &Client,
    server: usize,
    request: &v1::SaveTraceRequest,
) -> Result<ServerTrace, Error> {
    let clock = Clock::measure(client).await?;
    let file = client.save_trace(request.clone()).await?;
    let mut pods = request.pods.clone().unwrap_or_default().numbers;
    if pods.is_empty() {
        let list = client.list_pods(&Default::default()).await?;
        pods.extend(list.pods.iter().map(|pod| pod.number));
    }
    let judged = Judged {
        server,
        pods: pods.into_iter().map(PodNumber).collect(),
        after_cursor: request.after_cursor.clone(),
    };
    Ok(ServerTrace {
        clock,
        file,
        judged,
    })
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

/// One server's adapter may have printed a key of another server's pod.
async fn redact_logs(clients: &[Arc<Client>], failures: &[(usize, Error)], parts: &mut [LabPart]) {
    let has_failed = |index: usize| failures.iter().any(|(failed, _)| *failed == index);
    let answering = (0..clients.len()).filter(|index| !has_failed(*index));
    let answering = Vec::from_iter(answering.map(|index| clients[index].clone()));
    let logs = parts.iter().map(|part| part.server_log.clone()).collect();
    let logs = redact_by_all(&answering, logs).await;
    for (part, log) in parts.iter_mut().zip(logs) {
        part.server_log = if failures.is_empty() {
            log
        } else {
            hide_key_like_words(&log)
        };
    }
}

/// Saves one trace of several servers. Each request comes with its server's index in `clients`.
/// All requests have the same failure and output.
pub async fn save(
    clients: &[Arc<Client>],
    mut requests: Vec<(usize, v1::SaveTraceRequest)>,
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
        .map(|(index, request)| fetch(&clients[*index], *index, request));
    let mut parts = Vec::new();
    let mut chosen = Vec::new();
    let mut failures = Vec::new();
    for ((index, _), fetched) in requests.iter().zip(join_all(fetches).await) {
        let mut server = v1::TraceServer {
            name: clients[*index].name.clone(),
            ..Default::default()
        };
        let file = match fetched {
            Ok(part) => {
                server.start_time = Some(part.clock.start.into());
                let offset = part.clock.offset();
                server.clock_offset = Some(prost_types::Duration {
                    seconds: offset as i64,
                    nanos: (offset.fract() * 1e9) as i32,
                });
                server.clock_error = Some(duration_to_proto(part.clock.error));
                chosen.push(part.judged);
                Some(part.file)
            }
            Err(error) => {
                server.problem = error.to_string();
                failures.push((*index, error));
                None
            }
        };
        let server_log = file.as_deref().and_then(|file| server_log_of(file).ok());
        parts.push(LabPart {
            server,
            file,
            server_log: server_log.unwrap_or_default(),
        });
    }
    redact_logs(clients, &failures, &mut parts).await;

    let rules = [Rule::LaunchBarrier, Rule::LivePilots, Rule::OneGame];
    let verdicts = judge(clients, &chosen, &rules).await;
    let unjudged = verdicts.failures.into_iter();
    failures.extend(unjudged.filter(|(index, _)| chosen.iter().any(|it| it.server == *index)));
    for verdict in verdicts.found {
        let part_index = requests
            .iter()
            .position(|(index, _)| *index == verdict.server);
        if let Some(part_index) = part_index.filter(|_| verdict.is_certain) {
            parts[part_index].server.breaches.push(verdict.breach);
        }
    }
    SavedTrace {
        file: (!chosen.is_empty()).then(|| join(parts, &command_output)),
        failures,
    }
}
