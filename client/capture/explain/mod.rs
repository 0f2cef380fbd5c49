//! Explains the bytes of a conversation under a dialect, whether captured or live.

mod launcher;
mod munga;
mod provisioning;
mod reencode;
mod secure;
mod stamps;

use self::launcher::Calls;
use self::munga::Frames;
pub use self::provisioning::{beacon, reply};
use self::secure::{EncryptedConversation, Secrets};
use super::finding::{Protocol, Reading, Side};
use super::replay::{MissionTracker, ReferenceServer};
use crate::wire::dialect::Dialect;

/// The inputs for decoding traffic: a dialect, the model to compare with, and the keys.
pub struct Decoder<'a> {
    pub dialect: &'a Dialect,
    pub reference: ReferenceServer<'a>,
    pub session_keys: Vec<[u8; 32]>,
    pub passphrase_keys: Vec<[u8; 32]>,
}

/// The decoding state of one TCP connection.
pub enum Conversation {
    Munga(Frames),
    Launcher(EncryptedConversation<Calls>),
    Exchange(EncryptedConversation<provisioning::Exchange>),
}

impl Conversation {
    /// `from_start` says whether the capture has the connection's opening.
    pub fn new(protocol: Protocol, from_start: bool) -> Self {
        match protocol {
            Protocol::Munga => Self::Munga(Frames::new(from_start)),
            Protocol::Launcher => {
                Self::Launcher(EncryptedConversation::new(Secrets::SessionKeys, from_start))
            }
            Protocol::Provisioning => {
                Self::Exchange(EncryptedConversation::new(Secrets::Passphrases, from_start))
            }
        }
    }

    /// Explains one side's next bytes. `mission` tracks the pod across all of its connections.
    pub fn read(
        &mut self,
        decoder: &Decoder,
        mission: &mut MissionTracker,
        sender: Side,
        bytes: Vec<u8>,
    ) -> Vec<Reading> {
        match self {
            Self::Munga(frames) => frames.read(decoder, mission, sender, &bytes),
            Self::Launcher(stream) => stream.read(decoder, sender, bytes),
            Self::Exchange(stream) => stream.read(decoder, sender, bytes),
        }
    }

    /// Skips bytes that the capture lacks. Returns how many buffered bytes became unreadable
    /// because of the gap.
    pub fn skip(&mut self, mission: &mut MissionTracker, sender: Side, count: u64) -> usize {
        match self {
            Self::Munga(frames) => frames.skip(mission, sender),
            Self::Launcher(stream) => stream.skip(sender, count),
            Self::Exchange(stream) => stream.skip(sender, count),
        }
    }

    /// Skips bytes that a trace left out on purpose. Returns `None` if they are not part of a
    /// package.
    pub fn skip_package(&mut self, sender: Side, count: u64) -> Option<Vec<Reading>> {
        match self {
            Self::Launcher(stream) => stream.skip_package(sender, count),
            _ => None,
        }
    }

    /// Ends the connection, and returns readings for incomplete frames and missing answers.
    pub fn finish(self, decoder: &Decoder) -> Vec<Reading> {
        match self {
            Self::Munga(mut frames) => frames.finish(decoder.dialect),
            Self::Launcher(stream) => stream.finish(),
            Self::Exchange(stream) => stream.finish(),
        }
    }
}
