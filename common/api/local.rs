//! How `vpodctl` finds the servers that this user runs on this machine.
//!
//! Each server writes a private record, and holds a lock on a file beside it. The OS releases the
//! lock however the server ends, so a stale record is never mistaken for a running server.

use std::fs::{self, File, TryLockError};
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::util::whole_file;

/// vPOD's folder in the user's local data folder, unless `VPOD_HOME` names another.
pub fn home() -> io::Result<PathBuf> {
    if let Some(folder) = std::env::var_os("VPOD_HOME").filter(|name| !name.is_empty()) {
        return std::path::absolute(folder);
    }
    directories::BaseDirs::new()
        .map(|folders| folders.data_local_dir().join("vPOD"))
        .ok_or_else(|| io::Error::other("this user has no home folder; set VPOD_HOME"))
}

/// The address of the display of a server whose API is at `listen`.
pub fn display_url(listen: SocketAddr, has_tls: bool) -> String {
    let scheme = if has_tls { "https" } else { "http" };
    format!("{scheme}://{listen}/")
}

/// What a client needs to reach one local server.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LocalServer {
    /// An address of the API that works from this machine.
    pub listen: SocketAddr,
    pub process_id: u32,
    /// Whether the server belongs to a test suite. A client that names no server skips such a
    /// server.
    pub ephemeral: bool,
    pub token: Option<String>,
    /// The server's certificate file, if it speaks TLS.
    pub tls_cert: Option<PathBuf>,
    /// The server's data folder. It is empty if the server's release does not record it.
    #[serde(default)]
    pub data_dir: String,
    /// A test's pods have these addresses for now. At other times the user's own pods may have them.
    #[serde(default)]
    pub borrowed_addresses: Vec<Ipv4Addr>,
}

/// Keeps a server listed until it is dropped.
pub struct Registration {
    record: PathBuf,
    _lock: File,
}

impl LocalServer {
    pub fn url(&self) -> String {
        display_url(self.listen, self.tls_cert.is_some())
    }

    /// Lists this server under `name`, which no other server has.
    pub fn register(&self, name: &str) -> io::Result<Registration> {
        let folder = home()?.join("servers");
        fs::create_dir_all(&folder)?;
        // This deletes the records of killed servers, which may hold a token.
        let _ = Self::running();
        let record = folder.join(name).with_extension("json");
        let lock = File::create(record.with_extension("lock"))?;
        lock.lock()?;
        let json = serde_json::to_vec(self)?;
        whole_file::write_private(&record, &json)?;
        Ok(Registration {
            record,
            _lock: lock,
        })
    }

    /// The running servers, sorted by address. Deletes the records of dead ones.
    pub fn running() -> io::Result<Vec<Self>> {
        let entries = match fs::read_dir(home()?.join("servers")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut servers: Vec<Self> = entries
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| path.extension().is_some_and(|end| end == "json"))
            .filter_map(|record| Self::read_if_running(&record))
            .collect();
        servers.sort_by_key(|server| server.listen);
        Ok(servers)
    }

    fn read_if_running(record: &Path) -> Option<Self> {
        let lock = File::open(record.with_extension("lock")).ok()?;
        // A file that does not parse as a record is never deleted, since `VPOD_HOME` can name any
        // folder.
        let json = fs::read(record).ok()?;
        let server = serde_json::from_slice(&json).ok()?;
        match lock.try_lock_shared() {
            Err(TryLockError::WouldBlock) => Some(server),
            Err(TryLockError::Error(_)) => None,
            Ok(()) => {
                remove_record(record);
                None
            }
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        remove_record(&self.record);
    }
}

/// Deletes a record and its lock file. Errors are ignored, because the next reader tries again.
fn remove_record(record: &Path) {
    let _ = fs::remove_file(record);
    let _ = fs::remove_file(record.with_extension("lock"));
}
