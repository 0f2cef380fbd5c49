//! Refusals as gRPC statuses, with their details.

use std::collections::HashMap;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::api::{Reason, reason};
use crate::model::Refusal;
use crate::server::journal::{CursorError, Journal};
use crate::util::text::clip;

/// Many clients take only 8 KiB of headers. A message travels in them percent-encoded, at up to
/// three bytes for one, and again in base64 among the details.
const MAX_MESSAGE_BYTES: usize = 1500;
/// A message about one field has a lower limit, because the status's details hold it twice.
const MAX_FIELD_MESSAGE_BYTES: usize = 1000;

pub(super) fn code(reason: Reason) -> Code {
    use Reason::*;
    match reason {
        InvalidField | SelectionNeeded => Code::InvalidArgument,
        EggNotFound | FaultNotFound | LeaseNotFound | MissionNotFound | PodNotFound => {
            Code::NotFound
        }
        AddressConflict | CannotTell | ExecNotAllowed | ExpectationFailed | GameNotRunning
        | NotManaged | PodLeased | PortUnavailable | PoweredOff => Code::FailedPrecondition,
        HistoryLost | ServerRestarted => Code::OutOfRange,
        LimitReached => Code::ResourceExhausted,
        PodExists => Code::AlreadyExists,
        ServerStopping => Code::Unavailable,
        StorageFailed => Code::Internal,
        TokenRefused => Code::Unauthenticated,
        WaitTimeout => Code::DeadlineExceeded,
    }
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        let mut details = ErrorDetails::with_error_info(
            <&str>::from(refusal.reason),
            reason::DOMAIN,
            HashMap::new(),
        );
        let max = if refusal.field.is_some() {
            MAX_FIELD_MESSAGE_BYTES
        } else {
            MAX_MESSAGE_BYTES
        };
        let message = clip(&refusal.message, max);
        if let Some(field) = &refusal.field {
            let problem = message.strip_prefix(&format!("{field}: "));
            details.add_bad_request_violation(field, problem.unwrap_or(&message));
        }
        Self::with_error_details(code(refusal.reason), message, details)
    }
}

pub(super) fn bad_cursor(journal: &Journal, field: &str, error: CursorError) -> Status {
    let cursor_reason = match error {
        CursorError::Malformed => return Refusal::invalid(field, error).into(),
        CursorError::OtherBoot => Reason::ServerRestarted,
        CursorError::HistoryLost => Reason::HistoryLost,
    };
    let oldest = journal.cursor(journal.oldest());
    let message = format!("{error}; the oldest usable cursor is {oldest}");
    let metadata = [(reason::OLDEST_CURSOR.to_owned(), oldest)];
    let details =
        ErrorDetails::with_error_info(<&str>::from(cursor_reason), reason::DOMAIN, metadata);
    Status::with_error_details(code(cursor_reason), message, details)
}

pub(super) fn stopping() -> Status {
    let message = "the server is shutting down";
    Refusal::new(Reason::ServerStopping, message).into()
}
