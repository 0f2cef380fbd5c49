//! The result of each case, and its symptoms grouped by their cause.

use super::cases::Case;
use super::symptoms::{HANGS, RunResult, Symptom};
use crate::client::testbed::process::End;

const SILENCE: &str = "hangs-on-a-silent-pod";
const SILENCE_TITLE: &str =
    "the command outlasts --within when a pod falls silent: a read has no timeout";

/// A case that has been run and judged.
pub struct CaseResult {
    /// The case that was run, or `None` for the run on sound pods.
    pub case: Option<Case>,
    pub run: RunResult,
    /// The run's symptoms, each with whether it repeated. That is `None` if the case was not run
    /// again.
    pub symptoms: Vec<(Symptom, Option<bool>)>,
}

impl CaseResult {
    pub fn name(&self) -> String {
        self.case
            .as_ref()
            .map_or("sound pods".to_owned(), Case::line)
    }

    pub fn is_silence(&self) -> bool {
        self.case.as_ref().is_some_and(Case::is_silence)
    }

    pub fn never_fired(&self) -> bool {
        self.case.as_ref().is_some_and(Case::is_fault) && !self.run.record.has_fired
    }

    /// Returns how the command ended, in a few words.
    pub fn end(&self) -> String {
        match self.run.end {
            End::Exited(code) => format!("exit {code}"),
            End::Died(code) => format!("died, code {code}"),
            End::TimedOut => "timed out".to_owned(),
            End::Interrupted => "interrupted".to_owned(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    /// The symptom appeared again when its case was run again.
    Repeated,
    Accepted,
    Flaky,
    /// The exploration ended before the finding's case could be run again.
    Unconfirmed,
}

pub struct Finding<'a> {
    pub id: String,
    pub title: String,
    pub status: Status,
    /// The case that shows the finding best, with its symptom.
    pub example: (&'a CaseResult, &'a Symptom),
    pub cases: Vec<&'a CaseResult>,
}

/// Groups the symptoms of all cases into findings. `accepted` has the ids of known findings.
pub fn group<'a>(case_results: &'a [CaseResult], accepted: &[String]) -> Vec<Finding<'a>> {
    let all = || {
        case_results.iter().flat_map(|case_result| {
            case_result
                .symptoms
                .iter()
                .map(move |(it, again)| (case_result, it, *again))
        })
    };
    let mut findings: Vec<Finding> = Vec::new();
    for (case_result, symptom, came_again) in all() {
        // Hangs that occur only when a pod is silent are one finding, at any stage: a read has no
        // timeout.
        let mut alike = all().filter(|(_, other, _)| other.id == symptom.id);
        let hangs_only_on_silence =
            symptom.id.starts_with(HANGS) && alike.all(|(other, ..)| other.is_silence());
        let (id, title) = if hangs_only_on_silence {
            (SILENCE, SILENCE_TITLE)
        } else {
            (&*symptom.id, &*symptom.title)
        };
        let status = match came_again {
            _ if accepted.iter().any(|it| it.eq_ignore_ascii_case(id)) => Status::Accepted,
            Some(true) => Status::Repeated,
            Some(false) => Status::Flaky,
            None => Status::Unconfirmed,
        };
        match findings.iter_mut().find(|finding| finding.id == id) {
            Some(finding) => {
                finding.cases.push(case_result);
                // Only a case that was run again has kept its output and its trace.
                // A scenario in which the command reaches no pod cannot tell it from no command.
                let rank = |status, result: &CaseResult| {
                    let run = &result.run;
                    (status, run.evidence.trace.is_empty(), !run.has_connected)
                };
                if rank(status, case_result) < rank(finding.status, finding.example.0) {
                    finding.status = status;
                    finding.example = (case_result, symptom);
                }
            }
            None => findings.push(Finding {
                id: id.to_owned(),
                title: title.to_owned(),
                status,
                example: (case_result, symptom),
                cases: vec![case_result],
            }),
        }
    }
    findings.sort_by_key(|finding| finding.status);
    findings
}

/// The findings that a case belongs to.
pub fn of_case<'a, 'b>(findings: &'b [Finding<'a>], case: &CaseResult) -> Vec<&'b Finding<'a>> {
    let has_it = |finding: &&Finding| finding.cases.iter().any(|it| std::ptr::eq(*it, case));
    findings.iter().filter(has_it).collect()
}
