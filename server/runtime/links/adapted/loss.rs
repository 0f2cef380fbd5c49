//! Marks the journal when a console's bytes may have been lost inside the adapter.
//!
//! An adapter that dies closes its sockets just as one does that has finished a session. The two
//! differ only in that the control socket closes too, a moment earlier or later.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use crate::api::v1::Link;
use crate::server::adapter::{AdapterError, Process};
use crate::server::journal::Position;
use crate::server::runtime::Instance;
use crate::server::runtime::links::LinkError;
use crate::server::runtime::net::relay::Relay;

/// An adapter that ends this soon after a session may not have finished that session.
const DEATH_WINDOW: Duration = Duration::from_millis(500);
/// A call that waits for the session's bytes is held for this much of that window.
const CALL_DELAY: Duration = Duration::from_millis(25);
/// An adapter is stuck if it has left a sync unanswered for this long when the pod cuts the connection.
const OVERDUE: Duration = Duration::from_millis(500);
const DIED: &str = "the adapter ended before it had confirmed the last bytes";

/// Watches over one connection's input. Dropping it lets go of the calls that wait for that input,
/// also if the connection's task is aborted.
pub(super) struct InputGuard {
    pub relay: Arc<Relay>,
    origin: Origin,
    is_finished: bool,
}

#[derive(Clone)]
struct Origin {
    instance: Arc<Instance>,
    link: Link,
    history_start: Position,
}

impl Origin {
    /// A restore begins a new history, which an earlier connection's loss is no part of.
    fn mark_lost(&self, cause: &str) {
        self.instance.update(|it| {
            if it.state.history_start == self.history_start {
                it.lose_input(self.link, cause.to_owned());
            }
        });
    }
}

impl InputGuard {
    pub fn new(instance: &Arc<Instance>, link: Link) -> Self {
        let origin = Origin {
            instance: instance.clone(),
            link,
            history_start: instance.read(|_, state| state.history_start),
        };
        Self {
            relay: Arc::default(),
            origin,
            is_finished: false,
        }
    }

    /// The adapter never took the connection, so nobody reads what the console sends on it.
    pub fn never_opened(&mut self, error: &AdapterError) {
        self.is_finished = true;
        self.origin.mark_lost(&error.to_string());
    }

    pub async fn finish<T>(&mut self, process: Process, ended: &Result<T, LinkError>) {
        self.is_finished = true;
        if !self.relay.has_unconfirmed() {
            return;
        }
        if let Err(LinkError::Adapter(error)) = ended {
            return self.origin.mark_lost(&error.to_string());
        }
        let is_awaited = self.relay.sync_age().is_some();
        if process.has_ended() || is_awaited && timeout(CALL_DELAY, process.ended()).await.is_ok() {
            return self.origin.mark_lost(DIED);
        }
        let origin = self.origin.clone();
        tokio::spawn(async move {
            if timeout(DEATH_WINDOW, process.ended()).await.is_ok() {
                origin.mark_lost(DIED);
            }
        });
    }
}

impl Drop for InputGuard {
    fn drop(&mut self) {
        if !self.is_finished && self.relay.sync_age().is_some_and(|age| age >= OVERDUE) {
            // Whoever aborted the task may still hold the pod's lock.
            let origin = self.origin.clone();
            self.origin.instance.shared.tokio.spawn(async move {
                origin.mark_lost("the adapter had not handled it when the pod cut the connection");
            });
        }
        self.relay.set_exempt(true);
    }
}
