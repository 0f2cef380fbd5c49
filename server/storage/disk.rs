//! File operations that survive a crash, with errors that name the path.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::server::platform;
use crate::util::os::private_file;
use crate::util::retry;
use crate::util::whole_file::replace_with;

#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}: {cause}", path.display())]
pub struct DiskError {
    action: &'static str,
    path: PathBuf,
    cause: io::Error,
}

impl DiskError {
    pub fn kind(&self) -> ErrorKind {
        self.cause.kind()
    }
}

impl From<DiskError> for io::Error {
    fn from(error: DiskError) -> Self {
        Self::new(error.kind(), error)
    }
}

pub(super) trait Context<T> {
    /// Says what failed: "cannot `action` `path`".
    fn context(self, action: &'static str, path: &Path) -> Result<T, DiskError>;
}

impl<T> Context<T> for io::Result<T> {
    fn context(self, action: &'static str, path: &Path) -> Result<T, DiskError> {
        self.map_err(|cause| DiskError {
            action,
            path: path.to_owned(),
            cause,
        })
    }
}

/// Turns "not found" into `None`.
pub(super) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    use ErrorKind::{NotADirectory, NotFound};
    match result {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

/// A folder's entries, or none if it is missing.
pub(super) fn list(folder: &Path) -> Result<Vec<fs::DirEntry>, DiskError> {
    if_present(fs::read_dir(folder))
        .and_then(|entries| entries.into_iter().flatten().collect())
        .context("list", folder)
}

pub(super) fn sync_folder(folder: &Path) -> Result<(), DiskError> {
    platform::sync_folder(folder).context("sync", folder)
}

/// Makes a folder and its missing parents, and syncs each new name.
pub(super) fn create_folder(folder: &Path) -> Result<(), DiskError> {
    let absolute = std::path::absolute(folder).context("create", folder)?;
    let missing = absolute.ancestors().take_while(|at| !at.is_dir()).count();
    fs::create_dir_all(folder).context("create", folder)?;
    let mut parents = absolute.ancestors().skip(1).take(missing);
    parents.try_for_each(sync_folder)
}

/// Removes a file, a link or a whole folder, read-only or not. Links are never followed.
pub(super) fn remove(path: &Path) -> Result<(), DiskError> {
    retry::while_in_use(path, || try_remove(path)).context("remove", path)
}

/// Like [`remove`], but does not retry while a file is in use.
pub(super) fn try_remove(path: &Path) -> io::Result<()> {
    let Some(found) = if_present(fs::symlink_metadata(path))? else {
        return Ok(());
    };
    let attempt = || {
        // Unlike `remove_file`, this also removes Windows' links to folders.
        if found.is_dir() || found.is_symlink() {
            if_present(fs::remove_dir_all(path))
        } else {
            if_present(fs::remove_file(path))
        }
    };
    match attempt() {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            make_tree_writable(path);
            attempt()
        }
        other => other,
    }
    .map(drop)
}

/// Makes everything under `top` removable. Errors are ignored, since the removal reports them.
fn make_tree_writable(top: &Path) {
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        let Ok(found) = fs::symlink_metadata(&path) else {
            continue;
        };
        if !found.is_symlink() {
            let _ = platform::allow_removal(&path, &found);
        }
        if found.is_dir() {
            pending.extend(list(&path).iter().flatten().map(fs::DirEntry::path));
        }
    }
}

/// The name of a file that [`write_atomically`] has not finished starts with this prefix.
pub(super) const TEMPORARY_PREFIX: &str = ".tmp-";

/// Replaces a file, whole or not at all, and syncs it. Only its user can read it.
pub(super) fn write_atomically(path: &Path, bytes: &[u8]) -> Result<(), DiskError> {
    let folder = path.parent().unwrap_or(path);
    let write = || {
        let mut file = private_file(TEMPORARY_PREFIX, folder)?;
        file.as_file_mut().write_all(bytes)?;
        file.as_file().sync_all()?;
        replace_with(file, path)
    };
    write().context("write", path)?;
    sync_folder(folder)
}

/// Whether one `syncfs` beats `count` fsyncs. It also waits for other programs' data, so a few
/// fsyncs are quicker.
pub(super) fn syncs_in_bulk(count: usize) -> bool {
    platform::CAN_SYNC_FILE_SYSTEM && count > 256
}

pub(super) fn sync_file_system(folder: &Path) -> Result<(), DiskError> {
    platform::sync_file_system(folder).context("sync", folder)
}
