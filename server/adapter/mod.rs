//! The adapter's process and sockets. What its sessions mean to a pod is in `runtime/links/adapted/`.

mod channel;
mod gate;
mod lifecycle;
mod output;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

pub use channel::{Channel, reset_on_close};
use gate::Gate;

use super::journal::secrets;
use super::process::Launch;
use crate::api::adapter::v1::{Endpoint, Open};
use crate::api::json;
use crate::api::v1::Link;
use crate::util::whole_file::write_private;

const FILE_VARIABLE: &str = "VPOD_ADAPTER_FILE";

#[derive(Debug, thiserror::Error)]
pub enum AdapterError {
    #[error("the adapter is not running")]
    Down,
    #[error("the adapter {0} within {limit} (limits.adapter-timeout)", limit = humantime::format_duration(*.1))]
    Timeout(&'static str, Duration),
    #[error("the adapter sent a bad line: {0}")]
    BadLine(String),
    #[error("the adapter closed its socket")]
    Closed,
}

/// Where the adapter comes from.
pub enum Source {
    /// The server starts the adapter. On other systems, a Windows program goes through the runner.
    Command { launch: Launch, runner: Vec<String> },
    /// Someone else starts the adapter, and may pause it, so it has no time limits.
    Attached,
}

pub struct Adapter {
    /// The links that the adapter named in its first hello.
    pub links: Vec<Link>,
    /// Whether the adapter binds the provisioning ports itself.
    pub owns_provisioning: bool,
    /// Why the adapter is down, or `None` while it runs.
    pub down_reason: watch::Receiver<Option<String>>,
    /// An attached adapter has no time limit, since a debugger may pause it.
    pub timeout: Option<Duration>,
    gate: Arc<Gate>,
    current_process: CurrentProcess,
    /// When the adapter last took a session, or sent a line in one.
    last_heard: Mutex<Instant>,
    stop: CancellationToken,
    task: Mutex<Option<tokio::task::JoinHandle<()>>>,
    file: Mutex<Option<EndpointFile>>,
}

/// The newest process that has said hello.
type CurrentProcess = Arc<Mutex<Option<Process>>>;

/// One run of the adapter, from its hello to its end.
#[derive(Clone)]
pub struct Process {
    /// Each `Open` message sent here is written to the adapter's control socket.
    opens: mpsc::Sender<Open>,
    /// Cancelling this ends the process, which is then started again.
    hung: CancellationToken,
}

impl Process {
    pub fn has_ended(&self) -> bool {
        self.opens.is_closed()
    }

    pub async fn ended(&self) {
        self.opens.closed().await;
    }
}

/// The file that tells the adapter the server's address and secret. Dropping this deletes it.
struct EndpointFile(PathBuf);

impl Drop for EndpointFile {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

impl Adapter {
    /// Writes the endpoint to `file`, and returns once the adapter has said hello.
    pub async fn start(mut source: Source, file: PathBuf, limit: Duration) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let endpoint = Endpoint {
            address: listener.local_addr()?.to_string(),
            secret: gate::new_secret(),
        };
        secrets::remember_permanent(&endpoint.secret);
        let file = std::path::absolute(file)?;
        write_private(&file, json::to_string(&endpoint).as_bytes()).map_err(|error| {
            io::Error::other(format!("cannot write {}: {error}", file.display()))
        })?;
        let timeout = match &mut source {
            Source::Command { launch, .. } => {
                launch.variables.push((FILE_VARIABLE, file.clone().into()));
                Some(limit)
            }
            Source::Attached => {
                let file = file.display();
                tracing::info!("waiting for an adapter; start it with {FILE_VARIABLE}={file}");
                None
            }
        };
        let file = Mutex::new(Some(EndpointFile(file)));
        let (gate, hellos) = Gate::open(listener, endpoint.secret);
        let mut lifecycle = lifecycle::Lifecycle::new(source, hellos, timeout);
        let first = lifecycle.connect().await.map_err(io::Error::other)?;
        let stop = CancellationToken::new();
        Ok(Self {
            links: first.services.links.clone(),
            owns_provisioning: first.services.owns_provisioning,
            down_reason: lifecycle.down_reason.subscribe(),
            timeout,
            gate,
            current_process: lifecycle.current_process.clone(),
            last_heard: Mutex::new(Instant::now()),
            task: Mutex::new(Some(tokio::spawn(lifecycle.run(first, stop.clone())))),
            stop,
            file,
        })
    }

    /// Returns once the adapter's processes are gone.
    pub async fn stop(&self) {
        self.stop.cancel();
        self.file.lock().take();
        let task = self.task.lock().take();
        if let Some(task) = task {
            let _ = task.await;
        }
    }

    /// Opens a session that is no connection, and so has only a message socket.
    pub async fn open_messages(&self) -> Result<(Process, Channel), AdapterError> {
        let mut messages = self.gate.ticket();
        let open = Open {
            message_ticket: messages.text.clone(),
            byte_ticket: String::new(),
        };
        self.open(open, messages.redeemed()).await
    }

    /// Opens a session for a console's connection, which has a message socket and a byte socket.
    pub async fn open_connection(&self) -> Result<(Process, Channel, Channel), AdapterError> {
        let mut messages = self.gate.ticket();
        let mut bytes = self.gate.ticket();
        let open = Open {
            message_ticket: messages.text.clone(),
            byte_ticket: bytes.text.clone(),
        };
        let both = async { tokio::join!(messages.redeemed(), bytes.redeemed()) };
        let (process, (messages, bytes)) = self.open(open, both).await?;
        Ok((process, messages, bytes))
    }

    async fn open<T>(
        &self,
        open: Open,
        sockets: impl Future<Output = T>,
    ) -> Result<(Process, T), AdapterError> {
        let process = self
            .current_process
            .lock()
            .clone()
            .ok_or(AdapterError::Down)?;
        let opened = async {
            let sent = process.opens.send(open).await;
            sent.map_err(|_| AdapterError::Down)?;
            tokio::select! {
                sockets = sockets => Ok(sockets),
                () = process.ended() => Err(AdapterError::Down),
            }
        };
        let in_time = self.within("did not take the session", opened).await;
        // An adapter that takes no new session is of no use, even if it still serves its old ones.
        let opened = in_time.inspect_err(|_| process.hung.cancel())?;
        let sockets = opened?;
        self.mark_alive();
        Ok((process, sockets))
    }

    pub fn mark_alive(&self) {
        *self.last_heard.lock() = Instant::now();
    }

    /// Restarts the adapter after a session's timeout, but only if its other sessions are silent
    /// too. One timeout may be one stuck thread, and a restart would cut every pod's connections.
    pub fn restart_if_hung(&self, process: &Process, error: &AdapterError) {
        if let AdapterError::Timeout(_, limit) = error
            && self.last_heard.lock().elapsed() >= *limit / 2
        {
            process.hung.cancel();
        }
    }

    /// Runs `work` within the adapter's time limit. For the timeout's message, `what` says what the
    /// adapter failed to do.
    pub async fn within<T>(
        &self,
        what: &'static str,
        work: impl Future<Output = T>,
    ) -> Result<T, AdapterError> {
        within(self.timeout, what, work).await
    }
}

async fn within<T>(
    limit: Option<Duration>,
    what: &'static str,
    work: impl Future<Output = T>,
) -> Result<T, AdapterError> {
    let Some(limit) = limit else {
        return Ok(work.await);
    };
    let result = tokio::time::timeout(limit, work).await;
    result.map_err(|_| AdapterError::Timeout(what, limit))
}
