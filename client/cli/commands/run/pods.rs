//! The pods that a command is given: under a lease, on a named server or on one of its own.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use super::lines;
use super::plan::Plan;
use crate::api::client::{Address, Client};
use crate::api::duration_to_proto;
use crate::api::local::LocalServer;
use crate::api::v1;
use crate::client::cli::commands::lease::{self, LeaseFlags, PreparedCommand};
use crate::client::cli::commands::trace;
use crate::client::cli::selection::Selection;
use crate::client::cli::{Context, Exit, Failure, Outcome, Server};
use crate::client::run::capture::Capture;
use crate::client::run::process::{End, Process, Scope};
use crate::client::run::scenario::Line;
use crate::client::run::server::{OwnServer, StartError};
use crate::client::run::signals::{Interrupt, TERMINATE};

/// How long a named server's pods stay taken if `vpodctl` is killed.
const TTL: Duration = Duration::from_secs(15);
/// The longest. Such a lease needs no renewal, since it ends with its server.
const OWN_TTL: Duration = Duration::from_secs(7 * 24 * 3600);
/// How long one of many commands has to end once it is asked to.
const SHORT_GRACE: Duration = Duration::from_secs(1);

pub struct Pods {
    /// Its commands carry the lease, and count the pods from 1.
    pub context: Context,
    lease: v1::Lease,
    origin: Origin,
}

enum Origin {
    Own(Box<OwnServer>),
    Named,
    /// From a `lease run` around this command, which also renews and ends the lease.
    Inherited,
}

impl Pods {
    pub async fn open(context: &Context, plan: &Plan) -> Outcome<Self> {
        let (client, lease, origin) = if !plan.is_named {
            let own = OwnServer::start(&plan.server_flags(context)).await?;
            let (client, lease) = lease_all(context, &own).await?;
            (client, lease, Origin::Own(Box::new(own)))
        } else if let (Some(token), [server]) = (context.lease(), context.servers()?) {
            let pods = server.list_pods(&Default::default()).await?.pods;
            let lease = v1::Lease {
                token: token.to_owned(),
                pod_numbers: pods.iter().map(|pod| pod.number).collect(),
                ..Default::default()
            };
            (server.client.clone(), lease, Origin::Inherited)
        } else {
            let (flags, count) = (&plan.flags, plan.scenario.pods.map_or(1, u32::from));
            let request = LeaseFlags::new(count, flags.pod.clone(), flags.queue_for, flags.wipe);
            let (server, granted) = request.acquire(context, TTL).await?;
            (
                server.client.clone(),
                granted.lease.unwrap_or_default(),
                Origin::Named,
            )
        };
        let client = Arc::new(client.with_lease(&lease.token)?);
        Ok(Self {
            context: context.for_pods(Some(client), lease.pod_numbers.clone()),
            lease,
            origin,
        })
    }

    pub fn server(&self) -> &Server {
        let servers = self.context.servers();
        &servers.expect("the context was made with its server")[0]
    }

    /// Keeps the lease while `work` runs. If it is lost, `work` is dropped, and its command with it.
    pub async fn hold<T>(&self, work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        let is_ours = matches!(self.origin, Origin::Named);
        tokio::select! {
            outcome = work => outcome,
            lost = lease::keep_alive(self.server(), &self.lease, TTL), if is_ours => {
                Err(lost.about("the lease was lost, so the command was stopped"))
            }
        }
    }

    pub async fn close(self) -> Outcome {
        match self.origin {
            Origin::Named => return lease::release_after_run(self.server(), &self.lease).await,
            Origin::Own(own) => {
                // An open connection would make the server wait for its client.
                drop(self.context);
                own.stop().await;
            }
            Origin::Inherited => {}
        }
        Ok(())
    }

    /// Makes the pods fresh, and returns the cursor at which they are.
    pub async fn refresh(&self, plan: &Plan) -> Outcome<String> {
        let server = self.server();
        if plan.is_named {
            let restore = format!("restore{}", if plan.flags.wipe { " --wipe" } else { "" });
            let speed = plan
                .scenario
                .speed
                .map(|speed| format!("clock speed {speed}"));
            for line in [restore].into_iter().chain(speed) {
                lines::run(&self.context, &line.into(), &mut String::new()).await?;
            }
        }
        let about = server
            .call(server.about().get_server(v1::GetServerRequest {}))
            .await?;
        Ok(about.cursor)
    }

    pub async fn set_up(&self, setup: &[Line], printed: &mut String) -> Outcome {
        for line in setup {
            lines::run(&self.context, line, printed)
                .await
                .map_err(|failure| Failure {
                    // 3 is kept for the expectations.
                    exit: failure.exit.max(Exit::Failed),
                    ..failure.about("the setup failed")
                })?;
        }
        Ok(())
    }

    /// `failure` is empty if the run passed.
    pub async fn trace(&self, after: &str, failure: &str) -> Outcome<Vec<u8>> {
        trace::fetch(&self.context, &Selection::default(), Some(after), failure).await
    }

    /// Checks all the lines, also after one has failed.
    pub async fn expect(
        &self,
        expected: impl Iterator<Item = &Line>,
        printed: &mut String,
    ) -> Outcome {
        let mut failures = Vec::new();
        for line in expected {
            failures.extend(lines::run(&self.context, line, printed).await.err());
        }
        Failure::gather(failures)
    }

    /// Returns once the command's whole tree is gone. A group's output is captured.
    pub async fn run_command(
        &self,
        plan: &Plan,
        scope: Scope,
        interrupt: &Interrupt,
    ) -> Outcome<(End, Vec<u8>)> {
        let mut prepared =
            PreparedCommand::new(self.server(), &self.lease, &plan.flags.command).await?;
        let (command, mut grace) = (prepared.command.env("VPOD_RUN", "1"), lease::GRACE);
        if scope == Scope::Group {
            command
                .stdin(Stdio::null())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped());
            grace = SHORT_GRACE;
        }
        let cannot_run = |error| lease::cannot_run(&plan.flags.command, error);
        let mut process = Process::start(command, scope).map_err(cannot_run)?;
        let mut capture = Capture::of(&mut process.child);
        let ending = async {
            let (request, end) = tokio::select! {
                status = process.child.wait() => return status.map(End::from),
                () = tokio::time::sleep(plan.within()) => (TERMINATE, End::TimedOut),
                request = interrupt.wait() => (request, End::Interrupted),
            };
            process.stop(request, grace).await.map(|_| end)
        };
        let following = async {
            capture.follow().await;
            std::future::pending().await
        };
        let end = tokio::select! {
            end = ending => end.map_err(cannot_run)?,
            never = following => never,
        };
        drop(process);
        // The terminal's Ctrl+C may have ended the command before this program has seen it.
        tokio::task::yield_now().await;
        let end = if interrupt.is_set() {
            End::Interrupted
        } else {
            end
        };
        Ok((end, capture.finish().await))
    }
}

async fn lease_all(context: &Context, own: &OwnServer) -> Outcome<(Arc<Client>, v1::Lease)> {
    let records = LocalServer::running().unwrap_or_default();
    let record = records.iter().find(|record| record.listen == own.listen);
    let client = Client::new(
        Address::from(own.listen).into(),
        record,
        context.flags.timeout,
        None,
    )?;
    let about = client
        .call(client.about().get_server(v1::GetServerRequest {}))
        .await?;
    let request = v1::AcquireLeaseRequest {
        holder: "vpodctl run".to_owned(),
        count: about.pod_count,
        ttl: Some(duration_to_proto(OWN_TTL)),
        ..Default::default()
    };
    let granted = client.call(client.leases().acquire_lease(request)).await?;
    Ok((Arc::new(client), granted.lease.unwrap_or_default()))
}

impl From<StartError> for Failure {
    fn from(error: StartError) -> Self {
        match error {
            StartError::Exited(Some(2), _) => Self::usage(error),
            _ => Self::failed(error),
        }
    }
}
