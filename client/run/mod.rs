//! What a run of a user's command needs: its process, a server of its own, and its scenario.

pub mod capture;
pub mod process;
pub mod running_time;
pub mod scenario;
pub mod server;
pub mod signals;
pub mod write_access;
pub mod written_secrets;
