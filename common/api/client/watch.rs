//! Watches one server's events, and resumes from the last cursor whenever the connection breaks.

use std::time::Duration;

use tonic::Streaming;

use super::{Client, Error, LinkError};
use crate::api::reason::Reason;
use crate::api::v1::{self, watch_request::Start, watch_response::Content};

/// A server sends something at least this often.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(3);
const MIN_RETRY_DELAY: Duration = Duration::from_millis(20);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(1);

pub enum Update {
    Events(v1::WatchResponse),
    Polls(v1::WatchPollsResponse),
    /// Events were missed for this reason, and the watch goes on from the oldest that is kept.
    Gap(Reason),
}

pub struct Watcher<'a> {
    client: &'a Client,
    request: v1::WatchRequest,
    with_polls: bool,
    streams: Option<Streams>,
    has_started: bool,
    retry_delay: Duration,
}

struct Streams {
    events: Streaming<v1::WatchResponse>,
    polls: Option<Streaming<v1::WatchPollsResponse>>,
}

impl<'a> Watcher<'a> {
    pub fn new(client: &'a Client, request: v1::WatchRequest, with_polls: bool) -> Self {
        Self {
            client,
            request,
            with_polls,
            streams: None,
            has_started: false,
            retry_delay: Duration::ZERO,
        }
    }

    /// Returns the next update. After an error, the next call waits a little and then connects
    /// again.
    pub async fn next(&mut self) -> Result<Update, Error> {
        let update = self.receive().await;
        match &update {
            Ok(Update::Events(response)) => {
                resume_after(&mut self.request, response);
                self.has_started = true;
                self.retry_delay = Duration::ZERO;
            }
            Ok(_) => {}
            // Only a watch that has started skips ahead. If the server refuses the cursor that the
            // caller gave, that is an error.
            Err(Error::Refused(refusal))
                if self.has_started
                    && let (Some(reason), Some(oldest)) =
                        (refusal.reason, &refusal.oldest_cursor) =>
            {
                self.request.start = Some(Start::AfterCursor(oldest.clone()));
                self.retry_delay = Duration::ZERO;
                return Ok(Update::Gap(reason));
            }
            Err(_) => {
                self.retry_delay = (self.retry_delay * 2).clamp(MIN_RETRY_DELAY, MAX_RETRY_DELAY);
            }
        }
        update
    }

    async fn receive(&mut self) -> Result<Update, Error> {
        let client = self.client;
        let mut streams = match self.streams.take() {
            Some(streams) => streams,
            None => self.open().await?,
        };
        let update = tokio::select! {
            response = message(client, Some(&mut streams.events)) => Update::Events(response?),
            response = message(client, streams.polls.as_mut()) => Update::Polls(response?),
        };
        self.streams = Some(streams);
        Ok(update)
    }

    async fn open(&mut self) -> Result<Streams, Error> {
        if !self.retry_delay.is_zero() {
            tokio::time::sleep(self.retry_delay).await;
        }
        let client = self.client;
        let mut journal = self.client.journal();
        let mut polls = None;
        if self.with_polls {
            let pods = self.request.pods.clone();
            let request = v1::WatchPollsRequest { pods };
            polls = Some(client.call(journal.watch_polls(request)).await?);
        }
        let events = client.call(journal.watch(self.request.clone())).await?;
        Ok(Streams { events, polls })
    }
}

async fn message<T>(client: &Client, stream: Option<&mut Streaming<T>>) -> Result<T, Error> {
    let Some(stream) = stream else {
        return std::future::pending().await;
    };
    client.next_message(stream).await
}

impl Client {
    /// Awaits the next message of a watch, which has a heartbeat and no end.
    pub async fn next_message<T>(&self, stream: &mut Streaming<T>) -> Result<T, Error> {
        let message = self.receive(HEARTBEAT, stream.message()).await?;
        message.ok_or_else(|| LinkError::WatchEnded(self.address.clone()).into())
    }
}

/// Makes `request` resume after `response`. While a snapshot is incomplete the request stays as it
/// is, so that a retry gets the whole snapshot.
fn resume_after(request: &mut v1::WatchRequest, response: &v1::WatchResponse) {
    let ends_snapshot = matches!(&response.content, Some(Content::Snapshot(part)) if part.last);
    if ends_snapshot || request.start != Some(Start::Snapshot(true)) {
        request.start = Some(Start::AfterCursor(response.cursor.clone()));
    }
}
