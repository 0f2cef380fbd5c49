//! Records whether a console connected to a pod, and whether one could have.
//!
//! Events cannot tell this: a connection may be older than the cursor, and a poll is no event.

use crate::api::v1::ConsoleContact;
use crate::model::Pod;
use crate::server::journal::Position;

#[derive(Default)]
pub struct Contact {
    is_connected: bool,
    /// The journal position at which the last connection ended, or was turned away.
    last_disconnect: Position,
    /// The journal position at which the Munga port opened, or `None` while it is closed.
    listening_since: Option<Position>,
}

impl Contact {
    /// A console has connected. That counts even if the pod turns it away.
    pub(super) fn record_connect(&mut self) {
        self.is_connected = true;
    }

    /// `last_event` is the position of the pod's newest event.
    pub(super) fn update(&mut self, pod: &Pod, last_event: Position) {
        if self.is_connected && pod.connections.is_empty() {
            self.is_connected = false;
            self.last_disconnect = last_event;
        }
        if pod.is_listening() {
            self.listening_since.get_or_insert(last_event);
        } else {
            self.listening_since = None;
        }
    }

    pub fn since(&self, start: Position) -> ConsoleContact {
        if self.is_connected || self.last_disconnect > start {
            return ConsoleContact::Connected;
        }
        // A connect to a closed port leaves no sign, so only a port that stayed open proves an absence.
        if self.listening_since.is_some_and(|opened| opened <= start) {
            return ConsoleContact::Absent;
        }
        ConsoleContact::Unknown
    }
}
