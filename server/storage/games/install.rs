//! An install from upload to scripts, and its recovery after a crash.

use std::path::{Path, PathBuf};

use bytesize::ByteSize;

use super::merge::Merge;
use super::staging::{self, Staging, Upload};
use super::unpack::Package;
use super::{CodePage, GamesRoot, REMOVED_PREFIX, names};
use crate::server::storage::disk::{self, DiskError};

#[derive(Clone, Copy, Debug)]
pub struct InstallOptions {
    pub max_unpacked_bytes: u64,
    pub max_entries: usize,
    /// The code page of the names that the zip does not mark as UTF-8.
    pub code_page: CodePage,
}

/// The error with which an `InstallObserver` ends an install.
pub type Abort = Box<dyn std::error::Error + Send + Sync>;

/// Follows an install, and may hold it up. An `Err` ends it with that reason.
pub trait InstallObserver: Send {
    /// Called for each entry that is checked, before anything is unpacked.
    fn checking(&mut self) -> impl Future<Output = Result<(), Abort>> + Send;
    /// Called for each entry, at least every MiB, and last just before the merge.
    fn extracted(
        &mut self,
        done: u64,
        total: u64,
    ) -> impl Future<Output = Result<(), Abort>> + Send;
    /// Called once for each assumed code page, with the first unmarked non-ASCII name read in it.
    fn assumed_code_page(&mut self, name: &str, page: CodePage);
    /// Called for each `postinstall.bat` before anything is unpacked.
    fn found_postinstall(&mut self, name: &str) -> Result<(), Abort>;
    /// Called after a merge that replaced files which no install had put in a folder of the user's.
    fn replaced_foreign_files(&mut self, paths: &[PathBuf]);
    /// Called for each `postinstall.bat` after the merge. The script is removed afterwards, and
    /// the files stay installed even if this fails.
    fn postinstall(&mut self, script: &Path) -> impl Future<Output = Result<(), Abort>> + Send;
}

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error("the package is not a zip file, or it is only one part of a split one")]
    NotAZip,
    #[error("the package is not a zip file, but {0}")]
    OtherFormat(&'static str),
    #[error(
        "the package is not a zip file, though it starts like one: it is cut short, damaged at \
         its end, or only one part of a split zip"
    )]
    Partial,
    #[error(
        "the package lists more entries than the {count} that it counts; make a zip of over \
         65,535 entries with Zip64"
    )]
    Miscounted { count: usize },
    #[error("the package is not a readable zip file ({0})")]
    Unreadable(#[from] zip::result::ZipError),
    #[error("the package's entry \"{name}\" {problem}")]
    Entry { name: String, problem: String },
    #[error("the package holds more than the limit of {limit} entries (limits.package-entries)")]
    TooManyEntries { limit: usize },
    #[error("the package unpacks to {}, over the limit of {} (limits.package-unpacked)", ByteSize(*size), ByteSize(*limit))]
    TooLarge { size: u64, limit: u64 },
    #[error("the package has a {packaged} where {} is a {installed}", path.display())]
    Conflict {
        path: PathBuf,
        packaged: &'static str,
        installed: &'static str,
    },
    #[error("{0}")]
    Aborted(Abort),
    #[error("{cause}; then {undo}, so the server's next start will try to finish the install")]
    Stuck { cause: DiskError, undo: DiskError },
    #[error(transparent)]
    Disk(#[from] DiskError),
}

impl InstallError {
    pub(super) fn entry(name: &str, problem: &str) -> Self {
        Self::Entry {
            name: name.chars().take(300).collect(),
            problem: problem.to_owned(),
        }
    }
}

impl GamesRoot {
    /// Makes the root if it is missing.
    pub fn begin_upload(&self) -> Result<Upload, DiskError> {
        disk::create_folder(self.path())?;
        Upload::create(self.path())
    }

    /// Merges a whole upload over what is installed, or leaves that as it was. It blocks between
    /// its awaits.
    pub async fn install(
        &self,
        upload: Upload,
        options: &InstallOptions,
        observer: &mut impl InstallObserver,
    ) -> Result<(), InstallError> {
        let staging = upload.finish();
        let package = Package::open(&staging.package(), options, observer).await?;
        let total = package.unpacked_bytes;
        let scripts = package.scripts.clone();
        for name in &scripts {
            let verdict = observer.found_postinstall(name);
            verdict.map_err(InstallError::Aborted)?;
        }
        package.unpack(&staging.unpacked(), observer).await?;

        // Another package's script may have the same path, so packages with scripts take turns.
        let _guard = if scripts.is_empty() {
            None
        } else {
            Some(self.script_lock.lock().await)
        };
        let verdict = observer.extracted(total, total).await;
        verdict.map_err(InstallError::Aborted)?;
        let staging = self.merge(staging, &scripts, observer)?;

        let ran = self.run_scripts(&scripts, observer).await;
        let removed = self.lock().and_then(|_lock| self.remove_scripts(&scripts));
        drop(staging);
        ran.map_err(InstallError::Aborted)?;
        Ok(removed?)
    }

    fn merge(
        &self,
        staging: Staging,
        scripts: &[String],
        observer: &mut impl InstallObserver,
    ) -> Result<Staging, InstallError> {
        let _lock = self.lock()?;
        let mut merge = Merge::plan(&staging, self.path())?;
        staging.begin_merge(scripts)?;
        let recorded = match self.record_merge(&merge) {
            Ok(recorded) => recorded,
            Err(cause) => {
                // The staging folder is removed under the lock, so that no crash leaves it to be
                // merged over a later install.
                drop(staging);
                return Err(cause.into());
            }
        };
        if let Err(cause) = merge.apply() {
            let Err(undo) = merge.undo() else {
                drop(staging);
                if let Some(recorded) = recorded {
                    // If this fails too, a wipe leaves the old files, and says so.
                    let _ = self.save_inventory(&recorded.before);
                }
                return Err(cause.into());
            };
            staging.abandon();
            return Err(InstallError::Stuck { cause, undo });
        }
        if let Some(recorded) = recorded.filter(|it| !it.foreign_files.is_empty()) {
            observer.replaced_foreign_files(&recorded.foreign_files);
        }
        // The unpacked tree is removed before any script runs, so that the recovery after a crash
        // in a script has nothing to merge again.
        disk::remove(&staging.unpacked())?;
        Ok(staging)
    }

    async fn run_scripts(
        &self,
        scripts: &[String],
        observer: &mut impl InstallObserver,
    ) -> Result<(), Abort> {
        for script in Vec::from_iter(self.script_paths(scripts)) {
            observer.postinstall(&script).await?;
        }
        Ok(())
    }

    fn script_paths(&self, scripts: &[String]) -> impl Iterator<Item = PathBuf> {
        let paths = scripts.iter().filter_map(|one| names::entry_path(one).ok());
        paths.map(|names| names::locate(self.path(), &names))
    }

    fn remove_scripts(&self, scripts: &[String]) -> Result<(), DiskError> {
        for script in self.script_paths(scripts) {
            let folder = script.parent().unwrap_or(self.path());
            // A script may have removed its folder, or put a link in its place.
            if folder == self.path() || folder.symlink_metadata().is_ok_and(|it| it.is_dir()) {
                disk::remove(&script)?;
                disk::sync_folder(folder)?;
            }
        }
        Ok(())
    }

    /// Finishes or removes what a killed server left, and says what it did.
    pub fn recover(&self) -> Vec<String> {
        let entries = disk::list(self.path()).into_iter().flatten();
        let notes = entries.filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let outcome = if name.starts_with(staging::PREFIX) {
                // A folder that cannot be adopted belongs to an install that is still running.
                let staging = Staging::adopt(entry.path())?;
                self.recover_install(staging)
            } else if name.starts_with(REMOVED_PREFIX) {
                self.recover_removal(&entry.path())
            } else {
                return None;
            };
            Some(match outcome {
                Ok(done) => format!("{done} in {}", self.path().display()),
                Err(error) => format!("could not finish interrupted work: {error}"),
            })
        });
        notes.collect()
    }

    fn recover_install(&self, staging: Staging) -> Result<&'static str, InstallError> {
        let finish = || {
            let Some(scripts) = staging.begun_merge()? else {
                return Ok("removed what an interrupted install left");
            };
            let _lock = self.lock()?;
            let mut merge = Merge::plan(&staging, self.path())?;
            self.record_merge(&merge)?;
            merge.apply()?;
            self.remove_scripts(&scripts)?;
            Ok(match scripts.len() {
                0 => "finished an interrupted install",
                _ => "finished an interrupted install, without its postinstall.bat,",
            })
        };
        let outcome = finish();
        if outcome.is_err() {
            staging.abandon();
        }
        outcome
    }

    fn recover_removal(&self, leftover: &Path) -> Result<&'static str, InstallError> {
        let _lock = self.lock()?;
        disk::remove(leftover)?;
        Ok("finished an interrupted uninstall")
    }
}
