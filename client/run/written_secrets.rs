//! The secrets that a user wrote into a command or a scenario, which no server may know yet.

use crate::util::secrets::Secrets;

/// The flags of `vpodctl` whose value is a secret.
pub const SECRET_FLAGS: [&str; 3] = ["--key", "--passphrase", "--lease"];
const KEY_DIGITS: usize = 64;

/// Adds each value of one of `SECRET_FLAGS`, and all that is written like a session key.
pub fn add_from(secrets: &mut Secrets, line: &str) {
    let separates = |letter: char| letter.is_whitespace() || "=\"'`;&|()<>,".contains(letter);
    let words = Vec::from_iter(line.split(separates).filter(|word| !word.is_empty()));
    for pair in words.windows(2) {
        // In a script, the value may be a variable's name, which is no secret.
        if SECRET_FLAGS.contains(&pair[0]) && pair[1].starts_with(char::is_alphanumeric) {
            secrets.add_text(pair[1]);
        }
    }
    // The digest of a container's image is as long as a key.
    let not_digests = words.iter().filter(|word| !word.contains("@sha256:"));
    let is_no_digit = |letter: char| !letter.is_ascii_hexdigit();
    for digits in not_digests.flat_map(|word| word.split(is_no_digit)) {
        if digits.len() == KEY_DIGITS
            && let Ok(key) = hex::decode(digits)
        {
            secrets.add_key(&key);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_and_passphrases_are_found_and_variables_and_commits_are_not() {
        let key = "ab".repeat(32);
        let commit = "c".repeat(40);
        let line = format!("KEY={key} x --passphrase=7GKQ2MXD; --key \"$SITE_KEY\" {commit}");
        let mut secrets = Secrets::default();
        add_from(&mut secrets, &line);
        assert_eq!(
            secrets.redact(&line),
            format!("KEY=<hidden> x --passphrase=<hidden>; --key \"$SITE_KEY\" {commit}")
        );
    }
}
