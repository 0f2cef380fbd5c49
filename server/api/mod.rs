//! The gRPC services: they check requests, pick pods, and turn refusals into statuses.

mod auth;
mod checks;
mod commands;
mod errors;
mod faults;
mod fleet;
mod journal;
mod leases;
mod metrics;
mod missions;
mod paging;
mod request_body;
mod selection;
mod serve;
mod server;
mod settings_mask;
mod site;
mod snapshot;
mod tls;
mod trace;
mod watch;

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use axum::Router;
use axum::extract::Request;
use axum::routing::get;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tower::util::MapRequestLayer;

pub use serve::serve;
pub use tls::tls_acceptor;

use crate::api::{DESCRIPTOR_SET, v1};
use crate::server::fleet::Fleet;
use crate::web::{self, HostPolicy, Token};

type RpcResult<T> = Result<tonic::Response<T>, tonic::Status>;

pub struct Api {
    pub fleet: Arc<Fleet>,
    /// The path of the dialect's file. It is empty for the built-in dialect.
    pub dialect_source: String,
    /// Cancelling this token ends the calls that wait, such as watches.
    pub stopping: CancellationToken,
    trace_permits: Arc<Semaphore>,
    last_fault_id: AtomicU32,
}

impl Api {
    pub fn new(fleet: Arc<Fleet>, dialect_source: String) -> Arc<Self> {
        Arc::new(Self {
            fleet,
            dialect_source,
            stopping: CancellationToken::new(),
            trace_permits: Arc::new(Semaphore::new(trace::TRACES_AT_ONCE)),
            last_fault_id: AtomicU32::new(0),
        })
    }

    /// Builds the router for everything that the API's port serves.
    pub async fn router(
        self: &Arc<Self>,
        token: Option<Token>,
        hosts: HostPolicy,
    ) -> anyhow::Result<Router> {
        let (health, health_service) = tonic_health::server::health_reporter();
        let mut routes = Routes::new(health_service);
        macro_rules! add {
            ($($module:ident::$server:ident),*) => {$(
                health.set_serving::<v1::$module::$server<Self>>().await;
                routes = routes.add_service(v1::$module::$server::from_arc(self.clone()));
            )*};
        }
        add!(
            check_service_server::CheckServiceServer,
            clock_service_server::ClockServiceServer,
            egg_service_server::EggServiceServer,
            fault_service_server::FaultServiceServer,
            fleet_service_server::FleetServiceServer,
            journal_service_server::JournalServiceServer,
            lease_service_server::LeaseServiceServer,
            mission_service_server::MissionServiceServer,
            power_service_server::PowerServiceServer,
            server_service_server::ServerServiceServer,
            site_service_server::SiteServiceServer,
            trace_service_server::TraceServiceServer
        );
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
        };
        let reflection_v1 = reflection().build_v1()?;
        let reflection_v1alpha = reflection().build_v1alpha()?;
        let routes = routes
            .add_service(reflection_v1)
            .add_service(reflection_v1alpha);

        let shared = self.fleet.shared.clone();
        let routes = routes
            .into_axum_router()
            .layer(MapRequestLayer::new(move |call: Request| {
                shared.mark_gaps();
                call
            }));
        let authorize = auth::authorize(token);
        let metrics = get(metrics::scrape).with_state((self.clone(), authorize.clone()));
        let all = web::router(routes, authorize).route("/metrics", metrics);
        Ok(web::guard(all, hosts))
    }

    fn cursor(&self) -> String {
        self.fleet.journal().head_cursor()
    }

    /// Runs `call`, but fails as soon as the server begins to shut down.
    async fn unless_stopping<T>(&self, call: impl Future<Output = T>) -> Result<T, tonic::Status> {
        let result = self.stopping.run_until_cancelled(call).await;
        // Events that the shutdown causes must not satisfy a wait.
        result
            .filter(|_| !self.stopping.is_cancelled())
            .ok_or_else(errors::stopping)
    }
}
