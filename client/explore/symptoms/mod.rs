//! Judges one span of time: finds what the console did wrong, given what was done to its pods.

mod conduct;
mod kind;
mod traffic;
mod work;

use std::time::SystemTime;

pub use self::kind::{Kind, Work};
pub use self::traffic::floods;
use super::baseline::Baseline;
use super::cases::{Class, Round};
use super::observe::Observation;
use super::record::{PodRecord, Record};
use crate::client::run::habits::{Deviation, DeviationKind};
use crate::client::testbed::PodIndex;
use crate::client::testbed::process::End;
use crate::model::describe;
use crate::util::format::count;

#[derive(Clone, Debug)]
pub struct Symptom {
    pub kind: Kind,
    pub details: String,
    /// When it showed, if that was before the end of its span.
    pub time: Option<SystemTime>,
    /// The number of the mission that it showed in or after, as the trace has it.
    pub mission: Option<u32>,
}

impl Symptom {
    pub fn new(kind: Kind, details: impl Into<String>) -> Self {
        Self {
            kind,
            details: details.into(),
            time: None,
            mission: None,
        }
    }

    fn at(self, time: Option<SystemTime>) -> Self {
        Self { time, ..self }
    }
}

/// One span, with what it is judged against.
pub struct Span<'a> {
    pub seen: &'a Observation,
    pub round: &'a Round,
    pub baseline: &'a Baseline,
}

impl Span<'_> {
    /// Judges the whole run of a command that exits.
    pub fn judge_command(&self, end: End) -> Vec<Symptom> {
        let record = &self.seen.record;
        let mut found = Vec::new();
        let bad_end = match end {
            End::TimedOut => Some(Kind::Hangs(record.stage)),
            End::Died(_) => Some(Kind::Dies(record.stage)),
            _ => None,
        };
        if let Some(kind) = bad_end {
            found.push(Symptom::new(kind, pods_at_the_end(record)));
        }
        // A command that died or was killed could not end its missions, which is no finding of its own.
        found.extend(self.judge_conduct(bad_end.is_none()));
        match (self.round.class(), end) {
            (Class::Harmless | Class::Harmful, End::Exited(0)) => {
                found.extend(self.judge_work(Kind::HidesFailed));
            }
            (Class::Harmless, End::Exited(_)) if found.is_empty() => {
                found.extend(self.needless_failure(pods_at_the_end(record)));
            }
            _ => {}
        }
        without_repeats(found)
    }

    /// Judges a console that stays, while its pods are broken.
    pub fn judge_outage(&self) -> Vec<Symptom> {
        let mut found = self.judge_conduct(true);
        found.extend(self.neglect_of_other_pods());
        if self.round.class() == Class::Harmless && found.is_empty() {
            found = self.judge_work(Kind::FailsTheNext);
            if let Some(failure) = found
                .first()
                .and_then(|it| self.needless_failure(&it.details))
            {
                found = vec![failure];
            }
        }
        without_repeats(found)
    }

    /// Judges a press of the buttons with all pods healthy.
    pub fn judge_healthy_press(&self) -> Vec<Symptom> {
        let mut found = self.judge_conduct(true);
        found.extend(self.judge_work(Kind::FailsTheNext));
        without_repeats(found)
    }

    /// Returns `None` if the round has no injection to blame.
    fn needless_failure(&self, details: impl Into<String>) -> Option<Symptom> {
        let cause = self.round.injections.last()?.cause();
        Some(Symptom::new(Kind::FailsOn(cause), details))
    }

    fn pods(&self) -> impl Iterator<Item = (PodIndex, &PodRecord)> {
        self.seen
            .record
            .pods
            .iter()
            .map(|(index, pod)| (*index, pod))
    }

    fn is_faulty(&self, pod: PodIndex) -> bool {
        self.round.faulty_pods().contains(&pod)
    }
}

/// The symptoms of a console that has not returned to its habits. `when` ends each one's details.
pub fn of_deviations(deviations: &[Deviation], when: &str) -> Vec<Symptom> {
    let to_symptom = |deviation: &Deviation| {
        let kind = match deviation.kind {
            DeviationKind::Silent(_) => Kind::StopsPolling(deviation.link),
            DeviationKind::TooFast(_) => Kind::PollsTooOften(deviation.link),
            DeviationKind::Connections(_) => Kind::PilesUpConnections(deviation.link),
        };
        Symptom::new(kind, format!("{when}, {deviation}"))
    };
    without_repeats(deviations.iter().map(to_symptom).collect())
}

/// Keeps the first symptom of each kind.
pub fn without_repeats(symptoms: Vec<Symptom>) -> Vec<Symptom> {
    let mut kept: Vec<Symptom> = Vec::new();
    for symptom in symptoms {
        if kept.iter().all(|it| it.kind != symptom.kind) {
            kept.push(symptom);
        }
    }
    kept
}

fn pods_at_the_end(record: &Record) -> String {
    const SHOWN: usize = 8;
    let mut pods = Vec::from_iter(record.pods.iter());
    pods.sort_by_key(|(_, pod)| pod.status.faults.is_empty());
    let lines = pods
        .iter()
        .take(SHOWN)
        .map(|(index, pod)| format!("at the end, pod {index} {}", describe::pod(&pod.status)));
    let mut lines = Vec::from_iter(lines);
    if pods.len() > SHOWN {
        lines.push(format!(
            "({} left out)",
            count(pods.len() - SHOWN, "more pod")
        ));
    }
    lines.join("\n")
}
