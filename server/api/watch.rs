//! One Watch call. It has no task and no queue: each message is made when the transport asks for
//! it, so a reader that stops reading costs nothing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use prost::Message;
use tokio::time::{Instant, timeout_at};
use tonic::{Request, Status};

use super::errors::{self, bad_cursor};
use super::{Api, paging, snapshot};
use crate::api::v1::{self, watch_request::Start, watch_response::Content};
use crate::model::Pod;
use crate::server::fleet::Fleet;
use crate::server::journal::{Filter, Position};

/// A stream that has sent nothing for this long sends a heartbeat.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(3);
const REFRESH_INTERVAL: Duration = Duration::from_millis(500);
const MAX_PODS_IN_A_REFRESH: usize = 200;

struct Watch {
    fleet: Arc<Fleet>,
    filter: Filter,
    include_pods: bool,
    position: Position,
    /// When the statuses are sent next. It is `None` unless the request has `refresh_pods`.
    refresh_time: Option<Instant>,
    /// The next refresh begins after the pod of this number.
    last_refreshed_pod: u32,
}

pub(super) fn open(
    api: &Api,
    request: Request<v1::WatchRequest>,
) -> Result<BoxStream<'static, Result<v1::WatchResponse, Status>>, Status> {
    let (metadata, _, request) = request.into_parts();
    let journal = api.fleet.journal();
    let filter = api.filter(&metadata, request.pods.as_ref(), &request.kinds)?;
    let (parts, position) = match request.start {
        Some(Start::AfterCursor(cursor)) => (Vec::new(), api.position("after_cursor", &cursor)?),
        Some(Start::Snapshot(true)) => {
            let (parts, position) = snapshot::take(&api.fleet, &filter)?;
            (parts, Some(position))
        }
        Some(Start::Snapshot(false)) | None => (Vec::new(), None),
    };
    let position = position.unwrap_or_else(|| journal.head());
    // This empty read only checks that the journal still has the events after the cursor.
    let kept = journal.read(position, position, |pod, _| filter.has_pod(pod));
    kept.map_err(|lost| bad_cursor(journal, "after_cursor", lost))?;

    let watch = Watch {
        fleet: api.fleet.clone(),
        filter,
        include_pods: request.include_pods,
        position,
        refresh_time: request
            .refresh_pods
            .then(|| Instant::now() + REFRESH_INTERVAL),
        last_refreshed_pod: 0,
    };
    let start = watch.response(Content::Start(v1::WatchStart {}));
    let cursor = start.cursor.clone();
    let fleet = api.fleet.clone();
    let parts = parts.into_iter().map(move |part| {
        let mut part = part.unpack()?;
        fleet.add_alerts(&mut part.pods);
        Ok(v1::WatchResponse {
            cursor: cursor.clone(),
            content: Some(Content::Snapshot(part)),
        })
    });
    let opening = std::iter::once(Ok(start)).chain(parts);
    let state = (watch, api.stopping.clone());
    let rest = stream::try_unfold(state, |(mut watch, stopping)| async move {
        let next = stopping.run_until_cancelled(watch.next()).await;
        // Do not report the removals that the shutdown causes.
        let next = next.filter(|_| !stopping.is_cancelled());
        let content = next.ok_or_else(errors::stopping)??;
        Ok(Some((watch.response(content), (watch, stopping))))
    });
    Ok(stream::iter(opening).chain(rest).boxed())
}

impl Watch {
    fn response(&self, content: Content) -> v1::WatchResponse {
        v1::WatchResponse {
            cursor: self.fleet.journal().cursor(self.position),
            content: Some(content),
        }
    }

    async fn next(&mut self) -> Result<Content, Status> {
        let heartbeat_time = Instant::now() + HEARTBEAT;
        loop {
            let mut batch = self.refresh_if_due();
            if batch.pods.is_empty() {
                let wake_time = heartbeat_time.min(self.refresh_time.unwrap_or(heartbeat_time));
                let appended = self.fleet.journal().wait_past(self.position);
                if timeout_at(wake_time, appended).await.is_ok() {
                    batch = self.read_events()?;
                    tokio::task::consume_budget().await;
                }
            }
            if !batch.events.is_empty() || !batch.pods.is_empty() {
                self.fleet.add_alerts(&mut batch.pods);
                return Ok(Content::Batch(batch));
            }
            if Instant::now() >= heartbeat_time {
                return Ok(Content::Progress(v1::WatchProgress {}));
            }
        }
    }

    fn read_events(&mut self) -> Result<v1::EventBatch, Status> {
        let journal = self.fleet.journal();
        let entries = journal.read(self.position, Position::MAX, |pod, _| {
            self.filter.has_pod(pod)
        });
        let entries = entries.map_err(|lost| bad_cursor(journal, "after_cursor", lost))?;
        let mut events = Vec::new();
        let mut pods = BTreeMap::new();
        let mut bytes = 0;
        for entry in entries {
            self.position = entry.position;
            if self.filter.passes(&entry) {
                events.push(journal.event(&entry));
                bytes += entry.size;
                if self.include_pods {
                    pods.entry(entry.pod).or_insert_with(|| {
                        self.status(entry.pod)
                            .inspect(|pod| bytes += pod.encoded_len())
                    });
                }
                // A breach can raise alerts on pods that have no event in this batch.
                if entry.kind() == v1::EventKind::Breach && self.refresh_time.is_some() {
                    self.refresh_time = Some(Instant::now());
                }
            }
            if bytes >= paging::BATCH_BYTES {
                break;
            }
        }
        let pods = pods.into_values().flatten().collect();
        Ok(v1::EventBatch { events, pods })
    }

    /// Returns the statuses of the next pods that have a console or an alert. The batch is empty unless it is due.
    fn refresh_if_due(&mut self) -> v1::EventBatch {
        let mut batch = v1::EventBatch::default();
        let now = Instant::now();
        if self.refresh_time.is_none_or(|time| now < time) {
            return batch;
        }
        self.refresh_time = Some(now + REFRESH_INTERVAL);
        let after = std::mem::take(&mut self.last_refreshed_pod);
        let with_alerts = self.fleet.journal().pods_with_past_alerts();
        let mut bytes = 0;
        for instance in self.fleet.all() {
            let number = instance.number();
            let has_console = || instance.read(|pod, _| pod.context.health.has_seen_console());
            let is_next = number > after && self.filter.has_pod(number);
            if !is_next || !(with_alerts.contains(&number) || has_console()) {
                continue;
            }
            let status = self.status(number);
            batch
                .pods
                .extend(status.inspect(|pod| bytes += pod.encoded_len()));
            if batch.pods.len() == MAX_PODS_IN_A_REFRESH || bytes >= paging::BATCH_BYTES {
                self.last_refreshed_pod = number;
                break;
            }
        }
        batch
    }

    fn status(&self, number: u32) -> Option<v1::Pod> {
        let status = |pod: &Pod| pod.status(Instant::now().into_std());
        let instance = self.fleet.find(number)?;
        instance.read(|pod, state| (!state.removed).then(|| status(pod)))
    }
}
