//! `missions`: the missions that a server or a lab has judged, or that a trace has.

mod text;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::trace;
use crate::api::v1;
use crate::client::cli::selection::{Selection, Target, print_json, to_targets};
use crate::client::cli::{Context, Failure, Outcome, output, values};
use crate::client::control::MissionQuery;
use crate::util::format::count;

/// `--follow` remembers the last line of this many missions, so that its memory levels off.
const REMEMBERED_LINES: usize = 10_000;

#[derive(Clone, clap::Args)]
pub struct Missions {
    /// Read this trace, and ask no server
    #[arg(conflicts_with_all = ["follow", "after"])]
    trace: Option<PathBuf>,
    /// Only missions in which a rule was broken
    #[arg(long)]
    broken: bool,
    /// Only missions that began or changed after this cursor
    #[arg(long, value_name = "CURSOR")]
    after: Option<String>,
    /// The most past missions to show, which are the newest, or "all"
    #[arg(long, short = 'n', value_name = "N", default_value = "1000", value_parser = values::limit)]
    limit: usize,
    /// Show the pilots too, and the story of each breach
    #[arg(long)]
    full: bool,
    /// Go on, and print a mission whenever its line changes
    #[arg(long, short)]
    follow: bool,
    #[command(flatten)]
    pods: Selection,
}

impl Missions {
    /// The pods that the command is for. With a trace it is `None`, since `--pod` then means the
    /// trace's pods and not a server's.
    pub fn selection_mut(&mut self) -> Option<&mut Selection> {
        if self.trace.is_some() {
            return None;
        }
        Some(&mut self.pods)
    }

    fn query(&self) -> MissionQuery<'_> {
        MissionQuery {
            after: self.after.as_deref(),
            only_broken: self.broken,
            limit: self.limit,
        }
    }

    pub async fn run(self, context: &Context) -> Outcome {
        if let Some(path) = &self.trace {
            return self.print_trace(context, path);
        }
        let selected = self.pods.or_all(context)?;
        let targets = to_targets(context, &selected)?;
        if self.follow && targets.spans_servers() {
            return Err(Failure::usage(
                "--follow takes one server; name it with --server, or use `vpodctl watch --kind breach`",
            ));
        }
        let found = targets.missions(&self.query()).await;
        let list = found.list;
        if found.problems.is_empty() || !list.missions.is_empty() {
            if !context.flags.json {
                self.print_text(context, &list.missions);
            } else if targets.spans_servers() {
                context.printer.json(&output::proto_json(&list)?);
            } else {
                print_json(context, selected[0].server, &list, &list.cursor)?;
            }
            self.note_what_is_missing(context, &list);
        }
        let problems = found.problems.into_iter();
        Failure::gather(problems.map(|it| context.given.explain_problem(it)))?;
        if !self.follow {
            return Ok(());
        }
        tokio::select! {
            () = output::closed() => Ok(()),
            outcome = self.print_changes(context, &selected[0], &list) => outcome,
        }
    }

    fn print_trace(&self, context: &Context, path: &Path) -> Outcome {
        let archive = trace::open(path)?;
        trace::warn_of_gaps(context, &archive, &[]);
        let servers = Vec::from_iter(archive.servers.iter().map(|it| it.name.clone()));
        let read = crate::client::trace::missions(archive);
        let read = read.map_err(|error| trace::refusal(path, error))?;
        if read.has_gaps {
            context
                .printer
                .warning("the trace is not complete, so it may lack missions");
        }
        let mut list = v1::ListMissionsResponse {
            missions: read.missions,
            dropped: read.dropped,
            ..Default::default()
        };
        self.keep_selected(&mut list.missions, &servers)?;
        self.query().narrow(&mut list);
        if context.flags.json {
            context.printer.json(&output::proto_json(&list)?);
        } else {
            self.print_text(context, &list.missions);
        }
        self.note_what_is_missing(context, &list);
        Ok(())
    }

    /// Applies `--pod` to the missions of a trace, which has these servers.
    fn keep_selected(&self, missions: &mut Vec<v1::Mission>, servers: &[String]) -> Outcome {
        let is_lab = servers.len() > 1;
        let mut wanted = Vec::new();
        for range in self.pods.pod.iter().flat_map(|list| &list.0) {
            let server = match &range.server {
                None if is_lab => {
                    let message = format!("say which server is meant, as in {}/1", servers[0]);
                    return Err(Failure::usage(message));
                }
                None => "",
                Some(name) => {
                    let known = servers.iter().find(|it| it.eq_ignore_ascii_case(name));
                    let unknown =
                        || Failure::usage(format!("the trace has no server called {name}"));
                    known.ok_or_else(unknown)?.as_str()
                }
            };
            // Only a lab's missions name their pods' servers.
            let server = if is_lab { server } else { "" };
            wanted.push((server, range.numbers.clone().unwrap_or(1..=u32::MAX)));
        }
        if wanted.is_empty() {
            return Ok(());
        }
        let is_wanted = |server: &str, pod: u32| {
            let mut ranges = wanted.iter();
            ranges.any(|(name, numbers)| *name == server && numbers.contains(&pod))
        };
        missions.retain(|mission| {
            mission.pods.iter().any(|it| is_wanted(&it.server, it.pod))
                || mission
                    .pilots
                    .iter()
                    .any(|it| is_wanted(&it.server, it.pod))
        });
        Ok(())
    }

    fn print_text(&self, context: &Context, missions: &[v1::Mission]) {
        if self.full || self.follow {
            for mission in missions.iter().take_while(|_| output::has_reader()) {
                text::print_one(&context.printer, mission, self.full);
            }
        } else {
            text::print_table(&context.printer, missions);
        }
    }

    fn note_what_is_missing(&self, context: &Context, list: &v1::ListMissionsResponse) {
        if !output::has_reader() {
            return;
        }
        let printer = &context.printer;
        if !list.next_page_token.is_empty() {
            printer.note("There may be older missions. `--limit all` shows them.");
        } else if list.missions.is_empty() && !self.follow && !context.flags.json {
            let which = if self.broken {
                " with a broken rule"
            } else {
                ""
            };
            printer.note(format!("There is no mission{which}."));
        }
        warn_of_dropped(context, list.dropped);
    }

    /// Prints what changes after `past` was listed, until the server is lost.
    async fn print_changes(
        &self,
        context: &Context,
        target: &Target<'_>,
        past: &v1::ListMissionsResponse,
    ) -> Outcome {
        let server = target.server;
        let request = v1::WatchMissionsRequest {
            pods: Some(target.pods.clone()),
            after_cursor: past.cursor.clone(),
        };
        let mut stream = server
            .call(server.missions().watch_missions(request))
            .await?;
        let past_lines = past.missions.iter().map(|it| (it.number, text::line(it)));
        let mut last_lines = BTreeMap::from_iter(past_lines);
        while output::has_reader() {
            let response = server.client.next_message(&mut stream).await;
            let mut response = response.map_err(|error| server.explain(error))?;
            warn_of_dropped(context, response.dropped);
            if self.broken {
                response.missions.retain(|it| !it.breaches.is_empty());
            }
            if context.flags.json {
                print_json(context, server, &response, &response.cursor)?;
                continue;
            }
            for mission in &response.missions {
                let line = text::line(mission);
                if last_lines.get(&mission.number) != Some(&line) {
                    text::print_one(&context.printer, mission, self.full);
                    last_lines.insert(mission.number, line);
                }
            }
            while last_lines.len() > REMEMBERED_LINES {
                last_lines.pop_first();
            }
        }
        Ok(())
    }
}

fn warn_of_dropped(context: &Context, dropped: Option<v1::DroppedMissions>) {
    let Some(dropped) = dropped else {
        return;
    };
    let missions = count(dropped.count as usize, "older mission");
    context.printer.warning(format!(
        "limits.mission-history has dropped {missions}, {} with a broken rule",
        dropped.broken_count
    ));
}
