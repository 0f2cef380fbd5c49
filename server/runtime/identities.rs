//! The request IDs of unprovisioned pods, by which a broadcast reply finds its pod.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

use super::Instance;
use crate::model::{Identity, Pod};
use crate::server::journal::secrets;
use crate::wire::dialect::Dialect;

/// After this many tries to find an unused request ID, a duplicate is accepted, because a dialect
/// may allow so few IDs that all are taken.
const MAX_TRIES: usize = 1000;

#[derive(Default)]
pub(super) struct Identities(Mutex<HashMap<String, Weak<Instance>>>);

impl Identities {
    pub fn create(&self, dialect: &Dialect, pod: u32, owner: Weak<Instance>) -> Arc<Identity> {
        let format = &dialect.provisioning;
        let mut taken = self.0.lock();
        let mut tries = (0..MAX_TRIES).map(|_| format.random_request_id());
        let request_id = tries.find(|id| !taken.contains_key(id));
        let request_id = request_id.unwrap_or_else(|| format.random_request_id());
        taken.insert(request_id.clone(), owner);
        let passphrase = format.random_passphrase();
        secrets::remember_passphrase(pod, &passphrase);
        Arc::new(Identity {
            request_id,
            passphrase,
            passphrase_key: OnceLock::new(),
        })
    }

    pub fn remove(&self, pod: &Pod) {
        if let Some(identity) = pod.provisioning.identity() {
            self.0.lock().remove(&identity.request_id);
        }
    }

    pub fn owners(&self) -> Vec<Arc<Instance>> {
        self.0.lock().values().filter_map(Weak::upgrade).collect()
    }

    pub fn owner(&self, request_id: &str) -> Option<Arc<Instance>> {
        self.0.lock().get(request_id)?.upgrade()
    }
}
