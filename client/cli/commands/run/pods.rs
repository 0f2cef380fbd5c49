//! The pods that a command is given: under a lease, on a named server or on one of its own.

use std::fs::File;
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use super::lines;
use super::plan::Plan;
use crate::api::client::{Address, Client};
use crate::api::duration_to_proto;
use crate::api::local::LocalServer;
use crate::api::v1::{self, ConsoleContact, expectation::Assertion};
use crate::client::cli::commands::lease::{self, LeaseFlags, PreparedCommand};
use crate::client::cli::commands::{rules, trace};
use crate::client::cli::context::GivenPod;
use crate::client::cli::selection::{PodList, PodRange, Replies, Selection, Target, cursor};
use crate::client::cli::{Context, Exit, Failure, Outcome, output};
use crate::client::console::keys;
use crate::client::lab::trace::redact_by_all;
use crate::client::run::capture::Capture;
use crate::client::run::process::{End, Mode, Process};
use crate::client::run::running_time;
use crate::client::run::scenario::Line;
use crate::client::run::server::{OwnServer, StartError};
use crate::client::run::signals::{Interrupt, TERMINATE};
use crate::model::rules::missing_console;
use crate::util::os;

/// How long a named server's pods stay taken if `vpodctl` is killed.
const TTL: Duration = Duration::from_secs(15);
/// The longest that a server allows. Such a lease needs no renewal, since it ends with its server.
const OWN_TTL: Duration = Duration::from_secs(7 * 24 * 3600);
/// How long one of many commands has to end once it is asked to.
const SHORT_GRACE: Duration = Duration::from_secs(1);

/// How many of the last lines of each server's log a report shows. The trace has all of them.
const LOG_LINES_SHOWN: usize = 20;

pub struct Pods {
    /// Its commands carry the lease, and count the pods from 1.
    pub context: Context,
    /// The same pods without the lease, so that they can still be read once it is lost.
    observer: Context,
    /// One for each server of the context.
    leases: Vec<v1::Lease>,
    origin: Origin,
    /// The place of a part that needs no release.
    lost: OnceLock<usize>,
    /// It is cancelled when the lease is lost, which stops the command.
    lease_ended: CancellationToken,
}

/// A command that has ended.
pub struct Ran {
    pub end: End,
    /// The start and the end of what it printed. It may hold secrets.
    pub output: String,
}

type Parts = Vec<(Arc<Client>, v1::Lease)>;

enum Origin {
    Own(Box<OwnServer>),
    Named,
    /// From a `lease run` around this command, which also renews and ends the lease.
    Inherited,
}

/// With the code that a shell gives Ctrl+C.
pub fn interrupted() -> Failure {
    Failure::new(Exit::Child(130), "interrupted")
}

/// For work that leaves nothing behind when it is dropped.
pub async fn unless_interrupted<T>(
    interrupt: &Interrupt,
    work: impl Future<Output = Outcome<T>>,
) -> Outcome<T> {
    tokio::select! {
        biased;
        _ = interrupt.wait() => Err(interrupted()),
        outcome = work => outcome,
    }
}

impl Pods {
    /// If this fails or is interrupted, it leaves no server behind.
    pub async fn open(context: &Context, plan: &Plan, interrupt: &Interrupt) -> Outcome<Self> {
        if !plan.is_named {
            let own = OwnServer::start(&plan.server_flags(context), interrupt).await?;
            return match lease_all(context, &own).await {
                Ok(part) => Self::list(context, vec![part], Origin::Own(Box::new(own))).await,
                Err(failure) => {
                    own.stop().await;
                    Err(failure)
                }
            };
        }
        if context.lease().is_some() {
            let parts = unless_interrupted(interrupt, inherit(context, plan)).await?;
            return Self::list(context, parts, Origin::Inherited).await;
        }
        let parts = unless_interrupted(interrupt, acquire(context, plan)).await?;
        Self::list(context, parts, Origin::Named).await
    }

    async fn list(context: &Context, parts: Parts, origin: Origin) -> Outcome<Self> {
        let mut clients = Vec::new();
        for (client, lease) in &parts {
            clients.push(Arc::new(client.with_lease(&lease.token)?));
        }
        let listed = list_pods(&clients).await;
        let pods = listed.clone().unwrap_or_default();
        let readers = clients.iter().map(|client| client.without_lease().into());
        let opened = Self {
            observer: context.for_pods(readers.collect(), pods.clone()),
            context: context.for_pods(clients, pods),
            leases: parts.into_iter().map(|(_, lease)| lease).collect(),
            origin,
            lost: OnceLock::new(),
            lease_ended: CancellationToken::new(),
        };
        match listed {
            Ok(_) => Ok(opened),
            Err(failure) => opened.close().await.and(Err(failure)),
        }
    }

    fn parts(&self) -> Vec<lease::Part<'_>> {
        let servers = self.context.servers().unwrap_or_default().iter();
        servers.zip(self.leases.iter().cloned()).collect()
    }

    /// Keeps the lease while `work` runs. If it is lost, the command is stopped.
    pub async fn hold<T>(&self, work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        let is_ours = matches!(self.origin, Origin::Named);
        let parts = self.parts();
        let mut work = std::pin::pin!(work);
        let (place, cause) = tokio::select! {
            outcome = &mut work => return outcome,
            lost = lease::keep_alive(&parts, TTL), if is_ours => lost,
        };
        self.lost.get_or_init(|| place);
        self.lease_ended.cancel();
        // The work still collects the command's output. Whatever else it waits for is pointless.
        let _ = tokio::time::timeout(lease::GRACE + 2 * SHORT_GRACE, work).await;
        Err(cause.about("the lease was lost, so the command was stopped"))
    }

    pub async fn close(self) -> Outcome {
        match self.origin {
            Origin::Named => {
                return lease::release_after_run(&self.parts(), self.lost.get().copied()).await;
            }
            Origin::Own(own) => {
                // No pod will have these addresses and keys again.
                for pod in self.context.given_pods() {
                    let _ = keys::remove((pod.address, pod.launcher_port).into());
                }
                // An open connection would make the server wait for its client.
                drop((self.context, self.observer));
                if let Some(last_words) = own.stop().await {
                    let last_words = last_words.trim().replace('\n', "\n  ");
                    return Err(Failure::failed(format!(
                        "the server ended during the run, with {last_words}"
                    )));
                }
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
                lines::run(
                    &self.context,
                    &plan.write_access,
                    &line.into(),
                    &mut String::new(),
                )
                .await?;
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

    pub async fn set_up(&self, plan: &Plan, setup: &[Line], printed: &mut String) -> Outcome {
        for line in setup {
            lines::run(&self.context, &plan.write_access, line, printed)
                .await
                .map_err(|failure| Failure {
                    // 3 is kept for the expectations.
                    exit: failure.exit.max(Exit::Failed),
                    ..failure.about("the setup failed")
                })?;
        }
        Ok(())
    }

    /// A server of the run's own is reported from its start, when an adapter may have said something.
    fn report_start<'a>(&self, after: &'a str) -> Option<&'a str> {
        (!matches!(self.origin, Origin::Own(_))).then_some(after)
    }

    /// `failure` is empty if the run passed. The trace comes from the servers that answer.
    pub async fn trace(
        &self,
        plan: &Plan,
        after: &str,
        failure: &str,
        command_output: &str,
    ) -> Outcome<Vec<u8>> {
        let count: usize = self.leases.iter().map(|it| it.pod_numbers.len()).sum();
        let range = PodRange {
            server: None,
            numbers: Some(1..=count as u32),
        };
        let all = Selection {
            pod: vec![PodList(vec![range])],
            all: false,
        };
        let failure = plan.secrets.redact(failure);
        let command_output = plan.secrets.redact(command_output);
        let (trace, missing) = trace::fetch(
            &self.observer,
            &all,
            self.report_start(after),
            &failure,
            &command_output,
        )
        .await?;
        for cause in missing {
            output::warning(cause.about("the trace lacks a server").message);
        }
        Ok(trace)
    }

    /// The same texts, without the secrets of the plan and of the servers.
    pub async fn redact(&self, plan: &Plan, texts: Vec<String>) -> Vec<String> {
        let texts = texts.iter().map(|text| plan.secrets.redact(text).into());
        let clients = self.observer.clients().unwrap_or_default();
        redact_by_all(&clients, texts.collect()).await
    }

    /// The end of each server's log since `after`, with a heading, as lines of a report.
    pub async fn server_log(&self, after: &str) -> Vec<String> {
        let targets = Selection::default().or_all(&self.observer);
        let targets = targets.unwrap_or_default();
        let sections = targets.iter().map(async |Target { server, .. }| {
            let after = cursor::position(self.report_start(after), server, &targets).ok()?;
            let log = server.server_log(&after).await.ok()?;
            let first_shown = log.lines.len().saturating_sub(LOG_LINES_SHOWN);
            let whose = if server.is_one_of_several {
                format!("The log of {}", server.name)
            } else {
                "The server's log".to_owned()
            };
            let heading = match first_shown as u64 + log.dropped_lines {
                0 => format!("{whose}:"),
                earlier => format!("{whose}, without its {earlier} earlier lines:"),
            };
            let lines = log.lines[first_shown..].iter();
            let mut section = vec![heading];
            section.extend(lines.map(|line| format!("  {line}")));
            (!log.lines.is_empty()).then_some(section)
        });
        let sections = join_all(sections).await;
        sections.into_iter().flatten().flatten().collect()
    }

    /// The cursor after which a console on the pods is the command, and not a line of the setup.
    /// `start` is the one from before the setup.
    pub async fn command_start(&self, plan: &Plan, start: &str) -> Outcome<String> {
        if !plan.setup_acts_as_console {
            return Ok(start.to_owned());
        }
        Ok(self.settle(start).await?.cursor())
    }

    /// Every answer of Verify waits for the pods' input and tells of the console, whatever it was asked.
    async fn settle(&self, after: &str) -> Outcome<Replies<'_, v1::VerifyResponse>> {
        let targets = Selection::default().or_all(&self.context)?;
        let anything = vec![Assertion::NothingUnexpected(true)];
        let replies = rules::verify(&self.context, &targets, anything, Some(after), None).await?;
        Failure::gather(replies.failures.clone())?;
        Ok(replies)
    }

    /// Fails if no console has connected to any of the pods since `after`.
    pub async fn expect_a_console(&self, after: &str) -> Outcome {
        let replies = self.settle(after).await?;
        let contacts = replies.answers.iter().map(|(_, it)| it.console_contact());
        let contact = contacts.max().unwrap_or_default();
        if missing_console(contact).is_none() {
            return Ok(());
        }
        let cause = "the command connected to none of its pods";
        Err(match contact {
            ConsoleContact::Absent => Failure::unmet(format!(
                "{cause}, so the scenario has shown nothing; it finds them in VPOD_LEASED_ADDRESSES"
            )),
            _ => Failure::failed(format!(
                "{cause}, but it may have tried one that could not be reached"
            )),
        })
    }

    /// Checks all the lines, also after one has failed.
    pub async fn expect(
        &self,
        plan: &Plan,
        expected: impl IntoIterator<Item = &Line>,
        printed: &mut String,
    ) -> Outcome {
        let mut failures = Vec::new();
        for line in expected {
            failures.extend(
                lines::run(&self.context, &plan.write_access, line, printed)
                    .await
                    .err(),
            );
        }
        Failure::gather(failures)
    }

    /// Returns once the command's whole tree is gone.
    pub async fn run_command(
        &self,
        plan: &Plan,
        mode: Mode,
        interrupt: &Interrupt,
    ) -> Outcome<Ran> {
        let cannot_run = |error| lease::cannot_run(&plan.flags.command, error);
        let mut prepared = PreparedCommand::new(&self.parts(), &plan.flags.command).await?;
        prepared.set("VPOD_RUN", "1");
        let mut capture = Capture::default();
        let (streams, grace) = if mode == Mode::Background {
            (capture.silently(), SHORT_GRACE)
        } else {
            let streams = own_streams().and_then(|(out, err)| capture.echoing_to(out, err));
            (streams, lease::GRACE)
        };
        let (stdout, stderr) = streams.map_err(cannot_run)?;
        let launch = prepared.launch(mode, stdout, stderr);
        let mut process = Process::start(launch).map_err(cannot_run)?;

        let ending = async {
            let (request, end) = tokio::select! {
                biased;
                status = process.wait() => return status.map(End::from),
                request = interrupt.wait() => (request, End::Interrupted),
                () = self.lease_ended.cancelled() => (TERMINATE, End::Interrupted),
                () = running_time::sleep(plan.within()) => (TERMINATE, End::TimedOut),
            };
            process.stop(request, grace).await.map(|_| end)
        };
        let mut end = ending.await.map_err(cannot_run)?;
        // A slow reader of the output is waited for, unless the run has been told to end.
        let has_waited_enough = async {
            if matches!(end, End::Exited(_) | End::Died(_)) {
                interrupt.wait().await;
            }
            tokio::time::sleep(SHORT_GRACE).await;
        };
        tokio::select! {
            () = capture.drain() => {}
            () = has_waited_enough => {}
        }
        let output = capture.text();
        // The terminal's Ctrl+C may have ended the command before this program has seen it.
        tokio::task::yield_now().await;
        if interrupt.is_set() {
            end = End::Interrupted;
        }
        Ok(Ran { end, output })
    }
}

fn own_streams() -> io::Result<(File, File)> {
    Ok((os::duplicate(io::stdout())?, os::duplicate(io::stderr())?))
}

async fn list_pods(clients: &[Arc<Client>]) -> Outcome<Vec<GivenPod>> {
    let mut pods = Vec::new();
    for (server, client) in clients.iter().enumerate() {
        for pod in client.list_pods(&Default::default()).await?.pods {
            pods.push(GivenPod {
                server,
                number: pod.number,
                address: client.pod_ip(&pod).await?,
                launcher_port: pod.ports.unwrap_or_default().launcher as u16,
            });
        }
    }
    Ok(pods)
}

/// The pods of the `lease run` around this command.
async fn inherit(context: &Context, plan: &Plan) -> Outcome<Parts> {
    let mut parts = Vec::new();
    let mut count = 0;
    for Target { server, pods } in Selection::default().or_all(context)? {
        let pods = server.list_pods(&pods).await?.pods;
        count += pods.len();
        let lease = v1::Lease {
            token: server.lease.clone().unwrap_or_default(),
            pod_numbers: pods.iter().map(|pod| pod.number).collect(),
            ..Default::default()
        };
        parts.push((server.client.clone(), lease));
    }
    if let Some(wanted) = plan.scenario.pods.filter(|it| it.get() as usize != count) {
        let cause = format!("the run is for {wanted} pods, and the lease has {count}");
        return Err(Failure::usage(cause));
    }
    Ok(parts)
}

/// Leases pods of a named server, and says which: a variable may have named it long ago.
async fn acquire(context: &Context, plan: &Plan) -> Outcome<Parts> {
    let flags = &plan.flags;
    let count = plan.scenario.pods.map_or(1, u32::from);
    let request = LeaseFlags::new(count, flags.pod.clone(), flags.queue_for, flags.wipe);
    let source = context.naming_variable();
    let granted = request.acquire(context, TTL).await.map_err(|failure| {
        let names = context.servers().unwrap_or_default().iter();
        let names = Vec::from_iter(names.map(|server| server.name.as_str())).join(", ");
        match source {
            Some(variable) => failure.and(Failure::unmet(format!(
                "  {variable} names {names}. Without it, the pods are on a server of their own."
            ))),
            None => failure,
        }
    })?;
    let mut parts = Vec::new();
    for (server, lease) in lease::leases_of(&granted) {
        let pods = server.pods_label(&lease.pod_numbers);
        let source = source.map_or(String::new(), |variable| {
            format!(", which {variable} names")
        });
        output::note(format!("Using {pods} of {}{source}.", server.address));
        parts.push((server.client.clone(), lease));
    }
    Ok(parts)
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
            StartError::Exited { code: Some(2), .. } => Self::usage(error),
            StartError::Interrupted => interrupted(),
            _ => Self::failed(error),
        }
    }
}
