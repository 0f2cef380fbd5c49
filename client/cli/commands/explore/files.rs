//! The files that an exploration leaves: a folder for each finding, a page, JSON and JUnit XML.

use std::io;
use std::path::Path;

use super::report::{FindingFiles, Report, summary};
use crate::client::cli::commands::trace;
use crate::client::cli::{Failure, output};
use crate::client::explore::cases::NO_CASE;
use crate::client::explore::findings::{CaseResult, Finding, Results, fact_lines};
use crate::client::explore::folder::{self, OutputFolder};
use crate::client::explore::html::{FindingCard, Page};
use crate::client::explore::junit::{self, Problem, Test, Verdict};
use crate::client::explore::repeat;
use crate::client::explore::runner::RunResult;

pub fn cannot_write(out: &Path, error: io::Error) -> Failure {
    Failure::failed(format!("cannot write to {}: {error}", out.display()))
}

impl Report<'_> {
    /// Writes the files that change with every case. `failure` is why the exploration as a whole
    /// failed, if it did.
    pub fn write_summaries(
        &self,
        out: &mut OutputFolder,
        results: &Results,
        failure: Option<&str>,
    ) -> io::Result<()> {
        for finding in &results.findings {
            let Some(files) = self.files.get(&finding.id) else {
                continue;
            };
            let lines = [vec![finding.heading()], self.describe(finding)].concat();
            out.write(
                files.folder.join(folder::FINDING),
                (lines.join("\n") + "\n").as_bytes(),
            )?;
        }
        out.write(
            folder::REPORT,
            format!("{:#}\n", self.to_json(results, failure)).as_bytes(),
        )?;
        let mut tests = self.junit_tests(results);
        tests.extend(failure.map(|message| failed_test("the exploration", 0.0, message)));
        out.write(folder::JUNIT, junit::to_xml(&tests).as_bytes())?;
        let page = Page {
            summary: &summary(results),
            remark: failure,
            limits: &self.limit_lines,
            findings: results.findings.iter().map(|it| self.card(it)).collect(),
            cases: self.case_rows(results),
        };
        out.write(folder::PAGE, page.to_html().as_bytes())?;
        Ok(())
    }

    pub fn write_finding(&mut self, out: &mut OutputFolder, finding: &Finding) -> io::Result<()> {
        let own_folder = match self.files.get(&finding.id) {
            Some(files) => files.folder.clone(),
            None => out.make_folder(&finding.id)?,
        };
        let evidence = &finding.evidence;
        let repeating = repeat::scenario(
            &self.job.plan,
            finding,
            self.flags.given_limits(),
            &self.flags.skipped_rules(),
        );
        let text = format!(
            "# {}\n{}",
            finding.symptom.kind.words().title,
            repeating.to_toml()
        );
        let name = own_folder.join(folder::SCENARIO);
        let scenario = if evidence.scenario_has_secret {
            out.write_private(name, text.as_bytes())?
        } else {
            out.write(name, text.as_bytes())?
        };
        let mut output = None;
        if !finding.is_evidence_dropped {
            output = Some(out.write(own_folder.join(folder::OUTPUT), evidence.output.as_bytes())?);
        }
        let mut trace = None;
        if !evidence.trace.is_empty() {
            trace = Some(out.write(own_folder.join(folder::TRACE), &evidence.trace)?);
        }
        let files = FindingFiles {
            folder: own_folder,
            scenario,
            output,
            trace,
        };
        self.files.insert(finding.id.clone(), files);
        Ok(())
    }

    fn card<'a>(&'a self, finding: &'a Finding) -> FindingCard<'a> {
        let facts = finding.facts().into_iter().chain(self.next_steps(finding));
        let facts = facts.map(|(label, text)| (label, text, matches!(label, "see" | "repeat")));
        let mut paths = Vec::new();
        if let Some(files) = self.files.get(&finding.id) {
            paths.extend(
                files
                    .output
                    .iter()
                    .chain([&files.scenario])
                    .chain(&files.trace),
            );
        }
        let relative = paths
            .into_iter()
            .filter_map(|it| it.strip_prefix(&self.flags.out).ok());
        FindingCard {
            id: &finding.id,
            title: finding.symptom.kind.words().title,
            status: (!finding.status.is_failure()).then(|| finding.status.to_string()),
            facts: facts.collect(),
            files: relative.collect(),
        }
    }

    fn junit_tests(&self, results: &Results) -> Vec<Test> {
        let run = results.cases.iter().map(|case| Test {
            name: case.name.clone(),
            seconds: case.seconds,
            verdict: self.junit_verdict(results, case),
        });
        let not_run = results.not_run.iter().map(|name| Test {
            name: name.clone(),
            seconds: 0.0,
            verdict: Verdict::skipped("it was not run"),
        });
        run.chain(not_run).collect()
    }

    fn junit_verdict(&self, results: &Results, case: &CaseResult) -> Verdict {
        let Some(&finding) = results.findings_of(case).first() else {
            if case.never_fired {
                return Verdict::skipped("its fault never fired");
            }
            let doubt = case.doubts.first();
            return doubt.map_or(Verdict::Passed, |doubt| Verdict::skipped(doubt));
        };
        if !finding.status.is_failure() {
            return Verdict::passed_with(&format!("{}: {}", finding.status, finding.id));
        }
        let mut details = Vec::from_iter(case.findings.iter().map(|(_, details)| details.clone()));
        let steps = fact_lines(&self.next_steps(finding));
        details.extend(steps.iter().map(|line| line.trim_start().to_owned()));
        let title = finding.symptom.kind.words().title;
        Verdict::Failure(Problem::new(&finding.id, &title, &details.join("\n")))
    }
}

/// Writes the result files of an exploration that ends before its first case. `healthy` is its run
/// without faults, if it had one.
pub fn write_early_failure(
    out: &mut OutputFolder,
    healthy: Option<&RunResult>,
    message: &str,
) -> io::Result<()> {
    let mut details = message.to_owned();
    if let Some(healthy) = healthy
        && !healthy.evidence.trace.is_empty()
    {
        let path = out.write(folder::TRACE, &healthy.evidence.trace)?;
        let advice = format!("To see the run: {}", trace::show_line(&path));
        output::note(&advice);
        details = format!("{details}\n{advice}");
    }
    let report = serde_json::json!({ "error": message, "findings": [], "cases": [], "notRun": [] });
    out.write(folder::REPORT, format!("{report:#}\n").as_bytes())?;
    let seconds = healthy.map_or(0.0, |healthy| healthy.seconds);
    let test = failed_test(NO_CASE, seconds, &details);
    out.write(folder::JUNIT, junit::to_xml(&[test]).as_bytes())?;
    let page = Page {
        summary: "Nothing could be explored",
        remark: Some(&details),
        limits: &[],
        findings: Vec::new(),
        cases: Vec::new(),
    };
    out.write(folder::PAGE, page.to_html().as_bytes())?;
    Ok(())
}

fn failed_test(name: &str, seconds: f64, details: &str) -> Test {
    let message = details.lines().next().unwrap_or_default();
    Test {
        name: name.to_owned(),
        seconds,
        verdict: Verdict::Error(Problem::new("error", message, details)),
    }
}
