//! A model console's connection to one pod, and what the console knows of that pod.

use std::collections::VecDeque;
use std::time::Duration;

use super::network::{Network, Reply, Request, Socket};
use crate::wire::mission::MissionState;
use crate::wire::munga::{Message, StateReport};

/// The console closes a connection on which a query has had no answer for this long.
const ANSWER_TIMEOUT: Duration = Duration::from_millis(120);

#[derive(Default)]
pub struct PodLink {
    pub pod: usize,
    socket: Option<Socket>,
    pub is_connected: bool,
    /// When each query was sent that has had no answer.
    queries: VecDeque<Duration>,
    /// So many of those were sent before the last command, so their answers are out of date.
    outdated_queries: usize,
    /// The last answer on this connection to a query since the last command.
    pub known: Option<StateReport>,
    pub has_acknowledged: bool,
}

impl PodLink {
    pub fn new(pod: usize) -> Self {
        Self {
            pod,
            ..Self::default()
        }
    }

    pub fn is_in(&self, state: MissionState) -> bool {
        self.known.is_some_and(|it| it.state == state)
    }

    pub fn awaits_answer(&self) -> bool {
        !self.queries.is_empty()
    }

    pub fn keep_connected(&mut self, network: &mut Network) {
        let Some(socket) = self.socket else {
            self.socket = Some(network.connect(self.pod));
            return;
        };
        let oldest = self.queries.front();
        if oldest.is_some_and(|sent| network.now() > *sent + ANSWER_TIMEOUT) {
            network.send(socket, Request::Close);
            self.disconnect();
        }
    }

    pub fn ask(&mut self, network: &mut Network) {
        if let Some(socket) = self.socket.filter(|_| self.is_connected) {
            self.queries.push_back(network.now());
            network.send(socket, Request::Message(Message::StateQuery));
        }
    }

    pub fn command(&mut self, network: &mut Network, request: Request) {
        self.known = None;
        self.outdated_queries = self.queries.len();
        if let Some(socket) = self.socket.filter(|_| self.is_connected) {
            network.send(socket, request);
        }
    }

    pub fn receive(&mut self, socket: Socket, reply: Reply) {
        if self.socket != Some(socket) {
            return;
        }
        match reply {
            Reply::Connected => self.is_connected = true,
            Reply::Closed => self.disconnect(),
            Reply::Message(Message::StateResponse(report)) => {
                self.queries.pop_front();
                if self.outdated_queries == 0 {
                    self.known = Some(report);
                }
                self.outdated_queries = self.outdated_queries.saturating_sub(1);
            }
            Reply::Message(_) => self.has_acknowledged |= self.outdated_queries == 0,
        }
    }

    fn disconnect(&mut self) {
        *self = Self {
            has_acknowledged: self.has_acknowledged,
            ..Self::new(self.pod)
        };
    }
}
