//! Follows an exploration: shows how far it is, and writes each finding as it comes.

use std::cell::RefCell;
use std::io;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::files::{self, cannot_write};
use super::flags::SearchFlags;
use super::report::Report;
use crate::api::v1::Link;
use crate::client::cli::commands::run::Job;
use crate::client::cli::{Outcome, output};
use crate::client::explore::baseline::Baseline;
use crate::client::explore::exploration::{Observer, Outlook};
use crate::client::explore::findings::Results;
use crate::client::explore::folder::OutputFolder;
use crate::client::explore::runner::RunResult;
use crate::client::run::habits::round_up;
use crate::client::testbed::signals::Interrupt;
use crate::model::health::link_name;
use crate::util::format::{count, duration};
use crate::util::text::short_list;

const STILL_RUNNING: &str = "the exploration had not ended when this was written";

pub struct Progress<'a> {
    flags: &'a SearchFlags,
    report: RefCell<Report<'a>>,
    out: RefCell<OutputFolder>,
    bar: ProgressBar,
    interrupt: &'a Interrupt,
    write_error: RefCell<Option<io::Error>>,
}

impl<'a> Progress<'a> {
    pub fn new(
        job: &'a Job<'a>,
        flags: &'a SearchFlags,
        out: OutputFolder,
        interrupt: &'a Interrupt,
        seed: u32,
    ) -> Self {
        let template = "{bar:30} {pos} of {len} cases; {msg}";
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        Self {
            flags,
            report: RefCell::new(Report::new(job, flags, seed)),
            out: RefCell::new(out),
            bar: ProgressBar::new(0).with_style(style),
            interrupt,
            write_error: RefCell::default(),
        }
    }

    pub fn name_pods(&self, names: Vec<String>) {
        self.report.borrow_mut().pod_names = names;
    }

    /// `failure` is why the exploration as a whole failed, if it did.
    pub fn finish(&self, results: &Results, failure: Option<&str>) -> Outcome {
        self.bar.finish_and_clear();
        let report = self.report.borrow();
        let written = report.write_summaries(&mut self.out.borrow_mut(), results, failure);
        report.print(results, failure);
        let written = self.write_error.take().map_or(written, Err);
        written.map_err(|error| cannot_write(&self.flags.out, error))
    }

    /// The folders of earlier findings stay, since this run has not looked for them.
    pub fn report_early_failure(
        &self,
        is_a_result: bool,
        run: Option<&RunResult>,
        message: &str,
    ) -> Outcome {
        let out = &mut self.out.borrow_mut();
        if !is_a_result && out.has_earlier_report() {
            output::note(format!(
                "Nothing in {} was changed.",
                self.flags.out.display()
            ));
            return Ok(());
        }
        files::write_early_failure(out, run, message)
            .map_err(|error| cannot_write(&self.flags.out, error))
    }

    pub fn warn_of_renamed_files(&self) {
        let out = self.out.borrow();
        for (taken, own) in std::collections::BTreeSet::from_iter(&out.renamed) {
            output::warning(format!(
                "{} is not as explore left it, so it stays, and this run wrote {}",
                taken.display(),
                own.display()
            ));
        }
    }

    /// A search whose findings cannot be kept is not worth going on with.
    fn stop_unless_written(&self, written: io::Result<()>) {
        if let Err(error) = written {
            self.write_error.borrow_mut().get_or_insert(error);
            self.interrupt.trigger();
        }
    }
}

impl Observer for Progress<'_> {
    fn passed_healthy_run(&self) {
        let cleared = self.out.borrow_mut().clear();
        self.stop_unless_written(cleared);
    }

    fn begins(&self, outlook: &Outlook) {
        let limits = limit_lines(outlook.baseline);
        self.bar.suspend(|| {
            output::note(limits.join("\n"));
            if outlook.is_unreliable {
                output::warning(
                    "the console failed in a second run with no fault, so expect flaky findings",
                );
            } else if outlook.are_jobs_reduced {
                output::note("The console failed when more of it ran at once.");
            }
            output::note(self.plan_line(outlook));
        });
        self.report.borrow_mut().limit_lines = limits;
        self.bar.set_length(outlook.case_count as u64);
        self.bar.set_message(count(0, "finding"));
    }

    fn case_ended(&self, results: &Results, waiting: usize) {
        let done = results.case_count() as u64;
        let known = self.bar.length().unwrap_or(0);
        self.bar.set_length(known.max(done + waiting as u64));
        self.bar.set_position(done);
        self.bar
            .set_message(count(results.failure_count(), "finding"));
    }

    fn found(&self, results: &Results, id: &str) {
        let finding = results.finding(id).expect("it was just added");
        let mut report = self.report.borrow_mut();
        let out = &mut self.out.borrow_mut();
        let written = report.write_finding(out, finding);
        let written =
            written.and_then(|()| report.write_summaries(out, results, Some(STILL_RUNNING)));
        self.stop_unless_written(written);
        if finding.status.is_failure() {
            self.bar.suspend(|| output::note(format!("Found {id}.")));
        }
    }
}

impl Progress<'_> {
    fn plan_line(&self, outlook: &Outlook) -> String {
        let cases = count(outlook.case_count, "case");
        let seconds = Duration::from_secs(outlook.estimate.as_secs() + 1);
        let estimate = duration(round_up(seconds));
        let mut line = format!(
            "The search begins with {cases}, {} at a time, and takes about {estimate} if it finds nothing.",
            outlook.jobs
        );
        if let Some(budget) = self.flags.budget {
            let seed = self.report.borrow().seed;
            line += &format!(
                " The search ends after {}; its random cases have the seed {seed}.",
                duration(budget)
            );
        }
        line
    }
}

/// The console's habits, and the limits that it is held to, as flags.
fn limit_lines(baseline: &Baseline) -> Vec<String> {
    let limits = &baseline.limits;
    let mut lines = Vec::new();
    let mut flags = format!(
        "--max-connections {} --max-rate {}",
        limits.max_connections, limits.max_rate
    );
    if let Some(habits) = &baseline.habits {
        let pods = habits.pods();
        if pods.len() < baseline.first().pods.len() {
            let total = baseline.first().pods.len();
            lines.push(format!(
                "Of the {total} pods, the console polls only {}.",
                short_list(pods)
            ));
        }
        for link in [Link::Munga, Link::Launcher] {
            let name = link_name(link);
            lines.push(match habits.interval_on(link) {
                Some(interval) => format!(
                    "The console polls the {name} link every {}; --polled-within is {}.",
                    duration(interval),
                    duration(limits.polled_within(link))
                ),
                None => format!("The console does not poll the {name} link steadily, so no silence there is judged."),
            });
        }
        flags += &format!(" ({} while no button is pressed)", limits.max_idle_rate);
        flags += &format!(
            " --recover-within {}",
            duration(habits.recovery_time()).replace(' ', "")
        );
    }
    lines.push(format!("Limits: {flags}"));
    lines
}
