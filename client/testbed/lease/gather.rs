//! Takes a lease across several servers without a coordinator. It gets all the parts or none.
//!
//! Every job takes its servers in the order of their boot ids, and holds each part while it queues
//! for the next. So no two jobs wait for each other, and each server's queue keeps a large job from
//! being starved.

use futures_util::future::join_all;
use tokio::time::timeout;

use super::acquisition::{Acquisition, GIVE_BACK_WITHIN, PROVISIONAL_TTL};
use super::calls;
use super::choice::{Split, until_enough_are_free};
use super::error::Error;
use super::held::{Lease, Part};

enum Progress {
    Complete,
    OtherPodsAreFree,
}

/// Returns `None` if the job should choose again, since other pods have become free.
pub async fn gather(job: &Acquisition<'_>, mut split: Split) -> Result<Option<Lease>, Error> {
    split.shares.sort_by_key(|(_, boot_id)| boot_id.clone());
    let mut held = Lease { parts: Vec::new() };
    let progress = take_all(job, &split, &mut held).await;
    if let Ok(Progress::Complete) = progress {
        return Ok(Some(held));
    }
    let releases = held.parts.iter().map(|part| part.release(job.warn));
    // A part that cannot be released expires by itself.
    let _ = timeout(GIVE_BACK_WITHIN, join_all(releases)).await;
    progress.map(|_| None)
}

async fn take_all(
    job: &Acquisition<'_>,
    split: &Split,
    held: &mut Lease,
) -> Result<Progress, Error> {
    // The time to live is short, so that a job which is killed as it waits holds nothing for long.
    let ttl = job.request.ttl.min(PROVISIONAL_TTL);
    for (share, boot_id) in &split.shares {
        let server = &share.server;
        let taking = async {
            if server.get_server().await?.boot_id != *boot_id {
                return Err(Error::ServerRestarted);
            }
            // No server wipes its pods until the job holds every share, so pods that are given back
            // early lose no data.
            let wipe = false;
            job.take_share(share, ttl, job.time_left(), wipe).await
        };
        let taken = tokio::select! {
            taken = job.before_deadline(server, taking) => taken,
            lost = held.keep_alive(ttl) => return Err(Error::PartLost(Box::new(lost.cause))),
            () = until_enough_are_free(job, split, held) => return Ok(Progress::OtherPodsAreFree),
        };
        let part = taken.map_err(|error| job.at_server(server, error))?;
        held.parts.push(part);
    }
    let confirmations = held.parts.iter_mut().map(|part| confirm(job, part));
    for confirmed in join_all(confirmations).await {
        confirmed?;
    }
    Ok(Progress::Complete)
}

/// Gives a provisional part the time to live and the wipe that the job asked for.
async fn confirm(job: &Acquisition<'_>, part: &mut Part) -> Result<(), Error> {
    let request = job.request;
    let renewal = calls::renew(&part.server, &part.lease.token, request.ttl, request.wipe);
    let error = match job.before_deadline(&part.server, renewal).await {
        Ok(renewed) => {
            part.lease = renewed.lease.unwrap_or_default();
            return Ok(());
        }
        Err(error) => job.at_server(&part.server, error),
    };
    if error.reason().is_some() {
        return Err(Error::PartLost(Box::new(error)));
    }
    Err(error)
}
