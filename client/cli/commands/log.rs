//! `log`: the events that the servers have kept, or that a trace has.

use std::path::{Path, PathBuf};

use super::events::EventFlags;
use super::trace;
use super::watch::{self, EndFlags, Feed};
use crate::api::client::{Client, LabPodId};
use crate::api::v1::{self, watch_request::Start, watch_response::Content};
use crate::client::cli::selection::{Responses, Selection, grouped, print_json, to_targets};
use crate::client::cli::{Context, Failure, Outcome, output};
use crate::client::control::Targets;
use crate::client::lab;
use crate::client::trace::Run;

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
    #[arg(long, short = 'n', value_name = "N", default_value = "1000", value_parser = limit)]
    limit: usize,
    #[command(flatten)]
    end: EndFlags,
    #[command(flatten)]
    events: EventFlags,
}

fn limit(text: &str) -> Result<usize, std::num::ParseIntError> {
    if text.eq_ignore_ascii_case("all") {
        Ok(usize::MAX)
    } else {
        text.parse()
    }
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
            return self.print_trace(context, path);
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

    fn print_trace(&self, context: &Context, path: &Path) -> Outcome {
        let archive = trace::open(path)?;
        trace::warn_of_gaps(context, &archive, &[v1::trace_gap::Kind::Events]);
        let run = Run::read(archive).map_err(|error| trace::refusal(path, error))?;
        let ranges = self.events.pods.pod.iter().flat_map(|list| &list.0);
        let pods = run.select(ranges.map(|it| (it.server.as_deref(), it.pod_numbers())));
        let pods = pods.map_err(Failure::usage)?;
        let query = v1::ListEventsRequest {
            pods: Some(v1::PodSelector::of(pods.iter().map(|id| id.0).collect())),
            kinds: self.events.kind.clone(),
            after_cursor: self.events.after.clone().unwrap_or_default(),
            newest_first: true,
            ..Default::default()
        };
        let list = run.list_events(&query, self.limit);
        let list =
            list.ok_or_else(|| Failure::usage("--after: that is no cursor of the trace's server"))?;
        if context.flags.json && run.ids.is_lab() {
            let server_of = |event: &v1::Event| run.ids.server_index(LabPodId(event.pod));
            for (server_index, events) in grouped(list.events.iter().map(|it| (server_of(it), it)))
            {
                let events = events.into_iter().map(|it| v1::Event {
                    pod: run.ids.number(LabPodId(it.pod)).0,
                    ..it.clone()
                });
                let own = v1::ListEventsResponse {
                    events: events.collect(),
                    ..Default::default()
                };
                let mut line = output::proto_json(&own)?;
                line["server"] = run.ids.servers[server_index].as_str().into();
                context.printer.json(&line);
            }
        } else if context.flags.json {
            context.printer.json(&output::proto_json(&list)?);
        } else {
            for event in list.events.iter().take_while(|_| output::has_reader()) {
                let label = format!("pod {}", run.ids.name(LabPodId(event.pod)));
                self.events.print_as(context, &label, event);
            }
        }
        if !list.next_page_token.is_empty() && output::has_reader() {
            context.printer.note(OLDER_EVENTS);
        }
        Ok(())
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
