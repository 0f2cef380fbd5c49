//! Streams a trace to its caller.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout;
use tonic::{Request, Response, Status};

use super::watch::HEARTBEAT;
use super::{Api, RpcResult, errors};
use crate::api::v1::trace_service_server::TraceService;
use crate::api::v1::{self, SaveTraceResponse};
use crate::model::Refusal;
use crate::server::fleet::{Fleet, TraceRequest};
use crate::trace::WriteError;
use crate::util::tasks::run_blocking;

/// The number of traces is limited, because each is in memory until its caller has read it.
pub(super) const TRACES_AT_ONCE: usize = 8;
const CHUNK_BYTES: usize = 256 << 10;

/// One piece of the trace file. `Ok(None)` marks the end of the file.
type Chunk = Result<Option<SaveTraceResponse>, Status>;

#[tonic::async_trait]
impl TraceService for Api {
    type SaveTraceStream = BoxStream<'static, Result<SaveTraceResponse, Status>>;

    async fn save_trace(
        &self,
        request: Request<v1::SaveTraceRequest>,
    ) -> RpcResult<Self::SaveTraceStream> {
        let (metadata, _, request) = request.into_parts();
        let filter = self.filter(&metadata, request.pods.as_ref(), &[])?;
        let after = self.position("after_cursor", &request.after_cursor)?;
        let mission_number = request.mission;
        if mission_number != 0 && after.is_some() {
            let problem = "a mission has its own start, so give no after_cursor with it";
            return Err(Refusal::invalid("mission", problem).into());
        }
        let mut request = TraceRequest {
            filter,
            after: after.unwrap_or(0),
            mission: None,
            failure: request.failure,
            command_output: request.command_output,
        };
        let mut instances = self.fleet.all();
        instances.retain(|instance| request.filter.has_pod(instance.number()));
        self.drain_input(&instances).await;
        self.fleet.shared.mark_gaps();
        if mission_number != 0 {
            request.narrow_to(self.fleet.kept_mission(mission_number)?)?;
        }

        let (sender, receiver) = mpsc::channel(1);
        tokio::spawn(write_and_send_trace(
            self.fleet.clone(),
            self.trace_permits.clone(),
            request,
            sender,
        ));
        let state = (receiver, self.stopping.clone());
        let chunks = stream::try_unfold(state, |(mut receiver, stopping)| async move {
            let next = stopping.run_until_cancelled(timeout(HEARTBEAT, receiver.recv()));
            let next = next.await.ok_or_else(errors::stopping)?;
            let response = match next {
                Ok(Some(chunk)) => chunk?,
                Ok(None) => {
                    let cause = "the trace was not read in time (limits.stalled-upload-timeout)";
                    return Err(Refusal::limit(cause).into());
                }
                // An empty chunk is the heartbeat while the trace is being written.
                Err(_) => Some(SaveTraceResponse::default()),
            };
            Ok(response.map(|response| (response, (receiver, stopping))))
        });
        Ok(Response::new(chunks.boxed()))
    }
}

async fn write_and_send_trace(
    fleet: Arc<Fleet>,
    permits: Arc<Semaphore>,
    request: TraceRequest,
    sender: mpsc::Sender<Chunk>,
) {
    let _permit = tokio::select! {
        permit = permits.acquire() => permit,
        () = sender.closed() => return,
    };
    let stall_timeout: Duration = fleet.shared.config.limits.stalled_upload_timeout;
    let trace = match run_blocking(move || fleet.write_trace(request)).await {
        Ok(trace) => trace,
        Err(error) => {
            let refusal = match error {
                WriteError::TooLarge => Refusal::limit(error),
                WriteError::Other(_) => Refusal::storage(error),
            };
            let _ = sender.send(Err(refusal.into())).await;
            return;
        }
    };
    let chunks = trace
        .file
        .chunks(CHUNK_BYTES)
        .map(|chunk| SaveTraceResponse {
            data: chunk.to_vec(),
            warnings: Vec::new(),
        });
    let last = (!trace.warnings.is_empty()).then_some(SaveTraceResponse {
        data: Vec::new(),
        warnings: trace.warnings,
    });
    for chunk in chunks.chain(last).map(Some).chain([None]) {
        if sender.send_timeout(Ok(chunk), stall_timeout).await.is_err() {
            return;
        }
    }
}
