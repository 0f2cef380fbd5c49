//! A stand-in for the operator's console. It acts through the pod protocols alone, and uses the API
//! only to explain a failure and to drive clocks.

pub mod beacons;
mod error;
pub mod game;
pub mod install;
pub mod keys;
pub mod launcher;
pub mod mission;
pub mod munga;
mod pod;
pub mod provision;
pub mod tcp;

use std::time::Duration;

pub use self::error::{Error, PodError, Result};
pub use self::pod::{Pod, can_reach};

#[derive(Clone, Copy)]
pub struct Options {
    /// How long one phase of a mission may take.
    pub within: Duration,
    /// How long connecting may take, and how long a pod may stay silent.
    pub timeout: Duration,
    /// Whether to advance the pods' clocks through the API, in place of waiting.
    pub drive_clock: bool,
}
