//! Text from files and peers: decoding it, and showing it safely.

use std::borrow::Cow;
use std::fmt::{self, Write};

use serde::de::DeserializeOwned;

/// Reads bytes as UTF-8, or as what their byte order mark says.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Escapes whatever a terminal would obey instead of showing.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(steers_display) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        if steers_display(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    Cow::Owned(shown)
}

fn steers_display(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}

/// Cuts text to at most `max_bytes`, ending in an ellipsis if anything was left out.
pub fn clip(text: &str, max_bytes: usize) -> Cow<'_, str> {
    const ELLIPSIS: &str = "...";
    if text.len() <= max_bytes {
        return Cow::Borrowed(text);
    }
    let Some(room) = max_bytes.checked_sub(ELLIPSIS.len()) else {
        return Cow::Borrowed(&ELLIPSIS[..max_bytes]);
    };
    Cow::Owned([&text[..text.floor_char_boundary(room)], ELLIPSIS].concat())
}

/// A peer's text, short and safe enough to quote in a message.
pub fn excerpt(text: &str) -> String {
    printable(&clip(text, 80)).into_owned()
}

/// Bytes as `0a 0b 0c`.
pub fn hex_dump(bytes: &[u8]) -> String {
    let mut dump = String::with_capacity(bytes.len() * 3);
    for byte in bytes {
        let gap = if dump.is_empty() { "" } else { " " };
        let _ = write!(dump, "{gap}{byte:02x}");
    }
    dump
}

/// Whether two names differ only in letter case and in what separates their words.
pub fn same_name(left: &str, right: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars()
            .filter(|character| !matches!(character, '-' | '_' | ' '))
            .flat_map(char::to_lowercase)
    }
    letters(left).eq(letters(right))
}

/// What is wrong with a TOML file, and where.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct TomlError {
    /// The dotted key, or empty if the fault is in the syntax.
    pub key: String,
    pub line: Option<usize>,
    pub reason: String,
}

impl fmt::Display for TomlError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        if !self.key.is_empty() {
            write!(f, "{}: ", printable(&self.key))?;
        }
        f.write_str(&printable(&self.reason))
    }
}

impl TomlError {
    /// An error in the syntax of `source`. It quotes the line, which holds the key.
    pub fn syntax(source: &str, error: &toml::de::Error) -> Self {
        let line = error.span().map(|span| line_at(source, span.start));
        let quoted = line.and_then(|line| source.lines().nth(line - 1));
        let reason = match quoted.map(str::trim) {
            None | Some("") => error.message().to_owned(),
            Some(quoted) => format!("{}, in `{}`", error.message(), clip(quoted, 80)),
        };
        let reason = match quoted.is_some_and(|line| line.contains('\\') && line.contains('"')) {
            true => reason + "; put a Windows path in 'single quotes'",
            false => reason,
        };
        Self {
            key: String::new(),
            line,
            reason,
        }
    }
}

/// The line, from 1, that holds a byte offset.
pub fn line_at(source: &str, offset: usize) -> usize {
    let before = source.bytes().take(offset);
    1 + before.filter(|&byte| byte == b'\n').count()
}

/// Reads a TOML file.
pub fn parse_toml<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, TomlError> {
    let source = decode(bytes);
    let document =
        toml::Deserializer::parse(&source).map_err(|error| TomlError::syntax(&source, &error))?;
    serde_path_to_error::deserialize(document).map_err(|error| TomlError {
        key: error.path().to_string().trim_matches('.').to_owned(),
        line: (error.inner().span()).map(|span| line_at(&source, span.start)),
        reason: error.inner().message().to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn a_byte_order_mark_chooses_the_encoding() {
        assert_eq!(decode(b"\xef\xbb\xbfpod"), "pod");
        assert_eq!(decode(b"\xff\xfep\0o\0d\0"), "pod");
    }

    #[test]
    fn control_and_direction_characters_are_escaped() {
        assert_eq!(printable("é\x1b[2J\n\u{202e}"), r"é\u{1b}[2J\n\u{202e}");
    }

    #[test]
    fn clipping_keeps_whole_characters_within_the_limit() {
        assert_eq!(clip("ééééé", 10), "ééééé");
        assert_eq!(clip("ééééé", 8), "éé...");
        assert_eq!(clip("ééééé", 2), "..");
    }

    #[test]
    fn toml_errors_name_key_and_line() {
        type File = BTreeMap<String, BTreeMap<String, u8>>;
        let error = parse_toml::<File>(b"[pod]\r\n\r\nhost = 'x'\r\n").unwrap_err();
        assert_eq!((error.key.as_str(), error.line), ("pod.host", Some(3)));
        let error = parse_toml::<File>(b"[pod]\nhost = \n").unwrap_err();
        assert!(error.to_string().starts_with("line 2: "), "{error}");
        assert!(error.to_string().contains("host ="), "{error}");
    }
}
