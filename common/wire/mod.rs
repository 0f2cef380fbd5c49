//! The pod protocols: their messages, the dialect, and the codecs that it drives. No sockets, no clock.

pub mod app;
pub mod dialect;
pub mod egg;
pub mod launcher;
pub mod mission;
pub mod munga;
mod named;
pub mod ports;
pub mod provisioning;
pub mod roster;
pub mod secure;
pub mod setting;
#[cfg(test)]
mod testing;
