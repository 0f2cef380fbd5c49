//! Judges the rules of a console on missions that span servers.
//!
//! The order of two servers' events is known only as well as their clocks were measured. So each
//! rule is judged three times, with the other servers' events as early as they can have been, as
//! measured, and as late. It is broken only if it is in all three.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use super::history::{ServerHistory, Since};
use super::{Error, assign_pilot_ids, pod_ids};
use crate::api::client::{Client, LabPodId, PodIds, PodNumber};
use crate::api::v1::{self, event::Detail, fleet_event::Change};
use crate::model::rules::{History, Moment, Rule};
use crate::util::format;

/// The pods of one server that are judged.
pub struct Judged {
    /// The server's index among the clients.
    pub server: usize,
    pub pods: BTreeSet<PodNumber>,
    /// If the cursor is empty, each pod is judged since its last restore.
    pub after_cursor: String,
}

pub struct Verdict {
    pub server: usize,
    /// False if the rule could not be judged.
    pub is_certain: bool,
    pub breach: v1::Breach,
}

#[derive(Default)]
pub struct Verdicts {
    pub found: Vec<Verdict>,
    /// The servers that could not be read. Nothing is said of their own pods.
    pub failures: Vec<(usize, Error)>,
}

struct Lab {
    ids: PodIds,
    /// An entry is `None` if its server could not be read, or is not needed.
    servers: Vec<Option<ServerHistory>>,
    /// The cursors of the events that can break a rule.
    judged: HashSet<String>,
    failures: Vec<(usize, Error)>,
}

pub async fn judge(clients: &[Arc<Client>], chosen: &[Judged], rules: &[Rule]) -> Verdicts {
    let mut lab = Lab {
        ids: pod_ids(clients),
        servers: clients.iter().map(|_| None).collect(),
        judged: HashSet::new(),
        failures: Vec::new(),
    };
    lab.fetch(clients, chosen).await;
    let found = chosen
        .iter()
        .flat_map(|own| lab.verdicts(own, rules))
        .collect();
    Verdicts {
        found,
        failures: lab.failures,
    }
}

fn eggs(events: &[v1::Event]) -> impl Iterator<Item = (&v1::Event, &v1::EggEvent)> {
    events.iter().filter_map(|event| match &event.detail {
        Some(Detail::Egg(egg)) => Some((event, egg)),
        _ => None,
    })
}

fn is_addition(event: &v1::Event) -> bool {
    matches!(&event.detail, Some(Detail::Fleet(it)) if it.change() == Change::Added)
}

impl Lab {
    fn fail(&mut self, index: usize, error: Error) {
        self.servers[index] = None;
        self.failures.push((index, error));
    }

    async fn open(&mut self, clients: &[Arc<Client>], server_indexes: Vec<usize>) {
        let opened = join_all(
            server_indexes
                .iter()
                .map(|it| ServerHistory::open(&clients[*it])),
        )
        .await;
        for (index, server) in server_indexes.into_iter().zip(opened) {
            let checked = server.and_then(|server| {
                let last = server
                    .addresses
                    .keys()
                    .max()
                    .copied()
                    .unwrap_or(PodNumber(0));
                self.ids.id(index, last)?;
                Ok(server)
            });
            match checked {
                Ok(server) => self.servers[index] = Some(server),
                Err(error) => self.fail(index, error),
            }
        }
    }

    /// Fetches the events of the judged pods, and then those of the other pilots in their missions.
    /// Events from before the cursor are fetched too, since they count as evidence.
    async fn fetch(&mut self, clients: &[Arc<Client>], chosen: &[Judged]) {
        let (own, others): (Vec<_>, Vec<_>) =
            (0..clients.len()).partition(|index| chosen.iter().any(|it| it.server == *index));
        self.open(clients, own).await;
        let mut times = Vec::new();
        for own in chosen {
            let since = match &*own.after_cursor {
                "" => Since::Restore(None),
                cursor => Since::Cursor(cursor),
            };
            let Some(server) = &self.servers[own.server] else {
                continue;
            };
            match server.list(&own.pods, since).await {
                Ok((events, _)) => {
                    let first = events.last().map(|event| server.clock.time_of(event));
                    times.extend(first.map(|time| time - self.error_at(time)));
                    self.judged
                        .extend(events.into_iter().map(|event| event.cursor));
                }
                Err(error) => self.fail(own.server, error),
            }
        }
        let Some(mut start) = times.into_iter().min() else {
            return;
        };
        let mut wanted = vec![BTreeSet::new(); self.servers.len()];
        for own in chosen {
            wanted[own.server].clone_from(&own.pods);
        }
        self.fetch_pods(&wanted, start).await;

        let addresses = self.addresses();
        let is_unknown =
            |it: &v1::EggPilot| it.pod == 0 && !it.assumed && !addresses.contains_key(&it.address);
        let has_unknown =
            |it: &ServerHistory| eggs(&it.events).any(|(_, egg)| egg.pilots.iter().any(is_unknown));
        if self
            .readable_servers()
            .any(|(_, server)| has_unknown(server))
        {
            self.open(clients, others).await;
        }
        let addresses = self.addresses();
        for (index, server) in self.readable_servers() {
            for (event, egg) in eggs(&server.events) {
                let mut egg = egg.clone();
                assign_pilot_ids(&mut egg, index, &self.ids, &addresses);
                for pilot in egg.pilots.iter().filter(|pilot| pilot.pod != 0) {
                    let id = LabPodId(pilot.pod);
                    wanted[self.ids.server_index(id)].insert(self.ids.number(id));
                }
                let time = server.clock.time_of(event);
                start = start.min(time - self.error_at(time));
            }
        }
        self.fetch_pods(&wanted, start).await;
    }

    async fn fetch_pods(&mut self, wanted: &[BTreeSet<PodNumber>], start: std::time::SystemTime) {
        let fetches = self.servers.iter_mut().zip(wanted);
        let fetches = fetches.map(|(server, pods)| async move {
            server.as_mut()?.fetch(pods.clone(), start).await.err()
        });
        for (index, error) in join_all(fetches).await.into_iter().enumerate() {
            if let Some(error) = error {
                self.fail(index, error);
            }
        }
    }

    fn readable_servers(&self) -> impl Iterator<Item = (usize, &ServerHistory)> {
        let servers = self.servers.iter().enumerate();
        servers.filter_map(|(index, server)| Some((index, server.as_ref()?)))
    }

    fn addresses(&self) -> HashMap<String, LabPodId> {
        let pods = self.readable_servers().flat_map(|(index, server)| {
            let pods = server.addresses.iter();
            pods.filter_map(move |(number, it)| {
                Some((it.clone(), self.ids.id(index, *number).ok()?))
            })
        });
        pods.collect()
    }

    /// Returns the most by which the measured times of any two servers can be apart.
    fn error_at(&self, time: std::time::SystemTime) -> Duration {
        let errors = self
            .readable_servers()
            .map(|(_, it)| it.clock.error_at(time));
        2 * errors.max().unwrap_or_default()
    }

    /// Builds the history with the events of all servers but `own` moved by their clock error:
    /// earlier if `shift` is negative, later if it is positive. Also returns the events in that order.
    fn history(&self, own: &ServerHistory, shift: i8) -> (History, Vec<&v1::Event>) {
        let events = self.readable_servers().flat_map(|(index, server)| {
            server.events.iter().map(move |event| {
                let time = server.clock.time_of(event);
                let error = own.clock.error_at(time) + server.clock.error_at(time);
                let moved = match shift {
                    _ if std::ptr::eq(server, own) => time,
                    ..0 => time - error,
                    0 => time,
                    1.. => time + error,
                };
                (moved, index, event)
            })
        });
        let mut events = Vec::from_iter(events);
        events.sort_by_key(|(time, ..)| *time);
        let mut history = History::default();
        let addresses = self.addresses();
        let additions = events.iter().filter(|(.., event)| is_addition(event));
        let added = HashMap::<_, _>::from_iter(additions.filter_map(|(time, index, event)| {
            Some((self.ids.id(*index, PodNumber(event.pod)).ok()?, *time))
        }));
        for (position, (time, index, event)) in (1..).zip(&events) {
            let (Ok(id), Some(mut detail)) = (
                self.ids.id(*index, PodNumber(event.pod)),
                event.detail.clone(),
            ) else {
                continue;
            };
            if let Detail::Egg(egg) = &mut detail {
                assign_pilot_ids(egg, *index, &self.ids, &addresses);
                // Nothing is known of whoever had its address before, as after a restart.
                for pilot in egg
                    .pilots
                    .iter_mut()
                    .filter(|it| !it.other_server.is_empty())
                {
                    if added
                        .get(&LabPodId(pilot.pod))
                        .is_some_and(|added| added > time)
                    {
                        pilot.pod = 0;
                    }
                }
                if let Some((lost, _)) = self.failures.first() {
                    let unknown = egg
                        .pilots
                        .iter_mut()
                        .filter(|it| it.pod == 0 && it.other_server.is_empty());
                    unknown.for_each(|it| it.other_server.clone_from(&self.ids.servers[*lost]));
                }
            }
            let time = *time;
            history.push(
                id.0,
                Moment { position, time },
                &detail,
                self.judged.contains(&event.cursor),
            );
        }
        for (index, server) in self.readable_servers() {
            for (number, is_whole) in &server.fetched {
                let Ok(id) = self.ids.id(index, *number) else {
                    continue;
                };
                history.set_name(id.0, self.ids.name(id));
                if !is_whole {
                    history.mark_lost_events(id.0);
                }
            }
        }
        (
            history,
            events.into_iter().map(|(.., event)| event).collect(),
        )
    }

    fn verdicts(&self, chosen: &Judged, rules: &[Rule]) -> Vec<Verdict> {
        let Some(own) = &self.servers[chosen.server] else {
            return Vec::new();
        };
        let [(early, _), (measured, events), (late, _)] =
            [-1, 0, 1].map(|it| self.history(own, it));
        let checks = chosen
            .pods
            .iter()
            .flat_map(|pod| rules.iter().map(move |rule| (*pod, *rule)));
        let verdicts = checks.filter_map(|(pod, rule)| {
            let id = self.ids.id(chosen.server, pod).ok()?;
            let all = [
                measured.check(rule, id.0)?,
                early.check(rule, id.0)?,
                late.check(rule, id.0)?,
            ];
            let mut breach = all.into_iter().min_by_key(|it| it.is_certain)?;
            if breach.is_certain {
                let error = Duration::from_micros(self.error_at(breach.at.time).as_micros() as u64);
                let error = format::duration(error);
                breach.story += &format!("\n  the servers' clocks were matched to within {error}");
            }
            let event = events
                .get(breach.at.position as usize - 1)
                .filter(|_| breach.is_certain);
            Some(Verdict {
                server: chosen.server,
                is_certain: breach.is_certain,
                breach: v1::Breach {
                    rule: rule.name().to_owned(),
                    pod: pod.0,
                    cursor: event.map(|it| it.cursor.clone()).unwrap_or_default(),
                    story: breach.story,
                },
            })
        });
        verdicts.collect()
    }
}
