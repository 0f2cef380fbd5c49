//! Formats quantities for people to read.

use std::time::Duration;

/// The longest duration that a flag takes. It is enough for any use, and safe to add to the present time.
const MAX_DURATION: Duration = Duration::from_secs(3650 * 24 * 3600);

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(duration) if duration <= MAX_DURATION => Ok(duration),
        Ok(_) => Err("that is more than ten years".to_owned()),
        Err(error) => Err(format!("{error}; write it like 500ms, 2s or 1m30s")),
    }
}

/// A duration as the flags take it, to the millisecond.
pub fn duration(duration: impl TryInto<Duration>) -> String {
    let millis = duration.try_into().unwrap_or_default().as_millis();
    let rounded = Duration::from_millis(millis.try_into().unwrap_or(u64::MAX));
    humantime::format_duration(rounded).to_string()
}

/// Writes a number with its noun, as in "1 pod" or "2 pods".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
