//! Typed commands and checks for the pods of one or more servers.
//!
//! `vpodctl`'s own commands, a scenario's lines and explore's cases all become an `Action`.

mod action;
mod answer;
mod breaches;
mod log_tail;
mod missions;
mod targets;
mod trace;
mod verify;

pub use self::action::{Action, Wait};
pub use self::answer::{ActionOutcome, Problem};
pub use self::breaches::untold_lines;
pub use self::log_tail::log_tail;
pub use self::missions::MissionQuery;
pub use self::targets::{Replies, Targets};
pub use self::trace::{TraceError, TraceRequest};
pub use self::verify::Verify;
