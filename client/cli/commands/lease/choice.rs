//! Which servers a lease comes from: any one that is large enough, or else a share of several.

use std::cell::Cell;
use std::collections::HashSet;
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::Part;
use super::acquire::{LeaseFlags, Share};
use crate::api::v1;
use crate::client::cli::selection::{Replies, Target, ask};
use crate::client::cli::{Failure, Outcome, Server, output};
use crate::util::format;

/// How long the other servers have to answer, once those that did have enough pods.
const GRACE: Duration = Duration::from_secs(2);
/// How often a job that waits for its share looks for other pods.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);

pub enum Choice<'a> {
    OneOf(Vec<Share<'a>>),
    AllOf(Split<'a>),
}

pub struct Split<'a> {
    /// Each with its server's boot id.
    pub shares: Vec<(Share<'a>, String)>,
    /// The servers whose pods would do as well, and how many they have.
    candidates: Vec<(&'a Server, u32)>,
}

impl LeaseFlags {
    /// `targets` are the servers of the pods that were named, or else all.
    pub(super) async fn choose<'a>(
        &self,
        targets: &[Target<'a>],
        deadline: Instant,
    ) -> Outcome<Choice<'a>> {
        let share = |server, count, wipe| {
            let target = targets.iter().find(|it| it.server == server);
            let target = target.expect("only targets are asked").clone();
            Share {
                target,
                count,
                wipe,
            }
        };
        if let [only] = targets {
            return Ok(Choice::OneOf(vec![share(
                only.server,
                self.count,
                self.wipe,
            )]));
        }
        let Replies {
            mut answers,
            failures,
        } = self.ask_sizes(targets, deadline).await;
        let mut boots = HashSet::new();
        let twin = answers.extract_if(.., |(_, it)| !boots.insert(it.boot_id.clone()));
        let twin = twin.last();
        if !self.pod.is_empty() {
            Failure::gather(failures)?;
            if let Some((server, _)) = twin {
                return Err(server.prefix(Failure::usage(
                    "--pod also names this server by another address",
                )));
            }
            let shares = answers
                .into_iter()
                .map(|(server, it)| (share(server, 0, false), it.boot_id));
            let (shares, candidates) = (shares.collect(), Vec::new());
            return Ok(Choice::AllOf(Split { shares, candidates }));
        }
        let candidates = Vec::from_iter(answers.iter().map(|(server, it)| (*server, it.pod_count)));
        if candidates.iter().map(|it| u64::from(it.1)).sum::<u64>() < self.count.into() {
            let pods = format::count(self.count as usize, "pod");
            let too_few = format!("the servers that answer do not have {pods} together");
            return Err(failures
                .into_iter()
                .fold(Failure::failed(too_few), Failure::and));
        }
        (failures.iter()).for_each(|failure| output::warning(&failure.message));
        let large = candidates.iter().filter(|(_, size)| *size >= self.count);
        let large = Vec::from_iter(large.map(|(server, _)| share(server, self.count, self.wipe)));
        if !large.is_empty() {
            return Ok(Choice::OneOf(large));
        }
        let rooms = self.rooms(&candidates, deadline).await?;
        let shares = answers.into_iter().zip(divide(self.count, &rooms));
        let shares = shares.filter(|(_, count)| *count > 0);
        let shares = shares.map(|((server, it), count)| (share(server, count, false), it.boot_id));
        let shares = shares.collect();
        Ok(Choice::AllOf(Split { shares, candidates }))
    }

    async fn ask_sizes<'a>(
        &self,
        targets: &[Target<'a>],
        deadline: Instant,
    ) -> Replies<'a, v1::GetServerResponse> {
        let (found, enough) = (Cell::new(0_u32), CancellationToken::new());
        let sizes = ask(targets, async |Target { server, .. }| {
            let about = async { Ok(server.get_server().await?) };
            let grace = async {
                enough.cancelled().await;
                sleep(GRACE).await;
            };
            let about = tokio::select! {
                about = self.in_time(server, deadline, about) => about?,
                () = grace => return Err(Failure::unreachable(format!("no answer from {} in time", server.address))),
            };
            found.set(found.get().saturating_add(about.pod_count));
            if self.pod.is_empty() && found.get() >= self.count {
                enough.cancel();
            }
            Ok(about)
        });
        sizes.await
    }

    /// Each server's pods that this job could have at once, and all its pods.
    async fn rooms(
        &self,
        servers: &[(&Server, u32)],
        deadline: Instant,
    ) -> Outcome<Vec<(u32, u32)>> {
        let rooms = servers.iter().map(async |(server, size)| {
            let list = self.in_time(server, deadline, async { Ok(server.list_leases().await?) });
            let list = list.await.map_err(|failure| server.prefix(failure))?;
            let pods = async { Ok(server.list_pods(&Default::default()).await?) };
            let pods = self.in_time(server, deadline, pods).await;
            let pods = pods.map_err(|failure| server.prefix(failure))?.pods;
            let free = pods.iter().filter(|pod| is_free(pod)).count() as u32;
            let is_next =
                list.waiting_holders.is_empty() || list.waiting_holders == [self.holder()];
            Ok((if is_next { free } else { 0 }, *size))
        });
        try_join_all(rooms).await
    }

    /// With the parts that the job holds.
    pub(super) async fn until_enough_are_free(
        &self,
        split: &Split<'_>,
        held: &[Part<'_>],
        deadline: Instant,
    ) {
        let held: usize = held.iter().map(|(_, it)| it.pod_numbers.len()).sum();
        while !split.candidates.is_empty() && Instant::now() + LOOK_INTERVAL < deadline {
            sleep(LOOK_INTERVAL).await;
            let rooms = self
                .rooms(&split.candidates, deadline)
                .await
                .unwrap_or_default();
            if rooms.iter().map(|(free, _)| free).sum::<u32>() + held as u32 >= self.count {
                return;
            }
        }
        std::future::pending().await
    }
}

/// Whether a server would give this pod to a lease that asks for a number of pods.
fn is_free(pod: &v1::Pod) -> bool {
    let is_in_mission = pod.state().known().is_some_and(|it| it.can_be_stopped());
    pod.lease_holder.is_empty() && !is_in_mission
}

/// `rooms` has each server's free pods, and all its pods. If enough are free, those are taken.
/// Otherwise the job waits at as few servers as it can.
fn divide(mut count: u32, rooms: &[(u32, u32)]) -> Vec<u32> {
    let are_enough_free = rooms.iter().map(|(free, _)| free).sum::<u32>() >= count;
    let room = |index: usize| match are_enough_free {
        true => rooms[index].0,
        false => rooms[index].1,
    };
    let mut order = Vec::from_iter(0..rooms.len());
    order.sort_by_key(|index| std::cmp::Reverse((room(*index), rooms[*index].0)));
    let mut shares = vec![0; rooms.len()];
    for index in order {
        shares[index] = room(index).min(count);
        count -= shares[index];
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn free_pods_are_taken_if_there_are_enough_and_else_the_fewest_servers() {
        assert_eq!(divide(6, &[(1, 4), (3, 4), (2, 4)]), [1, 3, 2]);
        assert_eq!(divide(6, &[(0, 4), (3, 4), (2, 4)]), [0, 4, 2]);
    }
}
