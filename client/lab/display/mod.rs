//! Handles the calls that the web page makes when it shows a lab. They are private to the page, and
//! not part of the public API.
//!
//! A browser allows six connections to a host, so all the servers' watches share one stream. Other
//! calls go to their server under `/servers/N/`, with the lab's credentials.

mod missions;
mod watch;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use serde::Deserialize;
use tonic::Status;
use tower::ServiceExt;

use super::trace;
use crate::api::client::Client;
use crate::api::{json, v1};
use crate::trace::{ALL_GAP_KINDS, Archive};
use crate::web::{self, Token, error_response};
use missions::MissionCache;

/// This header of a saved trace has its warnings, as lines in Base64.
const WARNINGS_HEADER: &str = "vpod-warnings";

struct Lab {
    servers: Vec<Arc<Client>>,
    missions: MissionCache,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SaveRequest {
    /// The index of the server whose number the mission goes by.
    server: usize,
    /// With 0, all missions are saved.
    mission: u32,
}

pub fn routes(servers: Vec<Arc<Client>>, token: Token) -> Router {
    let lab = Arc::new(Lab {
        servers,
        missions: MissionCache::default(),
    });
    let mut routes = Router::new()
        .route("/lab/Watch", post(watch::watch))
        .route("/lab/Missions", post(list_missions))
        .route("/lab/SaveTrace", post(save_trace))
        .with_state(lab.clone());
    for (index, client) in lab.servers.iter().enumerate() {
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

async fn list_missions(State(lab): State<Arc<Lab>>, body: String) -> Response {
    let request: v1::ListMissionsRequest = match json::from_str(&body) {
        Ok(request) => request,
        Err(cause) => return error_response(&Status::invalid_argument(cause)),
    };
    let joined = lab.missions.get(&lab.servers).await;
    let page = v1::ListMissionsResponse {
        dropped: joined.total_dropped(),
        ..crate::api::missions::page(&joined.missions, &request)
    };
    ([(CONTENT_TYPE, "application/json")], json::to_string(&page)).into_response()
}

async fn save_trace(State(lab): State<Arc<Lab>>, body: String) -> Response {
    let servers = &lab.servers;
    let request = serde_json::from_str::<SaveRequest>(&body).ok();
    let Some(request) = request.filter(|it| it.server < servers.len()) else {
        return error_response(&Status::invalid_argument("The lab has no such server."));
    };
    let saved = if request.mission == 0 {
        let requests = (0..servers.len()).map(|index| (index, Default::default()));
        trace::save(servers, requests.collect()).await
    } else {
        trace::save_mission(servers, request.server, request.mission, Default::default()).await
    };
    let causes = saved.failures.iter();
    let causes = causes.map(|(index, error)| format!("{}: {error}", servers[*index].name));
    let file = match saved.file {
        Some(Ok(file)) => Bytes::from(file),
        Some(Err(error)) => return error_response(&Status::resource_exhausted(error.to_string())),
        None => {
            let message = format!(
                "No server gave a trace. {}",
                Vec::from_iter(causes).join("; ")
            );
            return error_response(&Status::unavailable(message));
        }
    };
    let mut warnings = match Archive::from_bytes(file.clone()) {
        Ok(archive) => archive.gap_warnings(&ALL_GAP_KINDS),
        Err(error) => vec![format!("the trace will not open: {error}")],
    };
    // A server that failed only when the missions were joined is in none of those warnings.
    for cause in causes {
        if !warnings.iter().any(|warning| warning.ends_with(&cause)) {
            warnings.push(format!("the trace may lack missions of {cause}"));
        }
    }
    let header = (WARNINGS_HEADER, BASE64_STANDARD.encode(warnings.join("\n")));
    ([header], file).into_response()
}
