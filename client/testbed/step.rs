//! The steps that set a testbed up, and check it afterwards.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;

use super::error::{Error, Result, StepError, StepProblem, ToolError};
use super::pods::{PodIndex, Testbed, TestbedPod};
use crate::api::client::Client;
use crate::client::control::{Action, Targets, Verify};

pub struct Step {
    /// The id lets the caller find out which step an error is about.
    pub id: Option<usize>,
    /// The step's name in messages. It holds no secret.
    pub label: String,
    pub work: Work,
}

pub enum Work {
    /// An action on these pods, or on all if the list is empty.
    Action(Box<Action>, Vec<PodIndex>),
    /// A check of these pods, or of all if the list is empty.
    Check(Check, Vec<PodIndex>),
    Tool(Box<dyn Tool>),
}

/// A `Verify` that is written before the job has its pods.
pub struct Check {
    /// The Verify request. Its `EggPilots` assertion, if it has one, lists only addresses.
    pub verify: Verify,
    /// That assertion also expects these pods as pilots.
    pub egg_pilots: Vec<PodIndex>,
}

impl Check {
    /// Returns the check with its pilots in a form that the servers of `pods` understand.
    fn resolve(&self, pods: &[TestbedPod], spans_servers: bool) -> Result<Verify> {
        let mut verify = self.verify.clone();
        let indexes = BTreeSet::from_iter(&self.egg_pilots);
        let pilots = indexes.into_iter().map(|index| index.find(pods));
        let pilots = pilots.collect::<Result<Vec<_>>>()?;
        if spans_servers {
            // A number would mean another pod on each server.
            verify.add_pilots_by_address(&Vec::from_iter(pilots.iter().map(|pod| pod.address)));
        } else {
            for pod in pilots {
                verify.add_pilot_by_number(pod.number);
            }
        }
        Ok(verify)
    }
}

/// A step that is more than a call, such as one that acts as a console or prints a table.
pub trait Tool {
    /// Runs the step, and appends its output to `printed`.
    fn run<'a>(
        &'a self,
        servers: &'a [Arc<Client>],
        pods: &'a [TestbedPod],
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
        Self::apply_to_targets(action, &self.all()).await
    }

    pub async fn apply_to(&self, pod: PodIndex, action: Action) -> Result {
        Self::apply_to_targets(action, &self.select(&[pod])?).await
    }

    async fn apply_to_targets(action: Action, targets: &Targets) -> Result {
        let problems = action.apply(targets).await.problems;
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
            Work::Check(check, pods) => match check.resolve(&self.pods, self.servers.len() > 1) {
                Ok(verify) => {
                    self.take_action(&Action::Verify(verify), pods, printed)
                        .await
                }
                Err(error) => Err(no_such_pod(error)),
            },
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
        let targets = if pods.is_empty() {
            self.all()
        } else {
            self.select(pods).map_err(no_such_pod)?
        };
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
}

fn no_such_pod(error: Error) -> StepProblem {
    StepProblem::Pods(Box::new(error))
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;
    use crate::api::client::PodNumber;
    use crate::api::v1::{EggPilotsExpectation, expectation::Assertion};

    fn egg_pilots(pod_numbers: &[u32], addresses: &[&str]) -> Vec<Assertion> {
        vec![Assertion::EggPilots(EggPilotsExpectation {
            pod_numbers: pod_numbers.to_vec(),
            addresses: addresses.iter().map(|it| it.to_string()).collect(),
        })]
    }

    /// Resolves a check of one address and one index, for a job that was given pods 7 and 3.
    fn resolve(index: u32, spans_servers: bool) -> Result<Vec<Assertion>> {
        let pods = [7, 3].map(|number: u8| TestbedPod {
            server_index: 0,
            number: PodNumber(number.into()),
            address: Ipv4Addr::new(127, 0, 0, number),
            launcher_port: 0,
        });
        let verify = Verify {
            assertions: egg_pilots(&[], &["10.0.0.9"]),
            after: None,
            within: None,
        };
        let check = Check {
            verify,
            egg_pilots: vec![PodIndex(index)],
        };
        Ok(check.resolve(&pods, spans_servers)?.assertions)
    }

    #[test]
    fn on_one_server_a_pilots_index_becomes_its_number() {
        assert_eq!(resolve(2, false).unwrap(), egg_pilots(&[3], &["10.0.0.9"]));
    }

    #[test]
    fn on_several_servers_a_pilots_index_becomes_its_address() {
        assert_eq!(
            resolve(2, true).unwrap(),
            egg_pilots(&[], &["10.0.0.9", "127.0.0.3"])
        );
    }

    #[test]
    fn a_pilot_beyond_the_given_pods_is_refused() {
        let error = resolve(3, false).unwrap_err();
        assert_eq!(error.to_string(), "there is no pod 3; the scenario has 2");
    }
}
