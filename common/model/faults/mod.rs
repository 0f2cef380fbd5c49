//! The faults of a pod, and the choice of when each fires.
//!
//! An *occasion* is a moment at which a fault could fire, such as an egg for `drop-egg-ack`. Every
//! fault that applies to the occasion counts it. Of those whose trigger is then due, only the ones
//! that take effect count as fired.

mod device;
mod fields;
mod kind;
mod link;
mod parse;
mod trigger;

use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

pub(super) use device::Failure;
pub use kind::FaultKind;
pub use link::{ByteCounts, Path, Shaping};
pub use parse::Fault;
pub(super) use trigger::Cue;

use crate::api::v1::{self, fault_event::Change};
use crate::wire::mission::MissionState;

/// This generator is the same on every system, so a seed means the same everywhere.
type Rng = Xoshiro256PlusPlus;

struct ActiveFault {
    fault: Fault,
    /// The count that the trigger's `skip` is compared with: the fault's opportunities to fire so
    /// far or, if it has a cue, the occurrences of that cue.
    occasions: u32,
    /// True once the fault's cue has come, and from the start if it has no cue.
    is_armed: bool,
    rng: Rng,
}

impl ActiveFault {
    /// Counts one occasion. Returns false while the trigger's `skip` still covers it.
    fn count_occasion(&mut self) -> bool {
        self.occasions = self.occasions.saturating_add(1);
        self.occasions > self.fault.trigger.skip
    }

    fn has_occasions(&self, state: Option<MissionState>) -> bool {
        let trigger = &self.fault.trigger;
        self.is_armed
            && (trigger.cue.is_some() || trigger.state.is_none() || trigger.state == state)
    }

    /// Gives the fault one occasion, and says whether its trigger is due.
    fn check_trigger(&mut self) -> bool {
        let trigger = self.fault.trigger;
        let fired = self.fault.message.fire_count;
        (trigger.cue.is_some() || self.count_occasion())
            && trigger.times.is_none_or(|times| fired < times)
            && trigger.probability.is_none_or(|p| self.rng.random_bool(p))
    }
}

/// A fault whose trigger is due, with what its caller picked out of it.
struct DueFault<T> {
    id: u32,
    value: T,
    /// A random number from 0 up to 1, for an effect that has a random part.
    random: f64,
}

#[derive(Default)]
pub struct Faults {
    active: Vec<ActiveFault>,
    /// Counted since the last restore, so that the random choices do not depend on earlier tests.
    added: u32,
    /// The fault events that the pod has not yet added to its own events.
    events: Vec<v1::FaultEvent>,
    /// The game's state at the present input.
    state: Option<MissionState>,
}

impl Faults {
    pub fn has(&self, id: u32) -> bool {
        self.iter().any(|fault| fault.id() == id)
    }

    pub(super) fn ids(&self) -> Vec<u32> {
        self.iter().map(Fault::id).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.active.is_empty()
    }

    pub fn len(&self) -> usize {
        self.active.len()
    }

    /// Gives an occasion to the faults that equal `kind`, and returns whether one fired.
    pub fn fires(&mut self, kind: &FaultKind) -> bool {
        let fired = self.fire_oldest(|other| (other == kind).then_some(()));
        fired.is_some()
    }

    /// Gives an occasion to the faults for which `pick` has a value. Only the oldest one that is due
    /// fires, and its value is returned.
    pub fn fire_oldest<T>(&mut self, pick: impl Fn(&FaultKind) -> Option<T>) -> Option<T> {
        let fired = self.fire_first(|fault| pick(&fault.kind));
        fired.map(|due| due.value)
    }

    /// Gives an occasion to the faults for which `pick` has a delay. All that are due fire, and their
    /// delays add up.
    pub fn total_delay(
        &mut self,
        pick: impl Fn(&FaultKind) -> Option<Duration>,
    ) -> Option<Duration> {
        let fired = self.fire_all(|fault| pick(&fault.kind));
        let delays = fired.into_iter().map(|due| due.value);
        delays.reduce(Duration::saturating_add)
    }

    pub(super) fn status(&self) -> Vec<v1::Fault> {
        self.iter().map(Fault::to_proto).collect()
    }

    pub(super) fn add(&mut self, fault: Fault, server_seed: u32, pod: u32) {
        self.added = self.added.wrapping_add(1);
        let offset = u64::from(pod) << 32 | u64::from(self.added);
        let seed: u64 = Rng::seed_from_u64(server_seed.into()).random();
        self.events.push(event(Change::Added, &fault));
        self.active.push(ActiveFault {
            is_armed: fault.trigger.cue.is_none(),
            fault,
            occasions: 0,
            rng: Rng::seed_from_u64(seed ^ offset),
        });
    }

    /// Removes the faults whose ids `which` picks. Returns whether there were any.
    pub(super) fn remove(&mut self, which: impl Fn(u32) -> bool) -> bool {
        let count = self.active.len();
        let removed = self.active.extract_if(.., |each| which(each.fault.id()));
        let events = removed.map(|each| event(Change::Removed, &each.fault));
        self.events.extend(events);
        self.active.len() < count
    }

    pub(super) fn end_hangs(&mut self, ids: &[u32]) {
        let ended = self.active.iter().filter(|it| ids.contains(&it.fault.id()));
        self.events
            .extend(ended.map(|it| event(Change::Ended, &it.fault)));
    }

    pub(super) fn set_state(&mut self, state: Option<MissionState>) {
        self.state = state;
    }

    /// Arms the faults that wait for this. Returns those that need a timer first, with its delay,
    /// unless one `waits` for its timer already.
    pub(super) fn cue(&mut self, cue: Cue, waits: impl Fn(u32) -> bool) -> Vec<(u32, Duration)> {
        let mut timers = Vec::new();
        for active in self.active.iter_mut().filter(|it| !it.is_armed) {
            let id = active.fault.id();
            let trigger = active.fault.trigger;
            let is_awaited_cue =
                trigger.cue == Some(cue) && trigger.state.is_none_or(|it| Some(it) == self.state);
            if is_awaited_cue && !waits(id) && active.count_occasion() {
                // These act once the pod has finished with the present input, and has answered it.
                let follows = active.fault.kind.needs_cue()
                    || matches!(
                        (&active.fault.kind, cue),
                        (FaultKind::Hang(_), Cue::Message(_) | Cue::Call(_))
                    );
                if follows || !trigger.delay.is_zero() {
                    timers.push((id, trigger.delay));
                } else {
                    active.is_armed = true;
                }
            }
        }
        timers
    }

    pub(super) fn take_events(&mut self) -> Vec<v1::FaultEvent> {
        std::mem::take(&mut self.events)
    }

    fn iter(&self) -> impl Iterator<Item = &Fault> {
        self.active.iter().map(|each| &each.fault)
    }

    /// Gives an occasion to each fault that `pick` gives a value for. None has fired yet.
    fn due<T>(&mut self, mut pick: impl FnMut(&Fault) -> Option<T>) -> Vec<DueFault<T>> {
        let armed = self
            .active
            .iter_mut()
            .filter(|it| it.has_occasions(self.state));
        let due = armed.filter_map(|active| {
            let value = pick(&active.fault).filter(|_| active.check_trigger())?;
            Some(DueFault {
                id: active.fault.id(),
                value,
                random: active.rng.random(),
            })
        });
        due.collect()
    }

    /// Counts the fault as fired. The caller must give it its effect.
    fn fire<T>(&mut self, due: DueFault<T>) -> DueFault<T> {
        if let Some(active) = self.active.iter_mut().find(|it| it.fault.id() == due.id) {
            let count = &mut active.fault.message.fire_count;
            *count = count.saturating_add(1);
            self.events.push(event(Change::Fired, &active.fault));
        }
        due
    }

    /// Fires every fault that is due. This suits effects that add up, such as delays.
    fn fire_all<T>(&mut self, pick: impl FnMut(&Fault) -> Option<T>) -> Vec<DueFault<T>> {
        let due = self.due(pick);
        due.into_iter().map(|due| self.fire(due)).collect()
    }

    /// Fires only the oldest fault that is due. This suits effects of which one is enough.
    fn fire_first<T>(&mut self, pick: impl FnMut(&Fault) -> Option<T>) -> Option<DueFault<T>> {
        let first = self.due(pick).into_iter().next();
        first.map(|due| self.fire(due))
    }
}

fn event(change: Change, fault: &Fault) -> v1::FaultEvent {
    v1::FaultEvent {
        change: change.into(),
        fault: Some(Box::new(fault.to_proto())),
    }
}
