//! Leases on the pods of one or more servers: taking them, keeping them alive, running a command
//! on them, and giving them back.

mod acquire;
mod acquisition;
mod calls;
mod choice;
mod environment;
mod error;
mod gather;
mod held;
mod queue;
mod renewal;
mod request;
mod supervise;
pub mod token;
pub mod variables;

pub use self::acquire::acquire;
pub use self::environment::PreparedCommand;
pub use self::error::{Error, Warning};
pub use self::held::{Lease, Part};
pub use self::request::{Request, WantedPods, default_holder};
pub use self::supervise::{CommandEnd, GRACE, supervise};
