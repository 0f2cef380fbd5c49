//! Moves an unpacked package into the games root.
//!
//! Each step is a rename out of the unpacked tree, so that tree always holds what is left to do,
//! and planning again after a crash finishes the work.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use super::InstallError;
use super::names::fold_case;
use super::staging::Staging;
use crate::server::platform;
use crate::server::storage::disk::{self, Context, DiskError};
use crate::util::retry;

pub(super) struct Merge {
    /// The folders that exist on both sides: the unpacked one, and the installed one.
    folders: Vec<(PathBuf, PathBuf)>,
    moves: Vec<Move>,
    /// Holds backups of the replaced files until the merge is complete.
    backup_folder: PathBuf,
    /// How many of the moves have been made.
    done: usize,
    /// Set if the failed step could not restore the file that it was replacing.
    restore_error: Option<DiskError>,
}

struct Move {
    folder: usize,
    name: OsString,
    /// The name of the installed file that this move replaces. The new file keeps that spelling.
    replaces: Option<OsString>,
}

impl Merge {
    /// Finds every conflict, and changes nothing that is installed.
    pub fn plan(staging: &Staging, root: &Path) -> Result<Self, InstallError> {
        let mut folders = vec![(staging.unpacked(), root.to_owned())];
        let mut moves = Vec::new();
        let mut folder = 0;
        while let Some((from, to)) = folders.get(folder).cloned() {
            let installed = InstalledEntries::in_folder(&to)?;
            for new in disk::list(&from)? {
                let name = new.file_name();
                let old = installed.matching(&name);
                match old {
                    Some(old) if both_folders(&new, old)? => folders.push((new.path(), old.path())),
                    _ => moves.push(Move {
                        folder,
                        name,
                        replaces: old.map(DirEntry::file_name),
                    }),
                }
            }
            folder += 1;
        }
        let backup_folder = tempfile::TempDir::with_prefix_in("old-", &staging.folder);
        let backup_folder = backup_folder.context("write to", &staging.folder)?;
        Ok(Self {
            folders,
            moves,
            backup_folder: backup_folder.keep(),
            done: 0,
            restore_error: None,
        })
    }

    /// Returns a move's unpacked path, its installed path, and the backup path if it replaces a
    /// file.
    fn paths(&self, step: usize) -> (PathBuf, PathBuf, Option<PathBuf>) {
        let name = &self.moves[step].name;
        let replaces = self.moves[step].replaces.as_ref();
        let (from, to) = &self.folders[self.moves[step].folder];
        let backup = replaces.map(|_| self.backup_folder.join(step.to_string()));
        (from.join(name), to.join(replaces.unwrap_or(name)), backup)
    }

    /// Returns, for each step, the unpacked path, the installed path, and whether a file is there.
    pub fn planned(&self) -> impl Iterator<Item = (PathBuf, PathBuf, bool)> {
        let steps = (0..self.moves.len()).map(|step| self.paths(step));
        steps.map(|(from, to, backup)| (from, to, backup.is_some()))
    }

    pub fn apply(&mut self) -> Result<(), DiskError> {
        while self.done < self.moves.len() {
            let (from, to, backup) = self.paths(self.done);
            if let Some(backup) = &backup {
                let kept = retry::while_in_use(&to, || platform::back_up(&to, backup));
                kept.context("replace", &to)?;
            }
            if let Err(error) = retry::rename(&from, &to) {
                if let Some(backup) = backup.filter(|_| to.symlink_metadata().is_err()) {
                    self.restore_error = retry::rename(&backup, &to).context("put back", &to).err();
                }
                return Err(error).context("write", &to);
            }
            self.done += 1;
        }
        self.sync()
    }

    /// Puts back what [`Self::apply`] moved before it failed.
    pub fn undo(&mut self) -> Result<(), DiskError> {
        if let Some(error) = self.restore_error.take() {
            return Err(error);
        }
        for step in (0..self.done).rev() {
            let (from, to, backup) = self.paths(step);
            retry::rename(&to, &from).context("take back", &to)?;
            if let Some(backup) = backup {
                retry::rename(&backup, &to).context("put back", &to)?;
            }
        }
        self.sync()
    }

    fn sync(&self) -> Result<(), DiskError> {
        let changed = BTreeSet::from_iter(self.moves[..self.done].iter().map(|one| one.folder));
        if disk::syncs_in_bulk(changed.len()) {
            return disk::sync_file_system(&self.backup_folder);
        }
        let mut changed = changed.into_iter();
        changed.try_for_each(|folder| disk::sync_folder(&self.folders[folder].1))
    }
}

/// The entries of an installed folder, keyed by their case-folded names.
struct InstalledEntries(HashMap<String, Vec<DirEntry>>);

impl InstalledEntries {
    fn in_folder(folder: &Path) -> Result<Self, DiskError> {
        let mut names: HashMap<_, Vec<_>> = HashMap::new();
        for entry in disk::list(folder)? {
            let folded = fold_case(&entry.file_name().to_string_lossy());
            names.entry(folded).or_default().push(entry);
        }
        Ok(Self(names))
    }

    /// On Unix, names may differ only in case. As in a launch, an exact match wins.
    fn matching(&self, name: &OsString) -> Option<&DirEntry> {
        let matches = self.0.get(&fold_case(&name.to_string_lossy()))?.iter();
        matches.min_by_key(|entry| (entry.file_name() != *name, entry.file_name()))
    }
}

/// True for two folders, false for a file that can replace the old one, and otherwise a conflict.
fn both_folders(new: &DirEntry, old: &DirEntry) -> Result<bool, InstallError> {
    let kind = |entry: &DirEntry| entry.file_type().context("read", &entry.path());
    let new_kind = kind(new)?;
    let old_kind = kind(old)?;
    let (packaged, installed) = match (new_kind.is_dir(), old_kind.is_dir()) {
        (true, true) => return Ok(true),
        (false, false) => return Ok(false),
        (true, false) if old_kind.is_symlink() => ("folder", "link, which installs never follow"),
        (true, false) => ("folder", "file"),
        (false, true) => ("file", "folder"),
    };
    Err(InstallError::Conflict {
        path: old.path(),
        packaged,
        installed,
    })
}
