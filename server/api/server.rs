//! What the server says of itself.

use std::time::SystemTime;

use tonic::{Request, Response};

use super::{Api, RpcResult};
use crate::api::v1::server_service_server::ServerService;
use crate::api::{duration_to_proto, v1};

#[tonic::async_trait]
impl ServerService for Api {
    async fn get_server(
        &self,
        _: Request<v1::GetServerRequest>,
    ) -> RpcResult<v1::GetServerResponse> {
        let shared = &self.fleet.shared;
        Ok(Response::new(v1::GetServerResponse {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            boot_id: shared.journal.boot_id().to_owned(),
            start_time: Some(shared.journal.start_time.into()),
            pod_count: self.fleet.count() as u32,
            allow_exec: shared.config.allow_exec,
            seed: shared.config.seed,
            data_dir: self.fleet.defaults.data_dir.display().to_string(),
            beacon_port: shared.options.beacon_port.into(),
            cursor: self.cursor(),
            time: Some(SystemTime::now().into()),
            uptime: Some(duration_to_proto(shared.journal.started.elapsed())),
            lab_servers: shared.lab_servers(),
        }))
    }

    async fn get_dialect(
        &self,
        _: Request<v1::GetDialectRequest>,
    ) -> RpcResult<v1::GetDialectResponse> {
        Ok(Response::new(v1::GetDialectResponse {
            toml: self.fleet.shared.dialect.to_toml(),
            source: self.dialect_source.clone(),
        }))
    }
}
