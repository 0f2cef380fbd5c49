//! The error type of a failed command, and its exit code.

mod api;
mod console;

use std::fmt;

use crate::api::reason::Reason;
use crate::client::lab::names::with_subject;
use crate::util::named_file;

pub type Outcome<T = ()> = Result<T, Failure>;

/// The kind of a failure. When several things go wrong, the greatest kind decides the exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Exit {
    /// A wait or a check did not hold.
    Unmet,
    /// Something was refused or failed.
    Failed,
    /// No server was found, or a server did not answer.
    Unreachable,
    Usage,
    /// The code of a command that `lease run` ran.
    Child(u8),
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Failed => 1,
            Self::Usage => 2,
            Self::Unmet => 3,
            Self::Unreachable => 4,
            Self::Child(code) => code,
        }
    }
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub exit: Exit,
    /// The cause and the next step. Indented lines continue the line before.
    pub message: String,
    /// Why a server refused, if one did.
    pub reason: Option<Reason>,
}

impl Failure {
    pub fn new(exit: Exit, message: impl fmt::Display) -> Self {
        Self {
            exit,
            message: message.to_string(),
            reason: None,
        }
    }

    pub fn failed(message: impl fmt::Display) -> Self {
        Self::new(Exit::Failed, message)
    }

    pub fn usage(message: impl fmt::Display) -> Self {
        Self::new(Exit::Usage, message)
    }

    pub fn unmet(message: impl fmt::Display) -> Self {
        Self::new(Exit::Unmet, message)
    }

    pub fn unreachable(message: impl fmt::Display) -> Self {
        Self::new(Exit::Unreachable, message)
    }

    /// Adds the next step, unless that is empty.
    pub fn advise(mut self, advice: &str) -> Self {
        if !advice.is_empty() {
            self.message += &format!("; {advice}");
        }
        self
    }

    /// Prefixes each of its errors with a subject, such as a server or a pod.
    pub fn about(self, subject: impl fmt::Display) -> Self {
        let message = with_subject(subject, &self.message);
        Self { message, ..self }
    }

    /// Joins these into one failure, if there are any.
    pub fn gather(failures: impl IntoIterator<Item = Self>) -> Outcome {
        failures.into_iter().reduce(Self::and).map_or(Ok(()), Err)
    }

    pub fn and(mut self, next: Self) -> Self {
        self.exit = self.exit.max(next.exit);
        self.message.push('\n');
        self.message.push_str(&next.message);
        self
    }
}

impl From<named_file::ReadError> for Failure {
    fn from(error: named_file::ReadError) -> Self {
        Self::usage(error)
    }
}
