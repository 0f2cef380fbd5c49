//! The rules of one pod, with no socket, file or clock. It takes messages and commands, and leaves
//! [`Effect`]s and [`Event`]s in its [`Context`] for the caller to collect.
//!
//! ```text
//!  Off ──power on──▶ On ──reboot──▶ Booting ──timer──▶ On        (pod/power.rs)
//!
//!  WaitingForEgg ─egg─▶ Loading ─timer─▶ WaitingForLaunch ─Run─▶ Launching      (game/)
//!        ▲                                                           │ timer
//!        │              Suspending ◀─Suspend─ Running ◀──────────────┘
//!        │                  └─Resume─▶ Resuming ─timer─▶ Running
//!        ├── timer ── Aborting ◀─Abort─┐
//!        └─ restart ─ exit ◀─ Ending ◀─Stop─ any state of a mission
//! ```

pub mod alerts;
pub mod classify;
mod clock;
mod config;
mod connections;
mod context;
pub mod describe;
mod event;
pub mod faults;
mod game;
pub mod health;
pub mod judge;
pub mod launcher;
mod lease;
mod limits;
mod pilots;
mod pod;
mod ports;
mod provisioning;
mod rebuild;
mod refusal;
pub mod settings;
#[cfg(test)]
mod tests;
mod timers;

pub use clock::check_speed;
pub use config::{Config, PodSpec};
pub use connections::ConnectionId;
pub use context::{Context, Effect, Outgoing, Sent};
pub use event::{AppChange, AppList, Event, StatusFacts, frame_event};
pub use game::Egg;
pub use limits::Limits;
pub use pilots::pilot_address;
pub use pod::{InitialState, Pod, with_apps};
pub use ports::{Port, PortNumbers};
pub use provisioning::{Credentials, Identity};
pub use rebuild::RebuiltStatus;
pub use refusal::{Outcome, Refusal, checked_duration, no_such_event};
pub use settings::Settings;
