//! Cuts an app's output into lines of bounded length.

use std::convert::Infallible;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::{sleep, timeout};

const MAX_LINE: usize = 2000;
const CHUNK: usize = 4096;
/// After the app ends, at most this many chunks are read, which is more than a pipe holds.
const MAX_DRAIN_CHUNKS: usize = 512;
/// EOF may never come: a process that outlives the tree, as Wine's do, can keep the pipe open.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(200);

pub(super) struct Output<R, F> {
    pipe: R,
    chunk: Vec<u8>,
    line: Vec<u8>,
    on_line: F,
}

impl<R: AsyncRead + Unpin, F: FnMut(String)> Output<R, F> {
    pub fn new(pipe: R, on_line: F) -> Self {
        Self {
            pipe,
            chunk: vec![0; CHUNK],
            line: Vec::new(),
            on_line,
        }
    }

    /// Delivers lines for as long as it is polled. Cancelling it loses nothing.
    pub async fn follow(&mut self) -> Infallible {
        loop {
            match self.read().await {
                0 => return std::future::pending().await,
                // Throttle an app that floods its output, so that it cannot starve the pods.
                CHUNK => sleep(Duration::from_millis(1)).await,
                _ => tokio::task::yield_now().await,
            }
        }
    }

    /// Delivers what the ended app left in the pipe.
    pub async fn finish(mut self) {
        for _ in 0..MAX_DRAIN_CHUNKS {
            if !matches!(timeout(DRAIN_TIMEOUT, self.read()).await, Ok(1..)) {
                break;
            }
            tokio::task::yield_now().await;
        }
        end_line(&mut self.line, &mut self.on_line);
    }

    async fn read(&mut self) -> usize {
        let count = self.pipe.read(&mut self.chunk).await.unwrap_or(0);
        for &byte in &self.chunk[..count] {
            if byte == b'\n' || byte == b'\r' {
                end_line(&mut self.line, &mut self.on_line);
            } else if self.line.len() <= MAX_LINE {
                self.line.push(byte);
            }
        }
        count
    }
}

fn end_line(line: &mut Vec<u8>, on_line: &mut impl FnMut(String)) {
    if line.len() > MAX_LINE {
        line.truncate(MAX_LINE);
        line.extend_from_slice(b"...");
    }
    if !line.is_empty() {
        on_line(String::from_utf8_lossy(line).into_owned());
        line.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn lines(bytes: &[u8]) -> Vec<String> {
        let mut lines = Vec::new();
        Output::new(bytes, |line| lines.push(line)).finish().await;
        lines
    }

    #[tokio::test]
    async fn any_line_ending_ends_a_line_and_the_last_needs_none() {
        assert_eq!(lines(b"a\r\nb\n\nc\rd").await, ["a", "b", "c", "d"]);
    }

    #[tokio::test]
    async fn a_long_line_is_cut_and_the_next_is_whole() {
        let input = "x".repeat(3 * CHUNK) + "\nnext\n";
        let cut = "x".repeat(MAX_LINE) + "...";
        assert_eq!(lines(input.as_bytes()).await, [&cut, "next"]);
    }
}
