//! The pods that a command is given: under a lease, on a named server or on one of its own.

use std::process::Stdio;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::lines;
use super::plan::Plan;
use crate::api::client::{Address, Client};
use crate::api::duration_to_proto;
use crate::api::local::LocalServer;
use crate::api::v1;
use crate::client::cli::commands::lease::{self, LeaseFlags, PreparedCommand};
use crate::client::cli::commands::trace;
use crate::client::cli::context::GivenPod;
use crate::client::cli::selection::{Selection, Target, cursor};
use crate::client::cli::{Context, Exit, Failure, Outcome};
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
    /// One for each server of the context.
    leases: Vec<v1::Lease>,
    origin: Origin,
    /// The place of a part that needs no release.
    lost: OnceLock<usize>,
}

enum Origin {
    Own(Box<OwnServer>),
    Named,
    /// From a `lease run` around this command, which also renews and ends the lease.
    Inherited,
}

impl Pods {
    pub async fn open(context: &Context, plan: &Plan) -> Outcome<Self> {
        let mut parts = Vec::new();
        let origin = if !plan.is_named {
            let own = OwnServer::start(&plan.server_flags(context)).await?;
            parts.push(lease_all(context, &own).await?);
            Origin::Own(Box::new(own))
        } else if context.lease().is_some() {
            for Target { server, pods } in Selection::default().or_all(context)? {
                let pods = server.list_pods(&pods).await?.pods;
                let lease = v1::Lease {
                    token: server.lease.clone().unwrap_or_default(),
                    pod_numbers: pods.iter().map(|pod| pod.number).collect(),
                    ..Default::default()
                };
                parts.push((server.client.clone(), lease));
            }
            let count = parts
                .iter()
                .map(|(_, it)| it.pod_numbers.len())
                .sum::<usize>();
            if let Some(wanted) = plan.scenario.pods.filter(|it| it.get() as usize != count) {
                let cause = format!("the run is for {wanted} pods, and the lease has {count}");
                return Err(Failure::usage(cause));
            }
            Origin::Inherited
        } else {
            let (flags, count) = (&plan.flags, plan.scenario.pods.map_or(1, u32::from));
            let request = LeaseFlags::new(count, flags.pod.clone(), flags.queue_for, flags.wipe);
            let granted = lease::leases_of(&request.acquire(context, TTL).await?);
            parts.extend(
                granted
                    .into_iter()
                    .map(|(server, it)| (server.client.clone(), it)),
            );
            Origin::Named
        };
        let (mut clients, mut pods) = (Vec::new(), Vec::new());
        for (server, (client, lease)) in parts.iter().enumerate() {
            let client = client.with_lease(&lease.token)?;
            for pod in client.list_pods(&Default::default()).await?.pods {
                let (number, address) = (pod.number, client.pod_ip(&pod).await?.to_string());
                pods.push(GivenPod {
                    server,
                    number,
                    address,
                });
            }
            clients.push(Arc::new(client));
        }
        Ok(Self {
            context: context.for_pods(clients, pods),
            leases: parts.into_iter().map(|(_, lease)| lease).collect(),
            origin,
            lost: OnceLock::new(),
        })
    }

    fn parts(&self) -> Vec<lease::Part<'_>> {
        let servers = self.context.servers().unwrap_or_default().iter();
        servers.zip(self.leases.iter().cloned()).collect()
    }

    /// Keeps the lease while `work` runs. If it is lost, `work` is dropped, and its command with it.
    pub async fn hold<T>(&self, work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        let (is_ours, parts) = (matches!(self.origin, Origin::Named), self.parts());
        tokio::select! {
            outcome = work => outcome,
            (place, lost) = lease::keep_alive(&parts, TTL), if is_ours => {
                self.lost.get_or_init(|| place);
                Err(lost.about("the lease was lost, so the command was stopped"))
            }
        }
    }

    pub async fn close(self) -> Outcome {
        match self.origin {
            Origin::Named => {
                return lease::release_after_run(&self.parts(), self.lost.get().copied()).await;
            }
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
        let mut cursors = Vec::new();
        for server in self.context.servers()? {
            let about = server.get_server().await?;
            cursors.push((server, about.cursor));
        }
        Ok(cursor::combine(
            cursors.iter().map(|(server, it)| (*server, &**it)),
        ))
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
        let all = Selection::default();
        Ok(trace::fetch(&self.context, &all, Some(after), failure, "")
            .await?
            .0)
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
        let mut prepared = PreparedCommand::new(&self.parts(), &plan.flags.command).await?;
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
    let about = client.get_server().await?;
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
