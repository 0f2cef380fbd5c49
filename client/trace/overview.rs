//! What the page shows of a whole run: each pod's phases, and the moments that stand out.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::Serialize;

use super::Run;
use super::run::{apply, time_of};
use crate::api::client::LabPodId;
use crate::api::json::Json;
use crate::api::v1::{self, event::Detail, fault_event::Change};
use crate::model::classify;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview<'a> {
    name: &'a str,
    /// This list is empty unless the trace is of a lab.
    servers: Vec<Json<'a, v1::TraceServer>>,
    server_version: &'a str,
    seed: u32,
    failure: &'a str,
    start_time: f64,
    end_time: f64,
    event_count: usize,
    spans: BTreeMap<LabPodId, Vec<Span>>,
    marks: Vec<Mark<'a>>,
    gaps: Vec<Gap>,
}

/// A span is its start time, and the pod's power and state from then on. If the power is empty,
/// the pod does not exist.
type Span = (f64, &'static str, &'static str);

/// All of one pod's events of one sort.
#[derive(Serialize)]
struct Mark<'a> {
    kind: &'static str,
    pod: LabPodId,
    title: &'a str,
    story: &'a str,
    /// The cursor of the first of these events.
    cursor: &'a str,
    times: Vec<f64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Gap {
    kind: &'static str,
    pod: LabPodId,
    end_time: f64,
}

/// Returns the milliseconds since 1970, which is how JavaScript counts time.
pub fn millis(time: SystemTime) -> f64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH);
    since.unwrap_or_default().as_secs_f64() * 1000.0
}

fn span(time: SystemTime, pod: Option<&v1::Pod>) -> Span {
    let names = pod.map(|pod| (pod.power().as_str_name(), pod.state().as_str_name()));
    let (power, state) = names.unwrap_or_default();
    (millis(time), power, state)
}

impl Run {
    pub(super) fn overview<'a>(&'a self, name: &'a str) -> Overview<'a> {
        let gaps = self.manifest.gaps.iter().map(|gap| Gap {
            kind: gap.kind().as_str_name(),
            pod: LabPodId(gap.pod),
            end_time: millis(time_of(gap.end_time)),
        });
        Overview {
            name,
            servers: self.servers.iter().map(Json).collect(),
            server_version: &self.manifest.server_version,
            seed: self.manifest.seed,
            failure: &self.manifest.failure,
            start_time: millis(self.start_time()),
            end_time: millis(self.end_time()),
            event_count: self.events.len(),
            spans: self.spans(),
            marks: self.marks(),
            gaps: gaps.collect(),
        }
    }

    fn spans(&self) -> BTreeMap<LabPodId, Vec<Span>> {
        let mut pods = self.start_pods();
        let gaps = self.event_gaps();
        let mut spans = BTreeMap::from_iter(self.manifest.start_pods.iter().map(|pod| {
            let id = LabPodId(pod.number);
            let since = gaps.get(&id).copied().unwrap_or(self.start_time());
            (id, vec![span(since, Some(pod))])
        }));
        for (event, time) in self.events.iter().zip(&self.times) {
            let next = span(*time, apply(&mut pods, event));
            let own = spans.entry(LabPodId(event.pod)).or_default();
            if own
                .last()
                .is_none_or(|last| (last.1, last.2) != (next.1, next.2))
            {
                own.pop_if(|last| last.0 >= next.0);
                own.push(next);
            }
        }
        spans
    }

    /// Returns the marks in the order of their first events.
    fn marks<'a>(&'a self) -> Vec<Mark<'a>> {
        let mut marks = BTreeMap::new();
        let mut add = |kind, title: &'a str, story: &'a str, index: usize| {
            let event = &self.events[index];
            let first = marks
                .entry((kind, title, story, event.pod))
                .or_insert_with(|| Mark {
                    kind,
                    pod: LabPodId(event.pod),
                    title,
                    story,
                    cursor: &event.cursor,
                    times: Vec::new(),
                });
            first.times.push(millis(self.times[index]));
        };
        for breach in &self.manifest.breaches {
            if let Some(count @ 1..) = self.count_at(&breach.cursor) {
                add("rule", &breach.rule, &breach.story, count - 1);
            }
        }
        for (index, event) in self.events.iter().enumerate() {
            match &event.detail {
                Some(Detail::Fault(it)) if it.change() == Change::Fired => {
                    add(
                        "fault",
                        it.fault.as_ref().map_or("", |it| &it.description),
                        "",
                        index,
                    );
                }
                Some(detail) if classify::is_lost_input(detail) => {
                    add("gap", &event.text, "", index);
                }
                Some(Detail::LeftOut(_)) => add("gap", "events came too fast to keep", "", index),
                Some(detail) if classify::is_unexpected(detail) => {
                    add("unexpected", &event.text, "", index);
                }
                _ => {}
            }
        }
        let mut marks = Vec::from_iter(marks.into_values());
        marks.sort_by_cached_key(|mark| self.count_at(mark.cursor));
        marks
    }
}
