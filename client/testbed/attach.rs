//! Finds the pods of a console that already runs, and leaves them as they were.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::error::{Result, Unfit};
use super::lease::WantedPods;
use crate::api::client::{Client, PodNumber};
use crate::api::v1::{self, MissionState, PodSelector};
use crate::client::control::{Action, Problem, Targets};
use crate::client::lab::names::pods_label;

const SAMPLE_PAUSE: Duration = Duration::from_millis(200);
/// A console whose pods have just been restored needs a moment to connect to all of them again.
const RECONNECT_TIME: Duration = Duration::from_secs(2);
/// A console that is connected gets this long to show its habit.
const HABIT_TIME: Duration = Duration::from_secs(15);

/// Returns the pods that a console is polling steadily. It refuses one that is in a mission, since the
/// end of its lease would restore it.
pub async fn polled_pods(servers: &[Arc<Client>]) -> Result<WantedPods> {
    let mut wanted = Vec::new();
    for (server, mut pods) in servers.iter().zip(settled_statuses(servers).await?) {
        pods.retain(is_polled);
        if let Some(busy) = pods.iter().find(|pod| is_in_a_mission(pod)) {
            let label = pods_label(server, servers.len() > 1, &[PodNumber(busy.number)]);
            return Err(Unfit::InAMission(label).into());
        }
        if !pods.is_empty() {
            let numbers = pods.iter().map(|pod| pod.number).collect();
            wanted.push((server.clone(), PodSelector::of(numbers)));
        }
    }
    if wanted.is_empty() {
        return Err(Unfit::NotAttached.into());
    }
    Ok(WantedPods::Pods(wanted))
}

/// Returns each server's pods, once it is clear which of them are polled.
async fn settled_statuses(servers: &[Arc<Client>]) -> Result<Vec<Vec<v1::Pod>>> {
    let began = Instant::now();
    loop {
        let mut statuses = Vec::new();
        for server in servers {
            statuses.push(server.list_pods(&Default::default()).await?.pods);
        }
        let others = statuses.iter().flatten().filter(|pod| !is_polled(pod));
        let times = others.map(|pod| {
            if is_in_use(pod) {
                HABIT_TIME
            } else {
                RECONNECT_TIME
            }
        });
        if times.max().is_none_or(|time| began.elapsed() > time) {
            return Ok(statuses);
        }
        tokio::time::sleep(SAMPLE_PAUSE).await;
    }
}

fn is_polled(pod: &v1::Pod) -> bool {
    let mut links = pod.health.iter();
    links.any(|link| link.usual_interval.is_some() && !link.overdue && is_in_use(pod))
}

fn is_in_use(pod: &v1::Pod) -> bool {
    let is_recent = |age| Duration::try_from(age).is_ok_and(|age| age < RECONNECT_TIME);
    let mut links = pod.health.iter();
    links.any(|link| link.connection_count > 0 || link.since_last_poll.is_some_and(is_recent))
}

/// Gives a pod that has been restored the settings, the clock's speed and the faults of this status.
pub(super) async fn put_back(pod: &Targets, status: v1::Pod) -> Vec<Problem> {
    let mut actions = vec![Action::Set {
        settings: Box::new(status.settings.unwrap_or_default()),
        paths: vec!["*".to_owned()],
    }];
    actions.extend(status.clock.map(|it| Action::SetClockSpeed(it.speed)));
    actions.extend(
        status
            .faults
            .into_iter()
            .filter(|it| !is_spent(it))
            .map(Action::AddFault),
    );
    let mut problems = Vec::new();
    for action in actions {
        problems.extend(action.apply(pod).await.problems);
    }
    problems
}

/// Whether the fault has used up its `--times`.
pub fn is_spent(fault: &v1::Fault) -> bool {
    let times = fault.trigger.as_ref().and_then(|trigger| trigger.times);
    times.is_some_and(|times| fault.fire_count >= times)
}

/// Whether the pod has an egg, and needs a Stop or an Abort to be free again.
pub fn is_in_a_mission(pod: &v1::Pod) -> bool {
    use MissionState::*;
    !matches!(
        pod.state(),
        Unspecified | WaitingForEgg | EndingMission | AbortingMission
    )
}
