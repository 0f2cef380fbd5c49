//! Reads a trace from someone else's machine, within limits. Nothing of it reaches the disk.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use super::files::Files;
use super::{
    EVENTS, FORMAT_VERSION, LAB_MANIFEST, MANIFEST, MAX_PART_BYTES, MAX_UNPACKED_BYTES, TRAFFIC,
    lab, locate,
};
use crate::api::client::PodIds;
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
    /// How many JSON objects have been read, counted by their opening braces.
    objects_read: usize,
    /// How many JSON values have been read, counted by their commas.
    values_read: usize,
    files: Files,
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
        let files = locate::trace_at(path)?;
        if unpacked_size(&files) > MAX_UNPACKED_BYTES {
            return Err(ReadError::TooLarge("1 GiB in all"));
        }
        let mut archive = Self {
            files,
            manifest: Default::default(),
            servers: Vec::new(),
            ids: PodIds::default(),
            dialects: Vec::new(),
            objects_read: 0,
            values_read: 0,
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
        self.servers = parse_manifest::<v1::LabTraceManifest>(LAB_MANIFEST, &bytes)?.servers;
        self.ids.servers = self.servers.iter().map(|it| it.name.clone()).collect();
        let mut manifests = Vec::new();
        for server_index in 0..self.servers.len() {
            if self.servers[server_index].problem.is_empty() {
                let name = self.path(server_index, MANIFEST);
                let bytes = self.json(&name, MAX_PART_BYTES)?;
                let mut own: v1::TraceManifest = parse_manifest(&name, &bytes)?;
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

    /// Returns the events, oldest first. Each has a cursor, a pod and a time.
    pub fn events(&mut self) -> Result<Vec<v1::Event>, ReadError> {
        if self.servers.is_empty() {
            return self.events_in(EVENTS);
        }
        let mut events = Vec::new();
        for server_index in self.server_indexes() {
            let name = self.path(server_index, EVENTS);
            let mut last = SystemTime::UNIX_EPOCH;
            for mut event in self.events_in(&name)? {
                self.translation(server_index)
                    .event(&mut event)
                    .map_err(|it| damaged(&name, it))?;
                // Each server's own order holds.
                last = last.max(lab::system_time(event.time));
                events.push((last, event));
            }
        }
        events.sort_by_key(|(time, _)| *time);
        Ok(events.into_iter().map(|(_, event)| event).collect())
    }

    fn json(&mut self, name: &str, limit: u64) -> Result<Vec<u8>, ReadError> {
        let bytes = self.required(name, limit)?;
        self.objects_read += count(&bytes, b'{');
        self.values_read += count(&bytes, b',');
        if self.objects_read > MAX_OBJECTS || self.values_read > MAX_VALUES {
            return Err(ReadError::TooLarge(
                "16 million JSON objects and 64 million values",
            ));
        }
        Ok(bytes)
    }

    fn events_in(&mut self, name: &str) -> Result<Vec<v1::Event>, ReadError> {
        let bytes = self.json(name, MAX_UNPACKED_BYTES)?;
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
        // Only these folders count towards the limit on a trace's size.
        if !file.starts_with("eggs/") && !file.starts_with("servers/") {
            return Err(damaged(file, "it is not among the trace's eggs"));
        }
        self.required(file, MAX_PART_BYTES)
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

    /// One pcapng section for each server that recorded.
    pub fn traffic(&mut self) -> Result<Vec<u8>, ReadError> {
        let mut sections = Vec::new();
        for server_index in self.server_indexes() {
            sections.extend(self.entry(&self.path(server_index, TRAFFIC), MAX_UNPACKED_BYTES)?);
        }
        Ok(sections.concat())
    }

    fn required(&mut self, name: &str, limit: u64) -> Result<Vec<u8>, ReadError> {
        self.entry(name, limit)?
            .ok_or_else(|| damaged(name, "it is missing"))
    }

    fn entry(&mut self, name: &str, limit: u64) -> Result<Option<Vec<u8>>, ReadError> {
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
        [MANIFEST, LAB_MANIFEST, EVENTS, TRAFFIC].contains(name)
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
        "64 MiB for an egg, and that and 4 million JSON values for the manifest or an event",
    )
}

fn count(text: &[u8], wanted: u8) -> usize {
    text.iter().filter(|byte| **byte == wanted).count()
}

fn check_size(text: &[u8]) -> Result<(), ReadError> {
    let is_large = text.len() > MAX_VALUES_IN_A_PART && count(text, b',') > MAX_VALUES_IN_A_PART;
    if is_large || text.len() as u64 > MAX_PART_BYTES {
        return Err(part_too_large());
    }
    Ok(())
}

fn parse_manifest<M: prost::Name + Default>(name: &str, bytes: &[u8]) -> Result<M, ReadError> {
    check_size(bytes)?;
    let text = crate::util::text::decode(bytes);
    // The version alone comes first, since a newer format may have changed all the rest.
    let version: FormatVersionField =
        serde_json::from_str(&text).map_err(|it| damaged(name, it))?;
    match version.format_version {
        None | Some(0) => Err(ReadError::NoTrace),
        Some(newer) if newer > FORMAT_VERSION.into() => Err(ReadError::Newer(newer)),
        Some(_) => json::from_str_lenient(&text).map_err(|cause| damaged(name, cause)),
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
    if event.cursor.is_empty() || event.pod == 0 || event.time.is_none() {
        return Err(bad("an event needs a cursor, a pod and a time"));
    }
    Ok(event)
}
