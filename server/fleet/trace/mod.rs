//! Gathers a trace from the journal, the judge, the recording and the pods.

mod eggs;
mod missions;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::Fleet;
use crate::api::v1::{self, trace_gap::Kind};
use crate::model::judge::Mission;
use crate::model::{Pod, Refusal};
use crate::server::journal::{Filter, PastPodState, PodHistory, Position, Span, secrets};
use crate::server::runtime::Instance;
use crate::trace::{ALL_GAP_KINDS, FORMAT_VERSION, WriteError, Writer, gap_warnings};
pub(super) use missions::ReportedBreaches;

/// A trace starts at most this long before its first event.
const LEAD_IN: Duration = Duration::from_secs(1);
const STATUS_OF_LATER: &str = "its events of this time are gone, so this is its status of later";

pub struct TraceRequest {
    pub filter: Filter,
    pub after: Position,
    /// If this is set, the trace has only that mission.
    pub mission: Option<Arc<Mission>>,
    pub failure: String,
    pub command_output: String,
}

impl TraceRequest {
    /// Narrows the request to the mission's pods and pilots.
    pub fn narrow_to(&mut self, mission: Arc<Mission>) -> Result<(), Refusal> {
        let pods = HashSet::from_iter(mission.pods().filter(|pod| self.filter.has_pod(*pod)));
        if pods.is_empty() {
            let problem = format!("none of the selected pods is in mission {}", mission.number);
            return Err(Refusal::invalid("mission", problem));
        }
        self.filter.pods = Some(pods);
        self.mission = Some(mission);
        Ok(())
    }
}

pub struct WrittenTrace {
    pub file: Vec<u8>,
    /// What the trace lacks.
    pub warnings: Vec<String>,
}

/// The events that a trace has, and the time that it covers.
struct Contents {
    pods: BTreeMap<u32, PodHistory>,
    /// The log and the traffic are taken from this position on.
    after: Position,
    traffic_start_time: SystemTime,
    start_time: SystemTime,
    end_time: SystemTime,
    /// True if the trace is of a mission that is over, so that it ends before the present.
    ends_in_past: bool,
}

impl Fleet {
    /// The call blocks, so keep it off the async threads.
    pub fn write_trace(&self, request: TraceRequest) -> Result<WrittenTrace, WriteError> {
        let journal = self.journal();
        let shared = &self.shared;
        let mut instances = self.all();
        instances.retain(|instance| request.filter.has_pod(instance.number()));
        let status_and_egg = |pod: &Pod| {
            let status = pod.public_status(Instant::now());
            (status, pod.game.eggs.last().cloned())
        };
        let (present, head) = Instance::read_all(&instances, journal, status_and_egg);
        let (mut end_pods, mut last_eggs): (Vec<_>, Vec<_>) = present.into_iter().unzip();

        let missions = self.traced_missions(&request, head);
        let contents = match missions.missions.first() {
            Some(mission) if request.mission.is_some() => {
                self.contents_of_mission(mission, &request.filter, head)
            }
            _ => self.contents_after(request.after, &request.filter, head),
        };
        if request.mission.is_some() {
            // A pod may have gone on to a later mission, so its present status and egg do not count.
            end_pods = contents.end_pods();
            last_eggs.clear();
        }

        let mut writer = Writer::new(secrets::known());
        writer.command_output(&request.command_output)?;
        writer.server_log(&shared.log_after(contents.after).to_text())?;
        let mut gaps = self.event_gaps(&contents);
        let last_eggs = end_pods.iter().map(|pod| pod.number).zip(last_eggs);
        let eggs = self.write_eggs(&mut writer, &contents, last_eggs.collect(), &mut gaps)?;
        let mut entries = Vec::from_iter(contents.pods.values().flat_map(|pod| &pod.entries));
        entries.sort_by_key(|entry| entry.position);
        writer.events(entries.into_iter().map(|entry| journal.event(entry)))?;
        writer.missions(missions.records(journal))?;
        self.write_traffic(&mut writer, &contents, &request.filter, &mut gaps)?;
        gaps.sort_by_key(|gap| (gap.pod, gap.kind));

        let start_statuses = contents.pods.values();
        let start_statuses = start_statuses.filter_map(|pod| pod.start.status.as_ref());
        let start_pods = start_statuses.map(|status| status.status_at(contents.start_time));
        let warnings = gap_warnings(&gaps, &Default::default(), &ALL_GAP_KINDS);
        let file = writer.finish(v1::TraceManifest {
            format_version: FORMAT_VERSION,
            server_version: env!("CARGO_PKG_VERSION").to_owned(),
            seed: shared.config.seed,
            dialect: shared.dialect.to_toml(),
            beacon_port: shared.options.beacon_port.into(),
            start_time: Some(contents.start_time.into()),
            end_time: Some(contents.end_time.into()),
            start_pods: start_pods.collect(),
            end_pods,
            eggs,
            breaches: missions.breaches(&request, journal),
            gaps,
            dropped_missions: missions.dropped,
            failure: request.failure,
        })?;
        Ok(WrittenTrace { file, warnings })
    }

    fn contents_after(&self, after: Position, filter: &Filter, head: Position) -> Contents {
        let journal = self.journal();
        let end_time = SystemTime::now();
        let span = Span { after, until: head };
        let pods = journal.histories(filter, |_| span);
        let cursor_time = journal.time_at(after).min(end_time);

        // A cursor has the time of its event, and the server may have been idle long after that. So
        // the trace starts just before its first event.
        let is_whole = pods.values().all(|pod| pod.holes.is_empty());
        let start_time = match first_event_time(&pods) {
            Some(first) if is_whole => cursor_time.max(first - LEAD_IN),
            _ => cursor_time,
        };
        Contents {
            pods,
            after,
            traffic_start_time: cursor_time,
            start_time,
            end_time,
            ends_in_past: false,
        }
    }

    fn contents_of_mission(&self, mission: &Mission, filter: &Filter, head: Position) -> Contents {
        let journal = self.journal();
        let now = SystemTime::now();
        // A pilot that got no egg has no end of its own, so its events end with the other pods'.
        let last_position = mission.end_position().unwrap_or(head).min(head);
        let spans = mission.event_ranges().map(|(pod, range)| {
            let span = Span {
                after: range.start() - 1,
                until: last_position.min(*range.end()),
            };
            (pod, span)
        });
        let spans = BTreeMap::from_iter(spans.filter(|(pod, _)| filter.has_pod(*pod)));
        let pods = journal.histories(filter, |pod| spans[&pod]);

        let first_time = first_event_time(&pods).unwrap_or(mission.start_time);
        let start_time = first_time.min(mission.start_time) - LEAD_IN;
        let start_time = start_time.max(journal.start_time);
        let ends_in_past = mission.end_position().is_some();
        let mut end_time = now;
        if ends_in_past {
            let last_change = mission.changed.uptime.saturating_sub(mission.start.uptime);
            let last_entries = pods.values().filter_map(|pod| pod.entries.last());
            let last_times = last_entries.map(|entry| entry.time);
            end_time = last_times.fold(mission.start_time + last_change, SystemTime::max);
        }
        Contents {
            pods,
            after: spans.values().map(|span| span.after).min().unwrap_or(0),
            traffic_start_time: first_time.min(mission.start_time),
            start_time,
            end_time,
            ends_in_past,
        }
    }

    fn event_gaps(&self, contents: &Contents) -> Vec<v1::TraceGap> {
        let mut gaps = Vec::new();
        for (pod, history) in &contents.pods {
            for hole in &history.holes {
                let end_time = hole.end.time.min(contents.end_time);
                let is_in_middle = hole.start_time.is_some();
                let resume_pod = status_at(&hole.end, history.span, end_time);
                gaps.push(v1::TraceGap {
                    start_time: hole.start_time.map(Into::into),
                    resume_pod: resume_pod.filter(|_| is_in_middle),
                    end_cursor: self.journal().cursor(hole.end.position),
                    ..gap(Kind::Events, *pod, end_time)
                });
            }
        }
        gaps
    }

    fn write_traffic(
        &self,
        writer: &mut Writer,
        contents: &Contents,
        filter: &Filter,
        gaps: &mut Vec<v1::TraceGap>,
    ) -> Result<(), WriteError> {
        let Some(recording) = &self.shared.recording else {
            return Ok(());
        };
        let start_time = contents.traffic_start_time;
        let (mut records, losses) = recording.read(start_time, |pod| filter.has_pod(pod));
        if contents.ends_in_past {
            records.retain(|record| record.time <= contents.end_time);
        }
        for (pod, time) in losses {
            gaps.push(gap(Kind::Traffic, pod, time.min(contents.end_time)));
        }
        writer.traffic(records)
    }
}

impl Contents {
    /// Works out the pods' statuses at the trace's end from their events.
    fn end_pods(&self) -> Vec<v1::Pod> {
        let pods = self.pods.values();
        pods.filter_map(|pod| status_at(&pod.end(), pod.span, self.end_time))
            .collect()
    }
}

/// Returns a pod's status. It has a warning if a hole has carried `state` beyond the span.
fn status_at(state: &PastPodState, span: Span, time: SystemTime) -> Option<v1::Pod> {
    let mut status = state.status.as_ref()?.status_at(time);
    if state.position > span.until {
        status.warnings.push(STATUS_OF_LATER.to_owned());
    }
    Some(status)
}

fn first_event_time(pods: &BTreeMap<u32, PodHistory>) -> Option<SystemTime> {
    let first_entries = pods.values().filter_map(|pod| pod.entries.first());
    first_entries.map(|entry| entry.time).min()
}

fn gap(kind: Kind, pod: u32, end_time: SystemTime) -> v1::TraceGap {
    v1::TraceGap {
        kind: kind.into(),
        pod,
        end_time: Some(end_time.into()),
        ..Default::default()
    }
}
