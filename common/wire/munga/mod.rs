//! Munga, the protocol that drives a pod's game.

mod error;
mod field;
mod layout;
mod settings;
#[cfg(test)]
mod tests;

use serde::Deserialize;

pub use self::error::{DecodeError, EggTooLong, LengthError};
pub use self::field::{Field, Holds};
pub use self::layout::Layout;
pub(super) use self::settings::Settings;
use super::mission::{Game, MessageKind, MissionState};
use super::setting::Bytes;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Message<'a> {
    StateQuery,
    StateResponse(StateReport),
    EggFile(EggChunk<'a>),
    EggAck,
    Run,
    Stop { exit_code: u32 },
    Suspend,
    Resume,
    Abort,
}

impl Message<'_> {
    pub fn kind(&self) -> MessageKind {
        match self {
            Self::StateQuery => MessageKind::StateQuery,
            Self::StateResponse(_) => MessageKind::StateResponse,
            Self::EggFile(_) => MessageKind::EggFile,
            Self::EggAck => MessageKind::EggAck,
            Self::Run => MessageKind::Run,
            Self::Stop { .. } => MessageKind::Stop,
            Self::Suspend => MessageKind::Suspend,
            Self::Resume => MessageKind::Resume,
            Self::Abort => MessageKind::Abort,
        }
    }
}

/// A pod's answer to a StateQuery. The host id and the game are `None` if the dialect has no field
/// for them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StateReport {
    pub host_id: Option<u32>,
    pub state: MissionState,
    pub game: Option<Game>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EggChunk<'a> {
    /// The index counts from 0, whatever the dialect's first sequence number is.
    pub index: u32,
    pub egg_length: u32,
    pub data: &'a [u8],
}

/// The values that a sender writes into each frame about itself.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Stamp {
    pub host_id: u32,
    pub millis: u32,
    /// How many frames were sent before this one on its connection.
    pub counter: u32,
}

/// The settings for splitting an egg into chunks.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Chunks {
    pub size: usize,
    pub padded: bool,
    pub first_sequence: u32,
}

#[derive(Debug, Clone)]
pub struct Codec {
    header_size: usize,
    header: Vec<Field>,
    length: Field,
    /// The layouts are in the order of `MessageKind`, so the common StateQuery is tried first.
    layouts: Vec<Layout>,
    chunks: Chunks,
    /// The number that stands for each `MissionState` on the wire.
    states: Vec<u32>,
    /// The states that have a number of their own. Each of the others is reported as one of these.
    numbered_states: Vec<MissionState>,
    games: [u32; Game::ALL.len()],
}

impl Codec {
    /// The size of the first frame, once all of it is in `buffered`.
    pub fn frame_length(
        &self,
        buffered: &[u8],
        limit: usize,
    ) -> Result<Option<usize>, LengthError> {
        let length = self.announced_length(buffered, limit)?;
        Ok(length.filter(|&length| length <= buffered.len()))
    }

    /// The size of the first frame, once its length field is in `buffered`.
    pub fn announced_length(
        &self,
        buffered: &[u8],
        limit: usize,
    ) -> Result<Option<usize>, LengthError> {
        if buffered.len() < self.length.range().end {
            return Ok(None);
        }
        let announced = self.length.read(buffered);
        let total = announced.saturating_add(self.length.counts_from as u64);
        if total < self.header_size as u64 || total > limit as u64 {
            return Err(LengthError {
                announced,
                total,
                header_size: self.header_size,
                limit,
            });
        }
        Ok(Some(total as usize))
    }

    /// Reads one whole frame. Bytes past the message's own are ignored.
    pub fn decode<'a>(&self, frame: &'a [u8]) -> Result<Message<'a>, DecodeError> {
        if frame.len() < self.header_size {
            let length = frame.len();
            return Err(DecodeError::NoHeader { length });
        }
        let layout = self
            .identify(frame)
            .ok_or_else(|| self.unknown_frame_error(frame))?;
        if frame.len() < layout.size() + self.padded_size(layout.kind) {
            return Err(self.short_body_error(layout, frame));
        }
        let read = |holds| layout.field(holds).map(|field| field.read(frame));
        Ok(match layout.kind {
            MessageKind::StateQuery => Message::StateQuery,
            MessageKind::StateResponse => {
                let host_id = read(Holds::HostId).map(clamp_u32);
                let state = self.state(read(Holds::State).unwrap_or(0))?;
                let game = read(Holds::Game).map(|it| self.game(it)).transpose()?;
                Message::StateResponse(StateReport {
                    host_id,
                    state,
                    game,
                })
            }
            MessageKind::EggFile => {
                let chunk = self.chunk(read, &frame[layout.size()..])?;
                Message::EggFile(chunk)
            }
            MessageKind::EggAck => Message::EggAck,
            MessageKind::Run => Message::Run,
            MessageKind::Stop => Message::Stop {
                exit_code: read(Holds::ExitCode).map_or(0, clamp_u32),
            },
            MessageKind::Suspend => Message::Suspend,
            MessageKind::Resume => Message::Resume,
            MessageKind::Abort => Message::Abort,
        })
    }

    /// Appends one frame to `out`.
    pub fn encode(&self, message: &Message, stamp: Stamp, out: &mut Vec<u8>) {
        let layout = self.layout(message.kind());
        let start = out.len();
        out.extend_from_slice(&layout.template);
        if let Message::EggFile(chunk) = message {
            out.extend_from_slice(chunk.data);
            let room = self.padded_size(layout.kind).max(chunk.data.len());
            out.resize(start + layout.size() + room, 0);
        }
        let frame = &mut out[start..];
        for field in &layout.fields {
            let number = match (field.holds, message) {
                (Holds::Length, _) => (frame.len() - field.counts_from) as u64,
                (Holds::HostId, Message::StateResponse(report)) => {
                    report.host_id.unwrap_or(stamp.host_id).into()
                }
                (Holds::State, Message::StateResponse(report)) => {
                    self.states[report.state as usize].into()
                }
                (Holds::Game, Message::StateResponse(report)) => {
                    self.games[report.game.unwrap_or(Game::RedPlanet) as usize].into()
                }
                (Holds::Sequence, Message::EggFile(chunk)) => {
                    u64::from(chunk.index) + u64::from(self.chunks.first_sequence)
                }
                (Holds::ChunkOffset, Message::EggFile(chunk)) => {
                    u64::from(chunk.index) * self.chunks.size as u64
                }
                (Holds::EggLength, Message::EggFile(chunk)) => chunk.egg_length.into(),
                (Holds::ChunkLength, Message::EggFile(chunk)) => chunk.data.len() as u64,
                (Holds::ExitCode, Message::Stop { exit_code }) => (*exit_code).into(),
                (Holds::Sender, _) => stamp.host_id.into(),
                (Holds::Timestamp, _) => stamp.millis.into(),
                (Holds::Counter, _) => u64::from(stamp.counter) + field.counts_from as u64,
                _ => continue,
            };
            field.integer.write(number, &mut frame[field.offset..]);
        }
    }

    /// Cuts up an egg that `check_egg` allows. An empty egg is one empty chunk.
    pub fn chunks<'a>(&self, egg: &'a [u8]) -> impl Iterator<Item = EggChunk<'a>> + use<'a> {
        let pieces = egg
            .chunks(self.chunks.size)
            .chain(egg.is_empty().then_some(egg));
        (0..).zip(pieces).map(|(index, data)| EggChunk {
            index,
            egg_length: clamp_u32(egg.len() as u64),
            data,
        })
    }

    /// Refuses an egg whose length or number of chunks would overflow its field.
    pub fn check_egg(&self, egg: &[u8]) -> Result<(), EggTooLong> {
        let size = self.chunks.size as u64;
        let limits = self.layout(MessageKind::EggFile).fields.iter();
        let limits = limits.filter_map(|field| match field.holds {
            Holds::EggLength | Holds::ChunkOffset => Some(field.integer.max()),
            Holds::Sequence => {
                let last = field.integer.max() - u64::from(self.chunks.first_sequence);
                Some(last.saturating_add(1).saturating_mul(size))
            }
            _ => None,
        });
        let length = egg.len();
        let max = limits.fold(u32::MAX.into(), u64::min);
        if length as u64 > max {
            return Err(EggTooLong { length, max });
        }
        Ok(())
    }

    pub fn header_size(&self) -> usize {
        self.header_size
    }

    /// The fields that all messages share, in the dialect's order.
    pub fn header(&self) -> &[Field] {
        &self.header
    }

    pub fn layout(&self, kind: MessageKind) -> &Layout {
        &self.layouts[kind as usize]
    }

    pub fn chunking(&self) -> Chunks {
        self.chunks
    }

    /// Returns the layout of the message whose id and magic bytes match the frame.
    pub fn identify(&self, frame: &[u8]) -> Option<&Layout> {
        self.layouts.iter().find(|layout| layout.matches(frame))
    }

    /// Whether no message starts with these bytes.
    pub fn rules_out(&self, start: &[u8]) -> bool {
        let contradicts =
            |(offset, byte): &(usize, u8)| start.get(*offset).is_some_and(|it| it != byte);
        self.layouts
            .iter()
            .all(|layout| layout.signature.iter().any(contradicts))
    }

    /// The state that a console reads when a pod is in `state`.
    pub fn reported_state(&self, state: MissionState) -> MissionState {
        let number = u64::from(self.states[state as usize]);
        self.state(number).unwrap_or(state)
    }

    fn padded_size(&self, kind: MessageKind) -> usize {
        match kind {
            MessageKind::EggFile if self.chunks.padded => self.chunks.size,
            _ => 0,
        }
    }

    fn state(&self, number: u64) -> Result<MissionState, DecodeError> {
        self.numbered_states
            .iter()
            .copied()
            .find(|&state| u64::from(self.states[state as usize]) == number)
            .ok_or(DecodeError::UnknownState(number))
    }

    fn game(&self, number: u64) -> Result<Game, DecodeError> {
        Game::ALL
            .into_iter()
            .find(|&game| u64::from(self.games[game as usize]) == number)
            .ok_or(DecodeError::UnknownGame(number))
    }

    fn chunk<'a>(
        &self,
        read: impl Fn(Holds) -> Option<u64>,
        rest: &'a [u8],
    ) -> Result<EggChunk<'a>, DecodeError> {
        let size = self.chunks.size;
        let first = self.chunks.first_sequence;
        let index = match (read(Holds::Sequence), read(Holds::ChunkOffset).unwrap_or(0)) {
            (Some(sequence), _) => sequence
                .checked_sub(first.into())
                .ok_or(DecodeError::EarlySequence { sequence, first })?,
            (None, offset) if offset % size as u64 == 0 => offset / size as u64,
            (None, offset) => return Err(DecodeError::UnevenOffset { offset, size }),
        };
        let egg_length = read(Holds::EggLength).unwrap_or(0);
        let room = rest.len();
        let size = size as u64;
        let announced = match read(Holds::ChunkLength) {
            Some(length) => length,
            None if self.chunks.padded => {
                size.min(egg_length.saturating_sub(index.saturating_mul(size)))
            }
            None => room as u64,
        };
        if announced > room as u64 {
            return Err(DecodeError::LongChunk { announced, room });
        }
        Ok(EggChunk {
            index: clamp_u32(index),
            egg_length: clamp_u32(egg_length),
            data: &rest[..announced as usize],
        })
    }

    /// Whether a frame holds exactly the rest of its egg, so that only padding is missing.
    fn ends_with_egg(&self, layout: &Layout, frame: &[u8]) -> bool {
        let read = |holds| layout.field(holds).map(|field| field.read(frame));
        frame.get(layout.size()..).is_some_and(|rest| {
            self.chunk(read, rest).is_ok_and(|chunk| {
                let before = u64::from(chunk.index) * self.chunks.size as u64;
                before + rest.len() as u64 == u64::from(chunk.egg_length)
            })
        })
    }

    fn short_body_error(&self, layout: &Layout, frame: &[u8]) -> DecodeError {
        if layout.kind == MessageKind::EggFile && self.ends_with_egg(layout, frame) {
            return DecodeError::Unpadded;
        }
        DecodeError::ShortBody {
            kind: layout.kind,
            needed: layout.size() + self.padded_size(layout.kind) - self.header_size,
            found: frame.len() - self.header_size,
        }
    }

    /// The error for an unidentified frame: a wrong magic if its ids are known, or else the ids.
    #[cold]
    fn unknown_frame_error(&self, frame: &[u8]) -> DecodeError {
        let differs = |field: &&Field| frame.get(field.range()) != Some(&field.fixed);
        let is_id = |field: &&Field| field.holds == Holds::Id;
        let mut layouts = self.layouts.iter();
        let known = layouts.find(|it| !it.fields.iter().filter(is_id).any(|id| differs(&id)));
        let fields = known.map_or(&self.header, |layout| &layout.fields).iter();
        let magic = fields.filter(|it| it.holds == Holds::Magic).find(differs);
        match (magic, known) {
            (Some(magic), Some(layout)) if magic.range().end > frame.len() => {
                self.short_body_error(layout, frame)
            }
            (Some(magic), _) => DecodeError::WrongMagic {
                offset: magic.offset,
                found: Bytes(frame[magic.range()].to_vec()),
                expected: Bytes(magic.fixed.clone()),
                key: magic.key.clone(),
            },
            (None, _) => DecodeError::Unknown {
                id: self
                    .header
                    .iter()
                    .filter(is_id)
                    .map(|id| id.read(frame))
                    .collect(),
            },
        }
    }
}

fn clamp_u32(number: u64) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}
