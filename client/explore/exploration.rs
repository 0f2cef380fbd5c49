//! One exploration, from the first run with no fault to the last case.

use futures_util::future::join_all;

use super::baseline::Baseline;
use super::cases::{Case, derive};
use super::error::Error;
use super::findings::Results;
use super::runner::{HealthyRun, RunResult, Runner, Worker};
pub use super::search::{Observer, Options, Outlook};
use super::search::{Search, estimate};
use crate::client::testbed;

/// A console mostly waits, so a core can serve several.
const JOBS_PER_CORE: usize = 4;
const MAX_DEFAULT_JOBS: usize = 16;

pub enum Problem {
    Testbed(testbed::Error),
    Explore(Error),
}

/// An exploration that has ended before it had anything to report.
pub struct EarlyEnd {
    pub problem: Problem,
    /// The run with no fault, if it took place.
    pub run: Option<Box<RunResult>>,
}

pub struct Exploration {
    pub results: Results,
    /// Why it ended before its last case, or has proved nothing.
    pub problem: Option<Problem>,
}

impl From<testbed::Error> for EarlyEnd {
    fn from(error: testbed::Error) -> Self {
        Self {
            problem: Problem::Testbed(error),
            run: None,
        }
    }
}

/// `jobs` is the number that the user has asked for.
pub async fn explore(
    runner: &Runner<'_>,
    options: &Options<'_>,
    jobs: Option<usize>,
    observer: &dyn Observer,
) -> Result<Exploration, EarlyEnd> {
    let mut workers = vec![Worker::default()];
    let mut search = None;
    // The search outlives this future, so that its results survive the loss of a lease.
    let exploring = async {
        let healthy = runner.run_healthy(&mut workers[0]).await?;
        let cases = match choose_cases(&healthy, options) {
            Ok(cases) => cases,
            Err(error) => {
                let problem = Problem::Explore(error);
                let run = Some(Box::new(healthy.run));
                return Ok(Some(EarlyEnd { problem, run }));
            }
        };
        observer.passed_healthy_run();
        let search = search.insert(Search::new(runner, options, observer, cases.clone()));
        let mut baseline = healthy.baseline;
        search
            .add_healthy_run(&mut workers[0], healthy.run, &mut baseline)
            .await;
        if cases.is_empty() || search.must_stop() {
            return Ok(None);
        }
        let outlook = choose_jobs(runner, &mut workers, &mut baseline, jobs, cases.len()).await?;
        observer.begins(&Outlook {
            baseline: &baseline,
            case_count: cases.len(),
            jobs: workers.len(),
            are_jobs_reduced: outlook.are_reduced,
            is_unreliable: !outlook.have_passed,
            estimate: estimate(&cases, &baseline, options.depth, workers.len()),
        });
        search.run(&mut workers, &baseline).await;
        Ok(None)
    };
    let explored = runner.hold(Box::pin(exploring)).await;
    let closed = close_all(&mut workers).await;

    let Some(search) = search else {
        return Err(explored?.expect("an exploration with no search has ended early"));
    };
    search.note_error(explored.and(closed));
    let ending = search.finish();
    let results = ending.results;
    let problem = if let Some(error) = ending.error {
        Some(Problem::Testbed(error))
    } else if ending.is_attached_console_lost {
        Some(Problem::Explore(Error::AttachedConsoleLost))
    } else if results.case_count() == 0 && results.not_run.is_empty() {
        Some(Problem::Explore(Error::BlockedByAFinding))
    } else if results.case_count() == 0 && results.failure_count() == 0 {
        Some(Problem::Explore(Error::NoTime))
    } else if results.failure_count() == 0 {
        results
            .check_something_was_tried()
            .err()
            .map(Problem::Explore)
    } else {
        None
    };
    Ok(Exploration { results, problem })
}

/// Returns no case if a finding with no fault leaves nothing to explore.
fn choose_cases(healthy: &HealthyRun, options: &Options) -> Result<Vec<Case>, Error> {
    match &healthy.obstacle {
        Some(Error::BlockedByAFinding) => return Ok(Vec::new()),
        Some(obstacle) => return Err(obstacle.clone()),
        None => {}
    }
    let mut cases = derive::first_cases(&healthy.baseline);
    let total = cases.len();
    let mut with_faults = cases.iter().filter(|it| it.injections().next().is_some());
    let Some(example) = with_faults.next().map(Case::name) else {
        let quote = String::new();
        return Err(Error::NoPod { quote });
    };
    cases.retain(options.is_wanted);
    if cases.is_empty() {
        return Err(Error::NoCaseLeft { total, example });
    }
    Ok(cases)
}

struct JobsOutcome {
    are_reduced: bool,
    have_passed: bool,
}

/// Sets the number of workers. Unless the user has chosen it, it is halved until the console does as
/// well in all of them at once as it does alone, since it may allow only one instance of itself, or
/// need much of the machine.
async fn choose_jobs<'a>(
    runner: &Runner<'a>,
    workers: &mut Vec<Worker<'a>>,
    baseline: &mut Baseline,
    chosen: Option<usize>,
    case_count: usize,
) -> testbed::Result<JobsOutcome> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let default = if runner.plan.source.allows_several() {
        (JOBS_PER_CORE * cores)
            .min(MAX_DEFAULT_JOBS)
            .min(case_count)
    } else {
        1
    };
    let mut count = if chosen.is_some() { 1 } else { default };
    let mut are_reduced = false;
    let have_passed = loop {
        workers.resize_with(count, Worker::default);
        let have_passed = runner.try_together(workers, baseline).await?;
        if have_passed || count == 1 {
            break have_passed;
        }
        close_all(workers).await?;
        count /= 2;
        are_reduced = true;
    };
    workers.resize_with(chosen.unwrap_or(count), Worker::default);
    Ok(JobsOutcome {
        are_reduced,
        have_passed,
    })
}

async fn close_all(workers: &mut [Worker<'_>]) -> testbed::Result {
    let closed = join_all(workers.iter_mut().map(Worker::close)).await;
    closed.into_iter().collect()
}
