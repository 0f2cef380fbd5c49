//! Leases on pods, and the queue for them. Each pod knows its own lease, so a command is checked
//! and carried out in one step.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Fleet;
use crate::api::v1::{self, lease_event::Change};
use crate::api::{Reason, duration_to_proto};
use crate::model::Refusal;
use crate::server::runtime::{Instance, Wipe, handover, run_to_completion};
use crate::util::text::short_list;

/// How often a queued caller retries the restores that failed at a lease's end, and looks whether
/// a mission has ended.
const RESTORE_RETRY: Duration = Duration::from_secs(1);

/// The pods that a lease request asks for: a count of any free pods, or pods by number.
#[derive(Clone)]
pub enum WantedPods {
    Count(usize),
    Pods(Vec<u32>),
}

#[derive(Clone)]
pub struct LeaseRequest {
    pub holder: String,
    pub wanted: WantedPods,
    pub ttl: Duration,
    pub wipe: bool,
    pub tag: String,
}

#[derive(Clone)]
pub struct Lease {
    pub id: u32,
    pub token: String,
    pub pods: Arc<[Arc<Instance>]>,
    holder: String,
    ttl: Duration,
    wipe: bool,
    tag: String,
    expiry: Instant,
    /// Wakes the lease's expiry task after a renewal or a release.
    changed: Arc<Notify>,
}

impl Lease {
    /// Describes the lease for the API, and leaves out its token.
    pub fn to_proto(&self) -> v1::Lease {
        let time_left = self.expiry.saturating_duration_since(Instant::now());
        v1::Lease {
            id: self.id,
            token: String::new(),
            holder: self.holder.clone(),
            pod_numbers: self.pods.iter().map(|it| it.number()).collect(),
            ttl: Some(duration_to_proto(self.ttl)),
            expire_time: Some((SystemTime::now() + time_left).into()),
            wipe: self.wipe,
            tag: self.tag.clone(),
        }
    }
}

#[derive(Default)]
pub(super) struct LeaseTable {
    held: BTreeMap<u32, Lease>,
    last_id: u32,
    queue: BTreeMap<u64, LeaseRequest>,
    last_ticket: u64,
}

/// A request's entry in the queue. Dropping it, as when the caller gives up, removes the request.
struct QueueEntry<'a> {
    fleet: &'a Fleet,
    ticket: u64,
}

impl Drop for QueueEntry<'_> {
    fn drop(&mut self) {
        self.fleet.leases.lock().queue.remove(&self.ticket);
        self.fleet.wake_queue();
    }
}

impl Fleet {
    pub(super) fn wake_queue(&self) {
        self.shared.freed.notify_waiters();
    }

    pub async fn acquire(
        self: &Arc<Self>,
        request: LeaseRequest,
        timeout: Duration,
    ) -> Result<Lease, Refusal> {
        let deadline = Instant::now() + timeout;
        let entry = {
            let mut table = self.leases.lock();
            table.last_ticket += 1;
            let ticket = table.last_ticket;
            table.queue.insert(ticket, request.clone());
            QueueEntry {
                fleet: self,
                ticket,
            }
        };
        let mut next_retry = Instant::now();
        loop {
            let freed = self.shared.freed.notified();
            if let Some(lease) = self.try_grant(entry.ticket, &request)? {
                tokio::spawn(
                    self.clone()
                        .release_on_expiry(lease.id, lease.changed.clone()),
                );
                return Ok(lease);
            }
            if Instant::now() >= next_retry {
                join_all(self.all().iter().map(handover::retry_restore)).await;
                next_retry = Instant::now() + RESTORE_RETRY;
            }
            let freed = tokio::time::timeout_at(deadline.min(next_retry), freed).await;
            if freed.is_err() && Instant::now() >= deadline {
                return Err(self.queue_timeout_error(entry.ticket, timeout));
            }
        }
    }

    pub fn lease(&self, token: &str) -> Result<Lease, Refusal> {
        self.with_lease(token, |lease| lease.clone())
    }

    pub fn renew(&self, token: &str, ttl: Option<Duration>, wipe: bool) -> Result<Lease, Refusal> {
        self.with_lease(token, |lease| {
            lease.ttl = ttl.unwrap_or(lease.ttl);
            lease.wipe |= wipe;
            lease.expiry = Instant::now() + lease.ttl;
            lease.changed.notify_one();
            lease.clone()
        })
    }

    /// Returns the leases that are held, and the requests that wait in the queue.
    pub fn leases(&self) -> (Vec<v1::Lease>, Vec<LeaseRequest>) {
        let table = self.leases.lock();
        let waiting = table.queue.values().cloned();
        let held = table.held.values().map(Lease::to_proto);
        (held.collect(), waiting.collect())
    }

    /// Ends a lease and restores its pods. They take no command until they are restored, so the
    /// next holder gets them clean. If a pod cannot be restored, this fails but the lease still
    /// ends. Returns the lease and the restores' warnings.
    pub async fn release(
        self: &Arc<Self>,
        id: u32,
        how: Change,
    ) -> Result<(Lease, Vec<String>), Refusal> {
        let lease = self.leases.lock().held.remove(&id);
        let missing = || Refusal::new(Reason::LeaseNotFound, format!("there is no lease {id}"));
        let lease = lease.ok_or_else(missing)?;
        lease.changed.notify_one();
        for instance in lease.pods.iter() {
            instance.update(|it| it.pod.lease.revoke());
        }
        let fleet = self.clone();
        let releasing = run_to_completion(async move {
            let wipe = if lease.wipe {
                Wipe::ALL
            } else {
                Wipe::default()
            };
            let restores = join_all(
                lease
                    .pods
                    .iter()
                    .map(|it| handover::end_lease(it, wipe, how)),
            )
            .await;
            fleet.wake_queue();
            let warnings = Vec::from_iter(restores.iter().flatten().flatten().cloned());
            let restores = lease.pods.iter().map(|it| it.number()).zip(restores);
            let mut failures = Vec::new();
            for (pod, restored) in restores {
                if let Err(refusal) = restored {
                    failures.push((pod, refusal));
                }
            }
            let Some((pod, first)) = failures.first() else {
                return Ok((lease, warnings));
            };
            let message = format!(
                "the lease has ended, but {} not restored, and will not be leased until that \
                 succeeds; pod {pod}: {first}",
                pods_were(failures.iter().map(|(pod, _)| *pod).collect())
            );
            Err(Refusal::new(first.reason, message))
        });
        releasing.await
    }

    fn with_lease<T>(&self, token: &str, act: impl FnOnce(&mut Lease) -> T) -> Result<T, Refusal> {
        let mut table = self.leases.lock();
        let lease = table.held.values_mut().find(|lease| lease.token == token);
        let gone = "the lease has expired, was released, or is from another server";
        let lease = lease.ok_or_else(|| Refusal::new(Reason::LeaseNotFound, gone))?;
        Ok(act(lease))
    }

    fn try_grant(&self, ticket: u64, request: &LeaseRequest) -> Result<Option<Lease>, Refusal> {
        let (candidates, count) = match &request.wanted {
            WantedPods::Count(count) if *count > self.count() => {
                let total = self.count();
                let message = format!("{count} pods are wanted, and the server has {total}");
                return Err(Refusal::limit(message));
            }
            WantedPods::Count(count) => (self.all(), *count),
            WantedPods::Pods(numbers) => {
                let instances = numbers.iter().map(|number| self.get(*number));
                (instances.collect::<Result<_, _>>()?, numbers.len())
            }
        };
        let mut table = self.leases.lock();
        // A request never gets a pod that an earlier request in the queue could use.
        let mut reserved = HashSet::<u32>::new();
        let mut is_behind_a_count = false;
        for (_, ahead) in table.queue.range(..ticket) {
            match &ahead.wanted {
                WantedPods::Count(_) => is_behind_a_count = true,
                WantedPods::Pods(numbers) => reserved.extend(numbers),
            }
        }
        // A lease ends with a restore, which would end a mission. So a pod in a mission goes only
        // to a request that names it.
        let names_its_pods = matches!(request.wanted, WantedPods::Pods(_));
        if is_behind_a_count && !names_its_pods {
            return Ok(None);
        }
        let is_free = |instance: &Arc<Instance>| {
            let may_take = if handover::is_in_mission(instance) {
                names_its_pods
            } else {
                !is_behind_a_count
            };
            may_take && !reserved.contains(&instance.number()) && handover::is_available(instance)
        };
        let pods: Arc<[_]> = candidates.into_iter().filter(is_free).take(count).collect();
        if pods.len() < count {
            return Ok(None);
        }
        table.last_id += 1;
        let lease = Lease {
            id: table.last_id,
            token: hex::encode(rand::random::<[u8; 16]>()),
            pods,
            holder: request.holder.clone(),
            ttl: request.ttl,
            wipe: request.wipe,
            tag: request.tag.clone(),
            expiry: Instant::now() + request.ttl,
            changed: Arc::default(),
        };
        for instance in lease.pods.iter() {
            handover::begin_lease(instance, lease.id, &lease.holder);
        }
        table.queue.remove(&ticket);
        table.held.insert(lease.id, lease.clone());
        Ok(Some(lease))
    }

    async fn release_on_expiry(self: Arc<Self>, id: u32, changed: Arc<Notify>) {
        let expiry = || self.leases.lock().held.get(&id).map(|lease| lease.expiry);
        while let Some(at) = expiry() {
            if at <= Instant::now() {
                // An error is ignored: the holder may just have released the lease, and a failed
                // restore shows in the pod's warnings.
                let _ = self.release(id, Change::Expired).await;
            }
            let _ = tokio::time::timeout_at(at, changed.notified()).await;
        }
    }

    fn queue_timeout_error(&self, ticket: u64, timeout: Duration) -> Refusal {
        let mut unrestored = self.all();
        unrestored.retain(|it| handover::is_unrestored(it));
        let mut in_mission = self.all();
        in_mission.retain(|it| handover::is_available(it) && handover::is_in_mission(it));
        let table = self.leases.lock();
        let describe = |lease: &Lease| format!("{} has {}", lease.holder, lease.pods.len());
        let mut held = Vec::from_iter(table.held.values().map(describe));
        if held.is_empty() {
            held.push("none is leased".to_owned());
        }
        let mut message = format!(
            "the pods were not free within {}: of {} pods, {}; {} ahead in the queue",
            humantime::format_duration(timeout),
            self.count(),
            short_list(&held),
            table.queue.range(..ticket).count(),
        );
        if !unrestored.is_empty() {
            let pods = pods_were(unrestored.iter().map(|it| it.number()).collect());
            message += &format!("; {pods} not restored after the last lease (see the status)");
        }
        let request = table.queue.get(&ticket);
        let wants_any = request.is_some_and(|it| matches!(it.wanted, WantedPods::Count(_)));
        if wants_any && !in_mission.is_empty() {
            let pods = pods_were(in_mission.iter().map(|it| it.number()).collect());
            message += &format!("; {pods} in a mission, which only a lease that names them ends");
        }
        Refusal::new(Reason::WaitTimeout, message)
    }
}

/// Returns the start of a sentence about the pods: "pod 1 was", or "pods 1, 2 were".
fn pods_were(numbers: Vec<u32>) -> String {
    match numbers[..] {
        [pod] => format!("pod {pod} was"),
        _ => format!("pods {} were", short_list(numbers)),
    }
}
