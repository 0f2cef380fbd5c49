//! The other pilots that a loading pod waits for.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::net::Ipv4Addr;

use crate::model::pilots::{is_assumed, pilot_address};

/// With more pilots than this, logging each arrival costs O(n³), so only the first list and the
/// short ones are logged.
const MAX_PILOTS_FULLY_LOGGED: usize = 32;
const MAX_SHORT_LIST: usize = 8;

#[derive(Default)]
pub(super) struct Peers {
    /// The pilots of the egg that is loading. This is a copy, so that clearing the stored egg does
    /// not change it.
    pilots: Vec<String>,
    /// The indexes in `pilots` of those who are missing.
    missing: BTreeSet<usize>,
    /// The index in `pilots` of each address whose presence is tracked. It is `None` until the
    /// first scan.
    awaited: Option<HashMap<Ipv4Addr, usize>>,
}

impl Peers {
    pub fn new(pilots: Vec<String>) -> Self {
        Self {
            pilots,
            ..Self::default()
        }
    }

    pub fn needs_scan(&self) -> bool {
        self.awaited.is_none()
    }

    /// Call this when the settings change. Nobody is missing for a pod that no longer `waits`.
    pub fn invalidate(&mut self, waits: bool) {
        self.awaited = None;
        if !waits {
            self.missing.clear();
        }
    }

    /// Returns whether the set of missing pilots has changed.
    pub fn scan(
        &mut self,
        assumed: &[String],
        mut is_present: impl FnMut(Ipv4Addr) -> bool,
    ) -> bool {
        let mut seen = HashSet::new();
        let mut awaited = HashMap::new();
        let mut missing = BTreeSet::new();
        let pilots = self.pilots.iter().enumerate();
        for (index, pilot) in pilots.filter(|(_, pilot)| !is_assumed(assumed, pilot)) {
            let address = pilot_address(pilot).map(|(address, _)| address);
            // Pilots that differ only in their ports are present together.
            if !seen.insert(address.ok_or(pilot)) {
                continue;
            }
            awaited.extend(address.map(|address| (address, index)));
            if !address.is_some_and(&mut is_present) {
                missing.insert(index);
            }
        }
        self.awaited = Some(awaited);
        let has_changed = missing != self.missing;
        self.missing = missing;
        has_changed
    }

    /// Returns whether the set of missing pilots has changed.
    pub fn update(&mut self, address: Ipv4Addr, is_present: bool) -> bool {
        match self.awaited.as_ref().and_then(|all| all.get(&address)) {
            Some(index) if is_present => self.missing.remove(index),
            Some(index) => self.missing.insert(*index),
            None => false,
        }
    }

    pub fn all_present(&self) -> bool {
        !self.needs_scan() && self.missing.is_empty()
    }

    pub fn logs_updates(&self) -> bool {
        self.pilots.len() <= MAX_PILOTS_FULLY_LOGGED || self.missing.len() <= MAX_SHORT_LIST
    }

    pub fn missing(&self) -> Vec<String> {
        let names = self.missing.iter().map(|index| &self.pilots[*index]);
        names.cloned().collect()
    }
}
