//! The testbed's errors and notices, with their advice and exit codes.

use super::job::Job;
use super::lines;
use crate::client::cli::commands::lease;
use crate::client::cli::{Context, Exit, Failure, output};
use crate::client::control::Problem;
use crate::client::explore::error as explore;
use crate::client::run::play;
use crate::client::testbed::server::StartError;
use crate::client::testbed::{Error, Notice, StepError, StepProblem, Unfit};

impl Job<'_> {
    pub fn explain(&self, error: Error) -> Failure {
        let mut failure = self.explain_with_secrets(error);
        failure.message = self.plan.secrets.redact(&failure.message).into_owned();
        failure
    }

    fn explain_with_secrets(&self, error: Error) -> Failure {
        let context = self.context;
        match error {
            // A shell gives Ctrl+C this code.
            Error::Interrupted => Failure::new(Exit::Child(130), error),
            Error::Start(StartError::Exited { code: Some(2), .. })
            | Error::WrongCount { .. }
            | Error::NoSuchPod { .. } => Failure::usage(error),
            Error::Unfit(Unfit::StartsOtherwise) => Failure::failed(error)
                .advise("if only one instance of it can run at a time, give --jobs 1"),
            Error::Start(_) | Error::ServerEnded(_) | Error::Trace(_) | Error::Unfit(_) => {
                Failure::failed(error)
            }
            Error::ConsoleEnded(_) => Failure::unmet(error),
            Error::Config(error) => error.into(),
            Error::Acquire(error) => name_the_variable(context, lease::explain(context, error)),
            Error::Lease(error) => lease::explain(context, error),
            Error::LeaseLost(cause) => lease::explain(context, cause)
                .about("the lease was lost, so the command was stopped"),
            Error::Calls(problems) => self.explain_problems(None, problems),
            Error::Setup(error) => {
                let failure = self.explain_step(error).about("the setup failed");
                Failure {
                    // The code 3 is kept for the expectations.
                    exit: failure.exit.max(Exit::Failed),
                    ..failure
                }
            }
            Error::Expectations(errors) => join(errors.into_iter().map(|it| self.explain_step(it))),
        }
    }

    fn explain_step(&self, error: StepError) -> Failure {
        let failure = match error.problem {
            StepProblem::Action(problems) => self.explain_problems(error.step_id, problems),
            StepProblem::Pods(error) => self.explain_with_secrets(*error),
            StepProblem::Tool(error) => match error.cause.downcast::<Failure>() {
                Ok(failure) => *failure,
                Err(other) => Failure::failed(other),
            },
        };
        lines::with_line_label(&error.label, failure)
    }

    fn explain_problems(&self, step_id: Option<usize>, problems: Vec<Problem>) -> Failure {
        let given = step_id.map_or(&self.context.given, |id| &self.arguments_of_steps[id]);
        join(problems.into_iter().map(|it| given.explain_problem(it)))
    }

    pub fn explain_run(&self, error: play::Error) -> Failure {
        match error {
            play::Error::Testbed(error) => self.explain(error),
            play::Error::Outlasted(_)
            | play::Error::AlsoDied
            | play::Error::NeverCame
            | play::Error::NotBack(_) => Failure::unmet(error),
            play::Error::MayNotHaveCome => Failure::failed(error),
            play::Error::Died(code) => Failure::new(Exit::Child(code), error),
            // The command has said why.
            play::Error::Exited(code) => Failure::new(Exit::Child(code), ""),
        }
    }

    pub fn show(&self, notice: Notice) {
        match notice {
            Notice::Lease(warning) => lease::warn(self.context, warning),
            Notice::Server(warning) => {
                if self.shown_warnings.borrow_mut().insert(warning.clone()) {
                    output::warning(warning);
                }
            }
            Notice::Using { pods, server } => match self.context.naming_variable() {
                Some(name) => {
                    output::note(format!("Using {pods} of {server}, which {name} names."))
                }
                None => output::note(format!("Using {pods} of {server}.")),
            },
            // It goes to standard error, so that standard output is the command's alone.
            Notice::Printed(text) => output::note(text),
            Notice::TraceLacksServer(problem) => {
                let cause = self.explain_problems(None, vec![problem]);
                output::warning(cause.about("the trace lacks a server").message);
            }
            Notice::NoTrace(error) => {
                output::warning(self.explain(error).about("no trace was saved").message);
            }
        }
    }
}

/// Explains an error that comes before the job has its plan.
pub fn explain_without_a_job(context: &Context, error: Error) -> Failure {
    match error {
        Error::Calls(problems) => join(
            problems
                .into_iter()
                .map(|it| context.given.explain_problem(it)),
        ),
        other => Failure::failed(other),
    }
}

impl From<explore::Error> for Failure {
    fn from(error: explore::Error) -> Self {
        match error {
            explore::Error::NoCaseLeft { .. } => Self::usage(error),
            explore::Error::RuleCannotTell(_) => {
                Self::failed(error).advise("--skip-rule turns a rule off")
            }
            _ => Self::failed(error),
        }
    }
}

fn join(failures: impl Iterator<Item = Failure>) -> Failure {
    let joined = failures.reduce(Failure::and);
    joined.expect("an error of the testbed has at least one cause")
}

/// A variable may have been exported long ago, and forgotten.
fn name_the_variable(context: &Context, failure: Failure) -> Failure {
    let Some(variable) = context.naming_variable() else {
        return failure;
    };
    let servers = context.servers().unwrap_or_default().iter();
    let names = Vec::from_iter(servers.map(|server| server.name.as_str())).join(", ");
    failure.and(Failure::unmet(format!(
        "  {variable} names {names}. Without it, the pods are on a server of their own."
    )))
}
