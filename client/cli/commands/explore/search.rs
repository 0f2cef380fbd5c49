//! Runs the cases, and runs again those that seem to have found something.

use std::cell::RefCell;
use std::collections::VecDeque;

use futures_util::future::join_all;
use indicatif::{ProgressBar, ProgressStyle};

use super::trial::Runner;
use crate::client::cli::{Failure, Outcome};
use crate::client::explore::cases::Case;
use crate::client::explore::findings::{self, Status, Tried};
use crate::client::explore::symptoms::{Check, Symptom, Trial, judge};
use crate::client::run::process::End;
use crate::util::format::count;

pub struct Search<'a> {
    pub runner: &'a Runner<'a>,
    pub accepted: &'a [String],
    pub fail_fast: bool,
    pub waiting: RefCell<VecDeque<Case>>,
    pub tried: RefCell<Vec<Tried>>,
}

impl Search<'_> {
    /// After a failure or Ctrl+C, the cases that did not end are in `waiting` again.
    pub async fn run(&self, jobs: usize) -> Outcome {
        let style =
            ProgressStyle::with_template("{bar:30} {pos} of {len} cases, {eta} left; {msg}");
        let bar = ProgressBar::new(self.waiting.borrow().len() as u64);
        bar.set_style(style.map_err(Failure::failed)?);
        let failure = RefCell::new(None);
        let work = async || {
            while let Some(case) = self.next(&bar).filter(|_| failure.borrow().is_none()) {
                self.waiting.borrow_mut().pop_front();
                let trial = self.runner.run(Some(&case)).await;
                let outcome = match trial {
                    Ok(trial) => self.add(Some(case), trial).await,
                    Err(failure) => {
                        self.waiting.borrow_mut().push_front(case);
                        Err(failure)
                    }
                };
                failure.replace_with(|first| first.take().or(outcome.err()));
                bar.inc(1);
            }
        };
        join_all((0..jobs).map(|_| work())).await;
        bar.finish_and_clear();
        failure.into_inner().map_or(Ok(()), Err)
    }

    fn next(&self, bar: &ProgressBar) -> Option<Case> {
        let tried = self.tried.borrow();
        let found = findings::group(&tried, self.accepted);
        let repeated = found
            .iter()
            .filter(|it| it.status == Status::Repeated)
            .count();
        bar.set_message(count(repeated, "finding"));
        self.waiting
            .borrow()
            .front()
            .cloned()
            .filter(|_| !(self.fail_fast && repeated > 0))
    }

    /// Judges a run, and keeps it even if its second run is interrupted.
    pub async fn add(&self, case: Option<Case>, mut trial: Trial) -> Outcome {
        let found = self.symptoms(case.as_ref(), &trial);
        let mut again = Ok(None);
        if found
            .iter()
            .any(|it| self.needs_rerun(case.as_ref(), it, trial.has_connected))
        {
            again = self.rerun(case.as_ref()).await.map(Some);
        } else {
            // Only a finding's example needs these, and a flood in each case would fill the memory.
            trial.evidence.output = String::new();
            trial.evidence.trace = Vec::new();
        }
        let second = again.as_ref().ok().and_then(Option::as_ref);
        let symptoms = found.into_iter().map(|symptom| {
            let came_again = second.map(|second| second.iter().any(|it| it.id == symptom.id));
            (symptom, came_again)
        });
        let symptoms = symptoms.collect();
        self.tried.borrow_mut().push(Tried {
            case,
            trial,
            symptoms,
        });
        again.map(drop)
    }

    /// The symptoms of a second run, as far as the case is to blame for them.
    async fn rerun(&self, case: Option<&Case>) -> Outcome<Vec<Symptom>> {
        let trial = self.runner.run(case).await?;
        let mut found = self.symptoms(case, &trial);
        if case.is_some_and(Case::is_fault) && !trial.record.has_fired {
            found.clear();
        }
        // On a machine that is too busy, a command fails or is late with no fault at all.
        if case.is_some() && found.iter().any(|it| matches!(it.check, Check::Nothing)) {
            let control = self.runner.run(None).await?;
            found.retain(|it| control.end == End::Exited(0) || !matches!(it.check, Check::Nothing));
        }
        Ok(found)
    }

    /// Without the rules that are broken even on sound pods.
    fn symptoms(&self, case: Option<&Case>, trial: &Trial) -> Vec<Symptom> {
        let tried = self.tried.borrow();
        let sound = tried
            .iter()
            .filter(|it| it.case.is_none())
            .flat_map(|it| &it.symptoms);
        let known = Vec::from_iter(
            sound
                .filter(|(_, again)| *again == Some(true))
                .map(|(it, _)| &it.id),
        );
        let mut found = judge(
            case,
            trial,
            self.runner.sound.get().unwrap_or(&trial.record),
        );
        found.retain(|symptom| !known.contains(&&symptom.id));
        found
    }

    fn needs_rerun(&self, case: Option<&Case>, symptom: &Symptom, has_connected: bool) -> bool {
        let tried = self.tried.borrow();
        // Silence may turn out to be a cause of its own.
        let alike = tried
            .iter()
            .filter(|it| it.is_silence() == case.is_some_and(Case::is_silence))
            // A run that reached a pod makes a better example than those that did not.
            .filter(|it| it.trial.has_connected || !has_connected);
        let same = alike
            .flat_map(|it| &it.symptoms)
            .filter(|(it, _)| it.id == symptom.id);
        same.filter_map(|(_, came_again)| *came_again)
            .all(|came_again| !came_again)
    }
}
