//! A gRPC status in Connect's form.

use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use http::StatusCode;
use http::header::{CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE};
use prost::Message;
use serde_json::{Value, json};
use tonic::{Code, Status};

use super::{UNARY_TYPE, json::describe};

/// The response of a unary call that failed.
pub fn error_response(status: &Status) -> Response {
    let (_, number) = connect_code(status.code());
    let http_status = StatusCode::from_u16(number).expect("the table has valid statuses");
    let body = to_json(status).to_string();
    let mut response = (http_status, [(CONTENT_TYPE, UNARY_TYPE)], body).into_response();
    if status.code() == Code::Unauthenticated {
        let scheme = HeaderValue::from_static("Bearer");
        response.headers_mut().insert(WWW_AUTHENTICATE, scheme);
    }
    response
}

pub fn to_json(status: &Status) -> Value {
    let details = tonic_types::Status::decode(status.details()).unwrap_or_default();
    json!({
        "code": connect_code(status.code()).0,
        "message": status.message(),
        "details": details.details.iter().map(detail_to_json).collect::<Value>(),
    })
}

/// Writes one detail of an error. Its `debug` member repeats the value as JSON, for callers that
/// have no protobuf library.
fn detail_to_json(detail: &prost_types::Any) -> Value {
    let type_name = detail.type_url.rsplit('/').next().unwrap_or_default();
    json!({
        "type": type_name,
        "value": STANDARD_NO_PAD.encode(&detail.value),
        "debug": describe(type_name, &detail.value),
    })
}

/// The name and the HTTP status that the protocol gives each code.
fn connect_code(code: Code) -> (&'static str, u16) {
    match code {
        Code::Cancelled => ("canceled", 499),
        Code::Ok | Code::Unknown => ("unknown", 500),
        Code::InvalidArgument => ("invalid_argument", 400),
        Code::DeadlineExceeded => ("deadline_exceeded", 504),
        Code::NotFound => ("not_found", 404),
        Code::AlreadyExists => ("already_exists", 409),
        Code::PermissionDenied => ("permission_denied", 403),
        Code::ResourceExhausted => ("resource_exhausted", 429),
        Code::FailedPrecondition => ("failed_precondition", 400),
        Code::Aborted => ("aborted", 409),
        Code::OutOfRange => ("out_of_range", 400),
        Code::Unimplemented => ("unimplemented", 501),
        Code::Internal => ("internal", 500),
        Code::Unavailable => ("unavailable", 503),
        Code::DataLoss => ("data_loss", 500),
        Code::Unauthenticated => ("unauthenticated", 401),
    }
}
