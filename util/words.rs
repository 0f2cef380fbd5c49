//! Splits a command that a user wrote as one text. No shell is involved.

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a {0} is never closed")]
pub struct UnclosedQuote(char);

/// Spaces separate words, but not inside "double" or 'single' quotes. Unlike in a shell, a Windows
/// path stays as it is: a backslash escapes nothing, and an apostrophe opens a quote only at the
/// start of a word or after `=`.
pub fn split(line: &str) -> Result<Vec<String>, UnclosedQuote> {
    let mut words = Vec::new();
    let (mut word, mut quote): (Option<String>, _) = (None, None);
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
}
