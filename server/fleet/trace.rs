//! Gathers a trace from the journal, the recording and the pods.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use super::Fleet;
use crate::api::v1::{self, event::Detail, trace_gap::Kind};
use crate::model::rules::{Breach, Rule};
use crate::model::{Egg, Pod};
use crate::server::journal::{Entry, Filter, PastPodState, Position, secrets};
use crate::server::runtime::Instance;
use crate::trace::{FORMAT_VERSION, WriteError, Writer};

const MAX_REMEMBERED_BREACHES: usize = 500;
/// A trace starts at most this long before its first event.
const LEAD_IN: Duration = Duration::from_secs(1);

pub struct TraceRequest {
    pub filter: Filter,
    pub after: Position,
    pub failure: String,
    pub command_output: String,
}

/// The breaches that Verify has found lately, newest first. A trace includes them, because Verify
/// may have checked rules that a trace does not check by itself.
#[derive(Default)]
pub(super) struct ReportedBreaches(VecDeque<Breach>);

impl Fleet {
    pub fn remember_breaches(&self, breaches: &[Breach]) {
        for breach in breaches.iter().take(MAX_REMEMBERED_BREACHES) {
            let kept = &mut self.reported_breaches.lock().0;
            kept.truncate(MAX_REMEMBERED_BREACHES - 1);
            kept.push_front(breach.clone());
        }
    }

    /// Returns the bytes of the trace file. The call blocks, so keep it off the async threads.
    pub fn write_trace(&self, request: TraceRequest) -> Result<Vec<u8>, WriteError> {
        let journal = self.journal();
        let shared = &self.shared;
        let filter = &request.filter;
        let mut instances = self.all();
        instances.retain(|instance| filter.has_pod(instance.number()));
        let status_and_egg = |pod: &Pod| {
            let status = pod.public_status(Instant::now());
            (status, pod.game.eggs.last().cloned())
        };
        let (now, end) = Instance::read_all(&instances, journal, status_and_egg);
        let end_time = SystemTime::now();
        let (end_pods, kept_eggs): (Vec<_>, Vec<_>) = now.into_iter().unzip();

        let (mut pods, entries) = journal.past(filter, end);
        let first_after_cursor = entries.partition_point(|it| it.position <= request.after);
        let (earlier, entries) = entries.split_at(first_after_cursor);
        for entry in earlier {
            pods.entry(entry.pod).or_default().apply(entry);
        }
        let cursor_time = journal.time_at(request.after).min(end_time);
        let mut gaps = BTreeMap::new();
        for (pod, past) in &pods {
            if past.position > request.after {
                gaps.insert((*pod, Kind::Events), past.time);
            }
        }

        // A cursor has the time of its event, and the server may have been idle long after that. So
        // the trace starts just before its first event.
        let first = entries.first().filter(|_| gaps.is_empty());
        let start_time = first.map_or(cursor_time, |it| cursor_time.max(it.time - LEAD_IN));

        let mut writer = Writer::new(secrets::known());
        writer.command_output(&request.command_output)?;
        writer.server_log(&shared.log_after(request.after).to_text())?;
        let kept = end_pods.iter().map(|pod| pod.number).zip(kept_eggs);
        let arrivals = arrivals(&pods, entries, kept.collect());
        let eggs = self.write_eggs(&mut writer, arrivals, &mut gaps)?;
        writer.events(entries.iter().map(|entry| journal.event(entry)))?;
        if let Some(recording) = &shared.recording {
            let (records, losses) = recording.read(cursor_time, |pod| filter.has_pod(pod));
            writer.traffic(records)?;
            for (pod, time) in losses {
                gaps.insert((pod, Kind::Traffic), time);
            }
        }
        let gaps = gaps.into_iter().map(|((pod, kind), time)| v1::TraceGap {
            kind: kind.into(),
            pod,
            end_time: Some(time.into()),
        });
        let statuses = pods.values().filter_map(|past| past.status.as_ref());
        writer.finish(v1::TraceManifest {
            format_version: FORMAT_VERSION,
            server_version: env!("CARGO_PKG_VERSION").to_owned(),
            seed: shared.config.seed,
            dialect: shared.dialect.to_toml(),
            beacon_port: shared.options.beacon_port.into(),
            start_time: Some(start_time.into()),
            end_time: Some(end_time.into()),
            start_pods: statuses.map(|it| it.status_at(start_time)).collect(),
            end_pods,
            eggs,
            breaches: self.breaches(&request, entries, end),
            gaps: gaps.collect(),
            failure: request.failure,
        })
    }

    fn write_eggs(
        &self,
        writer: &mut Writer,
        arrivals: Vec<EggArrival>,
        gaps: &mut BTreeMap<(u32, Kind), SystemTime>,
    ) -> Result<Vec<v1::TraceEgg>, WriteError> {
        let mut files = HashMap::new();
        let mut eggs = Vec::new();
        for arrival in &arrivals {
            let Some(egg) = &arrival.egg else {
                gaps.insert((arrival.pod, Kind::Eggs), arrival.time);
                continue;
            };
            if !files.contains_key(&Arc::as_ptr(egg)) {
                let file = writer.egg(files.len() + 1, &egg.bytes)?;
                files.insert(Arc::as_ptr(egg), file);
            }
            let cursor = arrival.position.map(|it| self.journal().cursor(it));
            eggs.push(v1::TraceEgg {
                pod: arrival.pod,
                cursor: cursor.unwrap_or_default(),
                file: files[&Arc::as_ptr(egg)].clone(),
            });
        }
        Ok(eggs)
    }

    fn breaches(
        &self,
        request: &TraceRequest,
        entries: &[Arc<Entry>],
        end: Position,
    ) -> Vec<v1::Breach> {
        let judged = HashMap::from_iter(entries.iter().map(|entry| (entry.pod, request.after)));
        let history = self.rule_history(&judged, end);
        // A pod that waits for Run is stranded only if the run is over.
        let is_over = !request.failure.is_empty();
        let rules = Rule::ALL
            .into_iter()
            .filter(|rule| is_over || *rule != Rule::NoneStranded);
        let found = rules.flat_map(|rule| judged.keys().map(move |pod| (rule, *pod)));
        let mut breaches = Vec::from_iter(self.reported_breaches.lock().0.iter().cloned());
        breaches.extend(found.filter_map(|(rule, pod)| history.check(rule, pod)));
        breaches.retain(|it| {
            let event = entries.binary_search_by_key(&it.at.position, |entry| entry.position);
            it.is_certain && event.is_ok()
        });
        breaches.sort_by_key(|it| (it.at.position, it.rule.name()));
        breaches.dedup_by_key(|it| (it.at.position, it.rule.name()));
        breaches
            .into_iter()
            .map(|it| self.breach_to_proto(it))
            .collect()
    }

    pub fn breach_to_proto(&self, breach: Breach) -> v1::Breach {
        v1::Breach {
            rule: breach.rule.name().to_owned(),
            pod: breach.pod,
            cursor: self.journal().cursor(breach.at.position),
            story: breach.story,
        }
    }
}

struct EggArrival {
    pod: u32,
    /// The position is `None` if the egg arrived before the trace's start.
    position: Option<Position>,
    time: SystemTime,
    egg: Option<Arc<Egg>>,
}

/// Lists the eggs that pods had at the trace's start, and those that came later. `kept` has each
/// pod's last egg, which is used if the journal has dropped its own copy.
fn arrivals(
    pods: &BTreeMap<u32, PastPodState>,
    entries: &[Arc<Entry>],
    mut kept: HashMap<u32, Option<Arc<Egg>>>,
) -> Vec<EggArrival> {
    let arrival = |pod, position, time, egg: &Weak<Egg>| EggArrival {
        pod,
        position,
        time,
        egg: egg.upgrade(),
    };
    let has_egg = |past: &PastPodState| {
        past.status
            .as_ref()
            .is_some_and(|it| it.status().egg.is_some())
    };
    let at_start = pods.iter().filter(|(_, past)| has_egg(past));
    let at_start = at_start.map(|(pod, past)| arrival(*pod, None, past.time, &past.egg));
    let later = entries
        .iter()
        .filter(|it| matches!(&it.detail, Detail::Egg(egg) if egg.summary.is_some()));
    let later = later.map(|it| arrival(it.pod, Some(it.position), it.time, &it.egg));
    let mut arrivals = Vec::from_iter(at_start.chain(later));
    for arrival in arrivals.iter_mut().rev() {
        let last = kept.remove(&arrival.pod).flatten();
        arrival.egg = arrival.egg.take().or(last);
    }
    arrivals
}
