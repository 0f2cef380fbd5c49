//! The state that all the pods of a server share.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::Notify;

use super::Instance;
use super::identities::Identities;
use super::links::adapted::AdapterState;
use super::links::datagrams::BroadcastSockets;
use super::pauses::Pauses;
use super::peers::PeerTable;
use crate::api::v1::Link;
use crate::model::{Config, Limits};
use crate::server::adapter::Adapter;
use crate::server::journal::server_log::{self, LogExcerpt};
use crate::server::journal::{EggHistory, Journal, Position, Recording};
use crate::server::storage::games::CodePage;
use crate::wire::dialect::Dialect;

pub struct Shared {
    pub config: Arc<Config>,
    pub dialect: Dialect,
    pub journal: Journal,
    /// This is set only when the server runs with `--record`.
    pub recording: Option<Arc<Recording>>,
    pub(super) eggs: Mutex<EggHistory>,
    pub(super) adapter: Option<AdapterState>,
    pub options: RuntimeOptions,
    /// Notified when a pod may have become free for a lease.
    pub freed: Notify,
    pub pauses: Pauses,
    pub(super) tokio: Handle,
    /// Pods that have left events out and not yet written a marker, by their address in memory.
    pub(super) gaps: Mutex<HashMap<usize, Weak<Instance>>>,
    pub(super) peers: Mutex<PeerTable>,
    pub(super) identities: Identities,
    pub(super) broadcasts: BroadcastSockets,
}

pub struct RuntimeOptions {
    pub beacon_to: Option<Ipv4Addr>,
    pub beacon_port: u16,
    pub record: bool,
    /// The command that runs Windows programs on another system.
    pub windows_runner: Vec<String>,
    pub zip_code_page: CodePage,
}

impl Shared {
    pub fn new(
        config: Config,
        dialect: Dialect,
        adapter: Option<Adapter>,
        options: RuntimeOptions,
    ) -> Self {
        Self {
            adapter: adapter.map(AdapterState::new),
            journal: Journal::new(
                Limits::length(config.limits.journal),
                Limits::length(config.limits.mission_history),
            ),
            recording: options
                .record
                .then(|| Arc::new(Recording::new(Limits::length(config.limits.recording)))),
            eggs: Mutex::new(EggHistory::new(Limits::length(config.limits.egg_history))),
            config: Arc::new(config),
            dialect,
            options,
            freed: Notify::new(),
            pauses: Pauses::new(),
            tokio: Handle::current(),
            gaps: Mutex::default(),
            peers: Mutex::default(),
            identities: Identities::default(),
            broadcasts: BroadcastSockets::default(),
        }
    }

    pub fn adapter(&self) -> Option<&Adapter> {
        self.adapter.as_ref().map(|it| &it.adapter)
    }

    /// The adapter, if it serves this link.
    pub(super) fn adapted(&self, link: Link) -> Option<&AdapterState> {
        self.adapter
            .as_ref()
            .filter(|it| it.adapter.links.contains(&link))
    }

    /// Returns the server's own log since the event at `position`. This call blocks.
    pub fn log_after(&self, position: Position) -> LogExcerpt {
        let start = match position {
            // Position 0 gives the whole log, because the adapter logs before the journal starts.
            0 => SystemTime::UNIX_EPOCH,
            _ => self.journal.time_at(position),
        };
        let is_down = |adapter: &Adapter| adapter.down_reason.borrow().is_some();
        server_log::read(start, self.adapter().is_some_and(is_down))
    }

    /// Writes every pending marker of left-out events, so that a cursor taken next lies after the
    /// events that the markers count.
    pub fn mark_gaps(&self) {
        // A pod stays listed until its marker is written, so that a concurrent call waits for it too.
        let mut instances = Vec::new();
        self.gaps.lock().retain(|_, instance| {
            instances.extend(instance.upgrade());
            instance.strong_count() > 0
        });
        for instance in instances {
            instance.update(|it| it.mark_gap());
        }
    }
}
