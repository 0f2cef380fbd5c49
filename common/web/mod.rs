//! The HTTP side of both programs: the display page for browsers, and every RPC as JSON.
//!
//! Nothing here knows a pod. JSON calls are transcoded onto the gRPC routes, and the page makes
//! only such calls.

mod assets;
mod connect;
mod fault_schema;
mod guard;
mod loopback;
mod token;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, Method, Version};
use tonic::Status;
use tower::ServiceExt;

pub use connect::{error_response, message_envelope};
pub use guard::{HostPolicy, guard};
pub use loopback::Loopback;
pub use token::Token;

/// Authorizes a call by its headers alone, so that an unauthorized body is never parsed.
pub type Authorizer = Arc<dyn Fn(&Request) -> Result<(), Status> + Send + Sync>;

/// Adds the page and the JSON calls to the gRPC routes. Serve it inside [`guard`].
pub fn router(grpc: Router, authorize: Authorizer) -> Router {
    Router::new()
        .fallback(dispatch)
        .with_state((grpc, authorize))
}

async fn dispatch(
    State((grpc, authorize)): State<(Router, Authorizer)>,
    request: Request,
) -> Response {
    if is_grpc(&request) {
        return match authorize(&request) {
            Ok(()) => grpc.oneshot(request).await.into_response(),
            Err(refusal) => refusal.into_http(),
        };
    }
    if matches!(*request.method(), Method::GET | Method::HEAD)
        && let Some(file) = assets::find(request.uri().path())
    {
        return file;
    }
    connect::serve(grpc, &authorize, request).await
}

fn is_grpc(request: &Request) -> bool {
    let grpc_types = ["application/grpc", "application/grpc+proto"];
    request.version() == Version::HTTP_2
        && request.method() == Method::POST
        && grpc_types.contains(&media_type(request.headers()))
}

/// The content type without parameters such as `charset`.
fn media_type(headers: &HeaderMap) -> &str {
    let value = headers.get(CONTENT_TYPE).and_then(|v| v.to_str().ok());
    let media_type = value.and_then(|value| value.split(';').next());
    media_type.unwrap_or_default().trim()
}
