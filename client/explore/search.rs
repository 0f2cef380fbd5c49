//! Runs the cases, and runs again those that seem to have found something.

use std::cell::RefCell;
use std::collections::VecDeque;

use futures_util::future::join_all;

use super::cases::Case;
use super::findings::{self, CaseResult, Status};
use super::runner::Runner;
use super::symptoms::{Check, RunResult, Symptom, judge};
use crate::client::testbed::Result;
use crate::client::testbed::process::End;

pub struct Search<'a> {
    pub runner: &'a Runner<'a>,
    /// The ids of known findings.
    pub accepted: &'a [String],
    pub fail_fast: bool,
    /// This is called after each case with the number of findings that have repeated so far.
    pub on_case: &'a dyn Fn(usize),
    pub waiting: RefCell<VecDeque<Case>>,
    pub case_results: RefCell<Vec<CaseResult>>,
}

/// The cases of a search, in their order. The run on sound pods comes first.
pub struct Results {
    pub case_results: Vec<CaseResult>,
    pub not_run: Vec<Case>,
}

impl Search<'_> {
    /// Runs the search. After an error or Ctrl+C, the cases that did not end count as not run.
    pub async fn run(self, sound: RunResult, jobs: usize) -> (Results, Result) {
        let order = self.waiting.borrow().clone();
        let searching = async {
            self.add(None, sound).await?;
            self.run_cases(jobs).await
        };
        let result = self.runner.hold(searching).await;

        let mut case_results = self.case_results.into_inner();
        let position = |case: &Case| order.iter().position(|it| it == case);
        case_results.sort_by_cached_key(|it| it.case.as_ref().map(position));
        let not_run = self.waiting.into_inner().into();
        (
            Results {
                case_results,
                not_run,
            },
            result,
        )
    }

    async fn run_cases(&self, jobs: usize) -> Result {
        let first_error = RefCell::new(None);
        let work = async || {
            while first_error.borrow().is_none()
                && let Some(case) = self.take_next()
            {
                let result = match self.runner.run(Some(&case)).await {
                    Ok(run) => self.add(Some(case), run).await,
                    Err(error) => {
                        self.waiting.borrow_mut().push_front(case);
                        Err(error)
                    }
                };
                first_error.replace_with(|first| first.take().or(result.err()));
                (self.on_case)(self.repeated_findings());
            }
        };
        join_all((0..jobs).map(|_| work())).await;
        first_error.into_inner().map_or(Ok(()), Err)
    }

    fn take_next(&self) -> Option<Case> {
        if self.fail_fast && self.repeated_findings() > 0 {
            return None;
        }
        self.waiting.borrow_mut().pop_front()
    }

    fn repeated_findings(&self) -> usize {
        let case_results = self.case_results.borrow();
        let found = findings::group(&case_results, self.accepted);
        let repeated = found.iter().filter(|it| it.status == Status::Repeated);
        repeated.count()
    }

    /// Judges a run, and keeps it even if its second run is interrupted.
    async fn add(&self, case: Option<Case>, mut run: RunResult) -> Result {
        let found = self.symptoms(case.as_ref(), &run);
        let mut again = Ok(None);
        if found
            .iter()
            .any(|it| self.needs_rerun(case.as_ref(), it, run.has_connected))
        {
            again = self.rerun(case.as_ref()).await.map(Some);
        } else {
            // Only a finding's example needs its output and trace, and keeping them for every case
            // could fill the memory.
            run.evidence.output = String::new();
            run.evidence.trace = Vec::new();
        }
        let second = again.as_ref().ok().and_then(Option::as_ref);
        let symptoms = found.into_iter().map(|symptom| {
            let came_again = second.map(|second| second.iter().any(|it| it.id == symptom.id));
            (symptom, came_again)
        });
        let symptoms = symptoms.collect();
        self.case_results.borrow_mut().push(CaseResult {
            case,
            run,
            symptoms,
        });
        again.map(drop)
    }

    /// The symptoms of a second run, as far as the case is to blame for them.
    async fn rerun(&self, case: Option<&Case>) -> Result<Vec<Symptom>> {
        let run = self.runner.run(case).await?;
        let mut found = self.symptoms(case, &run);
        if case.is_some_and(Case::is_fault) && !run.record.has_fired {
            found.clear();
        }
        // On a machine that is too busy, a command fails or is late with no fault at all.
        if case.is_some() && found.iter().any(|it| matches!(it.check, Check::Nothing)) {
            let control = self.runner.run(None).await?;
            found.retain(|it| control.end == End::Exited(0) || !matches!(it.check, Check::Nothing));
        }
        Ok(found)
    }

    /// Returns a run's symptoms, except those that also repeat on sound pods.
    fn symptoms(&self, case: Option<&Case>, run: &RunResult) -> Vec<Symptom> {
        let case_results = self.case_results.borrow();
        let sound = case_results
            .iter()
            .filter(|it| it.case.is_none())
            .flat_map(|it| &it.symptoms);
        let known = Vec::from_iter(
            sound
                .filter(|(_, again)| *again == Some(true))
                .map(|(it, _)| &it.id),
        );
        let mut found = judge(case, run, self.runner.sound.get().unwrap_or(&run.record));
        found.retain(|symptom| !known.contains(&&symptom.id));
        found
    }

    fn needs_rerun(&self, case: Option<&Case>, symptom: &Symptom, has_connected: bool) -> bool {
        let case_results = self.case_results.borrow();
        // A hang on a silent pod may be a separate finding, so silent cases are compared only with
        // each other.
        let alike = case_results
            .iter()
            .filter(|it| it.is_silence() == case.is_some_and(Case::is_silence))
            // A run that reached a pod makes a better example than those that did not.
            .filter(|it| it.run.has_connected || !has_connected);
        let same = alike
            .flat_map(|it| &it.symptoms)
            .filter(|(it, _)| it.id == symptom.id);
        same.filter_map(|(_, came_again)| *came_again)
            .all(|came_again| !came_again)
    }
}
