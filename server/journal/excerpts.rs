//! Keeps the events and eggs of missions with a breach, after the journal has evicted them. Only
//! traces read them. For a reader with a cursor they are gone, like their neighbours.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use prost::Message;

use super::eggs::egg_size;
use super::{Entry, PastPodState, Position};
use crate::api::v1;
use crate::model::Egg;

/// An egg is held only if it takes at most the capacity divided by this number, so that one huge egg
/// cannot flush the events of all earlier missions.
const LARGEST_EGG_PART: usize = 4;

/// Consecutive events of one pod.
#[derive(Clone, Default)]
pub struct Excerpt {
    /// What the pod's earlier events add up to.
    pub before: Arc<PastPodState>,
    pub entries: Vec<Arc<Entry>>,
    /// The position and the time of the pod's next event, once that has been evicted too.
    pub next_event: Option<(Position, SystemTime)>,
}

#[derive(Default)]
pub(super) struct Excerpts {
    capacity: usize,
    missions: BTreeMap<u32, KeptMission>,
    /// The pods whose last evicted event was kept, each with the number of that event's mission.
    growing: HashMap<u32, u32>,
    /// The newest mission that was dropped. Nothing more is kept of it or of an older one.
    last_dropped: u32,
    pub size: usize,
}

#[derive(Default)]
struct KeptMission {
    /// Each pod's excerpts, oldest first.
    pods: HashMap<u32, Vec<Excerpt>>,
    /// Events refer to their eggs weakly, so these references keep the bytes alive.
    eggs: Vec<Arc<Egg>>,
    size: usize,
}

impl Excerpts {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity,
            ..Self::default()
        }
    }

    /// Takes note of each evicted entry, and keeps it if it belongs to `broken_mission`. `before` is
    /// what the pod's earlier events add up to.
    pub fn on_evicted(
        &mut self,
        entry: &Arc<Entry>,
        before: &PastPodState,
        broken_mission: Option<u32>,
    ) {
        let broken_mission = broken_mission.filter(|number| *number > self.last_dropped);
        let previous_mission = self.growing.remove(&entry.pod);
        let is_same_mission = previous_mission == broken_mission;
        if !is_same_mission
            && let Some(number) = previous_mission
            && let Some(excerpt) = self.last_excerpt(number, entry.pod)
        {
            excerpt.next_event = Some((entry.position, entry.time));
        }
        let Some(number) = broken_mission else {
            return;
        };

        let mission = self.missions.entry(number).or_default();
        let excerpts = mission.pods.entry(entry.pod).or_default();
        let mut added_size = entry.size;
        if is_same_mission && let Some(excerpt) = excerpts.last_mut() {
            excerpt.entries.push(entry.clone());
        } else {
            added_size += excerpt_overhead(before);
            excerpts.push(Excerpt {
                before: Arc::new(before.clone()),
                entries: vec![entry.clone()],
                next_event: None,
            });
        }
        mission.size += added_size;
        self.size += added_size;
        self.growing.insert(entry.pod, number);

        if !is_same_mission {
            self.hold_egg(number, &before.egg);
        }
        self.hold_egg(number, &entry.egg);
        self.shrink_to_capacity();
    }

    /// Keeps an egg's bytes for as long as the mission's excerpts, unless they are gone already.
    pub fn hold_egg(&mut self, number: u32, egg: &Weak<Egg>) {
        let Some(egg) = egg.upgrade() else {
            return;
        };
        let size = egg_size(&egg);
        if number <= self.last_dropped || size > self.capacity / LARGEST_EGG_PART {
            return;
        }
        let mission = self.missions.entry(number).or_default();
        if mission.eggs.iter().any(|held| Arc::ptr_eq(held, &egg)) {
            return;
        }
        mission.eggs.push(egg);
        mission.size += size;
        self.size += size;
        self.shrink_to_capacity();
    }

    /// Returns every excerpt with its pod's number, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &Excerpt)> {
        let pods = self.missions.values().flat_map(|mission| &mission.pods);
        pods.flat_map(|(pod, excerpts)| excerpts.iter().map(|excerpt| (*pod, excerpt)))
    }

    fn last_excerpt(&mut self, mission: u32, pod: u32) -> Option<&mut Excerpt> {
        let mission = self.missions.get_mut(&mission)?;
        mission.pods.get_mut(&pod)?.last_mut()
    }

    fn shrink_to_capacity(&mut self) {
        while self.size > self.capacity
            && let Some((number, oldest)) = self.missions.pop_first()
        {
            self.size -= oldest.size;
            self.last_dropped = number;
        }
    }
}

/// Estimates the bytes of an excerpt without its entries. Strings may have twice the room that they use.
fn excerpt_overhead(before: &PastPodState) -> usize {
    let status = before.status.as_ref();
    let status_size = status.map_or(0, |it| size_of::<v1::Pod>() + 2 * it.status().encoded_len());
    size_of::<Excerpt>() + size_of::<PastPodState>() + status_size
}
