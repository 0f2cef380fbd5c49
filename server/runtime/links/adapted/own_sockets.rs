//! Provisioning by an adapter whose library sends the beacons and listens by itself.
//!
//! While a pod is on and has no key, it has one session with the adapter, and no port of its own.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OwnedMutexGuard;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::provisioning::build_session_start;
use super::session::{Session, SessionKind};
use super::state::AdapterState;
use crate::api::adapter::v1::start::Kind;
use crate::api::v1::Link;
use crate::server::adapter::AdapterError;
use crate::server::runtime::jobs::JobKind;
use crate::server::runtime::links::LinkError;
use crate::server::runtime::{Instance, Update};
use crate::util::format::duration;

/// How long a command, such as a power-off, waits for the library to close its sockets.
const CANCEL_GRACE: Duration = Duration::from_secs(2);
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(30);

/// Has the adapter provision the pod, until the job is cancelled.
pub fn start(update: &mut Update) {
    let job = update.state.jobs.begin(JobKind::Provisioning);
    let instance = update.instance.clone();
    tokio::spawn(async move {
        let cancel = job.cancel.clone();
        let mut provisioning = pin!(provision(&instance, &cancel));
        let overdue = async {
            cancel.cancelled().await;
            sleep(CANCEL_GRACE).await;
        };
        tokio::select! {
            () = &mut provisioning => return,
            () = overdue => warn_of_ignored_cancellation(&instance),
        }
        drop(job);
        provisioning.await;
    });
}

fn warn_of_ignored_cancellation(instance: &Arc<Instance>) {
    let warning = format!(
        "the adapter has not ended this pod's provisioning {} after it was cancelled; until it \
         does, its ports may be open, and the pod cannot be provisioned",
        duration(CANCEL_GRACE)
    );
    instance.update(|it| it.pod.report_adapter_failure(warning));
}

async fn provision(instance: &Arc<Instance>, cancel: &CancellationToken) {
    let Some(adapted) = instance.shared.adapted(Link::Provisioning) else {
        return;
    };
    let previous = wait_for_previous_session(instance, adapted);
    let Some(_lock) = cancel.run_until_cancelled(previous).await else {
        return;
    };
    let mut down_reason = adapted.adapter.down_reason.clone();
    let mut backoff = FIRST_BACKOFF;
    while !cancel.is_cancelled() {
        let session_cancel = cancel.child_token();
        match serve(instance, adapted, &session_cancel).await {
            // A pod whose adapter is down has a warning about that already.
            Ok(()) | Err(LinkError::Adapter(AdapterError::Down)) => {}
            Err(error) => instance.update(|it| it.pod.report_adapter_failure(error.to_string())),
        }
        if session_cancel.is_cancelled() {
            continue;
        }
        // The library has failed or given up, and would most likely do so again at once.
        tokio::select! {
            () = cancel.cancelled() => {}
            Ok(()) = down_reason.changed() => backoff = FIRST_BACKOFF,
            () = sleep(backoff) => backoff = (2 * backoff).min(MAX_BACKOFF),
        }
    }
}

/// A library that has ignored its cancellation still has the pod's ports.
async fn wait_for_previous_session(
    instance: &Arc<Instance>,
    adapted: &AdapterState,
) -> OwnedMutexGuard<()> {
    let lock = {
        let mut locks = adapted.provisioning_locks.lock();
        locks.entry(instance.number()).or_default().clone()
    };
    if let Ok(guard) = timeout(CANCEL_GRACE, lock.clone().lock_owned()).await {
        return guard;
    }
    // A restore has cleared the first warning.
    warn_of_ignored_cancellation(instance);
    lock.lock_owned().await
}

/// Serves one session. It cancels `cancel` itself if the pod gets another passphrase.
async fn serve(
    instance: &Arc<Instance>,
    adapted: &AdapterState,
    cancel: &CancellationToken,
) -> Result<(), LinkError> {
    let Some((SessionKind::Provisioning(mut step), start)) =
        build_session_start(instance, Kind::Provision, None)
    else {
        return Ok(());
    };
    step.cancel = Some(cancel.clone());
    let opening = adapted.adapter.open_messages();
    let Some(opened) = cancel.run_until_cancelled(opening).await else {
        return Ok(());
    };
    let (_process, channel) = opened?;
    let session_kind = SessionKind::Provisioning(step.clone());
    let mut session = Session::new(instance, adapted, session_kind, channel, None);
    let mut served = Box::pin(session.serve(start));
    tokio::select! {
        result = &mut served => return result,
        () = instance.read_until(|pod| (!step.is_current(pod)).then_some(())) => cancel.cancel(),
    }
    served.await
}
