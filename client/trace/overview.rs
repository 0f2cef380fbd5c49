//! What the page shows of a whole run: each pod's phases, and the moments that stand out.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::Serialize;

use super::holes::Hole;
use super::marks::Mark;
use super::statuses::Statuses;
use super::{Run, time_of};
use crate::api::client::LabPodId;
use crate::api::json::Json;
use crate::api::v1;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview<'a> {
    /// This differs each time that `vpodctl trace show` starts.
    id: &'a str,
    name: &'a str,
    /// This list is empty unless the trace is of a lab.
    servers: Vec<Json<'a, v1::TraceServer>>,
    server_version: &'a str,
    seed: u32,
    failure: &'a str,
    start_time: f64,
    end_time: f64,
    event_count: usize,
    spans: &'a Spans,
    marks: &'a [Mark],
    gaps: Vec<Gap>,
    /// How many missions with a breach the server had dropped.
    dropped_broken_missions: i64,
    has_logs: bool,
}

/// A span is its start time, and the pod's power and state from then on. If the power is empty,
/// the pod does not exist.
type Span = (f64, &'static str, &'static str);

#[derive(Serialize)]
pub(super) struct Spans(BTreeMap<LabPodId, Vec<Span>>);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Gap {
    kind: &'static str,
    pod: LabPodId,
    /// This is `None` if the gap begins at the trace's start.
    start_time: Option<f64>,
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

impl Spans {
    pub fn at_start(manifest: &v1::TraceManifest, statuses: &Statuses) -> Self {
        let spans = manifest.start_pods.iter().map(|pod| {
            let id = LabPodId(pod.number);
            let since = statuses.gap_end(id).unwrap_or(time_of(manifest.start_time));
            (id, vec![span(since, Some(pod))])
        });
        Self(spans.collect())
    }

    /// Begins a span if the pod's power or state has changed.
    pub fn note_status(&mut self, pod: LabPodId, time: SystemTime, status: Option<&v1::Pod>) {
        let next = span(time, status);
        let own = self.0.entry(pod).or_default();
        let is_same = |last: &Span| (last.1, last.2) == (next.1, next.2);
        if !own.last().is_some_and(is_same) {
            own.pop_if(|last| last.0 >= next.0);
            own.push(next);
        }
    }

    /// Begins a span at the hole's end, since the page draws a gap up to the next span.
    pub fn note_hole(&mut self, hole: &Hole) {
        let own = self.0.entry(hole.pod).or_default();
        while own
            .pop_if(|last| last.0 >= millis(hole.start_time))
            .is_some()
        {}
        own.push(span(hole.end_time, hole.resume_pod.as_ref()));
    }
}

impl Run {
    pub(super) fn overview<'a>(&'a self, id: &'a str, name: &'a str) -> Overview<'a> {
        let gaps = self.manifest.gaps.iter().map(|gap| Gap {
            kind: gap.kind().as_str_name(),
            pod: LabPodId(gap.pod),
            start_time: gap.start_time.map(|time| millis(time_of(Some(time)))),
            end_time: millis(time_of(gap.end_time)),
        });
        let dropped = self.manifest.dropped_missions.unwrap_or_default();
        Overview {
            id,
            name,
            servers: self.servers.iter().map(Json).collect(),
            server_version: &self.manifest.server_version,
            seed: self.manifest.seed,
            failure: &self.manifest.failure,
            start_time: millis(self.start_time()),
            end_time: millis(self.end_time()),
            event_count: self.events.len(),
            spans: &self.spans,
            marks: &self.marks,
            gaps: gaps.collect(),
            dropped_broken_missions: dropped.broken_count,
            has_logs: !self.logs.is_empty(),
        }
    }
}
