//! Runs pods: each model, with the sockets, timers, files and processes that it asks for.
//!
//! A pod is read with [`Instance::read`] and changed with [`Instance::update`]. Tasks reach their
//! sockets through handles that an update can empty, so closing a socket never waits for a task.

pub mod commands;
mod contact;
mod ended;
pub mod handover;
mod identities;
mod instance;
mod jobs;
mod lab;
mod links;
mod listeners;
mod net;
mod pauses;
mod peers;
mod shared;
mod site;
mod throttle;
mod update;

pub use commands::{Advance, Caller, Wipe};
pub use instance::Instance;
pub use lab::LabPod;
pub use listeners::pause_after_accept_error;
pub use net::bind::{is_local, listen_tcp};
pub use net::input::UnreadCause;
pub use net::open_files::{API_HEADROOM, check_open_files, claim_open_files};
pub use pauses::Pauses;
pub use shared::{RuntimeOptions, Shared};
use update::Update;

pub use crate::util::tasks::{run_blocking, run_blocking_if_large, run_to_completion};
