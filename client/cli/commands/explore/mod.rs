//! `explore`: runs a command once for each fault that its pods could meet, and reports its bugs.

mod files;
mod report;

use std::cell::RefCell;
use std::num::NonZeroU8;
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressStyle};

use self::report::Report;
use super::run::{Job, RunFlags, listen_for_interrupt};
use crate::api::v1::{self, expectation::Assertion};
use crate::client::cli::args::values::{api_duration, api_enum};
use crate::client::cli::{Context, Failure, Outcome, output};
use crate::client::explore::cases::Case;
use crate::client::explore::findings::{self, CaseResult, Status};
use crate::client::explore::folder::OutputFolder;
use crate::client::explore::runner::Runner;
use crate::client::explore::search::{Results, Search};
use crate::client::explore::sound;
use crate::client::explore::symptoms::RunResult;
use crate::client::testbed::process::End;
use crate::client::testbed::{self, Testbed};
use crate::util::format::count;

#[derive(clap::Args)]
pub struct Explore {
    #[command(flatten)]
    search: SearchFlags,
    #[command(flatten)]
    run: RunFlags,
}

#[derive(clap::Args)]
struct SearchFlags {
    /// The folder for the report, and for each finding's scenario, output and trace
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// How many cases at once [default: one for each core; on a named server, one]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroU8>,
    /// Stop at the first finding
    #[arg(long)]
    fail_fast: bool,
    /// One more rule: each pilot had answered this recently when its egg came
    #[arg(long, value_name = "TIME", value_parser = api_duration)]
    checked_within: Option<prost_types::Duration>,
    /// Do not hold the command to this rule
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = api_enum::<v1::Rule>())]
    skip_rule: Vec<i32>,
    /// List the finding with this id, and do not fail for it
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    accept: Vec<String>,
    /// Only the cases that have this in their line, such as hang or "--pod 2". Repeat for more cases
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    only: Vec<String>,
    /// Leave out the cases that have this in their line
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    except: Vec<String>,
}

impl Explore {
    pub async fn run(self, context: &Context) -> Outcome {
        let job = Job::new(context, &self.run)?;
        let flags = self.search;
        let is_named = !job.plan.source.is_own_server();
        if is_named && flags.jobs.is_some_and(|jobs| jobs.get() > 1) {
            return Err(Failure::usage(
                "on a named server the cases run one at a time; drop --jobs",
            ));
        }
        let out = OutputFolder::open(&flags.out, self.run.scenario.as_deref());
        let mut out = out.map_err(|error| flags.cannot_write(error))?;
        let interrupt = listen_for_interrupt()?;
        let notify = |notice| job.show(notice);
        let mut shared_testbed = None;
        if is_named {
            let opened = Testbed::open(&job.plan.source, &interrupt, &notify).await;
            let fail = |error| flags.fail_early(&mut out, false, None, job.explain(error));
            shared_testbed = Some(opened.map_err(fail)?);
        }
        let runner = Runner {
            plan: &job.plan,
            interrupt: &interrupt,
            notify: &notify,
            shared_testbed: shared_testbed.as_ref(),
            rules: flags.rules(),
            sound: Default::default(),
            has_started: Default::default(),
        };
        let mut failures = Vec::from_iter(flags.explore(&job, &runner, &mut out).await.err());
        for (taken, own) in &out.renamed {
            output::warning(format!(
                "{} is not as explore left it, so it stays, and this run wrote {}",
                taken.display(),
                own.display()
            ));
        }
        if let Some(testbed) = shared_testbed {
            failures.extend(testbed.close().await.err().map(|error| job.explain(error)));
        }
        Failure::gather(failures)
    }
}

impl SearchFlags {
    fn rules(&self) -> Vec<Assertion> {
        let is_skipped = |rule: v1::Rule| self.skip_rule.contains(&rule.into());
        let mut rules = Vec::new();
        for &rule in <v1::Rule as strum::VariantArray>::VARIANTS {
            let is_one_rule = !matches!(rule, v1::Rule::Unspecified | v1::Rule::All);
            if is_one_rule && !is_skipped(rule) && !is_skipped(v1::Rule::All) {
                rules.push(Assertion::Rule(rule.into()));
            }
        }
        rules.extend(self.checked_within.map(Assertion::CheckedWithin));
        rules
    }

    fn jobs(&self, job: &Job) -> usize {
        match self.jobs {
            Some(jobs) => jobs.get().into(),
            None if !job.plan.source.is_own_server() => 1,
            None => std::thread::available_parallelism().map_or(1, usize::from),
        }
    }

    fn wants(&self, case: &Case) -> bool {
        // With spaces around, so that "--pod 2 " can be told from "--pod 21".
        let line = format!(" {} ", case.line()).to_lowercase();
        let has = |text: &String| line.contains(&text.to_lowercase());
        (self.only.is_empty() || self.only.iter().any(has)) && !self.except.iter().any(has)
    }

    fn cannot_write(&self, error: std::io::Error) -> Failure {
        Failure::failed(format!("cannot write to {}: {error}", self.out.display()))
    }

    /// Reports a failure that came before the first case, and returns it. Only a result of the
    /// command replaces an earlier report, and not a slip on the command line, or Ctrl+C.
    fn fail_early(
        &self,
        out: &mut OutputFolder,
        is_a_result: bool,
        sound: Option<&RunResult>,
        failure: Failure,
    ) -> Failure {
        if !is_a_result && out.has_earlier_report() {
            output::note(format!("Nothing in {} was changed.", self.out.display()));
            return failure;
        }
        // The folders of earlier findings stay, since this run has not looked for them.
        let written = files::write_early_failure(out, sound, &failure.message);
        match written {
            Ok(()) => failure,
            Err(error) => failure.and(self.cannot_write(error)),
        }
    }

    async fn explore(&self, job: &Job<'_>, runner: &Runner<'_>, out: &mut OutputFolder) -> Outcome {
        let sound = runner.hold(runner.run(None)).await.map_err(|error| {
            let was_interrupted = matches!(error, testbed::Error::Interrupted);
            let is_a_result = runner.has_started.get() && !was_interrupted;
            self.fail_early(out, is_a_result, None, job.explain(error))
        })?;
        let cases = sound::choose_cases(&sound, &job.plan, |case| self.wants(case));
        let cases = cases.map_err(|error| {
            let is_a_result = !matches!(error, sound::Error::NoCaseLeft { .. });
            self.fail_early(out, is_a_result, Some(&sound), error.into())
        })?;
        out.clear().map_err(|error| self.cannot_write(error))?;

        let style =
            ProgressStyle::with_template("{bar:30} {pos} of {len} cases, {eta} left; {msg}");
        let bar = ProgressBar::new(cases.len() as u64).with_message(count(0, "finding"));
        bar.set_style(style.map_err(Failure::failed)?);
        let on_case = |findings| {
            bar.set_message(count(findings, "finding"));
            bar.inc(1);
        };
        let search = Search {
            runner,
            accepted: &self.accept,
            fail_fast: self.fail_fast,
            on_case: &on_case,
            waiting: RefCell::new(cases.into()),
            case_results: RefCell::default(),
        };
        let (results, searched) = search.run(sound, self.jobs(job)).await;
        bar.finish_and_clear();
        let failure = searched.err().map(|error| job.explain(error));
        self.report(job, out, &results, failure)
    }

    /// `failure` is why the search ended early, if it did.
    fn report(
        &self,
        job: &Job,
        out: &mut OutputFolder,
        results: &Results,
        mut failure: Option<Failure>,
    ) -> Outcome {
        let case_results = &results.case_results;
        let findings = findings::group(case_results, &self.accept);
        let mut report = Report {
            context: job.context,
            plan: &job.plan,
            checked_within: self.checked_within,
            out: self.out.clone(),
            case_results,
            not_run: &results.not_run,
            findings: &findings,
            files: Default::default(),
        };
        let has_findings = findings.iter().any(|it| it.status == Status::Repeated);
        if failure.is_none() && !has_findings {
            failure = sound::check_something_was_tried(case_results)
                .err()
                .map(Failure::from);
        }
        let written = report.write(out, failure.as_ref().map(|it| it.message.as_str()));
        report.print();
        let is_unexplained = |it: &&CaseResult| it.never_fired() && it.run.end != End::Exited(0);
        if let number @ 1.. = case_results.iter().filter(is_unexplained).count() {
            output::warning(format!(
                "the command failed in {} whose fault never fired; it is flaky, or --jobs is too high for this machine",
                count(number, "case")
            ));
        }
        written.map_err(|error| self.cannot_write(error))?;
        match failure {
            Some(failure) => Err(failure),
            None if has_findings => Err(Failure::unmet("")),
            None => Ok(()),
        }
    }
}

impl From<sound::Error> for Failure {
    fn from(error: sound::Error) -> Self {
        match error {
            sound::Error::NoCaseLeft { .. } => Self::usage(error),
            sound::Error::RuleCannotTell(_) => {
                Self::failed(error).advise("--skip-rule turns a rule off")
            }
            _ => Self::failed(error),
        }
    }
}
