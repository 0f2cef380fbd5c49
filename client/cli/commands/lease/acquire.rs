//! The flags that say which pods a lease is for, and what `lease acquire` prints.

use std::time::Duration;

use super::failure::{explain, warn};
use crate::api::client::PodNumber;
use crate::api::v1;
use crate::client::cli::args::flags;
use crate::client::cli::selection::{PodList, Responses, targets_of};
use crate::client::cli::{Context, Outcome, output, values};
use crate::client::testbed::lease::{self, Lease, Request, WantedPods};
use crate::util::format;

#[derive(clap::Args)]
pub struct LeaseFlags {
    /// How many pods, whichever are free and in no mission
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// These very pods
    #[arg(long, value_name = "PODS", conflicts_with = "count")]
    pod: Vec<PodList>,
    /// Wait this long in the queue
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = values::duration)]
    within: Duration,
    /// The name that others see [default: your user name and the process id]
    #[arg(long, value_name = "NAME")]
    holder: Option<String>,
    /// At the end, also wipe keys, apps and games
    #[arg(long)]
    wipe: bool,
}

impl LeaseFlags {
    pub async fn acquire(&self, context: &Context, ttl: Duration) -> Outcome<Lease> {
        let wanted = self.wanted(context)?;
        let request = Request {
            holder: self.holder.clone().unwrap_or_else(lease::default_holder),
            wanted,
            within: self.within,
            ttl,
            wipe: self.wipe,
        };
        let servers = context.clients()?;
        let acquired = lease::acquire(&servers, &request, &|it| warn(context, it)).await;
        acquired.map_err(|error| explain(context, error))
    }

    fn wanted(&self, context: &Context) -> Outcome<WantedPods> {
        if self.pod.is_empty() {
            return Ok(WantedPods::Count(self.count));
        }
        let targets = targets_of(context, self.pod.iter().flat_map(|list| &list.0))?;
        let named = targets
            .into_iter()
            .map(|it| (it.server.client.clone(), it.pods));
        Ok(WantedPods::Pods(named.collect()))
    }
}

pub fn print_granted(context: &Context, granted: &Lease, ttl: Duration) -> Outcome {
    let mut answers = Vec::new();
    let mut descriptions = Vec::new();
    for part in &granted.parts {
        let server = context
            .servers()?
            .iter()
            .find(|it| it.name == part.server.name);
        let server = server.expect("a lease comes from the command's servers");
        let pods = server.pods_label(&PodNumber::list(&part.lease.pod_numbers));
        descriptions.push(format!("{} holds {pods}", part.lease.id));
        // In JSON too, each part has the token of the whole lease.
        let lease = v1::Lease {
            token: granted.token(),
            ..part.lease.clone()
        };
        let answer = v1::AcquireLeaseResponse {
            lease: Some(lease),
            cursor: part.cursor.clone(),
        };
        answers.push((server, answer));
    }
    let failures = Vec::new();
    Responses { answers, failures }.print(context, |_| {
        output::note(format!(
            "Lease {} for {}. Pass this token as --lease or {}:",
            descriptions.join(", and "),
            format::duration(ttl),
            flags::LEASE,
        ));
        output::line(granted.token());
    })
}
