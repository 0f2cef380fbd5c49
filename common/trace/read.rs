//! Reads a trace from someone else's machine, within limits. Nothing of it reaches the disk.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use super::events::{self, EventFile};
use super::files::Files;
use super::{
    EVENTS, FORMAT_VERSION, LAB_MANIFEST, MANIFEST, MAX_PART_BYTES, MAX_UNPACKED_BYTES, MISSIONS,
    OUTPUT, SERVER_LOG, TRAFFIC, lab, locate,
};
use crate::api::client::{MAX_OUTPUT_BYTES, PodIds, end_of_output};
use crate::api::{json, v1};
use crate::util::text::excerpt;
use crate::wire::dialect::Dialect;

/// An empty JSON object or text takes a hundred times its size in memory, so they are counted.
const MAX_VALUES_IN_A_PART: usize = 4_000_000;
const MAX_VALUES: usize = 64_000_000;
const MAX_OBJECTS: usize = 16_000_000;
const COUNTED_AT_ONCE_BYTES: usize = 256 << 10;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("it is no trace, which is a zip with a {MANIFEST}")]
    NoTrace,
    #[error("it is no trace, which is a zip with a {MANIFEST}, and has none inside; it holds {0}")]
    NoTraceInside(String),
    #[error("it holds {count} traces: {names}; {advice}")]
    Several {
        count: usize,
        names: String,
        advice: &'static str,
    },
    #[error("it holds over {0} files; name the trace itself")]
    TooManyFiles(usize),
    #[error("it holds {0}, which does not open: {1}")]
    Inside(String, Box<ReadError>),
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
    /// In a trace of several servers, this is their manifests merged into one.
    pub manifest: v1::TraceManifest,
    /// This list is empty in the trace of one server.
    pub servers: Vec<v1::TraceServer>,
    pub ids: PodIds,
    /// The index and the dialect of each server that has a trace.
    dialects: Vec<(usize, String)>,
    /// What the manifests have used of the limits on JSON.
    manifest_counts: JsonCounts,
    files: Files,
}

#[derive(Clone, Copy, Default)]
struct JsonCounts {
    /// Objects are counted by their opening braces.
    objects: usize,
    /// Values are counted by their commas.
    values: usize,
}

impl JsonCounts {
    fn add(&mut self, text: &[u8]) -> Result<(), ReadError> {
        self.objects += count(text, b'{');
        self.values += count(text, b',');
        if self.objects > MAX_OBJECTS || self.values > MAX_VALUES {
            return Err(ReadError::TooLarge(
                "16 million JSON objects and 64 million values",
            ));
        }
        Ok(())
    }
}

/// A server's manifest. Its eggs are parsed apart from the rest, since there is one for each pod in
/// each mission, and the parser of any message takes ten times the memory.
#[derive(serde::Deserialize)]
struct ManifestParts {
    #[serde(default)]
    eggs: Vec<EggFields>,
    #[serde(flatten)]
    rest: serde_json::Value,
}

#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct EggFields {
    pod: u32,
    cursor: String,
    file: String,
}

#[derive(serde::Deserialize)]
#[serde(rename_all = "camelCase")]
struct FormatVersionField {
    format_version: Option<u64>,
}

pub(super) fn damaged(name: &str, cause: impl std::fmt::Display) -> ReadError {
    ReadError::Damaged(format!("{}: {cause}", excerpt(name)))
}

impl Archive {
    /// `path` is a trace, the folder that it was unpacked into, or a zip or folder that holds one.
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        Self::of_files(locate::trace_at(path)?)
    }

    /// Opens a trace that has just been written, and is still in memory.
    pub fn from_bytes(bytes: bytes::Bytes) -> Result<Self, ReadError> {
        Self::of_files(Files::of_zip_bytes(bytes)?)
    }

    fn of_files(files: Files) -> Result<Self, ReadError> {
        if unpacked_size(&files) > MAX_UNPACKED_BYTES {
            return Err(ReadError::TooLarge("1 GiB in all"));
        }
        let mut archive = Self {
            files,
            manifest: Default::default(),
            servers: Vec::new(),
            ids: PodIds::default(),
            dialects: Vec::new(),
            manifest_counts: JsonCounts::default(),
        };
        archive.read_manifests()?;
        Ok(archive)
    }

    fn read_manifests(&mut self) -> Result<(), ReadError> {
        let Some(bytes) = self.entry(LAB_MANIFEST, MAX_PART_BYTES)? else {
            let bytes = self.entry(MANIFEST, MAX_PART_BYTES)?;
            self.manifest = parse_manifest(MANIFEST, &bytes.ok_or(ReadError::NoTrace)?)?;
            self.dialects.push((0, self.manifest.dialect.clone()));
            return Ok(());
        };
        self.servers = parse_lab_manifest(&bytes)?.servers;
        self.ids.servers = self.servers.iter().map(|it| it.name.clone()).collect();
        let mut manifests = Vec::new();
        for server_index in 0..self.servers.len() {
            if self.servers[server_index].problem.is_empty() {
                let name = self.path(server_index, MANIFEST);
                let bytes = self.required(&name, MAX_PART_BYTES)?;
                self.manifest_counts.add(&bytes)?;
                let mut own = parse_manifest(&name, &bytes)?;
                self.translation(server_index)
                    .manifest(&mut own)
                    .map_err(|it| damaged(&name, it))?;
                self.dialects.push((server_index, own.dialect.clone()));
                manifests.push(own);
            }
        }
        let merged = manifests.into_iter().reduce(lab::merge);
        self.manifest = merged.ok_or_else(|| damaged(LAB_MANIFEST, "it has no server"))?;
        Ok(())
    }

    fn path(&self, server_index: usize, name: &str) -> String {
        if self.servers.is_empty() {
            name.to_owned()
        } else {
            lab::folder(server_index) + name
        }
    }

    fn server_indexes(&self) -> Vec<usize> {
        self.dialects
            .iter()
            .map(|(server_index, _)| *server_index)
            .collect()
    }

    fn translation(&self, server_index: usize) -> lab::Translation<'_> {
        lab::Translation {
            ids: &self.ids,
            server_index,
            server: &self.servers[server_index],
        }
    }

    /// Passes each event to `visit`, oldest first. Each has a cursor, a pod and a time.
    pub fn for_each_event(&self, visit: impl FnMut(v1::Event)) -> Result<(), ReadError> {
        let mut counts = self.manifest_counts;
        let mut files = Vec::new();
        for server_index in self.server_indexes() {
            let name = self.path(server_index, EVENTS);
            self.count_json(&name, &mut counts)?;
            let is_lab = !self.servers.is_empty();
            files.push(EventFile {
                file: self.files.open_file(&name)?,
                translation: is_lab.then(|| self.translation(server_index)),
            });
        }
        events::merge(&mut files, visit)
    }

    /// Whether the trace lists its missions. One of format 1 does not.
    pub fn has_missions(&self) -> bool {
        self.manifest.format_version > 1
    }

    /// Returns the missions that the trace lists. In a lab's trace, these are the joined ones.
    pub fn missions(&self) -> Result<Vec<v1::Mission>, ReadError> {
        self.count_json(MISSIONS, &mut self.manifest_counts.clone())?;
        let mut file = self.files.open_file(MISSIONS)?;
        let mut lines = BufReader::new(file.reader()?);
        let reader = json::Reader::<v1::Mission>::default();
        let mut missions = Vec::new();
        let mut line = Vec::new();
        let mut number: usize = 1;
        while events::read_line(&mut lines, MISSIONS, &mut line)? {
            let bad = |cause: String| damaged(MISSIONS, format_args!("line {number}: {cause}"));
            missions.extend(events::parse_line(&reader, &line).map_err(bad)?);
            line.clear();
            number += 1;
        }
        Ok(missions)
    }

    /// Counts a file's JSON without parsing it, so that a trace past the limits is refused quickly.
    fn count_json(&self, name: &str, counts: &mut JsonCounts) -> Result<(), ReadError> {
        let mut file = self.files.open_file(name)?;
        let mut reader = BufReader::with_capacity(COUNTED_AT_ONCE_BYTES, file.reader()?);
        loop {
            let bytes = reader.fill_buf().map_err(|error| damaged(name, error))?;
            let length = bytes.len();
            if length == 0 {
                return Ok(());
            }
            counts.add(bytes)?;
            reader.consume(length);
        }
    }

    pub fn egg(&self, file: &str) -> Result<Vec<u8>, ReadError> {
        // Only these folders count towards the limit on a trace's size.
        if !file.starts_with("eggs/") && !file.starts_with("servers/") {
            return Err(damaged(file, "it is not among the trace's eggs"));
        }
        self.required(file, MAX_PART_BYTES)
    }

    /// Fails if an egg that the manifest lists cannot be read.
    pub fn check_eggs(&self) -> Result<(), ReadError> {
        let mut checked = HashSet::new();
        for egg in &self.manifest.eggs {
            if checked.insert(&egg.file) {
                self.egg(&egg.file)?;
            }
        }
        Ok(())
    }

    /// Returns each server's dialect by the server's index. There is at least one.
    pub fn dialects(&self) -> Result<BTreeMap<usize, Dialect>, ReadError> {
        let dialects = self.dialects.iter().map(|(server_index, text)| {
            let bad = |error| damaged(MANIFEST, format_args!("dialect: {error}"));
            let dialect = Dialect::parse(text.as_bytes()).map_err(bad)?;
            Ok((*server_index, dialect))
        });
        dialects.collect()
    }

    /// What the console's command printed. It is empty if the trace does not have that.
    pub fn command_output(&self) -> Result<String, ReadError> {
        self.end_of_text(OUTPUT)
    }

    /// Returns each server's log, with the server's index.
    pub fn server_logs(&self) -> Result<Vec<(usize, String)>, ReadError> {
        let read = |index| Ok((index, self.end_of_text(&self.path(index, SERVER_LOG))?));
        self.server_indexes().into_iter().map(read).collect()
    }

    /// Only a trace that someone has edited has a text that needs cutting.
    fn end_of_text(&self, name: &str) -> Result<String, ReadError> {
        let bytes = self.entry(name, MAX_PART_BYTES)?.unwrap_or_default();
        Ok(end_of_output(
            &crate::util::text::decode(&bytes),
            2 * MAX_OUTPUT_BYTES,
        ))
    }

    /// One pcapng section for each server that recorded.
    pub fn traffic(&self) -> Result<Vec<u8>, ReadError> {
        let mut sections = Vec::new();
        for server_index in self.server_indexes() {
            sections.extend(self.entry(&self.path(server_index, TRAFFIC), MAX_UNPACKED_BYTES)?);
        }
        Ok(sections.concat())
    }

    fn required(&self, name: &str, limit: u64) -> Result<Vec<u8>, ReadError> {
        self.entry(name, limit)?
            .ok_or_else(|| damaged(name, "it is missing"))
    }

    fn entry(&self, name: &str, limit: u64) -> Result<Option<Vec<u8>>, ReadError> {
        match self.files.size(name) {
            None => Ok(None),
            Some(size) if size > limit => Err(part_too_large()),
            Some(_) => self.files.read(name).map(Some),
        }
    }
}

/// The size of the trace's own files. A user's folder or artifact may hold others beside them.
fn unpacked_size(files: &Files) -> u64 {
    let is_own = |name: &&str| {
        [MANIFEST, LAB_MANIFEST, EVENTS, MISSIONS, TRAFFIC].contains(name)
            || name.starts_with("eggs/")
            || name.starts_with("servers/")
    };
    let sizes = files
        .names()
        .filter(is_own)
        .filter_map(|name| files.size(name));
    sizes.fold(0, u64::saturating_add)
}

fn part_too_large() -> ReadError {
    ReadError::TooLarge(
        "64 MiB for an egg, and that and 4 million JSON values for the manifest, an event or a mission",
    )
}

fn count(text: &[u8], wanted: u8) -> usize {
    // The compiler counts many bytes at once if their sum fits into a byte too.
    let count_in = |piece: &[u8]| piece.iter().map(|it| u8::from(*it == wanted)).sum::<u8>();
    let pieces = text.chunks(128);
    pieces.map(|piece| usize::from(count_in(piece))).sum()
}

pub(super) fn check_size(text: &[u8]) -> Result<(), ReadError> {
    let is_large = text.len() > MAX_VALUES_IN_A_PART && count(text, b',') > MAX_VALUES_IN_A_PART;
    if is_large || text.len() as u64 > MAX_PART_BYTES {
        return Err(part_too_large());
    }
    Ok(())
}

/// Returns the text of a manifest, if this program reads its format.
fn manifest_text<'a>(name: &str, bytes: &'a [u8]) -> Result<Cow<'a, str>, ReadError> {
    check_size(bytes)?;
    let text = crate::util::text::decode(bytes);
    // The version alone comes first, since a newer format may have changed all the rest.
    let version: FormatVersionField =
        serde_json::from_str(&text).map_err(|it| damaged(name, it))?;
    match version.format_version {
        None | Some(0) => Err(ReadError::NoTrace),
        Some(newer) if newer > FORMAT_VERSION.into() => Err(ReadError::Newer(newer)),
        Some(_) => Ok(text),
    }
}

fn parse_lab_manifest(bytes: &[u8]) -> Result<v1::LabTraceManifest, ReadError> {
    let text = manifest_text(LAB_MANIFEST, bytes)?;
    json::from_str_lenient(&text).map_err(|cause| damaged(LAB_MANIFEST, cause))
}

fn parse_manifest(name: &str, bytes: &[u8]) -> Result<v1::TraceManifest, ReadError> {
    let text = manifest_text(name, bytes)?;
    let ManifestParts { eggs, rest } =
        serde_json::from_str(&text).map_err(|error| damaged(name, error))?;
    let rest_text = rest.to_string();
    drop(rest);
    let mut manifest: v1::TraceManifest =
        json::from_str_lenient(&rest_text).map_err(|cause| damaged(name, cause))?;
    let to_message = |EggFields { pod, cursor, file }| v1::TraceEgg { pod, cursor, file };
    manifest.eggs = eggs.into_iter().map(to_message).collect();
    Ok(manifest)
}
