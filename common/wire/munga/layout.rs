//! The byte layout of one Munga message, compiled from the dialect.

use super::{Field, Holds};
use crate::wire::mission::MessageKind;

#[derive(Debug, Clone)]
pub struct Layout {
    pub kind: MessageKind,
    /// The fields of the header and of the body, sorted by offset.
    pub fields: Vec<Field>,
    /// The frame up to an egg's bytes, with its fixed fields in place.
    pub(super) template: Vec<u8>,
    /// The id and magic bytes, with their offsets, that identify a frame as this message.
    pub(super) signature: Vec<(usize, u8)>,
}

impl Layout {
    pub(super) fn new(kind: MessageKind, mut fields: Vec<Field>, header_size: usize) -> Self {
        fields.sort_by_key(|field| field.offset);
        let end = fields.last().map_or(0, |field| field.range().end);
        let mut template = vec![0; end.max(header_size)];
        let mut signature = Vec::new();
        for field in fields.iter().filter(|field| !field.fixed.is_empty()) {
            template[field.range()].copy_from_slice(&field.fixed);
            if matches!(field.holds, Holds::Id | Holds::Magic) {
                signature.extend(field.range().zip(field.fixed.iter().copied()));
            }
        }
        Self {
            kind,
            fields,
            template,
            signature,
        }
    }

    /// The frame's size, without any egg data.
    pub fn size(&self) -> usize {
        self.template.len()
    }

    /// The dialect's section for this message.
    pub fn key(&self) -> String {
        format!("munga.messages.{}", self.kind.key())
    }

    pub fn field(&self, holds: Holds) -> Option<&Field> {
        self.fields.iter().find(|field| field.holds == holds)
    }

    pub(super) fn matches(&self, frame: &[u8]) -> bool {
        self.signature
            .iter()
            .all(|(offset, byte)| frame.get(*offset) == Some(byte))
    }
}
