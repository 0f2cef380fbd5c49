//! A temporary folder that does not stay for good if its program is killed.
//!
//! Its program holds a lock on a marker file in it. The system releases that lock however the
//! program ends, so a later program can tell what was abandoned from what is in use.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use tempfile::TempDir;

const PREFIX: &str = "vpod-";
/// This file holds its folder's name, so that a copy of the folder is not marked.
const MARKER: &str = ".vpod-temporary";

pub struct ScratchFolder {
    // The fields are dropped in this order, because Windows cannot remove an open file.
    _marker: File,
    folder: TempDir,
}

impl ScratchFolder {
    pub fn new() -> io::Result<Self> {
        let made = TempDir::with_prefix(PREFIX).and_then(Self::mark);
        made.map_err(|error| {
            let parent = std::env::temp_dir();
            let cause = format!("cannot make a folder in {}: {error}", parent.display());
            io::Error::new(error.kind(), cause)
        })
    }

    /// Creates and locks the marker file. The name is written after the lock is taken, or another
    /// program could take the folder for abandoned.
    fn mark(folder: TempDir) -> io::Result<Self> {
        let mut marker = File::create(folder.path().join(MARKER))?;
        marker.lock()?;
        marker.write_all(name_of(folder.path()))?;
        Ok(Self {
            _marker: marker,
            folder,
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Turns an abandoned folder into an ordinary one. Any other folder is left as it is.
pub fn keep(folder: &Path) -> io::Result<()> {
    if is_abandoned(folder) {
        fs::remove_file(folder.join(MARKER))?;
    }
    Ok(())
}

/// Removes the folders of killed programs, with their keys and tokens. Errors are ignored, because
/// the next program tries again.
pub fn remove_abandoned() {
    let entries = fs::read_dir(std::env::temp_dir()).into_iter().flatten();
    for folder in entries.flatten().map(|entry| entry.path()) {
        if !name_of(&folder).starts_with(PREFIX.as_bytes()) || !is_abandoned(&folder) {
            continue;
        }
        // Sub-folders are removed first, so that the marker is still there if the removal is
        // interrupted.
        for inner in fs::read_dir(&folder).into_iter().flatten().flatten() {
            if inner.file_type().is_ok_and(|kind| kind.is_dir()) {
                let _ = fs::remove_dir_all(inner.path());
            }
        }
        let _ = fs::remove_dir_all(&folder);
    }
}

fn is_abandoned(folder: &Path) -> bool {
    let Ok(found) = folder.symlink_metadata() else {
        return false;
    };
    // Another user's folder is never touched. On Unix, all users share the temporary folder.
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&found) != rustix::process::geteuid().as_raw() {
        return false;
    }
    let marker = folder.join(MARKER);
    let is_marked = found.is_dir()
        && marker.is_file()
        && fs::read(&marker).is_ok_and(|name| name == name_of(folder));
    is_marked && File::open(marker).is_ok_and(|file| file.try_lock().is_ok())
}

fn name_of(folder: &Path) -> &[u8] {
    folder.file_name().unwrap_or_default().as_encoded_bytes()
}
