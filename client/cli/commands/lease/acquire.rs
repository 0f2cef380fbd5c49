//! Which pods a lease is for, and taking them.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use super::choice::Choice;
use super::gather::gather;
use super::queue::{self, RETRY_DELAY, time_left};
use crate::api::{duration_to_proto, v1};
use crate::client::cli::args::flags;
use crate::client::cli::selection::{PodList, Target, every_server, targets_of};
use crate::client::cli::{Context, Exit, Failure, Outcome, Server, output, values};
use crate::util::text::printable;

/// How long after `--within` a server's answer may still come.
const SLACK: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct LeaseFlags {
    /// How many pods, whichever are free and in no mission
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u32).range(1..))]
    pub(super) count: u32,
    /// These very pods
    #[arg(long, value_name = "PODS", conflicts_with = "count")]
    pub(super) pod: Vec<PodList>,
    /// Wait this long in the queue
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = values::duration)]
    pub within: Duration,
    /// The name that others see [default: your user name and the process id]
    #[arg(long, value_name = "NAME")]
    holder: Option<String>,
    /// At the end, also wipe keys, apps and games
    #[arg(long)]
    pub(super) wipe: bool,
}

pub type Granted<'a> = (&'a Server, v1::AcquireLeaseResponse);

/// What is asked of one server: the pods that the target names, or else so many.
#[derive(Clone)]
pub struct Share<'a> {
    pub target: Target<'a>,
    pub count: u32,
    pub wipe: bool,
}

impl LeaseFlags {
    pub fn new(count: u32, pod: Vec<PodList>, within: Duration, wipe: bool) -> Self {
        let holder = None;
        Self {
            count,
            pod,
            within,
            holder,
            wipe,
        }
    }

    /// One part for each server, in the servers' order.
    pub async fn acquire<'a>(
        &self,
        context: &'a Context,
        ttl: Duration,
    ) -> Outcome<Vec<Granted<'a>>> {
        let targets = match self.pod.is_empty() {
            true => every_server(context)?,
            false => targets_of(context, self.pod.iter().flat_map(|list| &list.0))?,
        };
        let (deadline, mut has_warned) = (Instant::now() + self.within, false);
        loop {
            let gathered = match self.choose(&targets, deadline).await {
                Ok(Choice::OneOf(shares)) => {
                    return Ok(vec![self.take_one(&shares, ttl, deadline).await?]);
                }
                Ok(Choice::AllOf(split)) => gather(self, split, ttl, deadline).await,
                Err(failure) => Err(failure),
            };
            match gathered {
                Ok(None) => {}
                Ok(Some(mut parts)) => {
                    parts.sort_by_key(|(server, _)| context.place_of(server));
                    return Ok(parts);
                }
                Err(failure)
                    if failure.exit == Exit::Unreachable && time_left(deadline) > RETRY_DELAY =>
                {
                    if !std::mem::replace(&mut has_warned, true) {
                        output::warning(format!("{failure} (retrying)"));
                    }
                    sleep(RETRY_DELAY).await;
                }
                Err(failure) => return Err(failure),
            }
        }
    }

    /// Takes the first server that has the pods free, or else queues at all that are busy.
    async fn take_one<'a>(
        &self,
        shares: &[Share<'a>],
        ttl: Duration,
        deadline: Instant,
    ) -> Outcome<Granted<'a>> {
        let (mut busy, mut failures) = (Vec::new(), Vec::new());
        for share in shares {
            let server = share.target.server;
            match self
                .in_time(server, deadline, self.request(share, ttl, Duration::ZERO))
                .await
            {
                Ok(granted) => return Ok((server, granted)),
                Err(failure) if failure.exit == Exit::Usage => return Err(failure),
                Err(failure) if failure.exit == Exit::Unmet && !self.within.is_zero() => {
                    busy.push(share.target.clone());
                }
                Err(failure) => failures.push(server.prefix(failure)),
            }
        }
        match queue::wait(self, &busy, ttl, deadline).await {
            Ok(granted) => return Ok(granted),
            Err(more) => failures.extend(more),
        }
        if shares.len() > 1 {
            failures.insert(0, Failure::unmet("no server had the pods free"));
        }
        Err(Failure::gather(failures).expect_err("each server has failed"))
    }

    /// With `--within`, a silent server is given up soon after that, however long `--timeout` is.
    pub(super) async fn in_time<T>(
        &self,
        server: &Server,
        deadline: Instant,
        call: impl Future<Output = Outcome<T>>,
    ) -> Outcome<T> {
        if self.within.is_zero() {
            return call.await;
        }
        let silent = |_| Failure::unreachable(format!("no answer from {} in time", server.address));
        timeout_at(deadline + SLACK, call).await.map_err(silent)?
    }

    /// The name as a server lists it.
    pub fn holder(&self) -> String {
        let name = self.holder.clone().unwrap_or_else(default_holder);
        printable(name.trim()).into_owned()
    }

    pub async fn request(
        &self,
        share: &Share<'_>,
        ttl: Duration,
        wait: Duration,
    ) -> Outcome<v1::AcquireLeaseResponse> {
        let Target { server, pods } = &share.target;
        let mut numbers = pods.numbers.clone();
        if pods.all {
            let list = server.list_pods(pods).await?;
            numbers = list.pods.iter().map(|pod| pod.number).collect();
        }
        let request = v1::AcquireLeaseRequest {
            holder: self.holder(),
            count: if numbers.is_empty() { share.count } else { 0 },
            pod_numbers: numbers,
            ttl: Some(duration_to_proto(ttl)),
            timeout: (!wait.is_zero()).then(|| duration_to_proto(wait)),
            wipe: share.wipe,
        };
        (server.long_call(wait, server.leases().acquire_lease(request))).await
    }
}

fn default_holder() -> String {
    let user = flags::text_variable("USER").or_else(|| flags::text_variable("USERNAME"));
    let user = user.as_deref().unwrap_or("vpodctl");
    format!("{user} (process {})", std::process::id())
}
