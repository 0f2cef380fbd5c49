//! What all commands share of their arguments.

mod explain;
pub mod flags;
pub mod given;
pub mod values;
