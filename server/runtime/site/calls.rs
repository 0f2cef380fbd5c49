//! Carries out a request to the launcher, wherever its bytes came from.

use std::future::ready;
use std::sync::Arc;

use futures_util::FutureExt;
use uuid::Uuid;

use super::install::Install;
use super::{CallError, check_connected, start_app, stored};
use crate::model::launcher::{Apps, LaunchKind, Launcher};
use crate::model::{ConnectionId, Context};
use crate::server::runtime::jobs::{wait_for_jobs, with_store};
use crate::server::runtime::{Instance, Wipe};
use crate::server::storage::store::Store;
use crate::wire::app::App;
use crate::wire::launcher::{Reply, Request};

type Result<T = ()> = std::result::Result<T, CallError>;

/// What the connection must do after it has sent the reply.
pub enum FollowUp {
    ReceivePackage(Box<Install>),
    ShutDown { restart: bool },
    Close,
}

/// A console's connection to a launcher.
#[derive(Clone)]
pub struct Session {
    pub instance: Arc<Instance>,
    pub id: ConnectionId,
}

impl Session {
    pub async fn handle(&self, request: Request) -> Result<(Reply, Option<FollowUp>)> {
        // These wait for the disk or for a process, which is no silence of the console.
        let may_be_slow = matches!(
            request,
            Request::InstallApp(_)
                | Request::UninstallApp(_)
                | Request::ClearStore
                | Request::LaunchApp(_)
                | Request::KillApp(..)
                | Request::KillAllOfType(_)
                | Request::KillAllApps
        );
        let result = self.carry_out(request, may_be_slow).await;
        if may_be_slow {
            // If the connection has closed, its call is forgotten already.
            let _ = self.update(|_, cx| cx.health.set_call_in_progress(self.id, false));
        }
        result
    }

    async fn carry_out(
        &self,
        request: Request,
        may_be_slow: bool,
    ) -> Result<(Reply, Option<FollowUp>)> {
        let method = request.method();
        let begun = self.update(|it, cx| {
            it.call_arrived(cx, method);
            cx.health.set_call_in_progress(self.id, may_be_slow);
            match method {
                Some(method) => it.begin_call(cx, method),
                None => Ok(()),
            }
        })?;
        begun?;
        let mut reply = Reply::Nothing;
        let mut follow_up = None;
        match request {
            Request::Ping(value) | Request::Fixed { result: value, .. } => {
                reply = Reply::Value(value)
            }
            Request::GetInstalledApps => reply = Reply::Apps(self.registered_apps()),
            Request::GetLaunchedApps => reply = Reply::Running(self.read(|it| it.apps.running())),
            Request::GetVolume => reply = Reply::Volume(self.read(Launcher::volume)),
            Request::GetInstallProgress(job) => {
                let progress = self.read(|it| it.installs.progress(job))?;
                reply = Reply::Progress(progress);
            }
            Request::SetVolume(volume) => self.update(|it, cx| it.set_volume(cx, volume))?,
            Request::InstallApp(app) => self.register(app).await?,
            Request::UninstallApp(key) => self.uninstall(key).await?,
            Request::LaunchApp(key) => {
                let process_id = self.launch(key).await?;
                reply = Reply::ProcessId(process_id);
            }
            Request::KillApp(key, id) => self.kill(Some(key), Some(id)).await?,
            Request::KillAllOfType(key) => self.kill(Some(key), None).await?,
            Request::KillAllApps => self.kill(None, None).await?,
            Request::BeginInstall => {
                let install = Install::begin(&self.instance, self.id)?;
                reply = Reply::Job(install.id);
                follow_up = Some(FollowUp::ReceivePackage(Box::new(install)));
            }
            Request::Shutdown { restart } => follow_up = Some(FollowUp::ShutDown { restart }),
            Request::ClearStore => {
                self.with_store(Self::clear_store).await?;
                wait_for_jobs(&self.instance).await;
                follow_up = Some(FollowUp::Close);
            }
        }
        Ok((reply, follow_up))
    }

    async fn register(&self, app: App) -> Result {
        let registered = self.with_store(move |this, store| {
            let mut apps = this.registered_apps();
            match apps.iter_mut().find(|old| old.launch_key == app.launch_key) {
                Some(old) => *old = app,
                None => apps.push(app),
            }
            Apps::check_fit(&this.instance.shared.config, &apps)?;
            stored::save_apps(&this.instance, store, apps)?;
            Ok(())
        });
        registered.await
    }

    async fn uninstall(&self, key: Uuid) -> Result {
        // Windows cannot remove a program that still runs.
        self.kill(Some(key), None).await?;
        let uninstalled = self.with_store(move |this, store| {
            let app = this.read(|it| it.apps.find(key).cloned())?;
            // The folder is removed first: if that fails, the app stays listed for another try.
            this.instance.games.remove_product(&app)?;
            let mut apps = this.registered_apps();
            apps.retain(|app| app.launch_key != key);
            stored::save_apps(&this.instance, store, apps)?;
            Ok(())
        });
        uninstalled.await
    }

    fn clear_store(&self, store: &Store) -> Result {
        stored::wipe(&self.instance, store, Wipe::STORE, None, Some(self.id))?;
        Ok(())
    }

    /// Launches a registered app, and returns its process id once it has started.
    async fn launch(&self, key: Uuid) -> Result<u32> {
        let started = self.instance.update(|it| -> Result<_> {
            check_connected(it.pod, self.id)?;
            let launched = it.pod.launcher.apps.launch(&mut it.pod.context, key)?;
            Ok(match launched {
                LaunchKind::Simulated(process_id) => ready(Ok(Ok(process_id))).left_future(),
                LaunchKind::Real(id, app) => start_app(it, id, app).right_future(),
            })
        });
        let started = started?;
        started.await.unwrap_or(Err(CallError::KilledAtStart))
    }

    /// Kills the apps with this key and process id, where `None` matches any. Returns once they are
    /// dead.
    async fn kill(&self, key: Option<Uuid>, process_id: Option<u32>) -> Result {
        let is_selected = |app_key, app_process_id| {
            key.is_none_or(|key| key == app_key)
                && (process_id.is_none() || process_id == app_process_id)
        };
        self.update(|it, cx| it.apps.kill(cx, is_selected))?;
        wait_for_jobs(&self.instance).await;
        Ok(())
    }

    fn registered_apps(&self) -> Vec<App> {
        self.read(|it| it.apps.registered().to_vec())
    }

    fn read<T>(&self, look: impl FnOnce(&Launcher) -> T) -> T {
        self.instance.read(|pod, _| look(&pod.launcher))
    }

    fn update<T>(&self, input: impl FnOnce(&mut Launcher, &mut Context) -> T) -> Result<T> {
        self.instance.update(|it| {
            check_connected(it.pod, self.id)?;
            Ok(input(&mut it.pod.launcher, &mut it.pod.context))
        })
    }

    async fn with_store(
        &self,
        work: impl FnOnce(&Self, &Store) -> Result + Send + 'static,
    ) -> Result {
        let this = self.clone();
        let done = with_store(&self.instance, move |instance, store| {
            instance.read(|pod, _| check_connected(pod, this.id))?;
            work(&this, store)
        });
        done.await
    }
}
