//! Keeps other sites in the user's browser from reading or commanding the server.

use std::net::IpAddr;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{self, Next};
use axum::response::Response;
use http::header::{self, HeaderValue};
use http::uri::Authority;
use tonic::Status;

use super::{connect, is_grpc};

/// Which `Host` headers are accepted.
#[derive(Clone, Copy, Debug)]
pub struct HostPolicy {
    /// Set if calls need a token or a client certificate. Otherwise only loopback names pass, to
    /// stop DNS rebinding.
    pub any_host: bool,
}

const SECURITY_HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
];

/// Checks `Host` and `Origin` for every route, and adds the security headers.
pub fn guard(router: Router, hosts: HostPolicy) -> Router {
    router.layer(middleware::from_fn_with_state(hosts, check_request))
}

async fn check_request(State(hosts): State<HostPolicy>, request: Request, next: Next) -> Response {
    // A gRPC call without Origin is not from a browser. Browsers put Origin on every POST, and
    // scripts cannot remove it.
    if is_grpc(&request) && !request.headers().contains_key(header::ORIGIN) {
        return next.run(request).await;
    }
    let mut response = match check_host_and_origin(&request, hosts) {
        Ok(()) => next.run(request).await,
        Err(refusal) => connect::error_response(&refusal),
    };
    for (name, value) in SECURITY_HEADERS {
        let value = HeaderValue::from_static(value);
        response.headers_mut().insert(name, value);
    }
    response
}

fn check_host_and_origin(request: &Request, hosts: HostPolicy) -> Result<(), Status> {
    let host = addressed_host(request)
        .ok_or_else(|| Status::invalid_argument("the request has no valid Host header"))?;
    if !hosts.any_host && !is_loopback(host.host()) {
        return Err(Status::permission_denied(format!(
            "the Host {host} is not a loopback name; use localhost or 127.0.0.1, or start the \
             server with --token-file"
        )));
    }
    match request.headers().get(header::ORIGIN) {
        Some(origin) if !is_origin_of(origin, &host) => Err(Status::permission_denied(format!(
            "the Origin {origin:?} is another site; only the server's own page may call it"
        ))),
        _ => Ok(()),
    }
}

/// HTTP/2 names the host in the URI, and HTTP/1.1 in a header.
fn addressed_host(request: &Request) -> Option<Authority> {
    let header = request.headers().get(header::HOST);
    let in_header = || header?.to_str().ok()?.parse().ok();
    request.uri().authority().cloned().or_else(in_header)
}

fn is_loopback(host: &str) -> bool {
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback(),
        Err(_) => host.eq_ignore_ascii_case("localhost"),
    }
}

fn is_origin_of(origin: &HeaderValue, host: &Authority) -> bool {
    let parts = origin.to_str().ok().and_then(|text| text.split_once("://"));
    matches!(parts, Some(("http" | "https", authority)) if host == authority)
}
