//! The API's port: connections, their limits, and TLS.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::TaskTracker;

use super::Api;
use crate::server::host::pause_after_accept_error;

/// A client that answers no ping for so long has gone, and its calls end.
const KEEP_ALIVE: Duration = Duration::from_secs(20);
/// The first byte of every TLS handshake.
const TLS_HANDSHAKE: u8 = 0x16;
const USE_TLS: &str = "this port speaks TLS: use https://, or give vpodctl --ca";

#[derive(Clone)]
struct Port {
    api: Arc<Api>,
    router: Router,
    tls: Option<TlsAcceptor>,
}

/// Returns once the API is stopping and every connection has closed.
pub async fn serve(api: Arc<Api>, listener: TcpListener, router: Router, tls: Option<TlsAcceptor>) {
    let limit = api.fleet.shared.rules.limits.api_connections;
    let places = Arc::new(Semaphore::new(limit.min(Semaphore::MAX_PERMITS)));
    let connections = TaskTracker::new();
    let port = Port { api, router, tls };
    while let Some(accepted) = port
        .api
        .stopping
        .run_until_cancelled(listener.accept())
        .await
    {
        match (accepted, places.clone().try_acquire_owned()) {
            (Ok((stream, peer)), Ok(place)) => {
                let port = port.clone();
                connections.spawn(async move {
                    if let Err(error) = port.admit(stream).await {
                        tracing::info!(%peer, "an API connection failed: {error:#}");
                    }
                    drop(place);
                });
            }
            (Ok((stream, peer)), Err(_)) => {
                let cause = format!("the limit is {limit} connections (limits.api-connections)");
                tracing::warn!(%peer, "an API connection was turned away: {cause}");
                connections.spawn(turn_away(stream, "503 Service Unavailable", cause));
            }
            (Err(error), _) => {
                if let Some(pause) = pause_after_accept_error(&error) {
                    tracing::warn!("cannot accept an API connection: {error}");
                    tokio::time::sleep(pause).await;
                }
            }
        }
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

impl Port {
    async fn admit(&self, stream: TcpStream) -> anyhow::Result<()> {
        stream.set_nodelay(true)?;
        let patience = self.api.fleet.shared.rules.limits.handshake;
        let mut first = [0];
        let spoke = timeout(patience, stream.peek(&mut first));
        let Some(Ok(Ok(1))) = self.api.stopping.run_until_cancelled(spoke).await else {
            return Ok(());
        };
        match &self.tls {
            None => self.converse(stream).await,
            Some(_) if first != [TLS_HANDSHAKE] => {
                turn_away(stream, "400 Bad Request", USE_TLS.to_owned()).await;
                anyhow::bail!("it was in plain text, and {USE_TLS}");
            }
            Some(tls) => {
                self.converse(timeout(patience, tls.accept(stream)).await??)
                    .await
            }
        }
        Ok(())
    }

    /// A client may leave in any manner, so how the connection ends is of no interest.
    async fn converse(&self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let limits = &self.api.fleet.shared.rules.limits;
        let mut builder = Builder::new(TokioExecutor::new());
        builder.http1().timer(TokioTimer::new());
        builder
            .http2()
            .timer(TokioTimer::new())
            .max_concurrent_streams(limits.api_streams)
            .keep_alive_interval(KEEP_ALIVE)
            .keep_alive_timeout(KEEP_ALIVE);
        let service = TowerToHyperService::new(self.router.clone());
        let mut connection =
            std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
        if self
            .api
            .stopping
            .run_until_cancelled(connection.as_mut())
            .await
            .is_none()
        {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    }
}

/// Says why in HTTP/1.1, which a browser or curl shows.
async fn turn_away(mut stream: TcpStream, status: &str, cause: String) {
    let length = cause.len() + 1;
    let reply = format!(
        "HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {length}\r\n\
         connection: close\r\n\r\n{cause}\n"
    );
    let farewell = async {
        stream.write_all(reply.as_bytes()).await?;
        stream.shutdown().await?;
        // Closing on an unread request would reset the connection, and lose the reply.
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    };
    let _ = timeout(Duration::from_millis(200), farewell).await;
}
