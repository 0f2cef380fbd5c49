//! `explore`: takes a console through each fault that its pods could meet, and reports its bugs.

mod files;
mod flags;
mod progress;
mod report;

use std::time::Instant;

use self::flags::SearchFlags;
use self::progress::Progress;
use super::run::{Job, RunFlags, listen_for_interrupt};
use crate::client::cli::{Context, Failure, Outcome, output};
use crate::client::explore::cases::Case;
use crate::client::explore::error::Error;
use crate::client::explore::exploration::{self, EarlyEnd, Exploration, Options, Problem};
use crate::client::explore::findings::{CaseResult, Results, accepts, symptom_name};
use crate::client::explore::folder::OutputFolder;
use crate::client::explore::runner::{self, Runner};
use crate::client::explore::symptoms::Kind;
use crate::client::testbed::{self, Testbed};
use crate::util::format::count;

#[derive(clap::Args)]
pub struct Explore {
    #[command(flatten)]
    search: SearchFlags,
    #[command(flatten)]
    run: RunFlags,
}

impl Explore {
    pub async fn run(self, context: &Context) -> Outcome {
        let began = Instant::now();
        let job = Job::new(context, &self.run).await?;
        let flags = &self.search;
        check(&job, flags)?;
        let out = OutputFolder::open(&flags.out, self.run.scenario.as_deref());
        let out = out.map_err(|error| files::cannot_write(&flags.out, error))?;
        let interrupt = listen_for_interrupt()?;
        let notify = |notice| job.show(notice);
        let seed = job.plan.scenario.seed.unwrap_or_else(rand::random);
        let progress = Progress::new(&job, flags, out, &interrupt, seed);
        let shared_testbed = Testbed::open_if_named(&job.plan.source, &interrupt, &notify).await;
        let shared_testbed =
            shared_testbed.map_err(|error| fail_early(&job, &progress, error.into(), false))?;

        if let Some(testbed) = &shared_testbed {
            progress.name_pods(testbed.pod_names());
        }
        // The cause in an id is only known once its case has been shrunk, so any cause counts here.
        let is_accepted = |kind: Kind| {
            let mut names = flags.accept.iter().map(|id| symptom_name(id));
            names.any(|name| name.eq_ignore_ascii_case(&kind.name()))
        };
        let runner = Runner {
            plan: &job.plan,
            interrupt: &interrupt,
            notify: &notify,
            shared_testbed: shared_testbed.as_ref(),
            rules: runner::rules(&flags.skipped_rules(), &flags.given_limits()),
            given_limits: flags.given_limits(),
            is_accepted: &is_accepted,
            always_gathers_evidence: false,
            has_started: Default::default(),
        };
        let options = Options {
            accepted: &flags.accept,
            fail_fast: flags.fail_fast,
            depth: flags.depth.into(),
            deadline: flags.budget.map(|budget| began + budget),
            seed,
            is_wanted: &|case: &Case| flags.wants(case),
        };
        let jobs = flags.jobs.map(|jobs| jobs.get().into());
        let outcome = match exploration::explore(&runner, &options, jobs, &progress).await {
            Ok(exploration) => conclude(&job, flags, &progress, exploration),
            Err(end) => Err(fail_early(&job, &progress, end, runner.has_started.get())),
        };
        progress.warn_of_renamed_files();
        let mut failures = Vec::from_iter(outcome.err());
        if let Some(testbed) = shared_testbed {
            failures.extend(testbed.close().await.err().map(|error| job.explain(error)));
        }
        Failure::gather(failures)
    }
}

fn check(job: &Job, flags: &SearchFlags) -> Outcome {
    let plan = &job.plan;
    let problem = if !plan.source.allows_several() && flags.jobs.is_some_and(|it| it.get() > 1) {
        "with --bind, and on a named server, the cases run one at a time; drop --jobs"
    } else if !plan.rounds.is_empty() || plan.scenario.finding.is_some() {
        "explore makes its own rounds, so its scenario can have no [[round]] and no [finding]; `vpodctl run` plays those"
    } else if plan.console.is_none() && flags.given_limits().polled_within.is_some() {
        "--polled-within needs --console or --attach"
    } else {
        return Ok(());
    };
    Err(Failure::usage(problem))
}

fn explain(job: &Job, problem: Problem) -> Failure {
    match problem {
        Problem::Testbed(error) => job.explain(error),
        Problem::Explore(error) => error.into(),
    }
}

/// Reports a failure that came before the first case, and returns it. Only a result of the console
/// replaces an earlier report, and not a slip on the command line, or Ctrl+C.
fn fail_early(job: &Job, progress: &Progress, end: EarlyEnd, has_started: bool) -> Failure {
    let is_a_result = has_started
        && !matches!(
            end.problem,
            Problem::Testbed(testbed::Error::Interrupted)
                | Problem::Explore(Error::NoCaseLeft { .. })
        );
    let failure = explain(job, end.problem);
    match progress.report_early_failure(is_a_result, end.run.as_deref(), &failure.message) {
        Ok(()) => failure,
        Err(cause) => failure.and(cause),
    }
}

fn conclude(
    job: &Job,
    flags: &SearchFlags,
    progress: &Progress,
    exploration: Exploration,
) -> Outcome {
    let results = &exploration.results;
    let has_findings = results.failure_count() > 0;
    let failure = exploration.problem.map(|problem| {
        // A finding that has ended the search is still what the exit code should tell.
        let is_due_to_a_finding = has_findings && matches!(problem, Problem::Explore(_));
        let failure = explain(job, problem);
        if is_due_to_a_finding {
            return Failure::unmet(failure.message);
        }
        failure
    });
    let written = progress.finish(results, failure.as_ref().map(|it| it.message.as_str()));
    warn_of_doubts(flags, results);
    written?;
    match failure {
        Some(failure) => Err(failure),
        None if has_findings => Err(Failure::unmet("")),
        None => Ok(()),
    }
}

fn warn_of_doubts(flags: &SearchFlags, results: &Results) {
    let is_unexplained = |it: &&CaseResult| it.met_no_fault && it.has_failed;
    if let number @ 1.. = results.cases.iter().filter(is_unexplained).count() {
        output::warning(format!(
            "the command failed in {} whose fault never fired; it is flaky, or --jobs is too high for this machine",
            count(number, "case")
        ));
    }
    let is_used = |accepted: &&String| results.findings.iter().any(|it| accepts(accepted, &it.id));
    for unused in flags.accept.iter().filter(|it| !is_used(it)) {
        output::note(format!("--accept {unused} matched no finding."));
    }
}
