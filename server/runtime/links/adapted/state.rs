//! The state that all sessions of the adapter share.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::packages::WaitingInstalls;
use crate::server::adapter::Adapter;

/// At most this many beacons and datagrams are with the adapter at once, because each takes a
/// socket, and most likely one of the adapter's threads.
const DATAGRAMS_AT_ONCE: usize = 64;

/// The adapter, and what its sessions share.
pub struct AdapterState {
    pub adapter: Adapter,
    pub(super) installs: WaitingInstalls,
    pub(super) datagram_sessions: Semaphore,
    /// Each pod's lock is held while the adapter provisions that pod on its own sockets.
    pub(super) provisioning_locks: Mutex<HashMap<u32, Arc<tokio::sync::Mutex<()>>>>,
}

impl AdapterState {
    pub fn new(adapter: Adapter) -> Self {
        Self {
            adapter,
            installs: Default::default(),
            provisioning_locks: Mutex::default(),
            datagram_sessions: Semaphore::new(DATAGRAMS_AT_ONCE),
        }
    }
}
