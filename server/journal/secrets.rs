//! The secrets that this server has known since its start, so that it can keep them out of text.
//!
//! They belong to the process, as its log does. To remember one only stores it. The work of
//! searching for it waits until a text is redacted.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

use crate::util::secrets::Secrets;
use crate::wire::app::SessionKey;

/// How many keys are remembered besides those in use. Passphrases and lease tokens have as many.
const MAX_PAST_SECRETS: usize = 16_384;

static KNOWN: LazyLock<Mutex<KnownSecrets>> = LazyLock::new(Mutex::default);
/// The last search that was built, with the `KnownSecrets::version` that it was built from.
static SEARCH: Mutex<Option<(u64, Arc<Secrets>)>> = Mutex::new(None);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Secret {
    Key([u8; 32]),
    Text(Arc<str>),
}

#[derive(Default)]
struct KnownSecrets {
    /// It grows whenever a secret is new.
    version: u64,
    permanent: HashSet<Secret>,
    /// Each pod's present key or passphrase, which is never forgotten.
    of_pods: HashMap<u32, Secret>,
    keys: RecentSecrets,
    passphrases: RecentSecrets,
    lease_tokens: RecentSecrets,
}

/// The newest secrets of one kind, each once.
#[derive(Default)]
struct RecentSecrets {
    order: VecDeque<Secret>,
    members: HashSet<Secret>,
}

impl RecentSecrets {
    /// Returns whether the secret is new.
    fn insert(&mut self, secret: Secret) -> bool {
        if !self.members.insert(secret.clone()) {
            return false;
        }
        self.order.push_back(secret);
        if self.order.len() > MAX_PAST_SECRETS
            && let Some(oldest) = self.order.pop_front()
        {
            self.members.remove(&oldest);
        }
        true
    }
}

impl KnownSecrets {
    fn set_key(&mut self, pod: u32, key: [u8; 32]) {
        self.retire(pod);
        self.of_pods.insert(pod, Secret::Key(key));
        if !self.keys.members.contains(&Secret::Key(key)) {
            self.version += 1;
        }
    }

    fn retire(&mut self, pod: u32) {
        match self.of_pods.remove(&pod) {
            Some(key @ Secret::Key(_)) => self.keys.insert(key),
            Some(passphrase) => self.passphrases.insert(passphrase),
            None => false,
        };
    }

    fn all(&self) -> Vec<Secret> {
        let mut all = Vec::from_iter(self.permanent.iter().cloned());
        all.extend(self.of_pods.values().cloned());
        for kind in [&self.keys, &self.passphrases, &self.lease_tokens] {
            all.extend(kind.order.iter().cloned());
        }
        all
    }
}

/// Remembers a secret that holds until the server ends, such as the API's token.
pub fn remember_permanent(secret: &str) {
    let mut known = KNOWN.lock();
    if known.permanent.insert(Secret::Text(secret.into())) {
        known.version += 1;
    }
}

/// Remembers a configured key, to which a pod may return at any time.
pub fn remember_permanent_key(key: &SessionKey) {
    let mut known = KNOWN.lock();
    if known.permanent.insert(Secret::Key(key.0)) {
        known.version += 1;
    }
}

pub fn remember_key(pod: u32, key: &SessionKey) {
    KNOWN.lock().set_key(pod, key.0);
}

/// Remembers a key that a console has sent. It may print that, whether or not the pod takes it.
pub fn remember_sent_key(key: &SessionKey) {
    let mut known = KNOWN.lock();
    if known.keys.insert(Secret::Key(key.0)) {
        known.version += 1;
    }
}

pub fn remember_passphrase(pod: u32, passphrase: &str) {
    let mut known = KNOWN.lock();
    known.retire(pod);
    known.of_pods.insert(pod, Secret::Text(passphrase.into()));
    known.version += 1;
}

pub fn remember_lease_token(token: &str) {
    let mut known = KNOWN.lock();
    if known.lease_tokens.insert(Secret::Text(token.into())) {
        known.version += 1;
    }
}

/// Counts a removed pod's secret among the past ones, of which only the newest are kept.
pub fn pod_removed(pod: u32) {
    KNOWN.lock().retire(pod);
}

/// All that is remembered. With many secrets, this call and the first search block.
pub fn known() -> Arc<Secrets> {
    let mut search = SEARCH.lock();
    let known = KNOWN.lock();
    let version = known.version;
    if let Some((built_from, secrets)) = &*search
        && *built_from == version
    {
        return secrets.clone();
    }
    let all = known.all();
    // Pods must not wait for the rest.
    drop(known);

    let mut secrets = Secrets::default();
    // Many pods may share one key.
    for secret in HashSet::<Secret>::from_iter(all) {
        match secret {
            Secret::Key(key) => secrets.add_key(&key),
            Secret::Text(text) => secrets.add_text(&text),
        }
    }
    let secrets = Arc::new(secrets);
    *search = Some((version, secrets.clone()));
    secrets
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_oldest_keys_that_no_pod_has_are_forgotten() {
        let key = |number: usize| {
            let mut key = [0; 32];
            key[..8].copy_from_slice(&(number as u64).to_le_bytes());
            key
        };
        let mut known = KnownSecrets::default();
        known.set_key(1, key(0));
        for number in 1..=MAX_PAST_SECRETS + 2 {
            known.set_key(2, key(number));
        }
        let all = known.all();
        assert_eq!(all.len(), MAX_PAST_SECRETS + 2);
        assert!(all.contains(&Secret::Key(key(0))));
        assert!(!all.contains(&Secret::Key(key(1))));
        assert!(all.contains(&Secret::Key(key(2))));
    }
}
