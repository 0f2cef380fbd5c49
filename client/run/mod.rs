//! One run of a user's command under a scenario.

pub mod plan;
pub mod play;
pub mod scenario;
pub mod write_access;
pub mod written_secrets;
