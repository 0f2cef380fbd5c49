//! `log` of a trace. Events are printed one at a time, since there may be millions.

use std::path::Path;

use serde_json::{Value, json};

use super::events::EventFlags;
use super::trace;
use crate::api::client::{LabPodId, PodIds};
use crate::api::v1;
use crate::client::cli::output::{self, WARNING};
use crate::client::cli::{Context, Failure, Outcome};
use crate::client::trace::{Hole, NewestEvents, Query, QueryError};

/// Prints the newest events that the flags choose. Returns whether `limit` left older ones out.
pub fn print(context: &Context, path: &Path, flags: &EventFlags, limit: usize) -> Outcome<bool> {
    let archive = trace::open(path)?;
    trace::warn_of_gaps(context, &archive, &[v1::trace_gap::Kind::Events]);
    let ranges = flags.pods.pod.iter().flat_map(|list| &list.0);
    let query = Query {
        pods: Vec::from_iter(ranges.map(|it| (it.server.as_deref(), it.pod_numbers()))),
        kinds: &flags.kind,
        after_cursor: flags.after.as_deref().unwrap_or_default(),
        limit,
    };
    let newest = NewestEvents::read(&archive, &query).map_err(|error| match error {
        QueryError::Read(error) => trace::refusal(path, error),
        QueryError::Pods(problem) => Failure::usage(problem),
        QueryError::UnknownCursor => Failure::usage(format!("--after: {error}")),
    })?;
    let older_cursor = newest.first_cursor_past_limit();
    let is_cut = older_cursor.is_some();

    if !context.flags.json {
        let reaches_start = !is_cut && flags.after.is_none();
        print_lines(context, flags, &archive.ids, &newest, reaches_start);
    } else if archive.ids.is_lab() {
        print_json_by_server(context, &archive.ids, &newest)?;
    } else {
        let other_fields = json!({
            "cursor": newest.end_cursor,
            "nextPageToken": older_cursor.unwrap_or_default(),
        });
        print_json(context, newest.iter(), &other_fields)?;
    }
    Ok(is_cut)
}

/// Prints the events and the holes among them. With `reaches_start`, it prints older holes too.
fn print_lines(
    context: &Context,
    flags: &EventFlags,
    ids: &PodIds,
    newest: &NewestEvents,
    reaches_start: bool,
) {
    let mut holes = newest.holes.iter().rev().peekable();
    for event in newest.iter().take_while(|_| output::has_reader()) {
        while let Some(hole) = holes.next_if(|hole| !hole.is_before(&event)) {
            print_hole(context, ids, hole);
        }
        let label = format!("pod {}", ids.name(LabPodId(event.pod)));
        flags.print_as(context, &label, &event);
    }
    if reaches_start {
        holes.for_each(|hole| print_hole(context, ids, hole));
    }
}

fn print_hole(context: &Context, ids: &PodIds, hole: &Hole) {
    let start = output::time_of_day(Some(hole.start_time.into()));
    let end = output::time_of_day(Some(hole.end_time.into()));
    let pod = ids.name(hole.pod);
    let text = format!("the trace lacks its events from {start} to {end}");
    let line = format!("{end}  pod {pod}  {:<11}  {:<12}  {text}", "", "gap");
    context.printer.styled(WARNING, line);
}

/// Prints a line for each server that has events, beginning with the one that has the newest.
fn print_json_by_server(context: &Context, ids: &PodIds, newest: &NewestEvents) -> Outcome {
    let server_of = |event: &v1::Event| ids.server_index(LabPodId(event.pod));
    let mut server_indexes = Vec::new();
    for event in newest.iter() {
        if !server_indexes.contains(&server_of(&event)) {
            server_indexes.push(server_of(&event));
        }
    }
    for server_index in server_indexes {
        let own = newest.iter().filter(|it| server_of(it) == server_index);
        let own = own.map(|event| v1::Event {
            pod: ids.number(LabPodId(event.pod)).0,
            ..event
        });
        let server = &ids.servers[server_index];
        let other_fields = json!({"cursor": "", "nextPageToken": "", "server": server});
        print_json(context, own, &other_fields)?;
    }
    Ok(())
}

/// Prints a `ListEventsResponse` on one line. `other_fields` is an object of all but its events.
fn print_json(
    context: &Context,
    events: impl Iterator<Item = v1::Event>,
    other_fields: &Value,
) -> Outcome {
    context.printer.raw(br#"{"events":["#);
    let mut separator = "";
    for event in events.take_while(|_| output::has_reader()) {
        let text = output::json_text(&output::proto_json(&event)?);
        context.printer.raw(format!("{separator}{text}").as_bytes());
        separator = ",";
    }
    let rest = output::json_text(other_fields).replacen('{', "],", 1);
    context.printer.raw(format!("{rest}\n").as_bytes());
    Ok(())
}
