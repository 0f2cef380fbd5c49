//! `explore`: runs a command once for each fault that its pods could meet, and reports its bugs.

mod report;
mod search;
mod trial;

use std::cell::RefCell;
use std::num::NonZeroU8;
use std::path::PathBuf;

use self::report::Report;
use self::search::Search;
use self::trial::Runner;
use super::run::{Plan, Pods, RunFlags, listen_for_interrupt, unless_interrupted};
use super::trace;
use crate::api::v1::{self, expectation::Assertion};
use crate::client::cli::args::values::{api_duration, api_enum};
use crate::client::cli::{Context, Failure, Outcome, output};
use crate::client::explore::cases::{self, Case};
use crate::client::explore::findings::{self, Status, Tried};
use crate::client::explore::symptoms::Trial;
use crate::client::run::process::End;
use crate::util::format::{count, duration};
use crate::util::text;

const LINES_QUOTED: usize = 15;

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
        let (plan, flags) = (Plan::new(context, self.run)?, self.search);
        if plan.is_named && flags.jobs.is_some_and(|jobs| jobs.get() > 1) {
            return Err(Failure::usage(
                "on a named server the cases run one at a time; drop --jobs",
            ));
        }
        report::prepare(&flags.out).map_err(|error| flags.cannot_write(error))?;
        let interrupt = listen_for_interrupt()?;
        let mut runner = Runner {
            context,
            plan: &plan,
            interrupt: &interrupt,
            pods: None,
            rules: flags.rules(),
            sound: Default::default(),
        };
        if !plan.is_named {
            return flags.explore(&runner).await;
        }
        let pods = unless_interrupted(&interrupt, Pods::open(context, &plan)).await?;
        runner.pods = Some(&pods);
        let outcome = flags.explore(&runner).await;
        Failure::gather(outcome.err().into_iter().chain(pods.close().await.err()))
    }
}

impl SearchFlags {
    fn rules(&self) -> Vec<Assertion> {
        let all = i32::from(v1::Rule::All);
        let kept =
            (1..all).filter(|rule| !self.skip_rule.iter().any(|it| [*rule, all].contains(it)));
        let checked = self.checked_within.map(Assertion::CheckedWithin);
        kept.map(Assertion::Rule).chain(checked).collect()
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

    async fn explore(&self, runner: &Runner<'_>) -> Outcome {
        let sound = runner.hold(runner.run(None)).await?;
        if let Err(failure) = check_sound(&sound, runner.plan) {
            if !sound.trace.is_empty() {
                let path = self.out.join(report::TRACE);
                trace::write(&path, &sound.trace)?;
                output::note(format!("To see the run: {}", trace::show_line(&path)));
            }
            return Err(failure);
        }
        let all = cases::derive(&sound.record);
        let chosen = Vec::from_iter(all.iter().filter(|case| self.wants(case)).cloned());
        if chosen.is_empty() {
            return Err(match all.first() {
                None => Failure::failed(
                    "the command talked to no pod; it finds them in VPOD_LEASED_ADDRESSES",
                ),
                Some(first) => Failure::usage(format!(
                    "no case is left of {}; a case reads like `{}`",
                    all.len(),
                    first.line()
                )),
            });
        }
        let search = Search {
            runner,
            accepted: &self.accept,
            fail_fast: self.fail_fast,
            waiting: RefCell::new(chosen.into()),
            tried: RefCell::default(),
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let jobs = self
            .jobs
            .map_or(if runner.plan.is_named { 1 } else { cores }, |it| {
                it.get().into()
            });
        let searched = runner.hold(async {
            search.add(None, sound).await?;
            search.run(jobs).await
        });
        let searched = searched.await;

        let (mut tried, not_run) = (
            search.tried.into_inner(),
            Vec::from(search.waiting.into_inner()),
        );
        let place = |case: &Case| {
            all.iter()
                .position(|it| (it.pod, &it.action) == (case.pod, &case.action))
        };
        tried.sort_by_cached_key(|it| it.case.as_ref().map(place));
        let findings = findings::group(&tried, &self.accept);
        let report = Report {
            context: runner.context,
            plan: runner.plan,
            checked_within: self.checked_within,
            out: &self.out,
            tried: &tried,
            not_run: &not_run,
            findings: &findings,
        };
        report.print();
        let is_unexplained = |it: &&Tried| it.never_fired() && it.trial.end != End::Exited(0);
        if let number @ 1.. = tried.iter().filter(is_unexplained).count() {
            output::warning(format!(
                "the command failed in {} whose fault never fired; it is flaky, or --jobs is too high for this machine",
                count(number, "case")
            ));
        }
        report.write().map_err(|error| self.cannot_write(error))?;
        searched?;
        match findings
            .iter()
            .any(|finding| finding.status == Status::Repeated)
        {
            true => Err(Failure::unmet("")),
            false => Ok(()),
        }
    }
}

fn check_sound(sound: &Trial, plan: &Plan) -> Outcome {
    let cause = match (sound.end, &sound.unmet) {
        (End::Exited(0), None) => {
            let doubt = sound
                .doubts
                .first()
                .map(|it| Failure::failed(it).advise("--skip-rule turns a rule off"));
            return doubt.map_or(Ok(()), Err);
        }
        (End::Exited(0), Some(unmet)) => unmet.replace('\n', "\n  "),
        (End::Exited(code), _) => format!("it exited with {code}"),
        (End::TimedOut, _) => format!("it outlasted --within {}", duration(plan.within())),
        _ => "it died of a signal".to_owned(),
    };
    let output = text::decode(&sound.output);
    let lines = Vec::from_iter(output.lines());
    let last = lines[lines.len().saturating_sub(LINES_QUOTED)..].iter();
    let last = String::from_iter(last.map(|line| format!("\n  | {}", text::clip(line, 200))));
    Err(Failure::failed(format!(
        "the command fails on sound pods, so there is nothing to explore: {cause}{last}"
    )))
}
