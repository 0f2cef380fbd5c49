//! Puts the servers' records on one time line, and finds the egg that another server's pilot got in
//! the same mission. Times are seconds since the first server's start.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use super::ServerEvidence;
use crate::api::v1;
use crate::model::judge::grouping::EggDifference;
use crate::model::pilot_address;

/// Two machines' clocks are taken to run apart by at most this many seconds in one.
const DRIFT: f64 = 200e-6;
/// An order that is wrong by less than this, and by less than the clocks' measured error, holds.
const MAX_TOLERANCE: f64 = 1e-3;

pub(super) struct Lab<'a> {
    pub servers: &'a [ServerEvidence],
    pub missing_servers: &'a [String],
    /// The parts are in the order of their starts.
    pub parts: Vec<Part<'a>>,
    epoch: SystemTime,
    owners: HashMap<&'a str, Vec<Owner<'a>>>,
    /// Each pod's loads, oldest first, by its server's index and its number.
    loads: HashMap<(usize, u32), Vec<TimedLoad<'a>>>,
}

/// One server's record of a mission.
pub(super) struct Part<'a> {
    pub server_index: usize,
    pub mission: &'a v1::Mission,
    pub loads: Vec<TimedLoad<'a>>,
    pub start: f64,
    /// This is infinite while a pod is in the mission.
    pub end: f64,
}

#[derive(Clone, Copy)]
pub(super) struct TimedLoad<'a> {
    pub part_index: usize,
    pub pod: &'a v1::MissionPod,
    pub evidence: &'a v1::MissionPodEvidence,
    /// The start of the load's server.
    origin: f64,
}

/// The pod that has a pilot's address.
#[derive(Clone, Copy)]
pub(super) struct Owner<'a> {
    pub server_index: usize,
    pub evidence: &'a v1::PodEvidence,
}

/// By how much two servers' times may be wrong against each other.
#[derive(Clone, Copy)]
pub(super) struct ClockError {
    /// An order that is wrong by no more than this still holds.
    pub tolerance: f64,
    pub most: f64,
}

pub(super) fn seconds(duration: prost_types::Duration) -> f64 {
    duration.seconds as f64 + f64::from(duration.nanos) / 1e9
}

fn timestamp_seconds(time: prost_types::Timestamp) -> f64 {
    time.seconds as f64 + f64::from(time.nanos) / 1e9
}

impl TimedLoad<'_> {
    /// The time of an uptime of this load's server. What has not happened is infinitely late.
    pub fn time(&self, uptime: Option<prost_types::Duration>) -> f64 {
        uptime.map_or(f64::INFINITY, |it| self.origin + seconds(it))
    }

    pub fn egg(&self) -> f64 {
        self.time(self.evidence.egg_uptime)
    }

    pub fn end(&self) -> f64 {
        self.time(self.evidence.end_uptime)
    }

    /// Whether no fault delayed the pod's egg, or kept the console from the pod.
    pub fn is_undisturbed(&self) -> bool {
        let evidence = self.evidence;
        !evidence.disturbed && evidence.egg_sent_uptime == evidence.egg_uptime
    }
}

impl Part<'_> {
    pub fn launch(&self) -> Option<f64> {
        let launch = timestamp_seconds(self.mission.launch_time?);
        Some(self.start + launch - timestamp_seconds(self.mission.start_time?))
    }

    /// The earliest time at which the console can have sent the part's first egg.
    pub fn first_sending(&self) -> f64 {
        let times = self
            .loads
            .iter()
            .map(|it| it.time(it.evidence.egg_sent_uptime));
        times.fold(self.start, f64::min)
    }

    /// An egg from before the console ended these pods' last flight is of that mission.
    fn previous_flight_end(&self) -> f64 {
        let ends = self.loads.iter().map(|load| {
            let uptime = load.evidence.previous_flight_end_uptime;
            uptime.map_or(f64::NEG_INFINITY, |it| load.time(Some(it)))
        });
        ends.fold(f64::INFINITY, f64::min)
    }

    pub fn difference(&self, other: &Self) -> Option<EggDifference> {
        fn egg(mission: &v1::Mission) -> Option<(&v1::EggSummary, Vec<&str>)> {
            let summary = mission.egg.as_ref()?;
            let pilots = mission.pilots.iter().take(summary.pilot_count as usize);
            Some((summary, pilots.map(|it| &*it.address).collect()))
        }
        EggDifference::between(egg(self.mission)?, egg(other.mission)?)
    }

    /// The pilots that the part's server could not judge, and that another server may have.
    pub fn other_pilots(&self) -> impl Iterator<Item = &v1::MissionPilot> {
        self.mission.pilots.iter().filter(|it| {
            it.pod == 0 && !it.assumed && !it.ambiguous && pilot_address(&it.address).is_some()
        })
    }
}

impl<'a> Lab<'a> {
    pub fn new(servers: &'a [ServerEvidence], missing_servers: &'a [String]) -> Self {
        let starts = servers.iter().map(|it| it.start_time);
        let mut lab = Self {
            servers,
            missing_servers,
            epoch: starts.min().unwrap_or(SystemTime::UNIX_EPOCH),
            parts: Vec::new(),
            owners: HashMap::new(),
            loads: HashMap::new(),
        };
        for (server_index, server) in servers.iter().enumerate() {
            for evidence in &server.evidence.pods {
                let owners = lab.owners.entry(&evidence.address).or_default();
                owners.push(Owner {
                    server_index,
                    evidence,
                });
            }
            for mission in &server.evidence.missions {
                let part = lab.new_part(server_index, mission);
                lab.parts.extend(part);
            }
        }
        lab.parts.sort_by(|a, b| a.start.total_cmp(&b.start));
        for (part_index, part) in lab.parts.iter_mut().enumerate() {
            for load in &mut part.loads {
                load.part_index = part_index;
                let key = (part.server_index, load.pod.pod);
                lab.loads.entry(key).or_default().push(*load);
            }
        }
        for loads in lab.loads.values_mut() {
            loads.sort_by(|a, b| a.egg().total_cmp(&b.egg()));
        }
        lab
    }

    fn new_part(&self, server_index: usize, mission: &'a v1::Mission) -> Option<Part<'a>> {
        let origin = self.origin(server_index);
        let loads = Vec::from_iter(mission.pods.iter().filter_map(|pod| {
            Some(TimedLoad {
                part_index: 0,
                pod,
                evidence: pod.evidence.as_ref()?,
                origin,
            })
        }));
        let start = loads.iter().map(TimedLoad::egg).reduce(f64::min)?;
        Some(Part {
            server_index,
            mission,
            start,
            end: loads.iter().map(TimedLoad::end).fold(start, f64::max),
            loads,
        })
    }

    /// The time at which a server started.
    pub fn origin(&self, server_index: usize) -> f64 {
        let since = self.servers[server_index]
            .start_time
            .duration_since(self.epoch);
        since.unwrap_or_default().as_secs_f64()
    }

    pub fn time_of(&self, time: f64) -> prost_types::Timestamp {
        let since = Duration::try_from_secs_f64(time).unwrap_or_default();
        self.epoch.checked_add(since).unwrap_or(self.epoch).into()
    }

    pub fn clock_error(&self, part: &Part, other_server_index: usize) -> ClockError {
        let own = &self.servers[part.server_index];
        let measured = own.clock_error.as_secs_f64()
            + self.servers[other_server_index].clock_error.as_secs_f64();
        let age = self.origin(part.server_index) + own.uptime.as_secs_f64() - part.start;
        ClockError {
            tolerance: measured.min(MAX_TOLERANCE),
            most: measured + age.max(0.0) * DRIFT,
        }
    }

    /// Finds the pod of another server that has the pilot's address and, if several share that,
    /// its port. If the address has moved, that is the last pod to have got it by the part's start.
    pub fn owner(&self, part: &Part, pilot: &v1::MissionPilot) -> Option<Owner<'a>> {
        let (address, port) = pilot_address(&pilot.address)?;
        let owners = self.owners.get(address.to_string().as_str())?.iter();
        let owners = owners.filter(|it| it.server_index != part.server_index);
        let rank = |owner: &&Owner| {
            let added = self.added(owner);
            let is_named = self.servers[owner.server_index].name == pilot.server;
            let has_port = port.map(u32::from) == Some(owner.evidence.munga_port);
            (
                added <= part.start,
                has_port,
                is_named,
                added.max(0.0).to_bits(),
            )
        };
        owners.max_by_key(rank).copied()
    }

    pub fn added(&self, owner: &Owner) -> f64 {
        self.origin(owner.server_index) + owner.evidence.added_uptime.map_or(0.0, seconds)
    }

    /// The name of the pilot's server, and its pod's number there.
    pub fn owner_name(&self, part: &Part, pilot: &v1::MissionPilot) -> Option<(&'a str, u32)> {
        let servers = self.servers;
        if pilot.pod != 0 {
            return Some((&servers[part.server_index].name, pilot.pod));
        }
        let owner = self.owner(part, pilot).filter(|_| !pilot.assumed)?;
        Some((&servers[owner.server_index].name, owner.evidence.pod))
    }

    /// Returns the owner's loads that were under way during the part, give or take `slack`.
    pub fn concurrent_loads(&self, part: &Part, owner: Owner, slack: f64) -> Vec<TimedLoad<'a>> {
        let Some(loads) = self.loads.get(&(owner.server_index, owner.evidence.pod)) else {
            return Vec::new();
        };
        let begun = &loads[..loads.partition_point(|it| it.egg() <= part.end + slack)];
        let earliest_end = part.first_sending() - slack;
        let earliest_egg = part.previous_flight_end() - slack;
        let is_concurrent = |it: &&TimedLoad| it.end() >= earliest_end && it.egg() >= earliest_egg;
        begun
            .iter()
            .rev()
            .take_while(is_concurrent)
            .copied()
            .collect()
    }

    /// Returns the owner's load of the part's egg, if that was over before the part began. One
    /// pod's Abort or crash can come before another pod's egg.
    fn overtaken_load(&self, part: &Part, owner: Owner, slack: f64) -> Option<TimedLoad<'a>> {
        let loads = self.loads.get(&(owner.server_index, owner.evidence.pod))?;
        let load = *loads[..loads.partition_point(|it| it.egg() <= part.start)].last()?;
        let is_idle_again = owner.evidence.idle.iter().any(|span| {
            let start = load.time(span.start_uptime);
            start > load.egg() && start <= part.start
        });
        let lead = part.start - load.egg();
        let is_of_earlier_part = part.loads.iter().any(|own| {
            let own_loads = &self.loads[&(part.server_index, own.pod.pod)];
            let earlier = &own_loads[..own_loads.partition_point(|it| it.egg() < own.egg())];
            let previous = earlier.last();
            previous.is_some_and(|it| load.egg() - it.egg() < lead - slack)
        });
        let has_same_egg = part.difference(&self.parts[load.part_index]).is_none();
        let is_overtaken = has_same_egg && !load.pod.flew && !is_idle_again && !is_of_earlier_part;
        is_overtaken.then_some(load)
    }

    /// Returns the owner's loads of the same mission, the nearest first. If none has the part's
    /// egg, these are the ones that waited for a launch together with one of the part's pods.
    pub fn counterparts(&self, part: &Part, owner: Owner, slack: f64) -> Vec<TimedLoad<'a>> {
        let loads = self.concurrent_loads(part, owner, slack).into_iter();
        let (mut same, mut different): (Vec<_>, Vec<_>) =
            loads.partition(|it| part.difference(&self.parts[it.part_index]).is_none());
        if same.is_empty() {
            different.retain(|load| shared_wait(part, load) > -slack);
            same = different;
        }
        if same.is_empty() {
            same.extend(self.overtaken_load(part, owner, slack));
        }
        let distance = |load: &TimedLoad| (load.egg() - part.start).abs();
        same.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
        same
    }

    /// For each part, returns the index of the earliest part of the same mission.
    pub fn first_parts(&self) -> Vec<usize> {
        let mut parents = Vec::from_iter(0..self.parts.len());
        let root = |parents: &[usize], mut index: usize| {
            while parents[index] != index {
                index = parents[index];
            }
            index
        };
        for (index, part) in self.parts.iter().enumerate() {
            for owner in part.other_pilots().filter_map(|it| self.owner(part, it)) {
                let slack = self.clock_error(part, owner.server_index).tolerance;
                if let Some(load) = self.counterparts(part, owner, slack).first() {
                    let own = root(&parents, index);
                    let other = root(&parents, load.part_index);
                    parents[own.max(other)] = own.min(other);
                }
            }
        }
        (0..parents.len())
            .map(|index| root(&parents, index))
            .collect()
    }
}

/// Returns the longest time for which the load waited for a launch together with a pod of the part,
/// with no fault on either. It is negative if they did not.
pub(super) fn shared_wait(part: &Part, load: &TimedLoad) -> f64 {
    let own_loads = part.loads.iter();
    let own_loads = own_loads.filter(|own| own.is_undisturbed() && load.is_undisturbed());
    let overlaps = own_loads.map(|own| {
        let own_end = own.time(own.evidence.wait_end_uptime);
        own_end.min(load.time(load.evidence.wait_end_uptime)) - own.egg().max(load.egg())
    });
    overlaps.fold(f64::NEG_INFINITY, f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn server(munga_ports: &[u32]) -> ServerEvidence {
        let pods = (1..).zip(munga_ports).map(|(pod, port)| v1::PodEvidence {
            pod,
            address: "10.0.0.2".to_owned(),
            munga_port: *port,
            ..Default::default()
        });
        ServerEvidence {
            name: String::new(),
            evidence: v1::GetLabEvidenceResponse {
                pods: pods.collect(),
                ..Default::default()
            },
            start_time: SystemTime::UNIX_EPOCH,
            clock_error: Duration::ZERO,
            uptime: Duration::ZERO,
        }
    }

    #[test]
    fn a_port_tells_apart_the_pods_of_one_address() {
        let servers = [server(&[]), server(&[1501, 1601])];
        let lab = Lab::new(&servers, &[]);
        let part = Part {
            server_index: 0,
            mission: &Default::default(),
            loads: Vec::new(),
            start: 1.0,
            end: 2.0,
        };
        for (address, pod) in [("10.0.0.2:1501", 1), ("10.0.0.2:1601", 2)] {
            let pilot = v1::MissionPilot {
                address: address.to_owned(),
                ..Default::default()
            };
            assert_eq!(lab.owner(&part, &pilot).unwrap().evidence.pod, pod);
        }
    }
}
