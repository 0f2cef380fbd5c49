//! Follows all the lab's servers for one tab, and revises their pods' alerts on the way.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use axum::body::Body;
use axum::extract::State;
use futures_util::stream;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Notify, mpsc};
use tokio::time::{sleep, timeout};

use super::Lab;
use crate::api::client::{PodNumber, Update, Watcher};
use crate::api::json::Json;
use crate::api::v1::{self, EventKind, watch_request::Start, watch_response::Content};
use crate::client::lab::alerts::CrossBreaches;
use crate::client::lab::{Clock, pod_ids};
use crate::model::alerts::{Pollers, add_silences};
use crate::web::message_envelope;

/// A server sends a message at least every 3 s, so one that is silent for this long is down.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// A server sends the status of its polled pods twice in this time.
const POLLERS_INTERVAL: Duration = Duration::from_secs(1);

struct Tab {
    lab: Arc<Lab>,
    sender: mpsc::Sender<Value>,
    cross_breaches: Mutex<CrossBreaches>,
    /// Notified when a mission across servers may have a new breach.
    missions_changed: Notify,
    pollers: Mutex<RecentPollers>,
}

/// The polled links of all servers, from the statuses of the last whole interval.
struct RecentPollers {
    last: Pollers,
    next: Pollers,
    next_start: Instant,
}

impl RecentPollers {
    fn note(&mut self, pods: &[v1::Pod]) {
        if self.next_start.elapsed() > POLLERS_INTERVAL {
            self.last = std::mem::take(&mut self.next);
            self.next_start = Instant::now();
        }
        for pod in pods {
            self.next.add(&pod.lease_holder, &pod.health);
        }
    }
}

/// The servers' names come first. Each later message has a server's index, and an update from it.
pub(super) async fn watch(State(lab): State<Arc<Lab>>) -> Body {
    let (sender, receiver) = mpsc::channel(lab.servers.len());
    let _ = sender.try_send(json!({ "names": pod_ids(&lab.servers).servers }));
    let tab = Arc::new(Tab {
        lab,
        sender,
        cross_breaches: Mutex::default(),
        missions_changed: Notify::new(),
        pollers: Mutex::new(RecentPollers {
            last: Pollers::default(),
            next: Pollers::default(),
            next_start: Instant::now(),
        }),
    });
    for index in 0..tab.lab.servers.len() {
        tokio::spawn(tab.clone().keep_following(index));
    }
    tokio::spawn(tab.keep_judging());
    Body::from_stream(stream::unfold(receiver, |mut receiver| async {
        let message = message_envelope(receiver.recv().await?.to_string().as_bytes());
        Some((Ok::<_, Infallible>(message), receiver))
    }))
}

impl Tab {
    async fn keep_following(self: Arc<Self>, index: usize) {
        loop {
            let Err(problem) = self.follow(index).await;
            let update = json!({ "server": index, "problem": problem.to_string() });
            if self.sender.send(update).await.is_err() {
                return;
            }
            sleep(RETRY_INTERVAL).await;
        }
    }

    /// A new breach reaches the page with its pod's next status, which the server refreshes.
    async fn keep_judging(self: Arc<Self>) {
        loop {
            tokio::select! {
                () = self.missions_changed.notified() => {}
                () = self.sender.closed() => return,
            }
            let joined = self.lab.missions.get(&self.lab.servers).await;
            self.cross_breaches.lock().update(&joined);
        }
    }

    async fn follow(&self, index: usize) -> anyhow::Result<Infallible> {
        let client = &*self.lab.servers[index];
        let silent = |_| anyhow::anyhow!("no answer from {} within 5s", client.address);
        let clock = timeout(SILENCE_TIMEOUT, Clock::measure(client))
            .await
            .map_err(silent)??;
        let start = clock.start.duration_since(SystemTime::UNIX_EPOCH)?;
        let hello = json!({
            "server": index,
            "about": Json(&clock.about),
            "startMs": start.as_secs_f64() * 1000.0,
            "offsetMs": clock.offset() * 1000.0,
        });
        self.sender.send(hello).await?;
        let request = v1::WatchRequest {
            start: Some(Start::Snapshot(true)),
            include_pods: true,
            refresh_pods: true,
            ..Default::default()
        };
        let mut watcher = Watcher::new(client, request, false);
        let ids = pod_ids(&self.lab.servers);
        loop {
            let Update::Events(mut response) = timeout(SILENCE_TIMEOUT, watcher.next())
                .await
                .map_err(silent)??
            else {
                anyhow::bail!("its events came faster than they could be shown");
            };
            let (pods, may_break_a_rule) = match &mut response.content {
                Some(Content::Snapshot(part)) => (&mut part.pods[..], true),
                Some(Content::Batch(batch)) => {
                    let has_frame = batch.events.iter().any(|it| it.kind() == EventKind::Frame);
                    (&mut batch.pods[..], has_frame)
                }
                _ => (&mut [][..], false),
            };
            for pod in &*pods {
                ids.id(index, PodNumber(pod.number))?;
            }
            if ids.is_lab() {
                self.revise_alerts(index, pods, may_break_a_rule);
            }
            let response = serde_json::to_value(Json(&response))?;
            let update = json!({ "server": index, "response": response });
            self.sender.send(update).await?;
        }
    }

    fn revise_alerts(&self, server_index: usize, pods: &mut [v1::Pod], may_break_a_rule: bool) {
        if may_break_a_rule && pods.iter().any(|pod| !pod.lab_alerts_cursor.is_empty()) {
            self.missions_changed.notify_one();
        }
        let mut pollers = self.pollers.lock();
        pollers.note(pods);
        let cross_breaches = self.cross_breaches.lock();
        for pod in pods {
            cross_breaches.revise(server_index, pod);
            add_silences(pod, &pollers.last);
        }
    }
}
