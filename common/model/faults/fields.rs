//! Checks one field of a fault. Each function takes the field's path, to name it in a refusal.

use std::time::Duration;

use crate::api::v1;
use crate::model::{Refusal, checked_duration};
use crate::wire::launcher::EXTRACTED_PERCENT;
use crate::wire::mission::MissionState;

pub(super) fn invalid(field: &str, problem: impl std::fmt::Display) -> Refusal {
    Refusal::invalid(&format!("fault.{field}"), problem)
}

pub(super) fn optional_time(
    field: &str,
    value: Option<prost_types::Duration>,
) -> Result<Option<Duration>, Refusal> {
    let check = |value| checked_duration(&format!("fault.{field}"), value);
    value.map(check).transpose()
}

pub(super) fn time(field: &str, value: Option<prost_types::Duration>) -> Result<Duration, Refusal> {
    let time = optional_time(field, value)?.filter(|time| !time.is_zero());
    time.ok_or_else(|| invalid(field, "must be above zero"))
}

/// `None` is for ever.
pub(super) fn duration_or_forever(
    field: &str,
    value: Option<prost_types::Duration>,
) -> Result<Option<Duration>, Refusal> {
    value.map(|_| time(field, value)).transpose()
}

pub(super) fn positive(field: &str, value: u32) -> Result<u32, Refusal> {
    match value {
        0 => Err(invalid(field, "must be 1 or more")),
        _ => Ok(value),
    }
}

pub(super) fn percent(field: &str, value: u32) -> Result<u8, Refusal> {
    let percent = u8::try_from(value).ok();
    let percent = percent.filter(|percent| *percent <= EXTRACTED_PERCENT);
    percent.ok_or_else(|| invalid(field, format!("must be from 0 to {EXTRACTED_PERCENT}")))
}

pub(super) fn state(field: &str, value: v1::MissionState) -> Result<MissionState, Refusal> {
    value.known().ok_or_else(|| invalid(field, "name a state"))
}
