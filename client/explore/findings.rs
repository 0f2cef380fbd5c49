//! What came of each case, and its symptoms grouped by their cause.

use super::cases::Case;
use super::symptoms::{HANGS, Symptom, Trial};
use crate::client::testbed::process::End;

const SILENCE: &str = "hangs-on-a-silent-pod";
const SILENCE_TITLE: &str =
    "the command outlasts --within when a pod falls silent: a read has no timeout";

pub struct Tried {
    /// The case that was run, or `None` for the run on sound pods.
    pub case: Option<Case>,
    pub trial: Trial,
    /// The run's symptoms, each with whether it repeated. That is `None` if the case was not run
    /// again.
    pub symptoms: Vec<(Symptom, Option<bool>)>,
}

impl Tried {
    pub fn name(&self) -> String {
        self.case
            .as_ref()
            .map_or("sound pods".to_owned(), Case::line)
    }

    pub fn is_silence(&self) -> bool {
        self.case.as_ref().is_some_and(Case::is_silence)
    }

    pub fn never_fired(&self) -> bool {
        self.case.as_ref().is_some_and(Case::is_fault) && !self.trial.record.has_fired
    }

    /// How the command ended, in a few words.
    pub fn end(&self) -> String {
        match self.trial.end {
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
    pub example: (&'a Tried, &'a Symptom),
    pub cases: Vec<&'a Tried>,
}

/// Groups the symptoms of all cases into findings. `accepted` has the ids of known findings.
pub fn group<'a>(tried: &'a [Tried], accepted: &[String]) -> Vec<Finding<'a>> {
    let all = || {
        tried.iter().flat_map(|tried| {
            tried
                .symptoms
                .iter()
                .map(move |(it, again)| (tried, it, *again))
        })
    };
    let mut findings: Vec<Finding> = Vec::new();
    for (case, symptom, came_again) in all() {
        // Hangs that occur only when a pod is silent are one finding, at any stage: a read has no
        // timeout.
        let mut alike = all().filter(|(_, other, _)| other.id == symptom.id);
        let hangs_only_on_silence =
            symptom.id.starts_with(HANGS) && alike.all(|(case, ..)| case.is_silence());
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
                finding.cases.push(case);
                // Only a case that was run again has kept its output and its trace.
                // A scenario in which the command reaches no pod cannot tell it from no command.
                let rank = |status, case: &Tried| {
                    let trial = &case.trial;
                    (
                        status,
                        trial.evidence.trace.is_empty(),
                        !trial.has_connected,
                    )
                };
                if rank(status, case) < rank(finding.status, finding.example.0) {
                    finding.status = status;
                    finding.example = (case, symptom);
                }
            }
            None => findings.push(Finding {
                id: id.to_owned(),
                title: title.to_owned(),
                status,
                example: (case, symptom),
                cases: vec![case],
            }),
        }
    }
    findings.sort_by_key(|finding| finding.status);
    findings
}

/// The findings that a case belongs to.
pub fn of_case<'a, 'b>(findings: &'b [Finding<'a>], case: &Tried) -> Vec<&'b Finding<'a>> {
    let has_it = |finding: &&Finding| finding.cases.iter().any(|it| std::ptr::eq(*it, case));
    findings.iter().filter(has_it).collect()
}
