//! Packs a trace, in memory. Whatever goes in is redacted here.

use std::io::{self, BufWriter, Cursor, Write};
use std::sync::Arc;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::traffic::{self, Record};
use super::{
    EVENTS, FORMAT_VERSION, LAB_MANIFEST, MANIFEST, MAX_PART_BYTES, MAX_UNPACKED_BYTES, OUTPUT,
    SERVER_LOG, TRAFFIC, lab, redact,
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
}

impl Writer {
    pub fn new(secrets: Arc<Secrets>) -> Self {
        Self {
            zip: ZipWriter::new(Cursor::default()),
            unpacked: 0,
            secrets,
        }
    }

    /// A trace has no such entry if there is no output.
    pub fn command_output(&mut self, output: &str) -> Result<(), WriteError> {
        if output.is_empty() {
            return Ok(());
        }
        let kept = end_of_output(&self.secrets.redact(output), MAX_OUTPUT_BYTES);
        self.part(OUTPUT, kept.as_bytes())
    }

    /// A trace has no such entry if the log has no line.
    pub fn server_log(&mut self, log: &str) -> Result<(), WriteError> {
        if log.is_empty() {
            return Ok(());
        }
        self.part(SERVER_LOG, self.secrets.redact(log).as_bytes())
    }

    pub fn events(&mut self, events: impl Iterator<Item = v1::Event>) -> Result<(), WriteError> {
        let secrets = self.secrets.clone();
        self.entry(EVENTS, |out| {
            for event in events {
                let event = redact::message(&secrets, event);
                serde_json::to_writer(&mut *out, &Json(&event))?;
                out.write_all(b"\n")?;
            }
            Ok(())
        })
    }

    /// Returns the entry's name.
    pub fn egg(&mut self, number: usize, bytes: &[u8]) -> Result<String, WriteError> {
        let name = format!("eggs/{number}.egg");
        self.part(&name, &self.secrets.redact_bytes(bytes))?;
        Ok(name)
    }

    pub fn traffic(&mut self, records: &[Record]) -> Result<(), WriteError> {
        self.entry(TRAFFIC, |out| traffic::write_pcapng(out, records))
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
        match bytes.len() as u64 > MAX_PART_BYTES {
            true => Err(WriteError::TooLarge),
            false => self.entry(name, |out| out.write_all(bytes)),
        }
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
        let mut out = BufWriter::with_capacity(64 << 10, Counted(self));
        let written = fill(&mut out).and_then(|()| out.flush());
        drop(out);
        match self.unpacked > MAX_UNPACKED_BYTES {
            true => Err(WriteError::TooLarge),
            false => Ok(written?),
        }
    }
}

/// Packs the traces of several servers into one. A server that gave none has its problem.
/// The servers must have redacted `command_output`.
pub fn join(
    parts: Vec<(v1::TraceServer, Option<Vec<u8>>)>,
    command_output: &str,
) -> Result<Vec<u8>, WriteError> {
    let mut writer = Writer::new(Arc::default());
    writer.command_output(command_output)?;
    let mut servers = Vec::new();
    for (place, (server, file)) in parts.into_iter().enumerate() {
        servers.push(server);
        let Some(file) = file else { continue };
        let mut zip = ZipArchive::new(Cursor::new(file)).map_err(io::Error::from)?;
        for index in 0..zip.len() {
            let entry = zip.by_index_raw(index).map_err(io::Error::from)?;
            let name = lab::folder(place) + &String::from_utf8_lossy(entry.name_raw());
            writer.unpacked = writer.unpacked.saturating_add(entry.size());
            (writer.zip.raw_copy_file_rename(entry, name)).map_err(io::Error::from)?;
        }
    }
    let manifest = v1::LabTraceManifest {
        format_version: FORMAT_VERSION,
        servers,
    };
    writer.close(LAB_MANIFEST, &manifest)
}

/// Fails once the trace is too large.
struct Counted<'a>(&'a mut Writer);

impl Write for Counted<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.unpacked += bytes.len() as u64;
        match self.0.unpacked > MAX_UNPACKED_BYTES {
            true => Err(io::ErrorKind::FileTooLarge.into()),
            false => self.0.zip.write_all(bytes).map(|()| bytes.len()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
