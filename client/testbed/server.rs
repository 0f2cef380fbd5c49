//! A `vpod-server` that belongs to one run, and ends with it.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::{Child, ChildStdin, Command};
use tokio::time::timeout;

use super::capture::Capture;
use super::process::shield_from_ctrl_c;
use super::signals::Interrupt;
use crate::util::scratch::ScratchFolder;

const READY_POLL: Duration = Duration::from_millis(1);
/// How long the server may take to exit. It needs up to 2 s to stop, and then removes its pods'
/// games.
const EXIT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot start vpod-server, which must be beside vpodctl or on PATH: {0}")]
    Spawn(io::Error),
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
}

impl ServerOptions {
    fn to_flags(&self) -> Vec<OsString> {
        let values = [
            ("--pods", self.pods.map(|it| it.to_string().into())),
            ("--seed", self.seed.map(|it| it.to_string().into())),
            ("--speed", self.speed.map(|it| it.to_string().into())),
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
    process: ServerProcess,
}

struct ServerProcess {
    child: Child,
    /// An ephemeral server cleans up and exits when this closes, also if `vpodctl` is killed.
    stdin: Option<ChildStdin>,
    errors: Capture,
}

#[derive(serde::Deserialize)]
struct ReadyFileContents {
    listen: SocketAddr,
}

fn program() -> PathBuf {
    let name = format!("vpod-server{}", std::env::consts::EXE_SUFFIX);
    let beside = std::env::current_exe().map(|own| own.with_file_name(&name));
    beside.ok().filter(|it| it.is_file()).unwrap_or(name.into())
}

impl OwnServer {
    /// If this fails, the server has ended and left nothing behind.
    pub async fn start(options: &ServerOptions, interrupt: &Interrupt) -> Result<Self, StartError> {
        let folder = ScratchFolder::new()?;
        let ready_file = folder.path().join("ready.json");
        let mut process = ServerProcess::spawn(&options.to_flags(), &ready_file)?;
        let ready = tokio::select! {
            ready = process.wait_until_ready(&ready_file) => ready,
            _ = interrupt.wait() => Err(StartError::Interrupted),
        };
        match ready {
            Ok(ReadyFileContents { listen }) => Ok(Self { listen, process }),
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
    fn spawn(flags: &[OsString], ready_file: &Path) -> Result<Self, StartError> {
        let mut errors = Capture::default();
        let (_, stderr) = errors.silently()?;
        let mut command = Command::new(program());
        command.args(["--isolated", "--record", "--ready-file"]);
        command.arg(ready_file).args(flags);
        command.stdin(Stdio::piped());
        command.stdout(Stdio::null());
        command.stderr(stderr);
        shield_from_ctrl_c(&mut command);
        let mut child = command.spawn().map_err(StartError::Spawn)?;
        Ok(Self {
            stdin: child.stdin.take(),
            child,
            errors,
        })
    }

    async fn wait_until_ready(
        &mut self,
        ready_file: &Path,
    ) -> Result<ReadyFileContents, StartError> {
        loop {
            if let Ok(bytes) = fs::read(ready_file) {
                return Ok(serde_json::from_slice(&bytes).map_err(io::Error::other)?);
            }
            if let Ok(status) = timeout(READY_POLL, self.child.wait()).await {
                self.errors.drain().await;
                return Err(StartError::Exited {
                    code: status?.code(),
                    errors: self.errors.text(),
                });
            }
        }
    }

    async fn stop(mut self) {
        self.stdin = None;
        if timeout(EXIT_TIMEOUT, self.child.wait()).await.is_err() {
            let _ = self.child.kill().await;
        }
    }
}
