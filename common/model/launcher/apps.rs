//! Registered apps, and their processes.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::sync::Arc;

use uuid::Uuid;

use super::LauncherError;
use crate::api::v1::{self, app_event::Change, event::Detail};
use crate::model::timers::Timer;
use crate::model::{AppChange, AppList, Config, Context, Effect, Limits};
use crate::util::text::clip;
use crate::wire::app::{App, RunningApp, list_bytes};

const LOGGED_NAME: usize = 200;
const FIRST_SIMULATED_ID: u32 = 1000;

/// Identifies one launch of an app. An id is never reused.
pub type LaunchId = u64;

pub enum LaunchKind {
    Simulated(u32),
    /// The caller must start a real process, and then call `started` or `failed_to_start`.
    Real(LaunchId, App),
}

struct Launch {
    id: LaunchId,
    key: Uuid,
    name: String,
    real: bool,
    /// `None` while a real process is starting.
    process_id: Option<u32>,
}

impl Launch {
    fn status(&self) -> Option<v1::RunningApp> {
        let process_id = self.process_id?;
        Some(v1::RunningApp {
            launch_key: self.key.to_string(),
            display_name: self.name.clone(),
            process_id,
            real: self.real,
        })
    }

    fn event(&self, change: Change) -> v1::AppEvent {
        v1::AppEvent {
            process_id: self.process_id.unwrap_or_default(),
            ..app_event(change, self.key, &self.name)
        }
    }
}

pub struct Apps {
    registered: Arc<[App]>,
    launches: Vec<Launch>,
    last_launch: LaunchId,
    last_simulated_id: u32,
}

impl Apps {
    pub(super) fn new(registered: Vec<App>) -> Self {
        Self {
            registered: registered.into(),
            launches: Vec::new(),
            last_launch: 0,
            last_simulated_id: FIRST_SIMULATED_ID,
        }
    }

    pub(super) fn restart_process_ids(&mut self) {
        self.last_simulated_id = FIRST_SIMULATED_ID;
    }

    pub(super) fn running_status(&self) -> Vec<v1::RunningApp> {
        self.launches.iter().filter_map(Launch::status).collect()
    }

    /// The keys and names on a list, in lower case.
    fn names(&self, list: AppList) -> HashSet<String> {
        let key_and_name =
            |key: Uuid, name: &str| [key.to_string(), clipped_name(name).to_lowercase()];
        match list {
            AppList::Registered => self
                .registered
                .iter()
                .flat_map(|app| key_and_name(app.launch_key, &app.display_name))
                .collect(),
            AppList::Running => self
                .launches
                .iter()
                .filter(|each| each.process_id.is_some())
                .flat_map(|each| key_and_name(each.key, &each.name))
                .collect(),
        }
    }

    fn take_launch(&mut self, id: LaunchId) -> Option<Launch> {
        let index = self.launches.iter().position(|each| each.id == id)?;
        Some(self.launches.remove(index))
    }

    pub fn registered(&self) -> &Arc<[App]> {
        &self.registered
    }

    /// Whether the list has an app with this launch key or display name, which must be in lower
    /// case.
    pub fn lists(&self, list: AppList, name: &str) -> bool {
        self.names(list).contains(name)
    }

    pub fn find(&self, key: Uuid) -> Result<&App, LauncherError> {
        let app = self.registered.iter().find(|app| app.launch_key == key);
        app.ok_or(LauncherError::UnknownApp(key))
    }

    pub fn running(&self) -> Vec<RunningApp> {
        let running = self.launches.iter().filter_map(|launch| {
            let process_id = launch.process_id?;
            Some(RunningApp {
                launch_key: launch.key,
                process_id,
            })
        });
        running.collect()
    }

    pub fn check_fit(config: &Config, apps: &[App]) -> Result<(), LauncherError> {
        let limit = config.limits.app_list;
        if list_bytes(apps) > Limits::length(limit) {
            return Err(LauncherError::AppListFull(limit));
        }
        Ok(())
    }

    /// Replaces the registered apps with a list that the caller has stored, and kills any app that
    /// is not on it. Returns whether the list changed.
    pub fn replace(&mut self, cx: &mut Context, apps: Vec<App>) -> bool {
        let kept: HashSet<Uuid> = apps.iter().map(|app| app.launch_key).collect();
        self.kill(cx, |key, _| !kept.contains(&key));
        self.change(cx, AppList::Registered, |this| {
            let before = std::mem::replace(&mut this.registered, apps.into());
            let by_key: HashMap<_, _> = before.iter().map(|app| (app.launch_key, app)).collect();
            let event = |change, app: &App| app_event(change, app.launch_key, &app.display_name);
            let dropped = before.iter().filter(|app| !kept.contains(&app.launch_key));
            let added = this
                .registered
                .iter()
                .filter(|app| by_key.get(&app.launch_key) != Some(app));
            dropped
                .map(|app| event(Change::Unregistered, app))
                .chain(added.map(|app| event(Change::Registered, app)))
                .collect()
        })
    }

    pub fn launch(&mut self, cx: &mut Context, key: Uuid) -> Result<LaunchKind, LauncherError> {
        let app = self.find(key)?.clone();
        let limit = cx.config.limits.running_apps;
        if self.launches.len() >= limit {
            return Err(LauncherError::TooManyProcesses(limit));
        }
        self.last_launch += 1;
        let id = self.last_launch;
        let real = cx.settings.real_launch;
        self.launches.push(Launch {
            id,
            key,
            name: clipped_name(&app.display_name),
            real,
            process_id: None,
        });
        if real {
            return Ok(LaunchKind::Real(id, app));
        }
        // Windows' process ids are multiples of four.
        let process_id = self.last_simulated_id.wrapping_add(4);
        self.last_simulated_id = process_id;
        self.started(cx, id, process_id);
        Ok(LaunchKind::Simulated(process_id))
    }

    /// Records that the process has started. Returns false if the launch was killed meanwhile.
    pub fn started(&mut self, cx: &mut Context, id: LaunchId, process_id: u32) -> bool {
        self.change(cx, AppList::Running, |this| {
            let launches = this.launches.iter_mut();
            let started = launches.filter(|each| each.id == id).map(|launch| {
                launch.process_id = Some(process_id);
                launch.event(Change::Launched)
            });
            started.collect()
        })
    }

    pub fn failed_to_start(&mut self, cx: &mut Context, id: LaunchId, cause: impl Display) {
        if let Some(launch) = self.take_launch(id) {
            cx.warn(format!("{} did not start: {cause}", launch.name));
        }
    }

    pub fn exited(&mut self, cx: &mut Context, id: LaunchId, exit_code: Option<i32>) {
        let mut exited = None;
        self.change(cx, AppList::Running, |this| {
            exited = this.take_launch(id);
            let events = exited.iter().map(|launch| v1::AppEvent {
                exit_code,
                ..launch.event(Change::Exited)
            });
            events.collect()
        });
        if let Some(launch) = exited.filter(|launch| self.restarts(cx, launch.key)) {
            let timer = Timer::AppRestart(launch.key, launch.process_id.unwrap_or_default());
            cx.start_timer(timer, cx.settings.timings.app_restart);
        }
    }

    /// Kills the launches that `which` picks by key and process id, and their pending restarts.
    pub fn kill(&mut self, cx: &mut Context, which: impl Fn(Uuid, Option<u32>) -> bool) {
        cx.timers
            .cancel(|timer| matches!(timer, Timer::AppRestart(key, id) if which(key, Some(id))));
        let mut killed = Vec::new();
        self.change(cx, AppList::Running, |this| {
            let launches = &mut this.launches;
            killed.extend(launches.extract_if(.., |each| which(each.key, each.process_id)));
            let started = killed.iter().filter(|launch| launch.process_id.is_some());
            started.map(|launch| launch.event(Change::Killed)).collect()
        });
        for launch in killed.iter().filter(|launch| launch.real) {
            cx.effect(Effect::Kill(launch.id));
        }
    }

    pub(in crate::model) fn restart(&mut self, cx: &mut Context, key: Uuid) {
        if !self.restarts(cx, key) {
            return;
        }
        match self.launch(cx, key) {
            Ok(LaunchKind::Real(id, app)) => cx.effect(Effect::Launch(id, app)),
            Ok(LaunchKind::Simulated(_)) => {}
            Err(cause) => cx.warn(format!("an app was not restarted: {cause}")),
        }
    }

    fn restarts(&self, cx: &Context, key: Uuid) -> bool {
        let allowed = cx.settings.auto_restart && cx.settings.real_launch;
        allowed && self.find(key).is_ok_and(|app| app.auto_restart)
    }

    /// Emits the events that `change` returns, and says whether there were any.
    fn change(
        &mut self,
        cx: &mut Context,
        list: AppList,
        change: impl FnOnce(&mut Self) -> Vec<v1::AppEvent>,
    ) -> bool {
        let before = self.names(list);
        let first = cx.events.len();
        for event in change(self) {
            cx.emit(Detail::App(event));
        }
        let Some(event) = cx.events.get_mut(first) else {
            return false;
        };
        let after = self.names(list);
        let changes = after.symmetric_difference(&before).map(|name| AppChange {
            list,
            name: name.clone(),
            listed: after.contains(name),
        });
        event.app_changes = changes.collect();
        true
    }
}

fn clipped_name(name: &str) -> String {
    clip(name, LOGGED_NAME).into_owned()
}

fn app_event(change: Change, key: Uuid, name: &str) -> v1::AppEvent {
    v1::AppEvent {
        change: change.into(),
        launch_key: key.to_string(),
        display_name: clipped_name(name),
        ..Default::default()
    }
}
