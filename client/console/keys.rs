//! The session keys that this console has given to pods: a private file for each launcher.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::path::PathBuf;

use super::{Error, Result};
use crate::api::client::{Client, PodNumber};
use crate::api::local::{self, LocalServer};
use crate::api::v1::PodSelector;
use crate::util::whole_file::write_private;
use crate::wire::app::SessionKey;

/// The keys of a test's pods on a site's addresses lie in that test's temporary data folder, so that
/// they never replace the keys of the site's own pods.
fn folder(launcher: SocketAddr) -> io::Result<PathBuf> {
    let has_pod = |server: &LocalServer| {
        let mut addresses = server.borrowed_addresses.iter();
        addresses.any(|address| *address == launcher.ip())
    };
    let parent = match LocalServer::running().into_iter().flatten().find(has_pod) {
        Some(server) => server.data_dir.into(),
        None => local::home()?,
    };
    Ok(parent.join("console"))
}

fn path(launcher: SocketAddr) -> io::Result<PathBuf> {
    let name = format!("{}-{}.key", launcher.ip(), launcher.port());
    Ok(folder(launcher)?.join(name.replace(':', "_")))
}

pub fn save(launcher: SocketAddr, key: &SessionKey) -> Result {
    let write = || {
        std::fs::create_dir_all(folder(launcher)?)?;
        write_private(&path(launcher)?, &key.to_key_file())
    };
    write().map_err(|error| key_file_error("store", launcher, error))
}

/// Returns the key that was given, or else the saved one.
pub fn load(launcher: SocketAddr, given: Option<&SessionKey>) -> Result<Option<SessionKey>> {
    if given.is_some() {
        return Ok(given.cloned());
    }
    match path(launcher).and_then(std::fs::read) {
        Ok(bytes) => SessionKey::from_key_file(&bytes)
            .map(Some)
            .map_err(|error| key_file_error("use", launcher, error)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(key_file_error("read", launcher, error)),
    }
}

/// Saves one key for each of these pods of a server.
pub async fn save_for_pods(server: &Client, pods: &[PodNumber], key: &SessionKey) -> Result {
    // An empty selector would mean every pod.
    if pods.is_empty() {
        return Ok(());
    }
    let selector = PodSelector::from_iter(pods.iter().copied());
    for pod in server.list_pods(&selector).await?.pods {
        let port = pod.ports.unwrap_or_default().launcher as u16;
        save((server.pod_ip(&pod).await?, port).into(), key)?;
    }
    Ok(())
}

pub fn remove(launcher: SocketAddr) -> Result {
    match path(launcher).and_then(std::fs::remove_file) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(key_file_error("remove", launcher, error))
        }
        _ => Ok(()),
    }
}

fn key_file_error(action: &'static str, launcher: SocketAddr, error: impl ToString) -> Error {
    let path = path(launcher).unwrap_or_default();
    Error::KeyFile(action, path, error.to_string())
}
