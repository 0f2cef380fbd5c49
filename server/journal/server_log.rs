//! The newest lines of the server's own log, kept in memory for reports and traces.

use std::collections::VecDeque;
use std::time::SystemTime;

use parking_lot::Mutex;

use super::secrets;
use crate::util::text::printable;

const MAX_LINES: usize = 2000;
const MAX_BYTES: usize = 512 << 10;
/// How many earlier lines are given of an adapter that is down.
const LAST_ADAPTER_LINES: usize = 30;

static RING: Mutex<Ring> = Mutex::new(Ring::new());

#[derive(Clone)]
struct Line {
    time: SystemTime,
    text: String,
    is_about_adapter: bool,
}

struct Ring {
    lines: VecDeque<Line>,
    bytes: usize,
    dropped: u64,
    last_dropped_time: Option<SystemTime>,
}

/// A part of the log, redacted.
pub struct LogExcerpt {
    pub lines: Vec<String>,
    /// Zero if the part is whole. Otherwise all the lines dropped since the server's start.
    pub dropped_line_count: u64,
}

impl Ring {
    const fn new() -> Self {
        Self {
            lines: VecDeque::new(),
            bytes: 0,
            dropped: 0,
            last_dropped_time: None,
        }
    }

    fn push(&mut self, line: Line) {
        self.bytes += line.text.len();
        self.lines.push_back(line);
        while (self.lines.len() > MAX_LINES || self.bytes > MAX_BYTES)
            && let Some(oldest) = self.lines.pop_front()
        {
            self.bytes -= oldest.text.len();
            self.dropped += 1;
            self.last_dropped_time = Some(oldest.time);
        }
    }

    fn since(&self, start: SystemTime, is_adapter_down: bool) -> Vec<Line> {
        let mut lines = Vec::new();
        if is_adapter_down {
            let earlier = self.lines.iter().filter(|line| line.time < start);
            let of_adapter = earlier.filter(|line| line.is_about_adapter);
            lines.extend(of_adapter.rev().take(LAST_ADAPTER_LINES).cloned());
            lines.reverse();
        }
        lines.extend(self.lines.iter().filter(|line| line.time >= start).cloned());
        lines
    }

    fn dropped_since(&self, start: SystemTime) -> u64 {
        if self.last_dropped_time.is_some_and(|time| time >= start) {
            self.dropped
        } else {
            0
        }
    }
}

pub fn append(text: String, is_about_adapter: bool) {
    RING.lock().push(Line {
        time: SystemTime::now(),
        text,
        is_about_adapter,
    });
}

/// Returns the lines from `start` on, after the last lines of an adapter that is down. It blocks.
pub fn read(start: SystemTime, is_adapter_down: bool) -> LogExcerpt {
    let ring = RING.lock();
    let lines = ring.since(start, is_adapter_down);
    let dropped_line_count = ring.dropped_since(start);
    drop(ring);

    let secrets = secrets::known();
    let show = |line: &Line| {
        let time = humantime::format_rfc3339_millis(line.time);
        format!("{time} {}", printable(&secrets.redact(&line.text)))
    };
    LogExcerpt {
        lines: lines.iter().map(show).collect(),
        dropped_line_count,
    }
}

impl LogExcerpt {
    /// The lines as a file, which says so if some are missing.
    pub fn to_text(&self) -> String {
        let mut text = String::new();
        if self.dropped_line_count > 0 {
            text = format!("[{} earlier lines were dropped]\n", self.dropped_line_count);
        }
        for line in &self.lines {
            text.push_str(line);
            text.push('\n');
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn dropped_lines_are_counted_only_for_a_reader_who_misses_some() {
        let at = |second: usize| SystemTime::UNIX_EPOCH + Duration::from_secs(second as u64);
        let mut ring = Ring::new();
        for second in 0..MAX_LINES + 5 {
            ring.push(Line {
                time: at(second),
                text: second.to_string(),
                is_about_adapter: false,
            });
        }
        assert_eq!(ring.since(at(0), false).len(), MAX_LINES);
        assert_eq!(ring.dropped_since(at(0)), 5);
        assert_eq!(ring.dropped_since(at(5)), 0);
    }
}
