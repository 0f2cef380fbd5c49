//! Classifies events: by kind, and by whether they are unexpected or report lost input.

use crate::api::v1::{self, EventKind, event::Detail};

pub fn kind(detail: &Detail) -> EventKind {
    match detail {
        Detail::Fleet(_) => EventKind::Fleet,
        Detail::Power(_) => EventKind::Power,
        Detail::Game(_) => EventKind::Game,
        Detail::State(_) => EventKind::State,
        Detail::Settings(_) => EventKind::Settings,
        Detail::Connection(_) => EventKind::Connection,
        Detail::Frame(_) => EventKind::Frame,
        Detail::Egg(_) => EventKind::Egg,
        Detail::Peers(_) => EventKind::Peers,
        Detail::Call(_) => EventKind::Call,
        Detail::Provisioning(_) => EventKind::Provisioning,
        Detail::Install(_) => EventKind::Install,
        Detail::App(_) => EventKind::App,
        Detail::Output(_) => EventKind::Output,
        Detail::Volume(_) => EventKind::Volume,
        Detail::Fault(_) => EventKind::Fault,
        Detail::Clock(_) => EventKind::Clock,
        Detail::Lease(_) => EventKind::Lease,
        Detail::Notice(_) => EventKind::Notice,
        Detail::LeftOut(_) => EventKind::LeftOut,
        Detail::Report(_) => EventKind::Report,
        Detail::Breach(_) => EventKind::Breach,
    }
}

/// Whether the event shows a console doing something that it should not.
pub fn is_unexpected(detail: &Detail) -> bool {
    match detail {
        Detail::Frame(frame) => frame.unexpected,
        Detail::Call(call) => call.unexpected,
        Detail::Egg(egg) => egg.change() == v1::egg_event::Change::Dropped,
        Detail::LeftOut(marker) => marker.unexpected,
        _ => false,
    }
}

/// Whether the event stands for input that an adapter may have lost.
pub fn is_lost_input(detail: &Detail) -> bool {
    matches!(detail, Detail::LeftOut(marker) if !marker.cause.is_empty())
}
