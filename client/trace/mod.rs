//! An open trace, and the questions of the page, `log` and `missions` about it.

mod blocks;
mod filter;
mod holes;
mod judging;
mod logs;
mod marks;
mod missing;
mod missions;
mod newest;
mod overview;
mod routes;
mod run;
mod statuses;
mod store;

use std::time::SystemTime;

pub use holes::Hole;
pub use missions::missions;
pub use newest::{NewestEvents, Query, QueryError};
pub use routes::routes;
pub use run::Run;

fn time_of(time: Option<prost_types::Timestamp>) -> SystemTime {
    let time = SystemTime::try_from(time.unwrap_or_default());
    time.unwrap_or(SystemTime::UNIX_EPOCH)
}
