//! Decides which mission an egg belongs to.
//!
//! The eggs of one load reach their pods in any order, and another pod's Abort can overtake one. A
//! console may also load a pod again while the others wait, and fly two missions at once.

use std::collections::BTreeSet;

use super::mission::{Load, LoadEnd, Mission, Readiness};
use super::{Judge, Moment};
use crate::api::v1;

impl Judge {
    /// Returns the number of the mission that the egg belongs to, or `None` if it begins a new one.
    pub(super) fn mission_to_join(&self, pod: u32, at: Moment, egg: &v1::EggEvent) -> Option<u32> {
        let record = self.record(pod);
        let pilots = egg.pilots.iter().filter_map(|it| self.pods.get(&it.pod));
        let mut numbers = BTreeSet::from_iter(pilots.filter_map(|pilot| pilot.mission));
        numbers.extend(record.expected_by);
        numbers.extend(record.mission);
        // No pilot leads a camera to its mission if they are all on other servers.
        numbers.insert(self.missions.next_number() - 1);
        let newest_first = numbers.iter().rev();
        let newest_first = newest_first.filter_map(|number| self.missions.get(*number));
        let (same, different): (Vec<_>, Vec<_>) =
            newest_first.partition(|mission| difference(mission, egg).is_none());
        let continued = same.into_iter().find(|it| self.continues(it, pod));
        let contradicted = || {
            let mut missions = different.into_iter();
            missions.find(|it| self.contradicts(it, pod, at, egg))
        };
        continued.or_else(contradicted).map(|it| it.number)
    }

    /// Whether an egg that is like the mission's belongs to it, and not to a repeat of it.
    fn continues(&self, mission: &Mission, pod: u32) -> bool {
        if self.has_started_over(mission) {
            return false;
        }
        match mission.load(pod) {
            Some(own) => self.is_reload(mission, own),
            None if mission.pilots.is_empty() => mission.is_open() && !mission.has_ready_pod(),
            None => mission.is_open() || mission.start.position > self.record(pod).restore_position,
        }
    }

    /// Whether the mission is over on its pilots, and the console knows them all to be idle again.
    fn has_started_over(&self, mission: &Mission) -> bool {
        // A pod that is no pilot, such as a camera, may wait while a failed pilot is loaded again.
        let has_waiting_pod = mission.loads.iter().any(Load::is_waiting);
        if has_waiting_pod && !mission.loads.iter().any(Load::was_ended_by_console) {
            return false;
        }
        let mut has_loaded_pilot = false;
        for (pod, _) in mission.local_pilots() {
            let load = mission.load(pod);
            has_loaded_pilot |= load.is_some();
            let record = self.pods.get(&pod);
            let is_known_idle = record.is_some_and(|it| it.open_idle_span().is_some());
            if !is_known_idle || load.is_some_and(|it| it.end.is_none()) {
                return false;
            }
        }
        has_loaded_pilot
    }

    /// Whether the console loads a pod again, while it takes others to be still in the mission.
    fn is_reload(&self, mission: &Mission, own: &Load) -> bool {
        // A fault may have held the Run and the Stop of an earlier mission, and let them go in this one.
        let mut launched = mission.loads.iter().filter(|it| it.launch.is_some());
        let may_be_stray = own.is_disturbed && launched.all(|it| it.pod == own.pod);
        if own.launch.is_some() && own.was_ended_by_console() && !may_be_stray {
            return false;
        }
        if mission.is_open() {
            return true;
        }
        // The console has seen this pod fail, and may not have heard that another has failed too.
        let has_failed = |load: &Load| {
            let record = self.pods.get(&load.pod)?;
            let (end, uptime) = load.end?;
            let is_same_run = record.restore_position < mission.start.position;
            let has_told = record.open_idle_span().is_some_and(|it| it.start >= uptime);
            (end == LoadEnd::Interrupted && is_same_run).then_some((record, has_told))
        };
        let is_unnoticed = |load: &Load| {
            has_failed(load).is_some_and(|(record, has_told)| {
                let is_retracted = matches!(load.readiness, Readiness::Lost(_));
                record.mission == Some(mission.number)
                    && load.launch.is_none()
                    && !(has_told && is_retracted)
            })
        };
        let mut others = mission.loads.iter().filter(|load| load.pod != own.pod);
        has_failed(own).is_some_and(|(_, has_told)| has_told) && others.any(is_unnoticed)
    }

    /// Whether an egg that differs from the mission's was meant for it. If the console may have
    /// given the mission up, the egg begins another.
    fn contradicts(&self, mission: &Mission, pod: u32, at: Moment, egg: &v1::EggEvent) -> bool {
        let is_prompt = |pod: u32| {
            let record = self.pods.get(&pod);
            record.is_some_and(|it| it.interference.earliest_sending(at.uptime) == at.uptime)
        };
        let waits = |load: &Load| load.is_waiting() && !load.is_disturbed && is_prompt(load.pod);
        let is_being_loaded = mission.loads.iter().any(waits)
            && !mission.loads.iter().any(Load::was_ended_by_console);
        if !is_being_loaded || !is_prompt(pod) || mission.load(pod).is_some() {
            return false;
        }
        let is_listed = |address: &str| egg.pilots.iter().any(|it| it.address == address);
        let lists_all_pilots =
            !mission.pilots.is_empty() && mission.pilots.iter().all(|it| is_listed(&it.address));
        self.record(pod).expected_by == Some(mission.number)
            || (lists_all_pilots && !mission.has_ready_pod())
    }
}

/// Says how an egg differs from a mission's first, if it does.
pub(super) fn difference(mission: &Mission, egg: &v1::EggEvent) -> Option<EggDifference> {
    let summary = egg.summary.as_ref()?;
    let pilots = egg.pilots.iter().map(|it| &*it.address);
    EggDifference::between(first_egg(mission), (summary, pilots.collect()))
}

pub(super) fn have_same_egg(one: &Mission, other: &Mission) -> bool {
    EggDifference::between(first_egg(one), first_egg(other)).is_none()
}

/// Returns the summary of a mission's first egg, and the addresses of its pilots.
fn first_egg(mission: &Mission) -> (&v1::EggSummary, Vec<&str>) {
    let pilots = mission.pilots.iter().take(mission.egg.pilot_count as usize);
    (&mission.egg, pilots.map(|it| &*it.address).collect())
}

pub(super) enum EggDifference {
    /// Each list is sorted.
    Pilots(Vec<String>, Vec<String>),
    Field(&'static str, String, String),
}

impl EggDifference {
    /// Compares two eggs, each given by its summary and its pilots' addresses.
    pub fn between(
        (first, mut first_pilots): (&v1::EggSummary, Vec<&str>),
        (second, mut second_pilots): (&v1::EggSummary, Vec<&str>),
    ) -> Option<Self> {
        first_pilots.sort_unstable();
        second_pilots.sort_unstable();
        if first_pilots != second_pilots {
            let owned = |list: Vec<&str>| list.into_iter().map(str::to_owned).collect();
            return Some(Self::Pilots(owned(first_pilots), owned(second_pilots)));
        }
        let fields = [
            ("adventures", &first.adventure, &second.adventure),
            ("maps", &first.map, &second.map),
            ("scenarios", &first.scenario, &second.scenario),
        ];
        let (name, first, second) = fields.into_iter().find(|(_, a, b)| a != b)?;
        Some(Self::Field(name, first.clone(), second.clone()))
    }
}
