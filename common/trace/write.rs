//! Packs a trace, in memory. Whatever goes in is redacted here.

use std::io::{self, BufWriter, Cursor, Read, Write};
use std::sync::Arc;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::redact::{self, EggPieces};
use super::traffic::{self, Record};
use super::{
    EVENTS, FORMAT_VERSION, LAB_MANIFEST, MANIFEST, MAX_PART_BYTES, MAX_UNPACKED_BYTES, MISSIONS,
    OUTPUT, SERVER_LOG, TRAFFIC, lab,
};
use crate::api::client::{MAX_OUTPUT_BYTES, end_of_output};
use crate::api::json::{self, Json};
use crate::api::v1;
use crate::util::secrets::Secrets;
use crate::util::text::clip;

const MAX_FAILURE_BYTES: usize = 16 << 10;

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("the trace would be too large to open; choose fewer pods, or a later cursor")]
    TooLarge,
    #[error("the trace could not be written: {0}")]
    Other(#[from] io::Error),
}

pub struct Writer {
    zip: ZipWriter<Cursor<Vec<u8>>>,
    unpacked: u64,
    secrets: Arc<Secrets>,
    egg_pieces: EggPieces,
}

impl Writer {
    pub fn new(secrets: Arc<Secrets>) -> Self {
        Self {
            zip: ZipWriter::new(Cursor::default()),
            unpacked: 0,
            secrets,
            egg_pieces: EggPieces::default(),
        }
    }

    /// Adds the command's output, unless it is empty.
    pub fn command_output(&mut self, output: &str) -> Result<(), WriteError> {
        if output.is_empty() {
            return Ok(());
        }
        let kept = end_of_output(&self.secrets.redact(output), MAX_OUTPUT_BYTES);
        self.part(OUTPUT, kept.as_bytes())
    }

    /// Adds the server's log, unless it is empty.
    pub fn server_log(&mut self, log: &str) -> Result<(), WriteError> {
        if log.is_empty() {
            return Ok(());
        }
        self.part(SERVER_LOG, self.secrets.redact(log).as_bytes())
    }

    /// Adds the events. Call it after `egg`, because the eggs tell which chunks have a part of a
    /// secret.
    pub fn events(&mut self, events: impl Iterator<Item = v1::Event>) -> Result<(), WriteError> {
        let secrets = self.secrets.clone();
        let egg_pieces = self.egg_pieces.clone();
        self.entry(EVENTS, |out| {
            for event in events {
                let event = redact::event(&secrets, &egg_pieces, event);
                serde_json::to_writer(&mut *out, &Json(&event))?;
                out.write_all(b"\n")?;
            }
            Ok(())
        })
    }

    /// Adds the missions, oldest first.
    pub fn missions(
        &mut self,
        missions: impl Iterator<Item = v1::Mission>,
    ) -> Result<(), WriteError> {
        let secrets = self.secrets.clone();
        self.entry(MISSIONS, |out| {
            for mission in missions {
                let mission = redact::message(&secrets, mission);
                serde_json::to_writer(&mut *out, &Json(&mission))?;
                out.write_all(b"\n")?;
            }
            Ok(())
        })
    }

    /// Adds an egg, and returns the name of its entry.
    pub fn egg(&mut self, number: usize, bytes: &[u8]) -> Result<String, WriteError> {
        let name = format!("eggs/{number}.egg");
        self.egg_pieces.add(&self.secrets, bytes);
        self.part(&name, &self.secrets.redact_bytes(bytes))?;
        Ok(name)
    }

    /// Adds the traffic. Call it after `egg`, because the eggs tell which chunks have a part of a
    /// secret.
    pub fn traffic(&mut self, mut records: Vec<Record>) -> Result<(), WriteError> {
        redact::traffic(&self.secrets, &self.egg_pieces, &mut records);
        self.entry(TRAFFIC, |out| traffic::write_pcapng(out, &records))
    }

    pub fn finish(self, mut manifest: v1::TraceManifest) -> Result<Vec<u8>, WriteError> {
        // The dialect holds no secret, and must still parse if a token is one of its words.
        let dialect = std::mem::take(&mut manifest.dialect);
        let mut manifest = redact::message(&self.secrets, manifest);
        manifest.dialect = dialect;
        manifest.failure = clip(&manifest.failure, MAX_FAILURE_BYTES).into_owned();
        self.close(MANIFEST, &manifest)
    }

    fn close(mut self, name: &str, manifest: &impl prost::Name) -> Result<Vec<u8>, WriteError> {
        self.part(name, (json::to_string(manifest) + "\n").as_bytes())?;
        Ok(self.zip.finish().map_err(io::Error::from)?.into_inner())
    }

    fn part(&mut self, name: &str, bytes: &[u8]) -> Result<(), WriteError> {
        if bytes.len() as u64 > MAX_PART_BYTES {
            return Err(WriteError::TooLarge);
        }
        self.entry(name, |out| out.write_all(bytes))
    }

    fn entry(
        &mut self,
        name: &str,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), WriteError> {
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Deflated)
            .compression_level(Some(2));
        self.zip
            .start_file(name, options)
            .map_err(io::Error::from)?;
        let mut out = BufWriter::with_capacity(64 << 10, SizeLimitedWriter(self));
        let written = fill(&mut out).and_then(|()| out.flush());
        drop(out);
        if self.unpacked > MAX_UNPACKED_BYTES {
            return Err(WriteError::TooLarge);
        }
        Ok(written?)
    }
}

/// One server's share of a lab's trace.
pub struct LabPart {
    pub server: v1::TraceServer,
    /// The server's trace, or `None` if it gave none. In that case `server` holds the problem.
    pub file: Option<Vec<u8>>,
    /// This log replaces the one in `file`, which only that one server has redacted.
    pub server_log: String,
}

/// The server's log in a trace that it has just written. Empty if there is none.
pub fn server_log_of(file: &[u8]) -> io::Result<String> {
    let mut zip = ZipArchive::new(Cursor::new(file))?;
    let mut log = String::new();
    if let Ok(entry) = zip.by_name(SERVER_LOG) {
        entry.take(MAX_PART_BYTES).read_to_string(&mut log)?;
    }
    Ok(log)
}

/// The breaches in a trace that a server has just written.
pub fn breaches_of(file: &[u8]) -> io::Result<Vec<v1::Breach>> {
    let mut zip = ZipArchive::new(Cursor::new(file))?;
    let text = io::read_to_string(zip.by_name(MANIFEST)?.take(MAX_PART_BYTES))?;
    let manifest: v1::TraceManifest = json::from_str_lenient(&text).map_err(io::Error::other)?;
    Ok(manifest.breaches)
}

/// Packs the traces of several servers into one, with their joined missions. All the servers must
/// have redacted the texts.
pub fn join(
    parts: Vec<LabPart>,
    missions: Vec<v1::Mission>,
    command_output: &str,
) -> Result<Vec<u8>, WriteError> {
    let mut writer = Writer::new(Arc::default());
    writer.command_output(command_output)?;
    writer.missions(missions.into_iter())?;
    let mut servers = Vec::new();
    for (server_index, part) in parts.into_iter().enumerate() {
        servers.push(part.server);
        let Some(file) = part.file else { continue };
        let folder = lab::folder(server_index);
        if !part.server_log.is_empty() {
            writer.part(&format!("{folder}{SERVER_LOG}"), part.server_log.as_bytes())?;
        }
        let mut zip = ZipArchive::new(Cursor::new(file)).map_err(io::Error::from)?;
        for index in 0..zip.len() {
            let entry = zip.by_index_raw(index).map_err(io::Error::from)?;
            let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
            if name == SERVER_LOG {
                continue;
            }
            writer.unpacked = writer.unpacked.saturating_add(entry.size());
            let copied = writer
                .zip
                .raw_copy_file_rename(entry, format!("{folder}{name}"));
            copied.map_err(io::Error::from)?;
        }
    }
    let manifest = v1::LabTraceManifest {
        format_version: FORMAT_VERSION,
        servers,
    };
    writer.close(LAB_MANIFEST, &manifest)
}

/// A writer that counts the unpacked bytes, and fails once the trace is too large.
struct SizeLimitedWriter<'a>(&'a mut Writer);

impl Write for SizeLimitedWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.unpacked += bytes.len() as u64;
        if self.0.unpacked > MAX_UNPACKED_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.zip.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
