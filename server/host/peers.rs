//! Which pods of the server are in a mission, for those that wait for their peers.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::bind::is_local;
use super::{Host, Turn};

#[derive(Default)]
pub(super) struct PeerBoard(Mutex<Board>);

#[derive(Default)]
struct Board {
    /// Pods on different ports may share an address.
    in_mission: HashMap<Ipv4Addr, usize>,
    waiting: HashMap<u32, (Weak<Host>, Vec<Ipv4Addr>)>,
}

/// What the board has been told of one pod.
#[derive(Default)]
pub(super) struct Presence {
    in_mission: bool,
    waiting: bool,
}

impl Turn<'_> {
    pub(super) fn post_presence(&mut self) {
        let in_mission = self.inner.pod.is_in_mission();
        if std::mem::replace(&mut self.inner.presence.in_mission, in_mission) == in_mission {
            return;
        }
        let address = self.host.blueprint.address;
        let mut board = self.host.shared.peers.0.lock();
        let count = board.in_mission.entry(address).or_default();
        *count = if in_mission { *count + 1 } else { *count - 1 };
        let waiters = board.waiting.values();
        let waiters = waiters.filter(|(_, pilots)| pilots.contains(&address));
        let others = waiters.filter_map(|(host, _)| host.upgrade());
        self.to_wake
            .extend(others.filter(|host| !Arc::ptr_eq(host, self.host)));
    }

    pub(super) fn meet_peers(&mut self) {
        let pilots = self.inner.pod.awaited_pilots();
        let was_waiting = std::mem::replace(&mut self.inner.presence.waiting, pilots.is_some());
        if pilots.is_none() && !was_waiting {
            return;
        }
        let mut board = self.host.shared.peers.0.lock();
        let Some(pilots) = pilots else {
            board.waiting.remove(&self.host.number());
            return;
        };
        let addresses = pilots.iter().filter_map(|pilot| pilot.parse().ok());
        let entry = (Arc::downgrade(self.host), addresses.collect());
        board.waiting.insert(self.host.number(), entry);
        let own = self.host.blueprint.address;
        self.inner.pod.see_peers(&mut self.step, |pilot| {
            pilot.parse().is_ok_and(|address| {
                address == own
                    || (own.is_unspecified() && is_local(address))
                    || board
                        .in_mission
                        .get(&address)
                        .is_some_and(|count| *count > 0)
            })
        });
    }
}
