//! The end of a server's log, as lines of a report.

use super::breaches::is_breach_warning;
use crate::api::v1;

/// The trace has all of the lines.
const SHOWN_LINES: usize = 40;

/// Returns a heading and the last lines, or nothing if the log is empty. The warnings of breaches are
/// left out, since a report tells their stories. `of_server` is such as " of bay2", or empty.
pub fn log_tail(mut log: v1::GetServerLogResponse, of_server: &str) -> Vec<String> {
    log.lines.retain(|line| !is_breach_warning(line));
    if log.lines.is_empty() {
        return Vec::new();
    }
    let mut lines = vec![format!("The server's log{of_server}:")];
    let first_shown = log.lines.len().saturating_sub(SHOWN_LINES);
    if first_shown > 0 || log.dropped_line_count > 0 {
        lines.push("  (earlier lines are left out)".to_owned());
    }
    lines.extend(log.lines[first_shown..].iter().map(|it| format!("  {it}")));
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_log_shows_its_end_and_says_so() {
        let log = v1::GetServerLogResponse {
            lines: (0..=SHOWN_LINES).map(|it| it.to_string()).collect(),
            ..Default::default()
        };
        let lines = log_tail(log, " of bay2");
        let start = [
            "The server's log of bay2:",
            "  (earlier lines are left out)",
            "  1",
        ];
        assert_eq!(lines[..3], start);
        assert_eq!(lines.len(), 2 + SHOWN_LINES);
    }
}
