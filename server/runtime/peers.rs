//! The table in which a pod looks up other pods: which pod has an address, and which are in a
//! mission.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::{Arc, Weak};

use super::instance::State;
use super::lab::LabTable;
use super::net::bind::is_local;
use super::{Instance, Shared, Update};
use crate::api::{duration_to_proto, v1};
use crate::model::{Pod, pilot_address};

#[derive(Default)]
pub(super) struct PeerTable {
    /// Pods on different ports may share an address.
    pods: HashMap<Ipv4Addr, Vec<Weak<Instance>>>,
    in_mission: HashMap<Ipv4Addr, usize>,
    /// For each address, the pods that wait for it, by number.
    waiting: HashMap<Ipv4Addr, HashMap<u32, Weak<Instance>>>,
    pub lab: LabTable,
}

impl PeerTable {
    fn is_present(&self, address: Ipv4Addr) -> bool {
        let count = self.in_mission.get(&address);
        count.is_some_and(|count| *count > 0)
    }

    /// Records that a pod has joined or left a mission. Returns the pods that wait for its address.
    pub fn count_presence(&mut self, address: Ipv4Addr, has_joined: bool) -> Vec<Arc<Instance>> {
        let count = self.in_mission.entry(address).or_default();
        *count = if has_joined { *count + 1 } else { *count - 1 };
        if *count == 0 {
            self.in_mission.remove(&address);
        }
        let waiters = self.waiting.get(&address).into_iter().flatten();
        waiters.filter_map(|(_, waiter)| waiter.upgrade()).collect()
    }
}

pub(super) fn register(instance: &Arc<Instance>) {
    let mut table = instance.shared.peers.lock();
    let pods = table.pods.entry(instance.spec.address).or_default();
    pods.reserve_exact(1);
    pods.push(Arc::downgrade(instance));
}

pub(super) fn unregister(instance: &Arc<Instance>) {
    let mut table = instance.shared.peers.lock();
    let address = instance.spec.address;
    let pods = table.pods.entry(address).or_default();
    pods.retain(|pod| pod.as_ptr() != Arc::as_ptr(instance));
    if pods.is_empty() {
        table.pods.remove(&address);
    }
}

fn is_own(instance: &Instance, address: Ipv4Addr) -> bool {
    let own = instance.spec.address;
    address == own || (own.is_unspecified() && is_local(address))
}

/// Fills in, for each pilot of an egg, which pod has the pilot's address, and how long ago that pod
/// last answered a StateQuery.
pub(super) fn identify_pilots(update: &Update, pilots: &mut [v1::EggPilot]) {
    let instance = update.instance;
    let poll_interval = update.pod.context.health.steady_query_interval();
    let texts = Vec::from_iter(pilots.iter().map(|pilot| pilot.address.clone()));
    for pilot in pilots {
        let Some((address, port)) = pilot_address(&pilot.address) else {
            continue;
        };
        let mut owners = owners_of(instance, address);
        let has_port = |pod: &Arc<Instance>| Some(pod.spec.ports.munga) == port;
        let is_listed_once = || texts.iter().filter(|it| **it == pilot.address).count() == 1;
        if owners.len() > 1 && owners.iter().any(has_port) {
            owners.retain(has_port);
        } else if owners.len() > 1 && is_own(instance, address) && is_listed_once() {
            owners = vec![instance.clone()];
        }
        match &owners[..] {
            [] => {
                let table = instance.shared.peers.lock();
                pilot.other_server = table.lab.owner(address).unwrap_or_default().to_owned();
            }
            [pod] => {
                pilot.pod = pod.number();
                let answered = *pod.last_answer.lock();
                let age = answered.map(|then| update.real_time.saturating_duration_since(then));
                pilot.answer_age = age.map(duration_to_proto);
                let polls = age.zip(poll_interval);
                pilot.missed_polls = polls.map(|(age, each)| age.div_duration_f64(each) as u32);
            }
            _ => pilot.ambiguous = true,
        }
    }
}

/// Returns the pods that have the address, as `instance` sees it. Their ports differ.
fn owners_of(instance: &Arc<Instance>, address: Ipv4Addr) -> Vec<Arc<Instance>> {
    if instance.spec.address != address && is_own(instance, address) {
        return vec![instance.clone()];
    }
    let table = instance.shared.peers.lock();
    let pods = table.pods.get(&address).into_iter().flatten();
    pods.filter_map(Weak::upgrade).collect()
}

/// One pod's copy of what it has entered in the `PeerTable`, so that it can undo those entries.
#[derive(Default)]
pub(super) struct Presence {
    in_mission: bool,
    awaited: Vec<Ipv4Addr>,
}

/// Tells `waiter` that the pod at `address` has joined or left a mission. Which of the two is read
/// from the table, since calls can be out of order.
pub(super) fn notify(waiter: &Arc<Instance>, address: Ipv4Addr) {
    waiter.update(|it| {
        let is_present = waiter.shared.peers.lock().is_present(address);
        it.pod
            .with_game(|game, cx| game.peer_changed(cx, address, is_present));
    });
}

/// If the pod has joined or left a mission, returns the pods that wait for it.
pub(super) fn report_presence(
    instance: &Instance,
    pod: &Pod,
    state: &mut State,
) -> Vec<Arc<Instance>> {
    let in_mission = pod.game.is_in_mission();
    if std::mem::replace(&mut state.presence.in_mission, in_mission) == in_mission {
        return Vec::new();
    }
    let mut table = instance.shared.peers.lock();
    table.count_presence(instance.spec.address, in_mission)
}

/// Lets each waiting pod learn of a change in the lab.
pub(super) fn refresh_waiting(shared: &Shared) {
    let mut waiters: HashMap<u32, Weak<Instance>> = HashMap::new();
    for (number, waiter) in shared.peers.lock().waiting.values().flatten() {
        waiters.insert(*number, waiter.clone());
    }
    for waiter in waiters.values().filter_map(Weak::upgrade) {
        waiter.update(|_| ());
    }
}

/// Adds the pod to the table of waiting pods when it begins to wait for peers, and removes it when
/// it stops waiting.
pub(super) fn sync_waiting(update: &mut Update) {
    let instance = update.instance;
    let pod = &mut *update.pod;
    let awaited = &mut update.state.presence.awaited;
    if pod.game.must_scan_peers(&pod.context) {
        stop_waiting(instance, awaited);
        let mut table = instance.shared.peers.lock();
        let is_present = |address| {
            if is_own(instance, address) {
                return true;
            }
            awaited.push(address);
            let waiters = table.waiting.entry(address).or_default();
            waiters.insert(instance.number(), Arc::downgrade(instance));
            table.is_present(address)
        };
        pod.with_game(|game, cx| game.scan_peers(cx, is_present));
    }
    if !pod.game.waits_for_peers(&pod.context) {
        stop_waiting(instance, awaited);
    }
    let is_waiting = pod.game.waits_for_peers(&pod.context) && pod.game.has_missing_peers();
    pod.set_lab_warnings(if is_waiting {
        instance.shared.lab_warnings()
    } else {
        Vec::new()
    });
}

fn stop_waiting(instance: &Instance, awaited: &mut Vec<Ipv4Addr>) {
    if awaited.is_empty() {
        return;
    }
    let mut table = instance.shared.peers.lock();
    for address in std::mem::take(awaited) {
        let waiters = table.waiting.entry(address).or_default();
        waiters.remove(&instance.number());
        if waiters.is_empty() {
            table.waiting.remove(&address);
        }
    }
}
