//! The keeper is a second `vpodctl` process that sits between `vpodctl` and a user's command.
//!
//! It adopts the command's orphans, so it can end exactly that command's processes, even after
//! `kill -9` of `vpodctl`. The two share a socket. Each byte that comes on it is a request to stop
//! the command, with the signal to send, and its closing means that `vpodctl` is gone.

use std::ffi::OsString;
use std::io;
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::signal::unix::{SignalKind, signal};

use super::{Launch, Mode};
use crate::client::testbed::signals::Interrupt;
use crate::util::os;

const FLAG: &str = "--internal-keeper";
/// This stop request means that the terminal has already sent Ctrl+C to the command, unless the
/// command runs in the background.
pub const NO_SIGNAL: u8 = 0;

/// A message from the keeper to `vpodctl`. Each is sent as one line of JSON.
#[derive(Serialize, Deserialize)]
pub enum Report {
    /// The command has started, with this process id.
    Started(i32),
    /// The command could not be started, for this reason.
    Failed(String),
    /// The command has ended, with this raw wait status.
    Ended(i32),
}

struct Keeper {
    socket: RawFd,
    mode: Mode,
    /// The folder to remove if `vpodctl` is gone. The path is empty if there is none.
    scratch_folder: PathBuf,
    command: Command,
}

/// The keeper's command line, which `Keeper::from_arguments` reads.
pub fn arguments(socket: RawFd, launch: &Launch) -> Vec<OsString> {
    let mut arguments = vec![
        FLAG.into(),
        socket.to_string().into(),
        <&str>::from(launch.mode).into(),
        launch.scratch_folder.clone().unwrap_or_default().into(),
    ];
    arguments.extend_from_slice(&launch.words);
    arguments
}

/// Never returns if this process was started as a keeper. Call it first thing in `main`.
pub fn run_if_keeper() {
    let Some(keeper) = Keeper::from_arguments() else {
        return;
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build();
    let outcome = runtime.and_then(|runtime| runtime.block_on(keeper.run()));
    std::process::exit(outcome.is_err().into());
}

impl Keeper {
    fn from_arguments() -> Option<Self> {
        let mut arguments = std::env::args_os().skip(1);
        arguments.next().filter(|first| first == FLAG)?;
        let socket = arguments.next()?.to_str()?.parse().ok()?;
        let mode = arguments.next()?.to_str()?.parse().ok()?;
        let scratch_folder = arguments.next()?.into();
        let mut command = Command::new(arguments.next()?);
        command.args(arguments);
        Some(Self {
            socket,
            mode,
            scratch_folder,
            command,
        })
    }

    async fn run(mut self) -> io::Result<()> {
        let mut socket = os::inherited_socket(self.socket)?;
        let mut child_changes = signal(SignalKind::child())?;
        let interrupt = Interrupt::listen()?;
        let command_id = match self.start() {
            Ok(command_id) => command_id,
            Err(error) => {
                report(&mut socket, Report::Failed(error.to_string())).await;
                return Ok(());
            }
        };
        report(&mut socket, Report::Started(command_id.as_raw_pid())).await;
        pass_signals_to_parent(interrupt);

        let mut was_stopped = false;
        let mut is_parent_gone = false;
        let status = loop {
            if let Some(status) = reap_children(command_id) {
                break status;
            }
            tokio::select! {
                _ = child_changes.recv() => {}
                request = socket.read_u8(), if !is_parent_gone => {
                    was_stopped = true;
                    is_parent_gone = request.is_err();
                    self.signal(command_id, request.unwrap_or(Signal::KILL.as_raw() as u8));
                }
            }
        };
        if self.mode == Mode::Background {
            // Where a process cannot adopt orphans, as on macOS, only its group finds them.
            let _ = process::kill_process_group(command_id, Signal::KILL);
        }
        if was_stopped || self.mode != Mode::LeavesChildren {
            os::kill_children();
        }
        if is_parent_gone {
            let _ = std::fs::remove_dir_all(&self.scratch_folder);
        }
        report(&mut socket, Report::Ended(status.as_raw())).await;
        Ok(())
    }

    fn start(&mut self) -> io::Result<Pid> {
        os::adopt_orphans()?;
        if self.mode == Mode::Background {
            // A group of its own keeps a script's `kill 0` from the other commands. The terminal
            // would stop such a group as soon as it touched the terminal.
            self.command.process_group(0);
            os::ignore_terminal_stops();
        }
        let command = self.command.spawn()?;
        // A command that has the terminal stays in the group of `vpodctl`. The keeper leaves it,
        // so that it survives whatever is sent to that group.
        let _ = process::setpgid(None, None);
        Ok(Pid::from_child(&command))
    }

    fn signal(&self, command_id: Pid, request: u8) {
        let signal = Signal::from_named_raw(request.into());
        // The command may have ended by now.
        let _ = match (self.mode, signal) {
            (Mode::Background, signal) => {
                process::kill_process_group(command_id, signal.unwrap_or(Signal::INT))
            }
            (_, Some(signal)) => process::kill_process(command_id, signal),
            (_, None) => Ok(()),
        };
    }
}

/// Reaps every child that has ended, and returns the status of the command if it is among them.
fn reap_children(command_id: Pid) -> Option<WaitStatus> {
    while let Ok(Some((child, status))) = process::wait(WaitOptions::NOHANG) {
        if child == command_id {
            return Some(status);
        }
    }
    None
}

/// Forwards a signal to `vpodctl`, which then stops the command cleanly. A command that signals its
/// parent intends to reach `vpodctl`.
fn pass_signals_to_parent(interrupt: Interrupt) {
    let parent = process::getppid();
    tokio::spawn(async move {
        let signal = interrupt.wait().await.unwrap_or(Signal::INT);
        if let Some(parent) = parent
            && process::getppid() == Some(parent)
        {
            let _ = process::kill_process(parent, signal);
        }
    });
}

/// Errors are ignored, because the command must be ended even if `vpodctl` is gone.
async fn report(socket: &mut UnixStream, report: Report) {
    let line = serde_json::to_string(&report).unwrap_or_default() + "\n";
    let _ = socket.write_all(line.as_bytes()).await;
}
