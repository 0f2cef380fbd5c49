//! Argument handling that all commands share.

mod explain;
pub mod flags;
pub mod given;
pub mod values;
