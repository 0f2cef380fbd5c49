//! The record of what vPOD itself put into a folder, so that it removes nothing else there.
//!
//! Every path here is relative to that folder. Links are never followed, and are never vPOD's own.
//! Programs that share a folder must take turns, from `read` to `save`.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{retry, text, whole_file};

pub const FILE_NAME: &str = ".vpod-inventory.json";
const VERSION: u32 = 1;

#[derive(Clone, Debug)]
pub struct Inventory {
    folder: PathBuf,
    entries: Entries,
    was_found: bool,
}

/// The entries by path. A path has `/` between its names on every system.
type Entries = BTreeMap<String, Entry>;

/// The stored form, which every later release must read.
#[derive(Serialize, Deserialize)]
struct Record<E> {
    version: u32,
    entries: E,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    Folder,
    File(Fingerprint),
}

/// Shows whether a file has changed. The checksum decides if there is one, and otherwise the
/// modification time.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Fingerprint {
    size: u64,
    /// Nanoseconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    modified_ns: Option<i128>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sha256: Option<String>,
}

impl Inventory {
    pub fn empty(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            entries: Entries::new(),
            was_found: false,
        }
    }

    /// A missing record, or folder, reads as empty. A record that is damaged, or from a later
    /// release, is an error of the kind `InvalidData`. Every error here names its path.
    pub fn read(folder: &Path) -> io::Result<Self> {
        let path = folder.join(FILE_NAME);
        let mut inventory = Self::empty(folder);
        match read_entries(&path) {
            Ok(entries) => {
                inventory.entries = entries;
                inventory.was_found = true;
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(failure("read", &path, error)),
        }
        Ok(inventory)
    }

    /// Whether `read` found a record.
    pub fn was_found(&self) -> bool {
        self.was_found
    }

    /// Writes the record, or removes it if it lists nothing.
    pub fn save(&self) -> io::Result<()> {
        let path = self.folder.join(FILE_NAME);
        // A symlink is removed first, because a write would follow it out of the folder.
        if self.entries.is_empty() || path.is_symlink() {
            match retry::remove_file(&path) {
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    return Err(failure("remove", &path, error));
                }
                _ => {}
            }
        }
        if self.entries.is_empty() {
            return Ok(());
        }
        let record = Record {
            version: VERSION,
            entries: &self.entries,
        };
        let bytes = serde_json::to_vec(&record)?;
        whole_file::write(&path, &bytes).map_err(|error| failure("write", &path, error))
    }

    /// Adds a folder that vPOD made. What is in it is added separately.
    pub fn add_folder(&mut self, path: &Path) -> io::Result<()> {
        let key = key_for_path(path)?;
        self.entries.insert(key, Entry::Folder);
        Ok(())
    }

    /// Adds a file that vPOD wrote, or is about to write, with these bytes.
    pub fn add_file(&mut self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let fingerprint = Fingerprint {
            size: bytes.len() as u64,
            modified_ns: None,
            sha256: Some(hex::encode(Sha256::digest(bytes))),
        };
        self.entries
            .insert(key_for_path(path)?, Entry::File(fingerprint));
        Ok(())
    }

    /// Adds a file without reading it. A copy that does not keep its time counts as changed.
    pub fn add_file_by_time(&mut self, path: &Path, metadata: &Metadata) -> io::Result<()> {
        let fingerprint = Fingerprint {
            size: metadata.len(),
            modified_ns: modified_ns(metadata),
            sha256: None,
        };
        self.entries
            .insert(key_for_path(path)?, Entry::File(fingerprint));
        Ok(())
    }

    /// Whether vPOD put something at this path, whatever has become of it since.
    pub fn lists(&self, path: &Path) -> bool {
        key_for_path(path).is_ok_and(|key| self.entries.contains_key(&key))
    }

    /// Whether this is a file that vPOD made and nobody has changed, or a folder that it made.
    pub fn owns(&self, path: &Path) -> bool {
        let Ok(key) = key_for_path(path) else {
            return false;
        };
        if self.crosses_symlink(&key) {
            return false;
        }
        let found = self.folder.join(&key).symlink_metadata();
        found.is_ok_and(|found| self.matches(&key, &found))
    }

    /// Removes the files that vPOD owns, and its folders that are then empty. Returns what is left,
    /// in order. A folder in which vPOD has nothing stands for all that is in it.
    ///
    /// The caller saves afterwards. After an error the record is as it was, and still right.
    pub fn remove_all(&mut self) -> io::Result<Vec<PathBuf>> {
        let mut leftovers = Leftovers::default();
        self.remove_contents("", &mut leftovers)?;
        self.entries.retain(|key, _| leftovers.keys.contains(key));
        Ok(leftovers.sorted_paths())
    }

    /// Like `remove_all`, for one file, or one sub-folder with what is in it.
    pub fn remove(&mut self, path: &Path) -> io::Result<Vec<PathBuf>> {
        let key = key_for_path(path)?;
        if self.crosses_symlink(&key) {
            return Ok(vec![path.to_owned()]);
        }
        let mut leftovers = Leftovers::default();
        self.remove_entry(&key, &mut leftovers)?;
        self.entries
            .retain(|other, _| !is_within(other, &key) || leftovers.keys.contains(other));
        Ok(leftovers.sorted_paths())
    }

    /// Drops a path, and all below it, from the record alone.
    pub fn forget(&mut self, path: &Path) {
        if let Ok(key) = key_for_path(path) {
            self.entries.retain(|other, _| !is_within(other, &key));
        }
    }

    /// Removal follows the folder's listing and only looks names up in the record, so no record
    /// can lead it outside. `prefix` is empty or ends with `/`.
    fn remove_contents(&self, prefix: &str, leftovers: &mut Leftovers) -> io::Result<()> {
        let folder = self.folder.join(prefix);
        let listing: Vec<fs::DirEntry> = match fs::read_dir(&folder).and_then(Iterator::collect) {
            Ok(listing) => listing,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            Err(error) => return Err(failure("list", &folder, error)),
        };
        for entry in listing {
            let name = entry.file_name();
            match name.to_str() {
                Some(FILE_NAME) if prefix.is_empty() => {}
                Some(name) => self.remove_entry(&format!("{prefix}{name}"), leftovers)?,
                None => leftovers.paths.push(Path::new(prefix).join(name)),
            }
        }
        Ok(())
    }

    fn remove_entry(&self, key: &str, leftovers: &mut Leftovers) -> io::Result<()> {
        let path = self.folder.join(key);
        let found = match path.symlink_metadata() {
            Ok(found) => found,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            Err(error) => return Err(failure("read", &path, error)),
        };
        let is_own = self.matches(key, &found);
        let prefix = format!("{key}/");
        let leftovers_before = leftovers.paths.len();
        if found.is_dir() && (is_own || self.lists_any_with(&prefix)) {
            self.remove_contents(&prefix, leftovers)?;
        }

        if leftovers.paths.len() > leftovers_before {
            leftovers.keys.insert(key.to_owned());
            return Ok(());
        }
        if !is_own {
            leftovers.keys.insert(key.to_owned());
            leftovers.paths.push(key.split('/').collect());
            return Ok(());
        }
        let removed = if found.is_dir() {
            fs::remove_dir(&path)
        } else {
            fs::remove_file(&path)
        };
        removed.map_err(|error| failure("remove", &path, error))
    }

    fn lists_any_with(&self, prefix: &str) -> bool {
        let next = self.entries.range(prefix.to_owned()..).next();
        next.is_some_and(|(key, _)| key.starts_with(prefix))
    }

    fn crosses_symlink(&self, key: &str) -> bool {
        let mut folders_above = key.match_indices('/').map(|(end, _)| &key[..end]);
        folders_above.any(|folder| self.folder.join(folder).is_symlink())
    }

    fn matches(&self, key: &str, found: &Metadata) -> bool {
        let fingerprint = match self.entries.get(key) {
            None => return false,
            Some(Entry::Folder) => return found.is_dir(),
            Some(Entry::File(fingerprint)) => fingerprint,
        };
        if !found.is_file() || found.len() != fingerprint.size {
            return false;
        }
        if let Some(recorded) = &fingerprint.sha256 {
            return checksum(&self.folder.join(key)).is_ok_and(|actual| actual == *recorded);
        }
        fingerprint.modified_ns.is_some() && fingerprint.modified_ns == modified_ns(found)
    }
}

/// The files and folders that a removal left in place.
#[derive(Default)]
struct Leftovers {
    /// The remaining paths that are reported to the caller.
    paths: Vec<PathBuf>,
    /// The keys of the remaining paths and of the folders above them. Their entries stay in the
    /// record.
    keys: HashSet<String>,
}

impl Leftovers {
    fn sorted_paths(mut self) -> Vec<PathBuf> {
        self.paths.sort();
        self.paths
    }
}

fn read_entries(path: &Path) -> io::Result<Entries> {
    let invalid = |cause: String| io::Error::new(ErrorKind::InvalidData, cause);
    // Reading a pipe or a device might never end.
    if !path.symlink_metadata()?.is_file() {
        return Err(invalid("it is not a file".to_owned()));
    }
    let bytes = fs::read(path)?;
    let source = text::decode(&bytes);
    let damaged = |error: serde_json::Error| {
        let cause = text::excerpt(&error.to_string());
        invalid(format!("it is damaged: {cause}"))
    };
    let parsed = serde_json::from_str::<Record<Entries>>(&source);
    // A later version may have entries of another shape.
    let version = match &parsed {
        Ok(record) => record.version,
        Err(_) => {
            let outline = serde_json::from_str::<Record<serde::de::IgnoredAny>>(&source);
            outline.map_or(VERSION, |record| record.version)
        }
    };
    if version != VERSION {
        return Err(invalid(format!(
            "it has version {version}, and this release of vPOD reads version {VERSION}"
        )));
    }
    let record = parsed.map_err(damaged)?;
    Ok(record.entries)
}

/// Converts a path to its key in the record. Fails if the path is empty, absolute or not Unicode,
/// or has `..` in it.
fn key_for_path(path: &Path) -> io::Result<String> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    let names = parts.map(|part| match part {
        Component::Normal(name) => name.to_str(),
        _ => None,
    });
    match names.collect::<Option<Vec<&str>>>() {
        Some(names) if !names.is_empty() => Ok(names.join("/")),
        _ => Err(io::Error::new(
            ErrorKind::InvalidInput,
            format!("{} is not a plain path below the folder", path.display()),
        )),
    }
}

fn is_within(key: &str, top: &str) -> bool {
    let rest = key.strip_prefix(top);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn modified_ns(metadata: &Metadata) -> Option<i128> {
    let modified = metadata.modified().ok()?;
    let time = jiff::Timestamp::try_from(modified).ok()?;
    Some(time.as_nanosecond())
}

fn checksum(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let mut hasher = Sha256::new();
    let mut chunk = vec![0; 64 << 10];
    loop {
        let length = file.read(&mut chunk)?;
        if length == 0 {
            return Ok(hex::encode(hasher.finalize()));
        }
        hasher.update(&chunk[..length]);
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}: {cause}", path.display())]
struct Failure {
    action: &'static str,
    path: PathBuf,
    cause: io::Error,
}

fn failure(action: &'static str, path: &Path, cause: io::Error) -> io::Error {
    let kind = cause.kind();
    let path = path.to_owned();
    io::Error::new(
        kind,
        Failure {
            action,
            path,
            cause,
        },
    )
}

/// The system's code for an error, also for one from this module.
pub fn os_error_code(error: &io::Error) -> Option<i32> {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(Failure { cause, .. }) => cause.raw_os_error(),
        None => error.raw_os_error(),
    }
}

#[cfg(test)]
mod tests;
