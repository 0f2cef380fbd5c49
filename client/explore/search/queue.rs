//! The order of the cases: first those with one fault, then their follow-ups, then random ones.

use std::collections::{BTreeMap, VecDeque};

use super::Options;
use crate::client::explore::baseline::Baseline;
use crate::client::explore::cases::follow_ups::{DeeperCases, FollowUps};
use crate::client::explore::cases::random::RandomCases;
use crate::client::explore::cases::{Case, derive};
use crate::client::explore::record::Record;

/// A level has at most this many cases that only vary an earlier one's first fault. The others wait
/// for `--for`.
const MAX_VARIANTS_OF_A_COMMAND: usize = 80;
const MAX_VARIANTS_OF_A_STAYING_CONSOLE: usize = 12;

#[derive(Default)]
pub struct Queue {
    /// Each case has its number.
    waiting: VecDeque<(usize, Case)>,
    last_number: usize,
    follow_ups: FollowUps,
    /// The cases of this level that have shown nothing. They are followed up in the order of their
    /// numbers, so that the next level does not depend on which worker was quicker.
    clean: BTreeMap<usize, (Case, Record)>,
    spare_variants: Vec<Case>,
    random: Option<RandomCases>,
}

impl Queue {
    pub fn new(cases: Vec<Case>) -> Self {
        let mut queue = Self::default();
        queue.extend(cases);
        queue
    }

    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    pub fn names(mut self) -> Vec<String> {
        self.waiting
            .make_contiguous()
            .sort_by_key(|(number, _)| *number);
        self.waiting.iter().map(|(_, case)| case.name()).collect()
    }

    pub fn pop(&mut self, options: &Options) -> Option<(usize, Case)> {
        if let Some(random) = self.random.as_mut().filter(|_| self.waiting.is_empty()) {
            // Each round of the pool is wanted, so a draw with one fault soon comes.
            let mut draws = std::iter::from_fn(|| random.draw());
            let case = draws.find(options.is_wanted)?;
            self.extend([case]);
        }
        self.waiting.pop_front()
    }

    pub fn put_back(&mut self, number: usize, case: Case) {
        self.waiting.push_front((number, case));
    }

    /// Takes note of a case that has shown nothing.
    pub fn follow_up(
        &mut self,
        number: usize,
        case: Case,
        record: Record,
        baseline: &Baseline,
        options: &Options,
    ) {
        if self.random.is_some() {
            return;
        }
        // These take long, so they start at once, and the shorter cases run meanwhile.
        let repetition = self.follow_ups.repetition(&case, baseline);
        let long_outage = self.follow_ups.long_outage(&case, baseline);
        for long in repetition
            .into_iter()
            .chain(long_outage)
            .filter(options.is_wanted)
        {
            self.last_number += 1;
            self.waiting.push_front((self.last_number, long));
        }
        self.clean.insert(number, (case, record));
    }

    /// Fills the queue again once a level is over. Returns false if nothing is left to do.
    pub fn next_level(&mut self, baseline: &Baseline, options: &Options) -> bool {
        if self.random.is_some() {
            return false;
        }
        let mut late_replies = Vec::new();
        let mut deeper = DeeperCases::default();
        for (case, record) in std::mem::take(&mut self.clean).into_values() {
            late_replies.extend(self.follow_ups.late_reply(&case, &record));
            if case.injections().count() < options.depth {
                self.follow_ups
                    .add_deeper(&case, &record, baseline, &mut deeper);
            }
        }
        let max_variants = match baseline.habits {
            Some(_) => MAX_VARIANTS_OF_A_STAYING_CONSOLE,
            None => MAX_VARIANTS_OF_A_COMMAND,
        };
        let mut variants = deeper.variants.into_iter().filter(options.is_wanted);
        let likeliest = deeper.novel.into_iter().chain(late_replies);
        self.extend(likeliest.filter(options.is_wanted));
        self.extend(variants.by_ref().take(max_variants));
        self.spare_variants.extend(variants);

        if self.waiting.is_empty() && options.deadline.is_some() {
            let spare = std::mem::take(&mut self.spare_variants);
            self.extend(spare);
            let mut pool = derive::every_round(baseline);
            pool.retain(|round| (options.is_wanted)(&round.clone().into()));
            self.random = Some(RandomCases::new(pool, options.depth, options.seed));
            return true;
        }
        !self.waiting.is_empty()
    }

    pub fn extend(&mut self, cases: impl IntoIterator<Item = Case>) {
        for case in cases {
            self.last_number += 1;
            self.waiting.push_back((self.last_number, case));
        }
    }
}
