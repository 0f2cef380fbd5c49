//! A command on Unix, which runs under a keeper process.

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::process::{Child, Command};

use super::keeper::{self, NO_SIGNAL, Report};
use super::{Launch, Mode, StopRequest};
use crate::util::os::own_program;

/// A running command. Dropping this value ends the command and all that it started.
pub struct Process {
    keeper: Child,
    requests: OwnedWriteHalf,
    reports: Lines<BufReader<OwnedReadHalf>>,
    /// The command's process id, once the keeper has reported it.
    command_id: Option<Pid>,
    status: Option<ExitStatus>,
}

impl Process {
    pub fn start(launch: Launch) -> io::Result<Self> {
        let (own_end, keepers_end) = UnixStream::pair()?;
        // No other child can inherit this end, since this program starts them all on one thread.
        fcntl_setfd(&keepers_end, FdFlags::empty())?;

        let mut command = Command::from(own_program("vpod-keeper")?);
        command.args(keeper::arguments(keepers_end.as_raw_fd(), &launch));
        if launch.mode == Mode::Background {
            command.process_group(0);
        }
        launch.configure(&mut command);
        let (reports, requests) = own_end.into_split();
        Ok(Self {
            keeper: command.spawn()?,
            requests,
            reports: BufReader::new(reports).lines(),
            command_id: None,
            status: None,
        })
    }

    /// Returns the command's process id, or `None` if its keeper was killed first. It fails if the
    /// command could not be started.
    pub async fn id(&mut self) -> io::Result<Option<u32>> {
        while self.command_id.is_none() && self.read_report().await? {}
        Ok(self.command_id.map(|id| id.as_raw_nonzero().get() as u32))
    }

    /// Returns false once the keeper has no more to say.
    async fn read_report(&mut self) -> io::Result<bool> {
        // A keeper that exits with a request unread resets the socket, after its last report.
        let Ok(Some(line)) = self.reports.next_line().await else {
            return Ok(false);
        };
        match serde_json::from_str(&line)? {
            Report::Started(id) => self.command_id = Pid::from_raw(id),
            Report::Failed(cause) => return Err(io::Error::other(cause)),
            Report::Ended(status) => self.status = Some(ExitStatus::from_raw(status)),
        }
        Ok(true)
    }

    /// Returns once the command has ended, and the processes that end with it. It fails if the
    /// command could not be started. Cancelling it loses nothing.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        while self.read_report().await? {}
        let keepers_status = self.keeper.wait().await?;
        if let Some(status) = self.status {
            return Ok(status);
        }
        // Someone has killed the keeper, so nothing else would end the command.
        if let Some(command_id) = self.command_id.take() {
            let _ = kill_process(command_id, Signal::KILL);
        }
        Ok(keepers_status)
    }

    pub(super) async fn request_stop(&mut self, request: StopRequest) {
        let signal = request.map_or(NO_SIGNAL, |signal| signal.as_raw() as u8);
        // The keeper may have ended by now.
        let _ = self.requests.write_u8(signal).await;
    }

    pub(super) async fn kill(&mut self) {
        self.request_stop(Some(Signal::KILL)).await;
    }
}

pub(super) fn has_died(status: ExitStatus) -> bool {
    status.signal().is_some()
}

/// The code that a shell reports.
pub fn exit_code(status: ExitStatus) -> u8 {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.and_then(|code| code.try_into().ok()).unwrap_or(1)
}

/// Keeps the terminal's Ctrl+C from a server, which must outlast the command that uses it.
pub fn shield_from_ctrl_c(command: &mut Command) {
    command.process_group(0);
}
