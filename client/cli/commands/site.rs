//! `apps`, `provision` and `reprovision`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::pod_words::processes;
use super::status;
use crate::api::v1::{self, provision_request::Source};
use crate::client::cli::args::values::KeyParser;
use crate::client::cli::selection::{Selection, command};
use crate::client::cli::{Context, Failure, Outcome, Server, output};
use crate::client::console::keys;
use crate::util::files;
use crate::wire::app::SessionKey;

pub async fn apps(context: &Context, pods: &Selection) -> Outcome {
    let replies = status::list(&pods.or_all(context)?).await;
    replies.print(context, |replies| {
        let mut rows = Vec::new();
        for (server, pod) in replies.pods() {
            let Some(launcher) = &pod.launcher else {
                continue;
            };
            rows.extend(launcher.apps.iter().map(|app| {
                let cells = [
                    server.pods_name(&[pod.number]),
                    app.display_name.clone(),
                    app.launch_key.clone(),
                    processes(launcher, app),
                    (if app.auto_restart { "yes" } else { "" }).to_owned(),
                    format!("{} {}", app.exe_file, app.arguments),
                ];
                (output::PLAIN, cells)
            }));
        }
        if rows.is_empty() && replies.failures.is_empty() {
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
        let mut replies = command!(
            &self.pods.or_lone(context)?,
            site.provision,
            ProvisionRequest {
                source: Some(source.clone())
            }
        );
        for (server, answer) in &replies.answers {
            let saved = save_console_key(server, answer, &key).await;
            replies.failures.extend(saved.err());
        }
        replies.report(context, "provisioned", "already has this key")
    }
}

/// Saves the key where `vpodctl console` looks for it.
async fn save_console_key(
    server: &Server,
    answer: &v1::ProvisionResponse,
    key: &SessionKey,
) -> Outcome {
    let done = answer.results.iter().filter(|pod| pod.error.is_none());
    let numbers: Vec<u32> = done.map(|result| result.pod).collect();
    if numbers.is_empty() {
        return Ok(());
    }
    for pod in server.list_pods(&v1::PodSelector::of(numbers)).await?.pods {
        let port = pod.ports.unwrap_or_default().launcher as u16;
        keys::save((server.pod_ip(&pod).await?, port).into(), key)?;
    }
    Ok(())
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

pub async fn reprovision(context: &Context, pods: &Selection) -> Outcome {
    let targets = pods.or_lone(context)?;
    let replies = command!(&targets, site.reprovision, ReprovisionRequest {});
    replies.report(context, "key and apps dropped", "had no key and no apps")
}
