//! Several servers as one: their clocks, the rules and traces across them, and their display.

pub mod alerts;
mod clock;
pub mod cursor;
pub mod display;
pub mod missions;
pub mod names;
mod pilots;
pub mod trace;

use std::sync::Arc;

pub use clock::Clock;
pub use pilots::assign_pilot_ids;

use crate::api::client::{self, Client, NumberTooLarge, PodIds};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Call(#[from] client::Error),
    #[error("it restarted while it was being read")]
    Restarted,
    #[error(transparent)]
    Cursor(#[from] cursor::CursorError),
    #[error(transparent)]
    Number(#[from] NumberTooLarge),
}

pub fn pod_ids(servers: &[Arc<Client>]) -> PodIds {
    let servers = servers.iter().map(|it| it.name.clone()).collect();
    PodIds { servers }
}
