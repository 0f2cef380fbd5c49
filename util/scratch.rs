//! A temporary folder that does not stay for good if its program is killed.
//!
//! Its program holds a lock on a file in it. The system releases that lock however the program
//! ends, so a later program can tell what was abandoned from what is in use.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use tempfile::TempDir;

const PREFIX: &str = "vpod-run-";
const LOCK: &str = ".vpod-scratch";

pub struct ScratchFolder {
    // The fields are dropped in this order, because Windows cannot remove an open file.
    _lock: File,
    folder: TempDir,
}

impl ScratchFolder {
    pub fn new() -> io::Result<Self> {
        let made = TempDir::with_prefix(PREFIX).and_then(Self::lock);
        made.map_err(|error| {
            let parent = std::env::temp_dir();
            let cause = format!("cannot make a folder in {}: {error}", parent.display());
            io::Error::new(error.kind(), cause)
        })
    }

    /// The file gets its name only once it is locked, or the folder would look abandoned.
    fn lock(folder: TempDir) -> io::Result<Self> {
        let unlocked = folder.path().join("new");
        let lock = File::create(&unlocked)?;
        lock.lock()?;
        fs::rename(unlocked, folder.path().join(LOCK))?;
        Ok(Self {
            _lock: lock,
            folder,
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Removes the folders of programs that were killed. One that cannot be removed is left.
pub fn remove_abandoned() {
    let entries = fs::read_dir(std::env::temp_dir()).into_iter().flatten();
    for entry in entries.flatten() {
        let is_candidate = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_dir());
        if is_candidate && is_abandoned(&entry.path()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

fn is_abandoned(folder: &Path) -> bool {
    let path = folder.join(LOCK);
    // Opening a pipe of that name would block.
    path.is_file() && File::open(path).is_ok_and(|lock| lock.try_lock().is_ok())
}
