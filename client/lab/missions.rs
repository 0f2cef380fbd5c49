//! Fetches the missions of a lab's servers, and has the judge join them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::future::join_all;

use super::{Clock, Error};
use crate::api::client::{Client, PodNumber};
use crate::api::{duration_to_proto, position_of, shifted, v1};
use crate::model::judge::lab::{self, CrossFinding, ServerEvidence};

/// The missions that ended this long before the first one of interest are left out. It is far more
/// than the clocks' error, and than a fault usually delays an egg.
const LEAD_IN: Duration = Duration::from_secs(60);

/// The pods of one server that the caller is interested in.
#[derive(Clone)]
pub struct Selection {
    pub server_index: usize,
    pub pods: Vec<PodNumber>,
    /// If the cursor is empty, there is none.
    pub after_cursor: String,
}

#[derive(Default)]
pub struct LabMissions {
    /// The missions are in the order of their starts. Each has its `server`.
    pub missions: Vec<v1::Mission>,
    /// For each of those, the index of every server that has a part of it, and that part's number.
    pub parts: Vec<Vec<(usize, u32)>>,
    /// The findings about pilots on other servers. Each `server_index` counts among all the clients.
    pub cross_findings: Vec<CrossFinding>,
    /// What the servers have dropped, by their indexes.
    pub dropped: Vec<(usize, v1::DroppedMissions)>,
    /// The servers that could not be read.
    pub failures: Vec<(usize, Error)>,
    /// The position of each pod's last restore, by its server's index and its number.
    restores: HashMap<(usize, u32), u64>,
    /// How many seconds each server's clock is ahead of this machine's, by the server's index.
    clock_offsets: HashMap<usize, f64>,
}

/// Returns the joined missions that loaded or named a selected pod, and that changed after the
/// cursors. Their cross-server findings are those on the selected pods.
pub async fn list(clients: &[Arc<Client>], selections: &[Selection]) -> LabMissions {
    let calls = selections.iter().map(|selection| {
        let request = v1::ListMissionsRequest {
            pods: Some(selection.pods.iter().copied().collect()),
            after_cursor: selection.after_cursor.clone(),
            ..Default::default()
        };
        numbers_of(&clients[selection.server_index], request)
    });
    let mut wanted = HashMap::new();
    let mut dropped = Vec::new();
    let mut failures = Vec::new();
    let mut unreachable = Vec::new();
    for (selection, answer) in selections.iter().zip(join_all(calls).await) {
        let index = selection.server_index;
        match answer {
            Ok((numbers, own_dropped)) => {
                wanted.insert(index, numbers);
                dropped.extend(own_dropped.map(|it| (index, it)));
            }
            Err(error) => {
                unreachable.push(index);
                failures.push((index, error));
            }
        }
    }
    let mut all = fetch(clients, &unreachable, &[], None).await;
    let is_wanted = |server_index: &usize, number: &u32| {
        let numbers = wanted.get(server_index);
        numbers.is_some_and(|it: &Vec<u32>| it.binary_search(number).is_ok())
    };
    let missions = std::mem::take(&mut all.missions).into_iter();
    let missions = missions.zip(std::mem::take(&mut all.parts));
    (all.missions, all.parts) = missions
        .filter(|(_, parts)| parts.iter().any(|(index, number)| is_wanted(index, number)))
        .unzip();
    all.cross_findings
        .retain(|it| is_wanted(&it.server_index, &it.breach.mission));
    all.dropped = dropped;
    all.failures.splice(0..0, failures);
    all
}

/// Returns the numbers of the missions that a request lists, in their order.
async fn numbers_of(
    client: &Client,
    mut request: v1::ListMissionsRequest,
) -> Result<(Vec<u32>, Option<v1::DroppedMissions>), Error> {
    let mut numbers = Vec::new();
    loop {
        let mut service = client.missions();
        let page = client.call(service.list_missions(request.clone())).await?;
        numbers.extend(page.missions.iter().map(|it| it.number));
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            return Ok((numbers, page.dropped));
        }
    }
}

/// Joins the missions of all the servers but the `unreachable` ones. `starts` has the uptime of the
/// first mission of interest on some servers. If it is empty, every mission is of interest.
pub async fn fetch(
    clients: &[Arc<Client>],
    unreachable: &[usize],
    starts: &[(usize, Duration)],
    checked_within: Option<Duration>,
) -> LabMissions {
    let mut result = LabMissions::default();
    let asked = Vec::from_iter((0..clients.len()).filter(|index| !unreachable.contains(index)));
    let measured = join_all(asked.iter().map(|index| Clock::measure(&clients[*index]))).await;
    let mut clocks = Vec::new();
    for (index, clock) in asked.into_iter().zip(measured) {
        match clock {
            Ok(clock) => clocks.push((index, clock)),
            Err(error) => result.failures.push((index, error)),
        }
    }
    result.clock_offsets =
        HashMap::from_iter(clocks.iter().map(|(index, it)| (*index, it.offset())));
    let since = starts.iter().filter_map(|(index, uptime)| {
        let (_, clock) = clocks.iter().find(|(own, _)| own == index)?;
        (clock.start + *uptime).checked_sub(LEAD_IN)
    });
    let since = since.min();
    let calls = clocks
        .iter()
        .map(|(index, clock)| evidence_of(&clients[*index], clock, since));
    let mut indexes = Vec::new();
    let mut servers = Vec::new();
    for ((index, _), evidence) in clocks.iter().zip(join_all(calls).await) {
        match evidence {
            Ok(server) => {
                indexes.push(*index);
                servers.push(server);
            }
            Err(error) => result.failures.push((*index, error)),
        }
    }

    let missing = (0..clients.len()).filter(|index| !indexes.contains(index));
    let missing = Vec::from_iter(missing.map(|index| clients[index].name.clone()));
    let joined = lab::join(&servers, &missing, checked_within);
    result.missions = joined.missions;
    result.parts = joined.parts;
    result.cross_findings = joined.cross_findings;
    for (server_index, _) in result.parts.iter_mut().flatten() {
        *server_index = indexes[*server_index];
    }
    for finding in &mut result.cross_findings {
        finding.server_index = indexes[finding.server_index];
    }
    for (index, server) in indexes.iter().zip(&servers) {
        result
            .dropped
            .extend(server.evidence.dropped.map(|it| (*index, it)));
        for pod in &server.evidence.pods {
            result
                .restores
                .insert((*index, pod.pod), position_of(&pod.restore_cursor));
        }
    }
    result
}

async fn evidence_of(
    client: &Client,
    clock: &Clock,
    since: Option<SystemTime>,
) -> Result<ServerEvidence, Error> {
    let since = since.and_then(|time| time.duration_since(clock.start).ok());
    let request = v1::GetLabEvidenceRequest {
        since_uptime: since.map(duration_to_proto),
    };
    let mut evidence = client
        .call(client.missions().get_lab_evidence(request))
        .await?;
    if evidence.boot_id != clock.about.boot_id {
        return Err(Error::Restarted);
    }
    for pod in evidence
        .pods
        .iter_mut()
        .filter(|it| it.address == "0.0.0.0")
    {
        pod.address = client.host_ip().await?.to_string();
    }
    Ok(ServerEvidence {
        name: client.name.clone(),
        evidence,
        start_time: clock.start,
        clock_error: clock.error,
        uptime: clock.uptime(),
    })
}

impl LabMissions {
    /// Converts a time of the joined missions, which is on this machine's clock, to a server's own.
    pub fn on_server_clock(&self, server_index: usize, time: SystemTime) -> SystemTime {
        let offset = self.clock_offsets.get(&server_index);
        offset
            .and_then(|seconds| shifted(time, *seconds))
            .unwrap_or(time)
    }

    /// Adds up what the servers have dropped.
    pub fn total_dropped(&self) -> Option<v1::DroppedMissions> {
        let dropped = self.dropped.iter().map(|(_, dropped)| *dropped);
        dropped.reduce(|total, next| v1::DroppedMissions {
            count: total.count + next.count,
            broken_count: total.broken_count + next.broken_count,
        })
    }

    /// Returns the selected pods on which a finding showed after the selection's cursor or, with
    /// none, after the pod's last restore.
    pub fn pods_judged_by(&self, finding: &CrossFinding, selection: &Selection) -> Vec<PodNumber> {
        let start_of = |pod: u32| match &*selection.after_cursor {
            "" => self
                .restores
                .get(&(finding.server_index, pod))
                .copied()
                .unwrap_or(0),
            cursor => position_of(cursor),
        };
        let judged = finding.cursors.iter().filter(|(pod, cursor)| {
            selection.server_index == finding.server_index
                && selection.pods.contains(&PodNumber(*pod))
                && position_of(cursor) > start_of(*pod)
        });
        judged.map(|(pod, _)| PodNumber(*pod)).collect()
    }
}
