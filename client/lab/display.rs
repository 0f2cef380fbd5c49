//! Handles the calls that the web page makes when it shows a lab. They are private to the page, and
//! not part of the public API.
//!
//! A browser allows six connections to a host, so all the servers' watches share one stream. Other
//! calls go to their server under `/servers/N/`, with the lab's credentials.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use futures_util::stream;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tonic::Status;
use tower::ServiceExt;

use super::{Clock, pod_ids, trace};
use crate::api::client::{Client, PodNumber, Update, Watcher};
use crate::api::json::Json;
use crate::api::v1::{self, watch_request::Start, watch_response::Content};
use crate::web::{self, Token, error_response, message_envelope};

/// A server sends a message at least every 3 s, so one that is silent for this long is down.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

type Servers = Arc<[Arc<Client>]>;

pub fn routes(servers: Vec<Arc<Client>>, token: Token) -> Router {
    let servers = Servers::from(servers);
    let mut routes = Router::new()
        .route("/lab/Watch", post(watch))
        .route("/lab/SaveTrace", post(save_trace))
        .with_state(servers.clone());
    for (index, client) in servers.iter().enumerate() {
        let grpc = Router::new().fallback(forward).with_state(client.clone());
        let calls = web::router(grpc, Arc::new(|_| Ok(())));
        routes = routes.nest_service(&format!("/servers/{index}"), calls);
    }
    routes.route_layer(middleware::from_fn_with_state(Arc::new(token), authorize))
}

async fn authorize(State(token): State<Arc<Token>>, request: Request, next: Next) -> Response {
    match token.check(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(cause) => error_response(&Status::unauthenticated(cause)),
    }
}

async fn forward(State(client): State<Arc<Client>>, request: Request) -> Response {
    match client
        .channel()
        .oneshot(request.map(tonic::body::Body::new))
        .await
    {
        Ok(response) => response.into_response(),
        Err(_) => Status::unavailable(format!("{} does not answer.", client.name)).into_http(),
    }
}

async fn save_trace(State(servers): State<Servers>) -> Response {
    let requests = Vec::from_iter((0..servers.len()).map(|index| (index, Default::default())));
    let saved = trace::save(&servers, requests).await;
    match saved.file {
        Some(Ok(file)) => file.into_response(),
        Some(Err(error)) => error_response(&Status::resource_exhausted(error.to_string())),
        None => error_response(&Status::unavailable("No server gave a trace.")),
    }
}

/// The servers' names come first. Each later message has a server's index, and an update from it.
async fn watch(State(servers): State<Servers>) -> Body {
    let (sender, receiver) = mpsc::channel(servers.len());
    let _ = sender.try_send(json!({ "names": pod_ids(&servers).servers }));
    for index in 0..servers.len() {
        let servers = servers.clone();
        let sender = sender.clone();
        tokio::spawn(async move {
            loop {
                let Err(problem) = follow(&servers, index, &sender).await;
                let update = json!({ "server": index, "problem": problem.to_string() });
                if sender.send(update).await.is_err() {
                    return;
                }
                sleep(RETRY_INTERVAL).await;
            }
        });
    }
    Body::from_stream(stream::unfold(receiver, |mut receiver| async {
        let message = message_envelope(receiver.recv().await?.to_string().as_bytes());
        Some((Ok::<_, Infallible>(message), receiver))
    }))
}

async fn follow(
    servers: &Servers,
    index: usize,
    sender: &mpsc::Sender<Value>,
) -> anyhow::Result<Infallible> {
    let client = &*servers[index];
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
    sender.send(hello).await?;
    let request = v1::WatchRequest {
        start: Some(Start::Snapshot(true)),
        include_pods: true,
        ..Default::default()
    };
    let mut watcher = Watcher::new(client, request, false);
    let ids = pod_ids(servers);
    loop {
        let Update::Events(response) = timeout(SILENCE_TIMEOUT, watcher.next())
            .await
            .map_err(silent)??
        else {
            anyhow::bail!("its events came faster than they could be shown");
        };
        let pods = match &response.content {
            Some(Content::Snapshot(part)) => &part.pods[..],
            Some(Content::Batch(batch)) => &batch.pods,
            _ => &[],
        };
        pods.iter()
            .try_for_each(|pod| ids.id(index, PodNumber(pod.number)).map(drop))?;
        let response = serde_json::to_value(Json(&response))?;
        sender
            .send(json!({ "server": index, "response": response }))
            .await?;
    }
}
