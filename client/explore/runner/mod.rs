//! Runs one case, or the runs with no fault that make the baseline, for either kind of console.

mod command;
mod evidence;
mod learning;
mod staying;

use std::cell::Cell;

use futures_util::future::join_all;

pub use self::evidence::Evidence;
use super::baseline::Baseline;
use super::cases::{Case, Injection, Round};
use super::observe::Observation;
use super::symptoms::{Kind, Symptom};
use crate::api::duration_to_proto;
use crate::api::v1::{self, expectation::Assertion};
use crate::client::run::plan::Plan;
use crate::client::run::scenario::GivenLimits;
use crate::client::run::session::Session;
use crate::client::testbed::process::End;
use crate::client::testbed::signals::Interrupt;
use crate::client::testbed::{Error, Notice, Result, Step, StepError, Testbed, TestbedHandle};

pub struct Runner<'a> {
    pub plan: &'a Plan,
    pub interrupt: &'a Interrupt,
    pub notify: &'a dyn Fn(Notice),
    /// A named server's pods serve every case in turn. Otherwise each job has a server of its own.
    pub shared_testbed: Option<&'a Testbed<'a>>,
    pub rules: Vec<Assertion>,
    pub given_limits: GivenLimits,
    /// Whether a symptom may fail nothing, so that a run must go on to its other checks.
    pub is_accepted: &'a dyn Fn(Kind) -> bool,
    /// Whether a run that shows nothing gets its evidence too.
    pub always_gathers_evidence: bool,
    /// Whether the user's command or console has been started at all.
    pub has_started: Cell<bool>,
}

/// One of the jobs. A console that stays is kept from case to case, until it shows a symptom.
#[derive(Default)]
pub struct Worker<'a> {
    session: Option<Session<'a>>,
    /// The pods were fresh at this cursor.
    fresh_cursor: String,
    /// The latest rounds that the present console has been through.
    pub history: Vec<Round>,
}

/// A run that has ended, and has been judged.
#[derive(Default)]
pub struct RunResult {
    /// This is `None` if the console has stayed.
    pub end: Option<End>,
    pub symptoms: Vec<Symptom>,
    /// For a console that stays, this is the last outage.
    pub seen: Observation,
    /// For each injection of the last round, whether it had its effect.
    pub fired: Vec<bool>,
    /// Whether a console that stays is not back at its habits, and so is of no use for another case.
    pub is_console_lost: bool,
    pub seconds: f64,
    /// The evidence is empty unless something went wrong.
    pub evidence: Evidence,
}

/// The first runs, with no fault.
pub struct HealthyRun {
    pub baseline: Baseline,
    pub run: RunResult,
    /// Why there is nothing to explore, if that is so.
    pub obstacle: Option<super::error::Error>,
}

impl RunResult {
    pub fn symptom(&self, kind: Kind) -> Option<&Symptom> {
        self.symptoms.iter().find(|it| it.kind == kind)
    }

    /// Returns how the run ended, in a few words.
    pub fn end_words(&self) -> String {
        match self.end {
            None => "still open".to_owned(),
            Some(End::Exited(code)) => format!("exit {code}"),
            Some(End::Died(code)) => format!("died, code {code}"),
            Some(End::TimedOut) => "timed out".to_owned(),
            Some(End::Interrupted) => "interrupted".to_owned(),
        }
    }

    fn note_fired(&mut self, round: &Round) {
        let has_fired = |(position, injection): (usize, &Injection)| {
            let is_a_fault_on_its_pod =
                |other: &&Injection| other.pod == injection.pod && other.fault().is_some();
            // The scenario's setup may have added faults before the round's.
            let later = round.injections[position + 1..].iter();
            let added_later = later.filter(is_a_fault_on_its_pod).count();
            // A scenario may name a pod that the run does not have.
            let pod = self.seen.record.pods.get(&injection.pod);
            let mut faults = pod.into_iter().flat_map(|pod| &pod.faults_fired).rev();
            injection.fault().is_none() || faults.nth(added_later).is_some_and(|it| it.1)
        };
        self.fired = round.injections.iter().enumerate().map(has_fired).collect();
    }

    fn drop_known_symptoms(&mut self, baseline: &Baseline) {
        let known = &baseline.known_symptoms;
        self.symptoms.retain(|it| !known.contains(&it.kind.name()));
    }
}

impl Worker<'_> {
    /// Ends the worker's console and its server, if it has them.
    pub async fn close(&mut self) -> Result {
        self.history.clear();
        match self.session.take() {
            Some(session) => session.close().await,
            None => Ok(()),
        }
    }
}

impl<'a> Runner<'a> {
    /// Keeps the lease of a named server while `work` runs.
    pub async fn hold<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        match self.shared_testbed {
            Some(testbed) => testbed.hold(work).await?,
            None => work.await,
        }
    }

    pub async fn run_healthy(&self, worker: &mut Worker<'a>) -> Result<HealthyRun> {
        if self.plan.console.is_some() {
            Box::pin(self.watch_healthy_console(worker)).await
        } else {
            Box::pin(self.run_healthy_command()).await
        }
    }

    pub async fn run(
        &self,
        worker: &mut Worker<'a>,
        case: &Case,
        baseline: &Baseline,
    ) -> Result<RunResult> {
        if self.plan.console.is_some() {
            Box::pin(self.run_console(worker, case, baseline)).await
        } else {
            Box::pin(self.run_command(&case.rounds[0], Some(baseline))).await
        }
    }

    /// Runs the case on a console that has no history, unless it is attached.
    pub async fn run_afresh(
        &self,
        worker: &mut Worker<'a>,
        case: &Case,
        baseline: &Baseline,
    ) -> Result<RunResult> {
        if !self.plan.is_attached() {
            worker.close().await?;
        }
        self.run(worker, case, baseline).await
    }

    /// Has all the workers run the console at once, with no fault. Returns whether it behaved as it
    /// does alone. A command's runs then join the baseline, which so learns what varies between them.
    pub async fn try_together(
        &self,
        workers: &mut [Worker<'a>],
        baseline: &mut Baseline,
    ) -> Result<bool> {
        if self.plan.console.is_none() {
            return Box::pin(self.add_healthy_commands(workers.len(), baseline)).await;
        }
        let idle = workers.iter_mut().filter(|it| it.session.is_none());
        let mut are_all_ready = true;
        for started in join_all(idle.map(|it| Box::pin(self.start_console(it, baseline)))).await {
            match started {
                Err(Error::Unfit(_)) => are_all_ready = false,
                other => other?,
            }
        }
        Ok(are_all_ready)
    }

    /// Once a run has failed, its further checks would only tell of the same bug again.
    fn has_failed(&self, run: &RunResult) -> bool {
        run.symptoms.iter().any(|it| !(self.is_accepted)(it.kind))
    }

    async fn open_testbed(&self) -> Result<TestbedHandle<'a>> {
        if let Some(testbed) = self.shared_testbed {
            return Ok(TestbedHandle::Shared(testbed));
        }
        let testbed = Testbed::open(&self.plan.source, self.interrupt, self.notify).await?;
        Ok(TestbedHandle::Own(Box::new(testbed)))
    }
}

/// The rules that a console is held to.
pub fn rules(skipped: &[v1::Rule], limits: &GivenLimits) -> Vec<Assertion> {
    let is_skipped = |rule| skipped.contains(&rule) || skipped.contains(&v1::Rule::All);
    let mut rules = Vec::new();
    for &rule in <v1::Rule as strum::VariantArray>::VARIANTS {
        let is_one_rule = !matches!(rule, v1::Rule::Unspecified | v1::Rule::All);
        if is_one_rule && !is_skipped(rule) {
            rules.push(Assertion::Rule(rule.into()));
        }
    }
    let checked_within = limits.checked_within.map(duration_to_proto);
    rules.extend(checked_within.map(Assertion::CheckedWithin));
    rules
}

/// Checks these lines of the user's scenario.
async fn unmet_expectation(testbed: &Testbed<'_>, steps: Vec<&Step>) -> Result<Option<Symptom>> {
    match testbed.expect(steps, &mut String::new()).await {
        Ok(()) => Ok(None),
        Err(Error::Expectations(errors)) if errors.iter().all(StepError::is_unmet) => {
            let details = Error::Expectations(errors).to_string();
            Ok(Some(Symptom::new(Kind::UnmetExpectation, details)))
        }
        Err(error) => Err(error),
    }
}

/// Whether the round acts on a pod at once, and not by a fault that has to fire.
fn strikes_at_once(round: &Round) -> bool {
    round.injections.iter().any(|it| it.fault().is_none())
}
