//! Reading the journal, and the feed of polls.

use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::sync::broadcast::error::{RecvError, TryRecvError};
use tokio::time::{Instant, timeout_at};
use tonic::{Request, Response, Status};

use super::errors::{self, bad_cursor};
use super::watch::{self, HEARTBEAT};
use super::{Api, RpcResult, paging};
use crate::api::v1;
use crate::api::v1::journal_service_server::JournalService;
use crate::server::journal::{CursorError, Filter, Journal, PollReader, Position};

const POLLS_IN_A_BATCH: usize = 256;

#[tonic::async_trait]
impl JournalService for Api {
    type WatchStream = BoxStream<'static, Result<v1::WatchResponse, Status>>;
    type WatchPollsStream = BoxStream<'static, Result<v1::WatchPollsResponse, Status>>;

    async fn watch(&self, request: Request<v1::WatchRequest>) -> RpcResult<Self::WatchStream> {
        watch::open(self, request).map(Response::new)
    }

    async fn list_events(
        &self,
        request: Request<v1::ListEventsRequest>,
    ) -> RpcResult<v1::ListEventsResponse> {
        let (metadata, _, request) = request.into_parts();
        let journal = self.fleet.journal();
        let filter = self.filter(&metadata, request.pods.as_ref(), &request.kinds)?;
        let size = paging::page_size(request.page_size)?;
        let after = self.position("after_cursor", &request.after_cursor)?;
        let until = self.position("until_cursor", &request.until_cursor)?;
        let mut range = match request.page_token.as_str() {
            "" => EventRange::first_page(journal, after, until),
            token => EventRange::resume(self, token, after)?,
        };
        let text = request.text.to_lowercase();
        let events = range
            .page(journal, &filter, &text, size, request.newest_first)
            .await;
        let events = events.map_err(|error| bad_cursor(journal, "after_cursor", error))?;
        Ok(Response::new(v1::ListEventsResponse {
            events,
            cursor: journal.cursor(range.end),
            next_page_token: range.token(journal),
        }))
    }

    async fn watch_polls(
        &self,
        request: Request<v1::WatchPollsRequest>,
    ) -> RpcResult<Self::WatchPollsStream> {
        let filter = self.filter(request.metadata(), request.get_ref().pods.as_ref(), &[])?;
        let state = (
            self.fleet.journal().polls.subscribe(),
            filter,
            self.stopping.clone(),
        );
        let batches = stream::try_unfold(state, |(mut reader, filter, stopping)| async move {
            let batch = stopping
                .run_until_cancelled(next_polls(&mut reader, &filter))
                .await;
            let batch = batch.ok_or_else(errors::stopping)?;
            Ok(Some((batch, (reader, filter, stopping))))
        });
        let start = stream::iter([Ok(v1::WatchPollsResponse::default())]);
        Ok(Response::new(start.chain(batches).boxed()))
    }
}

/// The journal positions that a ListEvents call has yet to read: `after + 1 ..= until`.
struct EventRange {
    after: Position,
    until: Position,
    end: Position,
    /// Set if the caller asked for all events since a cursor, and not just for those still kept.
    must_be_complete: bool,
}

impl EventRange {
    fn first_page(journal: &Journal, after: Option<Position>, until: Option<Position>) -> Self {
        let end = until.unwrap_or_else(|| journal.head());
        Self {
            after: after.unwrap_or(0),
            until: end,
            end,
            must_be_complete: after.is_some(),
        }
    }

    fn resume(api: &Api, token: &str, after: Option<Position>) -> Result<Self, Status> {
        let cursors = token
            .split('.')
            .map(|cursor| api.position("page_token", cursor));
        let positions = cursors.collect::<Result<Vec<_>, _>>()?;
        match positions[..] {
            [Some(start), Some(until), Some(end)] => Ok(Self {
                after: start,
                until,
                end,
                must_be_complete: after.is_some(),
            }),
            _ => Err(paging::bad_token().into()),
        }
    }

    fn token(&self, journal: &Journal) -> String {
        if self.after >= self.until {
            return String::new();
        }
        [self.after, self.until, self.end]
            .map(|at| journal.cursor(at))
            .join(".")
    }

    async fn page(
        &mut self,
        journal: &Journal,
        filter: &Filter,
        text: &str,
        size: usize,
        newest_first: bool,
    ) -> Result<Vec<v1::Event>, CursorError> {
        let mut events = Vec::new();
        let mut bytes = 0;
        loop {
            let must_be_complete = self.must_be_complete;
            let must_have_pod = |pod, _| must_be_complete && filter.has_pod(pod);
            let entries = if newest_first {
                journal.read_back(self.after, self.until, must_have_pod)?
            } else {
                journal.read(self.after, self.until, must_have_pod)?
            };
            if entries.is_empty() {
                self.after = self.until;
                return Ok(events);
            }
            for entry in entries {
                let event = filter.passes(&entry).then(|| journal.event(&entry));
                if let Some(event) = event.filter(|event| event.has_text(text)) {
                    if events.len() == size || bytes >= paging::PAGE_BYTES {
                        return Ok(events);
                    }
                    bytes += entry.size;
                    events.push(event);
                }
                if newest_first {
                    self.until = entry.position - 1;
                } else {
                    self.after = entry.position;
                }
            }
            tokio::task::yield_now().await;
        }
    }
}

async fn next_polls(reader: &mut PollReader, filter: &Filter) -> v1::WatchPollsResponse {
    let mut response = v1::WatchPollsResponse::default();
    let deadline = Instant::now() + HEARTBEAT;
    while response.events.len() < POLLS_IN_A_BATCH && Instant::now() < deadline {
        let next = match reader.receiver.try_recv() {
            Ok(entry) => Ok(entry),
            Err(TryRecvError::Lagged(count)) => Err(RecvError::Lagged(count)),
            Err(_) if !response.events.is_empty() => break,
            Err(_) => {
                let received = timeout_at(deadline, reader.receiver.recv()).await;
                received.unwrap_or(Err(RecvError::Closed))
            }
        };
        match next {
            Ok(entry) if filter.passes(&entry) => response.events.push(entry.to_proto()),
            Ok(_) => tokio::task::consume_budget().await,
            Err(RecvError::Lagged(count)) => response.dropped_count += count as i64,
            Err(RecvError::Closed) => break,
        }
    }
    response
}
