//! The files in a zip or in a folder, by their names with `/` between folders.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use zip::ZipArchive;

use super::ReadError;
use super::read::damaged;

/// A folder is listed nearest files first, and only this far, since it may be a whole disk.
pub(super) const MAX_FOLDER_ENTRIES: usize = 100_000;

trait ZipSource: Read + Seek + Send {}

impl<T: Read + Seek + Send> ZipSource for T {}

/// A zip's bytes. Each clone has a position of its own, so several files can be read at once.
#[derive(Clone)]
struct SharedSource {
    shared: Arc<Mutex<SourceAndPosition>>,
    position: u64,
}

/// The position is the one at which the source was left, or `None` if that is not known.
type SourceAndPosition = (Box<dyn ZipSource>, Option<u64>);

type Zip = ZipArchive<SharedSource>;

pub(super) struct Files {
    entries: BTreeMap<String, Entry>,
    /// The archive is `None` if the files are in a folder.
    zip: Option<Zip>,
    /// False for a folder that has more entries than were listed.
    pub is_complete: bool,
}

#[derive(Clone)]
struct Entry {
    size: u64,
    location: Location,
}

#[derive(Clone)]
enum Location {
    ZipIndex(usize),
    Path(PathBuf),
}

impl Files {
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        if path.is_dir() {
            return Ok(Self::of_folder(path)?);
        }
        Self::of_zip(BufReader::new(File::open(path)?))
    }

    pub fn of_zip_bytes(bytes: bytes::Bytes) -> Result<Self, ReadError> {
        Self::of_zip(Cursor::new(bytes))
    }

    fn of_zip(mut source: impl ZipSource + 'static) -> Result<Self, ReadError> {
        let mut start = Vec::new();
        source.by_ref().take(2).read_to_end(&mut start)?;
        if start != b"PK" {
            return Err(ReadError::NoTrace);
        }
        let unreadable = |error: zip::result::ZipError| ReadError::Damaged(error.to_string());
        let source: Box<dyn ZipSource> = Box::new(source);
        let source = SharedSource {
            shared: Arc::new(Mutex::new((source, None))),
            position: 0,
        };
        let mut zip = ZipArchive::new(source).map_err(unreadable)?;
        let mut entries = BTreeMap::new();
        for index in 0..zip.len() {
            let file = zip.by_index_raw(index).map_err(unreadable)?;
            if let Some(name) = plain_name(&String::from_utf8_lossy(file.name_raw())) {
                let entry = Entry {
                    size: file.size(),
                    location: Location::ZipIndex(index),
                };
                entries.insert(name, entry);
            }
        }
        Ok(Self {
            entries,
            zip: Some(zip),
            is_complete: true,
        })
    }

    /// Lists a folder's files. Links are skipped, so that a trace cannot name a file outside its
    /// folder.
    fn of_folder(top: &Path) -> io::Result<Self> {
        let mut files = Self {
            entries: BTreeMap::new(),
            zip: None,
            is_complete: true,
        };
        let mut listed = 0;
        let mut pending = VecDeque::from([(top.to_owned(), String::new())]);
        while let Some((folder, prefix)) = pending.pop_front() {
            let children = match fs::read_dir(&folder) {
                Ok(children) => children,
                Err(error) if folder == top => return Err(error),
                // A private folder that lies beside a trace does not keep it from opening.
                Err(_) => continue,
            };
            for child in children.flatten() {
                listed += 1;
                if listed > MAX_FOLDER_ENTRIES {
                    files.is_complete = false;
                    return Ok(files);
                }
                let Ok(metadata) = child.metadata() else {
                    continue;
                };
                let name = format!("{prefix}{}", child.file_name().display());
                if metadata.is_dir() {
                    pending.push_back((child.path(), name + "/"));
                } else if metadata.is_file()
                    && let Some(name) = plain_name(&name)
                {
                    let entry = Entry {
                        size: metadata.len(),
                        location: Location::Path(child.path()),
                    };
                    files.entries.insert(name, entry);
                }
            }
        }
        Ok(files)
    }

    pub fn is_zip(&self) -> bool {
        self.zip.is_some()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    /// Returns a file's unpacked size, or `None` if there is no such file.
    pub fn size(&self, name: &str) -> Option<u64> {
        self.entries.get(name).map(|entry| entry.size)
    }

    /// Keeps the files in `folder`, which is empty or ends in `/`, and names them from there.
    pub fn enter(mut self, folder: &str) -> Self {
        let inside = |(name, entry): (String, Entry)| {
            let rest = name.strip_prefix(folder)?;
            Some((rest.to_owned(), entry))
        };
        self.entries = self.entries.into_iter().filter_map(inside).collect();
        self
    }

    pub fn open_file(&self, name: &str) -> Result<OpenFile, ReadError> {
        let entry = self.entries.get(name);
        let entry = entry.ok_or_else(|| damaged(name, "it is missing"))?;
        Ok(OpenFile {
            name: name.to_owned(),
            entry: entry.clone(),
            zip: self.zip.clone(),
        })
    }

    /// Reads a whole file into memory, so the caller must first check its `size`.
    pub fn read(&self, name: &str) -> Result<Vec<u8>, ReadError> {
        let mut bytes = Vec::new();
        let read = self.open_file(name)?.reader()?.read_to_end(&mut bytes);
        read.map_err(|error| damaged(name, error))?;
        Ok(bytes)
    }

    /// Opens one of the files as a zip. One that is itself in a zip is unpacked into memory.
    pub fn open_inner_zip(&self, name: &str) -> Result<Self, ReadError> {
        match self.entries.get(name).map(|entry| &entry.location) {
            Some(Location::Path(path)) => Self::open(path),
            _ => Self::of_zip(Cursor::new(self.read(name)?)),
        }
    }
}

/// One file, which can be read while others are.
pub(super) struct OpenFile {
    pub name: String,
    entry: Entry,
    zip: Option<Zip>,
}

impl OpenFile {
    /// Returns the file's bytes. Reading fails if their size is not the one that was listed.
    pub fn reader(&mut self) -> Result<Box<dyn Read + '_>, ReadError> {
        let name = &self.name;
        let file: Box<dyn Read + '_> = match (&self.entry.location, &mut self.zip) {
            (Location::Path(path), _) => {
                Box::new(File::open(path).map_err(|error| damaged(name, error))?)
            }
            (Location::ZipIndex(index), Some(zip)) => {
                Box::new(zip.by_index(*index).map_err(|error| damaged(name, error))?)
            }
            (Location::ZipIndex(_), None) => unreachable!("only a zip has indexes"),
        };
        Ok(Box::new(ExactSize {
            file,
            remaining: self.entry.size,
        }))
    }
}

struct ExactSize<R> {
    file: R,
    remaining: u64,
}

impl<R: Read> Read for ExactSize<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read(buffer)? as u64;
        let has_ended_early = length == 0 && !buffer.is_empty() && self.remaining > 0;
        if has_ended_early || length > self.remaining {
            return Err(io::Error::other("its size is not the one that was listed"));
        }
        self.remaining -= length;
        Ok(length as usize)
    }
}

impl Read for SharedSource {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (source, left_at) = &mut *self.shared.lock();
        // A seek empties the file's buffer, so it is made only if needed.
        if left_at.take() != Some(self.position) {
            source.seek(SeekFrom::Start(self.position))?;
        }
        let length = source.read(buffer)?;
        self.position += length as u64;
        *left_at = Some(self.position);
        Ok(length)
    }
}

impl Seek for SharedSource {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = match to {
            SeekFrom::Start(position) => position,
            SeekFrom::Current(offset) => {
                let position = self.position.checked_add_signed(offset);
                position.ok_or(io::ErrorKind::InvalidInput)?
            }
            SeekFrom::End(_) => {
                let (source, left_at) = &mut *self.shared.lock();
                *left_at = None;
                source.seek(to)?
            }
        };
        Ok(self.position)
    }
}

/// A name without what zip tools add: `./`, and `\` for `/`. `None` for a folder, and for the
/// attributes that macOS stores beside each file.
fn plain_name(name: &str) -> Option<String> {
    let parts = name.split(['/', '\\']);
    let parts = Vec::from_iter(parts.filter(|part| !matches!(*part, "" | ".")));
    let is_folder = name.ends_with(['/', '\\']);
    if is_folder || parts.last()?.starts_with("._") {
        return None;
    }
    Some(parts.join("/"))
}
