//! The files that an exploration leaves: a folder for each finding, JSON and JUnit XML.

use std::io;

use super::report::{FindingFiles, Report};
use crate::client::cli::commands::trace;
use crate::client::cli::output;
use crate::client::explore::findings::{CaseResult, Finding, Status, of_case};
use crate::client::explore::folder::{self, OutputFolder};
use crate::client::explore::junit::{self, Problem, Test, Verdict};
use crate::client::explore::repeat;
use crate::client::explore::symptoms::RunResult;

impl Report<'_> {
    /// `failure` is why the exploration as a whole failed, if it did.
    pub fn write(&mut self, out: &mut OutputFolder, failure: Option<&str>) -> io::Result<()> {
        for finding in self.findings {
            self.write_finding(out, finding)?;
        }
        out.write(folder::REPORT, format!("{:#}\n", self.to_json()).as_bytes())?;
        let mut tests = self.junit_tests();
        tests.extend(failure.map(|message| failed_test("the exploration", 0.0, message)));
        out.write(folder::JUNIT, junit::to_xml(&tests).as_bytes())?;
        Ok(())
    }

    fn write_finding(&mut self, out: &mut OutputFolder, finding: &Finding) -> io::Result<()> {
        let own_folder = out.make_folder(&finding.id)?;
        let evidence = &finding.example.0.run.evidence;
        let repeating = repeat::scenario(&self.plan.scenario, finding, self.checked_within);
        let text = format!("# {}\n{}", finding.title, repeating.to_toml());
        let name = own_folder.join(folder::SCENARIO);
        let scenario = if evidence.scenario_has_secret {
            out.write_private(name, text.as_bytes())?
        } else {
            out.write(name, text.as_bytes())?
        };
        out.write(own_folder.join(folder::OUTPUT), evidence.output.as_bytes())?;
        let mut trace = None;
        if !evidence.trace.is_empty() {
            trace = Some(out.write(own_folder.join(folder::TRACE), &evidence.trace)?);
        }
        let files = FindingFiles { scenario, trace };
        self.files.insert(finding.id.clone(), files);

        let text = self.describe(finding).join("\n") + "\n";
        out.write(own_folder.join(folder::FINDING), text.as_bytes())?;
        Ok(())
    }

    fn junit_tests(&self) -> Vec<Test> {
        let case_results = self.case_results.iter().map(|case| Test {
            name: case.name(),
            seconds: case.run.seconds,
            verdict: self.junit_verdict(case),
        });
        let not_run = self.not_run.iter().map(|case| Test {
            name: case.line(),
            seconds: 0.0,
            verdict: Verdict::skipped("it was not run"),
        });
        case_results.chain(not_run).collect()
    }

    fn junit_verdict(&self, case: &CaseResult) -> Verdict {
        let Some(&finding) = of_case(self.findings, case).first() else {
            if case.never_fired() {
                return Verdict::skipped("its fault never fired");
            }
            let doubt = case.run.doubts.first();
            return doubt.map_or(Verdict::Passed, |doubt| Verdict::skipped(doubt));
        };
        if finding.status != Status::Repeated {
            return Verdict::passed_with(&format!("{}: {}", finding.status, finding.id));
        }
        let mut details = Vec::from_iter(case.symptoms.iter().map(|(it, _)| it.details.clone()));
        details.extend(self.next_steps(finding));
        Verdict::Failure(Problem::new(
            &finding.id,
            &finding.title,
            &details.join("\n"),
        ))
    }
}

/// Writes the result files of an exploration that ends before its first case. `sound` is its run
/// without faults, if it had one.
pub fn write_early_failure(
    out: &mut OutputFolder,
    sound: Option<&RunResult>,
    message: &str,
) -> io::Result<()> {
    let mut details = message.to_owned();
    if let Some(sound) = sound
        && !sound.evidence.trace.is_empty()
    {
        let path = out.write(folder::TRACE, &sound.evidence.trace)?;
        let advice = format!("To see the run: {}", trace::show_line(&path));
        output::note(&advice);
        details = format!("{details}\n{advice}");
    }
    let report = serde_json::json!({ "error": message, "findings": [], "cases": [], "notRun": [] });
    out.write(folder::REPORT, format!("{report:#}\n").as_bytes())?;
    let seconds = sound.map_or(0.0, |sound| sound.seconds);
    let test = failed_test("sound pods", seconds, &details);
    out.write(folder::JUNIT, junit::to_xml(&[test]).as_bytes())?;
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
