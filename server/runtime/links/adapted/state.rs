//! What all sessions of the adapter share.

use tokio::sync::Semaphore;

use super::packages::Waiting;
use crate::server::adapter::Adapter;

/// Each beacon or datagram takes a socket, and most likely a thread of the adapter.
const DATAGRAMS_AT_ONCE: usize = 64;

/// The adapter, and what its sessions share.
pub struct Adapted {
    pub adapter: Adapter,
    pub(super) installs: Waiting,
    pub(super) datagram_sessions: Semaphore,
}

impl Adapted {
    pub fn new(adapter: Adapter) -> Self {
        Self {
            adapter,
            installs: Default::default(),
            datagram_sessions: Semaphore::new(DATAGRAMS_AT_ONCE),
        }
    }
}
