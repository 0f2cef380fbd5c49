//! The data folder, locked so that only one server uses it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::flags::Flags;
use crate::api::local;
use crate::util::scratch::{self, ScratchFolder};

const LOCK_FILE: &str = "server.lock";

#[derive(Debug, thiserror::Error)]
#[error(
    "another vpod-server is using the data folder {}; stop it, or give this one its own --bind, \
     --data-dir, or --ephemeral --free-addresses",
    .0.display()
)]
pub struct FolderInUse(pub PathBuf);

pub struct DataFolder {
    pub path: PathBuf,
    // The lock is dropped before the folder, because Windows cannot remove an open file.
    _lock: File,
    _temporary: Option<ScratchFolder>,
}

impl DataFolder {
    pub fn claim(flags: &Flags, bind: Ipv4Addr, munga_port: u16) -> anyhow::Result<Self> {
        let mut temporary = None;
        let path = match &flags.data_dir {
            Some(path) => std::path::absolute(path).context("--data-dir")?,
            None if flags.ephemeral == Some(true) => {
                scratch::remove_abandoned();
                let folder = ScratchFolder::new()?;
                temporary.insert(folder).path().to_owned()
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

        // If the user named the temporary folder of a killed server, it must not be cleaned up.
        scratch::keep(&path).with_context(unwritable)?;
        Ok(Self {
            path,
            _lock: lock,
            _temporary: temporary,
        })
    }
}

/// Opens the lock file without truncating it, because in a user's folder a file of that name may
/// belong to another program.
fn open_lock(folder: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.write(true).create(true).truncate(false);
    options.open(folder.join(LOCK_FILE))
}
