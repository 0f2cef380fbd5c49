//! Small helpers that build the contract's messages, and the errors for an adapter's bad ones.

use uuid::Uuid;

use crate::api::adapter::v1::{self as contract, Start, start::Kind};
use crate::server::adapter::AdapterError;
use crate::server::runtime::Instance;
use crate::server::runtime::links::LinkError;
use crate::util::text::excerpt;

impl Start {
    pub(super) fn of(kind: Kind, instance: &Instance) -> Self {
        Self {
            kind: kind.into(),
            pod: instance.number(),
            address: instance.spec.address.to_string(),
            ..Default::default()
        }
    }
}

impl contract::Result {
    pub(super) fn error(cause: impl ToString) -> Self {
        Self {
            error: cause.to_string(),
            ..Default::default()
        }
    }
}

pub(super) fn bad_line(cause: impl ToString) -> LinkError {
    AdapterError::BadLine(cause.to_string()).into()
}

pub(super) fn wrong_session_error() -> LinkError {
    bad_line("that request does not belong in this kind of session")
}

pub(super) fn parse_guid(field: &str, text: &str) -> Result<Uuid, String> {
    let parsed = Uuid::parse_str(text.trim());
    parsed.map_err(|_| format!("{field} is \"{}\", which is no GUID", excerpt(text)))
}
