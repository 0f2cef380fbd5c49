//! `lease run`: holds a lease for exactly as long as a command runs.

use std::ffi::OsString;
use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use futures_util::future::join_all;

use super::{LeaseKey, Part, PreparedCommand, end, keep_alive};
use crate::client::cli::{Exit, Failure, Outcome, output};
use crate::client::run::process::{self, Mode, Process};
use crate::client::run::signals::{Interrupt, TERMINATE};
use crate::util::scratch;

/// How long a command has to end by itself once it is asked to.
pub const GRACE: Duration = Duration::from_secs(5);

pub async fn run(parts: Vec<Part<'_>>, ttl: Duration, words: &[OsString]) -> Outcome {
    let ended = supervise(&parts, ttl, words).await;
    if let Ok(CommandEnd::LeaseLost(place, cause)) = ended {
        let lost = cause.about("the lease was lost, so the command was stopped");
        return Failure::gather(
            [lost]
                .into_iter()
                .chain(release_after_run(&parts, Some(place)).await.err()),
        );
    }
    let released = release_after_run(&parts, None).await;
    match ended {
        Ok(CommandEnd::Exited(status)) if !status.success() => {
            let message = released.err().map(|failure| failure.message);
            let exit = Exit::Child(process::exit_code(status));
            Err(Failure::new(exit, message.unwrap_or_default()))
        }
        ended => Failure::gather(ended.err().into_iter().chain(released.err())),
    }
}

/// All the parts but the one at the place `lost`.
pub async fn release_after_run(parts: &[Part<'_>], lost: Option<usize>) -> Outcome {
    let held = (0..).zip(parts).filter(|(place, _)| Some(*place) != lost);
    let ends = held.map(async |(_, (server, lease))| {
        let failure = end(server, LeaseKey::Token(lease.token.clone()))
            .await
            .err()?;
        if failure.exit == Exit::Unreachable {
            output::warning(format!("the lease may last until it runs out: {failure}"));
            return None;
        }
        Some(server.prefix(failure).about("releasing the lease"))
    });
    Failure::gather(join_all(ends).await.into_iter().flatten())
}

enum CommandEnd {
    Exited(ExitStatus),
    /// With the place of the part.
    LeaseLost(usize, Failure),
}

pub fn cannot_run(words: &[OsString], error: io::Error) -> Failure {
    Failure::failed(format!("cannot run {}: {error}", words[0].display()))
}

async fn supervise(parts: &[Part<'_>], ttl: Duration, words: &[OsString]) -> Outcome<CommandEnd> {
    let cannot_run = |error| cannot_run(words, error);
    let interrupt = Interrupt::listen().map_err(cannot_run)?;
    scratch::remove_abandoned();
    let mut prepared = PreparedCommand::new(parts, words).await?;
    // These pods are not those of a `run` around this command, so a fixture must restore them.
    prepared.remove("VPOD_RUN");
    let launch = prepared.launch(Mode::LeavesChildren, Stdio::inherit(), Stdio::inherit());
    let mut running = Process::start(launch).map_err(cannot_run)?;
    let until_exit = async {
        tokio::select! {
            status = running.wait() => status,
            request = interrupt.wait() => running.stop(request, GRACE).await,
        }
    };
    let (place, lost) = tokio::select! {
        status = until_exit => return Ok(CommandEnd::Exited(status.map_err(cannot_run)?)),
        lost = keep_alive(parts, ttl) => lost,
    };
    running.stop(TERMINATE, GRACE).await.map_err(cannot_run)?;
    Ok(CommandEnd::LeaseLost(place, lost))
}
