//! The secure stream: AES-256-OFB each way, a proof of the key, then frames.

mod stream;
#[cfg(test)]
mod tests;

use aes::Aes256;
use aes::cipher::{InnerIvInit, IvState, KeyInit, StreamCipher};
use ofb::{Ofb, OfbCore};
use serde::Deserialize;

pub use self::stream::{SecureStream, Stage, StreamError, Transport};
use super::setting::{ByteOrder, Bytes, Integer, SettingError};

pub const IV_LENGTH: usize = 16;

pub fn random_iv() -> [u8; IV_LENGTH] {
    rand::random()
}

/// One direction's keystream. Unlike `Ofb`, it can be cloned in the middle of a block.
#[derive(Clone)]
pub struct Cipher {
    aes: Aes256,
    /// The last block of keystream, which also feeds the next.
    block: [u8; IV_LENGTH],
    /// How many bytes at the end of `block` are not used yet.
    unused: usize,
}

impl Cipher {
    pub fn new(key: &[u8; 32], iv: &[u8; IV_LENGTH]) -> Self {
        Self {
            aes: Aes256::new(key.into()),
            block: *iv,
            unused: 0,
        }
    }

    /// Encrypts or decrypts the stream's next bytes.
    pub fn apply(&mut self, data: &mut [u8]) {
        let (head, rest) = data.split_at_mut(self.unused.min(data.len()));
        for (byte, mask) in head.iter_mut().zip(&self.block[IV_LENGTH - self.unused..]) {
            *byte ^= mask;
        }
        self.unused -= head.len();
        if !rest.is_empty() {
            let mut ofb = Ofb::from_core(OfbCore::inner_iv_init(&self.aes, (&self.block).into()));
            ofb.apply_keystream(rest);
            self.block = ofb.get_core().iv_state().into();
            self.unused = rest.len().next_multiple_of(IV_LENGTH) - rest.len();
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Settings {
    proof: Bytes,
    length_width: usize,
    byte_order: ByteOrder,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    #[error(
        "a frame of {length} bytes is over the limit of {limit}; if the dialect may differ, see \
         secure.length-width, secure.byte-order and secure.proof"
    )]
    OverLimit { length: u64, limit: usize },
    #[error(
        "a frame of {length} bytes is too long for a {width}-byte length; see secure.length-width"
    )]
    TooWide { length: usize, width: usize },
}

#[derive(Debug, Clone)]
pub struct Format {
    proof: Bytes,
    length: Integer,
}

impl Format {
    pub(super) fn new(settings: Settings) -> Result<Self, SettingError> {
        let width = settings.length_width;
        let order = settings.byte_order;
        let length = Integer::new("secure.length-width", width, order)?;
        Ok(Self {
            proof: settings.proof,
            length,
        })
    }

    pub fn proof(&self) -> &[u8] {
        &self.proof.0
    }

    pub fn byte_order(&self) -> ByteOrder {
        self.length.order
    }

    pub fn prefix_length(&self) -> usize {
        self.length.width
    }

    /// The largest payload that a frame's length can announce.
    pub fn max_payload(&self) -> u64 {
        self.length.max()
    }

    /// Returns the payload length that a frame's prefix announces, unless that is over `limit`.
    pub fn frame_length(&self, prefix: &[u8], limit: usize) -> Result<usize, FrameError> {
        match self.length.read(prefix) {
            length if length > limit as u64 => Err(FrameError::OverLimit { length, limit }),
            length => Ok(length as usize),
        }
    }

    /// Returns a frame of the length prefix and the payload, not yet encrypted.
    pub fn frame(&self, payload: &[u8]) -> Result<Vec<u8>, FrameError> {
        let length = payload.len();
        let width = self.length.width;
        if length as u64 > self.max_payload() {
            return Err(FrameError::TooWide { length, width });
        }
        Ok([&self.length.to_bytes(length as u64), payload].concat())
    }
}
