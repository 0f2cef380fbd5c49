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

/// One printable line, from which this system's shell starts the program with exactly these
/// arguments. On Windows that shell is PowerShell, and most lines suit cmd.exe too.
pub fn command_line(
    program: impl AsRef<OsStr>,
    arguments: impl IntoIterator<Item: AsRef<OsStr>>,
) -> String {
    let mut line = quote(program.as_ref());
    // PowerShell would only print a line that begins with a quoted word.
    if cfg!(windows) && line.starts_with(['"', '\'']) {
        line.insert_str(0, "& ");
    }
    for argument in arguments {
        line.push(' ');
        line += &quote(argument.as_ref());
    }
    line
}

fn quote(word: &OsStr) -> String {
    let text = word.to_string_lossy();
    if cfg!(windows) {
        return quote_for_powershell(&text);
    }
    if matches!(text, Cow::Borrowed(text) if !text.contains(is_display_control)) {
        return shell_escape::unix::escape(text).into_owned();
    }
    quote_with_printf(word.as_encoded_bytes())
}

/// Prefers double quotes, since cmd.exe understands no others.
fn quote_for_powershell(word: &str) -> String {
    // PowerShell takes the typographic quotes for quotes too.
    const SINGLE_QUOTES: &str = "'\u{2018}\u{2019}\u{201a}\u{201b}";
    const SPECIAL_IN_DOUBLE_QUOTES: &str = "$`\"\u{201c}\u{201d}\u{201e}";

    let is_plain = |letter: char| letter.is_alphanumeric() || r"-_./\:=+".contains(letter);
    // It would split a short option at a dot or a colon.
    let is_split = word.starts_with('-') && !word.starts_with("--") && word.contains(['.', ':']);
    if !word.is_empty() && !is_split && word.chars().all(is_plain) {
        return word.to_owned();
    }
    let is_special = |letter| SPECIAL_IN_DOUBLE_QUOTES.contains(letter);
    // Under cmd.exe, a last backslash would escape the closing quote.
    let needs_single_quotes = word.contains(is_special) || word.ends_with('\\');
    let is_single = needs_single_quotes && !word.contains(is_display_control);
    let quote = if is_single { '\'' } else { '"' };
    let mut quoted = String::from(quote);
    for letter in word.chars() {
        if is_single && SINGLE_QUOTES.contains(letter) {
            quoted.extend([letter, letter]);
        } else if !is_single && is_special(letter) {
            quoted.extend(['`', letter]);
        } else if is_display_control(letter) {
            quoted += &format!("$([char]{})", u32::from(letter));
        } else {
            quoted.push(letter);
        }
    }
    quoted.push(quote);
    quoted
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

    #[test]
    fn on_windows_a_word_stays_one_word_and_stays_text() {
        for (word, quoted) in [
            (r"out\a.b\trace.zip", r"out\a.b\trace.zip"),
            ("Name=A|Name=B", r#""Name=A|Name=B""#),
            ("1,2", r#""1,2""#),
            ("<hidden>", r#""<hidden>""#),
            ("-a.b", r#""-a.b""#),
            ("", r#""""#),
            ("it's $x", "'it''s $x'"),
            (r"C:\My Games\", r"'C:\My Games\'"),
            ("$a\nb", r#""`$a$([char]10)b""#),
        ] {
            assert_eq!(quote_for_powershell(word), quoted);
        }
    }

    #[test]
    fn a_program_with_a_space_in_its_path_is_still_started() {
        let expected = if cfg!(windows) {
            r#"& "My Tools/vpodctl" status"#
        } else {
            "'My Tools/vpodctl' status"
        };
        assert_eq!(command_line("My Tools/vpodctl", ["status"]), expected);
    }

    #[cfg(unix)]
    #[test]
    fn a_shell_makes_the_same_words_of_a_joined_line() {
        use std::os::unix::ffi::OsStrExt;

        let words: [&[u8]; 5] = [b"", b"it's $x", b"-a\n\t'%s' \\n!\n\n", b"\xff", b"\x1b[2J"];
        let line = command_line("print_words", words.map(OsStr::from_bytes));
        assert!(!line.contains(is_display_control), "{line}");
        let script = format!(r#"print_words() {{ printf '%s\0' "$@"; }}; {line}"#);
        let printed = std::process::Command::new("sh")
            .args(["-c", &script])
            .output();
        assert_eq!(printed.unwrap().stdout, [words.join(&0), vec![0]].concat());
    }
}
