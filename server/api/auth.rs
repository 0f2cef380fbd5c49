//! Bearer tokens.

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::{HeaderMap, StatusCode};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tonic::{Code, Status};

use crate::server::pod::Refusal;
use crate::wire::api::reason;

/// Probes have no credentials, and health tells nothing of any pod.
const OPEN_PREFIX: &str = "/grpc.health.v1.Health/";

/// Kept as its hash, so that a comparison takes the same time for a guess of any length.
#[derive(Clone)]
pub struct Token([u8; 32]);

impl Token {
    pub fn new(secret: &str) -> Self {
        Self(Sha256::digest(secret).into())
    }

    fn check(&self, headers: &HeaderMap) -> Result<(), &'static str> {
        let header = headers
            .get(AUTHORIZATION)
            .and_then(|value| value.to_str().ok());
        let offered = header.and_then(|value| value.split_once(' '));
        let offered = offered.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let (_, secret) =
            offered.ok_or("this server needs its token, as `authorization: Bearer TOKEN`")?;
        let is_right = bool::from(Self::new(secret.trim()).0.ct_eq(&self.0));
        is_right
            .then_some(())
            .ok_or("the token is not this server's")
    }
}

/// For gRPC routes, which refuse with a status.
pub(super) fn guard_calls(routes: Router, token: Option<Token>) -> Router {
    guard(routes, token, |cause| {
        let refusal = Refusal::new(Code::Unauthenticated, reason::TOKEN_REFUSED, cause);
        Status::from(refusal).into_http::<Body>()
    })
}

pub(super) fn guard_plain(routes: Router, token: Option<Token>) -> Router {
    guard(routes, token, |cause| {
        (
            StatusCode::UNAUTHORIZED,
            [(WWW_AUTHENTICATE, "Bearer")],
            cause,
        )
            .into_response()
    })
}

fn guard(routes: Router, token: Option<Token>, refuse: fn(&'static str) -> Response) -> Router {
    let Some(token) = token else { return routes };
    routes.layer(from_fn(move |request: Request, next: Next| {
        let verdict = match request.uri().path().starts_with(OPEN_PREFIX) {
            true => Ok(()),
            false => token.check(request.headers()),
        };
        async move {
            match verdict {
                Ok(()) => next.run(request).await,
                Err(cause) => refuse(cause),
            }
        }
    }))
}
