//! `watch`, and the merging of several servers' feeds, which `log --follow` shares.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::time::Instant;

use super::events::EventFlags;
use super::status;
use crate::api::client::{Error, Update, Watcher};
use crate::api::reason::Reason;
use crate::api::v1::{self, watch_request::Start, watch_response::Content};
use crate::client::cli::selection::{Target, cursor, print_json};
use crate::client::cli::{Context, Failure, Outcome, Server, output, values};

#[derive(clap::Args)]
pub struct Watch {
    /// Begin with the status of the pods
    #[arg(long, conflicts_with = "after")]
    snapshot: bool,
    #[command(flatten)]
    end: EndFlags,
    #[command(flatten)]
    events: EventFlags,
}

#[derive(Clone, clap::Args)]
pub struct EndFlags {
    /// End after this many new events
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
    /// Give up once every server has been lost for this long [default: --timeout]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    retry_for: Option<Duration>,
}

impl Watch {
    pub async fn run(self, context: &Context) -> Outcome {
        let targets = self.events.pods.or_all(context)?;
        let mut feeds = Vec::new();
        for target in &targets {
            let after = self.events.start(target.server, &targets)?;
            let start = after.or(self.snapshot.then_some(Start::Snapshot(true)));
            feeds.push(Feed::new(target, &self.events.kind, start, false));
        }
        follow(context, feeds, &self.events, &self.end).await
    }
}

/// One server's watch, and how it is going.
pub struct Feed<'a> {
    server: &'a Server,
    request: v1::WatchRequest,
    with_polls: bool,
    /// The position after the last printed event.
    cursor: String,
    /// Why the server is not delivering events, or `None` while it is.
    failure: Option<Failure>,
    has_started: bool,
    has_ended: bool,
    snapshot: Vec<v1::Pod>,
}

impl<'a> Feed<'a> {
    pub fn new(target: &Target<'a>, kinds: &[i32], start: Option<Start>, with_polls: bool) -> Self {
        Self {
            server: target.server,
            cursor: match &start {
                Some(Start::AfterCursor(cursor)) => cursor.clone(),
                _ => String::new(),
            },
            request: v1::WatchRequest {
                pods: Some(target.pods.clone()),
                kinds: kinds.to_vec(),
                start,
                ..Default::default()
            },
            with_polls,
            failure: None,
            has_started: false,
            has_ended: false,
            snapshot: Vec::new(),
        }
    }
}

/// Prints the updates of all feeds, and keeps track of how each feed is going.
struct FeedPrinter<'a> {
    context: &'a Context,
    flags: &'a EventFlags,
    feeds: Vec<Feed<'a>>,
    events_left: u64,
}

/// Prints the feeds as one, until the reader leaves, the count is full or every server is lost.
pub async fn follow(
    context: &Context,
    feeds: Vec<Feed<'_>>,
    flags: &EventFlags,
    end: &EndFlags,
) -> Outcome {
    let mut updates = stream::select_all(feeds.iter().enumerate().map(|(index, feed)| {
        let watcher = Watcher::new(feed.server, feed.request.clone(), feed.with_polls);
        Box::pin(stream::unfold(Some(watcher), move |watcher| async move {
            let mut watcher = watcher?;
            let update = watcher.next().await;
            let goes_on = update.as_ref().err().is_none_or(Error::is_transient);
            Some(((index, update), goes_on.then_some(watcher)))
        }))
    }));
    let mut printer = FeedPrinter {
        context,
        flags,
        feeds,
        events_left: end.count.unwrap_or(u64::MAX),
    };
    let print = async {
        let mut all_lost_since = None;
        while output::has_reader() && printer.events_left > 0 {
            let update = match all_lost_since {
                None => updates.next().await,
                Some(since) => {
                    let limit = end.retry_for.unwrap_or(context.flags.timeout);
                    let update = tokio::time::timeout_at(since + limit, updates.next()).await;
                    update.unwrap_or_default()
                }
            };
            let Some((index, update)) = update else { break };
            printer.handle_update(index, update)?;
            if printer.all_failed() {
                break;
            }
            let all_lost = printer.feeds.iter().all(|feed| feed.failure.is_some());
            all_lost_since = all_lost.then(|| all_lost_since.unwrap_or_else(Instant::now));
        }
        Ok(())
    };
    let printed: Outcome = tokio::select! {
        () = output::closed() => Ok(()),
        printed = print => printed,
    };
    let failures = printer.feeds.into_iter().filter_map(|feed| feed.failure);
    Failure::gather(printed.err().into_iter().chain(failures))
}

impl FeedPrinter<'_> {
    /// Whether every server has refused, or was never reached.
    fn all_failed(&self) -> bool {
        let is_final = |feed: &Feed| feed.has_ended || !feed.has_started;
        self.feeds
            .iter()
            .all(|feed| feed.failure.is_some() && is_final(feed))
    }

    fn handle_update(&mut self, index: usize, update: Result<Update, Error>) -> Outcome {
        let feed = &mut self.feeds[index];
        let server = feed.server;
        match update {
            Ok(Update::Events(response)) => self.print_response(index, response)?,
            Ok(Update::Polls(polls)) => self.print_polls(server, polls)?,
            Ok(Update::Gap(reason)) => {
                let words = match reason {
                    Reason::ServerRestarted => {
                        "the server restarted; going on from its oldest event"
                    }
                    _ => "history was lost before it was read; going on from the oldest event",
                };
                self.context
                    .printer
                    .warning(format!("{}: {words}", server.name));
            }
            Err(error) => {
                feed.has_ended = !error.is_transient();
                let failure = server.prefix(server.explain(error));
                let suffix = if feed.has_ended { "" } else { " (retrying)" };
                let is_first = feed.failure.replace(failure.clone()).is_none();
                if is_first && !self.all_failed() {
                    self.context.printer.warning(format!("{failure}{suffix}"));
                }
            }
        }
        Ok(())
    }

    fn print_response(&mut self, index: usize, mut response: v1::WatchResponse) -> Outcome {
        if let Some(Content::Batch(batch)) = &mut response.content
            && self.apply_count_limit(&mut batch.events)
            && let Some(last) = batch.events.last()
        {
            response.cursor.clone_from(&last.cursor);
        }
        let feed = &mut self.feeds[index];
        let server = feed.server;
        feed.cursor.clone_from(&response.cursor);
        if feed.failure.take().is_some() {
            self.context
                .printer
                .note(format!("{} answers again.", server.name));
        } else if !feed.has_started && !self.context.flags.json {
            self.context
                .printer
                .note(format!("Watching {}.", server.name));
        }
        feed.has_started = true;
        if self.context.flags.json {
            let positions = self.feeds.iter().map(|feed| (feed.server, &*feed.cursor));
            return print_json(self.context, server, &response, &cursor::combine(positions));
        }
        match response.content {
            Some(Content::Batch(batch)) => {
                for event in &batch.events {
                    self.flags.print(self.context, server, event);
                }
            }
            Some(Content::Snapshot(part)) => {
                feed.snapshot.extend(part.pods);
                if part.last {
                    status::print_table(
                        self.context,
                        feed.snapshot.iter().map(|pod| (server, pod)),
                    );
                }
            }
            Some(Content::Start(_)) => feed.snapshot.clear(),
            Some(Content::Progress(_)) | None => {}
        }
        Ok(())
    }

    fn print_polls(&mut self, server: &Server, mut polls: v1::WatchPollsResponse) -> Outcome {
        self.apply_count_limit(&mut polls.events);
        if self.context.flags.json {
            return print_json(self.context, server, &polls, "");
        }
        if polls.dropped_count > 0 {
            let name = &server.name;
            let count = polls.dropped_count;
            self.context
                .printer
                .warning(format!("{name}: {count} polls came too fast to show"));
        }
        for event in &polls.events {
            self.flags.print(self.context, server, event);
        }
        Ok(())
    }

    /// Counts events against `--count`, and says whether it had to cut some off.
    fn apply_count_limit(&mut self, events: &mut Vec<v1::Event>) -> bool {
        let too_many = events.len() as u64 > self.events_left;
        if too_many {
            events.truncate(self.events_left as usize);
        }
        self.events_left -= events.len() as u64;
        too_many
    }
}
