//! Prometheus metrics. They are computed at each scrape, so they cost pods nothing.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use super::Api;
use crate::api::enum_words;
use crate::api::v1::{self, Power};
use crate::server::runtime::run_blocking;
use crate::web::Authorizer;
use crate::wire::mission::MissionState;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type ByLabel = Family<[(&'static str, String); 1], Gauge<u64, AtomicU64>>;

pub(super) async fn scrape(
    State((api, authorize)): State<(Arc<Api>, Authorizer)>,
    request: Request,
) -> Response {
    if let Err(refusal) = authorize(&request) {
        let challenge = [(WWW_AUTHENTICATE, "Bearer")];
        let cause = refusal.message().to_owned();
        return (StatusCode::UNAUTHORIZED, challenge, cause).into_response();
    }
    let mut text = String::new();
    let registry = run_blocking(move || gather(&api)).await;
    let encoded = prometheus_client::encoding::text::encode(&mut text, &registry);
    let encoded = encoded.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
    let response = encoded.map(|()| ([(CONTENT_TYPE, OPEN_METRICS)], text));
    response.into_response()
}

fn gather(api: &Api) -> Registry {
    let pods = Vec::from_iter(api.fleet.all().iter().map(|it| it.status_without_apps()));
    let sum = |of: &dyn Fn(&v1::Pod) -> usize| pods.iter().map(of).sum::<usize>();
    let launchers =
        |of: &dyn Fn(&v1::Launcher) -> usize| sum(&|pod| pod.launcher.as_ref().map_or(0, of));
    let mut registry = Registry::with_prefix("vpod");

    let by_power = ByLabel::default();
    for power in [Power::On, Power::Off, Power::Booting] {
        let count = sum(&|pod| (pod.power() == power).into());
        by_power
            .get_or_create(&[("power", enum_words(power))])
            .set(count as u64);
    }
    registry.register("pods", "Pods, by power", by_power);
    let by_state = ByLabel::default();
    for state in MissionState::ALL {
        let count = sum(&|pod| (pod.state == i32::from(state)).into());
        by_state
            .get_or_create(&[("state", state.key())])
            .set(count as u64);
    }
    registry.register("running_games", "Running games, by state", by_state);

    let (leases, waiting) = api.fleet.leases();
    let journal = api.fleet.journal();
    let tokio = tokio::runtime::Handle::current();
    let mut gauge =
        |name, help, value| registry.register(name, help, ConstGauge::new(value as u64));
    let count = sum(&|pod| pod.munga_connection_count as usize);
    gauge("munga_connections", "Open Munga connections", count);
    let count = launchers(&|launcher| launcher.connection_count as usize);
    gauge("launcher_connections", "Open launcher connections", count);
    let count = launchers(&|launcher| launcher.running_apps.len());
    gauge("running_apps", "Launched apps", count);
    gauge("faults", "Faults in place", sum(&|pod| pod.faults.len()));
    let count = sum(&|pod| pod.warnings.len());
    gauge("warnings", "Warnings in the status of pods", count);
    gauge("leases", "Leases held", leases.len());
    gauge(
        "lease_waiters",
        "Callers in the queue for leases",
        waiting.len(),
    );
    gauge("journal_bytes", "The journal's size", journal.size());
    let count = tokio.metrics().num_alive_tasks();
    gauge("tasks", "Tasks alive in the server", count);
    let events = ConstCounter::new(journal.head());
    registry.register("events", "Events since the start", events);
    registry
}
