//! Decides which files a wipe may remove from a games root.
//!
//! In the pod's own folder that is everything. A folder of the user's has an inventory of what
//! installs put there, and a wipe takes only that.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::merge::Merge;
use super::staging::{self, Staging};
use super::{FOLDER_NAME, GamesRoot, REMOVED_PREFIX, RemoveError, names};
use crate::server::storage::disk::{self, Context, DiskError};
use crate::util::inventory::{self, Inventory};
use crate::util::retry;
use crate::util::text::{excerpt, short_list};

/// The result of recording an install's files in the inventory.
pub(super) struct InventoryChange {
    /// The inventory as it was, for a merge that is undone.
    pub before: Inventory,
    /// The files that the install replaces and that no install had put there.
    pub foreign_files: Vec<PathBuf>,
}

impl GamesRoot {
    /// Whether the root is the pod's own games folder. A symbolic link there does not count,
    /// because it leads to a folder of the user's.
    fn is_pods_own(&self) -> bool {
        *self.root == self.pod_dir.join(FOLDER_NAME) && !self.root.is_symlink()
    }

    /// Removes the installed games, and returns a warning if something is left. Installs that are
    /// still under way keep their working folders.
    pub fn wipe(&self) -> Result<Option<String>, RemoveError> {
        if disk::list(&self.root)?.is_empty() {
            return Ok(None);
        }
        let _lock = self.lock()?;
        let removes_everything = self.is_pods_own();
        for entry in disk::list(&self.root)? {
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_content = !names::is_reserved(&name) || name == inventory::FILE_NAME;
            if name.starts_with(staging::PREFIX) {
                drop(Staging::adopt(entry.path()));
            } else if name.starts_with(REMOVED_PREFIX) || (removes_everything && is_content) {
                self.remove(&entry.path())?;
            }
        }
        if removes_everything {
            return Ok(None);
        }
        Ok(self.remove_installed()?)
    }

    fn remove_installed(&self) -> Result<Option<String>, DiskError> {
        let (mut inventory, damage) = self.read_inventory()?;
        let removed = retry::while_in_use(&self.root, || inventory.remove_all());
        // What could not be removed stays listed, for the next wipe.
        let mut left = removed.context("wipe", &self.root)?;
        if inventory.was_found() {
            self.save_inventory(&inventory)?;
        }

        left.retain(|path| !names::is_reserved(&path.to_string_lossy()));
        if left.is_empty() {
            return Ok(None);
        }
        let mut warning = format!(
            "the wipe left what vPOD has no record of installing in {}, or what has changed \
             since: {}",
            self.root.display(),
            summarize_paths(&left)
        );
        if let Some(damage) = damage {
            warning += &format!("; {damage}");
        }
        Ok(Some(warning))
    }

    /// Enters what a merge is about to add, so that no crash leaves installed files unlisted.
    /// `None` in the pod's own folder, which needs no inventory. The caller holds the lock.
    ///
    /// A file that replaces one of the user's is not entered. A wipe would otherwise leave a hole
    /// in a game that the user had put there.
    pub(super) fn record_merge(&self, merge: &Merge) -> Result<Option<InventoryChange>, DiskError> {
        if self.is_pods_own() {
            return Ok(None);
        }
        let (before, _) = self.read_inventory()?;
        let mut inventory = before.clone();
        let mut foreign_files = Vec::new();
        for (unpacked, installed, replaces_a_file) in merge.planned() {
            let path = installed.strip_prefix(&self.root).unwrap_or(&installed);
            if replaces_a_file && !before.lists(path) {
                foreign_files.push(path.to_owned());
            } else if path.to_str().is_some() {
                let metadata = unpacked.symlink_metadata().context("read", &unpacked)?;
                add_tree(&mut inventory, path, &unpacked, &metadata)?;
            }
        }
        self.save_inventory(&inventory)?;
        foreign_files.sort();
        Ok(Some(InventoryChange {
            before,
            foreign_files,
        }))
    }

    /// Drops an uninstalled product from the inventory. The caller holds the lock.
    pub(super) fn record_removal(&self, product: &Path) -> Result<(), DiskError> {
        let (mut inventory, _) = self.read_inventory()?;
        if !inventory.was_found() {
            return Ok(());
        }
        inventory.forget(product.strip_prefix(&self.root).unwrap_or(product));
        self.save_inventory(&inventory)
    }

    /// Reads the inventory. A damaged inventory is returned as empty, together with its error.
    fn read_inventory(&self) -> Result<(Inventory, Option<io::Error>), DiskError> {
        match retry::while_in_use(&self.root, || Inventory::read(&self.root)) {
            Ok(inventory) => Ok((inventory, None)),
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                Ok((Inventory::empty(&self.root), Some(error)))
            }
            Err(error) => Err(error).context("tell what is installed in", &self.root),
        }
    }

    pub(super) fn save_inventory(&self, inventory: &Inventory) -> Result<(), DiskError> {
        let saved = inventory.save();
        saved.context("record what is installed in", &self.root)
    }
}

/// Enters an unpacked file, or a folder with all in it, under the `path` that it will have. A
/// rename keeps a file's size and time.
fn add_tree(
    inventory: &mut Inventory,
    path: &Path,
    unpacked: &Path,
    metadata: &std::fs::Metadata,
) -> Result<(), DiskError> {
    if !metadata.is_dir() {
        let added = inventory.add_file_by_time(path, metadata);
        return added.context("record", path);
    }
    inventory.add_folder(path).context("record", path)?;
    for entry in disk::list(unpacked)? {
        let unpacked = entry.path();
        let metadata = entry.metadata().context("read", &unpacked)?;
        let path = path.join(entry.file_name());
        add_tree(inventory, &path, &unpacked, &metadata)?;
    }
    Ok(())
}

/// The first few paths, for a message.
pub fn summarize_paths(paths: &[PathBuf]) -> String {
    short_list(paths.iter().map(|path| excerpt(&path.to_string_lossy())))
}
