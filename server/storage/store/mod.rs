//! Stores a pod's session key, its assigned network and its registered apps.
//!
//! A change is on disk when its call returns. The caller makes one call at a time.

mod formats;
#[cfg(test)]
mod tests;

use std::cell::{Cell, RefCell};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::disk::{self, Context, DiskError};
use crate::util::retry;
use crate::util::text::encoding_warning;
use crate::wire::app::{App, SessionKey};
use crate::wire::provisioning::Network;

const KEY_FILE: &str = "TeslaKeyStore.key";
const APPS_FILE: &str = "LaunchApps.json";
const NETWORK_FILE: &str = "Network.json";

#[derive(Debug, Default, PartialEq)]
pub struct StoredPodData {
    pub key: Option<SessionKey>,
    pub apps: Vec<App>,
    pub network: Option<Network>,
    /// Each file that could not be used or was misread, why, and what became of it.
    pub problems: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
enum ReadError {
    #[error("{} is damaged: {cause}", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error(transparent)]
    Disk(#[from] DiskError),
}

#[derive(Clone, Debug)]
pub struct Store {
    folder: PathBuf,
    /// Set if the apps file could not be read, so that a save might overwrite unknown apps.
    apps_unread: Cell<bool>,
    /// The files that were not UTF-8, whose original bytes a save would lose.
    misread: RefCell<Vec<PathBuf>>,
}

impl Store {
    /// Touches no file. The folder is made by the first write.
    pub fn new(pod_dir: PathBuf) -> Self {
        Self {
            folder: pod_dir,
            apps_unread: Cell::new(false),
            misread: RefCell::default(),
        }
    }

    pub fn load(&self) -> StoredPodData {
        let mut stored = StoredPodData::default();
        let problems = &mut stored.problems;
        let entries = disk::list(&self.folder).unwrap_or_else(|error| {
            problems.push(error.to_string());
            self.apps_unread.set(true);
            Vec::new()
        });
        for entry in entries {
            let path = entry.path();
            match entry.file_name().to_str().unwrap_or_default() {
                KEY_FILE => stored.key = value_or_report(&path, read(&path, read_key), problems),
                APPS_FILE => {
                    let apps = self.load_text(&path, formats::read_apps, problems);
                    self.apps_unread.set(apps.is_none());
                    stored.apps = apps.unwrap_or_default();
                }
                NETWORK_FILE => {
                    stored.network = self.load_text(&path, formats::read_network, problems)
                }
                name if name.starts_with(disk::TEMPORARY_PREFIX) => {
                    problems.extend(disk::remove(&path).err().map(|error| error.to_string()));
                }
                _ => {}
            }
        }
        stored.network = stored.network.filter(|_| stored.key.is_some());
        stored
    }

    fn load_text<T>(
        &self,
        path: &Path,
        parse: fn(&[u8]) -> Result<T, String>,
        problems: &mut Vec<String>,
    ) -> Option<T> {
        let mut warning = None;
        let found = read(path, |bytes| {
            warning = encoding_warning(path.display(), bytes);
            parse(bytes)
        });
        if found.is_ok() && warning.is_some() {
            self.misread.borrow_mut().push(path.to_owned());
        }
        problems.extend(warning);
        value_or_report(path, found, problems)
    }

    /// The key is written last, because it is what makes a pod provisioned.
    pub fn save_key(
        &self,
        key: &SessionKey,
        network: Option<&Network>,
        warn: impl Fn(String),
    ) -> Result<(), DiskError> {
        self.copy_if_misread(NETWORK_FILE, warn)?;
        match network {
            Some(network) => {
                self.write(NETWORK_FILE, formats::write_network(network).as_bytes())?
            }
            None => self.remove(&[NETWORK_FILE])?,
        }
        self.write(KEY_FILE, &key.to_key_file())
    }

    pub fn save_apps(&self, apps: &[App], warn: impl Fn(String)) -> Result<(), DiskError> {
        let path = self.folder.join(APPS_FILE);
        let metadata = || disk::if_present(path.symlink_metadata()).context("read", &path);
        if self.apps_unread.get() && metadata()?.is_some() {
            let cause = "it could not be read when the pod was added; restart the server, or wipe \
                         the pod's apps";
            return Err(io::Error::other(cause)).context("replace", &path);
        }
        self.apps_unread.set(false);
        self.copy_if_misread(APPS_FILE, warn)?;
        self.write(APPS_FILE, formats::write_apps(apps).as_bytes())
    }

    pub fn remove_apps(&self) -> Result<(), DiskError> {
        self.remove(&[APPS_FILE])
    }

    pub fn remove_key(&self) -> Result<(), DiskError> {
        self.remove(&[NETWORK_FILE, KEY_FILE])
    }

    /// Keeps the bytes of a misread file that is about to be replaced, and says where.
    fn copy_if_misread(&self, name: &str, warn: impl Fn(String)) -> Result<(), DiskError> {
        let path = self.folder.join(name);
        if !self.misread.borrow().contains(&path) {
            return Ok(());
        }
        if let Some(bytes) = disk::if_present(fs::read(&path)).context("read", &path)? {
            let copy = unused_name(&path, "original");
            disk::write_atomically(&copy, &bytes)?;
            let path = path.display();
            let copy = copy.display();
            warn(format!(
                "{path} was not UTF-8, so it is kept as {copy} before it is replaced"
            ));
        }
        self.misread.borrow_mut().retain(|other| *other != path);
        Ok(())
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<(), DiskError> {
        disk::create_folder(&self.folder)?;
        disk::write_atomically(&self.folder.join(name), bytes)
    }

    fn remove(&self, names: &[&str]) -> Result<(), DiskError> {
        let mut changed = false;
        for path in names.iter().map(|name| self.folder.join(name)) {
            let removed = disk::if_present(retry::remove_file(&path)).context("remove", &path)?;
            changed |= removed.is_some();
        }
        if changed {
            disk::sync_folder(&self.folder)?;
        }
        Ok(())
    }
}

/// Parses the key and the apps from the contents of the original's two files.
pub fn import(key_file: &[u8], apps_file: &[u8]) -> Result<(SessionKey, Vec<App>), String> {
    let key = read_key(key_file).map_err(|cause| format!("{KEY_FILE} is damaged: {cause}"))?;
    let apps = formats::read_apps(apps_file);
    let apps = apps.map_err(|cause| match encoding_warning(APPS_FILE, apps_file) {
        Some(warning) => format!("{APPS_FILE} is damaged: {cause}; {warning}"),
        None => format!("{APPS_FILE} is damaged: {cause}"),
    })?;
    Ok((key, apps))
}

fn read_key(bytes: &[u8]) -> Result<SessionKey, String> {
    SessionKey::from_key_file(bytes).map_err(|error| error.to_string())
}

fn read<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T, String>) -> Result<T, ReadError> {
    let damaged = |cause| ReadError::Damaged {
        path: path.to_owned(),
        cause,
    };
    // Reading a pipe or a device might never end.
    if !fs::metadata(path).context("read", path)?.is_file() {
        return Err(damaged("it is not a file".to_owned()));
    }
    let bytes = fs::read(path).context("read", path)?;
    parse(&bytes).map_err(damaged)
}

/// Returns what was read. A damaged file is renamed, so that the next save cannot overwrite it.
fn value_or_report<T>(
    path: &Path,
    found: Result<T, ReadError>,
    problems: &mut Vec<String>,
) -> Option<T> {
    let error = match found {
        Ok(value) => return Some(value),
        Err(error) => error,
    };
    problems.push(match &error {
        // The file may be intact, as when the server has run out of descriptors.
        ReadError::Disk(cause) if cause.kind() != ErrorKind::PermissionDenied => error.to_string(),
        _ => match set_aside(path) {
            Ok(aside) => format!("{error}; it was set aside as {}", aside.display()),
            Err(failure) => format!("{error}; and {failure}"),
        },
    });
    None
}

fn set_aside(path: &Path) -> Result<PathBuf, DiskError> {
    let aside = unused_name(path, "damaged");
    retry::rename(path, &aside).context("set aside", path)?;
    Ok(aside)
}

fn unused_name(path: &Path, label: &str) -> PathBuf {
    let mut names = (1_u64..).map(|number| path.with_added_extension(format!("{label}-{number}")));
    let free = names.find(|name| name.symlink_metadata().is_err());
    free.expect("the numbers do not run out")
}
