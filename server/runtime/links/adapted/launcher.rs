//! An adapter's requests on the launcher's link.

use serde_json::Value;

use super::bytes::Forwarder;
use super::messages::{bad_line, parse_guid, wrong_session_error};
use super::session::{Session, SessionKind};
use crate::api::adapter::v1::from_adapter::Message as Line;
use crate::api::adapter::v1::{self as contract, Call, Start, start::Kind};
use crate::api::{json, v1};
use crate::server::runtime::Instance;
use crate::server::runtime::links::LinkError;
use crate::server::runtime::links::launcher::{clip_for_event, record_call};
use crate::server::runtime::site::CallError;
use crate::server::runtime::site::calls::{self, FollowUp};
use crate::wire::app::App;
use crate::wire::launcher::{Method, Reply, Request};

pub(super) fn build_session_start(instance: &Instance) -> Result<(SessionKind, Start), LinkError> {
    let key = instance.read(|pod, _| pod.provisioning.session_key().cloned());
    let key = key.ok_or(LinkError::NoKey)?;
    let start = Start {
        session_key: key.0.to_vec(),
        ..Start::of(Kind::Launcher, instance)
    };
    Ok((SessionKind::Launcher, start))
}

impl Session<'_> {
    pub(super) async fn handle_launcher(
        &mut self,
        forwarder: &Forwarder<'_>,
        request: Line,
    ) -> Result<contract::Result, LinkError> {
        let session = calls::Session {
            instance: self.instance.clone(),
            id: forwarder.console.id,
        };
        match request {
            Line::Call(call) => self.call(forwarder, &session, call).await,
            Line::PackagePart(part) => {
                self.installs
                    .receive_part(self.instance, &mut self.channel, forwarder, part)
                    .await?;
                Ok(Default::default())
            }
            Line::Unexpected(input) => {
                let event = v1::CallEvent {
                    connection: session.id,
                    request: clip_for_event(input.cause.as_bytes()),
                    unexpected: true,
                    ..Default::default()
                };
                record_call(&session, event, false);
                Ok(Default::default())
            }
            _ => Err(wrong_session_error()),
        }
    }

    async fn call(
        &mut self,
        forwarder: &Forwarder<'_>,
        session: &calls::Session,
        call: Call,
    ) -> Result<contract::Result, LinkError> {
        let method: Method = call.method.parse().map_err(bad_line)?;
        if self.follow_up.is_some() {
            return Ok(contract::Result::error(CallError::Disconnected));
        }
        let mut event = v1::CallEvent {
            connection: session.id,
            method: method.name().to_owned(),
            request: clip_for_event(json::to_short_string(&call).as_bytes()),
            ..Default::default()
        };
        let job = call.job.clone();
        let request = request_of(method, call);
        event.unexpected = request.is_err();
        let handled = match request {
            Ok(request) => session.handle(request).await.map_err(|it| it.to_string()),
            Err(cause) => Err(cause),
        };
        let result = handled.map_or_else(contract::Result::error, |(reply, follow_up)| {
            match follow_up {
                Some(FollowUp::ReceivePackage(install)) => {
                    self.installs.begin(self.instance.number(), *install);
                }
                Some(final_action) => {
                    self.follow_up = Some(final_action);
                    forwarder.closing.cancel();
                }
                None => {}
            }
            contract::Result {
                reply: Some(reply_of(reply, job)),
                ..Default::default()
            }
        });
        let is_poll = method.is_poll() && !event.unexpected;
        event.error = clip_for_event(result.error.as_bytes());
        event.reply = clip_for_event(json::to_short_string(&result).as_bytes());
        record_call(session, event, is_poll);
        Ok(result)
    }
}

fn request_of(method: Method, call: Call) -> Result<Request, String> {
    let key = || parse_guid("launchKey", &call.launch_key);
    Ok(match method {
        Method::Ping => Request::Ping(Value::Null),
        Method::GetInstalledApps => Request::GetInstalledApps,
        Method::GetLaunchedApps => Request::GetLaunchedApps,
        Method::InstallApp => Request::InstallApp(app_of(call.app.unwrap_or_default())?),
        Method::UninstallApp => Request::UninstallApp(key()?),
        Method::LaunchApp => Request::LaunchApp(key()?),
        Method::KillApp => Request::KillApp(key()?, call.process_id),
        Method::KillAllOfType => Request::KillAllOfType(key()?),
        Method::KillAllApps => Request::KillAllApps,
        Method::GetVolume => Request::GetVolume,
        Method::SetVolume => Request::SetVolume(call.volume),
        Method::Shutdown => Request::Shutdown {
            restart: call.restart,
        },
        Method::ClearStore => Request::ClearStore,
        Method::BeginInstall => Request::BeginInstall,
        Method::GetInstallProgress => Request::GetInstallProgress(parse_guid("job", &call.job)?),
    })
}

fn app_of(app: v1::App) -> Result<App, String> {
    let launch_key = parse_guid("app.launchKey", &app.launch_key)?;
    Ok(App {
        launch_key,
        display_name: app.display_name,
        exe_file: app.exe_file,
        working_directory: app.working_directory,
        arguments: app.arguments,
        auto_restart: app.auto_restart,
    })
}

/// Converts a reply for the adapter. `job` is the install job that the call named, or is empty.
fn reply_of(reply: Reply, job: String) -> contract::Reply {
    let mut out = contract::Reply::default();
    match reply {
        Reply::Nothing | Reply::Value(_) => {}
        Reply::Apps(apps) => out.apps = apps.iter().map(v1::App::from).collect(),
        Reply::Running(running) => {
            let apps = running.iter().map(|app| v1::RunningApp {
                launch_key: app.launch_key.to_string(),
                process_id: app.process_id,
                ..Default::default()
            });
            out.running_apps = apps.collect();
        }
        Reply::ProcessId(id) => out.process_id = id,
        Reply::Volume(volume) => out.volume = volume,
        Reply::Job(job) => {
            out.install = Some(v1::Install {
                job: job.to_string(),
                phase: v1::InstallPhase::Receiving.into(),
                ..Default::default()
            });
        }
        Reply::Progress(progress) => out.install = Some(v1::Install::of(job, &progress)),
    }
    out
}
