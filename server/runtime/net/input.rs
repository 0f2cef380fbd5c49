//! Lets a call wait until pods have acted on what has already reached their sockets. Without that,
//! a call could overtake the frame that its caller sent just before.
//!
//! The task of each socket counts what it has taken, and what it has handled. It has handled all
//! that it took whenever it asks for more.

use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fd::BorrowedFd;
use tokio::time::{Instant, timeout_at};

use crate::server::runtime::{Instance, Shared};

/// The sockets of this many pods are locked at once, so that one system call polls them all.
const PODS_PER_POLL: usize = 64;

pub trait Input: Send {
    /// Returns `None` once the socket is closed.
    fn socket(&self) -> Option<BorrowedFd<'_>>;
    fn progress(&mut self) -> &mut ReadProgress;
    /// Returns an upper bound on what waits in the socket, in the units of its `ReadProgress`.
    fn queued(&self) -> u64;
}

pub type SharedInput = Arc<Mutex<dyn Input>>;

/// Why a socket's task has stopped reading.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    /// The link fault with this id holds the bytes, which count as not having reached the pod.
    Fault(u32),
    /// The task cannot go on, for the reason given, so the waiting input is reported as unread.
    Blocked(&'static str),
}

/// How far a task has read its socket. It counts bytes for a connection, and connections or
/// datagrams for a port.
#[derive(Default)]
pub struct ReadProgress {
    taken: u64,
    handled: u64,
    pause: Option<Pause>,
    /// If this is set, API calls do not wait for this socket's input.
    exempt: bool,
    waiters: Vec<Waker>,
}

impl ReadProgress {
    pub fn mark_handled(&mut self) {
        self.handled = self.taken;
        self.set_pause(None);
    }

    /// Adds `count` bytes, connections or datagrams to the total read. A read that hit the end of
    /// the stream, or an error, adds 1.
    pub fn record_read(&mut self, count: usize) {
        self.taken += count.max(1) as u64;
    }

    pub fn set_pause(&mut self, pause: Option<Pause>) {
        self.pause = pause;
        self.wake();
    }

    /// Ends a pause whose fault was removed, so that a call waits for the task even before the task
    /// has woken.
    pub fn resume_unless(&mut self, has_fault: impl Fn(u32) -> bool) {
        self.pause
            .take_if(|pause| matches!(pause, Pause::Fault(id) if !has_fault(*id)));
    }

    pub fn set_exempt(&mut self, exempt: bool) {
        self.exempt = exempt;
        self.wake();
    }

    fn wake(&mut self) {
        while let Some(waiter) = self.waiters.pop() {
            waiter.wake();
        }
    }
}

/// Why something that reached a pod has not been acted on.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum UnreadCause {
    #[error("input waits unread, because {0}")]
    Blocked(&'static str),
    #[error("the pod was still working through its input after {}", humantime::format_duration(*.0))]
    Busy(Duration),
    #[error("the adapter had not confirmed the console's bytes after {}", humantime::format_duration(*.0))]
    Adapter(Duration),
}

/// A socket with input that is unread, or read and not yet handled.
struct Backlog<'a> {
    /// The socket's pod, or `None` for a socket that pods share.
    instance: Option<&'a Arc<Instance>>,
    input: SharedInput,
    is_port: bool,
    /// Once the task has handled this much, it is past all the input that was waiting at first.
    target: u64,
}

impl Shared {
    /// Waits for the pods to act on their input. Returns those, by number, that could not catch up
    /// within `limit`.
    pub async fn drain_input(
        &self,
        instances: &[Arc<Instance>],
        limit: Duration,
    ) -> HashMap<u32, UnreadCause> {
        let deadline = Instant::now() + limit;
        let mut unread = HashMap::new();
        let mut to_check = Vec::from_iter(instances);
        let mut shared = self.broadcasts.inputs();
        // The second round is for the connections that the first one had accepted.
        for _ in 0..2 {
            let batches = to_check.chunks(PODS_PER_POLL);
            let backlogs =
                batches.flat_map(|batch| find_backlogs(batch, std::mem::take(&mut shared)));
            let backlogs: Vec<Backlog> = backlogs.collect();
            to_check.clear();
            for each in backlogs {
                let caught_up =
                    poll_fn(|cx| poll_caught_up(&mut *each.input.lock(), each.target, cx));
                let result = timeout_at(deadline, caught_up).await;
                let Some(instance) = each.instance else {
                    continue;
                };
                if let Err(cause) = result.unwrap_or(Err(UnreadCause::Busy(limit))) {
                    unread.insert(instance.number(), cause);
                } else if each.is_port {
                    to_check.push(instance);
                }
            }
            to_check.sort_by_key(|it| it.number());
            to_check.dedup_by_key(|it| it.number());
        }
        if self.adapter.is_some() {
            // Bytes that went to the adapter count as handled only once it answers a sync. All
            // syncs are requested at once, and get at least half of the limit even if another pod
            // has used up the time.
            let deadline = deadline.max(Instant::now() + limit / 2);
            for (pod, synced) in Vec::from_iter(instances.iter().flat_map(request_syncs)) {
                if timeout_at(deadline, synced).await.is_err() {
                    unread.insert(pod, UnreadCause::Adapter(limit));
                }
            }
        }
        unread
    }
}

fn request_syncs(instance: &Arc<Instance>) -> Vec<(u32, impl Future<Output = ()> + use<>)> {
    instance.read(|_, state| {
        let relays = state.connections.iter().filter_map(|it| it.relay.as_ref());
        Vec::from_iter(relays.map(|relay| (instance.number(), relay.sync())))
    })
}

fn find_backlogs<'a>(
    instances: &[&'a Arc<Instance>],
    shared: Vec<SharedInput>,
) -> Vec<Backlog<'a>> {
    // Each socket's progress is noted now, because a port that accepts anything afterwards may
    // bring a connection that is not yet listed.
    let entry = |instance, is_port, input: SharedInput| {
        let target = input.lock().progress().handled;
        Backlog {
            instance,
            input,
            is_port,
            target,
        }
    };
    let mut candidates = Vec::with_capacity(4 * instances.len() + shared.len());
    candidates.extend(shared.into_iter().map(|input| entry(None, true, input)));
    for &instance in instances {
        instance.read(|_, state| {
            let connections = state.connections.iter().map(|each| each.input());
            let ports = state.ports.inputs();
            candidates.extend(ports.map(|it| entry(Some(instance), true, it)));
            candidates.extend(connections.map(|it| entry(Some(instance), false, it)));
        });
    }
    // Two calls at once must take the locks in the same order.
    candidates.sort_unstable_by_key(|each| Arc::as_ptr(&each.input).cast::<()>());
    let targets: Vec<Option<u64>> = {
        let mut locked: Vec<_> = candidates.iter().map(|each| each.input.lock()).collect();
        let sockets = locked.iter().filter_map(|input| input.socket());
        let mut events = poll_now(sockets, PollFlags::IN).into_iter();
        let targets = locked.iter_mut().zip(&candidates).map(|(input, each)| {
            let is_readable = input.socket().is_some() && events.next().is_some_and(is_readable);
            let taken = input.progress().taken;
            (is_readable || each.target < taken).then(|| taken + input.queued() + 1)
        });
        targets.collect()
    };
    let backlogs = candidates.into_iter().zip(targets);
    let backlogs =
        backlogs.filter_map(|(each, target)| target.map(|target| Backlog { target, ..each }));
    backlogs.collect()
}

fn poll_caught_up(
    input: &mut dyn Input,
    target: u64,
    cx: &Context,
) -> Poll<Result<(), UnreadCause>> {
    let has_more = poll_now(input.socket(), PollFlags::IN)
        .into_iter()
        .any(is_readable);
    let is_empty = input.queued() == 0;
    let progress = input.progress();
    let is_idle = progress.handled == progress.taken && !has_more;
    match progress.pause {
        _ if progress.exempt || is_idle || progress.handled >= target => Poll::Ready(Ok(())),
        Some(Pause::Blocked(cause)) if !is_empty => Poll::Ready(Err(UnreadCause::Blocked(cause))),
        Some(_) => Poll::Ready(Ok(())),
        None => {
            if !progress.waiters.iter().any(|it| it.will_wake(cx.waker())) {
                progress.waiters.push(cx.waker().clone());
            }
            Poll::Pending
        }
    }
}

fn is_readable(events: PollFlags) -> bool {
    events.intersects(PollFlags::IN | PollFlags::HUP)
}

/// Polls the sockets without waiting. It asks the system, since tokio learns their state later.
pub fn poll_now<'a>(
    sockets: impl IntoIterator<Item = BorrowedFd<'a>>,
    wanted: PollFlags,
) -> Vec<PollFlags> {
    let entry = |socket| PollFd::from_borrowed_fd(socket, wanted);
    let mut sockets: Vec<PollFd> = sockets.into_iter().map(entry).collect();
    let result = rustix::io::retry_on_intr(|| poll(&mut sockets, Some(&Timespec::default())));
    // If the poll failed, every socket counts as ready, so the caller waits for it or tries it.
    let events = |socket: &PollFd| result.map_or(wanted, |_| socket.revents());
    sockets.iter().map(events).collect()
}
