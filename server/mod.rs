//! `vpod-server`. Each module uses only those that are listed after it in `docs/maintainers/architecture.md`.

mod adapter;
mod api;
mod fleet;
mod journal;
mod platform;
mod process;
mod runtime;
mod startup;
pub mod storage;

pub use startup::{command_line, main};
