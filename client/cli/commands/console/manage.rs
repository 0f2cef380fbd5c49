//! The commands that are one or two calls to a pod's launcher.

use std::time::Duration;

use serde_json::json;

use super::report::PodOutput;
use crate::client::cli::args::values::KeyParser;
use crate::client::console;
use crate::client::console::launcher::LauncherConnection;
use crate::client::console::{Error, Pod, keys};
use crate::wire::app::SessionKey;
use crate::wire::launcher::{Reply, Request};

#[derive(Clone, clap::Args)]
pub struct KeyFlag {
    /// The pod's session key, as 64 hex digits [default: the one that this console gave it]
    #[arg(long, value_name = "HEX", value_parser = KeyParser)]
    pub key: Option<SessionKey>,
}

#[derive(Clone, clap::Subcommand)]
#[command(defer = true)]
pub enum Manage {
    /// Remove an app and its folder
    #[command(after_help = examples!["console uninstall --all \"Red Planet\""])]
    Uninstall {
        /// Its name or launch key
        app: String,
        #[command(flatten)]
        key: KeyFlag,
    },
    /// Start an app
    #[command(after_help = examples!["console launch --all \"Red Planet\""])]
    Launch {
        /// Its name or launch key [default: the only app]
        app: Option<String>,
        #[command(flatten)]
        key: KeyFlag,
    },
    /// End an app's processes
    #[command(after_help = examples!["console kill --pod 3 \"Red Planet\""])]
    Kill {
        /// Its name or launch key [default: every app]
        app: Option<String>,
        /// Only this process of it
        #[arg(long = "process-id", value_name = "ID", requires = "app")]
        process: Option<u32>,
        #[command(flatten)]
        key: KeyFlag,
    },
    /// Read or set the volume
    #[command(after_help = examples!["console volume --all 0.5"])]
    Volume {
        /// From 0 to 1
        #[arg(value_parser = volume)]
        level: Option<f64>,
        #[command(flatten)]
        key: KeyFlag,
    },
    /// Restart the machine, and return once it is dark
    #[command(after_help = examples!["console restart --pod 3"])]
    Restart(KeyFlag),
    /// Shut the machine down
    #[command(after_help = examples!["console shutdown --pod 3"])]
    Shutdown(KeyFlag),
    /// Wipe the pod's key and apps, and forget the key here too
    #[command(after_help = examples!["console reconfigure --pod 3 && vpodctl console configure --pod 3"])]
    Reconfigure(KeyFlag),
}

fn volume(text: &str) -> Result<f64, &'static str> {
    let level = text.parse().ok().filter(|it| (0.0..=1.0).contains(it));
    level.ok_or("a volume is a number from 0 to 1")
}

impl Manage {
    /// Whether the command drops a pod's key, apps or games.
    pub fn destroys_stored_data(&self) -> bool {
        match self {
            Self::Uninstall { .. } | Self::Reconfigure(_) => true,
            Self::Launch { .. }
            | Self::Kill { .. }
            | Self::Volume { .. }
            | Self::Restart(_)
            | Self::Shutdown(_) => false,
        }
    }

    pub async fn run(&self, pod: &Pod, timeout: Duration) -> console::Result<PodOutput> {
        let (Self::Uninstall { key, .. }
        | Self::Launch { key, .. }
        | Self::Kill { key, .. }
        | Self::Volume { key, .. }
        | Self::Restart(key)
        | Self::Shutdown(key)
        | Self::Reconfigure(key)) = self;
        let mut launcher = LauncherConnection::open(pod, key.key.as_ref(), timeout).await?;
        Ok(match self {
            Self::Uninstall { app, .. } => {
                let app = launcher.find_app(Some(app)).await?;
                launcher.call(Request::UninstallApp(app.launch_key)).await?;
                format!("uninstalled {}", app.display_name).into()
            }
            Self::Launch { app, .. } => {
                let app = launcher.find_app(app.as_deref()).await?;
                match launcher.call(Request::LaunchApp(app.launch_key)).await? {
                    Reply::ProcessId(id) => PodOutput(
                        format!("launched {} as process {id}", app.display_name),
                        json!({ "launchKey": app.launch_key.to_string(), "processId": id }),
                    ),
                    other => return Err(Error::WrongReply(other)),
                }
            }
            Self::Kill { app: None, .. } => {
                launcher.call(Request::KillAllApps).await?;
                "killed every app".into()
            }
            Self::Kill { app, process, .. } => {
                let app = launcher.find_app(app.as_deref()).await?;
                let every = Request::KillAllOfType(app.launch_key);
                let request = process.map_or(every, |id| Request::KillApp(app.launch_key, id));
                launcher.call(request).await?;
                format!("killed {}", app.display_name).into()
            }
            Self::Volume { level, .. } => {
                if let Some(level) = level {
                    launcher.call(Request::SetVolume(*level)).await?;
                }
                match launcher.call(Request::GetVolume).await? {
                    Reply::Volume(level) => {
                        PodOutput(format!("volume {level}"), json!({ "volume": level }))
                    }
                    other => return Err(Error::WrongReply(other)),
                }
            }
            Self::Restart(_) | Self::Shutdown(_) => {
                let restart = matches!(self, Self::Restart(_));
                launcher
                    .call_and_await_hang_up(Request::Shutdown { restart })
                    .await?;
                PodOutput::from(if restart { "restarting" } else { "shut down" })
            }
            Self::Reconfigure(_) => {
                launcher.call_and_await_hang_up(Request::ClearStore).await?;
                keys::remove(pod.launcher)?;
                "wiped, and waiting to be configured".into()
            }
        })
    }
}
