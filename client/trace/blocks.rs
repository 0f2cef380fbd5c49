//! Many events in little memory: compressed blocks of encoded messages.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use prost::Message;

use crate::api::v1;

/// A block is full at this size before compression, which is about a thousand events.
const BLOCK_BYTES: usize = 128 << 10;

/// The events of a block that is still being filled.
#[derive(Default)]
pub(super) struct OpenBlock {
    encoded: Vec<u8>,
    len: usize,
}

pub(super) struct Block {
    compressed: Box<[u8]>,
    /// How many events it has.
    pub len: usize,
}

impl OpenBlock {
    pub fn push(&mut self, event: &v1::Event) {
        let encoded = event.encode_length_delimited(&mut self.encoded);
        encoded.expect("a vector has room");
        self.len += 1;
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn is_full(&self) -> bool {
        self.encoded.len() >= BLOCK_BYTES
    }

    /// Moves the events into a block, and leaves this one empty.
    pub fn close(&mut self) -> Block {
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::new(2));
        let compressed = encoder
            .write_all(&self.encoded)
            .and_then(|()| encoder.finish());
        self.encoded.clear();
        Block {
            compressed: compressed.expect("a vector has room").as_slice().into(),
            len: std::mem::take(&mut self.len),
        }
    }
}

impl Block {
    pub fn events(&self) -> Vec<v1::Event> {
        let mut encoded = Vec::new();
        let unpacked = DeflateDecoder::new(&*self.compressed).read_to_end(&mut encoded);
        unpacked.expect("`close` compressed these bytes");
        let mut rest = encoded.as_slice();
        let events = (0..self.len).map(|_| v1::Event::decode_length_delimited(&mut rest));
        let events = events.collect::<Result<_, _>>();
        events.expect("`push` encoded these events")
    }
}
