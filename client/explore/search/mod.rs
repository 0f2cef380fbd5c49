//! Runs the cases, level by level, on several workers at once.

mod confirm;
mod queue;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::sync::{Mutex, Notify, RwLock, RwLockWriteGuard};

use self::queue::Queue;
use super::baseline::Baseline;
use super::cases::{Case, Round, follow_ups};
use super::findings::{CaseResult, Results};
use super::runner::{RunResult, Runner, Worker};
use crate::client::testbed::{Error, Result};

pub struct Options<'a> {
    /// The ids of known findings.
    pub accepted: &'a [String],
    pub fail_fast: bool,
    /// The most faults in one case.
    pub depth: usize,
    /// No case starts after this time. Until then, random cases follow the derived ones.
    pub deadline: Option<Instant>,
    pub seed: u32,
    pub is_wanted: &'a dyn Fn(&Case) -> bool,
}

/// What an exploration is about to do.
pub struct Outlook<'a> {
    pub baseline: &'a Baseline,
    /// The number of cases with one fault.
    pub case_count: usize,
    pub jobs: usize,
    /// Whether the console failed when more jobs ran at once.
    pub are_jobs_reduced: bool,
    /// Whether the console failed with no fault even in the last attempt.
    pub is_unreliable: bool,
    pub estimate: Duration,
}

/// An observer is told how a search goes.
pub trait Observer {
    /// The run with no fault is over, and from here on there is something to report.
    fn passed_healthy_run(&self);
    fn begins(&self, outlook: &Outlook);
    /// A case has ended. `waiting` is the number of those that are known to follow.
    fn case_ended(&self, results: &Results, waiting: usize);
    /// A finding is new, or has a better example.
    fn found(&self, results: &Results, id: &str);
}

pub struct Search<'s, 'a> {
    runner: &'s Runner<'a>,
    options: &'s Options<'s>,
    observer: &'s dyn Observer,
    queue: RefCell<Queue>,
    results: RefCell<Results>,
    /// Each run holds this for reading, and one that must be alone on the machine for writing.
    machine: RwLock<()>,
    /// This tells the long outages to make way, since a run is waiting to be alone.
    machine_wanted: Notify,
    /// One symptom is investigated at a time, so that no two workers confirm the same.
    investigation: Mutex<()>,
    /// For each symptom that has been looked for with no fault, whether it showed there too.
    choices: RefCell<BTreeMap<String, bool>>,
    first_error: RefCell<Option<Error>>,
    /// Whether the search has triggered the interrupt itself, to end the cases that are under way.
    has_stopped_itself: Cell<bool>,
    is_attached_console_lost: Cell<bool>,
}

/// How a search has ended. After an error or Ctrl+C, the cases that did not end count as not run.
pub struct Ending {
    pub results: Results,
    pub error: Option<Error>,
    pub is_attached_console_lost: bool,
}

impl<'s, 'a> Search<'s, 'a> {
    pub fn new(
        runner: &'s Runner<'a>,
        options: &'s Options<'s>,
        observer: &'s dyn Observer,
        cases: Vec<Case>,
    ) -> Self {
        Self {
            runner,
            options,
            observer,
            queue: RefCell::new(Queue::new(cases)),
            results: RefCell::default(),
            machine: RwLock::new(()),
            machine_wanted: Notify::new(),
            investigation: Mutex::new(()),
            choices: RefCell::default(),
            first_error: RefCell::default(),
            has_stopped_itself: Cell::new(false),
            is_attached_console_lost: Cell::new(false),
        }
    }

    /// Judges the run with no fault. What it shows again becomes known to the baseline.
    pub async fn add_healthy_run(
        &self,
        worker: &mut Worker<'a>,
        run: RunResult,
        baseline: &mut Baseline,
    ) {
        let added = self.add(worker, 0, None, Vec::new(), &run, baseline).await;
        self.note_error(added);
        let results = self.results.borrow();
        let certain = results.findings.iter().filter(|it| it.is_certain());
        baseline
            .known_symptoms
            .extend(certain.map(|it| it.symptom.kind.name()));
    }

    /// Runs all the cases. The workers are left open.
    pub async fn run(&self, workers: &mut [Worker<'a>], baseline: &Baseline) {
        loop {
            join_all(workers.iter_mut().map(|it| self.work(it, baseline))).await;
            if self.must_stop() || !self.queue.borrow_mut().next_level(baseline, self.options) {
                return;
            }
        }
    }

    pub fn finish(self) -> Ending {
        let mut results = self.results.into_inner();
        results.not_run = self.queue.into_inner().names();
        let mut error = self.first_error.into_inner();
        error.take_if(|it| matches!(it, Error::Interrupted) && self.has_stopped_itself.get());
        Ending {
            results,
            error,
            is_attached_console_lost: self.is_attached_console_lost.get(),
        }
    }

    pub fn note_error(&self, result: Result) {
        if let Err(error) = result {
            self.first_error.borrow_mut().get_or_insert(error);
        }
    }

    pub fn must_stop(&self) -> bool {
        let is_time_up = self.options.deadline.is_some_and(|it| Instant::now() >= it);
        is_time_up
            || self.first_error.borrow().is_some()
            || self.has_stopped_itself.get()
            || self.is_attached_console_lost.get()
    }

    async fn work(&self, worker: &mut Worker<'a>, baseline: &Baseline) {
        while !self.must_stop() {
            let Some((number, case)) = self.queue.borrow_mut().pop(self.options) else {
                return;
            };
            let history = worker.history.clone();
            let run = match self.run_case(worker, &case, baseline).await {
                Ok(run) => run,
                Err(error) => {
                    self.queue.borrow_mut().put_back(number, case);
                    return self.note_error(Err(error));
                }
            };
            let added = self
                .add(worker, number, Some(&case), history, &run, baseline)
                .await;
            self.note_error(added);
            let mut queue = self.queue.borrow_mut();
            if run.symptoms.is_empty() && !run.fired.contains(&false) {
                queue.follow_up(number, case, run.seen.record, baseline, self.options);
            }
            self.observer
                .case_ended(&self.results.borrow(), queue.len());
        }
    }

    async fn run_case(
        &self,
        worker: &mut Worker<'a>,
        case: &Case,
        baseline: &Baseline,
    ) -> Result<RunResult> {
        let is_long = case.rounds.iter().any(|round| round.is_long);
        let run = loop {
            let _shared = self.machine.read().await;
            tokio::select! {
                run = self.runner.run(worker, case, baseline) => break run,
                () = self.machine_wanted.notified(), if is_long => worker.close().await?,
            }
        };
        if !matches!(run, Err(Error::Unfit(_))) {
            return run;
        }
        // The machine may have been too busy for the console's start.
        let _alone = self.take_machine().await;
        self.runner.run(worker, case, baseline).await
    }

    /// Waits until no other run is under way, and keeps it so.
    async fn take_machine(&self) -> RwLockWriteGuard<'_, ()> {
        self.machine_wanted.notify_waiters();
        self.machine.write().await
    }

    /// Records a run, even if the investigation of its symptoms fails. `history` has the rounds that
    /// its console had been through before.
    async fn add(
        &self,
        worker: &mut Worker<'a>,
        number: usize,
        case: Option<&Case>,
        history: Vec<Round>,
        run: &RunResult,
        baseline: &Baseline,
    ) -> Result {
        let mut result = CaseResult::new(number, case, run);
        self.note_attached_console(run);
        let mut suspect = confirm::Suspect::new(case, history, run, baseline);
        let mut outcome = Ok(());
        for symptom in &run.symptoms {
            match self.is_a_choice(worker, symptom.kind, baseline).await {
                Ok(true) => continue,
                Ok(false) => {}
                Err(error) => outcome = outcome.and(Err(error)),
            }
            let (id, investigated) = self.investigate(worker, &mut suspect, symptom).await;
            result.findings.push((id, symptom.details.clone()));
            outcome = outcome.and(investigated);
        }
        let mut results = self.results.borrow_mut();
        results.add_case(result);
        if self.options.fail_fast && results.failure_count() > 0 && !self.runner.interrupt.is_set()
        {
            self.has_stopped_itself.set(true);
            self.runner.interrupt.trigger();
        }
        outcome
    }

    fn note_attached_console(&self, run: &RunResult) {
        if run.is_console_lost && self.runner.plan.is_attached() {
            self.is_attached_console_lost.set(true);
        }
    }
}

/// A guess at the time that the derived cases and their follow-ups take.
pub fn estimate(cases: &[Case], baseline: &Baseline, depth: usize, jobs: usize) -> Duration {
    // A fault mostly ends a run early, or else costs the console a timeout.
    let mut run_time = baseline.run_time.mul_f64(1.5);
    if let Some(habits) = &baseline.habits {
        run_time = (baseline.run_time * 2).max(5 * habits.period());
    }
    let rounds = cases.iter().flat_map(|case| &case.rounds);
    let total: Duration = rounds.map(|round| round.watch_time + run_time).sum();
    let with_follow_ups = if depth > 1 { 1.5 } else { 1.1 };
    let shared = total.mul_f64(with_follow_ups) / jobs as u32;
    let Some(habits) = baseline
        .habits
        .as_ref()
        .filter(|_| cases.iter().any(follow_ups::has_a_long_form))
    else {
        return shared;
    };
    // Each of the long outages keeps one job busy.
    let long_outage = follow_ups::long_outage_time(habits) + 2 * run_time;
    (shared + long_outage / jobs as u32).max(long_outage + run_time)
}
