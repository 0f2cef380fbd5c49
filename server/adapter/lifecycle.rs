//! Starts the adapter, takes its hello, and starts it again when it ends.

use std::time::{Duration, Instant};

use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::gate::Hellos;
use super::output::Output;
use super::{Channel, CurrentProcess, Process, Source, within};
use crate::api::adapter::v1::{Hello, Open, to_adapter::Message};
use crate::api::v1::Link;
use crate::server::process::{self, Exit};
use crate::util::format::duration;

const VERSION: u32 = 1;
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
/// The longest pause before a restart. After a run longer than this, the pause is `FIRST_BACKOFF`
/// again.
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// An adapter that has closed its socket gets this long to exit, and so to give its code.
const EXIT_GRACE: Duration = Duration::from_millis(500);
const OPEN_QUEUE_CAPACITY: usize = 256;

pub(super) struct Lifecycle {
    source: Source,
    hellos: Hellos,
    timeout: Option<Duration>,
    pub current_process: CurrentProcess,
    pub down_reason: watch::Sender<Option<String>>,
}

/// What an adapter offers in its hello. It must offer the same after a restart.
#[derive(Clone, PartialEq)]
pub(super) struct Services {
    pub links: Vec<Link>,
    pub owns_provisioning: bool,
}

/// An adapter that has said hello.
pub(super) struct RunningAdapter {
    pub services: Services,
    channel: Channel,
    opens: mpsc::Receiver<Open>,
    hung: CancellationToken,
    child: Child,
}

/// Why the adapter is not running.
#[derive(Debug, thiserror::Error)]
#[error("{cause}{output}")]
pub(super) struct Failure {
    cause: String,
    output: String,
}

/// The adapter's process, if the server started it. Dropping this kills it.
#[derive(Default)]
struct Child {
    task: Option<(JoinHandle<(Exit, Output)>, DropGuard)>,
    exited: CancellationToken,
}

impl Child {
    async fn start(source: &Source) -> std::io::Result<Self> {
        let Source::Command { launch, runner } = source else {
            return Ok(Self::default());
        };
        let process = process::spawn(launch.clone(), runner.clone()).await?;
        let kill = CancellationToken::new();
        let exited = CancellationToken::new();
        let killed = kill.clone();
        let on_exit = exited.clone().drop_guard();
        let task = tokio::spawn(async move {
            let _on_exit = on_exit;
            let mut output = Output::new();
            let exit = process.supervise(killed, |line| output.push(&line)).await;
            (exit, output)
        });
        let task = Some((task, kill.drop_guard()));
        Ok(Self { task, exited })
    }

    /// Kills the process, and returns a failure with `cause`. If the process had exited by itself,
    /// the failure gives its exit status instead.
    async fn end(self, cause: impl ToString) -> Failure {
        let ended = match self.task {
            Some((task, kill)) => {
                drop(kill);
                task.await.ok()
            }
            None => None,
        };
        let exit = ended.as_ref().map(|(exit, _)| exit);
        Failure {
            cause: match exit.filter(|exit| !exit.killed).map(|exit| exit.code) {
                Some(Some(code)) => format!("the adapter exited with code {code}"),
                Some(None) => "the adapter died of a signal".to_owned(),
                None => cause.to_string(),
            },
            output: ended.map_or_else(String::new, |(_, output)| output.summary()),
        }
    }
}

impl Failure {
    /// Formats the failure as one line, for each pod's warning. The line includes the output,
    /// because a server that a run starts for itself keeps no log, and its trace needs the output.
    fn in_one_line(self) -> String {
        const CHARS_KEPT_AT_EACH_END: usize = 400;
        let lines = Vec::from_iter(self.output.lines().skip(1).map(str::trim));
        let mut chars = Vec::from_iter(lines.join(" | ").chars());
        if chars.len() > 2 * CHARS_KEPT_AT_EACH_END {
            chars.splice(
                CHARS_KEPT_AT_EACH_END..chars.len() - CHARS_KEPT_AT_EACH_END,
                " ... ".chars(),
            );
        }
        match String::from_iter(chars) {
            output if output.is_empty() => self.cause,
            output => format!("{} (its last output: {output})", self.cause),
        }
    }
}

impl Lifecycle {
    pub fn new(source: Source, hellos: Hellos, timeout: Option<Duration>) -> Self {
        Self {
            source,
            hellos,
            timeout,
            current_process: CurrentProcess::default(),
            down_reason: watch::Sender::new(None),
        }
    }

    pub async fn connect(&mut self) -> Result<RunningAdapter, Failure> {
        // Any hello that waits here was left by a process that has since been ended.
        while matches!(self.source, Source::Command { .. }) && self.hellos.try_recv().is_ok() {}
        let child = Child::start(&self.source).await.map_err(|error| Failure {
            cause: error.to_string(),
            output: String::new(),
        })?;
        let hello = child.exited.run_until_cancelled(self.hellos.recv());
        let (hello, channel) = match within(self.timeout, "did not say hello", hello).await {
            Ok(Some(Some(greeting))) => greeting,
            Ok(_) => return Err(child.end("the adapter ended").await),
            Err(error) => return Err(child.end(error).await),
        };
        let services = match services_of(&hello) {
            Ok(services) => services,
            // The adapter is killed before its socket closes. Otherwise it could exit by itself,
            // and its exit code would be reported in place of the real cause.
            Err(cause) => {
                let ended = child.end(&cause).await;
                return Err(Failure { cause, ..ended });
            }
        };
        let (sender, opens) = mpsc::channel(OPEN_QUEUE_CAPACITY);
        let hung = CancellationToken::new();
        *self.current_process.lock() = Some(Process {
            opens: sender,
            hung: hung.clone(),
        });
        Ok(RunningAdapter {
            services,
            channel,
            opens,
            hung,
            child,
        })
    }

    /// Restarts the adapter whenever it ends. Once `stop` is cancelled, ends it and returns.
    pub async fn run(mut self, mut running: RunningAdapter, stop: CancellationToken) {
        let services = running.services.clone();
        let mut backoff = FIRST_BACKOFF;
        loop {
            let began = Instant::now();
            let cause = stop.run_until_cancelled(running.serve()).await;
            let ended = running.end(cause.as_deref().unwrap_or_default()).await;
            if began.elapsed() > MAX_BACKOFF {
                backoff = FIRST_BACKOFF;
            }
            let restarting = self.restart(ended.in_one_line(), &services, &mut backoff);
            let Some(next) = stop.run_until_cancelled(restarting).await else {
                return;
            };
            running = next;
        }
    }

    async fn restart(
        &mut self,
        mut cause: String,
        services: &Services,
        backoff: &mut Duration,
    ) -> RunningAdapter {
        loop {
            if let Source::Attached = self.source {
                self.report(format!("{cause}; waiting for the next"));
            } else {
                self.report(format!(
                    "{cause}; it starts again in {}",
                    duration(*backoff)
                ));
                tokio::time::sleep(*backoff).await;
                *backoff = (*backoff * 2).min(MAX_BACKOFF);
            }
            cause = match self.connect().await {
                Ok(running) if running.services == *services => {
                    tracing::info!("the adapter is back");
                    self.down_reason.send_replace(None);
                    return running;
                }
                Ok(other) => {
                    let cause = "the adapter came back with other links than at the start";
                    other.end(cause).await.cause
                }
                Err(failure) => failure.in_one_line(),
            };
        }
    }

    fn report(&self, down_reason: String) {
        tracing::warn!("{down_reason}");
        self.down_reason.send_replace(Some(down_reason));
    }
}

impl RunningAdapter {
    /// Passes sessions to the adapter, and returns why it can take no more.
    async fn serve(&mut self) -> String {
        let serving = async {
            loop {
                tokio::select! {
                    Some(open) = self.opens.recv() => self.channel.write([Message::Open(open)]).await,
                    line = self.channel.read_line() => return line,
                }
            }
        };
        let exited = &self.child.exited;
        let served = exited.run_until_cancelled(serving);
        let Some(served) = self.hung.run_until_cancelled(served).await else {
            return "the adapter hung for longer than limits.adapter-timeout, and was ended"
                .to_owned();
        };
        match served {
            Some(Err(error)) => error.to_string(),
            Some(Ok(Some(_))) => "the adapter sent a second line on its control socket".to_owned(),
            Some(Ok(None)) | None => {
                self.opens.close();
                if self.child.task.is_some() {
                    let _ = tokio::time::timeout(EXIT_GRACE, exited.cancelled()).await;
                }
                "the adapter closed its control socket".to_owned()
            }
        }
    }

    async fn end(self, cause: &str) -> Failure {
        drop(self.opens);
        self.child.end(cause).await
    }
}

fn services_of(hello: &Hello) -> Result<Services, String> {
    if hello.version != VERSION {
        return Err(format!(
            "the adapter has version {} of the contract, and this server has version {VERSION}",
            hello.version
        ));
    }
    let all = [Link::Munga, Link::Launcher, Link::Provisioning].into_iter();
    let links = Vec::from_iter(all.filter(|link| hello.links().any(|it| it == *link)));
    if links.is_empty() {
        return Err("the adapter serves no link".to_owned());
    }
    Ok(Services {
        owns_provisioning: hello.owns_provisioning_sockets && links.contains(&Link::Provisioning),
        links,
    })
}
