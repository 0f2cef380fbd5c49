//! A lease across servers, with no coordinator: all its parts, or none.
//!
//! Every job takes its servers in the order of their boot ids, and holds each part while it queues
//! for the next. So no two jobs wait for each other, and each server's queue keeps a large job from
//! being starved.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, timeout};

use super::acquire::{Granted, LeaseFlags};
use super::choice::Split;
use super::queue::{LEAVE_WITHIN, PROVISIONAL_TTL, time_left};
use super::{LeaseKey, end, keep_alive, leases_of, renew};
use crate::client::cli::{Failure, Outcome};

/// `None` if the job should choose again, since other pods have become free.
pub async fn gather<'a>(
    flags: &LeaseFlags,
    mut split: Split<'a>,
    ttl: Duration,
    deadline: Instant,
) -> Outcome<Option<Vec<Granted<'a>>>> {
    split
        .shares
        .sort_by(|(_, left), (_, right)| left.cmp(right));
    let mut held = Vec::new();
    let taken = take_all(flags, &split, &mut held, ttl, deadline).await;
    if let Ok(true) = taken {
        return Ok(Some(held));
    }
    let parts = leases_of(&held).into_iter();
    let ends = parts.map(|(server, lease)| end(server, LeaseKey::Token(lease.token)));
    // A part that cannot be released expires by itself.
    let _ = timeout(LEAVE_WITHIN, join_all(ends)).await;
    taken.map(|_| None)
}

async fn take_all<'a>(
    flags: &LeaseFlags,
    split: &Split<'a>,
    held: &mut Vec<Granted<'a>>,
    ttl: Duration,
    deadline: Instant,
) -> Outcome<bool> {
    // Short, so that a job which is killed as it waits holds nothing for long.
    let provisional = ttl.min(PROVISIONAL_TTL);
    for (share, boot_id) in &split.shares {
        let server = share.target.server;
        let next = async {
            if server.get_server().await?.boot_id != *boot_id {
                return Err(Failure::unreachable("it has restarted"));
            }
            flags.request(share, provisional, time_left(deadline)).await
        };
        let parts = leases_of(held);
        let granted = tokio::select! {
            granted = flags.in_time(server, deadline, next) => granted.map_err(|failure| server.prefix(failure))?,
            (_, lost) = keep_alive(&parts, provisional) => return Err(part_lost(lost)),
            () = flags.until_enough_are_free(split, &parts, deadline) => return Ok(false),
        };
        held.push((server, granted));
    }
    let renewals = held.iter_mut().map(async |(server, granted)| {
        let lease = granted.lease.get_or_insert_default();
        let renewed = flags
            .in_time(
                server,
                deadline,
                renew(server, &lease.token, ttl, flags.wipe),
            )
            .await;
        let renewed = renewed.map_err(|failure| match failure.reason {
            None => server.prefix(failure),
            Some(_) => part_lost(server.prefix(failure)),
        })?;
        *lease = renewed.lease.unwrap_or_default();
        Ok(())
    });
    join_all(renewals).await.into_iter().collect::<Outcome>()?;
    Ok(true)
}

/// As for a lost server, the job then starts again.
fn part_lost(cause: Failure) -> Failure {
    Failure::unreachable(cause.about("a part of the lease was lost"))
}
