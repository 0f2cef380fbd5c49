//! What can go wrong on a testbed.

use std::ffi::OsString;
use std::{fmt, io};

use super::lease;
use super::server::StartError;
use super::signals::Interrupt;
use crate::api::client::{self, ConfigError};
use crate::client::control::Problem;
use crate::client::lab;

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("interrupted")]
    Interrupted,
    #[error(transparent)]
    Start(StartError),
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// No pods could be leased.
    #[error(transparent)]
    Acquire(lease::Error),
    #[error(transparent)]
    Lease(#[from] lease::Error),
    #[error("the lease was lost, so the command was stopped: {0}")]
    LeaseLost(lease::Error),
    #[error("the run is for {wanted} pods, and the lease has {leased}")]
    WrongCount { wanted: u32, leased: usize },
    #[error("there is no pod {wanted}; the scenario has {count}")]
    NoSuchPod { wanted: u32, count: usize },
    /// The testbed's own calls failed.
    #[error("{}", lines(.0))]
    Calls(Vec<Problem>),
    #[error("the setup failed: {0}")]
    Setup(StepError),
    #[error("{}", lines(.0))]
    Expectations(Vec<StepError>),
    #[error("cannot run {}: {error}", program.display())]
    CannotRun { program: OsString, error: io::Error },
    /// This holds the server's exit status and what it printed.
    #[error("the server ended during the run, with {}", .0.trim().replace('\n', "\n  "))]
    ServerEnded(String),
    #[error(transparent)]
    Trace(#[from] crate::trace::WriteError),
}

#[derive(Debug)]
pub struct StepError {
    pub step_id: Option<usize>,
    pub label: String,
    pub problem: StepProblem,
}

#[derive(Debug)]
pub enum StepProblem {
    Action(Vec<Problem>),
    Tool(ToolError),
    /// The step names pods that the testbed does not have.
    Pods(Box<Error>),
}

#[derive(Debug)]
pub struct ToolError {
    /// A wait or a check did not hold, as opposed to something having gone wrong.
    pub is_unmet: bool,
    pub cause: Box<dyn std::error::Error>,
}

impl StepError {
    pub fn is_unmet(&self) -> bool {
        match &self.problem {
            StepProblem::Action(problems) => problems.iter().all(Problem::is_unmet),
            StepProblem::Tool(error) => error.is_unmet,
            StepProblem::Pods(_) => false,
        }
    }
}

impl fmt::Display for StepError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let cause = match &self.problem {
            StepProblem::Action(problems) => lines(problems),
            StepProblem::Tool(error) => error.cause.to_string(),
            StepProblem::Pods(error) => error.to_string(),
        };
        write!(out, "{}:\n  {}", self.label, cause.replace('\n', "\n  "))
    }
}

fn lines(errors: &[impl ToString]) -> String {
    Vec::from_iter(errors.iter().map(ToString::to_string)).join("\n")
}

impl From<StartError> for Error {
    fn from(error: StartError) -> Self {
        match error {
            StartError::Interrupted => Self::Interrupted,
            error => Self::Start(error),
        }
    }
}

impl From<lab::Error> for Error {
    fn from(error: lab::Error) -> Self {
        Self::Calls(vec![Problem::Server { name: None, error }])
    }
}

impl From<client::Error> for Error {
    fn from(error: client::Error) -> Self {
        lab::Error::from(error).into()
    }
}

/// Runs `work` until it ends or an interrupt comes. The work must leave nothing behind when it is
/// dropped.
pub async fn unless_interrupted<T>(
    interrupt: &Interrupt,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    tokio::select! {
        biased;
        _ = interrupt.wait() => Err(Error::Interrupted),
        result = work => result,
    }
}
