//! The testbed provides the pods for one job. They are on its own server, leased, or inherited from
//! an outer command. It takes typed steps and returns typed errors. `run` and `explore` are built
//! on it.

pub mod attach;
pub mod capture;
mod command;
mod error;
mod evidence;
pub mod lease;
mod open;
mod pods;
pub mod process;
pub mod running_time;
pub mod server;
pub mod signals;
mod step;

pub use self::command::{CommandOptions, RunningCommand, Streams};
pub use self::error::{
    Error, Result, StepError, StepProblem, ToolError, Unfit, unless_interrupted,
};
pub use self::open::{Source, TestbedHandle};
pub use self::pods::{Notice, PodIndex, Testbed, TestbedPod};
pub use self::step::{Check, Step, Tool, Work};
