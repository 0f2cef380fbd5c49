//! Keeps the start and the end of a command's output, however much it prints.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, ChildStderr, ChildStdout};

/// Of the start, and again of the end.
const KEPT_BYTES: usize = 256 << 10;
/// A process that has escaped its tree can keep a pipe open.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Capture {
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
    start: Vec<u8>,
    end: VecDeque<u8>,
    left_out: usize,
}

impl Capture {
    /// It gets nothing of a child whose output is not piped.
    pub fn of(child: &mut Child) -> Self {
        Self {
            stdout: child.stdout.take(),
            stderr: child.stderr.take(),
            ..Self::default()
        }
    }

    /// Returns once both pipes have closed. Cancelling it loses nothing.
    pub async fn follow(&mut self) {
        while self.stdout.is_some() || self.stderr.is_some() {
            let bytes = tokio::select! {
                bytes = read(&mut self.stdout) => bytes,
                bytes = read(&mut self.stderr) => bytes,
            };
            let (start, end) = bytes.split_at(bytes.len().min(KEPT_BYTES - self.start.len()));
            self.start.extend(start);
            self.end.extend(end);
            self.left_out += self
                .end
                .drain(..self.end.len().saturating_sub(KEPT_BYTES))
                .len();
        }
    }

    pub async fn finish(mut self) -> Vec<u8> {
        let _ = tokio::time::timeout(DRAIN_TIMEOUT, self.follow()).await;
        if self.left_out > 0 {
            (self.start).extend(format!("\n[{} bytes are left out]\n", self.left_out).bytes());
        }
        self.start.extend(self.end);
        self.start
    }
}

async fn read(pipe: &mut Option<impl AsyncRead + Unpin>) -> Vec<u8> {
    let Some(open) = pipe else {
        return std::future::pending().await;
    };
    let mut bytes = Vec::with_capacity(16 << 10);
    if !matches!(open.read_buf(&mut bytes).await, Ok(1..)) {
        *pipe = None;
    }
    bytes
}
