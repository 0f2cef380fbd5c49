//! The API's port: connections, their limits, and TLS.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::response::IntoResponse;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, Request, StatusCode};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tonic::Status;
use tower::ServiceExt;

use super::Api;
use super::request_body::with_timeout;
use crate::model::{Limits, Refusal};
use crate::server::runtime::{API_HEADROOM, check_open_files, pause_after_accept_error};

/// The ping interval and timeout. A client that misses it is disconnected.
const KEEP_ALIVE: Duration = Duration::from_secs(20);
const MAX_PENDING_RESETS: usize = 1024;
/// How many over-limit connections stay open at once to be sent an error.
const MAX_REJECTED: usize = 64;
/// The first byte of every TLS handshake.
const TLS_HANDSHAKE: u8 = 0x16;
const USE_TLS: &str = "this port speaks TLS; use https://, or add --ca FILE to vpodctl";

/// Whether a connection's requests are served, or answered with an error.
enum Admission {
    Serve,
    Reject(StatusCode, Status),
}

#[derive(Clone)]
struct ApiPort {
    api: Arc<Api>,
    router: Router,
    tls: Option<TlsAcceptor>,
}

/// The tasks of rejected connections, oldest first. The oldest is closed when room is needed, so
/// that idle connections cannot keep a new client from getting its error message.
#[derive(Default)]
struct RejectedConnections(VecDeque<JoinHandle<()>>);

impl RejectedConnections {
    /// Closes the oldest connection if at least `count` are open, and returns whether it did.
    async fn evict_oldest(&mut self, count: usize) -> bool {
        self.0.retain(|task| !task.is_finished());
        if self.0.len() >= count
            && let Some(oldest) = self.0.pop_front()
        {
            oldest.abort();
            let _ = oldest.await;
            return true;
        }
        false
    }
}

/// Returns once the API is stopping and every connection has closed.
pub async fn serve(api: Arc<Api>, listener: TcpListener, router: Router, tls: Option<TlsAcceptor>) {
    let port = ApiPort { api, router, tls };
    let limit = port.limits().api_connections;
    let permits = Arc::new(Semaphore::new(limit.min(Semaphore::MAX_PERMITS)));
    let mut rejected = RejectedConnections::default();
    let connections = TaskTracker::new();
    let stopping = &port.api.stopping;
    let mut was_failing = false;
    while let Some(accepted) = stopping.run_until_cancelled(listener.accept()).await {
        let is_first_error = !std::mem::replace(&mut was_failing, accepted.is_err());
        let (stream, peer) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                if let Some(pause) = pause_after_accept_error(&error) {
                    if is_first_error {
                        tracing::warn!("cannot accept an API connection: {error}");
                    }
                    // Free a descriptor, but spare the newest connection: it awaits its error.
                    if !rejected.evict_oldest(2).await {
                        sleep(pause).await;
                    }
                }
                continue;
            }
        };
        let enough_files =
            check_open_files(&stream, API_HEADROOM).map_err(|error| error.to_string());
        let permit = enough_files.and_then(|()| {
            let permit = permits.clone().try_acquire_owned();
            permit.map_err(|_| format!("the limit is {limit} connections (limits.api-connections)"))
        });
        let (permit, admission) = match permit {
            Ok(permit) => (Some(permit), Admission::Serve),
            Err(cause) => {
                let is_flood = rejected.evict_oldest(MAX_REJECTED).await;
                if !is_flood {
                    tracing::warn!(remote_address = %peer, "an API connection was turned away: {cause}");
                }
                let busy = StatusCode::SERVICE_UNAVAILABLE;
                (None, Admission::Reject(busy, Refusal::limit(cause).into()))
            }
        };
        let port = port.clone();
        let is_rejected = permit.is_none();
        let task = connections.spawn(async move {
            if let Err(error) = port.handle(stream, admission).await {
                tracing::info!(remote_address = %peer, "an API connection failed: {error:#}");
            }
            drop(permit);
        });
        if is_rejected {
            rejected.0.push_back(task);
        }
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

impl ApiPort {
    fn limits(&self) -> &Limits {
        &self.api.fleet.shared.config.limits
    }

    async fn handle(&self, stream: TcpStream, admission: Admission) -> anyhow::Result<()> {
        stream.set_nodelay(true)?;
        let Some(tls) = &self.tls else {
            self.serve_http(stream, admission).await;
            return Ok(());
        };
        let step_timeout = self.limits().handshake_timeout;
        let mut first = [0];
        let peek = timeout(step_timeout, stream.peek(&mut first));
        let Some(Ok(Ok(1))) = self.api.stopping.run_until_cancelled(peek).await else {
            return Ok(());
        };
        if first != [TLS_HANDSHAKE] {
            let reject = Admission::Reject(StatusCode::BAD_REQUEST, Status::unavailable(USE_TLS));
            self.serve_http(stream, reject).await;
            anyhow::bail!("it was in plain text, and {USE_TLS}");
        }
        let stream = timeout(step_timeout, tls.accept(stream)).await??;
        self.serve_http(stream, admission).await;
        Ok(())
    }

    /// Ignores connection errors, because a client may disconnect in any way.
    async fn serve_http(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        admission: Admission,
    ) {
        let (router, is_served) = match admission {
            Admission::Serve => (self.router.clone(), true),
            Admission::Reject(code, status) => (error_router(code, status), false),
        };
        let step_timeout = self.limits().handshake_timeout;
        let body_timeout = self.limits().stalled_upload_timeout;
        let got_request = CancellationToken::new();
        let service = service_fn(|request: Request<Incoming>| {
            got_request.cancel();
            router.clone().oneshot(with_timeout(request, body_timeout))
        });
        let builder = self.http_builder();
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));

        // Pings start after HTTP/2's preface, so they miss a peer that stalls before its end.
        let idle = async {
            if timeout(step_timeout, got_request.cancelled()).await.is_ok() && is_served {
                std::future::pending().await
            }
        };
        tokio::select! {
            _ = &mut connection => return,
            _ = self.api.stopping.run_until_cancelled(idle) => {}
        }
        connection.as_mut().graceful_shutdown();
        let has_closed = timeout(step_timeout, &mut connection).await.is_ok();
        // A first request may have arrived just as the shutdown began. Let it finish.
        if !has_closed && is_served && got_request.is_cancelled() {
            let _ = connection.await;
        }
    }

    fn http_builder(&self) -> Builder<TokioExecutor> {
        let mut builder = Builder::new(TokioExecutor::new());
        builder
            .http1()
            .timer(TokioTimer::new())
            .header_read_timeout(self.limits().stalled_upload_timeout);
        builder
            .http2()
            .timer(TokioTimer::new())
            .max_concurrent_streams(self.limits().api_streams)
            // With h2's default limit, a client that cancels 21 calls at once is disconnected.
            .max_pending_accept_reset_streams(MAX_PENDING_RESETS)
            .keep_alive_interval(KEEP_ALIVE)
            .keep_alive_timeout(KEEP_ALIVE);
        builder
    }
}

/// Answers every request with the error: a status for gRPC, and text for a browser or curl.
fn error_router(code: StatusCode, status: Status) -> Router {
    Router::new().fallback(async move |headers: HeaderMap| {
        let content_type = headers.get(CONTENT_TYPE);
        if content_type.is_some_and(|name| name.as_bytes().starts_with(b"application/grpc")) {
            status.into_http::<Body>()
        } else {
            (code, format!("{}\n", status.message())).into_response()
        }
    })
}
