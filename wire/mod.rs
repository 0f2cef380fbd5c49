//! What both ends share: the generated API, the dialect and the codecs. No sockets, no clock.

pub mod api;
pub mod app;
pub mod mission;
pub mod ports;
pub mod text;
