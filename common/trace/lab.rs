//! A trace of several servers. It holds each server's own trace in a folder, and how their clocks
//! compare. It is read as one trace, with lab-wide pod ids and with all times on one clock.

use std::time::{Duration, SystemTime};

use prost_types::Timestamp;

use crate::api::client::{NumberTooLarge, PodIds};
use crate::api::shifted;
use crate::api::v1::{self, event::Detail};

pub(super) fn folder(server_index: usize) -> String {
    format!("servers/{}/", server_index + 1)
}

/// Turns one server's pod numbers into the lab's pod ids, and its times into those of the lab's clock.
pub(super) struct Translation<'a> {
    pub ids: &'a PodIds,
    pub server_index: usize,
    pub server: &'a v1::TraceServer,
}

pub(super) fn system_time(time: Option<Timestamp>) -> SystemTime {
    SystemTime::try_from(time.unwrap_or_default()).unwrap_or(SystemTime::UNIX_EPOCH)
}

/// Keeps the old time unless the new one is in the years 1970 to 9999. JSON has no form for a
/// later one.
fn set_if_valid(time: &mut Option<Timestamp>, to: Option<SystemTime>) {
    let to = to.map(Timestamp::from);
    *time = to
        .filter(|it| (0..253_402_300_800).contains(&it.seconds))
        .or(*time);
}

impl Translation<'_> {
    fn convert_pod_field(&self, field: &mut u32) -> Result<(), NumberTooLarge> {
        self.ids.convert_field(self.server_index, field)
    }

    fn shift(&self, time: &mut Option<Timestamp>) {
        let moved = shifted(system_time(*time), -self.server.clock_offset_seconds());
        set_if_valid(time, moved.filter(|_| time.is_some()));
    }

    fn pod(&self, pod: &mut v1::Pod) -> Result<(), NumberTooLarge> {
        self.shift(&mut pod.state_time);
        let installs = pod.launcher.iter_mut().flat_map(|it| &mut it.installs);
        installs.for_each(|install| self.shift(&mut install.start_time));
        self.convert_pod_field(&mut pod.number)
    }

    pub fn event(&self, event: &mut v1::Event) -> Result<(), NumberTooLarge> {
        let uptime = Duration::try_from(event.uptime.unwrap_or_default()).unwrap_or_default();
        set_if_valid(
            &mut event.time,
            system_time(self.server.start_time).checked_add(uptime),
        );
        match &mut event.detail {
            Some(Detail::Fleet(fleet)) => fleet.pod.iter_mut().try_for_each(|it| self.pod(it))?,
            Some(Detail::Install(install)) => self.shift(&mut install.start_time),
            _ => {}
        }
        self.convert_pod_field(&mut event.pod)
    }

    pub fn manifest(&self, own: &mut v1::TraceManifest) -> Result<(), NumberTooLarge> {
        // A server alone does not see all the pilots.
        if own.format_version == 1 {
            own.breaches
                .retain(|it| ["none-stranded", "checked-within"].contains(&&*it.rule));
        } else {
            own.breaches.retain(|it| !it.about_other_pilot);
        }
        own.breaches.extend(self.server.breaches.iter().cloned());
        for breach in &mut own.breaches {
            self.convert_pod_field(&mut breach.pod)?;
            for pod in &mut breach.pod_numbers {
                self.convert_pod_field(pod)?;
            }
        }
        let mut pods = own.start_pods.iter_mut().chain(&mut own.end_pods);
        pods.try_for_each(|pod| self.pod(pod))?;
        for egg in &mut own.eggs {
            egg.file.insert_str(0, &folder(self.server_index));
            self.convert_pod_field(&mut egg.pod)?;
        }
        for gap in &mut own.gaps {
            self.shift(&mut gap.start_time);
            self.shift(&mut gap.end_time);
            if let Some(pod) = &mut gap.resume_pod {
                self.pod(pod)?;
            }
            self.convert_pod_field(&mut gap.pod)?;
        }
        self.shift(&mut own.start_time);
        self.shift(&mut own.end_time);
        Ok(())
    }
}

/// Merges two manifests. A value that differs by server, such as the seed, comes from the first.
pub(super) fn merge(mut all: v1::TraceManifest, next: v1::TraceManifest) -> v1::TraceManifest {
    all.start_time = std::cmp::min_by_key(all.start_time, next.start_time, |it| system_time(*it));
    all.end_time = std::cmp::max_by_key(all.end_time, next.end_time, |it| system_time(*it));
    all.start_pods.extend(next.start_pods);
    all.end_pods.extend(next.end_pods);
    all.eggs.extend(next.eggs);
    all.breaches.extend(next.breaches);
    all.gaps.extend(next.gaps);
    if let Some(dropped) = next.dropped_missions {
        let total = all.dropped_missions.get_or_insert_default();
        total.count = total.count.saturating_add(dropped.count);
        total.broken_count = total.broken_count.saturating_add(dropped.broken_count);
    }
    all
}
