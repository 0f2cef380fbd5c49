//! The data folder, locked so that only one server uses it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use tempfile::TempDir;

use super::flags::Flags;
use crate::api::local;

const LOCK_FILE: &str = "server.lock";
const TEMPORARY_PREFIX: &str = "vpod-";
/// Marks a temporary data folder. It holds the folder's name, so that a copy is not marked.
const TEMPORARY_MARKER: &str = ".vpod-temporary";

#[derive(Debug, thiserror::Error)]
#[error(
    "another vpod-server is using the data folder {}; stop it, or give this one its own --bind, \
     --data-dir, or --ephemeral --free-addresses",
    .0.display()
)]
pub struct FolderInUse(pub PathBuf);

pub struct DataFolder {
    pub path: PathBuf,
    // Dropped in this order, because Windows cannot remove an open file.
    _lock: File,
    _temporary: Option<TempDir>,
}

impl DataFolder {
    pub fn claim(flags: &Flags, bind: Ipv4Addr, munga_port: u16) -> anyhow::Result<Self> {
        let mut temporary = None;
        let path = match &flags.data_dir {
            Some(path) => std::path::absolute(path).context("--data-dir")?,
            None if flags.ephemeral == Some(true) => {
                remove_abandoned_folders();
                let made = TempDir::with_prefix(TEMPORARY_PREFIX);
                let made = made.context("cannot make a temporary folder")?;
                temporary.insert(made).path().to_owned()
            }
            None => local::home()?.join(format!("{bind}-{munga_port}")),
        };
        let name = path.display();
        let unwritable = || format!("cannot write to the data folder {name}");
        let lock = fs::create_dir_all(&path).and_then(|()| open_lock(&path));
        let lock = lock.with_context(unwritable)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => bail!(FolderInUse(path)),
            Err(TryLockError::Error(error)) => bail!("cannot lock the data folder {name}: {error}"),
        }

        let marker = path.join(TEMPORARY_MARKER);
        if temporary.is_some() {
            fs::write(marker, name_of(&path)).with_context(unwritable)?;
        } else if is_marked_temporary(&path) {
            // Whoever names the folder of a killed server means to keep it.
            fs::remove_file(marker).with_context(unwritable)?;
        }
        Ok(Self {
            path,
            _lock: lock,
            _temporary: temporary,
        })
    }
}

/// Never empties the file, which in a folder of the user's may be another program's.
fn open_lock(folder: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.write(true).create(true).truncate(false);
    options.open(folder.join(LOCK_FILE))
}

/// Removes the temporary data folders of killed servers, with their keys and tokens. Errors are
/// ignored, because the next server tries again.
fn remove_abandoned_folders() {
    let entries = fs::read_dir(std::env::temp_dir()).into_iter().flatten();
    for entry in entries.flatten() {
        let folder = entry.path();
        if !name_of(&folder).starts_with(TEMPORARY_PREFIX.as_bytes()) {
            continue;
        }
        // A server marks its folder only once it holds the lock.
        if !is_marked_temporary(&folder) {
            continue;
        }
        let lock = File::open(folder.join(LOCK_FILE));
        if lock.is_ok_and(|lock| lock.try_lock().is_ok()) {
            // The bulk goes first, so that the marker outlasts an interruption.
            let _ = fs::remove_dir_all(folder.join("pods"));
            let _ = fs::remove_dir_all(&folder);
        }
    }
}

fn is_marked_temporary(folder: &Path) -> bool {
    let Ok(found) = folder.symlink_metadata() else {
        return false;
    };
    // On Unix all users share the temporary folder.
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&found) != rustix::process::geteuid().as_raw() {
        return false;
    }
    let marker = folder.join(TEMPORARY_MARKER);
    found.is_dir() && marker.is_file() && fs::read(marker).is_ok_and(|it| it == name_of(folder))
}

fn name_of(folder: &Path) -> &[u8] {
    folder.file_name().unwrap_or_default().as_encoded_bytes()
}
