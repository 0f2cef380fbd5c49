//! `lease`: taking, listing and giving back pods that jobs share.

mod acquire;
mod failure;
mod run;

use std::ffi::OsString;
use std::time::Duration;

use self::acquire::{LeaseFlags, print_granted};
pub use self::failure::{explain, warn};
use crate::api::client::{Client, PodNumber};
use crate::api::reason::Reason::LeaseNotFound;
use crate::api::v1::{self, release_lease_request::Lease as LeaseKey};
use crate::client::cli::selection::{Responses, every_server, to_targets};
use crate::client::cli::{Context, Failure, Outcome, output, values};
use crate::client::lab;
use crate::client::testbed::lease::token;

#[derive(clap::Args)]
pub struct Leases {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Take pods, and print the token that commands on them need
    #[command(after_help = examples!["lease acquire --count 8 --ttl 10m --within 5m"])]
    Acquire {
        /// How long the lease lasts
        #[arg(long, value_name = "TIME", default_value = "10m", value_parser = values::duration)]
        ttl: Duration,
        #[command(flatten)]
        request: LeaseFlags,
    },
    /// Give pods back, which restores them
    #[command(after_help = examples!["lease release \"$token\"", "lease release --force 2"])]
    Release {
        /// The lease's token [default: --lease], or with --force its id, such as 2 or bay2/2
        #[arg(value_name = "TOKEN|ID")]
        which: Option<String>,
        /// Break someone else's lease
        #[arg(long, requires = "which")]
        force: bool,
    },
    /// List the leases, and who waits for one
    #[command(after_help = examples!["lease list"])]
    List,
    /// Hold pods while a command runs, and return its exit code
    #[command(after_help = "\
The command gets VPOD_SERVER, VPOD_LEASE, VPOD_LEASED_PODS, VPOD_LEASED_ADDRESSES and the server's credentials.

Example:
  vpodctl lease run --count 2 --within 5m -- vpodctl console mission")]
    Run {
        /// How long the pods stay taken if vpodctl is killed
        #[arg(long, value_name = "TIME", default_value = "15s", value_parser = values::duration)]
        ttl: Duration,
        #[command(flatten)]
        request: LeaseFlags,
        /// The command and its arguments
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
}

impl Leases {
    pub async fn run(self, context: &Context) -> Outcome {
        match self.action {
            Action::Acquire { ttl, request } => {
                let lease = request.acquire(context, ttl).await?;
                print_granted(context, &lease, ttl)
            }
            Action::Release { which, force } => release(context, which.as_deref(), force).await,
            Action::List => list(context).await,
            Action::Run {
                ttl,
                request,
                command,
            } => {
                let lease = request.acquire(context, ttl).await?;
                run::run(context, &lease, ttl, &command).await
            }
        }
    }
}

async fn release_on_server(
    server: &Client,
    which: LeaseKey,
) -> Result<v1::ReleaseLeaseResponse, lab::Error> {
    let request = v1::ReleaseLeaseRequest { lease: Some(which) };
    let released = server.call(server.leases().release_lease(request)).await?;
    released.warnings.iter().for_each(output::warning);
    Ok(released)
}

async fn release(context: &Context, which: Option<&str>, force: bool) -> Outcome {
    let Some(which) = which.or(context.lease()).map(str::trim) else {
        return Err(Failure::usage(
            "name the lease by its token, or by its id with --force",
        ));
    };
    let parts = token::parts(which);
    let mut responses = if force {
        let (name, id) = match which.rsplit_once('/') {
            Some((name, id)) => (Some(name), id),
            None => (None, which),
        };
        let id = id.parse().map_err(|_| {
            Failure::usage("--force takes a lease's id, as `vpodctl lease list` shows it")
        })?;
        let server = context.server_called(name)?;
        Responses::one(
            server,
            release_on_server(server, LeaseKey::ForceId(id)).await?,
        )
    } else if !parts.is_empty() {
        let mut ends = Vec::new();
        for (address, token) in &parts {
            let server = context.server_called(Some(address))?;
            let server_index = context.server_index(server);
            ends.push(async move {
                (
                    server_index,
                    release_on_server(server, LeaseKey::Token((*token).into())).await,
                )
            });
        }
        let results = futures_util::future::join_all(ends).await;
        Responses::of(context, results.into_iter().collect())?
    } else {
        let ask_one = async |server: &Client, _: &v1::PodSelector| {
            release_on_server(server, LeaseKey::Token(which.into())).await
        };
        let targets = to_targets(context, &every_server(context)?)?;
        Responses::of(context, targets.first_answer(ask_one).await)?
    };
    // Only one server knows the token.
    let knew_token = |failure: &Failure| failure.reason.is_some_and(|it| it != LeaseNotFound);
    if !responses.answers.is_empty() && parts.is_empty() {
        responses.failures.clear();
    } else if parts.is_empty() && responses.failures.iter().any(knew_token) {
        responses
            .failures
            .retain(|failure| failure.reason != Some(LeaseNotFound));
    }
    responses.print(context, |responses| {
        for (server, answer) in &responses.answers {
            let lease = answer.lease.clone().unwrap_or_default();
            let pods = server.pods_label(&PodNumber::list(&lease.pod_numbers));
            let holder = lease.holder;
            output::line(format!("{pods}: released from {holder}, and restored"));
        }
    })
}

async fn list(context: &Context) -> Outcome {
    let list = async |server: &Client, _: &v1::PodSelector| Ok(server.list_leases().await?);
    let targets = to_targets(context, &every_server(context)?)?;
    let responses = Responses::of(context, targets.ask(list).await)?;
    responses.print(context, |responses| {
        let mut rows = Vec::new();
        for (server, list) in &responses.answers {
            for lease in &list.leases {
                let id = server.lease_name(lease.id);
                let pods = server.pods_name(&PodNumber::list(&lease.pod_numbers));
                let expiry = output::time_of_day(lease.expire_time);
                rows.push((output::PLAIN, [id, lease.holder.clone(), pods, expiry]));
            }
            for holder in &list.waiting_holders {
                let waiting = format!("in the queue of {}", server.name);
                let cells = ["-".into(), holder.clone(), waiting, "-".into()];
                rows.push((output::FAINT, cells));
            }
        }
        if rows.is_empty() && responses.failures.is_empty() {
            output::note("There are no leases.");
        }
        output::table(["ID", "HOLDER", "PODS", "EXPIRES"], rows);
    })
}
