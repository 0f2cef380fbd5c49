//! One socket of an adapter: lines of JSON, and raw bytes where the contract has them.

use std::io;
use std::time::Duration;

use futures_util::StreamExt;
use socket2::SockRef;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};

use super::AdapterError;
use crate::api::adapter::v1::{ToAdapter, to_adapter::Message};
use crate::api::json;
use crate::util::text;

/// The limit on a line until the socket has shown a secret or a ticket.
const FIRST_LINE_BYTES: usize = 4096;

pub struct Channel(FramedRead<TcpStream, LinesCodec>);

impl Channel {
    pub(super) fn new(stream: TcpStream) -> Self {
        // If this fails the socket is dead, and the first read says so.
        let _ = stream.set_nodelay(true);
        let lines = LinesCodec::new_with_max_length(FIRST_LINE_BYTES);
        Self(FramedRead::with_capacity(stream, lines, 512))
    }

    /// Sets the longest line allowed. It replaces the decoder, so call it only between two lines.
    pub fn set_line_limit(&mut self, bytes: usize) {
        *self.0.decoder_mut() = LinesCodec::new_with_max_length(bytes);
    }

    /// Returns the next line that is not blank, or `None` at the end of the stream. Cancelling the
    /// future loses no input.
    pub async fn read_line(&mut self) -> Result<Option<String>, AdapterError> {
        loop {
            let cause = match self.0.next().await {
                Some(Ok(line)) if line.trim().is_empty() => continue,
                // .NET's StreamWriter starts with a byte order mark.
                Some(Ok(line)) => return Ok(Some(text::decode(line.as_bytes()).into_owned())),
                Some(Err(LinesCodecError::MaxLineLengthExceeded)) => {
                    format!("it is over {} bytes", self.0.decoder().max_length())
                }
                Some(Err(LinesCodecError::Io(error)))
                    if error.kind() == io::ErrorKind::InvalidData =>
                {
                    "it is not UTF-8".to_owned()
                }
                None => {
                    reset_on_close(self.0.get_ref());
                    return Ok(None);
                }
                // A program that closes with unread input resets the socket.
                Some(Err(LinesCodecError::Io(_))) => return Ok(None),
            };
            return Err(AdapterError::BadLine(cause));
        }
    }

    /// Reads at least 1 raw byte, and at most `max`.
    pub async fn read_raw(&mut self, max: usize) -> Result<Vec<u8>, AdapterError> {
        let buffered = self.0.read_buffer_mut();
        if !buffered.is_empty() {
            return Ok(buffered.split_to(max.min(buffered.len())).to_vec());
        }
        let mut bytes = Vec::with_capacity(max);
        let mut socket = self.0.get_mut().take(max as u64);
        match socket.read_buf(&mut bytes).await {
            Ok(1..) => Ok(bytes),
            _ => Err(AdapterError::Closed),
        }
    }

    /// Writes the messages, and ignores errors. If the adapter has gone, the reader still gets what
    /// it sent before, and then the end of the stream.
    pub async fn write(&mut self, messages: impl IntoIterator<Item = Message>) {
        let mut lines = String::new();
        for message in messages.into_iter().map(Some) {
            lines += &json::to_string(&ToAdapter { message });
            lines.push('\n');
        }
        let _ = self.0.get_mut().write_all(lines.as_bytes()).await;
    }

    /// Turns the channel into a byte socket. Also returns the bytes already read after its ticket.
    pub fn into_raw(self) -> (TcpStream, Vec<u8>) {
        let already_read = self.0.read_buffer().to_vec();
        (self.0.into_inner(), already_read)
    }
}

/// Makes closing the socket reset it. Use this when the adapter has closed first: an orderly close
/// would leave the adapter's port in TIME_WAIT for a minute, and the system picks that port from a
/// range that includes the pods' ports.
pub fn reset_on_close(socket: &TcpStream) {
    // If this fails the socket is dead already.
    let _ = SockRef::from(socket).set_linger(Some(Duration::ZERO));
}
