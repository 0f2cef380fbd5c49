//! One run of a user's command under a scenario.

pub mod habits;
pub mod plan;
pub mod play;
pub mod round;
pub mod scenario;
pub mod session;
pub mod write_access;
pub mod written_secrets;
