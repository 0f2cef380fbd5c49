//! The flags that every `console` command takes, and the pods that they name.

use std::time::Duration;

use crate::api::client::PodAddress;
use crate::client::cli::selection::{FoundPods, Selection};
use crate::client::cli::{Context, Failure, Outcome, values};
use crate::client::console::Options;

// A doc comment here would replace the help of `console`.
#[derive(Clone, clap::Args)]
pub struct ConsoleFlags {
    /// The limit on each wait [default: 30s; discover listens for 3s; an install may stand still for 6m]
    #[arg(long, global = true, value_name = "TIME", value_parser = values::duration)]
    pub within: Option<Duration>,
    /// Advance the pods' clocks through the API, in place of waiting
    #[arg(long, global = true, conflicts_with = "address")]
    drive_clock: bool,
    #[command(flatten)]
    pub pods: Selection,
    /// A pod by its address, with no server. Repeat for several
    #[arg(long, global = true, value_name = "IP[:PORT]", value_delimiter = ',', conflicts_with_all = ["pod", "all"], help_heading = "Pods")]
    pub address: Vec<PodAddress>,
}

impl ConsoleFlags {
    pub fn options(&self, context: &Context) -> Options {
        self.options_or(context, Duration::from_secs(30))
    }

    pub fn options_or(&self, context: &Context, default: Duration) -> Options {
        Options {
            within: self.within.unwrap_or(default),
            timeout: context.flags.timeout,
            drive_clock: self.drive_clock,
        }
    }

    /// The pods that were named, or with none named all of them.
    pub async fn find_or_all(&self, context: &Context) -> Outcome<FoundPods> {
        if !self.address.is_empty() {
            return FoundPods::at(context, &self.address);
        }
        let found = FoundPods::on(context, &self.pods.or_all(context)?).await;
        if found.pods.is_empty() {
            Failure::gather(found.failures)?;
            return Err(Failure::failed("there are no pods; `vpodctl add` adds one"));
        }
        Ok(found)
    }

    /// The pods that were named, or with none named the lone pod or those of the lease.
    pub async fn find(&self, context: &Context) -> Outcome<FoundPods> {
        let found = self.find_or_all(context).await?;
        let is_named =
            !self.pods.is_empty() || !self.address.is_empty() || context.lease().is_some();
        if !is_named && found.pods.len() + found.failures.len() > 1 {
            return Err(Failure::usage(
                "there are several pods; choose with --pod, --all or --address",
            ));
        }
        Ok(found)
    }
}
