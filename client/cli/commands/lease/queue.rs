//! Waiting in the queues of one or more servers, and leaving no lease behind in any.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout};

use super::acquire::{Granted, LeaseFlags, Share};
use super::{LeaseKey, end, renew};
use crate::api::{duration_to_proto, v1};
use crate::client::cli::selection::{Target, first_answer};
use crate::client::cli::{Exit, Failure, Outcome, Server, output};

/// A lease from a queue lasts about this long until it is renewed, in case its token never arrives.
pub const PROVISIONAL_TTL: Duration = Duration::from_secs(5);
/// The limit on leaving the other queues, well within the provisional lease.
pub const LEAVE_WITHIN: Duration = Duration::from_secs(2);
pub const RETRY_DELAY: Duration = Duration::from_millis(500);
/// A cancelled call soon leaves the queue. A holder that is still there is another job of that name.
const MAX_QUEUE_POLLS: usize = 10;
const QUEUE_POLL_INTERVAL: Duration = Duration::from_millis(10);

struct QueuedRequest<'a> {
    flags: &'a LeaseFlags,
    deadline: Instant,
    /// Random in its nanoseconds, which tells this job's lease from others of the same holder.
    provisional_ttl: Duration,
    /// Not if a lease may turn out to be spare.
    wipe: bool,
}

/// The first lease that one of `targets` grants, or why each did not.
pub async fn wait<'a>(
    flags: &LeaseFlags,
    targets: &[Target<'a>],
    ttl: Duration,
    deadline: Instant,
) -> Result<Granted<'a>, Vec<Failure>> {
    let jitter = Duration::from_nanos(rand::random_range(1..1_000_000_000));
    let request = QueuedRequest {
        flags,
        deadline,
        provisional_ttl: PROVISIONAL_TTL + jitter,
        wipe: flags.wipe && targets.len() == 1,
    };
    loop {
        let mut replies =
            first_answer(targets, async |target| request.queue_at(target).await).await;
        let Some((server, mut granted)) = replies.answers.pop() else {
            return Err(replies.failures);
        };
        let others = targets.iter().filter(|target| target.server != server);
        let leaving = join_all(others.map(|target| request.withdraw(target.server)));
        // A lease that cannot be released expires by itself.
        let _ = timeout(LEAVE_WITHIN, leaving).await;
        let lease = granted.lease.get_or_insert_default();
        match renew(server, &lease.token, ttl, flags.wipe).await {
            Ok(renewed) => {
                *lease = renewed.lease.unwrap_or_default();
                return Ok((server, granted));
            }
            Err(failure)
                if time_left(deadline).is_zero()
                    || failure.reason.is_none() && failure.exit == Exit::Failed =>
            {
                return Err(vec![server.prefix(failure)]);
            }
            Err(failure) => output::warning(format!("{} (retrying)", server.prefix(failure))),
        }
    }
}

/// In whole milliseconds, since a refusal quotes it.
pub fn time_left(deadline: Instant) -> Duration {
    let left = deadline.saturating_duration_since(Instant::now());
    Duration::from_millis(left.as_nanos().div_ceil(1_000_000) as u64)
}

impl QueuedRequest<'_> {
    /// Joins the queue again after a restart or a cut.
    async fn queue_at(&self, target: &Target<'_>) -> Outcome<v1::AcquireLeaseResponse> {
        let (target, count) = (target.clone(), self.flags.count);
        let (share, mut has_warned) = (
            Share {
                target,
                count,
                wipe: self.wipe,
            },
            false,
        );
        loop {
            let asked =
                (self.flags).request(&share, self.provisional_ttl, time_left(self.deadline));
            match self
                .flags
                .in_time(share.target.server, self.deadline, asked)
                .await
            {
                Err(failure)
                    if failure.exit == Exit::Unreachable && !time_left(self.deadline).is_zero() =>
                {
                    if !std::mem::replace(&mut has_warned, true) {
                        output::warning(format!(
                            "{} (retrying)",
                            share.target.server.prefix(failure)
                        ));
                    }
                    sleep(RETRY_DELAY.min(time_left(self.deadline))).await;
                }
                outcome => return outcome,
            }
        }
    }

    /// Ends the lease that `server` may have granted just as the call was cancelled. Its token was
    /// lost with the call, so it is found in the list.
    async fn withdraw(&self, server: &Server) -> Outcome {
        let holder = self.flags.holder();
        let ttl = Some(duration_to_proto(self.provisional_ttl));
        for _ in 0..MAX_QUEUE_POLLS {
            let list = server.list_leases().await?;
            let mut leases = list.leases.iter();
            if let Some(own) = leases.find(|lease| lease.holder == holder && lease.ttl == ttl) {
                return end(server, LeaseKey::ForceId(own.id)).await.map(drop);
            }
            if !list.waiting_holders.contains(&holder) {
                break;
            }
            sleep(QUEUE_POLL_INTERVAL).await;
        }
        Ok(())
    }
}
