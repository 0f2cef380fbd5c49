//! The reasons for which a pod refuses a command.

use std::fmt::Display;
use std::time::Duration;

use crate::api::Reason;

/// Whether a command changed anything, or why it was refused.
pub type Outcome = Result<bool, Refusal>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub reason: Reason,
    pub message: String,
    /// The field of the request that is to blame.
    pub field: Option<String>,
}

impl Refusal {
    pub fn new(reason: Reason, message: impl Display) -> Self {
        Self {
            reason,
            message: message.to_string(),
            field: None,
        }
    }

    pub fn invalid(field: &str, problem: impl Display) -> Self {
        let message = format!("{field}: {problem}");
        Self {
            field: Some(field.to_owned()),
            ..Self::new(Reason::InvalidField, message)
        }
    }

    pub fn limit(message: impl Display) -> Self {
        Self::new(Reason::LimitReached, message)
    }

    pub fn storage(error: impl Display) -> Self {
        Self::new(Reason::StorageFailed, error)
    }
}

/// The longest duration that a request may give. It keeps all arithmetic on times far from
/// overflow.
const MAX_DURATION: Duration = Duration::from_secs(365 * 24 * 3600);

pub fn checked_duration(field: &str, value: prost_types::Duration) -> Result<Duration, Refusal> {
    match Duration::try_from(value) {
        Ok(duration) if duration <= MAX_DURATION => Ok(duration),
        Ok(_) => Err(Refusal::invalid(field, "must be a year at most")),
        Err(_) => Err(Refusal::invalid(field, "must not be negative")),
    }
}

/// Words the error of an unknown launcher method that was to name an event. The packages send any
/// word that they do not know as a method, so it may be a misspelt message or state.
pub fn no_such_event(unknown_method: impl Display) -> String {
    format!("{unknown_method}; or give a message, as egg-file, or a state, as running-mission")
}
