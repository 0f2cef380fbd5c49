//! Changes a pod's key and app list, first on disk and then in the model. These functions block.

use std::sync::Arc;

use crate::model::{ConnectionId, Credentials};
use crate::server::journal::secrets;
use crate::server::runtime::{Instance, Wipe};
use crate::server::storage::DiskError;
use crate::server::storage::store::Store;
use crate::wire::app::{App, SessionKey};
use crate::wire::provisioning::Network;

/// Replaces the registered apps, and returns whether they changed.
pub fn save_apps(
    instance: &Arc<Instance>,
    store: &Store,
    apps: Vec<App>,
) -> Result<bool, DiskError> {
    if instance.read(|pod, _| **pod.launcher.apps.registered() == *apps) {
        return Ok(false);
    }
    store.save_apps(&apps, |text| {
        instance.update(|it| it.pod.context.warn(text))
    })?;
    Ok(replace_apps(instance, apps))
}

/// Stores a session key, which closes the pod's site management connections. The socket of `caller`
/// stays open for its reply.
pub fn save_key(
    instance: &Arc<Instance>,
    store: &Store,
    key: SessionKey,
    network: Option<Network>,
    caller: Option<ConnectionId>,
) -> Result<(), DiskError> {
    let warn = |text| instance.update(|it| it.pod.context.warn(text));
    secrets::remember_key(instance.number(), &key);
    store.save_key(&key, network.as_ref(), warn)?;
    set_credentials(instance, Credentials::Key(key), network, caller);
    Ok(())
}

/// A pod whose key is wiped then has `next_key`. With none, it waits to be provisioned.
pub fn wipe(
    instance: &Arc<Instance>,
    store: &Store,
    what: Wipe,
    next_key: Option<SessionKey>,
    caller: Option<ConnectionId>,
) -> Result<bool, DiskError> {
    // The key goes last, so that after a crash the console can still connect and wipe again.
    let mut changed = false;
    if what.apps {
        store.remove_apps()?;
        changed = replace_apps(instance, Vec::new());
    }
    if what.key {
        store.remove_key()?;
        let shared = &instance.shared;
        let credentials = match next_key {
            Some(key) => Credentials::Key(key),
            None => {
                let owner = Arc::downgrade(instance);
                let identities = &shared.identities;
                Credentials::Waiting(identities.create(&shared.dialect, instance.number(), owner))
            }
        };
        set_credentials(instance, credentials, None, caller);
    }
    Ok(changed || what.key)
}

fn replace_apps(instance: &Arc<Instance>, apps: Vec<App>) -> bool {
    super::with_launcher(instance, |it, cx| it.apps.replace(cx, apps))
}

fn set_credentials(
    instance: &Arc<Instance>,
    credentials: Credentials,
    network: Option<Network>,
    caller: Option<ConnectionId>,
) {
    instance.update(|it| {
        instance.shared.identities.remove(it.pod);
        if let Some(id) = caller {
            it.pod.disconnected(id, "by the pod, after its last reply");
        }
        it.pod.set_credentials(credentials, network);
    });
}
