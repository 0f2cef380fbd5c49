//! The faults and the slow calls that keep a console waiting on one link. Its silence does not run meanwhile.

use super::{MILLISECOND, NEVER, Nanos};
use crate::model::ConnectionId;

/// A wait of this length lets enough polls pile up to look like a burst.
const LONG_WAIT: Nanos = 100 * MILLISECOND;
/// The polls that piled up have this long to come through.
const BACKLOG_TIME: Nanos = 250 * MILLISECOND;

/// The latest wait that one fault has imposed on one connection.
struct Wait {
    fault: u32,
    connection: ConnectionId,
    end: Nanos,
    is_long: bool,
}

#[derive(Default)]
pub(super) struct Holds {
    waits: Vec<Wait>,
    /// The connection on which a fault has taken away the answer that the console expects.
    pub unanswered: Option<ConnectionId>,
    /// The connections on which the pod is still carrying out a call.
    pub calls_in_progress: Vec<ConnectionId>,
    /// When a wait that is not in `waits` last let its polls through.
    released_at: Option<Nanos>,
}

impl Holds {
    pub fn add_wait(&mut self, now: Nanos, fault: u32, connection: ConnectionId, end: Nanos) {
        let is_replaced = |wait: &mut Wait| wait.fault == fault && wait.connection == connection;
        for replaced in self.waits.extract_if(.., is_replaced) {
            if replaced.is_long {
                self.released_at = self.released_at.max(Some(replaced.end.min(now)));
            }
        }
        self.waits.push(Wait {
            fault,
            connection,
            end,
            is_long: end.saturating_sub(now) >= LONG_WAIT,
        });
    }

    /// Forgets what faults that are gone did, and what was done to connections that are closed.
    pub fn prune(&mut self, now: Nanos, faults: &[u32], in_use: &[ConnectionId]) {
        let is_over =
            |wait: &mut Wait| !faults.contains(&wait.fault) || !in_use.contains(&wait.connection);
        for ended in self.waits.extract_if(.., is_over) {
            if ended.is_long || !faults.contains(&ended.fault) {
                self.released_at = self.released_at.max(Some(ended.end.min(now)));
            }
        }
        self.calls_in_progress
            .retain(|connection| in_use.contains(connection));
        self.unanswered
            .take_if(|connection| faults.is_empty() || !in_use.contains(connection));
    }

    /// When the console's wait ends. It is in the past if nothing holds the link.
    pub fn end(&self) -> Nanos {
        if self.unanswered.is_some() || !self.calls_in_progress.is_empty() {
            return NEVER;
        }
        self.waits.iter().map(|wait| wait.end).max().unwrap_or(0)
    }

    /// Until this time, polls that come together may have been sent far apart.
    pub fn backlog_end(&self) -> Nanos {
        let long_waits = self.waits.iter().filter(|wait| wait.is_long);
        let release = long_waits
            .map(|wait| wait.end)
            .chain(self.released_at)
            .max();
        release.map_or(0, |time| time.saturating_add(BACKLOG_TIME))
    }
}
