//! Decodes the file names that a zip does not mark as UTF-8.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use encoding_rs::Encoding;
use oem_cp::code_table::DECODING_TABLE_CP_MAP;
use serde::{Deserialize, Deserializer};

use crate::util::text::excerpt;

const UTF_8: u16 = 65001;
/// The zip format prescribes this code page for names that are not marked as UTF-8.
const DOS_US: u16 = 437;

/// A Windows code page. The default is none: a name is then UTF-8 if it can be, as from Linux and
/// macOS, and otherwise in code page 437.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CodePage(Option<u16>);

#[derive(Debug, thiserror::Error)]
#[error(
    "\"{0}\" is not a code page that a zip's names can have; give Windows' number, such as 437, \
     850, 866, 932 or 1252, or a name, such as shift_jis or utf-8"
)]
pub struct UnknownCodePage(String);

impl CodePage {
    /// Decodes an entry's name. Returns the code page that was used, and the text, which is `None`
    /// if the bytes are not valid in that page.
    pub(super) fn decode(self, name: &[u8]) -> (Self, Option<String>) {
        let number = self.0.unwrap_or(match str::from_utf8(name) {
            Ok(_) => UTF_8,
            Err(_) => DOS_US,
        });
        let text = match DECODING_TABLE_CP_MAP.get(&number) {
            Some(table) => table.decode_string_checked(name),
            None => encoding(number)
                .and_then(|it| it.decode_without_bom_handling_and_without_replacement(name))
                .map(Cow::into_owned),
        };
        (Self(Some(number)), text)
    }
}

fn encoding(number: u16) -> Option<&'static Encoding> {
    codepage::to_encoding(number).filter(|it| it.is_ascii_compatible())
}

impl FromStr for CodePage {
    type Err = UnknownCodePage;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let name = text.trim().to_ascii_lowercase();
        let mut prefixes = ["", "cp", "cp-", "ibm", "ibm-", "windows-"].into_iter();
        let number = prefixes.find_map(|prefix| name.strip_prefix(prefix)?.parse().ok());
        number
            .or_else(|| codepage::from_encoding(Encoding::for_label(name.as_bytes())?))
            .filter(|it| DECODING_TABLE_CP_MAP.contains_key(it) || encoding(*it).is_some())
            .map(|number| Self(Some(number)))
            .ok_or_else(|| UnknownCodePage(excerpt(text)))
    }
}

/// A config file may give a number or a string.
impl<'de> Deserialize<'de> for CodePage {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parsed = match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => text.parse(),
            other => other.to_string().parse(),
        };
        parsed.map_err(serde::de::Error::custom)
    }
}

impl fmt::Display for CodePage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            None => write!(f, "UTF-8, or else code page {DOS_US}"),
            Some(UTF_8) => f.write_str("UTF-8"),
            Some(number) => write!(f, "code page {number}"),
        }
    }
}
