//! A pod's files: its key, its registered apps and its games root.
//!
//! Everything here blocks; an install does so between its awaits. Nothing here knows a pod's state.

mod disk;
pub mod games;
pub mod store;

pub use disk::DiskError;
