//! A connection to a live pod, whose bytes are explained just as a capture's are.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use crate::client::capture::explain::{Conversation, Decoder};
use crate::client::capture::finding::{Protocol, Reading, Side, Verdict};
use crate::client::capture::replay::MissionTracker;
use crate::client::console::tcp::{Tcp, is_hang_up};
use crate::wire::secure::Transport;

#[derive(Debug, thiserror::Error)]
#[error("cannot reach the pod's {0} port, {1}: {2}")]
pub struct ConnectError(Protocol, SocketAddr, io::Error);

/// What a step of the check found, or why it failed.
pub type StepResult<T = String> = Result<T, StepError>;

pub struct StepError {
    pub reason: String,
    /// Our last frame and the pod's, where they show the cause.
    pub evidence: Vec<Reading>,
}

impl StepError {
    pub fn new(reason: impl ToString) -> Self {
        let reason = reason.to_string();
        let evidence = Vec::new();
        Self { reason, evidence }
    }
}

pub struct Probe<'a> {
    socket: Tcp,
    decoder: &'a Decoder<'a>,
    protocol: Protocol,
    conversation: Conversation,
    mission: MissionTracker,
    pub closed: bool,
    /// The readings of the pod's frames that no step has examined yet.
    unread: VecDeque<Reading>,
    /// The last frame that went out.
    pub last_sent: Option<Reading>,
}

impl<'a> Probe<'a> {
    pub async fn connect(
        address: SocketAddr,
        protocol: Protocol,
        decoder: &'a Decoder<'a>,
        timeout: Duration,
    ) -> Result<Self, ConnectError> {
        let socket = Tcp::connect(address, timeout).await;
        let socket = socket.map_err(|error| ConnectError(protocol, address, error))?;
        Ok(Self {
            socket,
            decoder,
            protocol,
            conversation: Conversation::new(protocol, true),
            mission: MissionTracker::default(),
            closed: false,
            unread: VecDeque::new(),
            last_sent: None,
        })
    }

    /// Waits for the pod's next frame. If vPOD would write that frame differently, the difference
    /// is returned instead.
    pub async fn next_reading(&mut self) -> io::Result<Reading> {
        let mut buffer = [0; 4096];
        loop {
            if let Some(reading) = self.unread.pop_front() {
                let differs = |next: &mut Reading| matches!(next.verdict, Verdict::Differs(_));
                return Ok(self.unread.pop_front_if(differs).unwrap_or(reading));
            }
            if self.receive(&mut buffer).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }

    /// Examines the pod's complete frames so far, and fails on the first one that is wrong.
    pub fn check_frames(&mut self) -> StepResult<()> {
        let bad = self.unread.drain(..).find(|it| it.verdict.fails());
        bad.map_or(Ok(()), |reading| Err(self.reject(reading)))
    }

    /// An error that shows our last frame, and the pod's answer.
    pub fn error(&self, reason: String, answer: Option<Reading>) -> StepError {
        let evidence = self.last_sent.iter().cloned().chain(answer).collect();
        StepError { reason, evidence }
    }

    pub fn reject(&self, answer: Reading) -> StepError {
        self.error(answer.verdict.text().to_owned(), Some(answer))
    }

    /// Returns the error for an exchange that broke off. If the pod sent a bad or incomplete frame,
    /// that is reported instead of `reason`.
    pub fn interrupted(&mut self, reason: String) -> StepError {
        let fresh = Conversation::new(self.protocol, true);
        let unfinished = std::mem::replace(&mut self.conversation, fresh).finish(self.decoder);
        let is_bad = |it: &Reading| it.sender == Side::Pod && it.verdict.problem().is_some();
        let bad = self.unread.drain(..).chain(unfinished).find(is_bad);
        bad.map_or_else(|| self.error(reason, None), |reading| self.reject(reading))
    }

    fn decode_traffic(&mut self, sender: Side, bytes: &[u8]) {
        let decoder = self.decoder;
        let mission = &mut self.mission;
        let readings = self
            .conversation
            .read(decoder, mission, sender, bytes.to_vec());
        for reading in readings {
            match (sender, &reading.verdict) {
                (Side::Console, Verdict::Explained { .. }) => self.last_sent = Some(reading),
                (Side::Console, _) | (_, Verdict::Doubt(_) | Verdict::Unjudged(_)) => {}
                (Side::Pod, _) => self.unread.push_back(reading),
            }
        }
    }
}

impl Transport for Probe<'_> {
    async fn receive(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        let read = self.socket.receive(buf).await;
        self.closed |= read.as_ref().map_or_else(is_hang_up, |&count| count == 0);
        let count = read?;
        if count > 0 {
            self.decode_traffic(Side::Pod, &buf[..count]);
        }
        Ok(count)
    }

    async fn send(&mut self, data: &[u8]) -> io::Result<()> {
        self.decode_traffic(Side::Console, data);
        let written = self.socket.send(data).await;
        self.closed |= written.as_ref().is_err_and(is_hang_up);
        written
    }
}

/// Lends the probe to a handshake, which drops its transport if it fails.
impl Transport for &mut Probe<'_> {
    async fn receive(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        Probe::receive(self, buf).await
    }

    async fn send(&mut self, data: &[u8]) -> io::Result<()> {
        Probe::send(self, data).await
    }
}
