//! The errors from decoding a Munga message, and the dialect settings that relate to each.

use crate::wire::mission::MessageKind;
use crate::wire::setting::Bytes;

/// A length that no frame can have. The stream cannot be followed past it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "the length field reads {announced}, which makes a frame of {total} bytes, and a frame has \
     {header_size} to {limit}; the dialect may differ: see munga.byte-order, munga.header-size, \
     and the length's offset, width and counts-from in munga.header"
)]
pub struct LengthError {
    pub announced: u64,
    pub total: u64,
    pub header_size: usize,
    pub limit: usize,
}

/// A frame that can be skipped, but not understood.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("{length} bytes are less than a header; see munga.header-size")]
    NoHeader { length: usize },
    #[error("the magic at byte {offset} is {found}, not {expected}; see {key}")]
    WrongMagic {
        offset: usize,
        found: Bytes,
        expected: Bytes,
        key: String,
    },
    #[error(
        "no message has the id {id:?}; see each id under munga.messages, the id fields in \
         munga.header, and munga.byte-order"
    )]
    Unknown { id: Vec<u64> },
    #[error(
        "{kind} needs a body of {needed} bytes, and this has {found}; see munga.messages.{}.body{}",
        kind.key(),
        if *kind == MessageKind::EggFile { ", munga.chunks.size and munga.chunks.padded" } else { "" }
    )]
    ShortBody {
        kind: MessageKind,
        needed: usize,
        found: usize,
    },
    #[error("the egg's last chunk is not padded; set munga.chunks.padded = false")]
    Unpadded,
    #[error(
        "no state has the number {0}; see munga.states, and munga.messages.state-response.body"
    )]
    UnknownState(u64),
    #[error("no game has the number {0}; see munga.games, and munga.messages.state-response.body")]
    UnknownGame(u64),
    #[error(
        "a chunk's sequence is {sequence}, and the first is {first}; see \
         munga.chunks.first-sequence, and munga.messages.egg-file.body"
    )]
    EarlySequence { sequence: u64, first: u32 },
    #[error(
        "a chunk's offset is {offset}, which is no multiple of {size}; see munga.chunks.size, and \
         munga.messages.egg-file.body"
    )]
    UnevenOffset { offset: u64, size: usize },
    #[error(
        "a chunk's length is {announced}, and its frame has room for {room}; see \
         munga.messages.egg-file.body"
    )]
    LongChunk { announced: u64, room: usize },
}

/// An egg that the dialect's fields are too narrow to send.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "the egg has {length} bytes, and this dialect can send {max}; see the widths in \
     munga.messages.egg-file.body, and munga.chunks.size"
)]
pub struct EggTooLong {
    pub length: usize,
    pub max: u64,
}
