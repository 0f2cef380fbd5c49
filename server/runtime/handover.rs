//! Hands a pod from one lease to the next. A pod that could not be restored is not handed over.

use std::sync::Arc;

use super::{Caller, Instance, Wipe, commands};
use crate::api::v1::lease_event::Change;
use crate::model::Refusal;

pub fn is_available(instance: &Instance) -> bool {
    instance.read(|pod, state| {
        let is_clean = state.restoring == 0 && state.failed_restore.is_none();
        is_clean && pod.lease.holder().is_none() && !state.removed
    })
}

pub fn is_in_mission(instance: &Instance) -> bool {
    instance.read(|pod, _| pod.game.is_in_mission())
}

pub fn is_unrestored(instance: &Instance) -> bool {
    instance.read(|_, state| state.failed_restore.is_some())
}

pub fn begin_lease(instance: &Arc<Instance>, id: u32, holder: &str) {
    instance.update(|it| it.pod.lease.begin(&mut it.pod.context, id, holder));
}

/// Restores the pod and ends its lease, even if the restore fails. Call `Lease::revoke` first.
/// Returns the restore's warning.
pub async fn end_lease(
    instance: &Arc<Instance>,
    wipe: Wipe,
    how: Change,
) -> Result<Option<String>, Refusal> {
    let restored = restore(instance, wipe).await;
    instance.update(|it| it.pod.lease.end(&mut it.pod.context, how));
    restored
}

/// Repeats the restore that failed at the end of the last lease, unless one is under way.
pub async fn retry_restore(instance: &Arc<Instance>) {
    let failed = instance.read(|_, state| state.failed_restore.filter(|_| state.restoring == 0));
    if let Some(wipe) = failed {
        // The error is ignored here, because the pod's warnings show it.
        let _ = restore(instance, wipe).await;
    }
}

async fn restore(instance: &Arc<Instance>, wipe: Wipe) -> Result<Option<String>, Refusal> {
    let restored = commands::restore(instance, Caller::Server, wipe).await;
    instance.update(|it| match restored {
        Err(refusal) if !it.state.removed => {
            it.state.failed_restore = Some(wipe);
            it.pod
                .lease
                .set_unrestored(&mut it.pod.context, Some(&refusal));
            Err(refusal)
        }
        Err(_) => Ok(None),
        Ok(warning) => Ok(warning),
    })
}
