//! Turns a server's error into a message, which names an invalid field by the command-line argument
//! that set it.

use super::given::GivenArgs;
use crate::api::client::Error;
use crate::client::cli::failure::Failure;
use crate::client::control::Problem;
use crate::client::lab;

impl GivenArgs {
    pub fn explain(&self, error: Error) -> Failure {
        if let Error::Refused(refusal) = &error
            && let Some(violation) = &refusal.violation
            && let Some(argument) = self.argument_for(&violation.field)
        {
            let problem = violation.description.replace('\n', "\n  ");
            let mut failure = match &*violation.field {
                // The fault is in what the files hold, not in the command line.
                "files" => Failure::failed(problem).about(argument),
                _ => Failure::usage(problem).about(argument),
            };
            failure.reason = refusal.reason;
            return failure;
        }
        error.into()
    }

    pub fn explain_problem(&self, problem: Problem) -> Failure {
        match problem {
            Problem::Pods { label, refusal } => Failure::from(&refusal).about(label),
            Problem::KeyNotSaved(error) => Failure::from(*error),
            Problem::Server { name, error } => {
                let failure = match error {
                    lab::Error::Call(error) => self.explain(error),
                    other => other.into(),
                };
                match name {
                    Some(name) => failure.about(name),
                    None => failure,
                }
            }
        }
    }
}
