//! `lease run`: holds a lease for exactly as long as a command runs.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitStatus;
use std::time::Duration;

use tempfile::TempPath;
use tokio::process::Command;

use super::end;
use super::renewal::keep_alive;
use crate::api::v1::{self, release_lease_request::Lease as LeaseKey};
use crate::client::cli::args::flags;
use crate::client::cli::{Exit, Failure, Outcome, Server, output};
use crate::client::run::process::{self, Process, Scope};
use crate::client::run::signals::{Interrupt, TERMINATE};
use crate::util::os::private_file;

/// How long a command has to end by itself once it is asked to.
pub const GRACE: Duration = Duration::from_secs(5);

pub async fn run(server: &Server, lease: &v1::Lease, ttl: Duration, words: &[OsString]) -> Outcome {
    let ended = supervise(server, lease, ttl, words).await;
    if let Ok(CommandEnd::LeaseLost(cause)) = ended {
        return Err(cause.about("the lease was lost, so the command was stopped"));
    }
    let released = release_after_run(server, lease).await;
    match ended {
        Ok(CommandEnd::Exited(status)) if !status.success() => {
            let message = released.err().map(|failure| failure.message);
            let exit = Exit::Child(process::exit_code(status));
            Err(Failure::new(exit, message.unwrap_or_default()))
        }
        ended => Failure::gather(ended.err().into_iter().chain(released.err())),
    }
}

pub async fn release_after_run(server: &Server, lease: &v1::Lease) -> Outcome {
    match end(server, LeaseKey::Token(lease.token.clone())).await {
        Err(failure) if failure.exit == Exit::Unreachable => {
            output::warning(format!("the lease may last until it runs out: {failure}"));
            Ok(())
        }
        outcome => (outcome.map(drop)).map_err(|failure| failure.about("releasing the lease")),
    }
}

enum CommandEnd {
    Exited(ExitStatus),
    LeaseLost(Failure),
}

pub fn cannot_run(words: &[OsString], error: io::Error) -> Failure {
    Failure::failed(format!("cannot run {}: {error}", words[0].display()))
}

async fn supervise(
    server: &Server,
    lease: &v1::Lease,
    ttl: Duration,
    words: &[OsString],
) -> Outcome<CommandEnd> {
    let cannot_run = |error| cannot_run(words, error);
    let interrupt = Interrupt::listen().map_err(cannot_run)?;
    let mut prepared = PreparedCommand::new(server, lease, words).await?;
    let mut running = Process::start(&mut prepared.command, Scope::Command).map_err(cannot_run)?;
    let until_exit = async {
        tokio::select! {
            status = running.child.wait() => status,
            request = interrupt.wait() => running.stop(request, GRACE).await,
        }
    };
    let lost = tokio::select! {
        status = until_exit => return Ok(CommandEnd::Exited(status.map_err(cannot_run)?)),
        lost = keep_alive(server, lease, ttl) => lost,
    };
    running.stop(TERMINATE, GRACE).await.map_err(cannot_run)?;
    Ok(CommandEnd::LeaseLost(lost))
}

/// A command with the variables that lead it to its pods.
pub struct PreparedCommand {
    pub command: Command,
    _token_file: Option<TempPath>,
}

impl PreparedCommand {
    pub async fn new(server: &Server, lease: &v1::Lease, words: &[OsString]) -> Outcome<Self> {
        let mut command = process::command(&words[0]);
        command.args(&words[1..]);
        set_pod_variables(&mut command, server, lease).await?;
        let token_file = pass_credentials(&mut command, server);
        Ok(Self {
            _token_file: token_file.map_err(|error| cannot_run(words, error))?,
            command,
        })
    }
}

async fn set_pod_variables(command: &mut Command, server: &Server, lease: &v1::Lease) -> Outcome {
    let selector = v1::PodSelector::of(lease.pod_numbers.clone());
    let (mut numbers, mut addresses) = (Vec::new(), Vec::new());
    for pod in server.list_pods(&selector).await?.pods {
        numbers.push(pod.number.to_string());
        addresses.push(server.pod_ip(&pod).await?.to_string());
    }
    let scheme = if server.tls { "https://" } else { "" };
    command
        .env_remove(flags::LAB)
        .env(flags::SERVER, format!("{scheme}{}", server.address))
        .env(flags::LEASE, &lease.token)
        .env("VPOD_LEASED_PODS", numbers.join(","))
        .env("VPOD_LEASED_ADDRESSES", addresses.join(","));
    Ok(())
}

/// The token of a local server has no file of its own, so it gets a private one for this run.
fn pass_credentials(command: &mut Command, server: &Server) -> io::Result<Option<TempPath>> {
    for (variable, file) in [
        (flags::TOKEN_FILE, &server.files.token_file),
        (flags::CA, &server.files.ca),
        (flags::CLIENT_CERT, &server.files.client_cert),
        (flags::CLIENT_KEY, &server.files.client_key),
    ] {
        match (file.as_ref()).filter(|_| server.tls || variable == flags::TOKEN_FILE) {
            Some(file) => command.env(variable, std::path::absolute(file)?),
            None => command.env_remove(variable),
        };
    }
    let (Some(token), None) = (&server.token, &server.files.token_file) else {
        return Ok(None);
    };
    let mut file = private_file("vpod-token-", &std::env::temp_dir())?;
    file.write_all(token.as_bytes())?;
    command.env(flags::TOKEN_FILE, file.path());
    // Closed, because on Windows .NET cannot read a file that is open for writing.
    Ok(Some(file.into_temp_path()))
}
