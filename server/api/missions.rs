//! Lists and watches the missions that the judge has kept.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use prost::Message;
use tokio::time::{Instant, sleep, timeout_at};
use tonic::{Request, Response, Status};

use super::watch::HEARTBEAT;
use super::{Api, RpcResult, errors, paging};
use crate::api::v1;
use crate::api::v1::mission_service_server::MissionService;
use crate::model::checked_duration;
use crate::model::judge::Mission;
use crate::server::fleet::Fleet;
use crate::server::journal::{Filter, Journal, Position};
use crate::server::runtime::run_blocking;

/// A call takes at most this many missions out of the journal's lock at a time.
const MISSIONS_AT_ONCE: usize = 1000;
/// A mission changes with each step of each pod, so a watch gathers the changes of this long.
const GATHERING_TIME: Duration = Duration::from_millis(10);

#[tonic::async_trait]
impl MissionService for Api {
    type WatchMissionsStream = BoxStream<'static, Result<v1::WatchMissionsResponse, Status>>;

    async fn list_missions(
        &self,
        request: Request<v1::ListMissionsRequest>,
    ) -> RpcResult<v1::ListMissionsResponse> {
        let (metadata, _, request) = request.into_parts();
        let filter = self.filter(&metadata, request.pods.as_ref(), &[])?;
        let size = paging::page_size(request.page_size)?;
        let after = self.position("after_cursor", &request.after_cursor)?;
        let after = after.unwrap_or(0);
        let mut next = match request.page_token.as_str() {
            "" if request.newest_first => u32::MAX,
            token => paging::first_number(token)?,
        };
        if request.page_token.is_empty() {
            // An egg or a Run that the caller's console has just sent must be in the list.
            let mut instances = self.fleet.all();
            instances.retain(|instance| filter.has_pod(instance.number()));
            self.drain_input(&instances).await;
        }

        let journal = self.fleet.journal();
        let mut response = journal.with_judge(|judge, head| v1::ListMissionsResponse {
            cursor: journal.cursor(head),
            dropped: judge.missions().dropped_after(after),
            ..Default::default()
        });
        let is_wanted = |mission: &Mission| {
            mission.changed.position > after
                && (!request.only_broken || mission.is_broken())
                && (!request.only_unsuccessful
                    || mission.is_broken()
                    || mission.outcome().is_cut_short())
                && mission.pods().any(|pod| filter.has_pod(pod))
        };
        let mut bytes = 0;
        loop {
            let batch = batch_from(journal, next, request.newest_first);
            for mission in batch.iter().filter(|it| is_wanted(it)) {
                if response.missions.len() == size || bytes >= paging::PAGE_BYTES {
                    response.next_page_token = mission.number.to_string();
                    return Ok(Response::new(response));
                }
                let message = mission.to_proto(&|position| journal.cursor(position));
                bytes += message.encoded_len();
                response.missions.push(message);
            }
            let Some(last) = batch.get(MISSIONS_AT_ONCE - 1) else {
                return Ok(Response::new(response));
            };
            next = last
                .number
                .saturating_add_signed(if request.newest_first { -1 } else { 1 });
            tokio::task::yield_now().await;
        }
    }

    async fn watch_missions(
        &self,
        request: Request<v1::WatchMissionsRequest>,
    ) -> RpcResult<Self::WatchMissionsStream> {
        let (metadata, _, request) = request.into_parts();
        let journal = self.fleet.journal();
        let after = self.position("after_cursor", &request.after_cursor)?;
        let mut watch = MissionWatch {
            fleet: self.fleet.clone(),
            filter: self.filter(&metadata, request.pods.as_ref(), &[])?,
            position: after.unwrap_or_else(|| journal.head()),
        };
        let first = watch.take_changes();
        let state = (watch, self.stopping.clone());
        let rest = stream::try_unfold(state, |(mut watch, stopping)| async move {
            let next = stopping.run_until_cancelled(watch.next()).await;
            // The missions that the shutdown interrupts are not reported.
            let next = next.filter(|_| !stopping.is_cancelled());
            let response = next.ok_or_else(errors::stopping)?;
            Ok(Some((response, (watch, stopping))))
        });
        Ok(Response::new(stream::iter([Ok(first)]).chain(rest).boxed()))
    }

    async fn get_lab_evidence(
        &self,
        request: Request<v1::GetLabEvidenceRequest>,
    ) -> RpcResult<v1::GetLabEvidenceResponse> {
        let since = request.into_inner().since_uptime.unwrap_or_default();
        let since = checked_duration("since_uptime", since)?;
        let fleet = self.fleet.clone();
        let response = run_blocking(move || {
            let journal = fleet.journal();
            let cursor = |position| journal.cursor(position);
            let evidence = journal.with_judge(|judge, _| judge.lab_evidence(since, &cursor));
            v1::GetLabEvidenceResponse {
                boot_id: journal.boot_id().to_owned(),
                ..evidence.into_proto(&cursor)
            }
        });
        Ok(Response::new(response.await))
    }
}

/// Returns the next missions by number, beginning with the number `first`.
fn batch_from(journal: &Journal, first: u32, is_backwards: bool) -> Vec<Arc<Mission>> {
    journal.with_judge(|judge, _| {
        let missions = judge.missions();
        if is_backwards {
            let earlier = missions.by_number(..=first).rev();
            earlier.take(MISSIONS_AT_ONCE).cloned().collect()
        } else {
            let later = missions.by_number(first..);
            later.take(MISSIONS_AT_ONCE).cloned().collect()
        }
    })
}

/// Like a watch of events, this has no task and no queue, only a position.
struct MissionWatch {
    fleet: Arc<Fleet>,
    filter: Filter,
    position: Position,
}

impl MissionWatch {
    async fn next(&mut self) -> v1::WatchMissionsResponse {
        let fleet = self.fleet.clone();
        let deadline = Instant::now() + HEARTBEAT;
        loop {
            let appended = fleet.journal().wait_past(self.position);
            if timeout_at(deadline, appended).await.is_ok() {
                sleep(GATHERING_TIME).await;
            }
            let response = self.take_changes();
            let has_news = !response.missions.is_empty() || response.dropped.is_some();
            if has_news || Instant::now() >= deadline {
                return response;
            }
        }
    }

    fn take_changes(&mut self) -> v1::WatchMissionsResponse {
        let journal = self.fleet.journal();
        let (changed, dropped, mut end) = journal.with_judge(|judge, head| {
            let missions = judge.missions();
            // A change by an event that was left out has the position of a marker yet to come.
            let changed = missions.changed_after(self.position);
            let changed = changed.take_while(|it| it.changed.position <= head);
            let changed = Vec::from_iter(changed.take(MISSIONS_AT_ONCE).cloned());
            (changed, missions.dropped_after(self.position), head)
        });
        let mut missions = Vec::new();
        let mut bytes = 0;
        let mut last_position = self.position;
        for (index, mission) in changed.iter().enumerate() {
            // A message ends between positions, since one event can change two missions.
            let is_full = bytes >= paging::BATCH_BYTES || index >= MISSIONS_AT_ONCE / 2;
            if is_full && mission.changed.position > last_position {
                end = last_position;
                break;
            }
            last_position = mission.changed.position;
            if mission.pods().any(|pod| self.filter.has_pod(pod)) {
                let message = mission.to_proto(&|position| journal.cursor(position));
                bytes += message.encoded_len();
                missions.push(message);
            }
        }
        self.position = end;
        v1::WatchMissionsResponse {
            missions,
            cursor: journal.cursor(end),
            dropped,
        }
    }
}
