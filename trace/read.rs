//! Reads a trace from someone else's machine, within limits. Nothing of it reaches the disk.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use zip::ZipArchive;
use zip::result::ZipError;

use super::{EVENTS, FORMAT_VERSION, MANIFEST, MAX_PART_BYTES, MAX_UNPACKED_BYTES, TRAFFIC};
use crate::api::{json, v1};
use crate::util::text::excerpt;
use crate::wire::dialect::Dialect;

/// An empty JSON object or text takes a hundred times its size in memory, so they are counted.
const MAX_VALUES_IN_A_PART: usize = 4_000_000;
const MAX_VALUES: usize = 64_000_000;
const MAX_OBJECTS: usize = 16_000_000;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("it is no trace, which is a zip with a {MANIFEST}")]
    NoTrace,
    #[error("it is cut short or damaged: {0}")]
    Damaged(String),
    #[error(
        "its format is {0}, and this vpodctl reads up to {FORMAT_VERSION}; use a newer vpodctl"
    )]
    Newer(u64),
    #[error("it unpacks to more than the limit, which is {0}")]
    TooLarge(&'static str),
}

pub struct Archive {
    pub manifest: v1::TraceManifest,
    zip: ZipArchive<BufReader<File>>,
}

#[derive(serde::Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    format_version: Option<u64>,
}

fn damaged(name: &str, cause: impl std::fmt::Display) -> ReadError {
    ReadError::Damaged(format!("{}: {cause}", excerpt(name)))
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        let (mut file, mut start) = (File::open(path)?, Vec::new());
        file.by_ref().take(2).read_to_end(&mut start)?;
        if start != b"PK" {
            return Err(ReadError::NoTrace);
        }
        let zip = ZipArchive::new(BufReader::new(file));
        let mut archive = Self {
            zip: zip.map_err(|error| ReadError::Damaged(error.to_string()))?,
            manifest: Default::default(),
        };
        let mut unpacked = 0_u64;
        for index in 0..archive.zip.len() {
            let entry = archive.zip.by_index_raw(index);
            let entry = entry.map_err(|error| ReadError::Damaged(error.to_string()))?;
            unpacked = unpacked.saturating_add(entry.size());
        }
        if unpacked > MAX_UNPACKED_BYTES {
            return Err(ReadError::TooLarge("1 GiB in all"));
        }
        let manifest = archive.entry(MANIFEST, MAX_PART_BYTES)?;
        archive.manifest = parse_manifest(&manifest.ok_or(ReadError::NoTrace)?)?;
        Ok(archive)
    }

    /// Oldest first. Each has a cursor, a pod and a time.
    pub fn events(&mut self) -> Result<Vec<v1::Event>, ReadError> {
        let bytes = self.required(EVENTS, MAX_UNPACKED_BYTES)?;
        if count(&bytes, b'{') > MAX_OBJECTS || count(&bytes, b',') > MAX_VALUES {
            return Err(ReadError::TooLarge(
                "16 million JSON objects and 64 million values",
            ));
        }
        let text = String::from_utf8(bytes).map_err(|error| damaged(EVENTS, error))?;
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let parse_share = |share: usize| {
            let start = text.len() * share / threads;
            let end = text.len() * (share + 1) / threads;
            let own = (1..).zip(text.lines()).filter(|(_, line)| {
                let offset = line.as_ptr().addr() - text.as_ptr().addr();
                (start..end).contains(&offset) && !line.is_empty()
            });
            let reader = json::Reader::default();
            own.map(|(number, line)| parse_event(&reader, number, line))
                .collect::<Result<Vec<_>, _>>()
        };
        std::thread::scope(|scope| {
            let workers =
                Vec::from_iter((0..threads).map(|it| scope.spawn(move || parse_share(it))));
            let mut events = Vec::new();
            for worker in workers {
                events.append(&mut worker.join().expect("parsing does not panic")?);
            }
            Ok(events)
        })
    }

    pub fn egg(&mut self, file: &str) -> Result<Vec<u8>, ReadError> {
        self.required(file, MAX_PART_BYTES)
    }

    pub fn dialect(&self) -> Result<Dialect, ReadError> {
        let dialect = Dialect::parse(self.manifest.dialect.as_bytes());
        dialect.map_err(|error| damaged(MANIFEST, format_args!("dialect: {error}")))
    }

    /// `None` if the server did not record.
    pub fn traffic(&mut self) -> Result<Option<Vec<u8>>, ReadError> {
        self.entry(TRAFFIC, MAX_UNPACKED_BYTES)
    }

    fn required(&mut self, name: &str, limit: u64) -> Result<Vec<u8>, ReadError> {
        (self.entry(name, limit)?).ok_or_else(|| damaged(name, "it is missing"))
    }

    fn entry(&mut self, name: &str, limit: u64) -> Result<Option<Vec<u8>>, ReadError> {
        let entry = match self.zip.by_name(name) {
            Err(ZipError::FileNotFound) => return Ok(None),
            entry => entry.map_err(|error| damaged(name, error))?,
        };
        let (size, mut bytes) = (entry.size(), Vec::new());
        if size > limit {
            return Err(too_large_a_part());
        }
        // The checksum is compared at the entry's end, so one more byte is asked for.
        let read = entry.take(size + 1).read_to_end(&mut bytes);
        match read.map_err(|error| damaged(name, error))? as u64 == size {
            true => Ok(Some(bytes)),
            false => Err(damaged(name, "its size is not the one that the zip lists")),
        }
    }
}

fn too_large_a_part() -> ReadError {
    ReadError::TooLarge(
        "64 MiB for an egg, and that and 4 million JSON values for the manifest or an event",
    )
}

fn count(text: &[u8], wanted: u8) -> usize {
    text.iter().filter(|byte| **byte == wanted).count()
}

fn check_size(text: &[u8]) -> Result<(), ReadError> {
    let is_large = text.len() > MAX_VALUES_IN_A_PART && count(text, b',') > MAX_VALUES_IN_A_PART;
    match is_large || text.len() as u64 > MAX_PART_BYTES {
        true => Err(too_large_a_part()),
        false => Ok(()),
    }
}

fn parse_manifest(bytes: &[u8]) -> Result<v1::TraceManifest, ReadError> {
    check_size(bytes)?;
    let text = crate::util::text::decode(bytes);
    // The version alone comes first, since a newer format may have changed all the rest.
    let version: Version = serde_json::from_str(&text).map_err(|it| damaged(MANIFEST, it))?;
    match version.format_version {
        None | Some(0) => Err(ReadError::NoTrace),
        Some(newer) if newer > FORMAT_VERSION.into() => Err(ReadError::Newer(newer)),
        Some(_) => json::from_str_lenient(&text).map_err(|cause| damaged(MANIFEST, cause)),
    }
}

fn parse_event(
    reader: &json::Reader<v1::Event>,
    number: usize,
    line: &str,
) -> Result<v1::Event, ReadError> {
    check_size(line.as_bytes())?;
    let bad = |cause: &str| damaged(EVENTS, format_args!("line {number}: {cause}"));
    let event = reader.read(line).map_err(|cause| bad(&cause))?;
    match event.cursor.is_empty() || event.pod == 0 || event.time.is_none() {
        true => Err(bad("an event needs a cursor, a pod and a time")),
        false => Ok(event),
    }
}
