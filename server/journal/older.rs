//! The events that have left the recent half of the journal. The pod that has the most of them
//! loses its oldest first, so that a busy pod cannot flush the history of a quiet one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use super::{Entry, PastPodState, Position};

#[derive(Default)]
pub(super) struct OlderEvents {
    pub entries: BTreeMap<Position, Arc<Entry>>,
    pub size: usize,
    /// The position of each pod's last evicted event, and that pod's number.
    pub lost: BTreeMap<Position, u32>,
    shares: HashMap<u32, PodEvents>,
    /// The last pod in this order is the next to lose an event.
    ranking: BTreeSet<Rank>,
}

/// The bytes of a pod's events, its oldest position, and its number.
type Rank = (usize, Reverse<Position>, u32);

#[derive(Default)]
struct PodEvents {
    positions: VecDeque<Position>,
    size: usize,
    lost: PastPodState,
}

impl PodEvents {
    fn rank(&self, pod: u32) -> Option<Rank> {
        Some((self.size, Reverse(*self.positions.front()?), pod))
    }
}

impl OlderEvents {
    pub fn push(&mut self, entry: Arc<Entry>) {
        let share = self.shares.entry(entry.pod).or_default();
        if let Some(rank) = share.rank(entry.pod) {
            self.ranking.remove(&rank);
        }
        share.positions.push_back(entry.position);
        share.size += entry.size;
        self.ranking.extend(share.rank(entry.pod));
        self.size += entry.size;
        self.entries.insert(entry.position, entry);
    }

    /// Returns what each pod's evicted events add up to.
    pub fn pasts(&self) -> impl Iterator<Item = (u32, &PastPodState)> {
        self.shares.iter().map(|(pod, share)| (*pod, &share.lost))
    }

    /// Drops one entry, and shows it to `on_evicted` with what its pod's earlier events add up to.
    /// Returns `None` if there is nothing left to drop.
    pub fn evict_one(&mut self, on_evicted: impl FnOnce(&Arc<Entry>, &PastPodState)) -> Option<()> {
        let (_, Reverse(position), pod) = self.ranking.pop_last()?;
        let entry = self.entries.remove(&position)?;
        let share = self.shares.get_mut(&pod)?;
        share.positions.pop_front();
        if share.positions.len() < share.positions.capacity() / 4 {
            share.positions.shrink_to_fit();
        }
        share.size -= entry.size;
        self.ranking.extend(share.rank(pod));
        self.size -= entry.size;
        self.lost.remove(&share.lost.position);
        on_evicted(&entry, &share.lost);
        share.lost.apply(&entry);
        self.lost.insert(position, pod);
        Some(())
    }
}
