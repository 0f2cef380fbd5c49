//! The file that tells a test suite where the server and its pods are.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::replaceable;
use crate::api::local::LocalServer;
use crate::api::v1::Ports;
use crate::server::runtime::Instance;
use crate::util::whole_file;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ready {
    pub listen: SocketAddr,
    pub url: String,
    pub process_id: u32,
    pub data_dir: String,
    pub token_file: Option<String>,
    pub seed: u32,
    pub pods: Vec<ReadyPod>,
}

#[derive(Serialize)]
pub struct ReadyPod {
    number: u32,
    address: Ipv4Addr,
    ports: Ports,
}

impl ReadyPod {
    pub fn of(instance: &Instance) -> Self {
        Self {
            number: instance.number(),
            address: instance.spec.address,
            ports: instance.spec.ports_to_proto(),
        }
    }
}

impl Ready {
    /// Writes the file and renames it into place, so that a reader sees all of it or nothing.
    pub fn write(&self, path: &Path) -> anyhow::Result<ReadyFile> {
        // The check is repeated, because another program may have made the file during the start.
        check_replaceable(path)?;
        let text = serde_json::to_string(self)? + "\n";
        whole_file::write(path, text.as_bytes())?;
        Ok(ReadyFile {
            path: path.to_owned(),
            written_by: ServerIdentity {
                listen: self.listen,
                process_id: self.process_id,
                url: self.url.clone(),
            },
        })
    }
}

/// Removes the file when it is dropped, unless something else has written it since.
pub struct ReadyFile {
    path: PathBuf,
    written_by: ServerIdentity,
}

impl Drop for ReadyFile {
    fn drop(&mut self) {
        if ServerIdentity::of(&self.path).is_some_and(|written_by| written_by == self.written_by) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

pub fn check_replaceable(path: &Path) -> anyhow::Result<()> {
    let is_ready_file = |text: &str| serde_json::from_str::<ServerIdentity>(text).is_ok();
    replaceable::check("--ready-file", path, is_ready_file)
}

/// Removes a ready file that a killed server left, which would send a suite to a dead port. A file
/// that cannot be removed cannot be replaced either, and that is reported later.
pub fn remove_if_stale(path: &Path) {
    let is_in_use = ServerIdentity::of(path).is_some_and(|written_by| written_by.is_running());
    if !is_in_use && check_replaceable(path).is_ok() {
        let _ = fs::remove_file(path);
    }
}

/// The server that wrote a ready file, as the file identifies it.
#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
struct ServerIdentity {
    listen: SocketAddr,
    process_id: u32,
    url: String,
}

impl ServerIdentity {
    fn of(path: &Path) -> Option<Self> {
        // Reading a pipe or a device might never end.
        if !path.is_file() {
            return None;
        }
        let bytes = fs::read(path).ok()?;
        serde_json::from_slice(&bytes).ok()
    }

    fn is_running(&self) -> bool {
        let mut servers = LocalServer::running().into_iter().flatten();
        servers.any(|server| (server.listen, server.process_id) == (self.listen, self.process_id))
    }
}
