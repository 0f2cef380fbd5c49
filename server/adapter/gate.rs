//! Accepts sockets on loopback, and lets in only those that show the secret or a ticket.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::AbortHandle;

use super::Channel;
use crate::api::adapter::v1::{FromAdapter, Hello, from_adapter::Message};
use crate::api::json;
use crate::util::text::printable;

/// At most this many sockets may wait to show the secret or a ticket. Then the oldest is closed.
const MAX_UNAUTHENTICATED: usize = 512;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub(super) type Hellos = mpsc::Receiver<(Hello, Channel)>;

pub(super) struct Gate {
    secret: String,
    tickets: Mutex<HashMap<String, oneshot::Sender<Channel>>>,
    hellos: mpsc::Sender<(Hello, Channel)>,
}

/// A one-time password with which the adapter opens a socket for a session. Dropping it revokes it.
pub(super) struct Ticket<'a> {
    pub text: String,
    gate: &'a Gate,
    socket: oneshot::Receiver<Channel>,
}

impl Ticket<'_> {
    /// Waits for the socket on which the adapter presents this ticket.
    pub async fn redeemed(&mut self) -> Channel {
        let receiver = &mut self.socket;
        let socket = receiver.await;
        socket.expect("the sender leaves the table only to be used")
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.gate.tickets.lock().remove(&self.text);
    }
}

pub(super) fn new_secret() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}

impl Gate {
    pub fn open(listener: TcpListener, secret: String) -> (Arc<Self>, Hellos) {
        let (hellos, received) = mpsc::channel(1);
        let gate = Arc::new(Self {
            secret,
            tickets: Mutex::default(),
            hellos,
        });
        tokio::spawn(gate.clone().accept(listener));
        (gate, received)
    }

    pub fn ticket(&self) -> Ticket<'_> {
        let text = new_secret();
        let (sender, socket) = oneshot::channel();
        self.tickets.lock().insert(text.clone(), sender);
        Ticket {
            text,
            gate: self,
            socket,
        }
    }

    async fn accept(self: Arc<Self>, listener: TcpListener) {
        let mut unauthenticated: VecDeque<AbortHandle> = VecDeque::new();
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            unauthenticated.retain(|task| !task.is_finished());
            if unauthenticated.len() >= MAX_UNAUTHENTICATED
                && let Some(oldest) = unauthenticated.pop_front()
            {
                oldest.abort();
            }
            let authenticating = self.clone().authenticate(Channel::new(stream));
            unauthenticated.push_back(tokio::spawn(authenticating).abort_handle());
        }
    }

    /// Reads a socket's first line, and passes the socket on if that has a ticket or the secret.
    /// Any other socket is closed.
    async fn authenticate(self: Arc<Self>, mut channel: Channel) {
        let Ok(Some(line)) = channel.read_line().await else {
            return;
        };
        // Parsing is lenient, so that a hello of another version is refused for its version.
        let first = json::from_str_lenient::<FromAdapter>(&line);
        match first.map(|first| first.message) {
            Ok(Some(Message::Ticket(text))) => {
                let waiting = self.tickets.lock().remove(&text);
                if let Some(waiting) = waiting {
                    let _ = waiting.send(channel);
                }
            }
            Ok(Some(Message::Hello(hello))) if self.is_secret(&hello.secret) => {
                let _ = self.hellos.send((hello, channel)).await;
            }
            // Only the adapter can have the secret, so no other program can fill the log.
            Err(cause) if line.contains(&self.secret) => {
                let cause = cause.replace(&self.secret, "...");
                let cause = printable(&cause);
                tracing::warn!("the adapter's hello is a bad line: {cause}");
            }
            _ => {}
        }
    }

    fn is_secret(&self, presented: &str) -> bool {
        presented.as_bytes().ct_eq(self.secret.as_bytes()).into()
    }
}
