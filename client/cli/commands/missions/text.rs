//! Missions as lines for people.

use std::fmt::Display;

use anstyle::Style;

use crate::api::client::PodNumber;
use crate::api::{enum_words, v1};
use crate::client::cli::output::{self, PLAIN, Printer, WARNING};
use crate::client::cli::selection::grouped;
use crate::client::lab::names;
use crate::util::format::duration;
use crate::util::text::{excerpt, short_list};

const HEADER: [&str; 7] = [
    "MISSION", "START", "PODS", "MAP", "OUTCOME", "FAULTS", "RULES",
];

pub fn print_table(printer: &Printer, missions: &[v1::Mission]) {
    let rows = missions.iter().map(|it| (style(it), cells(it)));
    printer.table(HEADER, rows.collect());
}

/// One mission outside a table, where no heading says what each value is.
pub fn line(mission: &v1::Mission) -> String {
    let mut cells = cells(mission);
    let [name, _, pods, ..] = &mut cells;
    name.insert_str(0, "mission ");
    let noun = if mission.pods.len() == 1 {
        "pod "
    } else {
        "pods "
    };
    pods.insert_str(0, noun);
    Vec::from_iter(cells.into_iter().filter(|it| !it.is_empty())).join("  ")
}

/// With `is_full`, the mission's pilots and stories follow its line.
pub fn print_one(printer: &Printer, mission: &v1::Mission, is_full: bool) {
    printer.styled(style(mission), line(mission));
    if !is_full {
        return;
    }
    for pilot in &mission.pilots {
        printer.line(format!("  pilot {}", describe_pilot(pilot)));
    }
    for breach in mission.breaches.iter().chain(&mission.doubts) {
        for line in breach.story.lines() {
            printer.line(format!("  {line}"));
        }
    }
}

fn style(mission: &v1::Mission) -> Style {
    if mission.breaches.is_empty() {
        PLAIN
    } else {
        WARNING
    }
}

fn cells(mission: &v1::Mission) -> [String; HEADER.len()] {
    let pods = mission.pods.iter().map(|it| (it.server.as_str(), it.pod));
    let map = mission.egg.as_ref().map_or("", |egg| egg.map.as_str());
    [
        mission.full_name(),
        output::time_of_day(mission.start_time),
        pods_name(pods),
        excerpt(map),
        enum_words(mission.outcome()),
        faults(mission),
        rules(mission),
    ]
}

/// Puts a server's name before a number, as in `bay1/3`. Outside a lab the name is empty.
fn qualified(server: &str, number: impl Display) -> String {
    if server.is_empty() {
        number.to_string()
    } else {
        format!("{server}/{number}")
    }
}

/// Pods as `--pod` takes them.
fn pods_name<'a>(pods: impl IntoIterator<Item = (&'a str, u32)>) -> String {
    let mut parts = Vec::new();
    for (server, mut numbers) in grouped(pods) {
        numbers.sort_unstable();
        numbers.dedup();
        let ranges = names::ranges(&PodNumber::list(&numbers));
        parts.push(qualified(server, ranges));
    }
    parts.join(",")
}

/// A fault that fired on several pods is named once.
fn faults(mission: &v1::Mission) -> String {
    let fired = mission.faults.iter();
    let fired = fired.map(|it| (it.description.as_str(), (it.server.as_str(), it.pod)));
    let faults = grouped(fired).into_iter();
    short_list(faults.map(|(fault, pods)| format!("{fault} on pod {}", pods_name(pods))))
}

fn rules(mission: &v1::Mission) -> String {
    let mut parts = Vec::new();
    for (verb, breaches) in [
        ("broke", &mission.breaches),
        ("cannot tell", &mission.doubts),
    ] {
        let by_rule = grouped(breaches.iter().map(|it| (it.rule.as_str(), ())));
        if !by_rule.is_empty() {
            let names = short_list(by_rule.iter().map(|(rule, _)| rule));
            parts.push(format!("{verb} {names}"));
        }
    }
    parts.join("; ")
}

fn describe_pilot(pilot: &v1::MissionPilot) -> String {
    let address = excerpt(&pilot.address);
    if pilot.assumed {
        return format!("{address}: an assumed peer");
    }
    if pilot.ambiguous {
        return format!("{address}: the address of several pods");
    }
    if pilot.pod == 0 && !pilot.server.is_empty() {
        return format!("{address}: perhaps a pod of {}", pilot.server);
    }
    if pilot.pod == 0 {
        return format!("{address}: no known pod");
    }
    let pod = pods_name([(pilot.server.as_str(), pilot.pod)]);
    match pilot.answer_age {
        Some(age) => format!(
            "{address}: pod {pod}, which had answered {} before the egg",
            duration(age)
        ),
        None => format!("{address}: pod {pod}"),
    }
}
