//! A pod's status, worked out from its events alone.
//!
//! Events do not tell the passphrase, the counts of polls, the console's health, the present
//! warnings or a registered app's command line, so those stay empty.

use std::time::{Duration, SystemTime};

use super::launcher::FINISHED_INSTALLS_KEPT;
use crate::api::duration_to_proto;
use crate::api::v1::{self, EventKind, InstallPhase, Link, Power, event::Detail, fault::Effect};

const INEXACT: &str = "some of its events came too fast to keep, so this status may be wrong";
/// The most items in a list. Without it, a list would grow for ever if the events that remove its
/// items were left out.
const MAX_LISTED: usize = 4096;

#[derive(Clone)]
pub struct RebuiltStatus {
    pod: Box<v1::Pod>,
    /// The wall time at which the pod's clock had the reading that is in `pod`.
    time: SystemTime,
    /// The ids of the hang faults that keep the game in its state.
    hangs: Vec<u32>,
}

impl RebuiltStatus {
    pub fn new(mut pod: v1::Pod, time: SystemTime) -> Self {
        pod.health.clear();
        let holds = |fault: &&v1::Fault| {
            let is_for_this_state =
                matches!(fault.effect, Some(Effect::Hang(it)) if it.state == pod.state);
            pod.hung && is_for_this_state && fault.fire_count > 0
        };
        Self {
            hangs: pod.faults.iter().filter(holds).map(|it| it.id).collect(),
            pod: Box::new(pod),
            time,
        }
    }

    /// Updates a pod's status with one event. `pod` is `None` before the pod is added, and after it
    /// is removed.
    pub fn apply(pod: &mut Option<Self>, detail: &Detail, time: SystemTime, elapsed: Duration) {
        if let Detail::Fleet(fleet) = detail
            && fleet.change() != v1::fleet_event::Change::Restored
        {
            *pod = fleet.pod.clone().map(|status| Self::new(*status, time));
        }
        if let Some(own) = pod {
            own.change(detail, time);
            own.time = time;
            own.pod.clock.get_or_insert_default().elapsed = Some(duration_to_proto(elapsed));
        }
    }

    /// The pod's status as of its last event.
    pub fn status(&self) -> &v1::Pod {
        &self.pod
    }

    /// The pod's status at `time`, which must be before its next event.
    pub fn status_at(&self, time: SystemTime) -> v1::Pod {
        let mut pod = (*self.pod).clone();
        if let Some(clock) = pod.clock.as_mut().filter(|clock| !clock.paused) {
            let passed = time.duration_since(self.time).unwrap_or_default();
            let passed = Duration::try_from_secs_f64(passed.as_secs_f64() * clock.speed);
            let reading = Duration::try_from(clock.elapsed.unwrap_or_default());
            let reading = reading
                .unwrap_or_default()
                .saturating_add(passed.unwrap_or_default());
            clock.elapsed = Some(duration_to_proto(reading));
        }
        let is_refusing = pod.faults.iter().any(|fault| {
            let is_constant = fault
                .trigger
                .as_ref()
                .is_none_or(|it| *it == Default::default());
            matches!(fault.effect, Some(Effect::Refuse(_)))
                && fault.link() == Link::Launcher
                && is_constant
        });
        let has_key = pod.provisioning.as_ref().is_some_and(|it| it.provisioned);
        let is_listening = pod.power() == Power::On && has_key && !is_refusing;
        if let Some(launcher) = &mut pod.launcher {
            launcher.listening = is_listening;
        }
        pod
    }

    fn change(&mut self, detail: &Detail, time: SystemTime) {
        let pod = &mut *self.pod;
        if let Detail::Power(_) | Detail::Game(_) | Detail::State(_) = detail {
            pod.state_time = Some(time.into());
            pod.missing_peers.clear();
            self.hangs.clear();
        }
        match detail {
            Detail::Power(event) => {
                pod.power = event.power;
                if let Some(provisioning) = &mut pod.provisioning
                    && !provisioning.provisioned
                {
                    provisioning.network = None;
                }
            }
            Detail::Game(event) => {
                pod.game_running = event.running;
                pod.state = v1::MissionState::Unspecified.into();
            }
            Detail::State(event) => pod.state = event.state,
            Detail::Settings(settings) => {
                if !settings.wait_for_peers() {
                    pod.missing_peers.clear();
                }
                pod.settings = Some((**settings).clone());
            }
            Detail::Connection(event) if event.link() == Link::Munga => {
                count_connection(&mut pod.munga_connection_count, event);
            }
            Detail::Egg(event) if event.change() != v1::egg_event::Change::Dropped => {
                pod.egg.clone_from(&event.summary);
            }
            Detail::Peers(event) => pod.missing_peers.clone_from(&event.missing),
            Detail::Provisioning(event) => {
                if let Some(own) = &mut pod.provisioning {
                    own.provisioned = event.step() == v1::provisioning_event::Step::Provisioned;
                    own.request_id.clone_from(&event.request_id);
                    own.network = event.network.as_deref().cloned();
                }
            }
            Detail::Fault(event) => change_faults(&mut pod.faults, &mut self.hangs, event),
            Detail::Clock(clock) => pod.clock = Some(*clock),
            Detail::Lease(event) => match event.change() {
                v1::lease_event::Change::Acquired => pod.lease_holder.clone_from(&event.holder),
                _ => pod.lease_holder.clear(),
            },
            Detail::LeftOut(gap) => {
                use EventKind::{Call, Frame, Notice, Output, Report};
                // A marker with a cause stands for input that an adapter lost. That input never
                // changed the pod, so the status is still exact.
                let is_flood = gap.cause.is_empty();
                if is_flood && !matches!(gap.kind(), Call | Frame | Notice | Output | Report) {
                    pod.warnings = vec![INEXACT.to_owned()];
                }
            }
            other => {
                let is_real = pod.settings.as_ref().is_some_and(|it| it.real_launch());
                if let Some(launcher) = &mut pod.launcher {
                    change_launcher(launcher, other, is_real);
                }
            }
        }
        pod.hung = !self.hangs.is_empty();
    }
}

fn count_connection(count: &mut u32, event: &v1::ConnectionEvent) {
    *count = count.saturating_add_signed(if event.open { 1 } else { -1 });
}

fn change_faults(faults: &mut Vec<v1::Fault>, hangs: &mut Vec<u32>, event: &v1::FaultEvent) {
    use v1::fault_event::Change;
    let Some(fault) = event.fault.as_deref() else {
        return;
    };
    hangs.retain(|id| *id != fault.id);
    match event.change() {
        Change::Removed => faults.retain(|it| it.id != fault.id),
        change => {
            upsert(faults, fault.clone(), |it| it.id == fault.id);
            let holds = change == Change::Fired && matches!(fault.effect, Some(Effect::Hang(_)));
            if holds && hangs.len() < MAX_LISTED {
                hangs.push(fault.id);
            }
        }
    }
}

fn change_launcher(launcher: &mut v1::Launcher, detail: &Detail, is_real: bool) {
    match detail {
        Detail::Fleet(_) => launcher.installs.clear(),
        Detail::Connection(event) if event.link() == Link::Launcher => {
            count_connection(&mut launcher.connection_count, event);
        }
        Detail::Volume(event) => launcher.volume = event.volume,
        Detail::Install(install) => {
            let installs = &mut launcher.installs;
            let is_over = |it: &v1::Install| it.phase() >= InstallPhase::Complete;
            if installs.iter().all(|it| it.job != install.job)
                && installs.iter().filter(|it| is_over(it)).count() >= FINISHED_INSTALLS_KEPT
            {
                // Only the oldest finished install is dropped, as in the live pod.
                installs.extract_if(.., |it| is_over(it)).next();
            }
            upsert(installs, install.clone(), |it| it.job == install.job);
        }
        Detail::App(event) => change_apps(launcher, event, is_real),
        _ => {}
    }
}

fn change_apps(launcher: &mut v1::Launcher, event: &v1::AppEvent, real: bool) {
    use v1::app_event::Change;
    let launch_key = event.launch_key.clone();
    let display_name = event.display_name.clone();
    let is_its_process = |it: &v1::RunningApp| it.process_id == event.process_id;
    match event.change() {
        Change::Registered => {
            let app = v1::App {
                launch_key,
                display_name,
                ..Default::default()
            };
            upsert(&mut launcher.apps, app, |it| {
                it.launch_key == event.launch_key
            });
        }
        Change::Unregistered => launcher.apps.retain(|it| it.launch_key != launch_key),
        Change::Launched => {
            let app = v1::RunningApp {
                launch_key,
                display_name,
                process_id: event.process_id,
                real,
            };
            upsert(&mut launcher.running_apps, app, is_its_process);
        }
        _ => launcher.running_apps.retain(|it| !is_its_process(it)),
    }
}

/// Replaces the item that `is_same` picks, or else appends.
fn upsert<T>(items: &mut Vec<T>, item: T, is_same: impl Fn(&T) -> bool) {
    match items.iter().position(is_same) {
        Some(index) => items[index] = item,
        None if items.len() < MAX_LISTED => items.push(item),
        None => {}
    }
}
