//! Keeping a lease alive, and noticing at once when it is lost.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{Part, renew};
use crate::api::client::{Update, Watcher};
use crate::api::reason::Reason;
use crate::api::v1::{self, watch_request::Start, watch_response::Content};
use crate::client::cli::{Exit, Failure, Outcome, Server};

const MAX_INTERVAL: Duration = Duration::from_secs(2);
/// Short, because a restarted server may lease these pods to another job at once.
const RETRY_DELAY: Duration = Duration::from_millis(20);

/// Returns once a part is lost, with its place and the cause.
pub async fn keep_alive(parts: &[Part<'_>], ttl: Duration) -> (usize, Failure) {
    let renewals = parts
        .iter()
        .enumerate()
        .map(async |(place, (server, lease))| {
            let cause = keep_part_alive(server, lease, ttl).await;
            (
                place,
                if parts.len() > 1 {
                    server.prefix(cause)
                } else {
                    cause
                },
            )
        });
    match FuturesUnordered::from_iter(renewals).next().await {
        Some(lost) => lost,
        None => std::future::pending().await,
    }
}

/// Renews the lease until it is refused, its server stops, or it runs out for want of an answer.
async fn keep_part_alive(server: &Server, lease: &v1::Lease, ttl: Duration) -> Failure {
    let interval = (ttl / 4).min(MAX_INTERVAL);
    let mut expiry = Instant::now() + ttl;
    let mut cause = Failure::unreachable(format!("{} did not answer in time", server.address));
    loop {
        let asked = Instant::now();
        let failure = match timeout_at(expiry, renew(server, &lease.token, ttl, false)).await {
            Ok(Ok(renewed)) => {
                expiry = asked + ttl;
                match timeout(interval, lease_event(server, lease, renewed.cursor)).await {
                    Ok(Err(failure)) if failure.exit == Exit::Unreachable => failure,
                    // If the watch is refused, only the renewals can notice a lost lease.
                    Ok(Err(_)) => {
                        sleep(interval).await;
                        continue;
                    }
                    Ok(Ok(())) | Err(_) => continue,
                }
            }
            Ok(Err(failure)) if failure.exit == Exit::Unreachable && asked < expiry => failure,
            Ok(Err(failure)) => return failure,
            Err(_) => return cause,
        };
        // No lease outlives its server.
        if failure.reason == Some(Reason::ServerStopping) {
            return failure;
        }
        cause = failure;
        sleep(RETRY_DELAY).await;
    }
}

/// Returns once the lease of one of the pods has changed since `cursor`.
async fn lease_event(server: &Server, lease: &v1::Lease, cursor: String) -> Outcome {
    let request = v1::WatchRequest {
        pods: Some(v1::PodSelector::of(lease.pod_numbers.clone())),
        kinds: vec![v1::EventKind::Lease.into()],
        start: Some(Start::AfterCursor(cursor)),
        include_pods: false,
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
