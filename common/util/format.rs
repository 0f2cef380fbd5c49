//! Quantities as people read them.

/// A duration as the flags take it, to the millisecond.
pub fn duration(duration: impl TryInto<std::time::Duration>) -> String {
    let millis = duration.try_into().unwrap_or_default().as_millis();
    let rounded = std::time::Duration::from_millis(millis.try_into().unwrap_or(u64::MAX));
    humantime::format_duration(rounded).to_string()
}

/// Writes a number with its noun, as in "1 pod" or "2 pods".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
