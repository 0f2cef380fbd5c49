//! Values and checks that several sections of a dialect share.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;

use serde::Deserialize;

use super::named::named_enum;
use crate::util::text::{hex_dump, printable};

/// A setting that is well formed, but cannot work.
#[derive(Debug)]
pub(super) struct SettingError {
    pub key: String,
    /// The setting that `key` conflicts with, which may be the one that the user changed.
    pub other: Option<String>,
    pub reason: String,
}

impl SettingError {
    pub fn new(key: impl Into<String>, reason: impl Into<String>) -> Self {
        Self {
            key: key.into(),
            other: None,
            reason: reason.into(),
        }
    }

    pub fn conflicts(self, other: impl Into<String>) -> Self {
        let other = Some(other.into());
        Self { other, ..self }
    }
}

pub(super) fn check_range<T: PartialOrd + Display>(
    key: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<(), SettingError> {
    if range.contains(&value) {
        return Ok(());
    }
    let (min, max) = range.into_inner();
    let reason = format!("{value} is not within {min} to {max}");
    Err(SettingError::new(key, reason))
}

/// Refuses two names in one section that differ only in letter case. Also refuses an empty name,
/// unless its key is in `optional`.
pub(super) fn check_distinct<K: AsRef<str>>(
    section: &str,
    names: &[(K, &String)],
    optional: &[&str],
) -> Result<(), SettingError> {
    for (index, (key, name)) in names.iter().enumerate() {
        let error = |reason| SettingError::new(format!("{section}.{}", key.as_ref()), reason);
        let mut earlier = names[..index].iter();
        if name.is_empty() {
            if !optional.contains(&key.as_ref()) {
                return Err(error("this cannot be empty".to_owned()));
            }
        } else if let Some((other, _)) = earlier.find(|(_, it)| it.eq_ignore_ascii_case(name)) {
            let other = format!("{section}.{}", other.as_ref());
            return Err(error(format!("\"{name}\" cannot be told from {other}")).conflicts(other));
        }
    }
    Ok(())
}

named_enum! {
    ByteOrder, "byte order" {
        Little = "little" | "little-endian",
        Big = "big" | "big-endian",
    }
}

/// The wire format of an unsigned integer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Integer {
    pub width: usize,
    pub order: ByteOrder,
}

impl Integer {
    pub(super) fn new(key: &str, width: usize, order: ByteOrder) -> Result<Self, SettingError> {
        if !matches!(width, 1 | 2 | 4 | 8) {
            let reason = format!("a number is 1, 2, 4 or 8 bytes wide, not {width}");
            return Err(SettingError::new(key, reason));
        }
        Ok(Self { width, order })
    }

    pub fn max(self) -> u64 {
        u64::MAX >> (64 - 8 * self.width)
    }

    /// Reads from the start of `bytes`.
    pub fn read(self, bytes: &[u8]) -> u64 {
        let digits = bytes.iter().take(self.width);
        let append = |number: u64, &digit: &u8| number << 8 | u64::from(digit);
        match self.order {
            ByteOrder::Big => digits.fold(0, append),
            ByteOrder::Little => digits.rfold(0, append),
        }
    }

    /// Writes at the start of `bytes`. A number that is too large wraps, as a counter would.
    pub fn write(self, number: u64, bytes: &mut [u8]) {
        let digits = match self.order {
            ByteOrder::Big => (number << (64 - 8 * self.width)).to_be_bytes(),
            ByteOrder::Little => number.to_le_bytes(),
        };
        // Most fields have this width, and a copy of a known length is one instruction.
        match self.width {
            4 => bytes[..4].copy_from_slice(&digits[..4]),
            width => bytes[..width].copy_from_slice(&digits[..width]),
        }
    }

    pub fn to_bytes(self, number: u64) -> Vec<u8> {
        let mut bytes = vec![0; self.width];
        self.write(number, &mut bytes);
        bytes
    }
}

/// Bytes, which a dialect writes as a text or as a list of numbers.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "Spelling")]
pub struct Bytes(pub Vec<u8>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a text, or a list of numbers to 255")]
enum Spelling {
    Text(String),
    List(Vec<u8>),
}

impl From<Spelling> for Bytes {
    fn from(spelling: Spelling) -> Self {
        Self(match spelling {
            Spelling::Text(text) => text.into_bytes(),
            Spelling::List(bytes) => bytes,
        })
    }
}

impl Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match std::str::from_utf8(&self.0) {
            Ok(text) if text.is_ascii() && printable(text) == text => write!(f, "\"{text}\""),
            _ => write!(f, "[{}]", hex_dump(&self.0)),
        }
    }
}
