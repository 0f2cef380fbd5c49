//! The console's end of a Munga connection.

use std::io::{self, ErrorKind};
use std::time::Instant;

use super::tcp::{self, Tcp};
use crate::wire::munga::{Codec, Message, Stamp, StateReport};
use crate::wire::secure::Transport;

const MAX_FRAME: usize = 64 << 10;

pub struct MungaConnection<'a, T = Tcp> {
    pub transport: T,
    codec: &'a Codec,
    receive_buffer: Vec<u8>,
    opened: Instant,
    frames_sent: u32,
    /// Whether the pod has acknowledged the last egg that was sent.
    pub has_egg_ack: bool,
}

impl<'a, T: Transport> MungaConnection<'a, T> {
    pub fn new(transport: T, codec: &'a Codec) -> Self {
        Self {
            transport,
            codec,
            receive_buffer: Vec::new(),
            opened: Instant::now(),
            frames_sent: 0,
            has_egg_ack: false,
        }
    }

    pub async fn send(
        &mut self,
        messages: impl IntoIterator<Item = Message<'_>>,
    ) -> io::Result<()> {
        let mut bytes = Vec::new();
        for message in messages {
            let stamp = Stamp {
                host_id: 0,
                millis: self.opened.elapsed().as_millis() as u32,
                counter: self.frames_sent,
            };
            self.codec.encode(&message, stamp, &mut bytes);
            self.frames_sent = self.frames_sent.wrapping_add(1);
        }
        self.transport.send(&bytes).await
    }

    pub async fn send_egg(&mut self, egg: &[u8]) -> io::Result<()> {
        self.codec.check_egg(egg).map_err(io::Error::other)?;
        self.has_egg_ack = false;
        self.send(self.codec.chunks(egg).map(Message::EggFile))
            .await
    }
}

impl MungaConnection<'_> {
    /// Asks for the pod's state. The pod answers in order, so the report shows the effect of all
    /// earlier messages.
    pub async fn query(&mut self) -> io::Result<StateReport> {
        self.send([Message::StateQuery]).await?;
        let mut skipped = None;
        let answer = tcp::within(self.transport.timeout, self.next_report(&mut skipped)).await;
        match (answer, skipped) {
            (Err(error), Some(frame)) if error.kind() == ErrorKind::TimedOut => {
                let message = format!("answered with a frame that makes no sense: {frame}");
                Err(io::Error::other(message))
            }
            (answer, _) => answer,
        }
    }

    async fn next_report(&mut self, skipped: &mut Option<String>) -> io::Result<StateReport> {
        loop {
            let length = self.codec.frame_length(&self.receive_buffer, MAX_FRAME);
            let Some(length) = length.map_err(io::Error::other)? else {
                let mut arrived = [0; 512];
                match self.transport.receive(&mut arrived).await? {
                    0 => return Err(ErrorKind::UnexpectedEof.into()),
                    count => self.receive_buffer.extend_from_slice(&arrived[..count]),
                }
                continue;
            };
            let frame: Vec<u8> = self.receive_buffer.drain(..length).collect();
            match self.codec.decode(&frame) {
                Ok(Message::StateResponse(report)) => return Ok(report),
                Ok(Message::EggAck) => self.has_egg_ack = true,
                Ok(other) => *skipped = Some(format!("only a console sends {}", other.kind())),
                Err(error) => *skipped = Some(error.to_string()),
            }
        }
    }
}
