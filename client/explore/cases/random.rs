//! Seeded random cases, which fill the time of `--for` once the derived ones are over.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::{Case, Round};

pub struct RandomCases {
    /// Each of these rounds has one fault.
    pool: Vec<Round>,
    max_faults: usize,
    /// This generator is the same on every system, so a seed means the same everywhere.
    rng: Xoshiro256PlusPlus,
}

impl RandomCases {
    pub fn new(pool: Vec<Round>, max_faults: usize, seed: u32) -> Self {
        Self {
            pool,
            max_faults,
            rng: Xoshiro256PlusPlus::seed_from_u64(seed.into()),
        }
    }

    /// Returns `None` only if the pool is empty.
    pub fn draw(&mut self) -> Option<Case> {
        let mut round = self.pool.choose(&mut self.rng)?.clone();
        for _ in 1..self.rng.random_range(1..=self.max_faults) {
            let other = self.pool.choose(&mut self.rng)?;
            let injection = &other.injections[0];
            // A pod that is off refuses some of what could be done to it next.
            let is_on_a_pod_that_is_off = round
                .injections
                .iter()
                .any(|it| it.pod == injection.pod && it.fault().is_none());
            if !is_on_a_pod_that_is_off && !round.injections.contains(injection) {
                round.injections.push(injection.clone());
                round.watch_time = round.watch_time.max(other.watch_time);
            }
        }
        Some(round.into())
    }
}
