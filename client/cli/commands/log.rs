//! `log`: the events that the servers have kept, or that a trace has.

use std::path::PathBuf;

use super::events::EventFlags;
use super::log_trace;
use super::watch::{self, EndFlags, Feed};
use crate::api::client::Client;
use crate::api::v1::{self, watch_request::Start, watch_response::Content};
use crate::client::cli::selection::{Responses, Selection, print_json, to_targets};
use crate::client::cli::{Context, Failure, Outcome, output, values};
use crate::client::control::Targets;
use crate::client::lab;

const OLDER_EVENTS: &str = "There may be older events. `--limit all` shows them.";

#[derive(Clone, clap::Args)]
#[command(mut_group("EndFlags", |group| group.requires("live")))]
#[command(group = clap::ArgGroup::new("live").multiple(true))]
pub struct Log {
    /// Read this trace, and ask no server
    #[arg(conflicts_with = "live")]
    trace: Option<PathBuf>,
    /// Print oldest first, and go on with new events
    #[arg(long, short, group = "live")]
    follow: bool,
    /// Follow, and show the status polls too, which no server keeps
    #[arg(long, group = "live")]
    polls: bool,
    /// The most past events to show from each server, or "all"
    #[arg(long, short = 'n', value_name = "N", default_value = "1000", value_parser = values::limit)]
    limit: usize,
    #[command(flatten)]
    end: EndFlags,
    #[command(flatten)]
    events: EventFlags,
}

impl Log {
    /// The pods that the command is for. With a trace it is `None`, since `--pod` then means the
    /// trace's pods and not a server's.
    pub fn selection_mut(&mut self) -> Option<&mut Selection> {
        if self.trace.is_some() {
            return None;
        }
        Some(&mut self.events.pods)
    }

    pub async fn run(self, context: &Context) -> Outcome {
        if let Some(path) = &self.trace {
            let is_cut = log_trace::print(context, path, &self.events, self.limit)?;
            if is_cut && output::has_reader() {
                context.printer.note(OLDER_EVENTS);
            }
            return Ok(());
        }
        let targets = self.events.pods.or_all(context)?;
        let asked = to_targets(context, &targets)?;
        let newest =
            async |server: &Client, pods: &v1::PodSelector| self.newest(&asked, server, pods).await;
        let mut past = Responses::of(context, asked.ask(newest).await)?;
        if !self.follow && !self.polls {
            let is_cut = past
                .answers
                .iter()
                .any(|(_, list)| !list.next_page_token.is_empty());
            let outcome = past.print(context, |past| self.print_merged(context, past, true));
            if is_cut && output::has_reader() {
                context.printer.note(OLDER_EVENTS);
            }
            return outcome;
        }
        if past.answers.is_empty() {
            return Failure::gather(past.failures);
        }
        let mut feeds = Vec::new();
        for target in &targets {
            let list = past
                .answers
                .iter()
                .find(|(server, _)| *server == target.server);
            let start = match list {
                Some((_, list)) => Some(Start::AfterCursor(list.cursor.clone())),
                // Its feed reports the same failure, or else catches up.
                None => self.events.start(target.server, &targets)?,
            };
            feeds.push(Feed::new(target, &self.events.kind, start, self.polls));
        }
        for (_, list) in &mut past.answers {
            list.events.reverse();
        }
        if context.flags.json {
            print_as_batches(context, &past)?;
        } else {
            self.print_merged(context, &past, false);
        }
        watch::follow(context, feeds, &self.events, &self.end).await
    }

    /// Fetches one server's events, newest first, up to `--limit`.
    async fn newest(
        &self,
        targets: &Targets,
        server: &Client,
        pods: &v1::PodSelector,
    ) -> Result<v1::ListEventsResponse, lab::Error> {
        let query = v1::ListEventsRequest {
            pods: Some(pods.clone()),
            kinds: self.events.kind.clone(),
            after_cursor: targets.position(self.events.after.as_deref(), server)?,
            newest_first: true,
            ..Default::default()
        };
        Ok(server.list_events(query, self.limit).await?)
    }

    /// Interleaves the servers' events by time, and keeps the order of each server's own.
    fn print_merged(
        &self,
        context: &Context,
        past: &Responses<v1::ListEventsResponse>,
        newest_first: bool,
    ) {
        let mut lists: Vec<_> = past
            .answers
            .iter()
            .map(|(server, list)| (*server, &list.events[..]))
            .collect();
        let sort_key = |event: &v1::Event| {
            let time = event.time.unwrap_or_default();
            let nanos = i128::from(time.seconds) * 1_000_000_000 + i128::from(time.nanos);
            if newest_first { -nanos } else { nanos }
        };
        while output::has_reader()
            && let Some((server, events)) = lists
                .iter_mut()
                .filter(|(_, events)| !events.is_empty())
                .min_by_key(|(_, events)| sort_key(&events[0]))
        {
            self.events.print(context, server, &events[0]);
            *events = &events[1..];
        }
    }
}

/// Prints past events as JSON lines of the same shape as those of the live events that follow.
fn print_as_batches(context: &Context, past: &Responses<v1::ListEventsResponse>) -> Outcome {
    for (server, list) in &past.answers {
        let response = v1::WatchResponse {
            cursor: list.cursor.clone(),
            content: Some(Content::Batch(v1::EventBatch {
                events: list.events.clone(),
                pods: Vec::new(),
            })),
        };
        print_json(context, server, &response, &past.cursor())?;
    }
    Ok(())
}
