//! Fetches what the rules need of one server's events.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::SystemTime;

use super::{Clock, Error};
use crate::api::client::{Client, LabPodId, PodIds, PodNumber};
use crate::api::v1::{self, EventKind, event::Detail, fleet_event::Change};

pub(super) struct ServerHistory {
    client: Client,
    pub clock: Clock,
    /// The address of each pod, by number.
    pub addresses: BTreeMap<PodNumber, String>,
    /// The fetched events, oldest first.
    pub events: Vec<v1::Event>,
    /// The pods whose events have been fetched. The value is false if the server had dropped some.
    pub fetched: BTreeMap<PodNumber, bool>,
}

/// How far back the events of a pod are wanted.
#[derive(Clone, Copy)]
pub(super) enum Since<'a> {
    Cursor(&'a str),
    /// Back to the pod's last restore before this time or, with no time, to its latest restore.
    Restore(Option<SystemTime>),
}

impl ServerHistory {
    pub async fn open(client: &Client) -> Result<Self, Error> {
        // A pilot may be a pod that the caller's lease does not cover.
        let client = client.without_lease();
        let clock = Clock::measure(&client).await?;
        let mut addresses = BTreeMap::new();
        for pod in client.list_pods(&Default::default()).await?.pods {
            addresses.insert(
                PodNumber(pod.number),
                client.pod_ip(&pod).await?.to_string(),
            );
        }

        Ok(Self {
            client,
            clock,
            addresses,
            events: Vec::new(),
            fetched: BTreeMap::new(),
        })
    }

    /// Returns the events, newest first, and the pods for which no event was found that starts
    /// the wanted history.
    pub async fn list(
        &self,
        pods: &BTreeSet<PodNumber>,
        since: Since<'_>,
    ) -> Result<(Vec<v1::Event>, BTreeSet<PodNumber>), Error> {
        use EventKind::{Egg, Fleet, Frame, Game, Report, State};
        let mut request = v1::ListEventsRequest {
            pods: Some(v1::PodSelector::from_iter(pods.iter().copied())),
            kinds: [Egg, Fleet, Frame, Game, Report, State]
                .map(i32::from)
                .into(),
            newest_first: true,
            ..Default::default()
        };
        if let Since::Cursor(cursor) = since {
            request.after_cursor = cursor.to_owned();
        }
        let mut events = Vec::new();
        let mut unfinished = pods.clone();
        while !unfinished.is_empty() {
            let page = self
                .client
                .call(self.client.journal().list_events(request.clone()))
                .await?;
            for event in page.events {
                let pod = PodNumber(event.pod);
                if unfinished.contains(&pod) {
                    if self.starts_history(&event, since) {
                        unfinished.remove(&pod);
                    }
                    events.push(event);
                }
            }
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                break;
            }
        }
        Ok((events, unfinished))
    }

    fn starts_history(&self, event: &v1::Event, since: Since) -> bool {
        let Some(Detail::Fleet(fleet)) = &event.detail else {
            return false;
        };
        match (fleet.change(), since) {
            (Change::Added, _) => true,
            (Change::Restored, Since::Restore(time)) => {
                time.is_none_or(|time| self.clock.time_of(event) <= time)
            }
            _ => false,
        }
    }

    /// Adds the events of those of the pods that it does not have yet.
    pub async fn fetch(
        &mut self,
        mut pods: BTreeSet<PodNumber>,
        time: SystemTime,
    ) -> Result<(), Error> {
        pods.retain(|pod| !self.fetched.contains_key(pod));
        let (events, incomplete) = self.list(&pods, Since::Restore(Some(time))).await?;
        self.fetched
            .extend(pods.iter().map(|pod| (*pod, !incomplete.contains(pod))));
        self.events.extend(events.into_iter().rev());
        // Each pod's own order holds, since an uptime never goes back.
        self.events
            .sort_by_cached_key(|event| self.clock.time_of(event));
        Ok(())
    }
}

/// Replaces the pod number of each pilot with its lab id, or with 0 if the pilot is no known pod.
/// The egg came to the server of `server_index`.
pub fn assign_pilot_ids(
    egg: &mut v1::EggEvent,
    server_index: usize,
    ids: &PodIds,
    ids_by_address: &HashMap<String, LabPodId>,
) {
    for pilot in &mut egg.pilots {
        if pilot.pod != 0
            && let Ok(id) = ids.id(server_index, PodNumber(pilot.pod))
        {
            pilot.pod = id.0;
        } else if let Some(&id) = ids_by_address.get(&pilot.address)
            && ids.server_index(id) != server_index
        {
            pilot.pod = id.0;
            pilot
                .other_server
                .clone_from(&ids.servers[ids.server_index(id)]);
        } else {
            pilot.pod = 0;
        }
    }
}
