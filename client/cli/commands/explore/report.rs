//! Formats an exploration's results for the terminal, and as JSON.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::flags::SearchFlags;
use crate::client::cli::commands::run::Job;
use crate::client::cli::commands::trace;
use crate::client::cli::output;
use crate::client::explore::findings::{CaseResult, Finding, Results, Status, fact_lines};
use crate::client::explore::folder;
use crate::client::testbed::PodIndex;
use crate::util::format::count;
use crate::util::secrets::HIDDEN;
use crate::util::text::short_list;
use crate::util::words;

/// The flags of `explore` that its repeat lines need too.
const KEPT_FLAGS: [&str; 15] = [
    "server",
    "lab",
    "local",
    "token_file",
    "ca",
    "client_cert",
    "client_key",
    "dialect",
    "timeout",
    "config",
    "bind",
    "pod",
    "queue_for",
    "wipe",
    "attach",
];

pub struct Report<'a> {
    pub job: &'a Job<'a>,
    pub flags: &'a SearchFlags,
    pub seed: u32,
    /// What the console was held to, and on which pods.
    pub limit_lines: Vec<String>,
    /// The pods of a named server, as `--pod` takes them.
    pub pod_names: Vec<String>,
    /// The files that have been written, by their finding's id.
    pub files: HashMap<String, FindingFiles>,
}

pub struct FindingFiles {
    pub folder: PathBuf,
    pub scenario: PathBuf,
    pub output: Option<PathBuf>,
    pub trace: Option<PathBuf>,
}

impl<'a> Report<'a> {
    pub fn new(job: &'a Job<'a>, flags: &'a SearchFlags, seed: u32) -> Self {
        Self {
            job,
            flags,
            seed,
            limit_lines: Vec::new(),
            pod_names: Vec::new(),
            files: HashMap::new(),
        }
    }

    fn scenario_path(&self, finding: &Finding) -> PathBuf {
        match self.files.get(&finding.id) {
            Some(files) => files.scenario.clone(),
            None => self.flags.out.join(&finding.id).join(folder::SCENARIO),
        }
    }

    fn trace_path(&self, finding: &Finding) -> Option<PathBuf> {
        self.files.get(&finding.id)?.trace.clone()
    }

    fn repeat_line(&self, finding: &Finding) -> String {
        let evidence = &finding.evidence;
        let mut words: Vec<OsString> = ["run", "--scenario"].map(Into::into).into();
        words.push(self.scenario_path(finding).into());
        words.extend(self.job.context.given_words(&KEPT_FLAGS));
        if self.has_key_flag() {
            words.extend(["--key".into(), HIDDEN.into()]);
        }
        let context = self.job.context;
        let has_pods = context.lease().is_some() || !context.given_words(&["pod"]).is_empty();
        if self.job.plan.is_attached() && !has_pods {
            words.extend(["--pod".into(), self.pod_names.join(",").into()]);
        }
        if let Some(console) = &evidence.console {
            words.extend(["--console".into(), console.into()]);
        }
        if !evidence.command.is_empty() {
            words.push("--".into());
            words.extend_from_slice(&evidence.command);
        }
        words::command_line("vpodctl", words)
    }

    fn has_key_flag(&self) -> bool {
        !self.job.context.given_words(&["key"]).is_empty()
    }

    /// Returns how to see the finding and how to repeat it, each with its label.
    pub fn next_steps(&self, finding: &Finding) -> Vec<(&'static str, String)> {
        let plan = &self.job.plan;
        let evidence = &finding.evidence;
        let mut steps = Vec::new();
        steps.extend(
            self.trace_path(finding)
                .map(|path| ("see", trace::show_line(&path))),
        );
        steps.push(("repeat", self.repeat_line(finding)));
        let mut notes = Vec::new();
        let is_redacted =
            evidence.command != plan.command || evidence.console.as_deref() != plan.console_line();
        if is_redacted || self.has_key_flag() {
            notes.push(format!(
                "first put the command's secret in place of {HIDDEN}"
            ));
        }
        if !finding.has_connected {
            notes.push("the command reaches no pod here, so once it is mended the scenario may not be able to tell".to_owned());
        }
        if evidence.scenario_has_secret {
            notes.push("the scenario holds a secret, so only you can read its file".to_owned());
        }
        let numbered = Vec::from_iter(PodIndex::enumerate(&self.pod_names));
        if numbered
            .iter()
            .any(|(index, name)| index.to_string() != **name)
        {
            let pairs = numbered
                .iter()
                .map(|(index, name)| format!("{index} is {name}"));
            notes.push(format!(
                "cases number the pods from 1: {}",
                short_list(pairs)
            ));
        }
        if finding.is_evidence_dropped {
            notes.push("its output and its trace were not kept, since earlier findings have used up the room".to_owned());
        }
        steps.extend(notes.into_iter().map(|note| ("note", note)));
        steps
    }

    /// The lines under a finding's heading.
    pub fn describe(&self, finding: &Finding) -> Vec<String> {
        fact_lines(&[finding.facts(), self.next_steps(finding)].concat())
    }

    /// Each case with how it ended, and its result.
    pub fn case_rows(&self, results: &Results) -> Vec<[String; 3]> {
        let run = results.cases.iter();
        let run = run.map(|case| [case.name.clone(), case.end.clone(), verdict(results, case)]);
        let not_run = results.not_run.iter();
        let not_run = not_run.map(|name| [name.clone(), String::new(), "not run".to_owned()]);
        run.chain(not_run).collect()
    }

    pub fn print(&self, results: &Results, failure: Option<&str>) {
        if self.job.context.flags.json {
            return output::json(&self.to_json(results, failure));
        }
        for finding in &results.findings {
            if finding.status.is_failure() {
                output::styled(output::HEADING, finding.heading());
                self.describe(finding).into_iter().for_each(output::line);
            } else {
                output::styled(output::FAINT, finding.heading());
            }
            output::line("");
        }
        if self.flags.cases {
            let styled = self.case_rows(results).into_iter().map(|row| {
                let style = match row[2].as_str() {
                    "ok" => output::PLAIN,
                    "never fired" | "not run" => output::FAINT,
                    _ => output::WARNING,
                };
                (style, row)
            });
            output::table(["CASE", "END", "RESULT"], styled.collect());
            output::line("");
        }
        let page = self.flags.out.join(folder::PAGE);
        output::line(format!(
            "{}. The report is {}",
            summary(results),
            page.display()
        ));
    }

    /// `failure` is why the exploration as a whole failed, if it did.
    pub fn to_json(&self, results: &Results, failure: Option<&str>) -> Value {
        let findings = results.findings.iter().map(|finding| {
            let words = finding.symptom.kind.words();
            let shows_it =
                |case: &&CaseResult| case.findings.iter().any(|(id, _)| *id == finding.id);
            let cases = results.cases.iter().filter(shows_it).map(|case| &case.name);
            json!({
                "id": finding.id,
                "status": finding.status,
                "title": words.title,
                "details": finding.symptom.details,
                "mission": finding.symptom.mission,
                "advice": format!("a correct console {}", words.advice),
                "example": finding.case_name(),
                "cases": Vec::from_iter(cases),
                "scenario": self.scenario_path(finding).to_string_lossy(),
                "trace": self.trace_path(finding).map(|it| it.display().to_string()),
                "repeat": self.repeat_line(finding),
            })
        });
        let cases = results.cases.iter().map(|case| {
            json!({
                "name": case.name,
                "class": case.class,
                "end": case.end,
                "seconds": case.seconds,
                "doubts": case.doubts,
                "neverFired": case.never_fired,
                "findings": Vec::from_iter(case.findings.iter().map(|(id, _)| id)),
            })
        });
        let mut report = json!({
            "seed": self.seed,
            "findings": Vec::from_iter(findings),
            "cases": Vec::from_iter(cases),
            "unlistedCaseCount": results.unlisted_count,
            "notRun": results.not_run,
            "unjudgedSymptoms": results.unjudged_symptoms,
        });
        if let Some(failure) = failure {
            report["error"] = failure.into();
        }
        report
    }
}

fn verdict(results: &Results, case: &CaseResult) -> String {
    let own = results.findings_of(case);
    let ids = own.iter().map(|finding| match finding.status {
        Status::Repeated => finding.id.clone(),
        status => format!("{} ({status})", finding.id),
    });
    if !own.is_empty() {
        short_list(ids)
    } else if case.never_fired {
        "never fired".to_owned()
    } else if !case.doubts.is_empty() {
        "cannot tell".to_owned()
    } else {
        "ok".to_owned()
    }
}

pub fn summary(results: &Results) -> String {
    let with_status = |status| {
        results
            .findings
            .iter()
            .filter(|it| it.status == status)
            .count()
    };
    let cases_with =
        |has: fn(&CaseResult) -> bool| results.cases.iter().filter(|it| has(it)).count();
    let remarks = [
        (with_status(Status::Accepted), "accepted"),
        (with_status(Status::Flaky), "flaky"),
        (with_status(Status::Unconfirmed), "unconfirmed"),
        (cases_with(|it| it.never_fired), "whose fault never fired"),
        (
            cases_with(|it| !it.doubts.is_empty()),
            "of which a rule cannot tell",
        ),
        (results.unlisted_count, "not listed"),
        (results.not_run.len(), "not run"),
    ];
    let findings = count(results.failure_count(), "finding");
    let mut line = format!("{findings} in {}", count(results.case_count(), "case"));
    for (number, what) in remarks.into_iter().filter(|(number, _)| *number > 0) {
        line += &format!("; {number} {what}");
    }
    if !results.unjudged_symptoms.is_empty() {
        let names = short_list(&results.unjudged_symptoms);
        line += &format!("; {names} not judged, since that varies with no fault");
    }
    line
}
