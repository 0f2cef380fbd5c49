//! Child processes, whose descendants are killed when they end.
//!
//! Each app runs under a [supervisor]: the server's executable, started with a private flag.

mod output;
mod runner;
mod supervisor;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio_util::sync::CancellationToken;

use super::platform::ProcessTree;
use output::Output;
pub use runner::{BatchError, batch_launch, can_run_batch};
use supervisor::Report;
pub use supervisor::run_if_supervisor;

/// A program to start. Its paths are paths on this machine, and not under a pod's `C:\Games`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    pub directory: PathBuf,
    /// Added to the server's own environment, from which `VPOD_*` is left out.
    pub variables: Vec<(&'static str, OsString)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit {
    /// The exit code, or `None` if the app did not exit by itself.
    pub code: Option<i32>,
    /// Whether the server killed the app.
    pub killed: bool,
}

/// A running app. Dropping it ends the tree too, but without waiting.
pub struct Process {
    id: u32,
    supervisor: Supervisor,
}

struct Supervisor {
    child: Child,
    tree: ProcessTree,
    stdin: ChildStdin,
    reports: BufReader<ChildStdout>,
    output: ChildStderr,
}

/// Starts an app. Off Windows, a Windows program starts through `runner`, such as `["wine"]`.
pub async fn spawn(launch: Launch, runner: Vec<String>) -> io::Result<Process> {
    let program = launch.program.clone();
    let started = async {
        let start = move || {
            let launch = runner::with_runner(launch, &runner)?;
            Supervisor::start(&launch)
        };
        let mut supervisor = tokio::task::spawn_blocking(start).await??;
        supervisor.stdin.write_all(supervisor::START).await?;
        supervisor.stdin.flush().await?;
        let mut report = next_report(&mut supervisor.reports).await;
        if matches!(report, Some(Report::Busy)) {
            tracing::info!("{program:?} is open for writing, so its start waits");
            report = next_report(&mut supervisor.reports).await;
        }
        match report {
            Some(Report::Started(id)) => Ok(Process { id, supervisor }),
            Some(Report::Failed(cause)) => {
                supervisor.child.wait().await?;
                Err(io::Error::other(cause))
            }
            _ => Err(io::Error::other("its keeper process ended early")),
        }
    };
    started.await.map_err(|error| {
        let message = format!("cannot start {}: {error}", program.display());
        io::Error::new(error.kind(), message)
    })
}

impl Supervisor {
    fn start(launch: &Launch) -> io::Result<Self> {
        let mut command = Command::from(ProcessTree::supervisor_command()?);
        command.arg(supervisor::FLAG).arg(&launch.directory);
        command.arg(&launch.program).args(&launch.arguments);
        for (name, _) in std::env::vars_os() {
            if name.to_string_lossy().to_uppercase().starts_with("VPOD_") {
                command.env_remove(name);
            }
        }
        command.envs(launch.variables.iter().cloned());
        command.stdin(Stdio::piped());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        let tree = ProcessTree::attach(&child)?;
        Ok(Self {
            tree,
            stdin: child.stdin.take().expect("stdin is piped"),
            reports: BufReader::new(child.stdout.take().expect("stdout is piped")),
            output: child.stderr.take().expect("stderr is piped"),
            child,
        })
    }
}

async fn next_report(reports: &mut BufReader<ChildStdout>) -> Option<Report> {
    let mut line = String::new();
    reports.read_line(&mut line).await.ok()?;
    serde_json::from_str(&line).ok()
}

impl Process {
    /// The app's own process id.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// Feeds `output` with the app's lines until it exits or `kill` is cancelled, and returns once
    /// its whole tree is gone. What an app leaves running when it exits is ended too.
    pub async fn supervise(
        self,
        kill: CancellationToken,
        output: impl FnMut(String) + Send,
    ) -> Exit {
        let mut supervisor = self.supervisor;
        let mut output = Output::new(supervisor.output, output);
        let killed = tokio::select! {
            biased;
            () = kill.cancelled() => true,
            _ = supervisor.child.wait() => false,
            never = output.follow() => match never {},
        };
        drop(supervisor.stdin);
        let finished = supervisor.child.wait().await.is_ok_and(|end| end.success());
        supervisor.tree.kill((!finished).then_some(self.id)).await;
        let code = match next_report(&mut supervisor.reports).await {
            Some(Report::Exited(code)) => code,
            _ => None,
        };
        output.finish().await;
        Exit { code, killed }
    }
}
