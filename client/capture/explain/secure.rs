//! Decrypts both directions of a secure stream, and cuts them into frames.

use std::mem;

use super::Decoder;
use crate::client::capture::finding::{Problem, Reading, Side, Verdict};
use crate::wire::dialect::Dialect;
use crate::wire::secure::{Cipher, IV_LENGTH};
use crate::wire::setting::Bytes;

const MAX_FRAME: usize = 16 << 20;

/// The protocol inside a secure stream.
pub trait InnerProtocol: Default {
    fn frame(&mut self, dialect: &Dialect, sender: Side, payload: &[u8]) -> Vec<Reading>;

    /// Returns whether the console's next bytes are a raw package, and clears that flag.
    fn take_expects_package(&mut self) -> bool {
        false
    }

    /// Called when one side's frames can no longer be read.
    fn lose(&mut self, _sender: Side) {}
}

/// Which of the decoder's keys can decrypt a stream.
#[derive(Clone, Copy)]
pub enum Secrets {
    SessionKeys,
    Passphrases,
}

impl Secrets {
    fn keys<'a>(self, decoder: &'a Decoder) -> &'a [[u8; 32]] {
        match self {
            Self::SessionKeys => &decoder.session_keys,
            Self::Passphrases => &decoder.passphrase_keys,
        }
    }

    pub fn missing_key_reason(self) -> &'static str {
        match self {
            Self::SessionKeys => "encrypted; give the pod's session key with --key or --key-file",
            Self::Passphrases => "encrypted; give the pod's passphrase with --passphrase",
        }
    }

    fn wrong_key_reason(self) -> &'static str {
        match self {
            Self::SessionKeys => "the key is wrong, or secure.proof differs",
            Self::Passphrases => {
                "the passphrase is wrong, or provisioning.key-derivation or secure.proof differs"
            }
        }
    }
}

pub struct EncryptedConversation<I> {
    secrets: Secrets,
    halves: [HalfStream; 2],
    inner: I,
}

/// The bytes that one side has sent.
struct HalfStream {
    stage: Stage,
    /// The bytes that are not read yet. They are decrypted once there is a cipher.
    buffer: Vec<u8>,
    cipher: Option<Box<Cipher>>,
}

/// The part of the protocol that a secure stream's next bytes belong to.
#[derive(Clone, Copy)]
enum Stage {
    Handshake,
    Frames,
    PackageLength,
    Package(Package),
    /// The stream is unreadable for `reason`. Its bytes are counted, and reported once at the end.
    Lost {
        reason: &'static str,
        count: u64,
    },
}

/// The byte counts of a package that is being uploaded. `missing` counts bytes that the capture
/// lacks.
#[derive(Clone, Copy)]
struct Package {
    length: u64,
    remaining: u64,
    missing: u64,
}

impl Package {
    fn captured(self) -> u64 {
        self.length - self.remaining - self.missing
    }
}

impl Stage {
    fn lost(reason: &'static str) -> Self {
        Self::Lost { reason, count: 0 }
    }
}

impl<I: InnerProtocol> EncryptedConversation<I> {
    pub fn new(secrets: Secrets, from_start: bool) -> Self {
        let stage = if from_start {
            Stage::Handshake
        } else {
            Stage::lost("the connection began before the capture, so its IVs are missing")
        };
        let halves = Side::BOTH.map(|_| HalfStream {
            stage,
            buffer: Vec::new(),
            cipher: None,
        });
        Self {
            secrets,
            halves,
            inner: I::default(),
        }
    }

    pub fn read(&mut self, decoder: &Decoder, sender: Side, mut bytes: Vec<u8>) -> Vec<Reading> {
        let half = &mut self.halves[sender as usize];
        if let Some(cipher) = &mut half.cipher {
            cipher.apply(&mut bytes);
        }
        let mut buffer = mem::take(&mut half.buffer);
        buffer.append(&mut bytes);
        let mut used = 0;
        let mut readings = Vec::new();
        while let Some(count) = self.read_item(decoder, sender, &mut buffer[used..], &mut readings)
        {
            used += count;
        }
        if used < buffer.len() {
            buffer.drain(..used);
            self.halves[sender as usize].buffer = buffer;
        }
        readings
    }

    /// Reads a handshake, a frame or part of a package, and returns how many bytes that used.
    /// `None` means that more bytes are needed.
    fn read_item(
        &mut self,
        decoder: &Decoder,
        sender: Side,
        bytes: &mut [u8],
        readings: &mut Vec<Reading>,
    ) -> Option<usize> {
        let dialect = decoder.dialect;
        let stage = &mut self.halves[sender as usize].stage;
        match stage {
            _ if bytes.is_empty() => None,
            Stage::Handshake => self.handshake(decoder, sender, bytes, readings),
            Stage::Frames if sender == Side::Console && self.inner.take_expects_package() => {
                *stage = Stage::PackageLength;
                Some(0)
            }
            Stage::Frames => self.frame(dialect, sender, bytes, readings),
            Stage::PackageLength => {
                let width = dialect.launcher.package_prefix_length();
                let prefix = bytes.get(..width)?;
                let start = bytes.get(width..width + 2)?;
                let length = dialect.launcher.decode_package_length(prefix);
                if start != b"PK" {
                    let reason = "no zip (\"PK\") follows the package's length; see launcher.package-length-width";
                    let shown = &bytes[..bytes.len().min(32)];
                    readings.push(Reading::unexplained(sender, shown, reason));
                    let rest = "the rest of a stream whose package was not explained";
                    self.lose(sender, rest);
                    return Some(shown.len());
                }
                let detail = length.to_string();
                readings.push(Reading::explained(sender, prefix, "package length", detail));
                *stage = Stage::Package(Package {
                    length,
                    remaining: length,
                    missing: 0,
                });
                Some(width)
            }
            Stage::Package(package) => {
                let count = package.remaining.min(bytes.len() as u64);
                package.remaining -= count;
                if package.remaining == 0 {
                    let detail = format!("{} bytes", package.length);
                    let whole = Reading::explained(sender, &[], "package", detail);
                    readings.push(whole.with_size(package.captured()));
                    *stage = Stage::Frames;
                }
                Some(count as usize)
            }
            Stage::Lost { count, .. } => {
                *count += bytes.len() as u64;
                Some(bytes.len())
            }
        }
    }

    fn handshake(
        &mut self,
        decoder: &Decoder,
        sender: Side,
        bytes: &mut [u8],
        readings: &mut Vec<Reading>,
    ) -> Option<usize> {
        let proof = decoder.dialect.secure.proof();
        let keys = self.secrets.keys(decoder);
        if keys.is_empty() {
            self.lose(sender, self.secrets.missing_key_reason());
            return Some(0);
        }
        let (iv, rest) = bytes.split_first_chunk_mut::<IV_LENGTH>()?;
        let encrypted_proof = rest.get(..proof.len())?;
        // If no key decrypts to the proof, one that gives readable text may show the real proof.
        let best_key = keys.iter().max_by_key(|key| {
            let mut decrypted = encrypted_proof.to_vec();
            Cipher::new(key, iv).apply(&mut decrypted);
            (
                decrypted == proof,
                decrypted.iter().all(u8::is_ascii_graphic),
            )
        });
        let best_key = best_key?;
        let mut cipher = Cipher::new(best_key, iv);
        cipher.apply(rest);
        let size = IV_LENGTH + proof.len();
        let reading = if rest.starts_with(proof) {
            let half = &mut self.halves[sender as usize];
            half.stage = Stage::Frames;
            half.cipher = Some(Box::new(cipher));
            Reading::explained(sender, proof, "handshake", "IV and proof")
        } else {
            let lost = "the rest of a stream whose handshake was not explained";
            self.lose(sender, lost);
            let reason = format!(
                "what follows the IV does not decrypt to the proof, {}: {}",
                Bytes(proof.to_vec()),
                self.secrets.wrong_key_reason()
            );
            let hint = Some("That is what it decrypts to; noise means another key.".to_owned());
            let verdict = Verdict::Unexplained(Problem::new(reason).with_hint(hint));
            Reading::new(sender, &rest[..rest.len().min(32)], verdict)
        };
        readings.push(reading.with_size(size as u64));
        Some(size)
    }

    fn frame(
        &mut self,
        dialect: &Dialect,
        sender: Side,
        bytes: &[u8],
        readings: &mut Vec<Reading>,
    ) -> Option<usize> {
        let (prefix, rest) = bytes.split_at_checked(dialect.secure.prefix_length())?;
        let length = match dialect.secure.frame_length(prefix, MAX_FRAME) {
            Ok(length) => length,
            Err(error) => {
                readings.push(Reading::unexplained(sender, bytes, error));
                let lost = "the rest of a stream whose frames cannot be told apart";
                self.lose(sender, lost);
                return Some(bytes.len());
            }
        };
        let payload = rest.get(..length)?;
        let mut found = self.inner.frame(dialect, sender, payload);
        if let Some(first) = found.first_mut() {
            first.size += prefix.len() as u64;
        }
        readings.append(&mut found);
        Some(prefix.len() + length)
    }

    fn lose(&mut self, sender: Side, reason: &'static str) {
        let half = &mut self.halves[sender as usize];
        half.stage = Stage::lost(reason);
        half.cipher = None;
        self.inner.lose(sender);
    }

    /// Passes over missing bytes of a package. Returns `None` if they may be something else.
    pub fn skip_package(&mut self, sender: Side, count: u64) -> Option<Vec<Reading>> {
        let half = &mut self.halves[sender as usize];
        let (package, cipher) = match (&mut half.stage, &mut half.cipher) {
            (Stage::Lost { count: lost, .. }, _) => {
                *lost += count;
                return Some(Vec::new());
            }
            (Stage::Package(package), Some(cipher)) if count <= package.remaining => {
                (package, cipher)
            }
            _ => return None,
        };
        package.remaining -= count;
        package.missing += count;
        // The keystream must advance over the missing bytes, or the later ones would not decrypt.
        let mut scratch = [0; 4096];
        for start in (0..count).step_by(scratch.len()) {
            cipher.apply(&mut scratch[..(count - start).min(4096) as usize]);
        }
        if package.remaining > 0 {
            return Some(Vec::new());
        }
        let detail = format!(
            "{} bytes, of which {} are left out",
            package.length, package.missing
        );
        let whole =
            Reading::explained(sender, &[], "package", detail).with_size(package.captured());
        half.stage = Stage::Frames;
        Some(vec![whole])
    }

    /// Skips missing bytes, and returns how many earlier bytes are lost with them. The stream stays
    /// readable only if the gap is inside a package.
    pub fn skip(&mut self, sender: Side, count: u64) -> usize {
        let half = &mut self.halves[sender as usize];
        let mut dropped = mem::take(&mut half.buffer).len();
        match half.stage {
            Stage::Lost { .. } => {}
            Stage::Package(package) if count < package.remaining => {
                drop(self.skip_package(sender, count))
            }
            stage => {
                if let Stage::Package(package) = stage {
                    dropped += package.captured() as usize;
                }
                self.lose(sender, "the rest of an encrypted stream with bytes missing");
            }
        }
        dropped
    }

    pub fn finish(self) -> Vec<Reading> {
        let unfinished = |(sender, half): (Side, HalfStream)| match half.stage {
            Stage::Lost { reason, count } => {
                (count > 0).then(|| Reading::unchecked(sender, count, reason))
            }
            Stage::Package(
                package @ Package {
                    length, remaining, ..
                },
            ) => {
                let reason = format!(
                    "the package ends {remaining} bytes short of its length, {length}; unless it was \
                     cut off, see launcher.package-length-width and secure.byte-order"
                );
                Some(Reading::unexplained(sender, &[], reason).with_size(package.captured()))
            }
            _ if half.buffer.is_empty() => None,
            Stage::Handshake => {
                let reason = "the handshake ends before the proof: the other side had a wrong key, or went away";
                Some(Reading::unchecked(sender, half.buffer.len() as u64, reason))
            }
            Stage::Frames | Stage::PackageLength => {
                let reason = "the bytes end within a frame; unless they were cut off, see \
                    secure.length-width, secure.byte-order and secure.proof";
                Some(Reading::unexplained(sender, &half.buffer, reason))
            }
        };
        let halves = Side::BOTH.into_iter().zip(self.halves);
        halves.filter_map(unfinished).collect()
    }
}
