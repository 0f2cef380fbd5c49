//! Provisioning: a pod's beacon, the console's reply, and the key exchange.

mod exchange;
#[cfg(test)]
mod tests;

use std::net::Ipv4Addr;

use pbkdf2::pbkdf2_hmac_array;
use serde::Deserialize;

use self::exchange::RsaSettings;
pub use self::exchange::{ExchangeError, KeyPair, public_key_bits};
use super::named::named_enum;
use super::secure::{self, Cipher, IV_LENGTH};
use super::setting::{Bytes, SettingError, check_range};
use crate::util::text;

/// The network settings that a console assigns to a pod.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Network {
    pub name: String,
    pub address: Ipv4Addr,
    pub mask: Ipv4Addr,
    pub gateway: Ipv4Addr,
    pub dns: Ipv4Addr,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Beacon {
    pub mac: [u8; 6],
    pub request_id: String,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DatagramError {
    #[error("it starts with {found}, not {expected}; see provisioning.{setting}")]
    WrongMagic {
        found: Bytes,
        expected: Bytes,
        setting: &'static str,
    },
    #[error("it ends before its {0}; see provisioning.request-id-length")]
    Short(&'static str),
    #[error(
        "its request ID, {0}, is not {1} printable characters; see provisioning.request-id-length"
    )]
    RequestId(Bytes, usize),
    #[error(
        "the passphrase is wrong, or else provisioning.key-derivation or provisioning.reply-proof \
         differs"
    )]
    WrongPassphrase,
}

named_enum! {
    Hash, "hash" {
        Sha1 = "sha1",
        Sha256 = "sha256",
        Sha384 = "sha384",
        Sha512 = "sha512",
    }
}

#[derive(Debug, Clone, Deserialize)]
struct KeyDerivation {
    hash: Hash,
    salt: Bytes,
    rounds: u32,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Format {
    beacon_magic: Bytes,
    reply_magic: Bytes,
    reply_proof: Bytes,
    confirmation: Bytes,
    request_id_length: usize,
    passphrase_length: usize,
    alphabet: String,
    key_derivation: KeyDerivation,
    rsa: RsaSettings,
}

impl Format {
    pub(super) fn checked(self, secure: &secure::Format) -> Result<Self, SettingError> {
        let request_id = self.request_id_length;
        let passphrase = self.passphrase_length;
        check_range("provisioning.request-id-length", request_id, 1..=64)?;
        check_range("provisioning.passphrase-length", passphrase, 1..=64)?;
        let rounds = self.key_derivation.rounds;
        check_range("provisioning.key-derivation.rounds", rounds, 1..=1_000_000)?;
        check_range("provisioning.rsa.bits", self.rsa.bits, 1024..=4096)?;
        let letters = self.alphabet.as_bytes();
        let usable = |(at, letter): (usize, &u8)| {
            letter.is_ascii_graphic() && !letters[..at].contains(letter)
        };
        if letters.len() < 2 || !letters.iter().enumerate().all(usable) {
            let reason = "it needs two or more printable ASCII characters, each once";
            return Err(SettingError::new("provisioning.alphabet", reason));
        }
        if secure.max_payload() < self.rsa.bits as u64 / 4 {
            let reason = "this is too narrow for the frame that holds an RSA key";
            return Err(SettingError::new("secure.length-width", reason));
        }
        Ok(self)
    }

    pub fn random_request_id(&self) -> String {
        self.random_word(self.request_id_length)
    }

    pub fn random_passphrase(&self) -> String {
        self.random_word(self.passphrase_length)
    }

    pub fn alphabet(&self) -> &str {
        &self.alphabet
    }

    fn random_word(&self, length: usize) -> String {
        let letters = self.alphabet.as_bytes();
        let pick = |_| char::from(letters[rand::random_range(0..letters.len())]);
        (0..length).map(pick).collect()
    }

    /// Derives the encryption key from a passphrase. If the alphabet has no lower-case letters, the
    /// passphrase may be typed in either case.
    pub fn passphrase_key(&self, passphrase: &str) -> [u8; 32] {
        let mut typed = passphrase.trim().as_bytes().to_vec();
        if !self.alphabet.contains(|it: char| it.is_ascii_lowercase()) {
            typed.make_ascii_uppercase();
        }
        let KeyDerivation { hash, salt, rounds } = &self.key_derivation;
        let derive = match hash {
            Hash::Sha1 => pbkdf2_hmac_array::<sha1::Sha1, 32>,
            Hash::Sha256 => pbkdf2_hmac_array::<sha2::Sha256, 32>,
            Hash::Sha384 => pbkdf2_hmac_array::<sha2::Sha384, 32>,
            Hash::Sha512 => pbkdf2_hmac_array::<sha2::Sha512, 32>,
        };
        derive(&typed, &salt.0, *rounds)
    }

    pub fn encode_beacon(&self, beacon: &Beacon) -> Vec<u8> {
        let request_id = beacon.request_id.as_bytes();
        [&self.beacon_magic.0, &beacon.mac[..], request_id].concat()
    }

    pub fn decode_beacon(&self, datagram: &[u8]) -> Result<Beacon, DatagramError> {
        let rest = after_magic(datagram, &self.beacon_magic, "beacon-magic")?;
        let (mac, id) = rest
            .split_first_chunk()
            .ok_or(DatagramError::Short("MAC address"))?;
        let request_id = self.request_id(id)?.to_owned();
        Ok(Beacon {
            mac: *mac,
            request_id,
        })
    }

    pub fn encode_reply(
        &self,
        request_id: &str,
        key: &[u8; 32],
        iv: &[u8; IV_LENGTH],
        network: &Network,
    ) -> Vec<u8> {
        let addresses = [network.address, network.mask, network.gateway, network.dns];
        let addresses = addresses.map(|address| address.octets());
        let name = network.name.as_bytes();
        let mut secret = [&self.reply_proof.0, addresses.as_flattened(), name].concat();
        Cipher::new(key, iv).apply(&mut secret);
        [&self.reply_magic.0, request_id.as_bytes(), iv, &secret].concat()
    }

    /// Returns the request ID in a reply, which says which pod the reply is for.
    pub fn reply_request_id<'a>(&self, datagram: &'a [u8]) -> Result<&'a str, DatagramError> {
        let (request_id, _) = self.split_reply(datagram)?;
        Ok(request_id)
    }

    pub fn open_reply(&self, datagram: &[u8], key: &[u8; 32]) -> Result<Network, DatagramError> {
        let plain = self.decrypt_reply(datagram, key)?;
        let (proof, rest) = plain
            .split_at_checked(self.reply_proof.0.len())
            .ok_or(DatagramError::Short("proof"))?;
        if proof != self.reply_proof.0 {
            return Err(DatagramError::WrongPassphrase);
        }
        let (addresses, name) = rest
            .split_first_chunk::<16>()
            .ok_or(DatagramError::Short("four addresses"))?;
        let address = |index: usize| Ipv4Addr::from(addresses.as_chunks::<4>().0[index]);
        Ok(Network {
            name: text::decode(name).into_owned(),
            address: address(0),
            mask: address(1),
            gateway: address(2),
            dns: address(3),
        })
    }

    /// Returns what follows a reply's IV, decrypted but not checked.
    pub fn decrypt_reply(&self, datagram: &[u8], key: &[u8; 32]) -> Result<Vec<u8>, DatagramError> {
        let (_, rest) = self.split_reply(datagram)?;
        let (iv, secret) = rest.split_first_chunk().ok_or(DatagramError::Short("IV"))?;
        let mut plain = secret.to_vec();
        Cipher::new(key, iv).apply(&mut plain);
        Ok(plain)
    }

    /// The frame with which a pod says that it has stored the key.
    pub fn confirmation(&self) -> &[u8] {
        &self.confirmation.0
    }

    fn split_reply<'a>(&self, datagram: &'a [u8]) -> Result<(&'a str, &'a [u8]), DatagramError> {
        let body = after_magic(datagram, &self.reply_magic, "reply-magic")?;
        let (id, rest) = body
            .split_at_checked(self.request_id_length)
            .ok_or(DatagramError::Short("request ID"))?;
        let request_id = self.request_id(id)?;
        Ok((request_id, rest))
    }

    fn request_id<'a>(&self, bytes: &'a [u8]) -> Result<&'a str, DatagramError> {
        let length = self.request_id_length;
        std::str::from_utf8(bytes)
            .ok()
            .filter(|id| id.len() == length && bytes.iter().all(u8::is_ascii_graphic))
            .ok_or_else(|| DatagramError::RequestId(start_of(bytes, 64), length))
    }
}

fn start_of(bytes: &[u8], count: usize) -> Bytes {
    Bytes(bytes.iter().take(count).copied().collect())
}

fn after_magic<'a>(
    datagram: &'a [u8],
    magic: &Bytes,
    setting: &'static str,
) -> Result<&'a [u8], DatagramError> {
    datagram
        .strip_prefix(&magic.0[..])
        .ok_or_else(|| DatagramError::WrongMagic {
            found: start_of(datagram, magic.0.len()),
            expected: magic.clone(),
            setting,
        })
}
