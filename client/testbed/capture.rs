//! Keeps the start and the end of a program's output, however much it prints.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::util::{os, text};

/// The number of bytes kept from the start of the output. As many are kept from its end.
const KEPT_BYTES: usize = 256 << 10;
/// Draining stops after this much silence, because a process that outlives the command, such as
/// Wine's server, can keep a pipe open forever.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(200);
const FULL_STREAM_PAUSE: Duration = Duration::from_millis(2);
/// No pipe holds more than this, so further bytes come from a process that outlived the command.
const MAX_DRAINED_BYTES: usize = 1 << 20;

/// Captures a program's output. Each stream has its own thread, so a slow reader of the echo stalls
/// nothing else.
#[derive(Default)]
pub struct Capture {
    kept: Arc<Mutex<OutputExcerpt>>,
    readers: Vec<watch::Receiver<Progress>>,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    bytes_read: usize,
    is_echoing: bool,
}

impl Capture {
    /// Returns a standard output and a standard error whose bytes are only kept.
    pub fn silently(&mut self) -> io::Result<(Stdio, Stdio)> {
        let (reader, writer) = io::pipe()?;
        self.follow(reader, io::sink())?;
        Ok((writer.try_clone()?.into(), writer.into()))
    }

    /// Returns a standard output and a standard error whose bytes are also passed on to these files.
    pub fn echoing_to(&mut self, stdout: File, stderr: File) -> io::Result<(Stdio, Stdio)> {
        // One stream for both keeps the order of the lines, as after `2>&1`.
        if os::is_same_file(&stdout, &stderr) {
            let stream = self.stream_to(stdout)?;
            return Ok((stream.try_clone()?.into(), stream.into()));
        }
        let stdout = self.stream_to(stdout)?;
        let stderr = self.stream_to(stderr)?;
        Ok((stdout.into(), stderr.into()))
    }

    fn stream_to(&mut self, echo: File) -> io::Result<File> {
        // A program that draws, or reads single keys, works only on the terminal itself.
        if echo.is_terminal() {
            let remark = b"[what the command wrote to the terminal is not kept]\n";
            self.kept.lock().push(remark);
            return Ok(echo);
        }
        let (reader, writer) = io::pipe()?;
        self.follow(reader, echo)?;
        Ok(os::pipe_end_as_file(writer))
    }

    fn follow(
        &mut self,
        mut reader: impl Read + Send + 'static,
        mut echo: impl Write + Send + 'static,
    ) -> io::Result<()> {
        let kept = self.kept.clone();
        let (progress, observer) = watch::channel(Progress::default());
        self.readers.push(observer);
        std::thread::Builder::new().spawn(move || {
            let mut buffer = [0; 16 << 10];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                kept.lock().push(&buffer[..count]);
                progress.send_modify(|progress| {
                    progress.bytes_read += count;
                    progress.is_echoing = true;
                });
                // Closing the stream tells the program that its reader has left, as a pipe would.
                if write_all_waiting(&mut echo, &buffer[..count]).is_err() {
                    return;
                }
                progress.send_modify(|progress| progress.is_echoing = false);
            }
        })?;
        Ok(())
    }

    /// Waits until what the program wrote last is kept and passed on. Call it once the program has
    /// ended. It lasts for as long as the echo's reader stalls. Cancelling it loses nothing.
    pub async fn drain(&mut self) {
        while let Some(reader) = self.readers.last_mut() {
            let limit = reader.borrow().bytes_read + MAX_DRAINED_BYTES;
            loop {
                let change = timeout(DRAIN_TIMEOUT, reader.changed()).await;
                let progress = *reader.borrow();
                let is_over = match change {
                    Ok(Ok(())) => progress.bytes_read > limit,
                    Ok(Err(_closed)) => true,
                    Err(_silence) => !progress.is_echoing,
                };
                if is_over {
                    break;
                }
            }
            self.readers.pop();
        }
    }

    pub fn text(&self) -> String {
        self.kept.lock().to_text()
    }
}

/// Like `write_all`, also for a stream that another program has made non-blocking.
fn write_all_waiting(stream: &mut impl Write, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match stream.write(bytes) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(count) => bytes = &bytes[count..],
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                std::thread::sleep(FULL_STREAM_PAUSE);
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

#[derive(Default)]
struct OutputExcerpt {
    start: Vec<u8>,
    end: VecDeque<u8>,
    left_out: usize,
}

impl OutputExcerpt {
    fn push(&mut self, bytes: &[u8]) {
        let room = KEPT_BYTES - self.start.len();
        let (start, end) = bytes.split_at(bytes.len().min(room));
        self.start.extend(start);
        self.end.extend(end);
        let excess = self.end.len().saturating_sub(KEPT_BYTES);
        self.end.drain(..excess);
        self.left_out += excess;
    }

    fn to_text(&self) -> String {
        let end = Vec::from(self.end.clone());
        if self.left_out == 0 {
            return text::decode(&[&self.start[..], &end[..]].concat()).into_owned();
        }
        // The two lines at the cut go too, since half of a key would no longer be found and hidden.
        let is_line_end = |byte: &u8| *byte == b'\n';
        let start_length = self.start.iter().rposition(is_line_end).unwrap_or(0);
        let end_offset = end.iter().position(is_line_end).unwrap_or(end.len());
        let left_out = self.left_out + self.start.len() - start_length + end_offset;
        format!(
            "{}\n[{left_out} bytes are left out]{}",
            text::decode(&self.start[..start_length]),
            text::decode(&end[end_offset..])
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_keeps_whole_lines_of_its_start_and_its_end() {
        let mut kept = OutputExcerpt::default();
        for number in 0..100_000 {
            kept.push(format!("line {number:06}\n").as_bytes());
        }
        let text = kept.to_text();
        let (whole, marks): (Vec<_>, Vec<_>) = text.lines().partition(|line| line.len() == 11);
        assert_eq!(whole[0], "line 000000");
        assert_eq!(whole[whole.len() - 1], "line 099999");
        let missing = (100_000 - whole.len()) * 12;
        assert_eq!(marks, [format!("[{missing} bytes are left out]")]);
    }
}
