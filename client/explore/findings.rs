//! What a search has come to: the result of each case, and the findings.

use super::cases::{Case, Class, NO_CASE};
use super::error::Error;
use super::runner::{Evidence, RunResult};
use super::symptoms::{Kind, Symptom};
use crate::client::testbed::process::End;
use crate::util::format::count;

/// The outputs and traces of all findings together take at most this much memory and disk.
const MAX_EVIDENCE_BYTES: usize = 128 << 20;
/// Past this many cases, a result is only counted, unless it is the first of a finding.
const MAX_LISTED_CASES: usize = 5000;

/// A case that has been run and judged.
pub struct CaseResult {
    /// Its place in the search. The run with no fault has 0.
    pub number: usize,
    pub name: String,
    /// This is `None` for the run with no fault.
    pub class: Option<Class>,
    pub end: String,
    pub has_failed: bool,
    pub seconds: f64,
    pub doubts: Vec<String>,
    /// Whether one of its faults never fired.
    pub never_fired: bool,
    /// Whether none of them did.
    pub met_no_fault: bool,
    /// The id of each finding that it shows, with its own details.
    pub findings: Vec<(String, String)>,
}

impl CaseResult {
    pub fn new(number: usize, case: Option<&Case>, run: &RunResult) -> Self {
        Self {
            number,
            name: case.map_or(NO_CASE.to_owned(), Case::name),
            class: case.map(Case::class),
            end: run.end_words(),
            has_failed: run.end.is_some_and(|end| end != End::Exited(0)),
            seconds: run.seconds,
            doubts: run.seen.doubts.clone(),
            never_fired: run.fired.contains(&false),
            met_no_fault: !run.fired.is_empty() && !run.fired.contains(&true),
            findings: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    /// The symptom appeared again when its case was run again.
    Repeated,
    /// An attached console has not recovered, so the case could not be run again.
    Unrecovered,
    Accepted,
    Flaky,
    /// The exploration ended before the finding's case could be run again.
    Unconfirmed,
}

impl Status {
    /// Whether a finding with this status fails the exploration.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Repeated | Self::Unrecovered)
    }
}

pub struct Finding {
    pub id: String,
    pub status: Status,
    /// The smallest case that shows it, or `None` if it shows with no fault.
    pub case: Option<Case>,
    pub symptom: Symptom,
    /// How that case's run ended.
    pub end: String,
    /// Whether the console reached any pod in that run.
    pub has_connected: bool,
    pub evidence: Evidence,
    /// The evidence has no output and no trace, since earlier findings have used up the room.
    pub is_evidence_dropped: bool,
    /// The number of cases that showed it.
    pub case_count: usize,
}

/// An id is a symptom and, after a dot, what it took to show it.
pub fn id_of(kind: Kind, case: Option<&Case>) -> String {
    match (kind, case) {
        // The name of this symptom already has its cause.
        (Kind::FailsOn(_), _) => kind.name(),
        (_, Some(case)) => format!("{}.{}", kind.name(), case.cause_name()),
        (_, None) => format!("{}.no-fault", kind.name()),
    }
}

/// The part of an id that names the symptom.
pub fn symptom_name(id: &str) -> &str {
    id.split_once('.').map_or(id, |(name, _)| name)
}

/// Lays labelled texts out as indented lines.
pub fn fact_lines(facts: &[(&str, String)]) -> Vec<String> {
    let mut lines = Vec::new();
    for (label, text) in facts {
        let indent = " ".repeat(label.len() + 2);
        for (position, line) in text.lines().enumerate() {
            lines.push(match position {
                0 => format!("  {label}: {line}"),
                _ => format!("  {indent}{line}"),
            });
        }
    }
    lines
}

/// `--accept` takes a whole id, or a symptom's name for all its causes.
pub fn accepts(accepted: &str, id: &str) -> bool {
    accepted.eq_ignore_ascii_case(id) || accepted.eq_ignore_ascii_case(symptom_name(id))
}

impl Finding {
    /// `symptom` is one of the run's.
    pub fn new(status: Status, case: Option<&Case>, run: &RunResult, symptom: &Symptom) -> Self {
        Self {
            id: id_of(symptom.kind, case),
            status,
            case: case.cloned(),
            symptom: symptom.clone(),
            end: run.end_words(),
            has_connected: run.seen.has_connected,
            evidence: run.evidence.clone(),
            is_evidence_dropped: false,
            case_count: 0,
        }
    }

    /// Whether it needs no further run.
    pub fn is_certain(&self) -> bool {
        self.status.is_failure() || self.status == Status::Accepted
    }

    pub fn case_name(&self) -> String {
        self.case.as_ref().map_or(NO_CASE.to_owned(), Case::name)
    }

    /// The first line of its report.
    pub fn heading(&self) -> String {
        let title = self.symptom.kind.words().title;
        match self.status {
            Status::Repeated => format!("{}: {title}", self.id),
            status => format!("{} ({status}): {title}", self.id),
        }
    }

    /// What was done to the pods, what the console did, and what it should have done. Each text has a
    /// label.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let mut case = self.case_name();
        if self.case_count > 1 {
            case += &format!(", and in {}", count(self.case_count - 1, "other case"));
        }
        let mission = match self.symptom.mission {
            Some(number) => format!("in or after mission {number}"),
            None => "before any mission".to_owned(),
        };
        let mut seen = Vec::from_iter(self.symptom.details.lines());
        seen.extend(self.evidence.server_log.iter().map(String::as_str));
        let advice = self.symptom.kind.words().advice;
        vec![
            ("with", case),
            ("when", format!("{mission} ({})", self.end)),
            ("seen", seen.join("\n")),
            ("fix", format!("a correct console {advice}")),
        ]
    }

    fn evidence_size(&self) -> usize {
        self.evidence.output.len() + self.evidence.trace.len()
    }
}

#[derive(Default)]
pub struct Results {
    /// The cases are in the order of their numbers.
    pub cases: Vec<CaseResult>,
    /// The number of cases that were run and are not in the list.
    pub unlisted_count: usize,
    /// The findings that fail the exploration come first.
    pub findings: Vec<Finding>,
    pub not_run: Vec<String>,
    /// The names of the symptoms that are not judged, since the console varies that part of its work.
    pub unjudged_symptoms: Vec<String>,
}

impl Results {
    pub fn finding(&self, id: &str) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.id == id)
    }

    pub fn failure_count(&self) -> usize {
        let failures = self.findings.iter().filter(|it| it.status.is_failure());
        failures.count()
    }

    /// The number of cases that were run, without the run that had no fault.
    pub fn case_count(&self) -> usize {
        let cases = self.cases.iter().filter(|it| it.class.is_some());
        cases.count() + self.unlisted_count
    }

    /// Adds the finding, or replaces a weaker one with its id. Returns whether anything has changed.
    pub fn add_finding(&mut self, mut finding: Finding) -> bool {
        // A scenario in which the command reaches no pod cannot tell it from no command.
        let rank = |it: &Finding| (it.status, !it.has_connected);
        if let Some(position) = self.findings.iter().position(|it| it.id == finding.id) {
            if rank(&self.findings[position]) <= rank(&finding) {
                return false;
            }
            finding.case_count = self.findings.remove(position).case_count;
        }
        let used: usize = self.findings.iter().map(Finding::evidence_size).sum();
        if used + finding.evidence_size() > MAX_EVIDENCE_BYTES {
            finding.evidence.output = String::new();
            finding.evidence.trace = Vec::new();
            finding.is_evidence_dropped = true;
        }
        self.findings.push(finding);
        self.findings.sort_by_key(|it| it.status);
        true
    }

    pub fn add_case(&mut self, result: CaseResult) {
        let mut is_first_of_a_finding = false;
        for finding in &mut self.findings {
            if result.findings.iter().any(|(id, _)| *id == finding.id) {
                finding.case_count += 1;
                is_first_of_a_finding |= finding.case_count == 1;
            }
        }
        if self.cases.len() >= MAX_LISTED_CASES && !is_first_of_a_finding {
            self.unlisted_count += 1;
            return;
        }
        let position = self.cases.partition_point(|it| it.number < result.number);
        self.cases.insert(position, result);
    }

    /// The findings that a case shows, the gravest first.
    pub fn findings_of(&self, case: &CaseResult) -> Vec<&Finding> {
        let is_shown = |finding: &&Finding| case.findings.iter().any(|(id, _)| *id == finding.id);
        self.findings.iter().filter(is_shown).collect()
    }

    /// Fails unless the console met at least one case that could be judged, since an empty result
    /// would then prove nothing.
    pub fn check_something_was_tried(&self) -> Result<(), Error> {
        let cases = self.cases.iter().filter(|it| it.class.is_some());
        let met = Vec::from_iter(cases.filter(|it| !it.met_no_fault));
        let first = met.first().ok_or(Error::NothingTried)?;
        if met.iter().all(|it| !it.doubts.is_empty()) {
            return Err(Error::NothingJudged(first.doubts[0].clone()));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::explore::symptoms::Work;

    fn finding(kind: Kind, trace_bytes: usize) -> Finding {
        let mut run = RunResult::default();
        run.evidence.trace = vec![0; trace_bytes];
        Finding::new(Status::Repeated, None, &run, &Symptom::new(kind, ""))
    }

    #[test]
    fn evidence_past_the_limit_is_dropped_and_marked() {
        let mut results = Results::default();
        results.add_finding(finding(Kind::Exits, MAX_EVIDENCE_BYTES - 1));
        results.add_finding(finding(Kind::LoadsABusyPod, 2));
        results.add_finding(finding(Kind::HidesFailed(Work::Install), 1));
        let kept = results.findings.iter();
        let kept = kept.map(|it| (it.evidence.trace.len(), it.is_evidence_dropped));
        let expected = [(MAX_EVIDENCE_BYTES - 1, false), (0, true), (1, false)];
        assert_eq!(Vec::from_iter(kept), expected);
    }

    #[test]
    fn a_nights_cases_are_counted_and_not_kept() {
        let mut results = Results::default();
        let case = Case { rounds: Vec::new() };
        for number in 0..MAX_LISTED_CASES + 7 {
            results.add_case(CaseResult::new(number, Some(&case), &RunResult::default()));
        }
        assert_eq!(results.cases.len(), MAX_LISTED_CASES);
        assert_eq!(results.case_count(), MAX_LISTED_CASES + 7);
    }

    #[test]
    fn a_whole_id_accepts_one_cause_and_a_symptom_accepts_all() {
        assert!(accepts("Exits.Silence", "exits.silence"));
        assert!(accepts("exits", "exits.silence"));
        assert!(!accepts("exits.silence", "exits.silence-at-start"));
        assert!(!accepts("hangs-after", "hangs-after-run.silence"));
    }
}
