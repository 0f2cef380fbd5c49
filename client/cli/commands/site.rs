//! `apps` and `provision`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::pod_words::processes;
use super::{control, status};
use crate::api::client::PodNumber;
use crate::api::v1::{self, provision_request::Source};
use crate::client::cli::args::values::KeyParser;
use crate::client::cli::selection::{Selection, to_targets};
use crate::client::cli::{Context, Failure, Outcome, output};
use crate::util::files;
use crate::wire::app::SessionKey;

pub async fn apps(context: &Context, pods: &Selection) -> Outcome {
    let responses = status::list(context, pods).await?;
    responses.print(context, |responses| {
        let mut rows = Vec::new();
        for (server, pod) in responses.pods() {
            let Some(launcher) = &pod.launcher else {
                continue;
            };
            rows.extend(launcher.apps.iter().map(|app| {
                let cells = [
                    server.pods_name(&[PodNumber(pod.number)]),
                    app.display_name.clone(),
                    app.launch_key.clone(),
                    processes(launcher, app),
                    (if app.auto_restart { "yes" } else { "" }).to_owned(),
                    format!("{} {}", app.exe_file, app.arguments),
                ];
                (output::PLAIN, cells)
            }));
        }
        if rows.is_empty() && responses.failures.is_empty() {
            context
                .printer
                .note("No app is registered. `vpodctl console install` installs one.");
        }
        let header = ["POD", "APP", "KEY", "RUNNING", "RESTARTS", "COMMAND"];
        context.printer.table(header, rows);
    })
}

#[derive(Clone, clap::Args)]
pub struct Provision {
    /// The session key, as 64 hex digits [default: a random one]
    #[arg(long, value_name = "HEX", value_parser = KeyParser)]
    key: Option<SessionKey>,
    /// Take the key and the apps from the original vPOD's folder, which is only read
    #[arg(long, value_name = "DIR", conflicts_with = "key")]
    import: Option<PathBuf>,
    #[command(flatten)]
    pods: Selection,
}

impl Provision {
    /// The pods that the command is for.
    pub fn selection_mut(&mut self) -> Option<&mut Selection> {
        Some(&mut self.pods)
    }

    pub async fn run(self, context: &Context) -> Outcome {
        let (source, key) = match &self.import {
            Some(folder) => {
                let files = read_store(context, folder)?;
                let key = SessionKey::from_key_file(&files.key_store).map_err(|error| {
                    Failure::failed(format!("cannot import {}: {error}", folder.display()))
                })?;
                (Source::Files(files), key)
            }
            None => {
                let key = self.key.unwrap_or_else(SessionKey::random);
                (Source::Key(key.0.to_vec()), key)
            }
        };
        let targets = to_targets(context, &self.pods.or_lone(context)?)?;
        control::report(context, &targets, targets.provision(source, &key).await)
    }
}

fn read_store(context: &Context, folder: &Path) -> Outcome<v1::StoredFiles> {
    let unreadable = |name: &str, error| {
        Failure::failed(format!(
            "cannot import {}: {error}; name the folder of a vPOD that has been provisioned",
            folder.join(name).display()
        ))
    };
    let read = |name| files::read(&folder.join(name), files::MAX_MIB);
    let key = "TeslaKeyStore.key";
    let apps = "LaunchApps.json";
    let store = v1::StoredFiles {
        key_store: read(key).map_err(|error| unreadable(key, error))?,
        launch_apps: match read(apps) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            found => found.map_err(|error| unreadable(apps, error))?,
        },
    };
    context
        .printer
        .warn_of_encoding(&folder.join(apps), &store.launch_apps);
    Ok(store)
}
