//! Puts an egg together from the chunks of one connection.

use crate::wire::munga::EggChunk;

/// Why a chunk, and any partial egg before it, was dropped.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum AssemblyError {
    #[error("an egg of {length} bytes is over the limit of {limit}")]
    TooLarge { length: u32, limit: usize },
    #[error(
        "chunk {index} came with no first chunk before it; if all eggs fail so, see \
         munga.chunks.first-sequence"
    )]
    NoStart { index: u32 },
    #[error("a gap in the egg: chunk {index} came where chunk {expected} was due")]
    Gap { index: u32, expected: u32 },
    #[error("a repeat in the egg: chunk {index} came again where chunk {expected} was due")]
    Repeat { index: u32, expected: u32 },
    #[error("the egg's length changed from {first} to {now} between chunks")]
    LengthChanged { first: u32, now: u32 },
    #[error(
        "an overrun of the egg: {received} bytes came, of {length}; if all eggs fail so, see \
         munga.chunks.padded, and munga.messages.egg-file.body"
    )]
    Overrun { received: usize, length: u32 },
}

#[derive(Debug, Default)]
pub struct Assembler {
    partial: Option<PartialEgg>,
}

#[derive(Debug)]
struct PartialEgg {
    bytes: Vec<u8>,
    length: u32,
    next_index: u32,
}

impl Assembler {
    /// Takes a chunk, and returns the egg that it completes. A first chunk always starts afresh.
    pub fn push(
        &mut self,
        chunk: EggChunk,
        limit: usize,
    ) -> Result<Option<Vec<u8>>, AssemblyError> {
        let index = chunk.index;
        let length = chunk.egg_length;
        let earlier = self.partial.take();
        if length as usize > limit {
            return Err(AssemblyError::TooLarge { length, limit });
        }
        let mut bytes = match earlier {
            _ if index == 0 => Vec::new(),
            None => return Err(AssemblyError::NoStart { index }),
            Some(partial) => partial.continued_by(chunk)?,
        };
        let received = bytes.len() + chunk.data.len();
        if received > length as usize {
            return Err(AssemblyError::Overrun { received, length });
        }
        bytes.extend_from_slice(chunk.data);
        if received == length as usize {
            bytes.shrink_to_fit();
            return Ok(Some(bytes));
        }
        self.partial = Some(PartialEgg {
            bytes,
            length,
            next_index: index.saturating_add(1),
        });
        Ok(None)
    }

    pub fn is_partial(&self) -> bool {
        self.partial.is_some()
    }
}

impl PartialEgg {
    fn continued_by(self, chunk: EggChunk) -> Result<Vec<u8>, AssemblyError> {
        let index = chunk.index;
        let expected = self.next_index;
        let first = self.length;
        let now = chunk.egg_length;
        if index > expected {
            Err(AssemblyError::Gap { index, expected })
        } else if index < expected {
            Err(AssemblyError::Repeat { index, expected })
        } else if first != now {
            Err(AssemblyError::LengthChanged { first, now })
        } else {
            Ok(self.bytes)
        }
    }
}
