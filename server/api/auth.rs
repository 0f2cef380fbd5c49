//! Which calls need the token.

use std::sync::Arc;

use crate::api::Reason;
use crate::model::Refusal;
use crate::web::{Authorizer, Token};

/// Probes have no credentials, and health tells nothing of any pod.
const OPEN_PREFIX: &str = "/grpc.health.v1.Health/";

pub(super) fn authorize(token: Option<Token>) -> Authorizer {
    Arc::new(move |request| match &token {
        Some(token) if !request.uri().path().starts_with(OPEN_PREFIX) => {
            let refuse = |cause| Refusal::new(Reason::TokenRefused, cause);
            Ok(token.check(request.headers()).map_err(refuse)?)
        }
        _ => Ok(()),
    })
}
