//! Takes keys, passphrases and tokens out of text that others will read.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE_NO_PAD};

/// The text that replaces a secret.
pub const HIDDEN: &str = "<hidden>";

/// The search looks for this many bytes of each spelling, and then compares the rest. That keeps
/// it small with thousands of keys. A shorter secret is hidden only as a whole word.
const PREFIX_BYTES: usize = 8;
/// A secret of fewer bytes is not hidden, because it cannot be told from the words around it.
const MIN_SECRET_BYTES: usize = 4;
/// A number of fewer digits is not hidden, because it is far more likely a port, a count or a
/// process id.
const MIN_SECRET_DIGITS: usize = 6;
/// A key with fewer distinct bytes, such as all zeros, is not searched for as raw bytes, because it
/// looks like padding.
const MIN_DISTINCT_KEY_BYTES: usize = 8;
/// The start of a secret that ends in an ellipsis is hidden if it has this length, and is at least
/// half of the secret. With less, a caller could learn a key digit by digit from what gets hidden.
const MIN_CLIPPED_BYTES: usize = 16;

/// A set of known secrets. Letter case never matters.
#[derive(Default, Clone)]
pub struct Secrets {
    spellings: Vec<Vec<u8>>,
    /// The searcher for the spellings' prefixes. The first search after an addition builds it.
    prefixes: OnceLock<AhoCorasick>,
}

impl Secrets {
    /// Adds a key as it is, and in each form in which people and programs print bytes.
    pub fn add_key(&mut self, key: &[u8]) {
        let distinct_bytes = HashSet::<&u8>::from_iter(key).len();
        if distinct_bytes >= MIN_DISTINCT_KEY_BYTES {
            self.add_spelling(key);
        }
        let digits = hex::encode(key);
        let hex_bytes = Vec::from_iter((0..key.len()).map(|index| &digits[2 * index..][..2]));
        for separator in ["", "-", ":", " ", ", 0x"] {
            self.add_text(&hex_bytes.join(separator));
        }
        let decimal_bytes = Vec::from_iter(key.iter().map(u8::to_string));
        self.add_text(&decimal_bytes.join(", "));
        self.add_text(&python_repr(key));
        self.add_text(&STANDARD.encode(key));
        self.add_text(&URL_SAFE_NO_PAD.encode(key));
        for offset in 0..3 {
            self.add_text(&base64_inside_other_data(key, offset));
        }
    }

    /// Adds a passphrase or a token.
    pub fn add_text(&mut self, secret: &str) {
        let secret = secret.trim();
        self.add_spelling(secret.as_bytes());
        // A JSON log escapes a secret's quotes and backslashes.
        if secret.contains(['"', '\\']) {
            let quoted = serde_json::Value::from(secret).to_string();
            self.add_spelling(&quoted.as_bytes()[1..quoted.len() - 1]);
        }
    }

    fn add_spelling(&mut self, spelling: &[u8]) {
        if spelling.len() >= MIN_SECRET_BYTES {
            self.spellings.push(spelling.to_owned());
            self.prefixes.take();
        }
    }

    /// Puts `<hidden>` in the place of each secret. Call it before the text is clipped.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.redact_bytes(text.as_bytes()) {
            Cow::Borrowed(_) => Cow::Borrowed(text),
            Cow::Owned(bytes) => Cow::Owned(String::from_utf8_lossy(&bytes).into_owned()),
        }
    }

    /// Like `redact`, for text in any encoding that extends ASCII.
    pub fn redact_bytes<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        let found = self.find(text);
        if found.is_empty() {
            return Cow::Borrowed(text);
        }
        let mut redacted = Vec::with_capacity(text.len());
        let mut copied = 0;
        for secret in found {
            redacted.extend_from_slice(&text[copied..secret.start]);
            redacted.extend_from_slice(HIDDEN.as_bytes());
            copied = secret.end;
        }
        redacted.extend_from_slice(&text[copied..]);
        Cow::Owned(redacted)
    }

    /// Whether these bytes may hold a secret. If not, no part of them does, however they are split
    /// into texts.
    pub fn may_be_in(&self, bytes: &[u8]) -> bool {
        self.prefixes().is_match(bytes)
    }

    /// Returns the secrets' byte ranges, in order. Secrets that overlap share one range.
    pub fn find(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for prefix in self.prefixes().find_overlapping_iter(text) {
            let spelling = &self.spellings[prefix.pattern()];
            found.extend(secret_at(text, prefix.start(), spelling));
        }
        found.sort_by_key(|range| range.start);
        found.dedup_by(|next, previous| {
            let overlaps = next.start < previous.end;
            if overlaps {
                previous.end = previous.end.max(next.end);
            }
            overlaps
        });
        found
    }

    fn prefixes(&self) -> &AhoCorasick {
        self.prefixes.get_or_init(|| {
            let spellings = self.spellings.iter();
            let prefixes = spellings.map(|bytes| &bytes[..bytes.len().min(PREFIX_BYTES)]);
            AhoCorasick::builder()
                .ascii_case_insensitive(true)
                .kind(Some(AhoCorasickKind::ContiguousNFA))
                .build(prefixes)
                .expect("the search has room for millions of prefixes")
        })
    }
}

/// The part of `text` to hide, if the spelling whose prefix is at `start` really stands there.
fn secret_at(text: &[u8], start: usize, spelling: &[u8]) -> Option<Range<usize>> {
    let pairs = text[start..].iter().zip(spelling);
    let same = pairs.take_while(|(left, right)| left.eq_ignore_ascii_case(right));
    let range = start..start + same.count();

    let is_secret = if range.len() < spelling.len() {
        let is_most_of_it = range.len() >= MIN_CLIPPED_BYTES.max(spelling.len() / 2);
        is_most_of_it && text[range.end..].starts_with(b"...")
    } else if spelling.len() < PREFIX_BYTES {
        is_whole_word(text, &range) && !is_ordinary_word(&text[range.clone()])
    } else {
        true
    };
    is_secret.then_some(range)
}

fn is_whole_word(text: &[u8], range: &Range<usize>) -> bool {
    let before = text[..range.start].last();
    let after = text.get(range.end);
    !before.is_some_and(u8::is_ascii_alphanumeric) && !after.is_some_and(u8::is_ascii_alphanumeric)
}

/// Whether a word looks like ordinary text, such as `test`, `Test` or `1501`.
fn is_ordinary_word(word: &[u8]) -> bool {
    let is_prose = word[0].is_ascii_alphabetic() && word[1..].iter().all(u8::is_ascii_lowercase);
    let is_small_number = word.len() < MIN_SECRET_DIGITS && word.iter().all(u8::is_ascii_digit);
    is_prose || is_small_number
}

/// Returns what Python prints between the quotes of a `bytes`.
fn python_repr(bytes: &[u8]) -> String {
    let escapes_quote = bytes.contains(&b'"');
    let mut repr = String::new();
    for &byte in bytes {
        if byte == b'"' || (byte == b'\'' && !escapes_quote) {
            repr.push(char::from(byte));
        } else {
            repr.extend(byte.escape_ascii().map(char::from));
        }
    }
    repr
}

/// The base64 digits that depend on `key` alone, when `offset` other bytes come before it.
fn base64_inside_other_data(key: &[u8], offset: usize) -> String {
    let data = [&vec![0; offset], key].concat();
    let first_digit = (offset * 8).div_ceil(6);
    let end_digit = data.len() * 8 / 6;
    let digits = STANDARD_NO_PAD.encode(data);
    digits.get(first_digit..end_digit).unwrap_or("").to_owned()
}

/// Hides what looks like a key or a token, for text whose secrets are not known. A path stays whole.
pub fn hide_key_like_words(text: &str) -> String {
    /// Keys and the servers' tokens have 32 or 64 hex digits, and a mistyped one nearly as many.
    const MIN_DIGITS: usize = 24;

    let ends_word = |letter: char| letter.is_whitespace() || "\"'`=,;()".contains(letter);
    let mut shown = String::with_capacity(text.len());
    for piece in text.split_inclusive(ends_word) {
        let word = piece.trim_end_matches(ends_word).trim_end_matches(':');
        let digits = word.bytes().filter(u8::is_ascii_hexdigit).count();
        if digits >= MIN_DIGITS && !word.contains(['/', '\\', '.', '[']) {
            shown.push_str(HIDDEN);
            shown.push_str(&piece[word.len()..]);
        } else {
            shown.push_str(piece);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use sha2::{Digest, Sha256};

    use super::*;

    fn key(number: u32) -> [u8; 32] {
        Sha256::digest(number.to_le_bytes()).into()
    }

    fn with_key(key: &[u8]) -> Secrets {
        let mut secrets = Secrets::default();
        secrets.add_key(key);
        secrets
    }

    #[test]
    fn a_key_is_hidden_as_programs_print_it() {
        let secrets = with_key(b"\xfb\xff'A\n\\\x00z\x80\x10\xfe");
        for printed in [
            "fbff27410a5c007a8010fe",
            "FB-FF-27-41-0A-5C-00-7A-80-10-FE",
            "fb:ff:27:41:0a:5c:00:7a:80:10:fe",
            "fb ff 27 41 0a 5c 00 7a 80 10 fe",
            "251, 255, 39, 65, 10, 92, 0, 122, 128, 16, 254",
            "+/8nQQpcAHqAEP4=",
            "-_8nQQpcAHqAEP4",
            r"\xfb\xff'A\n\\\x00z\x80\x10\xfe",
            r"\\xfb\\xff'A\\n\\\\\\x00z\\x80\\x10\\xfe",
        ] {
            let text = format!("é{printed}, twice: {printed}");
            assert_eq!(secrets.redact(&text), "é<hidden>, twice: <hidden>");
        }
    }

    #[test]
    fn a_key_is_hidden_inside_the_base64_of_a_file() {
        for offset in 0..3 {
            let file = STANDARD.encode([&vec![32; offset], &key(1)[..], b"end"].concat());
            let redacted = with_key(&key(1)).redact(&file).replace(HIDDEN, "");
            assert!(redacted.len() <= 10, "{redacted}");
        }
    }

    #[test]
    fn the_start_of_a_clipped_key_is_hidden() {
        let clipped = format!("key {}...", &hex::encode(key(1))[..50]);
        assert_eq!(with_key(&key(1)).redact(&clipped), "key <hidden>...");
    }

    #[test]
    fn a_guess_at_the_first_bytes_of_a_key_is_not_confirmed() {
        let guess = crate::util::text::hex_dump(&key(1)[..8]) + "...";
        assert_eq!(with_key(&key(1)).redact(&guess), guess);
    }

    #[test]
    fn a_simple_key_hides_nothing_that_only_begins_like_it() {
        let text = "00000000-0000-0000-0000-000000000001 and 00 00 00 00 00 00 00 00";
        assert_eq!(with_key(&[0; 32]).redact(text), text);
    }

    #[test]
    fn short_secrets_leave_ordinary_words_alone() {
        let mut secrets = Secrets::default();
        for secret in ["", "a", "pod", "test", "1501", "7GKQ", "7GKQ2MXD"] {
            secrets.add_text(secret);
        }
        let ordinary = "Test a pod on 1501: the latest test has id x7GKQ.";
        assert_eq!(secrets.redact(ordinary), ordinary);
        assert_eq!(secrets.redact("7gkq, x7gkq2mxd"), "<hidden>, x<hidden>");
    }

    #[test]
    fn each_of_thousands_of_keys_is_found() {
        let mut secrets = Secrets::default();
        let mut text = String::new();
        for number in 0..2000 {
            secrets.add_key(&key(number));
            text += &format!("{} ", hex::encode(key(number)));
        }
        assert_eq!(secrets.redact(&text), "<hidden> ".repeat(2000));

        secrets.add_text("added after a search");
        assert_eq!(secrets.redact("added after a search"), HIDDEN);
    }
}
