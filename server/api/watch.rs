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

struct Watch {
    fleet: Arc<Fleet>,
    filter: Filter,
    include_pods: bool,
    position: Position,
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
    };
    let start = watch.response(Content::Start(v1::WatchStart {}));
    let cursor = start.cursor.clone();
    let parts = parts.into_iter().map(move |part| {
        let part = part.unpack()?;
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
        let journal = self.fleet.journal();
        let deadline = Instant::now() + HEARTBEAT;
        while timeout_at(deadline, journal.wait_past(self.position))
            .await
            .is_ok()
        {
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
                }
                if bytes >= paging::BATCH_BYTES {
                    break;
                }
            }
            tokio::task::consume_budget().await;
            if !events.is_empty() {
                let pods = pods.into_values().flatten().collect();
                return Ok(Content::Batch(v1::EventBatch { events, pods }));
            }
            if Instant::now() >= deadline {
                break;
            }
        }
        Ok(Content::Progress(v1::WatchProgress {}))
    }

    fn status(&self, number: u32) -> Option<v1::Pod> {
        let status = |pod: &Pod| pod.status(Instant::now().into_std());
        let instance = self.fleet.find(number)?;
        instance.read(|pod, state| (!state.removed).then(|| status(pod)))
    }
}
