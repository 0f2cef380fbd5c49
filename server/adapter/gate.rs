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
const MAX_UNKNOWN: usize = 512;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub(super) type Hellos = mpsc::Receiver<(Hello, Channel)>;

pub(super) struct Gate {
    secret: String,
    tickets: Mutex<HashMap<String, oneshot::Sender<Channel>>>,
    hellos: mpsc::Sender<(Hello, Channel)>,
}

/// A ticket is void once it is dropped.
pub(super) struct Ticket<'a> {
    pub text: String,
    gate: &'a Gate,
    socket: oneshot::Receiver<Channel>,
}

impl Ticket<'_> {
    pub async fn redeemed(&mut self) -> Channel {
        let socket = (&mut self.socket).await;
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
        let mut unknown: VecDeque<AbortHandle> = VecDeque::new();
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            unknown.retain(|task| !task.is_finished());
            if unknown.len() >= MAX_UNKNOWN
                && let Some(oldest) = unknown.pop_front()
            {
                oldest.abort();
            }
            let admitting = self.clone().admit(Channel::new(stream));
            unknown.push_back(tokio::spawn(admitting).abort_handle());
        }
    }

    async fn admit(self: Arc<Self>, mut channel: Channel) -> Option<()> {
        let line = channel.read_line().await.ok()??;
        // A hello of another version must get far enough to be refused for that.
        let first = json::from_str_lenient::<FromAdapter>(&line);
        match first.map(|first| first.message) {
            Ok(Some(Message::Ticket(text))) => {
                let waiting = self.tickets.lock().remove(&text)?;
                waiting.send(channel).ok()
            }
            Ok(Some(Message::Hello(hello))) if self.is_secret(&hello.secret) => {
                self.hellos.send((hello, channel)).await.ok()
            }
            // Only the adapter can have the secret, so no other program can fill the log.
            Err(cause) if line.contains(&self.secret) => {
                let cause = cause.replace(&self.secret, "...");
                let cause = printable(&cause);
                tracing::warn!("the adapter's hello is a bad line: {cause}");
                None
            }
            _ => None,
        }
    }

    fn is_secret(&self, shown: &str) -> bool {
        shown.as_bytes().ct_eq(self.secret.as_bytes()).into()
    }
}
