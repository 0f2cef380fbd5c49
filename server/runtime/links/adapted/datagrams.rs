//! A pod's beacons and datagrams, which go to the adapter one at a time and each as a session.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::provisioning::build_session_start;
use super::session::Session;
use crate::api::adapter::v1::start::Kind;
use crate::api::v1::Link;
use crate::server::adapter::AdapterError;
use crate::server::runtime::links::{LinkError, udp};
use crate::server::runtime::{Instance, Update};

/// A pod's queue holds this many jobs. It is large because a console may answer every pod at once,
/// and each pod gets each broadcast.
const QUEUE_CAPACITY: usize = 256;

/// The queue lasts while the pod's UDP port is open, so no session outlives a power-off or a restore.
pub struct Queue {
    jobs: mpsc::Sender<Job>,
    has_beacon: Arc<AtomicBool>,
    _task: AbortOnDropHandle<()>,
}

enum Job {
    Beacon,
    Datagram(Vec<u8>, SocketAddr),
    /// This job does nothing. Its sender is dropped when its turn comes, which wakes `flush`.
    Flush(#[expect(dead_code, reason = "dropping it is the signal")] oneshot::Sender<()>),
}

/// Returns the pod's queue, or `None` if the port is closed.
fn queue<'a>(update: &'a mut Update) -> Option<&'a Queue> {
    let _open_socket = update.state.ports.datagram_socket()?;
    Some(update.state.datagram_queue.get_or_insert_with(|| {
        let (jobs, received) = mpsc::channel(QUEUE_CAPACITY);
        let has_beacon = Arc::default();
        let task = tokio::spawn(run_jobs(
            update.instance.clone(),
            received,
            Arc::clone(&has_beacon),
        ));
        Box::new(Queue {
            jobs,
            has_beacon,
            _task: AbortOnDropHandle::new(task),
        })
    }))
}

/// Queues a beacon, unless one is queued already, so that a slow adapter builds no backlog of them.
pub fn send_beacon(update: &mut Update) {
    let Some(queue) = queue(update) else {
        return;
    };
    if queue.has_beacon.load(Ordering::Acquire) {
        return;
    }
    if let Ok(permit) = queue.jobs.try_reserve() {
        queue.has_beacon.store(true, Ordering::Release);
        permit.send(Job::Beacon);
    }
}

/// Queues a datagram for the adapter to decode, or warns if the queue is full.
pub fn receive(update: &mut Update, datagram: &[u8], sender: SocketAddr) {
    let job = Job::Datagram(datagram.to_vec(), sender);
    if queue(update).is_some_and(|queue| queue.jobs.try_send(job).is_err()) {
        let warning = format!("a datagram is lost: {QUEUE_CAPACITY} wait for the adapter already");
        update.pod.context.warn(warning);
    }
}

/// Waits until the adapter has handled every job that is in the queue now.
pub(super) async fn flush(instance: &Arc<Instance>) {
    let (signal, flushed) = oneshot::channel();
    instance.update(|it| queue(it).map(|queue| queue.jobs.try_send(Job::Flush(signal)).ok()));
    let _ = flushed.await;
}

async fn run_jobs(
    instance: Arc<Instance>,
    mut jobs: mpsc::Receiver<Job>,
    has_beacon: Arc<AtomicBool>,
) {
    while let Some(job) = jobs.recv().await {
        let (what, served) = match job {
            Job::Flush(_) => continue,
            Job::Datagram(bytes, from) => (
                "datagram",
                serve(&instance, Kind::Datagram, from, bytes).await,
            ),
            Job::Beacon => {
                has_beacon.store(false, Ordering::Release);
                let to = udp::beacon_address(&instance).into();
                (
                    "beacon",
                    serve(&instance, Kind::Beacon, to, Vec::new()).await,
                )
            }
        };
        match served {
            // A pod whose adapter is down has a warning about that already.
            Ok(()) | Err(LinkError::Adapter(AdapterError::Down)) => {}
            Err(cause) => {
                instance.update(|it| it.pod.context.warn(format!("a {what} is lost: {cause}")))
            }
        }
    }
}

async fn serve(
    instance: &Arc<Instance>,
    kind: Kind,
    peer: SocketAddr,
    datagram: Vec<u8>,
) -> Result<(), LinkError> {
    let adapted = instance.shared.adapted(Link::Provisioning);
    let adapted = adapted.ok_or(AdapterError::Down)?;
    let _permit = adapted.datagram_sessions.acquire().await;
    let Some((session_kind, mut start)) = build_session_start(instance, kind, Some(peer)) else {
        return Ok(());
    };
    start.datagram = datagram;
    let (process, channel) = adapted.adapter.open_messages().await?;
    let mut session = Session::new(instance, adapted, session_kind, channel, None);
    let served = Box::pin(session.serve(start));
    let adapter = &adapted.adapter;
    match adapter.within("did not end the session", served).await {
        Ok(result) => result,
        Err(error) => {
            adapter.restart_if_hung(&process, &error);
            Err(error.into())
        }
    }
}
