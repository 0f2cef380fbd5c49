//! The steps that set a testbed up, and check it afterwards.

use std::sync::Arc;

use futures_util::future::LocalBoxFuture;

use super::error::{Error, Result, StepError, StepProblem, ToolError};
use super::pods::{GivenPod, PodIndex, Testbed};
use crate::api::client::Client;
use crate::api::v1::expectation::Assertion;
use crate::client::control::Action;

pub struct Step {
    /// The id lets the caller find out which step an error is about.
    pub id: Option<usize>,
    /// How a message names the step. It holds no secret.
    pub label: String,
    pub work: Work,
}

pub enum Work {
    /// An action on these pods, or on all if the list is empty. The pilots that a check names are
    /// also indexes into the job's pods.
    Action(Box<Action>, Vec<PodIndex>),
    Tool(Box<dyn Tool>),
}

/// A step that is more than a call, such as one that acts as a console or prints a table.
pub trait Tool {
    /// Runs the step, and appends its output to `printed`.
    fn run<'a>(
        &'a self,
        servers: &'a [Arc<Client>],
        pods: &'a [GivenPod],
        printed: &'a mut String,
    ) -> LocalBoxFuture<'a, std::result::Result<(), ToolError>>;
}

impl Step {
    /// A step that comes from no scenario.
    pub fn of_action(label: &str, action: Action, pods: Vec<PodIndex>) -> Self {
        Self {
            id: None,
            label: format!("`{label}`"),
            work: Work::Action(Box::new(action), pods),
        }
    }
}

impl Testbed<'_> {
    /// Runs the setup steps, and stops at the first that fails.
    pub async fn set_up(&self, steps: &[Step], printed: &mut String) -> Result {
        for step in steps {
            self.take_step(step, printed).await.map_err(Error::Setup)?;
        }
        Ok(())
    }

    /// Runs all the checks, even after one has failed.
    pub async fn expect(&self, steps: Vec<&Step>, printed: &mut String) -> Result {
        let mut errors = Vec::new();
        for step in steps {
            errors.extend(self.take_step(step, printed).await.err());
        }
        if errors.is_empty() {
            return Ok(());
        }
        Err(Error::Expectations(errors))
    }

    /// Makes this call for all the pods.
    pub async fn apply(&self, action: Action) -> Result {
        let problems = action.apply(&self.all()).await.problems;
        if problems.is_empty() {
            return Ok(());
        }
        Err(Error::Calls(problems))
    }

    async fn take_step(
        &self,
        step: &Step,
        printed: &mut String,
    ) -> std::result::Result<(), StepError> {
        let result = match &step.work {
            Work::Action(action, pods) => self.take_action(action, pods, printed).await,
            Work::Tool(tool) => {
                let running = tool.run(&self.servers, &self.pods, printed);
                running.await.map_err(StepProblem::Tool)
            }
        };
        result.map_err(|problem| StepError {
            step_id: step.id,
            label: step.label.clone(),
            problem,
        })
    }

    async fn take_action(
        &self,
        action: &Action,
        pods: &[PodIndex],
        printed: &mut String,
    ) -> std::result::Result<(), StepProblem> {
        let no_such_pod = |error| StepProblem::Pods(Box::new(error));
        let targets = if pods.is_empty() {
            self.all()
        } else {
            self.select(pods).map_err(no_such_pod)?
        };
        let action = self.with_real_pilots(action).map_err(no_such_pod)?;
        let applied = action.apply(&targets).await;
        for warning in applied.warnings() {
            *printed += &format!("warning: {warning}\n");
        }
        for line in &applied.done {
            *printed += &format!("{line}\n");
        }
        if applied.problems.is_empty() {
            return Ok(());
        }
        Err(StepProblem::Action(applied.problems))
    }

    /// Turns the indexes of the pilots that a check names into what a server understands.
    fn with_real_pilots(&self, action: &Action) -> Result<Action> {
        let mut action = action.clone();
        let Action::Verify(verify) = &mut action else {
            return Ok(action);
        };
        for assertion in &mut verify.assertions {
            let Assertion::EggPilots(pilots) = assertion else {
                continue;
            };
            for index in std::mem::take(&mut pilots.pod_numbers) {
                let pod = PodIndex(index).find(&self.pods)?;
                // A number would mean another pod on each server.
                if self.servers.len() > 1 {
                    pilots.addresses.push(pod.address.to_string());
                } else {
                    pilots.pod_numbers.push(pod.number);
                }
            }
        }
        Ok(action)
    }
}
