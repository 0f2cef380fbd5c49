//! Formats an exploration's findings as a table, as JSON, and as scenarios that reproduce them.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::client::cli::commands::trace;
use crate::client::cli::selection::grouped;
use crate::client::cli::{Context, output};
use crate::client::explore::cases::Case;
use crate::client::explore::findings::{CaseResult, Finding, Status, of_case};
use crate::client::explore::folder;
use crate::client::run::plan::Plan;
use crate::util::format::count;
use crate::util::secrets::HIDDEN;
use crate::util::text::short_list;
use crate::util::words;

pub struct Report<'a> {
    pub context: &'a Context,
    pub plan: &'a Plan,
    pub checked_within: Option<prost_types::Duration>,
    pub out: PathBuf,
    pub case_results: &'a [CaseResult],
    pub not_run: &'a [Case],
    pub findings: &'a [Finding<'a>],
    /// The files that have been written, by their finding's id.
    pub files: HashMap<String, FindingFiles>,
}

pub struct FindingFiles {
    pub scenario: PathBuf,
    pub trace: Option<PathBuf>,
}

impl Report<'_> {
    fn scenario_path(&self, finding: &Finding) -> PathBuf {
        match self.files.get(&finding.id) {
            Some(files) => files.scenario.clone(),
            None => self.out.join(&finding.id).join(folder::SCENARIO),
        }
    }

    fn trace_path(&self, finding: &Finding) -> Option<PathBuf> {
        self.files.get(&finding.id)?.trace.clone()
    }

    fn repeat_line(&self, finding: &Finding) -> String {
        const KEPT: [&str; 13] = [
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
            "pod",
            "queue_for",
            "wipe",
        ];
        let mut words: Vec<OsString> = ["vpodctl", "run", "--scenario"].map(Into::into).into();
        words.push(self.scenario_path(finding).into());
        words.extend(self.context.given_words(&KEPT));
        words.push("--".into());
        words.extend_from_slice(&finding.example.0.run.evidence.command);
        words::join(words)
    }

    /// Returns how to see the finding, and how to repeat it.
    pub fn next_steps(&self, finding: &Finding) -> Vec<String> {
        let evidence = &finding.example.0.run.evidence;
        let mut lines = Vec::new();
        if let Some(path) = self.trace_path(finding) {
            lines.push(format!("see: {}", trace::show_line(&path)));
        }
        lines.push(format!("repeat: {}", self.repeat_line(finding)));
        if evidence.command != self.plan.command {
            lines.push(format!(
                "first put the command's secret in place of {HIDDEN}"
            ));
        }
        if !finding.example.0.run.has_connected {
            let remark =
                "the command reaches no pod here, so once it is mended the scenario cannot tell";
            lines.push(remark.to_owned());
        }
        if evidence.scenario_has_secret {
            lines.push("the scenario holds a secret, so only you can read its file".to_owned());
        }
        lines
    }

    pub fn describe(&self, finding: &Finding) -> Vec<String> {
        let (case_result, symptom) = finding.example;
        let status = match finding.status {
            Status::Repeated => String::new(),
            status => format!(" ({status})"),
        };
        let mut lines = vec![format!("{}{status}: {}", finding.id, finding.title)];
        let others = match finding.cases.len() - 1 {
            0 => String::new(),
            more => format!(", and in {}", count(more, "other case")),
        };
        lines.push(format!(
            "  with {} ({}){others}",
            case_result.name(),
            case_result.end()
        ));
        let mut details = Vec::from_iter(symptom.details.lines().map(str::to_owned));
        details.extend_from_slice(&case_result.run.evidence.server_log);
        details.extend(self.next_steps(finding));
        lines.extend(details.iter().map(|line| format!("  {line}")));
        lines
    }

    fn verdict(&self, case_result: &CaseResult) -> String {
        let own = of_case(self.findings, case_result);
        let ids = own.iter().map(|finding| match finding.status {
            Status::Repeated => finding.id.clone(),
            status => format!("{} ({status})", finding.id),
        });
        if !own.is_empty() {
            short_list(ids)
        } else if case_result.never_fired() {
            "never fired".to_owned()
        } else if !case_result.run.doubts.is_empty() {
            "cannot tell".to_owned()
        } else {
            "ok".to_owned()
        }
    }

    pub fn print(&self) {
        if self.context.flags.json {
            return output::json(&self.to_json());
        }
        let case_results = self.case_results.iter().map(|case_result| {
            let action = case_result
                .case
                .as_ref()
                .map_or("sound pods".to_owned(), Case::action_words);
            (
                (action, case_result.end(), self.verdict(case_result)),
                case_result.case.as_ref().map(|case| case.pod),
            )
        });
        let not_run = (self.not_run.iter()).map(|case| {
            (
                (case.action_words(), String::new(), "not run".to_owned()),
                Some(case.pod),
            )
        });
        let rows = grouped(case_results.chain(not_run)).into_iter().map(
            |((action, end, verdict), mut pods)| {
                let style = match &*verdict {
                    "ok" => output::PLAIN,
                    "never fired" | "not run" => output::FAINT,
                    _ => output::WARNING,
                };
                pods.sort_unstable();
                (
                    style,
                    [action, short_list(pods.iter().flatten()), end, verdict],
                )
            },
        );
        output::table(["CASE", "POD", "COMMAND", "RESULT"], rows.collect());
        for finding in self.findings {
            output::line("");
            for (index, line) in self.describe(finding).into_iter().enumerate() {
                output::styled(
                    if index == 0 {
                        output::HEADING
                    } else {
                        output::PLAIN
                    },
                    line,
                );
            }
        }
        let never_fired = self
            .case_results
            .iter()
            .filter(|it| it.never_fired())
            .count();
        let unjudged = self
            .case_results
            .iter()
            .filter(|it| !it.run.doubts.is_empty());
        let with = |status| {
            self.findings
                .iter()
                .filter(|it| it.status == status)
                .count()
        };
        let rest = [Status::Accepted, Status::Flaky, Status::Unconfirmed]
            .map(|it| (with(it), it.to_string()));
        let rest = rest.into_iter().chain([
            (never_fired, "whose fault never fired".to_owned()),
            (unjudged.count(), "of which a rule cannot tell".to_owned()),
            (self.not_run.len(), "not run".to_owned()),
        ]);
        let rest = String::from_iter(
            rest.filter(|(number, _)| *number > 0)
                .map(|(number, what)| format!("; {number} {what}")),
        );
        let (cases, found) = (
            count(self.case_results.len().saturating_sub(1), "case"),
            count(with(Status::Repeated), "finding"),
        );
        output::line("");
        output::line(format!(
            "{found} in {cases}{rest}. The report is in {}.",
            self.out.display()
        ));
    }

    pub fn to_json(&self) -> Value {
        let findings = self.findings.iter().map(|finding| {
            json!({
                "id": finding.id,
                "status": finding.status,
                "title": finding.title,
                "details": finding.example.1.details,
                "example": finding.example.0.name(),
                "cases": Vec::from_iter(finding.cases.iter().map(|case| case.name())),
                "scenario": self.scenario_path(finding).to_string_lossy(),
                "trace": self.trace_path(finding).map(|it| it.display().to_string()),
                "repeat": self.repeat_line(finding),
            })
        });
        let cases = self.case_results.iter().map(|case_result| {
            json!({
                "name": case_result.name(),
                "class": case_result.case.as_ref().map(Case::class),
                "end": case_result.end(),
                "seconds": case_result.run.seconds,
                "doubts": case_result.run.doubts,
                "neverFired": case_result.never_fired(),
                "findings": Vec::from_iter(of_case(self.findings, case_result).iter().map(|it| &it.id)),
            })
        });
        json!({
            "seed": self.plan.scenario.seed,
            "findings": Vec::from_iter(findings),
            "cases": Vec::from_iter(cases),
            "notRun": Vec::from_iter(self.not_run.iter().map(Case::line)),
        })
    }
}
