//! Text from files and peers: decoding it, and showing it safely.

use std::borrow::Cow;
use std::fmt::Display;

/// Reads bytes as UTF-8, or as what their byte order mark says.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// A warning for a user's file in which `decode` had to replace bytes.
pub fn encoding_warning(file: impl Display, bytes: &[u8]) -> Option<String> {
    let (text, _, had_errors) = encoding_rs::UTF_8.decode(bytes);
    let replaced = |line: &str| line.contains(char::REPLACEMENT_CHARACTER);
    if !had_errors {
        return None;
    }
    let index = text.lines().position(replaced)?;
    let line = index + 1;
    Some(format!(
        "{file}, line {line}: some characters are not UTF-8, and were misread; save the file as UTF-8"
    ))
}

/// Escapes control and bidirectional characters, which could garble a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_display_control) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        if is_display_control(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    Cow::Owned(shown)
}

pub fn is_display_control(character: char) -> bool {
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

/// Joins the first few items, and counts the rest.
pub fn short_list(items: impl IntoIterator<Item: Display>) -> String {
    const SHOWN: usize = 8;
    let mut items = items.into_iter().fuse();
    let shown = Vec::from_iter(items.by_ref().take(SHOWN).map(|item| item.to_string()));
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Bytes as `0a 0b 0c`.
pub fn hex_dump(bytes: &[u8]) -> String {
    Vec::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))).join(" ")
}

/// `WaitingForEgg` as `waiting-for-egg`, and `Red Planet` as `red-planet`.
pub fn kebab_case(name: &str) -> String {
    let mut key = String::new();
    for letter in name.chars() {
        let starts_word = letter == ' ' || letter.is_ascii_uppercase();
        if starts_word && key.ends_with(|last: char| last != '-') {
            key.push('-');
        }
        if letter != ' ' {
            key.push(letter.to_ascii_lowercase());
        }
    }
    key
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_chooses_the_encoding() {
        assert_eq!(decode(b"\xef\xbb\xbfpod"), "pod");
        assert_eq!(decode(b"\xff\xfep\0o\0d\0"), "pod");
    }

    #[test]
    fn bytes_that_are_not_utf_8_get_a_warning_with_their_line() {
        let warning = encoding_warning("apps.json", b"[\r\n\"caf\xe9\"]").unwrap();
        assert!(warning.starts_with("apps.json, line 2: "), "{warning}");
        assert_eq!(encoding_warning("apps.json", "\u{fffd}".as_bytes()), None);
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
}
