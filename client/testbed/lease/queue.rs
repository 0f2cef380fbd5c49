//! Waiting in the queues of one or more servers, and leaving no lease behind in any.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use tokio::time::{sleep, timeout};

use super::acquisition::{
    Acquisition, GIVE_BACK_WITHIN, PROVISIONAL_TTL, RETRY_DELAY, ServerRequest,
};
use super::calls;
use super::error::{Error, Warning};
use super::held::Part;
use crate::api::client::Client;
use crate::api::v1::release_lease_request::Lease as LeaseKey;

/// The interval at which a job checks whether its cancelled call has left a server's queue.
const QUEUE_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Returns the first of these shares that its server grants, or why each server did not.
pub async fn wait(job: &Acquisition<'_>, shares: &[ServerRequest]) -> Result<Part, Vec<Error>> {
    let request = job.request;
    loop {
        let mut part = first_grant(job, shares).await?;
        let others = shares
            .iter()
            .filter(|it| it.server.name != part.server.name);
        let withdrawals = join_all(others.map(|share| withdraw(job, &share.server)));
        // A lease that cannot be released expires by itself.
        let _ = timeout(GIVE_BACK_WITHIN, withdrawals).await;
        let renewal = calls::renew(&part.server, &part.lease.token, request.ttl, request.wipe);
        let error = match renewal.await {
            Ok(renewed) => {
                part.lease = renewed.lease.unwrap_or_default();
                return Ok(part);
            }
            Err(error) => job.at_server(&part.server, error),
        };
        // A refusal means that the provisional lease has ended, and the job can queue for another.
        let may_retry = error.is_transient() || error.reason().is_some();
        if !may_retry || job.time_left().is_zero() {
            return Err(vec![error]);
        }
        (job.warn)(Warning::Retrying(error));
    }
}

/// Queues at all the servers at once. The first grant cancels the other calls.
async fn first_grant(job: &Acquisition<'_>, shares: &[ServerRequest]) -> Result<Part, Vec<Error>> {
    // There is no wipe while several servers are asked, so that a spare lease loses no data.
    let wipe = job.request.wipe && shares.len() == 1;
    let calls = shares.iter().map(|share| queue_at(job, share, wipe));
    let mut pending = FuturesUnordered::from_iter(calls);
    let mut errors = Vec::new();
    while let Some(answer) = pending.next().await {
        match answer {
            Ok(part) => return Ok(part),
            Err(error) => errors.push(error),
        }
    }
    Err(errors)
}

/// Waits in one server's queue, and joins it again after a restart or a lost connection.
async fn queue_at(job: &Acquisition<'_>, share: &ServerRequest, wipe: bool) -> Result<Part, Error> {
    let mut has_warned = false;
    loop {
        let taking = job.take_share(share, PROVISIONAL_TTL, job.time_left(), wipe);
        let error = match job.before_deadline(&share.server, taking).await {
            Ok(part) => return Ok(part),
            Err(error) => job.at_server(&share.server, error),
        };
        if !error.is_transient() || job.time_left().is_zero() {
            return Err(error);
        }
        if !has_warned {
            has_warned = true;
            (job.warn)(Warning::Retrying(error));
        }
        sleep(RETRY_DELAY.min(job.time_left())).await;
    }
}

/// Ends the lease that `server` may have granted just as the call was cancelled. Its token was lost
/// with the call, so it is found by the request id.
async fn withdraw(job: &Acquisition<'_>, server: &Client) -> Result<(), Error> {
    loop {
        let list = server.list_leases().await?;
        let spare = list.leases.iter().find(|it| it.tag == job.tag);
        if let Some(spare) = spare {
            return calls::release(server, LeaseKey::ForceId(spare.id), job.warn).await;
        }
        if !list.waiting_tags.contains(&job.tag) {
            return Ok(());
        }
        sleep(QUEUE_POLL_INTERVAL).await;
    }
}
