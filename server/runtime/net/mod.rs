//! A pod's sockets, and the link faults on them. Nothing here knows what the bytes mean.

pub mod bind;
pub mod closable;
pub mod connection;
pub mod input;
pub mod open_files;
pub mod output;
pub mod relay;
mod shaping;
mod socket;
pub mod tap;
