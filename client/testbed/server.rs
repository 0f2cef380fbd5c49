//! A `vpod-server` that belongs to one run, and ends with it.

use std::ffi::OsString;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use super::capture::Capture;
use super::process::shield_from_ctrl_c;
use super::signals::Interrupt;
use crate::wire::app::SessionKey;

/// How long the server may take to exit. It needs up to 2 s to stop, and then removes its pods'
/// games.
const EXIT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot start vpod-server, which must be beside vpodctl or on PATH: {0}")]
    NotFound(io::Error),
    #[error("cannot start a server: {0}")]
    Io(#[from] io::Error),
    #[error("the server did not start:\n  {}", errors.trim().replace('\n', "\n  "))]
    Exited { code: Option<i32>, errors: String },
    #[error("interrupted")]
    Interrupted,
}

#[derive(Default)]
pub struct ServerOptions {
    pub pods: Option<NonZeroU32>,
    pub seed: Option<u32>,
    pub speed: Option<f64>,
    pub config: Option<PathBuf>,
    pub dialect: Option<PathBuf>,
    /// The address of the first pod. The server waits until no other test has its addresses.
    pub bind: Option<Ipv4Addr>,
    pub key: Option<SessionKey>,
}

impl ServerOptions {
    fn to_flags(&self) -> Vec<OsString> {
        let values = [
            ("--pods", self.pods.map(|it| it.to_string().into())),
            ("--seed", self.seed.map(|it| it.to_string().into())),
            ("--speed", self.speed.map(|it| it.to_string().into())),
            ("--owned-bind", self.bind.map(|it| it.to_string().into())),
            ("--config", self.config.clone().map(OsString::from)),
            ("--dialect", self.dialect.clone().map(OsString::from)),
        ];
        let mut flags = Vec::new();
        for (flag, value) in values {
            if let Some(value) = value {
                flags.extend([flag.into(), value]);
            }
        }
        flags
    }
}

pub struct OwnServer {
    pub listen: SocketAddr,
    pub has_fixed_addresses: bool,
    process: ServerProcess,
}

struct ServerProcess {
    child: Child,
    /// An ephemeral server cleans up and exits when this closes, also if `vpodctl` is killed.
    stdin: Option<ChildStdin>,
    messages: Lines<BufReader<ChildStdout>>,
    errors: Capture,
}

/// A line of the server's standard output. `server/startup/owner.rs` describes them.
#[derive(serde::Deserialize)]
#[serde(rename_all = "camelCase")]
enum Message {
    Warning(String),
    Ready {
        listen: SocketAddr,
    },
    /// A run keeps its addresses until it ends.
    AddressesWanted(serde::de::IgnoredAny),
}

fn program() -> PathBuf {
    let name = format!("vpod-server{}", std::env::consts::EXE_SUFFIX);
    let beside = std::env::current_exe().map(|own| own.with_file_name(&name));
    beside.ok().filter(|it| it.is_file()).unwrap_or(name.into())
}

impl OwnServer {
    /// If this fails, the server has ended and left nothing behind.
    pub async fn start(
        options: &ServerOptions,
        interrupt: &Interrupt,
        warn: &dyn Fn(String),
    ) -> Result<Self, StartError> {
        let mut process = ServerProcess::spawn(options)?;
        let ready = tokio::select! {
            ready = process.wait_until_ready(warn) => ready,
            _ = interrupt.wait() => Err(StartError::Interrupted),
        };
        match ready {
            Ok(listen) => Ok(Self {
                listen,
                has_fixed_addresses: options.bind.is_some(),
                process,
            }),
            Err(error) => {
                process.stop().await;
                Err(error)
            }
        }
    }

    /// Returns what the server printed if it had ended before it was asked to.
    pub async fn stop(mut self) -> Option<String> {
        let Ok(Some(status)) = self.process.child.try_wait() else {
            self.process.stop().await;
            return None;
        };
        self.process.errors.drain().await;
        let errors = self.process.errors.text();
        Some(format!("{status}\n{errors}"))
    }
}

impl ServerProcess {
    fn spawn(options: &ServerOptions) -> Result<Self, StartError> {
        let mut errors = Capture::default();
        let (_, stderr) = errors.silently()?;
        let mut command = Command::new(program());
        command.arg("--owned").args(options.to_flags());
        // Other users can read a command line, but not the variables.
        command.envs(options.key.iter().map(|it| ("VPOD_KEY", hex::encode(it.0))));
        command.stdin(Stdio::piped());
        command.stdout(Stdio::piped());
        command.stderr(stderr);
        shield_from_ctrl_c(&mut command);
        let mut child = command.spawn().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => StartError::NotFound(error),
            _ => StartError::Io(error),
        })?;
        let stdout = child.stdout.take().expect("it was made a pipe");
        Ok(Self {
            stdin: child.stdin.take(),
            messages: BufReader::new(stdout).lines(),
            child,
            errors,
        })
    }

    /// Returns the address of the API.
    async fn wait_until_ready(&mut self, warn: &dyn Fn(String)) -> Result<SocketAddr, StartError> {
        while let Some(line) = self.messages.next_line().await? {
            match serde_json::from_str(&line).map_err(io::Error::other)? {
                Message::Ready { listen } => return Ok(listen),
                Message::Warning(text) => warn(text),
                Message::AddressesWanted(_) => {}
            }
        }
        let status = self.child.wait().await?;
        self.errors.drain().await;
        Err(StartError::Exited {
            code: status.code(),
            errors: self.errors.text(),
        })
    }

    async fn stop(mut self) {
        self.stdin = None;
        if timeout(EXIT_TIMEOUT, self.child.wait()).await.is_err() {
            let _ = self.child.kill().await;
        }
    }
}
