//! The gRPC `ServerService`, which returns the server's details, dialect and log, and redacts text.

use std::time::SystemTime;

use tonic::{Request, Response};

use super::{Api, RpcResult};
use crate::api::v1::server_service_server::ServerService;
use crate::api::{duration_to_proto, v1};
use crate::server::journal::secrets;
use crate::util::tasks::run_blocking;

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

    async fn redact_text(
        &self,
        request: Request<v1::RedactTextRequest>,
    ) -> RpcResult<v1::RedactTextResponse> {
        let texts = request.into_inner().texts;
        let redact_all = move || {
            let secrets = secrets::known();
            Vec::from_iter(texts.iter().map(|text| secrets.redact(text).into_owned()))
        };
        let texts = run_blocking(redact_all).await;
        Ok(Response::new(v1::RedactTextResponse { texts }))
    }

    async fn get_server_log(
        &self,
        request: Request<v1::GetServerLogRequest>,
    ) -> RpcResult<v1::GetServerLogResponse> {
        let after = self.position("after_cursor", &request.get_ref().after_cursor)?;
        let shared = self.fleet.shared.clone();
        let log = run_blocking(move || shared.log_after(after.unwrap_or(0))).await;
        Ok(Response::new(v1::GetServerLogResponse {
            lines: log.lines,
            dropped_line_count: log.dropped_line_count,
        }))
    }
}
