//! Sends a live pod the console's commands, and says which settings to look at if it does not follow.
//!
//! The console skips frames that it does not expect. Here each must be exactly the answer that is due.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

use super::probe::{ConnectError, Probe, StepError, StepResult};
use crate::client::capture::explain::Decoder;
use crate::client::capture::finding::{Protocol, Reading, Verdict};
use crate::client::console::Options;
use crate::client::console::munga::MungaConnection;
use crate::wire::mission::MessageKind::{self, Abort, EggAck, EggFile, StateQuery, StateResponse};
use crate::wire::mission::MissionState::{self, WaitingForEgg, WaitingForLaunch};
use crate::wire::munga::{Message, StateReport};

const POLL_INTERVAL: Duration = Duration::from_millis(20);
const NOT_READING: &str = "the pod takes no more bytes";

pub struct GameCheck<'a> {
    pub connection: MungaConnection<'a, Probe<'a>>,
    address: SocketAddr,
    decoder: &'a Decoder<'a>,
    options: Options,
}

impl<'a> GameCheck<'a> {
    pub async fn connect(
        address: SocketAddr,
        decoder: &'a Decoder<'a>,
        options: Options,
    ) -> Result<Self, ConnectError> {
        let probe = Probe::connect(address, Protocol::Munga, decoder, options.timeout).await?;
        Ok(Self {
            connection: MungaConnection::new(probe, &decoder.dialect.munga),
            address,
            decoder,
            options,
        })
    }

    async fn send(&mut self, message: Message<'_>) -> StepResult<()> {
        let sent = self.connection.send([message]).await;
        sent.map_err(|_| self.unanswered(message.kind(), NOT_READING))
    }

    /// Waits for the reply of kind `answer` to the frame of kind `asked`.
    async fn expect(&mut self, asked: MessageKind, answer: MessageKind) -> StepResult<Reading> {
        let probe = &mut self.connection.transport;
        let reading = match timeout(self.options.timeout, probe.next_reading()).await {
            Ok(Ok(reading)) => reading,
            _ if probe.closed => {
                return Err(self.unanswered(asked, "the pod closed the connection"));
            }
            _ => return Err(self.unanswered(asked, &format!("no {answer} came"))),
        };
        match &reading.verdict {
            Verdict::Explained { name, .. } if name == answer.name() => Ok(reading),
            Verdict::Explained { name, .. } => {
                let key = answer.key();
                let reason = format!("{name} came, not {answer}; see munga.messages.{key}.id");
                Err(probe.error(reason, Some(reading)))
            }
            _ => Err(probe.reject(reading)),
        }
    }

    fn unanswered(&mut self, asked: MessageKind, symptom: &str) -> StepError {
        let more = if asked == EggFile { "chunks" } else { "header" };
        self.connection.transport.interrupted(format!(
            "{symptom}, so the pod may not know our {asked}; see munga.messages.{} and munga.{more}",
            asked.key()
        ))
    }

    pub async fn query(&mut self) -> StepResult<(StateReport, Reading)> {
        self.send(Message::StateQuery).await?;
        let reading = self.expect(StateQuery, StateResponse).await?;
        let Some(report) = reading.report else {
            return Err(StepError::new("the reply holds no state"));
        };
        Ok((report, reading))
    }

    pub async fn load(&mut self, egg: &[u8]) -> StepResult {
        self.decoder
            .dialect
            .munga
            .check_egg(egg)
            .map_err(StepError::new)?;
        let sent = self.connection.send_egg(egg).await;
        sent.map_err(|_| self.unanswered(EggFile, NOT_READING))?;
        self.expect(EggFile, EggAck).await?;
        self.reach(EggFile, WaitingForLaunch).await
    }

    pub async fn command(&mut self, message: Message<'_>, goal: MissionState) -> StepResult {
        self.send(message).await?;
        self.reach(message.kind(), goal).await
    }

    /// Aborts the mission. It reconnects if need be, because a game may exit on Abort and be
    /// restarted by its watchdog.
    pub async fn abort(&mut self) -> StepResult {
        match self.command(Message::Abort, WaitingForEgg).await {
            Err(_) if self.connection.transport.closed && self.reconnect().await => {
                self.reach(Abort, WaitingForEgg).await
            }
            result => result,
        }
    }

    pub async fn reconnect(&mut self) -> bool {
        let started = Instant::now();
        while started.elapsed() < self.options.within {
            sleep(POLL_INTERVAL).await;
            if let Ok(fresh) = Self::connect(self.address, self.decoder, self.options).await {
                *self = fresh;
                return true;
            }
        }
        false
    }

    async fn reach(&mut self, cause: MessageKind, goal: MissionState) -> StepResult {
        let started = Instant::now();
        let command = self.connection.transport.last_sent.clone();
        let mut states_seen: Vec<&str> = Vec::new();
        loop {
            let (report, reading) = self.query().await?;
            if !states_seen.contains(&report.state.name()) {
                states_seen.push(report.state.name());
            }
            // A frame that comes between polls would otherwise be taken for the next answer.
            let probe = &mut self.connection.transport;
            if let Ok(Ok(unsolicited)) = timeout(POLL_INTERVAL, probe.next_reading()).await {
                return Err(probe.reject(unsolicited));
            }
            if report.state == self.decoder.dialect.munga.reported_state(goal) {
                return Ok(states_seen.join(", then "));
            }
            if started.elapsed() >= self.options.within {
                let reason = format!(
                    "after {cause} the pod reported {}, and never {goal}; see munga.messages.{} and \
                     munga.states.{}, or wait longer with --within",
                    states_seen.join(", then "),
                    cause.key(),
                    goal.key()
                );
                let evidence = command.into_iter().chain([reading]).collect();
                return Err(StepError { reason, evidence });
            }
        }
    }
}
