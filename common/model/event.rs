//! An event as the model makes it, before the journal gives it a position.

use std::time::Duration;

use super::ConnectionId;
use crate::api::v1::{self, Direction, InstallPhase, Power, event::Detail};
use crate::wire::mission::{MessageKind, MissionState};

/// The most bytes of a frame that an event keeps.
const LOGGED_BYTES: usize = 64;

pub struct Event {
    pub detail: Detail,
    pub clock_elapsed: Duration,
    /// The facts about the pod's state just after the event.
    pub facts: StatusFacts,
    pub app_changes: Vec<AppChange>,
}

impl Event {
    pub fn new(detail: Detail, clock_elapsed: Duration, facts: StatusFacts) -> Self {
        Self {
            detail,
            clock_elapsed,
            facts,
            app_changes: Vec::new(),
        }
    }
}

/// The values that a wait can test. They are small enough to store with every event.
#[derive(Clone, Copy, Debug)]
pub struct StatusFacts {
    pub power: Power,
    pub state: Option<MissionState>,
    pub console_connected: bool,
    pub egg_kept: bool,
    pub provisioned: bool,
    pub install_phase: InstallPhase,
    pub volume: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AppList {
    Registered,
    Running,
}

/// A key or a name, in lower case, that came onto a list of apps or left it. The lists themselves
/// are too long to keep beside events.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AppChange {
    pub list: AppList,
    pub name: String,
    pub listed: bool,
}

pub fn frame_event(
    connection: ConnectionId,
    direction: Direction,
    kind: Option<MessageKind>,
    bytes: &[u8],
) -> v1::FrameEvent {
    v1::FrameEvent {
        connection,
        direction: direction.into(),
        message: kind.map_or(0, i32::from),
        data: bytes[..bytes.len().min(LOGGED_BYTES)].to_vec(),
        size_bytes: bytes.len() as u32,
        ..Default::default()
    }
}
