//! Forwards the adapter's output to the server's log. The last lines are used to explain a failed
//! start.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::server::journal::secrets;
use crate::util::text::printable;

const LINES_KEPT: usize = 20;
const LINES_PER_SECOND: usize = 100;

pub(super) struct Output {
    last_lines: VecDeque<String>,
    second_began: Instant,
    lines_this_second: usize,
}

impl Output {
    pub fn new() -> Self {
        Self {
            last_lines: VecDeque::new(),
            second_began: Instant::now(),
            lines_this_second: 0,
        }
    }

    pub fn push(&mut self, line: &str) {
        let line = printable(line).into_owned();
        if self.second_began.elapsed() >= Duration::from_secs(1) {
            self.second_began = Instant::now();
            self.lines_this_second = 0;
        }
        self.lines_this_second += 1;
        match self.lines_this_second.checked_sub(LINES_PER_SECOND) {
            None => tracing::info!("adapter: {line}"),
            Some(0) => tracing::warn!("the adapter prints too fast; a second of it is left out"),
            Some(_) => {}
        }
        if self.last_lines.len() == LINES_KEPT {
            self.last_lines.pop_front();
        }
        self.last_lines.push_back(line);
    }

    /// Returns the last output as the end of a sentence about the adapter. Secrets are redacted,
    /// because the text goes into pods' warnings.
    pub fn summary(&self) -> String {
        if self.last_lines.is_empty() {
            return "; it printed nothing".to_owned();
        }
        let lines = String::from_iter(self.last_lines.iter().map(|line| format!("\n  {line}")));
        // With thousands of keys this is slow, and the pods on this thread must go on.
        let lines = tokio::task::block_in_place(|| secrets::known().redact(&lines).into_owned());
        format!("; its last output:{lines}")
    }
}
