//! A pod's beacons and datagrams, which go to the adapter one at a time and each as a session.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::provisioning::start;
use super::session::Session;
use crate::api::adapter::v1::start::Kind;
use crate::api::v1::Link;
use crate::server::adapter::AdapterError;
use crate::server::runtime::links::{LinkError, datagrams};
use crate::server::runtime::{Instance, Update};

/// A console may answer every pod at once, and each pod gets each broadcast.
const QUEUED: usize = 256;

/// The queue lasts while the pod's UDP port is open, so no session outlives a power-off or a restore.
pub struct Queue {
    jobs: mpsc::Sender<Job>,
    has_beacon: Arc<AtomicBool>,
    _task: AbortOnDropHandle<()>,
}

enum Job {
    Beacon,
    Datagram(Vec<u8>, SocketAddr),
    /// The marker is dropped when its turn comes, which wakes `flush`.
    Marker(#[expect(dead_code, reason = "dropping it is the signal")] oneshot::Sender<()>),
}

/// Returns the pod's queue, or `None` if the port is closed.
fn queue<'a>(update: &'a mut Update) -> Option<&'a Queue> {
    update.state.ports.datagram_socket()?;
    Some(update.state.datagram_queue.get_or_insert_with(|| {
        let (jobs, received) = mpsc::channel(QUEUED);
        let has_beacon = Arc::default();
        let task = tokio::spawn(work(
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

/// Beacons that are due while one waits for its turn join that one.
pub fn send_beacon(update: &mut Update) {
    if let Some(queue) = queue(update).filter(|it| !it.has_beacon.load(Ordering::Acquire)) {
        let reserved = queue.jobs.try_reserve();
        if let Ok(permit) = reserved {
            queue.has_beacon.store(true, Ordering::Release);
            permit.send(Job::Beacon);
        }
    }
}

pub fn receive(update: &mut Update, datagram: &[u8], sender: SocketAddr) {
    let job = Job::Datagram(datagram.to_vec(), sender);
    if queue(update).is_some_and(|queue| queue.jobs.try_send(job).is_err()) {
        let warning = format!("a datagram is lost: {QUEUED} wait for the adapter already");
        update.pod.context.warn(warning);
    }
}

/// Returns once the adapter has had what is queued now.
pub(super) async fn flush(instance: &Arc<Instance>) {
    let (marker, passed) = oneshot::channel();
    instance.update(|it| queue(it).map(|queue| queue.jobs.try_send(Job::Marker(marker)).ok()));
    let _ = passed.await;
}

async fn work(instance: Arc<Instance>, mut jobs: mpsc::Receiver<Job>, has_beacon: Arc<AtomicBool>) {
    while let Some(job) = jobs.recv().await {
        let (what, served) = match job {
            Job::Marker(_) => continue,
            Job::Datagram(bytes, from) => (
                "datagram",
                serve(&instance, Kind::Datagram, from, bytes).await,
            ),
            Job::Beacon => {
                has_beacon.store(false, Ordering::Release);
                let to = datagrams::beacon_address(&instance).into();
                (
                    "beacon",
                    serve(&instance, Kind::Beacon, to, Vec::new()).await,
                )
            }
        };
        match served {
            // The pod's warning says that already.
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
    let _turn = adapted.datagram_sessions.acquire().await;
    let Some((subject, mut start)) = start(instance, kind, Some(peer)) else {
        return Ok(());
    };
    start.datagram = datagram;
    let (process, channel) = adapted.adapter.open_messages().await?;
    let mut session = Session::new(instance, adapted, subject, channel, None);
    let served = Box::pin(session.serve(start));
    let adapter = &adapted.adapter;
    let ended = adapter.within("did not end the session", served).await;
    ended.inspect_err(|error| adapter.restart_if_hung(&process, error))?
}
