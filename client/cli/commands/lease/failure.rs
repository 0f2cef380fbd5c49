//! Turns lease errors and warnings into messages, with advice and an exit code.

use crate::client::cli::{Context, Failure, output};
use crate::client::testbed::lease::{Error, Warning};

pub fn explain(context: &Context, error: Error) -> Failure {
    match error {
        // Every server of a command words an error in the same way.
        Error::Call(error) => match context.servers() {
            Ok([server, ..]) => server.explain(error),
            _ => error.into(),
        },
        Error::AtServer { server, cause } => explain(context, *cause).about(server),
        Error::Several(errors) => {
            let failures = errors.into_iter().map(|error| explain(context, error));
            let joined = failures.reduce(Failure::and);
            joined.unwrap_or_else(|| Failure::failed("no server was asked"))
        }
        Error::PartLost(cause) => {
            Failure::unreachable(explain(context, *cause).about("a part of the lease was lost"))
        }
        Error::Release { server, cause } => {
            explain_at(context, &server, *cause).about("releasing the lease")
        }
        Error::ServerNamedTwice => {
            Failure::usage("--pod also names this server by another address")
        }
        Error::NoAnswerInTime(_) | Error::RenewalUnanswered(_) | Error::ServerRestarted => {
            Failure::unreachable(error)
        }
        Error::NoServerHadPods => Failure::unmet(error),
        Error::TooFewPods(_) | Error::CannotRun { .. } => Failure::failed(error),
    }
}

/// Names the server whenever the command has several, even if the lease has only this one.
fn explain_at(context: &Context, server: &str, error: Error) -> Failure {
    let names_its_server = matches!(error, Error::AtServer { .. });
    let failure = explain(context, error);
    match context.server_called(Some(server)) {
        Ok(server) if !names_its_server => server.prefix(failure),
        _ => failure,
    }
}

pub fn warn(context: &Context, warning: Warning) {
    let text = match warning {
        Warning::Retrying(error) => format!("{} (retrying)", explain(context, error)),
        Warning::ServerSkipped(error) => explain(context, error).message,
        Warning::NotReleased(error) => {
            let failure = explain(context, error);
            format!("the lease may last until it runs out: {failure}")
        }
        Warning::Wipe(text) => text,
    };
    output::warning(text);
}
