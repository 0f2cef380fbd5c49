//! Decides which API calls need the bearer token.

use std::sync::Arc;

use crate::api::Reason;
use crate::model::Refusal;
use crate::web::{Authorizer, Token};

/// Health checks need no token, because probes have no credentials and learn nothing about pods.
const HEALTH_SERVICE_PREFIX: &str = "/grpc.health.v1.Health/";

pub(super) fn authorize(token: Option<Token>) -> Authorizer {
    Arc::new(move |request| match &token {
        Some(token) if !request.uri().path().starts_with(HEALTH_SERVICE_PREFIX) => {
            let refuse = |cause| Refusal::new(Reason::TokenRefused, cause);
            token.check(request.headers()).map_err(refuse)?;
            Ok(())
        }
        _ => Ok(()),
    })
}
