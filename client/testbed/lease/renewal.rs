//! Keeping a lease alive on one server, and noticing at once when it is lost.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::calls::renew;
use super::error::Error;
use crate::api::client::{Client, Update, Watcher};
use crate::api::reason::Reason;
use crate::api::v1::{self, watch_request::Start, watch_response::Content};

const MAX_INTERVAL: Duration = Duration::from_secs(2);
/// The delay is short, because a restarted server may lease these pods to another job at once.
const RETRY_DELAY: Duration = Duration::from_millis(20);

/// Renews the lease until it is refused, its server stops, or it runs out for want of an answer.
pub async fn renew_until_lost(server: &Client, lease: &v1::Lease, ttl: Duration) -> Error {
    let interval = (ttl / 4).min(MAX_INTERVAL);
    let mut expiry = Instant::now() + ttl;
    let mut last_error = Error::RenewalUnanswered(server.address.clone());
    loop {
        let asked_at = Instant::now();
        let Ok(answer) = timeout_at(expiry, renew(server, &lease.token, ttl, false)).await else {
            return last_error;
        };
        let error = match answer {
            Ok(renewed) => {
                expiry = asked_at + ttl;
                match wait_for_next_renewal(server, lease, renewed.cursor, interval).await {
                    Ok(()) => continue,
                    Err(error) => error,
                }
            }
            Err(error) if error.is_transient() && asked_at < expiry => error,
            Err(error) => return error,
        };
        // No lease outlives its server.
        if error.reason() == Some(Reason::ServerStopping) {
            return error;
        }
        last_error = error;
        sleep(RETRY_DELAY).await;
    }
}

/// Returns after `interval`, or sooner if the lease changes. Fails if the server is out of reach.
async fn wait_for_next_renewal(
    server: &Client,
    lease: &v1::Lease,
    cursor: String,
    interval: Duration,
) -> Result<(), Error> {
    let Ok(Err(error)) = timeout(interval, lease_event(server, lease, cursor)).await else {
        return Ok(());
    };
    if error.is_transient() {
        return Err(error);
    }
    // The watch was refused, so only the renewals can notice a lost lease.
    sleep(interval).await;
    Ok(())
}

/// Returns once the lease of one of the pods has changed since `cursor`.
async fn lease_event(server: &Client, lease: &v1::Lease, cursor: String) -> Result<(), Error> {
    let request = v1::WatchRequest {
        pods: Some(v1::PodSelector::of(lease.pod_numbers.clone())),
        kinds: vec![v1::EventKind::Lease.into()],
        start: Some(Start::AfterCursor(cursor)),
        ..Default::default()
    };
    let mut watcher = Watcher::new(server, request, false);
    loop {
        if let Update::Events(response) = watcher.next().await?
            && matches!(response.content, Some(Content::Batch(_)))
        {
            return Ok(());
        }
    }
}
