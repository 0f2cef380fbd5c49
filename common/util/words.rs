//! Splits a command line that a user wrote into words, and joins words into a line that a user can
//! paste.

use std::borrow::Cow;
use std::ffi::OsStr;

use super::text::is_display_control;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a {0} is never closed")]
pub struct UnclosedQuote(char);

/// Spaces separate words, but not inside "double" or 'single' quotes. Unlike in a shell, a Windows
/// path stays as it is: a backslash escapes nothing, and an apostrophe opens a quote only at the
/// start of a word or after `=`.
pub fn split(line: &str) -> Result<Vec<String>, UnclosedQuote> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    for character in line.chars() {
        let starts_value = word.as_ref().is_none_or(|word| word.ends_with('='));
        match (quote, character) {
            (Some(open), _) if open == character => quote = None,
            (None, _) if character.is_whitespace() => words.extend(word.take()),
            (None, '"' | '\'') if character == '"' || starts_value => {
                word.get_or_insert_default();
                quote = Some(character);
            }
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    quote.map_or(Ok(words), |open| Err(UnclosedQuote(open)))
}

/// One printable line, from which this system's shell makes exactly these words.
pub fn join(words: impl IntoIterator<Item: AsRef<OsStr>>) -> String {
    let quoted = words.into_iter().map(|word| quote(word.as_ref()));
    Vec::from_iter(quoted).join(" ")
}

fn quote(word: &OsStr) -> String {
    let text = word.to_string_lossy();
    let is_printable = matches!(text, Cow::Borrowed(text) if !text.contains(is_display_control));
    if is_printable || cfg!(windows) {
        return shell_escape::escape(text).into_owned();
    }
    quote_with_printf(word.as_encoded_bytes())
}

/// Quotes a word with unprintable bytes as a `printf` call. Not every `sh` knows `$'...'`, and no
/// other quotes can spell a newline on one line.
fn quote_with_printf(word: &[u8]) -> String {
    let newlines_at_end = word.iter().rev().take_while(|byte| **byte == b'\n').count();
    let mut format = String::new();
    for &byte in &word[..word.len() - newlines_at_end] {
        let is_option = byte == b'-' && format.is_empty();
        match byte {
            b'\n' => format += r"\n",
            b'\t' => format += r"\t",
            b'\\' => format += r"\\",
            b'%' => format += "%%",
            b' '..=b'~' if !is_option && !b"'!".contains(&byte) => format.push(byte.into()),
            _ => format += &format!(r"\{byte:03o}"),
        }
    }
    // `$(...)` drops the newlines at its end. The third character of IFS is a newline.
    let newlines = "${IFS#??}".repeat(newlines_at_end);
    format!(r#""$(printf '{format}'){newlines}""#)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_join_words_and_a_windows_path_stays_as_it_is() {
        let words = split(r#" mono  "C:\My Games\a.exe" C:\O'Neil\ --say='a "b"' '' $HOME;x"#);
        let expected = [
            "mono",
            r"C:\My Games\a.exe",
            r"C:\O'Neil\",
            r#"--say=a "b""#,
            "",
            "$HOME;x",
        ];
        assert_eq!(words.unwrap(), expected);
        assert_eq!(split("a \"b"), Err(UnclosedQuote('"')));
    }

    #[cfg(unix)]
    #[test]
    fn a_shell_makes_the_same_words_of_a_joined_line() {
        use std::os::unix::ffi::OsStrExt;

        let words: [&[u8]; 5] = [b"", b"it's $x", b"-a\n\t'%s' \\n!\n\n", b"\xff", b"\x1b[2J"];
        let line = join(words.map(OsStr::from_bytes));
        assert!(!line.contains(is_display_control), "{line}");
        let script = format!(r"printf '%s\0' {line}");
        let printed = std::process::Command::new("sh")
            .args(["-c", &script])
            .output();
        assert_eq!(printed.unwrap().stdout, [words.join(&0), vec![0]].concat());
    }
}
