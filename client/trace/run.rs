//! A trace in memory: its events, its eggs, and its pods at any moment.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::api::client::{LabPodId, PodIds, PodNumber};
use crate::api::v1::{self, event::Detail, trace_gap::Kind};
use crate::model::RebuiltStatus;
use crate::trace::{Archive, ReadError};
use crate::util::text::short_list;
use crate::wire::dialect::Dialect;

const BEFORE_THE_GAP: &str = "its events of this time are gone, so this is its status of later";
/// Only this many bytes of an egg are shown, since its lines can take a hundred times its size.
const MAX_SHOWN_EGG_BYTES: usize = 4 << 20;

/// In the manifest and the events, each field that names a pod holds a `LabPodId`.
pub struct Run {
    pub manifest: v1::TraceManifest,
    pub events: Vec<v1::Event>,
    /// The time of each event, raised where needed so that the times never go back.
    pub(super) times: Vec<SystemTime>,
    /// How many events there are up to each cursor.
    counts: HashMap<String, usize>,
    /// The bytes of each egg, by its pod and the cursor of the event in which it arrived.
    eggs: HashMap<(LabPodId, String), Arc<[u8]>>,
    pub servers: Vec<v1::TraceServer>,
    pub ids: PodIds,
    /// The dialect of each server, by the server's index.
    dialects: BTreeMap<usize, Dialect>,
}

pub(super) fn time_of(time: Option<prost_types::Timestamp>) -> SystemTime {
    let time = SystemTime::try_from(time.unwrap_or_default());
    time.unwrap_or(SystemTime::UNIX_EPOCH)
}

fn split_cursor(cursor: &str) -> Option<(&str, u64)> {
    let (boot, position) = cursor.split_once('-')?;
    Some((boot, position.parse().ok()?))
}

impl Run {
    pub fn read(mut archive: Archive) -> Result<Self, ReadError> {
        let events = archive.events()?;
        let dialects = archive.dialects()?;
        let manifest = std::mem::take(&mut archive.manifest);
        let mut files = HashMap::<_, Arc<[u8]>>::new();
        let mut eggs = HashMap::new();
        for egg in &manifest.eggs {
            if !files.contains_key(&egg.file) {
                files.insert(&egg.file, archive.egg(&egg.file)?.into());
            }
            eggs.insert(
                (LabPodId(egg.pod), egg.cursor.clone()),
                files[&egg.file].clone(),
            );
        }
        let times = events
            .iter()
            .scan(time_of(manifest.start_time), |last, event| {
                *last = time_of(event.time).max(*last);
                Some(*last)
            });
        Ok(Self {
            times: times.collect(),
            counts: events.iter().map(|it| it.cursor.clone()).zip(1..).collect(),
            manifest,
            events,
            eggs,
            dialects,
            servers: archive.servers,
            ids: archive.ids,
        })
    }

    /// Returns the pods that the ranges of `--pod` stand for. With no ranges, the list is empty.
    pub fn select<'a>(
        &self,
        ranges: impl Iterator<Item = (Option<&'a str>, Option<Vec<PodNumber>>)>,
    ) -> Result<Vec<LabPodId>, String> {
        let at_start = self.manifest.start_pods.iter().map(|it| it.number);
        let in_events = self.events.iter().map(|it| it.pod);
        let known = BTreeSet::from_iter(at_start.chain(in_events).map(LabPodId));
        let mut pods: Vec<LabPodId> = Vec::new();
        for (server, numbers) in ranges {
            let names = &self.ids.servers;
            let server_index = match server {
                None if self.ids.is_lab() => {
                    return Err(format!("say which server is meant, as in {}/1", names[0]));
                }
                None => 0,
                Some(name) => names
                    .iter()
                    .position(|it| it.eq_ignore_ascii_case(name))
                    .ok_or_else(|| format!("the trace has no server called {name}"))?,
            };
            match numbers {
                Some(numbers) => {
                    let ids = numbers
                        .into_iter()
                        .map(|number| self.ids.id(server_index, number));
                    pods.extend(
                        ids.collect::<Result<Vec<_>, _>>()
                            .map_err(|it| it.to_string())?,
                    );
                }
                None => pods.extend(
                    known
                        .iter()
                        .filter(|it| self.ids.server_index(**it) == server_index),
                ),
            }
        }
        match pods.iter().find(|pod| !known.contains(pod)) {
            Some(pod) => {
                let known = short_list(known.iter().map(|it| self.ids.name(*it)));
                Err(format!(
                    "the trace has no pod {}; it has {known}",
                    self.ids.name(*pod)
                ))
            }
            None => Ok(pods),
        }
    }

    pub(super) fn count_at(&self, cursor: &str) -> Option<usize> {
        self.counts.get(cursor).copied().or_else(|| {
            // It may be from before the trace, or from a pod that the trace does not have.
            let (boot, position) = split_cursor(cursor)?;
            let own =
                |event: &v1::Event| Some(split_cursor(&event.cursor).filter(|it| it.0 == boot)?.1);
            self.events.iter().find_map(own)?;
            let is_later = |event| own(event).is_some_and(|own| own > position);
            Some(
                self.events
                    .iter()
                    .position(is_later)
                    .unwrap_or(self.events.len()),
            )
        })
    }

    pub(super) fn start_time(&self) -> SystemTime {
        time_of(self.manifest.start_time)
    }

    pub(super) fn end_time(&self) -> SystemTime {
        let last = self.times.last().copied().unwrap_or(self.start_time());
        time_of(self.manifest.end_time).max(last)
    }

    /// Returns each pod that has lost events, with the time of the last event that it lost.
    pub(super) fn event_gaps(&self) -> HashMap<LabPodId, SystemTime> {
        let gaps = self
            .manifest
            .gaps
            .iter()
            .filter(|it| it.kind() == Kind::Events);
        gaps.map(|it| (LabPodId(it.pod), time_of(it.end_time)))
            .collect()
    }

    pub(super) fn start_pods(&self) -> BTreeMap<LabPodId, Option<RebuiltStatus>> {
        let gaps = self.event_gaps();
        let pods = self.manifest.start_pods.iter().map(|pod| {
            let id = LabPodId(pod.number);
            let time = gaps.get(&id).copied().unwrap_or(self.start_time());
            (id, Some(RebuiltStatus::new(pod.clone(), time)))
        });
        pods.collect()
    }

    /// Returns the pods' status after the first `count` events. `time` lies before the next event.
    pub(super) fn pods_at(&self, count: usize, time: SystemTime) -> Vec<v1::Pod> {
        if count == self.events.len() && time >= self.end_time() {
            return self.manifest.end_pods.clone();
        }
        let mut pods = self.start_pods();
        let gaps = self.event_gaps();
        for event in &self.events[..count] {
            apply(&mut pods, event);
        }
        let pods = pods.values().flatten().map(|pod| {
            let mut status = pod.status_at(time);
            let is_unknown = gaps
                .get(&LabPodId(status.number))
                .is_some_and(|end| time < *end);
            if is_unknown {
                status.warnings.push(BEFORE_THE_GAP.to_owned());
            }
            status
        });
        pods.collect()
    }

    /// Returns the last egg that the pod got within the first `count` events, or `None` if the
    /// trace lacks its bytes.
    pub(super) fn egg_at(&self, pod: LabPodId, count: usize) -> Option<v1::GetEggResponse> {
        let mut own = self.events[..count]
            .iter()
            .rev()
            .filter(|it| LabPodId(it.pod) == pod);
        let arrival = own.find_map(|event| match &event.detail {
            Some(Detail::Egg(egg)) => Some((event.cursor.clone(), egg.summary.clone()?)),
            _ => None,
        });
        let (cursor, summary) = arrival.or_else(|| {
            let status = self
                .manifest
                .start_pods
                .iter()
                .find(|it| LabPodId(it.number) == pod)?;
            Some((String::new(), status.egg.clone()?))
        })?;
        let data = self.eggs.get(&(pod, cursor.clone()))?;
        let format = &self.dialects.get(&self.ids.server_index(pod))?.egg;
        let mut lines = format.lines(&data[..data.len().min(MAX_SHOWN_EGG_BYTES)]);
        if data.len() > MAX_SHOWN_EGG_BYTES {
            lines.push("(Save has the rest.)".to_owned());
        }
        Some(v1::GetEggResponse {
            summary: Some(summary),
            lines,
            data: data.to_vec(),
            warning: format.encoding_warning(data).unwrap_or_default(),
            cursor,
        })
    }

    /// Lists events as a server would, except that the page token only says that there are more.
    pub fn list_events(
        &self,
        request: &v1::ListEventsRequest,
        limit: usize,
    ) -> Option<v1::ListEventsResponse> {
        let count = |cursor: &str, default| match cursor {
            "" => Some(default),
            cursor => self.count_at(cursor),
        };
        // A cursor of several servers has a position on each.
        let parts = request
            .after_cursor
            .split(',')
            .filter_map(|it| Some(it.split_once('=')?.1));
        let parts = Vec::from_iter(parts);
        let after = match parts.iter().find_map(|it| self.count_at(it)) {
            Some(_) => 0,
            None => count(&request.after_cursor, 0)?,
        };
        let positions = HashMap::<_, _>::from_iter(parts.into_iter().filter_map(split_cursor));
        let is_past = |(boot, position)| positions.get(boot).is_some_and(|it| position <= *it);
        let until = count(&request.until_cursor, self.events.len())?;
        let pods = request.pods.as_ref().map_or(&[][..], |it| &it.numbers);
        let kinds = &request.kinds;
        let text = request.text.to_lowercase();
        let found = self.events[after..until.max(after)].iter().filter(|event| {
            let is_marker =
                matches!(&event.detail, Some(Detail::LeftOut(it)) if kinds.contains(&it.kind));
            (pods.is_empty() || pods.contains(&event.pod))
                && (kinds.is_empty() || kinds.contains(&event.kind) || is_marker)
                && event.has_text(&text)
                && !split_cursor(&event.cursor).is_some_and(is_past)
        });
        let mut found: Box<dyn Iterator<Item = _>> = if request.newest_first {
            Box::new(found.rev())
        } else {
            Box::new(found)
        };
        Some(v1::ListEventsResponse {
            events: found.by_ref().take(limit).cloned().collect(),
            next_page_token: found.next().map(|it| it.cursor.clone()).unwrap_or_default(),
            cursor: self
                .events
                .last()
                .map(|it| it.cursor.clone())
                .unwrap_or_default(),
        })
    }
}

pub(super) fn apply<'a>(
    pods: &'a mut BTreeMap<LabPodId, Option<RebuiltStatus>>,
    event: &v1::Event,
) -> Option<&'a v1::Pod> {
    let pod = pods.entry(LabPodId(event.pod)).or_default();
    if let Some(detail) = &event.detail {
        let elapsed = Duration::try_from(event.clock_elapsed.unwrap_or_default());
        RebuiltStatus::apply(
            pod,
            detail,
            time_of(event.time),
            elapsed.unwrap_or_default(),
        );
    }
    pod.as_ref().map(RebuiltStatus::status)
}
