//! A pod's `C:\Games`: installs, removals and launch paths. `docs/reference/pod.md` tells the steps.
//!
//! No package and no launch entry leads to a write or a removal outside the root.

mod archive;
mod arguments;
mod code_page;
mod install;
mod launch;
mod layout;
mod merge;
mod names;
mod ownership;
mod staging;
#[cfg(test)]
mod tests;
mod times;
mod unpack;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::Mutex;

pub use crate::server::process::Launch;
pub use arguments::split_arguments;
pub use code_page::{CodePage, UnknownCodePage};
pub use install::{Abort, InstallError, InstallObserver, InstallOptions};
pub use launch::LaunchError;
pub use names::{BadPath, entry_path, launch_path};
pub use ownership::summarize_paths;
pub use staging::Upload;

use super::disk::{self, Context, DiskError};
use crate::server::platform::FolderLock;
use crate::util::retry;
use crate::wire::app::App;

/// The name of a games root in its pod's own folder.
pub const FOLDER_NAME: &str = "Games";
/// A product is renamed to this before it is deleted, so that a crash never leaves half of it.
const REMOVED_PREFIX: &str = ".vpod-removed-";

#[derive(Debug, thiserror::Error)]
pub enum RemoveError {
    #[error("{} is not removed, because the pod's own data is in it", .0.display())]
    HoldsPodData(PathBuf),
    #[error(transparent)]
    Disk(#[from] DiskError),
}

#[derive(Clone, Debug)]
pub struct GamesRoot {
    root: Arc<Path>,
    pod_dir: Arc<Path>,
    script_lock: Arc<Mutex<()>>,
}

impl GamesRoot {
    pub fn new(root: PathBuf, pod_dir: &Path) -> Self {
        // Apps run in other folders, where a relative path would mean something else.
        let root = std::path::absolute(&root).unwrap_or(root);
        Self {
            root: root.into(),
            pod_dir: pod_dir.into(),
            script_lock: Arc::default(),
        }
    }

    pub fn path(&self) -> &Path {
        &self.root
    }

    /// Serializes changes to the root, also among servers that share it. It is never held across an
    /// await, so its holder is always a running thread.
    fn lock(&self) -> Result<FolderLock, DiskError> {
        FolderLock::acquire(&self.root).context("lock", &self.root)
    }

    /// Removes the first folder under the root on the way to the app's exe, if there is one.
    pub fn remove_product(&self, app: &App) -> Result<(), RemoveError> {
        let names = self.exe_names(app).unwrap_or_default();
        if names.len() < 2 || !self.root.is_dir() {
            return Ok(());
        }
        let _lock = self.lock()?;
        let product = names::locate(&self.root, &names[..1]);
        if !product.is_dir() {
            return Ok(());
        }
        self.ensure_no_pod_data(&product)?;
        self.remove(&product)?;
        // An error is ignored, because an uninstall must work on a full disk. The next wipe drops
        // the stale entries from the inventory.
        let _ = self.record_removal(&product);
        Ok(())
    }

    /// Guards against a games root that was set to a folder above the data folder.
    fn ensure_no_pod_data(&self, target: &Path) -> Result<(), RemoveError> {
        let mut upwards = self.pod_dir.ancestors();
        let data = upwards.find_map(|at| at.canonicalize().ok());
        match (data, target.canonicalize()) {
            (Some(data), Ok(real)) if data.starts_with(&real) => {
                Err(RemoveError::HoldsPodData(target.to_owned()))
            }
            _ => Ok(()),
        }
    }

    fn remove(&self, path: &Path) -> Result<(), RemoveError> {
        let name = format!("{REMOVED_PREFIX}{:08x}", rand::random::<u32>());
        let aside = self.root.join(name);
        match retry::rename(path, &aside) {
            // A rename can fail on a full disk, where an uninstall must still work.
            Err(error) if error.kind() == ErrorKind::StorageFull => disk::remove(path)?,
            renamed => {
                renamed.context("remove", path)?;
                disk::sync_folder(&self.root)?;
                disk::remove(&aside)?;
            }
        }
        Ok(())
    }
}
