//! Serves the page from `vpodctl`. It listens only on loopback, and the page's data comes from
//! `vpodctl` and not from a server.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use axum::Router;
use axum::routing::get;
use http::header::CONTENT_TYPE;
use tonic::transport::server::{Server, TcpIncoming};

use super::{HostPolicy, assets, guard};

pub struct Loopback {
    pub address: SocketAddr,
    incoming: TcpIncoming,
}

impl Loopback {
    /// Listens on a loopback port. Port 0 picks any free port.
    pub fn bind(port: u16) -> io::Result<Self> {
        let incoming = TcpIncoming::bind((Ipv4Addr::LOCALHOST, port).into())?;
        Ok(Self {
            address: incoming.local_addr()?,
            incoming: incoming.with_nodelay(Some(true)),
        })
    }

    /// `source` is one of those in `page/core/source.js`, and `routes` has the calls that it makes.
    pub async fn serve(self, source: &str, routes: Router) -> Result<(), tonic::transport::Error> {
        let module = format!("export const SOURCE = {source:?};\n");
        let module = ([(CONTENT_TYPE, assets::JAVASCRIPT)], module);
        let router =
            routes
                .route("/core/source.js", get(module))
                .fallback(get(async |uri: http::Uri| {
                    assets::find(uri.path()).ok_or(http::StatusCode::NOT_FOUND)
                }));
        let router = guard(router, HostPolicy { any_host: false });
        let server = Server::builder().accept_http1(true);
        server.serve_with_incoming(router, self.incoming).await
    }
}
