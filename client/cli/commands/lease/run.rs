//! `lease run`: holds a lease for exactly as long as a command runs.

use std::ffi::OsString;
use std::time::Duration;

use super::failure::{explain, warn};
use crate::client::cli::{Context, Exit, Failure, Outcome};
use crate::client::testbed::lease::{self, CommandEnd, Lease};
use crate::client::testbed::process;

pub async fn run(context: &Context, held: &Lease, ttl: Duration, words: &[OsString]) -> Outcome {
    let ended = lease::supervise(held, ttl, words).await;
    let lost_part = match &ended {
        Ok(CommandEnd::LeaseLost(lost)) => Some(lost.part_index),
        _ => None,
    };
    let released = held.release(lost_part, &|it| warn(context, it)).await;
    let release_failure = released.err().map(|error| explain(context, error));
    let run_failure = match ended {
        Ok(CommandEnd::Exited(status)) if status.success() => None,
        Ok(CommandEnd::Exited(status)) => {
            let exit = Exit::Child(process::exit_code(status));
            let message = release_failure.map(|failure| failure.message);
            return Err(Failure::new(exit, message.unwrap_or_default()));
        }
        Ok(CommandEnd::LeaseLost(lost)) => {
            let cause = explain(context, lost.cause);
            Some(cause.about("the lease was lost, so the command was stopped"))
        }
        Err(error) => Some(explain(context, error)),
    };
    Failure::gather(run_failure.into_iter().chain(release_failure))
}
