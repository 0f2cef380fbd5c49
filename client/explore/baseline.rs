//! What the console does with no fault. Every case is derived from it, and judged against it.

use std::collections::BTreeSet;
use std::time::Duration;

use super::limits::Limits;
use super::record::{PodRecord, Record};
use crate::client::run::habits::Habits;
use crate::client::testbed::PodIndex;

#[derive(Default)]
pub struct Baseline {
    /// The record of each run of a command, or of each press of a console's buttons after the first.
    /// There is at least one.
    pub records: Vec<Record>,
    /// This is `None` for a command that exits.
    pub habits: Option<Habits>,
    /// The flights that the first press completed, on all pods together. It is `None` without buttons.
    pub first_press_flights: Option<usize>,
    pub is_attached: bool,
    pub limits: Limits,
    /// The names of the symptoms that show with no fault at all, and so say nothing about a case.
    pub known_symptoms: BTreeSet<String>,
    /// The time of one run, or of one press with the wait for the console's habits after it.
    pub run_time: Duration,
}

impl Baseline {
    pub fn first(&self) -> &Record {
        &self.records[0]
    }

    pub fn has_buttons(&self) -> bool {
        self.first_press_flights.is_some()
    }

    /// Returns what `measure` gives for the pod, if that was the same each time. A console may vary
    /// its maps or its apps on purpose.
    pub fn stable<T: PartialEq>(
        &self,
        pod: PodIndex,
        measure: impl Fn(&PodRecord) -> T,
    ) -> Option<T> {
        let mut values = self.records.iter().map(|it| measure(&it.pods[&pod]));
        let first = values.next()?;
        values.all(|value| value == first).then_some(first)
    }

    pub fn least(&self, pod: PodIndex, measure: impl Fn(&PodRecord) -> usize) -> usize {
        let values = self.records.iter().map(|it| measure(&it.pods[&pod]));
        values.min().unwrap_or(0)
    }

    pub fn ever(&self, pod: PodIndex, holds: impl Fn(&PodRecord) -> bool) -> bool {
        self.records.iter().any(|it| holds(&it.pods[&pod]))
    }
}
