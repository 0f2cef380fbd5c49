//! Follows the other servers of a lab, so that their pods count as peers. Only the lab file says
//! where to connect; no address from an egg is ever used.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use crate::api::client::{Client, ServerConfig, Update, Watcher};
use crate::api::v1::{self, EventKind, watch_request::Start, watch_response::Content};
use crate::server::journal::secrets;
use crate::server::runtime::{LabPod, Shared, is_local};
use crate::wire::mission::MissionState;

/// The timeout of calls to another server. A silent link is noticed after 1.25 times this.
const TIMEOUT: Duration = Duration::from_secs(4);
const MIN_RETRY_DELAY: Duration = Duration::from_millis(20);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(1);

struct Follower {
    shared: Arc<Shared>,
    config: ServerConfig,
    /// The other server's pods as last seen. While it is unreachable, they count as in no mission.
    pods: HashMap<u32, LabPod>,
    retry_delay: Duration,
}

/// Follows the server in `config` for as long as this server runs, unless they are the same.
pub fn follow(shared: &Arc<Shared>, config: ServerConfig) {
    shared.set_lab_problem(&config.name, Some("it has not answered yet".to_owned()));
    let mut follower = Follower {
        shared: shared.clone(),
        config,
        pods: HashMap::new(),
        retry_delay: MIN_RETRY_DELAY,
    };
    tokio::spawn(async move {
        while let Err(problem) = follower.watch().await {
            follower.mark_unreachable(format!("{problem:#}"));
            tokio::time::sleep(follower.retry_delay).await;
            follower.retry_delay = (2 * follower.retry_delay).min(MAX_RETRY_DELAY);
        }
        follower.shared.forget_lab_server(&follower.config.name);
    });
}

impl Follower {
    /// Watches the other server until that fails. Returns `Ok` only if it turns out to be this
    /// server. Its credentials are read anew on each call.
    async fn watch(&mut self) -> anyhow::Result<()> {
        let client = Client::new(self.config.clone(), None, TIMEOUT, None)?;
        if let Some(token) = &client.token {
            secrets::remember_permanent(token);
        }
        let server_info = client.get_server().await?;
        if server_info.boot_id == self.shared.journal.boot_id() {
            return Ok(());
        }
        let host = client.host_ip().await.ok();
        let kinds = [EventKind::Fleet, EventKind::Game, EventKind::State];
        let request = v1::WatchRequest {
            pods: None,
            kinds: kinds.map(i32::from).into(),
            start: Some(Start::Snapshot(true)),
            include_pods: true,
            refresh_pods: false,
        };
        let mut watcher = Watcher::new(&client, request, false);
        let mut snapshot = HashMap::new();
        loop {
            let update = watcher.next().await?;
            let Update::Events(response) = update else {
                anyhow::bail!("its events came faster than they could be followed");
            };
            match response.content {
                Some(Content::Snapshot(part)) => {
                    snapshot.extend(part.pods.iter().map(|it| (it.number, lab_pod(it, host))));
                    if part.last {
                        self.apply_snapshot(std::mem::take(&mut snapshot));
                    }
                }
                Some(Content::Batch(batch)) => {
                    // A pod that has been removed has events, and no status.
                    let mut pods = HashMap::from_iter(batch.events.iter().map(|it| (it.pod, None)));
                    pods.extend(batch.pods.iter().map(|it| (it.number, lab_pod(it, host))));
                    self.apply_changes(pods);
                }
                _ => {}
            }
        }
    }

    fn apply_snapshot(&mut self, mut pods: HashMap<u32, Option<LabPod>>) {
        for number in self.pods.keys() {
            pods.entry(*number).or_default();
        }
        self.retry_delay = MIN_RETRY_DELAY;
        self.shared.set_lab_problem(&self.config.name, None);
        self.apply_changes(pods);
        tracing::info!(pods = self.pods.len(), "following {}", self.config.name);
    }

    fn mark_unreachable(&mut self, problem: String) {
        let name = &self.config.name;
        let has_changed = self.shared.set_lab_problem(name, Some(problem.clone()));
        if has_changed {
            tracing::warn!("cannot follow {name}: {problem}");
        }
        let absent = |pod: &LabPod| LabPod {
            in_mission: false,
            ..*pod
        };
        let known = self.pods.iter();
        let pods = HashMap::from_iter(known.map(|(number, pod)| (*number, Some(absent(pod)))));
        self.apply_changes(pods);
    }

    /// Stores the new state of each given pod, where `None` means that the pod is gone, and passes
    /// the differences to the table of peers.
    fn apply_changes(&mut self, pods: HashMap<u32, Option<LabPod>>) {
        let changes = pods.into_iter().map(|(number, now)| match now {
            Some(pod) => (self.pods.insert(number, pod), now),
            None => (self.pods.remove(&number), None),
        });
        let changes = Vec::from_iter(changes.filter(|(before, now)| before != now));
        self.shared.change_lab_pods(&self.config.name, &changes);
    }
}

/// Returns `None` for a pod that no console of this server could reach.
fn lab_pod(pod: &v1::Pod, host: Option<Ipv4Addr>) -> Option<LabPod> {
    let bound: Ipv4Addr = pod.address.parse().ok()?;
    let address = if bound.is_unspecified() { host? } else { bound };
    if address.is_loopback() && !host.is_some_and(is_local) {
        return None;
    }
    let state = pod.state().known();
    let in_mission = state.is_some_and(MissionState::can_be_stopped);
    Some(LabPod {
        address,
        in_mission,
    })
}
