//! `decode` and `dialect`: the commands that read captures.

pub mod decode;
pub mod dialect;
mod options;
