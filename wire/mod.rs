//! What both ends share: the generated API, the dialect and the codecs. No sockets, no clock.

pub mod api;
pub mod app;
pub mod dialect;
pub mod egg;
pub mod json;
pub mod launcher;
pub mod local;
pub mod mission;
pub mod munga;
pub mod ports;
pub mod provisioning;
pub mod roster;
pub mod secure;
pub mod setting;
#[cfg(test)]
mod testing;
pub mod text;
