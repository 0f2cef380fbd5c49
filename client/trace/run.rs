//! An open trace: its events, its eggs, and its pods at any moment.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::SystemTime;

use super::filter::{Filter, lab_cursor_parts};
use super::holes::Hole;
use super::judging::TraceJudge;
use super::logs::Logs;
use super::marks::{Mark, Marks, PlacedBreach};
use super::overview::Spans;
use super::statuses::{Checkpoints, Statuses};
use super::store::EventStore;
use super::time_of;
use crate::api::client::{LabPodId, PodIds};
use crate::api::v1::{self, event::Detail};
use crate::model::alerts::{Pollers, add_present_alerts};
use crate::trace::{Archive, ReadError};
use crate::wire::dialect::Dialect;

/// Only this many bytes of an egg are shown, since its lines can take a hundred times its size.
const MAX_SHOWN_EGG_BYTES: usize = 4 << 20;

/// The bytes of each egg, by its pod and the cursor of the event in which it arrived.
type Eggs = HashMap<(LabPodId, String), Arc<[u8]>>;

/// In the manifest and the events, each field that names a pod holds a `LabPodId`.
pub struct Run {
    pub(super) manifest: v1::TraceManifest,
    pub(super) servers: Vec<v1::TraceServer>,
    pub(super) events: EventStore,
    pub(super) spans: Spans,
    pub(super) marks: Vec<Mark>,
    /// In a lab's trace, these name each pod by its server and its number there.
    pub(super) missions: Vec<v1::Mission>,
    pub(super) logs: Logs,
    breaches: Vec<PlacedBreach>,
    checkpoints: Checkpoints,
    eggs: Eggs,
    ids: PodIds,
    /// The dialect of each server, by the server's index.
    dialects: BTreeMap<usize, Dialect>,
}

impl Run {
    pub fn read(mut archive: Archive) -> Result<Self, ReadError> {
        let dialects = archive.dialects()?;
        let mut events = EventStore::new(time_of(archive.manifest.start_time));
        let mut statuses = Statuses::at_start(&archive.manifest, &archive.ids);
        let mut checkpoints = Checkpoints::new(&statuses);
        let mut spans = Spans::at_start(&archive.manifest, &statuses);
        let mut marks = Marks::new(&archive.ids);
        let mut judge = (!archive.has_missions()).then(|| TraceJudge::new(&archive));
        let note_event = |event: v1::Event| {
            let index = events.len();
            events.push(&event);
            let time = events.last_time();
            let status = statuses.apply(&event, |hole| spans.note_hole(hole));
            spans.note_status(LabPodId(event.pod), time, status);
            marks.note_event(index, time, &event);
            checkpoints.take_if_due(events.len(), &event, &statuses);
            if let Some(judge) = &mut judge {
                judge.note_event(event);
            }
        };
        let mut missions = read_events_and_missions(&archive, note_event)?;
        events.close_block();
        for hole in statuses.holes.iter() {
            spans.note_hole(hole);
        }

        if let Some(judge) = judge {
            let judged = judge.finish(&archive);
            archive.manifest.breaches = judged.breaches;
            archive.manifest.dropped_missions = judged.dropped;
            missions = judged.missions;
        } else if archive.servers.is_empty() {
            // In a lab, a breach event may be about a pilot that its server could not see.
            let unlisted = marks.unlisted_breaches(&archive.manifest.breaches);
            archive.manifest.breaches.extend(unlisted);
        }
        let breaches = marks.note_breaches(&archive.manifest, &events, &missions);
        marks.note_end(&archive.manifest, events.len());
        let logs = Logs::read(&archive)?;
        let eggs = read_eggs(&mut archive)?;
        Ok(Self {
            manifest: archive.manifest,
            servers: archive.servers,
            events,
            spans,
            marks: marks.into_list(),
            missions,
            logs,
            breaches,
            checkpoints,
            eggs,
            ids: archive.ids,
            dialects,
        })
    }

    pub(super) fn start_time(&self) -> SystemTime {
        time_of(self.manifest.start_time)
    }

    pub(super) fn end_time(&self) -> SystemTime {
        time_of(self.manifest.end_time).max(self.events.last_time())
    }

    /// Returns the pods' status after the first `count` events. `time` lies before the next event.
    pub(super) fn pods_at(&self, count: usize, time: SystemTime) -> Vec<v1::Pod> {
        let (seen, mut statuses) = self.checkpoints.last_within(count);
        for stored in self.events.read(seen..count, |_| true) {
            statuses.apply(&stored.event, |_| {});
        }
        let mut alerts = std::mem::take(&mut statuses.alerts);
        for placed in &self.breaches {
            if placed.index < count && placed.time <= time {
                for pod in placed.breach.pod_numbers.iter().chain([&placed.breach.pod]) {
                    alerts.add_breach(*pod, &placed.breach, placed.time);
                }
            }
        }
        let mut pods = if count == self.events.len() && time >= self.end_time() {
            self.manifest.end_pods.clone()
        } else {
            statuses.into_pods_at(time)
        };
        let pollers = Pollers::of(&pods);
        for pod in &mut pods {
            pod.alerts = alerts.of(pod.number).to_vec();
            add_present_alerts(pod, &pollers);
        }
        pods
    }

    /// Returns the last egg that the pod got within the first `count` events, or `None` if the
    /// trace lacks its bytes.
    pub(super) fn egg_at(&self, pod: LabPodId, count: usize) -> Option<v1::GetEggResponse> {
        let (cursor, summary) = self.last_egg_arrival(pod, count)?;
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

    /// Returns the cursor and the summary of the pod's last egg. The cursor is empty if the egg came
    /// before the trace's start. An egg from before a hole does not count, since a later one may
    /// have come in the hole.
    fn last_egg_arrival(&self, pod: LabPodId, count: usize) -> Option<(String, v1::EggSummary)> {
        let mut latest = self.events.read(count.saturating_sub(1)..count, |_| true);
        let latest = latest.next().map(|stored| stored.event);
        let is_passed = |hole: &Hole| latest.as_ref().is_some_and(|event| hole.is_before(event));
        let mut holes = Hole::list(&self.manifest).into_iter();
        let last_hole = holes.rfind(|hole| hole.pod == pod && is_passed(hole));

        let kinds = [v1::EventKind::Egg.into()];
        let earlier = self
            .events
            .read(0..count, |block| block.has_any(&[pod.0], &kinds));
        for stored in earlier.rev() {
            if stored.event.pod == pod.0
                && let Some(Detail::Egg(egg)) = &stored.event.detail
                && let Some(summary) = egg.summary.clone()
            {
                let is_last = last_hole.is_none_or(|hole| hole.is_before(&stored.event));
                return is_last.then_some((stored.event.cursor, summary));
            }
        }
        if last_hole.is_some() {
            return None;
        }
        let mut start_pods = self.manifest.start_pods.iter();
        let status = start_pods.find(|status| status.number == pod.0)?;
        Some((String::new(), status.egg.clone()?))
    }

    /// Returns the count of events after so many steps from `count`, forwards or backwards. With a
    /// pod, only its events are steps.
    pub(super) fn step(&self, count: usize, steps: isize, pod: Option<LabPodId>) -> usize {
        let total = self.events.len();
        let count = count.min(total);
        let Some(LabPodId(pod)) = pod else {
            return count.saturating_add_signed(steps).min(total);
        };
        let own_events = |range| {
            let read = self
                .events
                .read(range, move |block| block.has_any(&[pod], &[]));
            read.map(|stored| stored.event)
                .filter(move |event| event.pod == pod)
        };
        let reached = if steps > 0 {
            own_events(count..total).take(steps.unsigned_abs()).last()
        } else {
            let earlier = own_events(0..count.saturating_sub(1)).rev();
            earlier.take(steps.unsigned_abs()).last()
        };
        let reached = reached.and_then(|event| self.events.count_at(&event.cursor));
        reached.unwrap_or(if steps < 0 { 0 } else { count })
    }

    /// Returns a test of whether an event's row in the log shows the text. A row also has the breaches
    /// at its event and, in the log of all pods, its pod's name.
    fn text_filter(&self, text: &str, shows_pod: bool) -> impl Fn(&v1::Event) -> bool {
        let text = text.to_lowercase();
        let has_text = |line: &str| line.to_lowercase().contains(&text);
        let mut breach_cursors = HashSet::new();
        for PlacedBreach { breach, .. } in &self.breaches {
            if !text.is_empty() && breach.story.lines().next().is_some_and(has_text) {
                breach_cursors.insert(breach.cursor.clone());
            }
        }
        let ids = self.ids.clone();
        move |event| {
            let row = || format!("pod {} {}", ids.name(LabPodId(event.pod)), event.text);
            event.has_text(&text)
                || breach_cursors.contains(&event.cursor)
                || (shows_pod && row().to_lowercase().contains(&text))
        }
    }

    /// Lists events as a server would, except that the page token only says that there are more.
    pub(super) fn list_events(
        &self,
        request: &v1::ListEventsRequest,
        limit: usize,
    ) -> Option<v1::ListEventsResponse> {
        let count_or = |cursor: &str, default| match cursor {
            "" => Some(default),
            cursor => self.events.count_at(cursor),
        };
        let parts = lab_cursor_parts(&request.after_cursor);
        let is_lab_cursor = parts.iter().any(|it| self.events.count_at(it).is_some());
        let after = if is_lab_cursor {
            0
        } else {
            count_or(&request.after_cursor, 0)?
        };
        let until = count_or(&request.until_cursor, self.events.len())?;
        let pods = request.pods.as_ref().map_or(&[][..], |it| &it.numbers);
        let filter = Filter::new(&request.kinds, "", &request.after_cursor);
        let shows_text = self.text_filter(&request.text, pods.is_empty());
        let found = self
            .events
            .read(after..until, |block| block.has_any(pods, &request.kinds))
            .map(|stored| stored.event)
            .filter(|event| {
                (pods.is_empty() || pods.contains(&event.pod))
                    && filter.matches(event)
                    && shows_text(event)
            });
        let mut found: Box<dyn Iterator<Item = _>> = if request.newest_first {
            Box::new(found.rev())
        } else {
            Box::new(found)
        };
        Some(v1::ListEventsResponse {
            events: found.by_ref().take(limit).collect(),
            next_page_token: found.next().map(|it| it.cursor).unwrap_or_default(),
            cursor: self.events.last_cursor().to_owned(),
        })
    }
}

/// Reads both at once, since after a long day they take about as long. A trace of format 1 lists no
/// missions.
fn read_events_and_missions(
    archive: &Archive,
    visit: impl FnMut(v1::Event),
) -> Result<Vec<v1::Mission>, ReadError> {
    std::thread::scope(|scope| {
        let missions = archive
            .has_missions()
            .then(|| scope.spawn(|| archive.missions()));
        archive.for_each_event(visit)?;
        missions.map_or(Ok(Vec::new()), |thread| {
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}

/// Moves the manifest's list of eggs into a table of their bytes.
fn read_eggs(archive: &mut Archive) -> Result<Eggs, ReadError> {
    let mut files = HashMap::<String, Arc<[u8]>>::new();
    let mut eggs = HashMap::new();
    for egg in std::mem::take(&mut archive.manifest.eggs) {
        if !files.contains_key(&egg.file) {
            files.insert(egg.file.clone(), archive.egg(&egg.file)?.into());
        }
        eggs.insert((LabPodId(egg.pod), egg.cursor), files[&egg.file].clone());
    }
    Ok(eggs)
}
