//! Asks the system which connections the console has closed.
//!
//! The model learns of a close only when the connection's task reads it. A fault can put that off,
//! and a console that closes and connects again at once can be quicker than the task.

use super::instance::State;
use super::{Instance, Update};
use crate::api::v1::Link;
use crate::model::{ConnectionId, Pod};

impl Instance {
    /// The number of the link's connections that neither side has closed.
    pub fn count_live_connections(&self, link: Link) -> usize {
        self.read(|pod, state| {
            let in_use = pod.connections.in_use(link);
            in_use.filter(|id| !has_ended(state, *id)).count()
        })
    }
}

impl Update<'_> {
    /// Tells the model which of the link's connections have ended without its knowing.
    pub(super) fn mark_ended_connections(&mut self, link: Link) {
        for id in ended_connections(self.pod, self.state, link) {
            self.pod.connections.mark_ending(id);
        }
    }
}

fn ended_connections(pod: &Pod, state: &State, link: Link) -> Vec<ConnectionId> {
    let in_use = pod.connections.in_use(link);
    in_use.filter(|id| has_ended(state, *id)).collect()
}

fn has_ended(state: &State, id: ConnectionId) -> bool {
    let connection = state.connection(id);
    connection.is_none_or(|connection| connection.socket.lock().has_ended())
}
