//! What both ends share: the generated API, the dialect and the codecs. No sockets, no clock.

pub mod api;
