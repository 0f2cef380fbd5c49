//! The errors and warnings of taking, keeping and releasing a lease.

use std::ffi::OsString;
use std::io;

use crate::api::client::{self, Address, Client};
use crate::api::reason::Reason;
use crate::util::format;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Call(#[from] client::Error),
    /// The cause arose at this server, which is one of several.
    #[error("{server}: {cause}")]
    AtServer { server: String, cause: Box<Error> },
    /// One or more servers failed, each with its own error.
    #[error("{}", lines(.0))]
    Several(Vec<Error>),
    #[error("no answer from {0} in time")]
    NoAnswerInTime(Address),
    #[error("{0} did not answer in time")]
    RenewalUnanswered(Address),
    #[error("it has restarted")]
    ServerRestarted,
    #[error("the pods name this server by two addresses")]
    ServerNamedTwice,
    #[error("no server had the pods free")]
    NoServerHadPods,
    #[error("the servers that answer do not have {} together", format::count(*.0 as usize, "pod"))]
    TooFewPods(u32),
    /// A part was lost while the job waited for the others.
    #[error("a part of the lease was lost: {0}")]
    PartLost(Box<Error>),
    #[error("releasing the lease: {cause}")]
    Release { server: String, cause: Box<Error> },
    #[error("cannot run {}: {cause}", .program.display())]
    CannotRun { program: OsString, cause: io::Error },
}

fn lines(errors: &[Error]) -> String {
    Vec::from_iter(errors.iter().map(Error::to_string)).join("\n")
}

impl Error {
    pub fn cannot_run(words: &[OsString], cause: io::Error) -> Self {
        let program = words.first().cloned().unwrap_or_default();
        Self::CannotRun { program, cause }
    }

    /// Names the server in the error, if it is one of several.
    pub(super) fn at_server(self, server: &Client, is_one_of_several: bool) -> Self {
        if !is_one_of_several {
            return self;
        }
        Self::AtServer {
            server: server.name.clone(),
            cause: Box::new(self),
        }
    }

    /// Whether a server was out of reach, stopping or restarted, so that asking again may work.
    pub(super) fn is_transient(&self) -> bool {
        match self {
            Self::Call(error) => error.is_transient(),
            Self::AtServer { cause, .. } | Self::Release { cause, .. } => cause.is_transient(),
            Self::Several(errors) => errors.iter().any(Self::is_transient),
            Self::NoAnswerInTime(_)
            | Self::RenewalUnanswered(_)
            | Self::ServerRestarted
            | Self::PartLost(_) => true,
            Self::ServerNamedTwice
            | Self::NoServerHadPods
            | Self::TooFewPods(_)
            | Self::CannotRun { .. } => false,
        }
    }

    /// Returns why the server refused, if this error is a server's refusal.
    pub(super) fn reason(&self) -> Option<Reason> {
        match self {
            Self::Call(client::Error::Refused(refusal)) => refusal.reason,
            Self::AtServer { cause, .. } => cause.reason(),
            _ => None,
        }
    }
}

/// Something went wrong, and the job goes on.
#[derive(Debug)]
pub enum Warning {
    /// The job asks again after this error.
    Retrying(Error),
    /// A server did not answer, and the others have enough pods.
    ServerSkipped(Error),
    /// A server could not be reached to give a part back.
    NotReleased(Error),
    /// A server says what its wipe left behind.
    Wipe(String),
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at_bay2(cause: Error) -> Error {
        Error::AtServer {
            server: "bay2".to_owned(),
            cause: Box::new(cause),
        }
    }

    #[test]
    fn too_few_pods_is_transient_only_if_a_server_may_come_back() {
        assert!(!Error::Several(vec![Error::TooFewPods(3)]).is_transient());
        let errors = vec![Error::TooFewPods(3), at_bay2(Error::ServerRestarted)];
        assert!(Error::Several(errors).is_transient());
    }

    #[test]
    fn each_error_has_a_line_that_names_its_server() {
        let errors = vec![Error::TooFewPods(3), at_bay2(Error::ServerRestarted)];
        assert_eq!(
            Error::Several(errors).to_string(),
            "the servers that answer do not have 3 pods together\nbay2: it has restarted"
        );
    }
}
