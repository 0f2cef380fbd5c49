//! Running a command on leased pods, and stopping it if the lease is lost.

use std::ffi::OsString;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use super::environment::PreparedCommand;
use super::error::Error;
use super::held::{Lease, LeaseLoss};
use super::variables;
use crate::client::testbed::process::{Mode, Process};
use crate::client::testbed::signals::{Interrupt, TERMINATE};
use crate::util::scratch;

/// How long a command has to end by itself once it is asked to.
pub const GRACE: Duration = Duration::from_secs(5);

pub enum CommandEnd {
    Exited(ExitStatus),
    /// The command was stopped, since a part of its lease was lost.
    LeaseLost(LeaseLoss),
}

/// Keeps the lease alive for as long as the command runs. The caller releases it.
pub async fn supervise(
    lease: &Lease,
    ttl: Duration,
    words: &[OsString],
) -> Result<CommandEnd, Error> {
    let cannot_run = |cause| Error::cannot_run(words, cause);
    let interrupt = Interrupt::listen().map_err(cannot_run)?;
    scratch::remove_abandoned();
    let mut prepared = PreparedCommand::new(lease, words).await?;
    // These pods are not those of a `run` around this command, so a fixture must restore them.
    prepared.remove(variables::RUN);
    let launch = prepared.launch(Mode::LeavesChildren, Stdio::inherit(), Stdio::inherit());
    let mut running = Process::start(launch).map_err(cannot_run)?;
    let until_exit = async {
        tokio::select! {
            status = running.wait() => status,
            request = interrupt.wait() => running.stop(request, GRACE).await,
        }
    };
    let lost = tokio::select! {
        status = until_exit => return status.map(CommandEnd::Exited).map_err(cannot_run),
        lost = lease.keep_alive(ttl) => lost,
    };
    running.stop(TERMINATE, GRACE).await.map_err(cannot_run)?;
    Ok(CommandEnd::LeaseLost(lost))
}
