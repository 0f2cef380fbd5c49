//! An error in the form that the Python and C# packages raise.

use std::fmt::Display;

use serde::Serialize;
use tonic::Code;

use crate::api::client;
use crate::client::control::Problem;
use crate::client::lab;
use crate::util::text::kebab_case;

#[derive(Debug, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    /// The gRPC code, such as `failed_precondition`.
    code: String,
    /// The reason, such as `EXPECTATION_FAILED`. It is empty unless a server refused.
    reason: &'static str,
}

impl Error {
    pub(super) fn new(code: Code, message: impl Display) -> Self {
        Self {
            message: message.to_string(),
            code: kebab_case(&format!("{code:?}")).replace('-', "_"),
            reason: "",
        }
    }

    /// Fails with the text of all the problems, if there are any. The code and the reason are those
    /// of a failed call, or else of a certain miss, or else of the first problem.
    pub(super) fn gather(problems: &[Problem]) -> Result<(), Self> {
        let failed_call = problems
            .iter()
            .find(|it| matches!(it, Problem::Server { .. }));
        let certain_miss = problems.iter().find(|it| it.is_unmet());
        let Some(deciding) = failed_call.or(certain_miss).or(problems.first()) else {
            return Ok(());
        };
        let lines = Vec::from_iter(problems.iter().map(Problem::to_string));
        let message = lines.join("\n");
        let refusal = match deciding {
            Problem::Pods { refusal, .. } => refusal,
            Problem::Server { error, .. } => match error {
                lab::Error::Call(client::Error::Refused(refusal)) => &**refusal,
                other => return Err(Self::new(code_of(other), message)),
            },
            Problem::KeyNotSaved(_) => return Err(Self::new(Code::Unknown, message)),
        };
        Err(Self {
            reason: refusal.reason.map_or("", Into::into),
            ..Self::new(refusal.code, message)
        })
    }
}

/// The code for an error that is no server's refusal.
fn code_of(error: &lab::Error) -> Code {
    match error {
        lab::Error::Call(client::Error::Link(_)) => Code::Unavailable,
        lab::Error::Call(client::Error::TokenNeeded(_) | client::Error::TokenRefused(..)) => {
            Code::Unauthenticated
        }
        lab::Error::Cursor(_) => Code::InvalidArgument,
        _ => Code::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::client::{Address, LinkError, Refusal};
    use crate::api::v1;

    fn miss(label: &str, reason: &str) -> Problem {
        let error = v1::PodError {
            code: Code::FailedPrecondition.into(),
            reason: reason.to_owned(),
            message: "no run".to_owned(),
        };
        Problem::Pods {
            label: label.to_owned(),
            refusal: Refusal::from(&error),
        }
    }

    #[test]
    fn a_certain_miss_decides_the_reason_and_every_problem_is_named() {
        let problems = [
            miss("pod a/1", "CANNOT_TELL"),
            miss("pod b/1", "EXPECTATION_FAILED"),
        ];
        let error = Error::gather(&problems).unwrap_err();
        assert_eq!(error.code, "failed_precondition");
        assert_eq!(error.reason, "EXPECTATION_FAILED");
        assert_eq!(error.message, "pod a/1: no run\npod b/1: no run");

        let error = Error::gather(&problems[..1]).unwrap_err();
        assert_eq!(error.reason, "CANNOT_TELL");
    }

    #[test]
    fn a_server_that_is_down_decides_the_code() {
        let address = Address::parse("127.0.0.1:1").unwrap();
        let down = Problem::Server {
            name: Some("b".to_owned()),
            error: client::Error::from(LinkError::NoServer(address)).into(),
        };
        let error = Error::gather(&[miss("pod a/1", "EXPECTATION_FAILED"), down]).unwrap_err();
        assert_eq!((&*error.code, error.reason), ("unavailable", ""));
    }
}
