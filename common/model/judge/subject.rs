//! Fails a check that has nothing to look at on any of its pods.
//!
//! A server decides this for its own pods, and `vpodctl` for those of several servers.

use crate::api::Reason;
use crate::api::v1::ConsoleContact;
use crate::model::Refusal;

/// Why no rule can pass. `contact` is the highest of the selected pods.
pub fn missing_console(contact: ConsoleContact) -> Option<Refusal> {
    match contact {
        ConsoleContact::Connected | ConsoleContact::Unspecified => None,
        ConsoleContact::Absent => Some(Refusal::new(
            Reason::ExpectationFailed,
            "no console connected to any of the selected pods, so there is nothing to judge",
        )),
        ConsoleContact::Unknown => Some(Refusal::new(
            Reason::CannotTell,
            "cannot tell whether a console came: none connected, but one may have tried a pod that could not be reached",
        )),
    }
}

/// Why the check that faults have fired cannot pass.
pub fn missing_faults(has_faults: bool) -> Option<Refusal> {
    let message = "expected every fault to have fired, but none of the selected pods has a fault";
    (!has_faults).then(|| Refusal::new(Reason::ExpectationFailed, message))
}
