//! Revises the alerts that a server cannot get right alone, because its pods fly with another's.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::SystemTime;

use super::missions::{self, LabMissions};
use crate::api::client::Client;
use crate::api::{position_of, split_cursor, v1};
use crate::model::alerts::{Pollers, add_past, add_silences, of_breach};

/// The breaches that are about pilots on other servers, by the server's index and the pod's number.
#[derive(Default)]
pub struct CrossBreaches(HashMap<(usize, u32), PodBreaches>);

/// One pod's alerts, by the position of each one's event and its rule.
type PodBreaches = BTreeMap<(u64, String), v1::Alert>;

fn boot_of(cursor: &str) -> Option<&str> {
    split_cursor(cursor).map(|(boot, _)| boot)
}

impl CrossBreaches {
    /// Takes the breaches of a lab's missions. If a server did not answer, those that were known stay
    /// too, since they could not be found again.
    pub fn update(&mut self, lab: &LabMissions) {
        if lab.failures.is_empty() {
            self.0.clear();
        }
        let mut missions = HashMap::new();
        for (mission, parts) in lab.missions.iter().zip(&lab.parts) {
            missions.extend(parts.iter().map(|part| (*part, mission)));
        }
        for finding in lab.cross_findings.iter().filter(|it| it.is_certain) {
            let Some(mission) = missions.get(&(finding.server_index, finding.breach.mission))
            else {
                continue;
            };
            let time = time_of_breach(mission, &finding.breach);
            let time = lab.on_server_clock(finding.server_index, time);
            for (pod, cursor) in &finding.cursors {
                let alert = v1::Alert {
                    cursor: cursor.clone(),
                    ..of_breach(&finding.breach, time)
                };
                let own = self.0.entry((finding.server_index, *pod)).or_default();
                own.insert((position_of(cursor), alert.rule.clone()), alert);
            }
        }
    }

    /// Puts the lab's verdicts on other servers' pilots in the place of the server's own.
    pub fn revise(&self, server_index: usize, pod: &mut v1::Pod) {
        pod.alerts.retain(|alert| !alert.about_other_pilot);
        let since = &pod.lab_alerts_cursor;
        let Some(own) = self.0.get(&(server_index, pod.number)) else {
            return;
        };
        let later = own.range((position_of(since) + 1, String::new())..);
        for (_, alert) in later.filter(|(_, alert)| boot_of(&alert.cursor) == boot_of(since)) {
            let judged = v1::Alert {
                about_other_pilot: false,
                ..alert.clone()
            };
            add_past(&mut pod.alerts, judged);
        }
    }
}

/// An early Run comes at the launch, and every other rule across servers is about the eggs.
fn time_of_breach(mission: &v1::Mission, breach: &v1::Breach) -> SystemTime {
    let launch_time = mission
        .launch_time
        .filter(|_| breach.rule == "launch-barrier");
    let time = launch_time.or(mission.start_time).unwrap_or_default();
    time.try_into().unwrap_or(SystemTime::UNIX_EPOCH)
}

/// Revises the alerts of the listed pods, each of which comes with its server's index. The servers
/// in `unreachable` are not asked again.
pub async fn revise_all(
    clients: &[Arc<Client>],
    unreachable: &[usize],
    mut pods: Vec<(usize, &mut v1::Pod)>,
) {
    let mut breaches = CrossBreaches::default();
    if pods
        .iter()
        .any(|(_, pod)| !pod.lab_alerts_cursor.is_empty())
    {
        breaches.update(&missions::fetch(clients, unreachable, &[], None).await);
    }
    let pollers = Pollers::of(pods.iter().map(|(_, pod)| &**pod));
    for (server_index, pod) in &mut pods {
        breaches.revise(*server_index, pod);
        add_silences(pod, &pollers);
    }
}
