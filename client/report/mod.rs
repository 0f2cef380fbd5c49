//! Does the work that the Python and C# packages delegate to `vpodctl`: reporting a failed test,
//! hiding secrets, running a test's commands, and checks, missions and traces across servers.

mod command;
mod error;
mod failed_test;
mod operations;
mod pods;
mod redactor;
mod server_part;

pub use self::command::{CommandState, StartCommand};
pub use self::error::Error;
pub use self::failed_test::{FailedTest, report};
pub use self::operations::{ListMissions, SaveTrace, Verify};
pub use self::pods::{Pods, PodsRequest};
pub use self::redactor::Redactor;
