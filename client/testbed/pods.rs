//! The testbed's pods, and the queries about them that every job needs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::Ipv4Addr;
use std::sync::{Arc, OnceLock};

use tokio_util::sync::CancellationToken;

use super::error::{Error, Result};
use super::lease::{self, Lease};
use super::server::OwnServer;
use super::signals::Interrupt;
use crate::api::client::{Client, PodNumber};
use crate::api::v1::{self, PodSelector, expectation::Assertion};
use crate::client::control::{Problem, Replies, Targets, Verify};
use crate::client::lab::names::pods_name;

/// The *n*th of the pods that a job was given, from 1. It is not the pod's number on its server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodIndex(pub u32);

impl fmt::Display for PodIndex {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

#[derive(Clone)]
pub struct TestbedPod {
    pub server_index: usize,
    pub number: PodNumber,
    pub address: Ipv4Addr,
    pub launcher_port: u16,
}

/// A message for the user while a job runs.
pub enum Notice {
    Lease(lease::Warning),
    /// A warning of the job's own server, as it starts.
    Server(String),
    /// The job has leased these pods, such as "pods 1-3", of a named server.
    Using {
        pods: String,
        server: String,
    },
    /// What a scenario's lines printed, without secrets.
    Printed(String),
    TraceLacksServer(Problem),
    NoTrace(Error),
}

pub(super) enum Origin {
    Own(Box<OwnServer>),
    Leased,
    /// Another program keeps the pods: a `lease run` around this one, or a test's fixture.
    Inherited,
}

pub struct Testbed<'a> {
    /// There is one client for each part of the lease, and its calls carry the lease.
    pub servers: Vec<Arc<Client>>,
    pub pods: Vec<TestbedPod>,
    pub interrupt: &'a Interrupt,
    pub notify: &'a dyn Fn(Notice),
    pub(super) lease: Lease,
    pub(super) origin: Origin,
    /// These are the pods' statuses at the start, if they are to be put back at the end.
    pub(super) statuses_to_put_back: Vec<v1::Pod>,
    /// The index of a part of the lease that was lost, and so needs no release.
    pub(super) lost_part: OnceLock<usize>,
    /// This token is cancelled when the lease is lost, which stops the command.
    pub(super) lease_ended: CancellationToken,
}

impl PodIndex {
    /// Pairs each item of a list that is in the pods' order with its pod's index.
    pub fn enumerate<T>(items: impl IntoIterator<Item = T>) -> impl Iterator<Item = (Self, T)> {
        (1..).map(Self).zip(items)
    }

    pub fn find(self, pods: &[TestbedPod]) -> Result<&TestbedPod> {
        let pod = self.0.checked_sub(1).and_then(|it| pods.get(it as usize));
        pod.ok_or(Error::NoSuchPod {
            wanted: self,
            count: pods.len(),
        })
    }
}

impl Testbed<'_> {
    pub fn all(&self) -> Targets {
        let indexes = 0..self.servers.len();
        Targets {
            servers: self.servers.clone(),
            pods: indexes.map(|it| (it, PodSelector::default())).collect(),
        }
    }

    pub fn select(&self, indexes: &[PodIndex]) -> Result<Targets> {
        let pods = indexes.iter().map(|index| index.find(&self.pods));
        Ok(Targets {
            servers: self.servers.clone(),
            pods: selectors(pods.collect::<Result<Vec<_>>>()?),
        })
    }

    /// All the pods, with calls that carry no lease, so that they can be read even once it is lost.
    pub(super) fn all_to_read(&self) -> Targets {
        let readers = self.servers.iter().map(|it| Arc::new(it.without_lease()));
        Targets {
            servers: readers.collect(),
            pods: selectors(&self.pods),
        }
    }

    /// The answers of all the servers, each with its server's index.
    pub fn all_answers<R>(&self, replies: Replies<R>) -> Result<Vec<(usize, R)>> {
        if replies.failures.is_empty() {
            return Ok(replies.answers);
        }
        let problems = Problem::of_servers(&self.all(), replies.failures);
        Err(Error::Calls(problems))
    }

    pub async fn cursor(&self) -> Result<String> {
        let targets = self.all();
        let ask = async |server: &Client, _: &PodSelector| Ok(server.get_server().await?);
        let answers = self.all_answers(targets.ask(ask).await)?;
        Ok(targets.cursor_of(&answers, |about| &about.cursor))
    }

    /// Calls Verify on every server. An assertion that does not hold is reported in the responses,
    /// and is no error.
    pub async fn verify(
        &self,
        mut assertions: Vec<Assertion>,
        after: &str,
    ) -> Result<Vec<(usize, v1::VerifyResponse)>> {
        // Verify waits for the pods' input and reports console contact whatever it asserts, so any
        // assertion will do.
        if assertions.is_empty() {
            assertions.push(Assertion::NothingUnexpected(true));
        }
        let verify = Verify {
            assertions,
            after: Some(after.to_owned()),
            within: None,
        };
        self.all_answers(verify.call(&self.all()).await)
    }

    /// Each pod's name as `--pod` takes it, in their order.
    pub fn pod_names(&self) -> Vec<String> {
        let spans_servers = self.servers.len() > 1;
        let name = |pod: &TestbedPod| {
            pods_name(
                &self.servers[pod.server_index],
                spans_servers,
                &[pod.number],
            )
        };
        self.pods.iter().map(name).collect()
    }

    /// Returns the index of a server's pod, if the job was given it.
    pub fn index_of(&self, server_index: usize, number: PodNumber) -> Option<PodIndex> {
        let is_it = |pod: &TestbedPod| pod.server_index == server_index && pod.number == number;
        let position = self.pods.iter().position(is_it)?;
        Some(PodIndex(position as u32 + 1))
    }

    /// The status of each pod, in their order.
    pub async fn statuses(&self) -> Result<Vec<v1::Pod>> {
        let list = async |server: &Client, pods: &PodSelector| Ok(server.list_pods(pods).await?);
        let answers = self.all_answers(self.all().ask(list).await)?;
        Ok(answers.into_iter().flat_map(|(_, it)| it.pods).collect())
    }
}

fn selectors<'a>(pods: impl IntoIterator<Item = &'a TestbedPod>) -> Vec<(usize, PodSelector)> {
    let mut by_server: BTreeMap<usize, BTreeSet<PodNumber>> = BTreeMap::new();
    for pod in pods {
        let numbers = by_server.entry(pod.server_index).or_default();
        numbers.insert(pod.number);
    }
    let selectors = by_server.into_iter();
    let selectors = selectors.map(|(index, it)| (index, PodSelector::from_iter(it)));
    selectors.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_counts_the_given_pods_across_their_servers() {
        let pods = [(0, 7), (1, 3), (1, 4)].map(|(server_index, number)| TestbedPod {
            server_index,
            number: PodNumber(number),
            address: Ipv4Addr::LOCALHOST,
            launcher_port: 0,
        });
        let chosen = [3, 1].map(|index| PodIndex(index).find(&pods).unwrap());
        let expected = [(0, PodSelector::of(vec![7])), (1, PodSelector::of(vec![4]))];
        assert_eq!(selectors(chosen), expected);
        for index in [0, 4] {
            assert!(PodIndex(index).find(&pods).is_err());
        }
    }
}
