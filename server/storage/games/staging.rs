//! One install's working folder, at the top of the games root and so on its file system.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::server::storage::disk::{self, Context, DiskError};
use crate::util::retry;

pub(super) const PREFIX: &str = ".vpod-install-";
/// This file is locked while the install lives, so that another server's recovery leaves the folder
/// alone.
const LOCK: &str = "lock";
const PACKAGE: &str = "package.zip";
const UNPACKED: &str = "new";
/// This file exists while the unpacked tree is whole and being merged. It lists the scripts, one on
/// each line.
const MERGING: &str = "merging";

/// An install's working folder, which is removed when this is dropped.
pub(super) struct Staging {
    pub folder: PathBuf,
    lock: Option<File>,
}

impl Staging {
    fn create(root: &Path) -> Result<Self, DiskError> {
        // The name is short, because many Windows programs fail on paths over 260 characters.
        let folder = tempfile::Builder::new()
            .prefix(PREFIX)
            .tempdir_in(root)
            .context("write to", root)?
            .keep();
        let mut staging = Self { folder, lock: None };
        let path = staging.folder.join(LOCK);
        let lock = File::create(&path).context("create", &path)?;
        lock.lock().context("lock", &path)?;
        staging.lock = Some(lock);
        Ok(staging)
    }

    /// Takes over the folder of an install whose server has died. `None` if it is still locked.
    pub fn adopt(folder: PathBuf) -> Option<Self> {
        let lock = File::open(folder.join(LOCK)).ok();
        match lock.as_ref().map(File::try_lock) {
            Some(Err(TryLockError::WouldBlock)) => None,
            _ => Some(Self { folder, lock }),
        }
    }

    pub fn package(&self) -> PathBuf {
        self.folder.join(PACKAGE)
    }

    pub fn unpacked(&self) -> PathBuf {
        self.folder.join(UNPACKED)
    }

    /// Writes the merge marker. From here on, the recovery after a crash finishes the install.
    pub fn begin_merge(&self, scripts: &[String]) -> Result<(), DiskError> {
        let marker = self.folder.join(MERGING);
        disk::write_atomically(&marker, scripts.join("\n").as_bytes())?;
        self.folder.parent().map_or(Ok(()), disk::sync_folder)
    }

    /// Returns the package's scripts if its merge had begun, and otherwise `None`.
    pub fn begun_merge(&self) -> Result<Option<Vec<String>>, DiskError> {
        let marker = self.folder.join(MERGING);
        let text = disk::if_present(fs::read_to_string(&marker)).context("read", &marker)?;
        Ok(text.map(|text| text.lines().map(str::to_owned).collect()))
    }

    /// Leaves the folder to the next recovery.
    pub fn abandon(mut self) {
        self.folder.clear();
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if self.folder.as_os_str().is_empty() {
            return;
        }
        // Remove the marker first, or recovery would merge a half-deleted tree.
        if retry::remove_file(&self.folder.join(MERGING)).is_ok() {
            let _ = disk::sync_folder(&self.folder);
        }
        self.lock = None;
        // What is in use, such as a replaced exe that still runs, is removed at the next start.
        let _ = disk::try_remove(&self.folder);
    }
}

/// A package that is being received. Dropping it removes the partial file.
pub struct Upload {
    file: File,
    staging: Staging,
}

impl Upload {
    pub(super) fn create(root: &Path) -> Result<Self, DiskError> {
        let staging = Staging::create(root)?;
        let path = staging.package();
        let file = File::create(&path).context("create", &path)?;
        Ok(Self { file, staging })
    }

    pub(super) fn finish(self) -> Staging {
        self.staging
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes);
        Ok(written.context("write the package to", &self.staging.folder)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
