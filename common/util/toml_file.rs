//! Reading the TOML files that users write, with errors that name the key and the line.

use std::fmt;

use serde::de::DeserializeOwned;

use super::secrets::hide_key_like_words;
use super::text::{clip, decode, printable};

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
        let key = String::new();
        let mut reason = error.message().to_owned();
        if let Some(quoted) = quoted.map(str::trim).filter(|line| !line.is_empty()) {
            // The line may be a session key that lacks its quotes.
            reason += &format!(", in `{}`", clip(&hide_key_like_words(quoted), 80));
            if quoted.contains('\\') && quoted.contains('"') {
                reason += "; put a Windows path in 'single quotes'";
            }
        }
        Self { key, line, reason }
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
        line: error
            .inner()
            .span()
            .map(|span| line_at(&source, span.start)),
        reason: hide_key_like_words(error.inner().message()),
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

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
