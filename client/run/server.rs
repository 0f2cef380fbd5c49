//! A `vpod-server` that belongs to one run, and ends with it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use tempfile::TempDir;
use tokio::process::{ChildStdin, Command};
use tokio::time::timeout;

use super::process::Process;
use crate::util::text;

const READY_POLL: Duration = Duration::from_millis(1);
/// The server takes up to 2 s, and then removes its pods' games.
const EXIT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot start vpod-server, which must be beside vpodctl or on PATH: {0}")]
    Spawn(#[from] io::Error),
    /// With its exit code.
    #[error("the server did not start:\n  {}", .1.trim().replace('\n', "\n  "))]
    Exited(Option<i32>, String),
}

pub struct OwnServer {
    pub listen: SocketAddr,
    process: Process,
    /// An ephemeral server exits when this closes, also if `vpodctl` is killed.
    stdin: Option<ChildStdin>,
    _folder: TempDir,
}

#[derive(serde::Deserialize)]
struct Ready {
    listen: SocketAddr,
}

fn program() -> PathBuf {
    let name = format!("vpod-server{}", std::env::consts::EXE_SUFFIX);
    let beside = std::env::current_exe().map(|own| own.with_file_name(&name));
    beside.ok().filter(|it| it.is_file()).unwrap_or(name.into())
}

impl OwnServer {
    pub async fn start(flags: &[OsString]) -> Result<Self, StartError> {
        let folder = TempDir::with_prefix("vpod-run-")?;
        let file = |name| folder.path().join(name);
        let mut command = Command::new(program());
        command.args(["--isolated", "--record", "--ready-file"]);
        command.arg(file("ready")).args(flags);
        command.stdin(Stdio::piped()).stdout(Stdio::null());
        let mut process = Process::start_helper(command.stderr(File::create(file("errors"))?))?;
        let stdin = process.child.stdin.take();
        let ready: Ready = loop {
            if let Ok(bytes) = fs::read(file("ready")) {
                break serde_json::from_slice(&bytes).map_err(io::Error::other)?;
            }
            if let Ok(status) = timeout(READY_POLL, process.child.wait()).await {
                let errors = text::decode(&fs::read(file("errors"))?).into_owned();
                return Err(StartError::Exited(status?.code(), errors));
            }
        };
        Ok(Self {
            listen: ready.listen,
            process,
            stdin,
            _folder: folder,
        })
    }

    pub async fn stop(mut self) {
        self.stdin = None;
        let _ = timeout(EXIT_TIMEOUT, self.process.child.wait()).await;
    }
}
