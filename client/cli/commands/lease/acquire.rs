//! Which pods a lease is for, and finding a server that has them free.

use std::time::Duration;

use super::queue;
use crate::api::{duration_to_proto, v1};
use crate::client::cli::args::flags;
use crate::client::cli::selection::{PodList, Replies, Target, ask, every_server, targets_of};
use crate::client::cli::{Context, Exit, Failure, Outcome, Server, output, values};
use crate::util::format;
use crate::util::text::printable;

#[derive(clap::Args)]
pub struct LeaseFlags {
    /// How many pods, whichever are free
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// These very pods
    #[arg(long, value_name = "PODS", conflicts_with = "count")]
    pod: Vec<PodList>,
    /// Wait this long in the queue
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = values::duration)]
    pub within: Duration,
    /// The name that others see [default: your user name and the process id]
    #[arg(long, value_name = "NAME")]
    holder: Option<String>,
    /// At the end, also wipe keys, apps and games
    #[arg(long)]
    wipe: bool,
}

pub type Granted<'a> = (&'a Server, v1::AcquireLeaseResponse);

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

    /// Takes the first server that has the pods free, or else queues at all that are busy.
    pub async fn acquire<'a>(&self, context: &'a Context, ttl: Duration) -> Outcome<Granted<'a>> {
        let targets = self.candidates(context).await?;
        let (mut busy, mut failures) = (Vec::new(), Vec::new());
        for target in &targets {
            match self.request(target, ttl, Duration::ZERO).await {
                Ok(granted) => return Ok((target.server, granted)),
                Err(failure) if failure.exit == Exit::Usage => return Err(failure),
                Err(failure) if failure.exit == Exit::Unmet && !self.within.is_zero() => {
                    busy.push(target.clone());
                }
                Err(failure) => failures.push(target.server.prefix(failure)),
            }
        }
        match queue::wait(self, &busy, ttl).await {
            Ok(granted) => return Ok(granted),
            Err(more) => failures.extend(more),
        }
        if targets.len() > 1 {
            failures.insert(0, Failure::unmet("no server had the pods free"));
        }
        Err(Failure::gather(failures).expect_err("each server has failed"))
    }

    /// The server of the pods that were named, or else all that are large enough. At least one.
    async fn candidates<'a>(&self, context: &'a Context) -> Outcome<Vec<Target<'a>>> {
        let mut targets = match self.pod.is_empty() {
            true => every_server(context)?,
            false => targets_of(context, self.pod.iter().flat_map(|list| &list.0))?,
        };
        if targets.len() == 1 {
            return Ok(targets);
        }
        if !self.pod.is_empty() {
            return Err(Failure::usage("a lease covers pods of one server"));
        }
        let sizes = ask(&targets, async |Target { server, .. }| {
            (server.call(server.about().get_server(v1::GetServerRequest {}))).await
        });
        let Replies { answers, failures } = sizes.await;
        targets.retain(|target| {
            let mut answers = answers.iter();
            answers.any(|(server, about)| *server == target.server && about.pod_count >= self.count)
        });
        if targets.is_empty() {
            let pods = format::count(self.count as usize, "pod");
            let too_few = Failure::failed(format!("no server that answers has {pods}"));
            return Err(failures.into_iter().fold(too_few, Failure::and));
        }
        (failures.iter()).for_each(|failure| output::warning(&failure.message));
        Ok(targets)
    }

    /// The name as a server lists it.
    pub fn holder(&self) -> String {
        let name = self.holder.clone().unwrap_or_else(default_holder);
        printable(name.trim()).into_owned()
    }

    pub async fn request(
        &self,
        Target { server, pods }: &Target<'_>,
        ttl: Duration,
        wait: Duration,
    ) -> Outcome<v1::AcquireLeaseResponse> {
        let mut numbers = pods.numbers.clone();
        if pods.all {
            let list = server.list_pods(pods).await?;
            numbers = list.pods.iter().map(|pod| pod.number).collect();
        }
        let request = v1::AcquireLeaseRequest {
            holder: self.holder(),
            count: if numbers.is_empty() { self.count } else { 0 },
            pod_numbers: numbers,
            ttl: Some(duration_to_proto(ttl)),
            timeout: (!wait.is_zero()).then(|| duration_to_proto(wait)),
            wipe: self.wipe,
        };
        (server.long_call(wait, server.leases().acquire_lease(request))).await
    }
}

fn default_holder() -> String {
    let user = flags::text_variable("USER").or_else(|| flags::text_variable("USERNAME"));
    let user = user.as_deref().unwrap_or("vpodctl");
    format!("{user} (process {})", std::process::id())
}
