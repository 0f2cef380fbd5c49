//! Tracks the lab's other servers: whether this server can reach them, and which addresses their
//! pods have. It is part of the table of peers.

use std::collections::{BTreeMap, HashMap};
use std::net::Ipv4Addr;

use super::{Shared, peers};
use crate::api::v1;

#[derive(Clone, Copy, PartialEq)]
pub struct LabPod {
    pub address: Ipv4Addr,
    pub in_mission: bool,
}

#[derive(Default)]
pub(super) struct LabTable {
    /// For each server's name, why it is not being followed, or `None` while it is.
    problems: BTreeMap<String, Option<String>>,
    /// Why the lab file cannot be used.
    file_problem: Option<String>,
    /// For each address, the names of the servers that have a pod there.
    owners: HashMap<Ipv4Addr, Vec<String>>,
}

impl LabTable {
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::from_iter(self.file_problem.clone());
        for (name, problem) in &self.problems {
            if let Some(problem) = problem {
                warnings.push(format!("no pod of {name} counts as present: {problem}"));
            }
        }
        warnings
    }

    /// Names the server that has the address, or else an unreachable server that may have it.
    pub fn owner(&self, address: Ipv4Addr) -> Option<&str> {
        if let Some(name) = self.owners.get(&address).and_then(|names| names.first()) {
            return Some(name.as_str());
        }
        for (name, problem) in &self.problems {
            if problem.is_some() {
                return Some(name.as_str());
            }
        }
        self.file_problem.as_ref().map(|_| "another server")
    }

    fn replace_owner(&mut self, server: &str, before: Option<Ipv4Addr>, after: Option<Ipv4Addr>) {
        if let Some(address) = before
            && let Some(names) = self.owners.get_mut(&address)
        {
            names.extract_if(.., |name| name == server).next();
            if names.is_empty() {
                self.owners.remove(&address);
            }
        }
        if let Some(address) = after {
            self.owners
                .entry(address)
                .or_default()
                .push(server.to_owned());
        }
    }
}

impl Shared {
    pub fn lab_warnings(&self) -> Vec<String> {
        self.peers.lock().lab.warnings()
    }

    pub fn lab_servers(&self) -> Vec<v1::LabServer> {
        let table = self.peers.lock();
        let problems = &table.lab.problems;
        let servers = problems.iter().map(|(name, problem)| v1::LabServer {
            name: name.clone(),
            problem: problem.clone().unwrap_or_default(),
        });
        servers.collect()
    }

    pub fn set_lab_file_problem(&self, problem: String) {
        self.peers.lock().lab.file_problem = Some(problem);
    }

    /// Records why a server cannot be followed, or `None` if it can. Returns whether that changed.
    pub fn set_lab_problem(&self, server: &str, problem: Option<String>) -> bool {
        let mut table = self.peers.lock();
        let problems = &mut table.lab.problems;
        let before = problems.insert(server.to_owned(), problem.clone());
        drop(table);
        let has_changed = before != Some(problem);
        if has_changed {
            peers::refresh_waiting(self);
        }
        has_changed
    }

    pub fn forget_lab_server(&self, server: &str) {
        self.peers.lock().lab.problems.remove(server);
        peers::refresh_waiting(self);
    }

    /// Applies changes to another server's pods. Each change is a pod's old state and its new one.
    pub fn change_lab_pods(&self, server: &str, changes: &[(Option<LabPod>, Option<LabPod>)]) {
        for (before, after) in changes {
            let mut waiters = Vec::new();
            let mut table = self.peers.lock();
            let [from, to] = [before, after].map(|pod| pod.map(|it| it.address));
            table.lab.replace_owner(server, from, to);
            for (pod, has_joined) in [(before, false), (after, true)] {
                if let Some(LabPod { address, .. }) = pod.filter(|it| it.in_mission) {
                    let waiting = table.count_presence(address, has_joined).into_iter();
                    waiters.extend(waiting.map(|waiter| (waiter, address)));
                }
            }
            drop(table);
            for (waiter, address) in &waiters {
                peers::notify(waiter, *address);
            }
        }
    }
}
