//! The testbed's errors.

use std::fmt;

use super::lease;
use super::pods::PodIndex;
use super::process::End;
use super::server::StartError;
use super::signals::Interrupt;
use crate::api::client::{self, ConfigError};
use crate::client::control::{Problem, TraceError};
use crate::client::lab;
use crate::util::format::duration;
use std::time::Duration;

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
    NoSuchPod { wanted: PodIndex, count: usize },
    /// The testbed's own calls failed.
    #[error("{}", lines(.0))]
    Calls(Vec<Problem>),
    #[error("the setup failed: {0}")]
    Setup(StepError),
    #[error("{}", lines(.0))]
    Expectations(Vec<StepError>),
    /// This holds the server's exit status and what it printed.
    #[error("the server ended during the run, with {}", .0.trim().replace('\n', "\n  "))]
    ServerEnded(String),
    /// A console that should have stayed has ended.
    #[error("the console {0}")]
    ConsoleEnded(End),
    #[error(transparent)]
    Unfit(#[from] Unfit),
    #[error(transparent)]
    Trace(crate::trace::WriteError),
}

/// Why a console that stays cannot be watched. None of these accuses it of a bug.
#[derive(Debug, thiserror::Error)]
pub enum Unfit {
    #[error("the console {0} before it had polled steadily; one that exits belongs after `--`")]
    EndedAtOnce(End),
    #[error("no console is polling any pod of that server; start yours first")]
    NotAttached,
    #[error("{0} is in a mission; end it first, or name the pods with --pod")]
    InAMission(String),
    #[error("the console polled none of its pods in {}; it finds them in VPOD_LEASED_ADDRESSES", duration(*.0))]
    NeverPolls(Duration),
    #[error("the console polls, but with no steady habit in {}, so a silence would mean nothing", duration(*.0))]
    NoHabit(Duration),
    #[error("the buttons' command outlasted --within {}", duration(*.0))]
    ButtonsOutlast(Duration),
    #[error("the buttons' command {0}, and the console did nothing to its pods but poll them")]
    ButtonsDoNothing(End),
    #[error(
        "the buttons leave every pod in a mission; they must end what they begin, since they are pressed again and again"
    )]
    ButtonsLeaveAMission,
    #[error(
        "a console that was started again did not behave as the first one did, with no fault in place"
    )]
    StartsOtherwise,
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

impl From<TraceError> for Error {
    fn from(error: TraceError) -> Self {
        match error {
            TraceError::Calls(problems) => Self::Calls(problems),
            TraceError::Write(error) => Self::Trace(error),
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{Reason, v1};

    fn refused(label: &str, reason: Reason) -> Problem {
        let error = v1::PodError {
            reason: <&str>::from(reason).to_owned(),
            message: "it was refused".to_owned(),
            ..Default::default()
        };
        Problem::Pods {
            label: label.to_owned(),
            refusal: (&error).into(),
        }
    }

    fn step_error(problem: StepProblem) -> StepError {
        StepError {
            step_id: None,
            label: "line 3".to_owned(),
            problem,
        }
    }

    #[test]
    fn a_step_is_unmet_only_if_nothing_else_went_wrong() {
        let missed = || refused("pod 1", Reason::ExpectationFailed);
        assert!(step_error(StepProblem::Action(vec![missed()])).is_unmet());
        let mixed = vec![missed(), refused("pod 2", Reason::CannotTell)];
        assert!(!step_error(StepProblem::Action(mixed)).is_unmet());
        let no_pod = Error::NoSuchPod {
            wanted: PodIndex(4),
            count: 3,
        };
        assert!(!step_error(StepProblem::Pods(Box::new(no_pod))).is_unmet());
    }

    #[test]
    fn each_problem_of_a_step_is_indented_under_its_label() {
        let problems = ["pod 1", "pod 2"].map(|label| refused(label, Reason::CannotTell));
        let error = Error::Setup(step_error(StepProblem::Action(problems.into())));
        let expected =
            "the setup failed: line 3:\n  pod 1: it was refused\n  pod 2: it was refused";
        assert_eq!(error.to_string(), expected);
    }
}
