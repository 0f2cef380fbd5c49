//! Which servers a lease comes from: any one that is large enough, or else a share of several.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::acquisition::{Acquisition, ServerRequest};
use super::error::{Error, Warning};
use super::held::Lease;
use crate::api::v1;

/// How long the other servers have to answer, once those that did have enough pods.
const LATE_ANSWER_GRACE: Duration = Duration::from_secs(2);
/// How often a job that waits for its share looks for other pods.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);

pub enum Choice {
    /// Any one of these shares is the whole lease.
    OneOf(Vec<ServerRequest>),
    /// The lease needs every share of the split.
    AllOf(Split),
}

pub struct Split {
    /// Each share comes with its server's boot id.
    pub shares: Vec<(ServerRequest, String)>,
    /// The servers whose pods would do as well. There are none if the job names its pods.
    alternatives: Vec<Candidate>,
}

/// A server that has answered, with the most that would be asked of it.
struct Candidate {
    share: ServerRequest,
    boot_id: String,
    pod_count: u32,
}

#[derive(Clone, Copy)]
struct Capacity {
    /// How many of a server's pods this job could have at once.
    free: u32,
    total: u32,
}

pub async fn choose(job: &Acquisition<'_>, shares: &[ServerRequest]) -> Result<Choice, Error> {
    if shares.len() == 1 {
        return Ok(Choice::OneOf(shares.to_vec()));
    }
    let (mut candidates, errors) = ask_servers(job, shares).await;
    // A server that has two addresses answers twice, with the same boot id.
    let mut boot_ids = HashSet::new();
    let duplicate = candidates
        .extract_if(.., |it| !boot_ids.insert(it.boot_id.clone()))
        .last();
    if let Some(count) = job.wanted_count() {
        return choose_by_count(job, count, candidates, errors).await;
    }
    if !errors.is_empty() {
        return Err(Error::Several(errors));
    }
    if let Some(duplicate) = duplicate {
        return Err(job.at_server(&duplicate.share.server, Error::ServerNamedTwice));
    }
    let shares = candidates.into_iter().map(|it| (it.share, it.boot_id));
    Ok(Choice::AllOf(Split {
        shares: shares.collect(),
        alternatives: Vec::new(),
    }))
}

/// Chooses the servers for a lease of `count` pods. `errors` are from the servers that did not
/// answer.
async fn choose_by_count(
    job: &Acquisition<'_>,
    count: u32,
    candidates: Vec<Candidate>,
    mut errors: Vec<Error>,
) -> Result<Choice, Error> {
    let total: u64 = candidates.iter().map(|it| u64::from(it.pod_count)).sum();
    if total < u64::from(count) {
        errors.insert(0, Error::TooFewPods(count));
        return Err(Error::Several(errors));
    }
    for error in errors {
        (job.warn)(Warning::ServerSkipped(error));
    }
    let large_enough = candidates.iter().filter(|it| it.pod_count >= count);
    let large_enough = Vec::from_iter(large_enough.map(|it| it.share.clone()));
    if !large_enough.is_empty() {
        return Ok(Choice::OneOf(large_enough));
    }
    let counts = divide_among_servers(count, &capacities(job, &candidates).await?);
    let mut shares = Vec::new();
    for (candidate, count) in candidates.iter().zip(counts) {
        if count > 0 {
            let share = ServerRequest {
                count,
                ..candidate.share.clone()
            };
            shares.push((share, candidate.boot_id.clone()));
        }
    }
    Ok(Choice::AllOf(Split {
        shares,
        alternatives: candidates,
    }))
}

/// Returns the servers that answer, and the errors of the others.
async fn ask_servers(
    job: &Acquisition<'_>,
    shares: &[ServerRequest],
) -> (Vec<Candidate>, Vec<Error>) {
    let pods_found = Cell::new(0_u32);
    let enough_found = CancellationToken::new();
    let questions = shares.iter().map(async |share| {
        let server = &share.server;
        let question = async { Ok(server.get_server().await?) };
        let grace = async {
            enough_found.cancelled().await;
            sleep(LATE_ANSWER_GRACE).await;
        };
        let about = tokio::select! {
            about = job.before_deadline(server, question) => about?,
            () = grace => return Err(Error::NoAnswerInTime(server.address.clone())),
        };
        pods_found.set(pods_found.get().saturating_add(about.pod_count));
        if job
            .wanted_count()
            .is_some_and(|count| pods_found.get() >= count)
        {
            enough_found.cancel();
        }
        Ok(Candidate {
            share: share.clone(),
            boot_id: about.boot_id,
            pod_count: about.pod_count,
        })
    });
    let mut candidates = Vec::new();
    let mut errors = Vec::new();
    for (share, answer) in shares.iter().zip(join_all(questions).await) {
        match answer {
            Ok(candidate) => candidates.push(candidate),
            Err(error) => errors.push(job.at_server(&share.server, error)),
        }
    }
    (candidates, errors)
}

async fn capacities(
    job: &Acquisition<'_>,
    candidates: &[Candidate],
) -> Result<Vec<Capacity>, Error> {
    let questions = candidates.iter().map(async |candidate| {
        let server = &candidate.share.server;
        let answer = job.before_deadline(server, capacity(job, candidate)).await;
        answer.map_err(|error| job.at_server(server, error))
    });
    try_join_all(questions).await
}

async fn capacity(job: &Acquisition<'_>, candidate: &Candidate) -> Result<Capacity, Error> {
    let server = &candidate.share.server;
    let waiting = server.list_leases().await?.waiting_holders;
    let pods = server.list_pods(&v1::PodSelector::default()).await?.pods;
    let free = pods.iter().filter(|pod| is_free(pod)).count() as u32;
    let is_next_in_queue = waiting.is_empty() || waiting == [job.holder.as_str()];
    Ok(Capacity {
        free: if is_next_in_queue { free } else { 0 },
        total: candidate.pod_count,
    })
}

/// Returns once the free pods of all servers, with those that the job holds, are enough for it.
pub async fn until_enough_are_free(job: &Acquisition<'_>, split: &Split, held: &Lease) {
    let held_pods: usize = held.parts.iter().map(|it| it.lease.pod_numbers.len()).sum();
    while let Some(count) = job.wanted_count()
        && job.time_left() > LOOK_INTERVAL
    {
        sleep(LOOK_INTERVAL).await;
        let capacities = capacities(job, &split.alternatives).await;
        if total_free(&capacities.unwrap_or_default()) + held_pods as u32 >= count {
            return;
        }
    }
    std::future::pending().await
}

/// Whether a server would give this pod to a lease that asks for a number of pods.
fn is_free(pod: &v1::Pod) -> bool {
    let is_in_mission = pod.state().known().is_some_and(|it| it.can_be_stopped());
    pod.lease_holder.is_empty() && !is_in_mission
}

fn total_free(capacities: &[Capacity]) -> u32 {
    capacities.iter().map(|capacity| capacity.free).sum()
}

/// Returns the number of pods to request from each server. If enough are free, those are taken.
/// Otherwise the job waits at as few servers as it can.
fn divide_among_servers(count: u32, capacities: &[Capacity]) -> Vec<u32> {
    let are_enough_free = total_free(capacities) >= count;
    let usable = |index: usize| {
        if are_enough_free {
            capacities[index].free
        } else {
            capacities[index].total
        }
    };
    let mut largest_first = Vec::from_iter(0..capacities.len());
    largest_first.sort_by_key(|&index| Reverse((usable(index), capacities[index].free)));
    let mut counts = vec![0; capacities.len()];
    let mut missing = count;
    for index in largest_first {
        counts[index] = usable(index).min(missing);
        missing -= counts[index];
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn servers_of_four(free: [u32; 3]) -> [Capacity; 3] {
        free.map(|free| Capacity { free, total: 4 })
    }

    #[test]
    fn free_pods_are_taken_if_there_are_enough() {
        assert_eq!(
            divide_among_servers(6, &servers_of_four([1, 3, 2])),
            [1, 3, 2]
        );
    }

    #[test]
    fn a_job_that_must_wait_waits_at_the_fewest_servers() {
        assert_eq!(
            divide_among_servers(6, &servers_of_four([0, 3, 2])),
            [0, 4, 2]
        );
    }
}
