//! The folder that `--out` names. An exploration replaces only what an earlier one wrote there.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::util::inventory::Inventory;
use crate::util::{files, json, whole_file};

pub const REPORT: &str = "report.json";
pub const PAGE: &str = "index.html";
pub const JUNIT: &str = "junit.xml";
pub const TRACE: &str = "trace.zip";
pub const SCENARIO: &str = "scenario.toml";
pub const OUTPUT: &str = "output.txt";
pub const FINDING: &str = "finding.txt";
const LOCK: &str = ".vpod-lock";

/// The open `--out` folder. It is locked, so only one exploration at a time can use it.
pub struct OutputFolder {
    pub path: PathBuf,
    inventory: Inventory,
    /// Each file of the user's that stands where one of ours would, with the path that ours got.
    pub renamed: Vec<(PathBuf, PathBuf)>,
    _lock: File,
}

impl OutputFolder {
    /// Opens and locks the folder, and changes no file in it. `scenario` is the user's input file,
    /// which is kept even if an earlier exploration wrote it.
    pub fn open(path: &Path, scenario: Option<&Path>) -> io::Result<Self> {
        fs::create_dir_all(path)?;
        let mut options = File::options();
        let lock = options.create(true).append(true).open(path.join(LOCK))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::Error(error) => error,
            TryLockError::WouldBlock => io::Error::other(
                "another exploration is using it; wait for its end, or choose another --out",
            ),
        })?;
        let mut inventory = Inventory::read(path)?;
        if !inventory.was_found() {
            add_files_of_0_2(&mut inventory, path)?;
        }
        if let Some(scenario) = scenario.and_then(|file| file.canonicalize().ok())
            && let Ok(inside) = scenario.strip_prefix(path.canonicalize()?)
        {
            inventory.forget(inside);
        }
        Ok(Self {
            path: path.to_owned(),
            inventory,
            renamed: Vec::new(),
            _lock: lock,
        })
    }

    pub fn has_earlier_report(&self) -> bool {
        self.path.join(JUNIT).exists() || self.path.join(REPORT).exists()
    }

    /// Removes what an earlier exploration wrote, unless it has been changed since.
    pub fn clear(&mut self) -> io::Result<()> {
        let removed = self.inventory.remove_all();
        self.inventory.save()?;
        removed.map(drop)
    }

    /// Makes a folder for a finding, and returns its path relative to this one.
    pub fn make_folder(&mut self, name: &str) -> io::Result<PathBuf> {
        let path = self.path.join(name);
        if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            return Ok(name.into());
        }
        let name = self.free_name(Path::new(name));
        self.inventory.add_folder(&name)?;
        self.inventory.save()?;
        fs::create_dir(self.path.join(&name))?;
        Ok(name)
    }

    /// Writes a file and returns its path. The name gets a number if a file of the user's already
    /// has it.
    pub fn write(&mut self, name: impl AsRef<Path>, bytes: &[u8]) -> io::Result<PathBuf> {
        let path = self.record(name.as_ref(), bytes)?;
        whole_file::write(&path, bytes)?;
        Ok(path)
    }

    /// Like `write`, for a file that holds a secret.
    pub fn write_private(&mut self, name: impl AsRef<Path>, bytes: &[u8]) -> io::Result<PathBuf> {
        let path = self.record(name.as_ref(), bytes)?;
        whole_file::write_private(&path, bytes)?;
        Ok(path)
    }

    /// Adds a file to the inventory before it is written, so that a crash leaves no file of ours
    /// that looks like the user's.
    fn record(&mut self, name: &Path, bytes: &[u8]) -> io::Result<PathBuf> {
        let name = self.free_name(name);
        self.inventory.add_file(&name, bytes)?;
        self.inventory.save()?;
        Ok(self.path.join(name))
    }

    /// Returns `wanted` or, if the user has a file of that name, a numbered name such as
    /// `junit-2.xml`.
    fn free_name(&mut self, wanted: &Path) -> PathBuf {
        let mut name = wanted.to_owned();
        let mut number = 1;
        while self.path.join(&name).symlink_metadata().is_ok() && !self.inventory.owns(&name) {
            number += 1;
            let stem = wanted.file_stem().unwrap_or_default().display();
            name = wanted.with_file_name(format!("{stem}-{number}"));
            name.set_extension(wanted.extension().unwrap_or_default());
        }
        if name != wanted {
            let paths = (self.path.join(wanted), self.path.join(&name));
            self.renamed.push(paths);
        }
        name
    }
}

/// Release 0.2.0 kept no record, but its report names its findings. It wrote their files just
/// before the report, so a newer one has been edited.
fn add_files_of_0_2(inventory: &mut Inventory, folder: &Path) -> io::Result<()> {
    let read = |name: &Path| files::read(&folder.join(name), files::MAX_MIB).unwrap_or_default();
    let modified = |name: &Path| folder.join(name).metadata()?.modified();
    let report_bytes = read(Path::new(REPORT));
    let report: Value = serde_json::from_slice(&report_bytes).unwrap_or_default();
    let is_ours = ["findings", "cases", "notRun"].map(|key| report[key].is_array()) == [true; 3];
    if !is_ours {
        return Ok(());
    }
    inventory.add_file(Path::new(REPORT), &report_bytes)?;
    let junit = read(Path::new(JUNIT));
    if String::from_utf8_lossy(&junit).contains(r#"<testsuite name="vpodctl explore""#) {
        inventory.add_file(Path::new(JUNIT), &junit)?;
    }
    let report_time = modified(Path::new(REPORT))?;
    let findings = json::items(&report["findings"]).iter();
    for id in findings.filter_map(|finding| finding["id"].as_str()) {
        inventory.add_folder(Path::new(id))?;
        for name in [SCENARIO, OUTPUT, FINDING, TRACE].map(|name| Path::new(id).join(name)) {
            if modified(&name).is_ok_and(|time| time <= report_time) {
                inventory.add_file(&name, &read(&name))?;
            }
        }
    }
    Ok(())
}
