//! `explore`: runs a command once for each fault that its pods could meet, and reports its bugs.

mod files;
mod report;
mod search;
mod trial;

use std::cell::RefCell;
use std::num::NonZeroU8;
use std::path::PathBuf;

use self::report::Report;
use self::search::Search;
use self::trial::Runner;
use super::run::{Plan, Pods, RunFlags, listen_for_interrupt};
use crate::api::v1::{self, expectation::Assertion};
use crate::client::cli::args::values::{api_duration, api_enum};
use crate::client::cli::{Context, Exit, Failure, Outcome, output};
use crate::client::explore::cases::{self, Case};
use crate::client::explore::findings::{self, Status, Tried};
use crate::client::explore::folder::OutputFolder;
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
        let out = OutputFolder::open(&flags.out, plan.flags.scenario.as_deref());
        let mut out = out.map_err(|error| flags.cannot_write(error))?;
        let interrupt = listen_for_interrupt()?;
        let mut named_pods = None;
        if plan.is_named {
            match Pods::open(context, &plan, &interrupt).await {
                Ok(pods) => named_pods = Some(pods),
                Err(failure) => return Err(flags.fail_early(&mut out, false, None, failure)),
            }
        }
        let runner = Runner {
            context,
            plan: &plan,
            interrupt: &interrupt,
            pods: named_pods.as_ref(),
            rules: flags.rules(),
            sound: Default::default(),
            has_started: Default::default(),
        };
        let mut failures = Vec::from_iter(flags.explore(&runner, &mut out).await.err());
        for (taken, own) in &out.renamed {
            output::warning(format!(
                "{} is not as explore left it, so it stays, and this run wrote {}",
                taken.display(),
                own.display()
            ));
        }
        if let Some(pods) = named_pods {
            failures.extend(pods.close().await.err());
        }
        Failure::gather(failures)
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

    /// Reports a failure that came before the first case, and returns it.
    fn fail_early(
        &self,
        out: &mut OutputFolder,
        has_started: bool,
        sound: Option<&Trial>,
        failure: Failure,
    ) -> Failure {
        // A slip on the command line, or Ctrl+C, is no result that could replace an earlier one.
        let is_a_result = has_started && !matches!(failure.exit, Exit::Usage | Exit::Child(_));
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

    /// All the cases that the run on sound pods leads to, and those of them that are wanted.
    fn choose_cases(&self, sound: &Trial, plan: &Plan) -> Outcome<(Vec<Case>, Vec<Case>)> {
        check_sound(sound, plan)?;
        let all = cases::derive(&sound.record);
        let Some(first) = all.first() else {
            return Err(Failure::failed(format!(
                "the command talked to no pod; it finds them in VPOD_LEASED_ADDRESSES{}",
                quote_evidence(sound)
            )));
        };
        let chosen = Vec::from_iter(all.iter().filter(|case| self.wants(case)).cloned());
        if chosen.is_empty() {
            return Err(Failure::usage(format!(
                "no case is left of {}; a case reads like `{}`",
                all.len(),
                first.line()
            )));
        }
        Ok((all, chosen))
    }

    async fn explore(&self, runner: &Runner<'_>, out: &mut OutputFolder) -> Outcome {
        let sound = match runner.hold(runner.run(None)).await {
            Ok(sound) => sound,
            Err(failure) => {
                let failure = runner.plan.redact_failure(failure);
                return Err(self.fail_early(out, runner.has_started.get(), None, failure));
            }
        };
        let (all, chosen) = self
            .choose_cases(&sound, runner.plan)
            .map_err(|failure| self.fail_early(out, true, Some(&sound), failure))?;
        out.clear().map_err(|error| self.cannot_write(error))?;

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
        let searched = searched.map_err(|failure| runner.plan.redact_failure(failure));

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
        let mut report = Report {
            context: runner.context,
            plan: runner.plan,
            checked_within: self.checked_within,
            out: self.out.clone(),
            tried: &tried,
            not_run: &not_run,
            findings: &findings,
            files: Default::default(),
        };
        let has_findings = findings.iter().any(|it| it.status == Status::Repeated);
        let mut failure = searched.err();
        if failure.is_none() && !has_findings {
            failure = check_something_was_tried(&tried).err();
        }
        let written = report.write(out, failure.as_ref().map(|it| it.message.as_str()));
        report.print();
        let is_unexplained = |it: &&Tried| it.never_fired() && it.trial.end != End::Exited(0);
        if let number @ 1.. = tried.iter().filter(is_unexplained).count() {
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

/// Finding nothing means nothing unless the command met at least one case that could be judged.
fn check_something_was_tried(tried: &[Tried]) -> Outcome {
    let cases = tried.iter().filter(|it| it.case.is_some());
    let met = Vec::from_iter(cases.filter(|it| !it.never_fired()));
    let Some(first) = met.first() else {
        return Err(Failure::failed(
            "nothing was tried: the fault of no case fired",
        ));
    };
    if met.iter().all(|it| !it.trial.doubts.is_empty()) {
        return Err(Failure::failed(format!(
            "no case could be judged: {}",
            first.trial.doubts[0]
        )));
    }
    Ok(())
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
    Err(Failure::failed(format!(
        "the command fails on sound pods, so there is nothing to explore: {cause}{}",
        quote_evidence(sound)
    )))
}

/// The end of the command's output and of the server's log, to follow a message.
fn quote_evidence(trial: &Trial) -> String {
    let lines = Vec::from_iter(trial.evidence.output.lines());
    let mut quoted = String::new();
    for line in &lines[lines.len().saturating_sub(LINES_QUOTED)..] {
        quoted += &format!("\n  | {}", text::clip(line, 200));
    }
    for line in &trial.evidence.server_log {
        quoted += &format!("\n  {line}");
    }
    quoted
}
