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
/// An API call that waits for the session's bytes is delayed this long, to see if the adapter dies.
const CALL_DELAY: Duration = Duration::from_millis(25);
/// An adapter is stuck if it has left a sync unanswered for this long when the pod cuts the connection.
const SYNC_OVERDUE: Duration = Duration::from_millis(500);
const DIED: &str = "the adapter ended before it had confirmed the last bytes";

/// Detects whether one connection's input was lost. Dropping it releases the API calls that wait
/// for that input, even if the connection's task is aborted.
pub(super) struct InputGuard {
    pub relay: Arc<Relay>,
    reporter: LossReporter,
    is_finished: bool,
}

#[derive(Clone)]
struct LossReporter {
    instance: Arc<Instance>,
    link: Link,
    history_start: Position,
}

impl LossReporter {
    /// Records the loss, unless the pod has been restored since the connection began. The loss then
    /// belongs to an earlier test.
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
        let reporter = LossReporter {
            instance: instance.clone(),
            link,
            history_start: instance.read(|_, state| state.history_start),
        };
        Self {
            relay: Arc::default(),
            reporter,
            is_finished: false,
        }
    }

    /// Marks all input as lost, because the adapter never took the connection.
    pub fn never_opened(&mut self, error: &AdapterError) {
        self.is_finished = true;
        self.reporter.mark_lost(&error.to_string());
    }

    /// Ends the session. Unconfirmed bytes are marked as lost if the adapter failed, or dies soon.
    pub async fn finish<T>(&mut self, process: Process, ended: &Result<T, LinkError>) {
        self.is_finished = true;
        if !self.relay.has_unconfirmed() {
            return;
        }
        if let Err(LinkError::Adapter(error)) = ended {
            return self.reporter.mark_lost(&error.to_string());
        }
        let is_awaited = self.relay.sync_age().is_some();
        if process.has_ended() || is_awaited && timeout(CALL_DELAY, process.ended()).await.is_ok() {
            return self.reporter.mark_lost(DIED);
        }
        let reporter = self.reporter.clone();
        tokio::spawn(async move {
            if timeout(DEATH_WINDOW, process.ended()).await.is_ok() {
                reporter.mark_lost(DIED);
            }
        });
    }
}

impl Drop for InputGuard {
    fn drop(&mut self) {
        if !self.is_finished && self.relay.sync_age().is_some_and(|age| age >= SYNC_OVERDUE) {
            // Another task marks the loss, since the code that aborted this one may hold the pod's
            // lock.
            let reporter = self.reporter.clone();
            self.reporter.instance.shared.tokio.spawn(async move {
                reporter
                    .mark_lost("the adapter had not handled it when the pod cut the connection");
            });
        }
        self.relay.set_exempt(true);
    }
}
