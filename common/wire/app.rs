//! The data that a launcher keeps: registered apps, running apps, and its session key.

use std::fmt;
use std::str::FromStr;

use subtle::ConstantTimeEq;
use uuid::Uuid;

/// An app that is registered with a launcher. An empty string stands for JSON's null.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct App {
    pub launch_key: Uuid,
    pub display_name: String,
    pub exe_file: String,
    pub working_directory: String,
    pub arguments: String,
    pub auto_restart: bool,
}

/// Estimates the apps' size in a message: their strings, plus a fixed overhead each.
pub fn list_bytes(apps: &[App]) -> usize {
    const ENTRY_OVERHEAD: usize = 256;
    let bytes = |app: &App| {
        let paths = app.exe_file.len() + app.working_directory.len();
        ENTRY_OVERHEAD + app.display_name.len() + paths + app.arguments.len()
    };
    apps.iter().map(bytes).sum()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct RunningApp {
    pub launch_key: Uuid,
    pub process_id: u32,
}

const KEY_LENGTH: usize = 32;

/// The secret that a console and a launcher share.
#[derive(Clone)]
pub struct SessionKey(pub [u8; KEY_LENGTH]);

/// Why something is not a session key. It never quotes the secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    #[error("a session key is 64 hex digits, and this has {0}")]
    DigitCount(usize),
    #[error("a session key is 64 hex digits, and this holds other characters")]
    NotHex,
    #[error("a key file has 33 bytes (a length byte and the key), and this has {0}")]
    FileLength(usize),
    #[error("a key file starts with the key's length, 32, and this starts with {0}")]
    LengthByte(u8),
}

impl SessionKey {
    pub fn random() -> Self {
        Self(rand::random())
    }

    /// The contents of `TeslaKeyStore.key`.
    pub fn to_key_file(&self) -> Vec<u8> {
        [&[KEY_LENGTH as u8], &self.0[..]].concat()
    }

    pub fn from_key_file(bytes: &[u8]) -> Result<Self, KeyError> {
        let [length, key @ ..] = <[u8; 1 + KEY_LENGTH]>::try_from(bytes)
            .map_err(|_| KeyError::FileLength(bytes.len()))?;
        if usize::from(length) != KEY_LENGTH {
            return Err(KeyError::LengthByte(length));
        }
        Ok(Self(key))
    }
}

impl FromStr for SessionKey {
    type Err = KeyError;

    /// Takes hex as tools print it: in either case, with or without `0x`, spaces, `-` or `:`.
    fn from_str(text: &str) -> Result<Self, KeyError> {
        let mut digits = text.trim().trim_start_matches("0x").to_owned();
        digits.retain(|digit| !digit.is_whitespace() && !matches!(digit, '-' | ':'));
        if !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return Err(KeyError::NotHex);
        }
        let mut key = [0; KEY_LENGTH];
        hex::decode_to_slice(&digits, &mut key).map_err(|_| KeyError::DigitCount(digits.len()))?;
        Ok(Self(key))
    }
}

impl<'de> serde::Deserialize<'de> for SessionKey {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(serde::de::Error::custom)
    }
}

impl PartialEq for SessionKey {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

impl Eq for SessionKey {}

impl fmt::Debug for SessionKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SessionKey(..)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_file_is_a_length_byte_and_the_key() {
        let key = SessionKey::random();
        let mut file = key.to_key_file();
        assert_eq!((file[0], &file[1..]), (32, &key.0[..]));
        assert_eq!(SessionKey::from_key_file(&file), Ok(key));
        let short = SessionKey::from_key_file(&file[1..]);
        assert_eq!(short, Err(KeyError::FileLength(32)));
        file[0] = 7;
        let mislabelled = SessionKey::from_key_file(&file);
        assert_eq!(mislabelled, Err(KeyError::LengthByte(7)));
    }

    #[test]
    fn a_key_parses_from_hex_as_tools_print_it() {
        let key = Ok(SessionKey([0xab; 32]));
        assert_eq!("ab".repeat(32).parse(), key);
        assert_eq!(["AB"; 32].join("-").parse(), key);
        assert_eq!("abab".parse::<SessionKey>(), Err(KeyError::DigitCount(4)));
        assert_eq!("zz".parse::<SessionKey>(), Err(KeyError::NotHex));
    }
}
