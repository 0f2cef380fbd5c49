//! The kept missions, with the indexes that let a check skip those that cannot matter to it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeBounds;
use std::sync::Arc;
use std::time::Duration;

use super::Moment;
use super::mission::{Mission, Readiness};
use crate::api::v1;

/// So many of the newest missions stay while there is an older one with a breach to drop, since a
/// late egg or a lab's check may still need them.
const KEPT_NEWEST: u32 = 64;

/// Each mission is in an `Arc`, so that a reader can take it out of the journal's lock.
pub struct Missions {
    by_number: BTreeMap<u32, Arc<Mission>>,
    /// These hold the position of a mission's last change, and its number.
    by_change: BTreeSet<(u64, u32)>,
    with_findings: BTreeSet<(u64, u32)>,
    /// The missions that have ended, which alone can be dropped, with their sizes by number.
    ended_unbroken: BTreeMap<u32, usize>,
    ended_broken: BTreeMap<u32, usize>,
    ended_size: usize,
    capacity: usize,
    last_number: u32,
    dropped: v1::DroppedMissions,
    /// The last change of any mission that was dropped.
    last_dropped_change: Moment,
}

impl Missions {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            by_number: BTreeMap::new(),
            by_change: BTreeSet::new(),
            with_findings: BTreeSet::new(),
            ended_unbroken: BTreeMap::new(),
            ended_broken: BTreeMap::new(),
            ended_size: 0,
            capacity,
            last_number: 0,
            dropped: v1::DroppedMissions::default(),
            last_dropped_change: Moment::default(),
        }
    }

    pub fn next_number(&self) -> u32 {
        self.last_number.saturating_add(1)
    }

    pub fn get(&self, number: u32) -> Option<&Mission> {
        self.by_number.get(&number).map(Arc::as_ref)
    }

    pub fn by_number(
        &self,
        numbers: impl RangeBounds<u32>,
    ) -> impl DoubleEndedIterator<Item = &Arc<Mission>> {
        self.by_number.range(numbers).map(|(_, mission)| mission)
    }

    /// Returns the missions that changed after `position`, in the order of their last changes.
    pub fn changed_after(&self, position: u64) -> impl DoubleEndedIterator<Item = &Arc<Mission>> {
        self.look_up(&self.by_change, position)
    }

    pub(super) fn with_findings_after(&self, position: u64) -> impl Iterator<Item = &Arc<Mission>> {
        self.look_up(&self.with_findings, position)
    }

    fn look_up<'a>(
        &'a self,
        index: &'a BTreeSet<(u64, u32)>,
        after: u64,
    ) -> impl DoubleEndedIterator<Item = &'a Arc<Mission>> {
        let keys = index.range((after.saturating_add(1), 0)..);
        keys.filter_map(|(_, number)| self.by_number.get(number))
    }

    /// Returns what has been dropped, unless all of that was over by `position`.
    pub fn dropped_after(&self, position: u64) -> Option<v1::DroppedMissions> {
        (self.last_dropped_change.position > position).then_some(self.dropped)
    }

    pub(super) fn last_dropped_uptime(&self) -> Option<Duration> {
        (self.dropped.count > 0).then_some(self.last_dropped_change.uptime)
    }

    pub(super) fn add(&mut self, mission: Mission) {
        self.last_number = mission.number;
        self.by_number.insert(mission.number, Arc::new(mission));
    }

    /// Changes a mission, and keeps the indexes right. Returns `None` if it has been dropped.
    pub(super) fn change<T>(
        &mut self,
        number: u32,
        at: Moment,
        change: impl FnOnce(&mut Mission) -> T,
    ) -> Option<T> {
        self.remove_from_indexes(number);
        let mission = Arc::make_mut(self.by_number.get_mut(&number)?);
        let result = change(mission);
        mission.changed = at;
        self.by_change.insert((at.position, number));
        if !mission.findings.is_empty() {
            self.with_findings.insert((at.position, number));
        }
        if !mission.is_open() {
            mission.loads.shrink_to_fit();
            let size = mission.size();
            self.ended_size += size;
            if mission.is_broken() {
                self.ended_broken.insert(number, size);
            } else {
                self.ended_unbroken.insert(number, size);
            }
        }
        Some(result)
    }

    /// The console has read the pod's last answer. That is no event, so it is no change to list.
    pub(super) fn confirm_last_answer(&mut self, number: u32, pod: u32, now: Duration) {
        let Some(mission) = self.by_number.get_mut(&number) else {
            return;
        };
        let readiness = mission.load(pod).map(|load| load.readiness);
        if readiness == Some(Readiness::Retracted) {
            Arc::make_mut(mission).change_load(pod, |load| load.readiness = Readiness::Lost(now));
        }
    }

    fn remove_from_indexes(&mut self, number: u32) {
        let Some(mission) = self.by_number.get(&number) else {
            return;
        };
        let key = (mission.changed.position, number);
        self.by_change.remove(&key);
        self.with_findings.remove(&key);
        if !mission.is_open() {
            let size = self.ended_unbroken.remove(&number);
            self.ended_size -= size.or(self.ended_broken.remove(&number)).unwrap_or(0);
        }
    }

    /// If the missions are over their limit, this drops the oldest that has no breach, or else the
    /// oldest that has one.
    pub(super) fn drop_one_if_full(&mut self) -> Option<Arc<Mission>> {
        if self.ended_size <= self.capacity {
            return None;
        }
        let unbroken = self.ended_unbroken.keys().next().copied();
        let broken = self.ended_broken.keys().next().copied();
        let is_old = |number: &u32| self.last_number - number >= KEPT_NEWEST;
        let old = unbroken.filter(is_old).or(broken.filter(is_old));
        let number = old.or(unbroken).or(broken)?;
        self.remove_from_indexes(number);
        let mission = self.by_number.remove(&number)?;
        self.dropped.count += 1;
        self.dropped.broken_count += i64::from(mission.is_broken());
        if mission.changed.position > self.last_dropped_change.position {
            self.last_dropped_change = mission.changed;
        }
        Some(mission)
    }
}
