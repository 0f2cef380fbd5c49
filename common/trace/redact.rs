//! Takes secrets out of what goes into a trace.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use prost::Name;
use prost_reflect::{DynamicMessage, Value};

use super::traffic::{Content, Record};
use crate::api::json;
use crate::api::v1::{self, event::Detail};
use crate::model::describe;
use crate::util::secrets::Secrets;

/// Bytes from the wire get this for each byte of a secret, so that lengths and offsets stay true.
const MASK: u8 = b'*';
/// A run of this many bytes of an egg is long enough to be recognised in the traffic.
const PIECE_BYTES: usize = 12;

pub(super) fn event(secrets: &Secrets, egg_pieces: &EggPieces, mut event: v1::Event) -> v1::Event {
    if let Some(Detail::Frame(frame)) = &mut event.detail {
        // The event has only the frame's start. An ellipsis tells the search that it may be cut.
        let mut found = secrets.find(&[&frame.data[..], b"..."].concat());
        found.extend(egg_pieces.find(&frame.data));
        let length = frame.data.len();
        for secret in &found {
            frame.data[secret.start.min(length)..secret.end.min(length)].fill(MASK);
        }
        if !found.is_empty() {
            // The text may have the frame's bytes in hex.
            event.text = describe::event(&Detail::Frame(frame.clone()));
        }
    }
    message(secrets, event)
}

/// Redacts every text of a message, so that a field that is added later cannot be forgotten.
pub(super) fn message<M: Name + Default>(secrets: &Secrets, message: M) -> M {
    if !secrets.may_be_in(&message.encode_to_vec()) {
        return message;
    }
    let mut fields = json::reflect(&message);
    redact_fields(secrets, &mut fields);
    let redacted = fields.transcode_to();
    redacted.expect("a message fits its own descriptor")
}

fn redact_fields(secrets: &Secrets, message: &mut DynamicMessage) {
    for (_, value) in message.fields_mut() {
        redact_value(secrets, value);
    }
}

fn redact_value(secrets: &Secrets, value: &mut Value) {
    match value {
        Value::String(text) => *text = secrets.redact(text).into_owned(),
        Value::Bytes(bytes) => *bytes = masked(secrets, bytes).into(),
        Value::Message(message) => redact_fields(secrets, message),
        Value::List(items) => {
            for item in items {
                redact_value(secrets, item);
            }
        }
        Value::Map(entries) => {
            for item in entries.values_mut() {
                redact_value(secrets, item);
            }
        }
        _ => {}
    }
}

fn masked(secrets: &Secrets, bytes: &[u8]) -> Vec<u8> {
    let mut masked = bytes.to_vec();
    for secret in secrets.find(bytes) {
        masked[secret].fill(MASK);
    }
    masked
}

/// Each short run of an egg's bytes that overlaps a secret, and which part of it is secret. An egg
/// travels in chunks, so the traffic may have a secret in two halves, with a header between them.
#[derive(Default, Clone)]
pub(super) struct EggPieces(HashMap<Vec<u8>, Range<usize>>);

impl EggPieces {
    pub fn add(&mut self, secrets: &Secrets, egg: &[u8]) {
        for secret in secrets.find(egg) {
            for start in secret.start.saturating_sub(PIECE_BYTES - 1)..secret.end {
                let Some(piece) = egg.get(start..start + PIECE_BYTES) else {
                    break;
                };
                let part = secret.start.saturating_sub(start)..PIECE_BYTES.min(secret.end - start);
                self.0.insert(piece.to_vec(), part);
            }
        }
    }

    fn find(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let secret_part = |(start, piece): (usize, &[u8])| {
            let part = self.0.get(piece)?;
            Some(start + part.start..start + part.end)
        };
        let pieces = bytes.windows(PIECE_BYTES).enumerate();
        pieces.filter_map(secret_part).collect()
    }
}

/// Masks the secrets that passed in clear, also those that several reads or writes divide.
pub(super) fn traffic(secrets: &Secrets, egg_pieces: &EggPieces, records: &mut [Record]) {
    let mut streams = HashMap::<_, Vec<&mut Arc<[u8]>>>::new();
    for record in records {
        let direction = (Arc::as_ptr(&record.flow), record.is_from_pod);
        if let Content::Data(bytes) | Content::Datagram { bytes, .. } = &mut record.content {
            streams.entry(direction).or_default().push(bytes);
        }
    }
    for parts in streams.into_values() {
        let mut stream = Vec::new();
        for part in &parts {
            stream.extend_from_slice(part);
        }
        let mut found = secrets.find(&stream);
        found.extend(egg_pieces.find(&stream));
        if found.is_empty() {
            continue;
        }
        for secret in found {
            stream[secret].fill(MASK);
        }
        let mut rest = &stream[..];
        for part in parts {
            let (own, later) = rest.split_at(part.len());
            *part = own.into();
            rest = later;
        }
    }
}
