//! Formats the names of pods and servers for messages.

use std::fmt::Display;

use crate::api::client::{Client, PodNumber};

/// Puts the server's name before something that each server numbers by itself, as in `bay2/3`.
pub fn qualified(server: &Client, is_one_of_several: bool, name: impl Display) -> String {
    if is_one_of_several {
        format!("{}/{name}", server.name)
    } else {
        name.to_string()
    }
}

/// Pods as `--pod` takes them: `3`, or `bay2/1-4`.
pub fn pods_name(server: &Client, is_one_of_several: bool, numbers: &[PodNumber]) -> String {
    qualified(server, is_one_of_several, ranges(numbers))
}

/// "pod 3", or "pods bay2/1-4".
pub fn pods_label(server: &Client, is_one_of_several: bool, numbers: &[PodNumber]) -> String {
    let noun = if numbers.len() == 1 { "pod" } else { "pods" };
    format!("{noun} {}", pods_name(server, is_one_of_several, numbers))
}

/// Puts a subject, such as a server or a pod, before each error of a message. An indented line
/// continues the error before it.
pub fn with_subject(subject: impl Display, message: &str) -> String {
    let lines = message.split('\n').enumerate().map(|(index, line)| {
        if index > 0 && line.starts_with(' ') {
            line.to_owned()
        } else {
            format!("{subject}: {line}")
        }
    });
    Vec::from_iter(lines).join("\n")
}

/// Numbers as `--pod` takes them: `1-4,7`.
pub fn ranges(numbers: &[PodNumber]) -> String {
    let runs = numbers.chunk_by(|left, right| left.0.checked_add(1) == Some(right.0));
    let parts = runs.map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    parts.collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbouring_numbers_print_as_a_range() {
        assert_eq!(
            ranges(&PodNumber::list(&[1, 2, 3, 4, 7, 9, 10])),
            "1-4,7,9-10"
        );
    }
}
