//! The Connect protocol with JSON, transcoded onto the gRPC routes from the descriptors.
//!
//! Each call is relayed as an in-process gRPC call, so both protocols share every check and error.

mod error;
mod json;
mod relay;

use std::convert::Infallible;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bytes::{BufMut, Bytes};
use futures_util::stream;
use http::header::{ALLOW, CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use prost_reflect::MethodDescriptor;
use serde_json::json;
use tokio::time::Instant;
use tonic::Status;

use super::{Authorizer, media_type};
pub use error::error_response;
use relay::Replies;

const UNARY_TYPE: &str = "application/json";
const STREAM_TYPE: &str = "application/connect+json";
const TIMEOUT_HEADER: &str = "connect-timeout-ms";
const REQUEST_LIMIT: usize = 4 << 20;

/// The flags that begin an envelope.
const MESSAGE: u8 = 0;
const END_OF_STREAM: u8 = 2;

pub async fn serve(grpc: Router, authorize: &Authorizer, request: Request) -> Response {
    let path = request.uri().path();
    let Some(method) = json::find_method(path) else {
        let cause = format!("{path} is no method; a call is POST /vpod.v1.Service/Method");
        let error = error_response(&Status::unimplemented(cause));
        return (StatusCode::NOT_FOUND, error).into_response();
    };
    if request.method() != Method::POST {
        let error = error_response(&Status::invalid_argument(format!("{path} needs POST")));
        return (StatusCode::METHOD_NOT_ALLOWED, [(ALLOW, "POST")], error).into_response();
    }
    // Requiring these content types stops cross-site requests: another site needs a CORS preflight
    // to send them, and none is granted.
    let is_streaming = method.is_server_streaming();
    let content_type = if is_streaming {
        STREAM_TYPE
    } else {
        UNARY_TYPE
    };
    if !media_type(request.headers()).eq_ignore_ascii_case(content_type) {
        let cause = format!("{path} needs the header Content-Type: {content_type}");
        let error = error_response(&Status::invalid_argument(cause));
        let accepted = [("accept-post", content_type)];
        return (StatusCode::UNSUPPORTED_MEDIA_TYPE, accepted, error).into_response();
    }

    let call = match authorize(&request) {
        Ok(()) => Call::start(grpc, method, request).await,
        Err(refusal) => Err(refusal),
    };
    let body = if is_streaming {
        stream_body(call)
    } else {
        match unary_body(call).await {
            Ok(body) => body,
            Err(status) => return error_response(&status),
        }
    };
    ([(CONTENT_TYPE, content_type)], body).into_response()
}

/// A relayed call in progress.
struct Call {
    method: MethodDescriptor,
    replies: Replies,
    deadline: Option<Instant>,
}

impl Call {
    async fn start(
        grpc: Router,
        method: MethodDescriptor,
        request: Request,
    ) -> Result<Self, Status> {
        let (parts, body) = request.into_parts();
        refuse_compression(&parts.headers)?;
        let timeout = parts.headers.get(TIMEOUT_HEADER).map(parse_timeout);
        let timeout = timeout.transpose()?;
        let deadline = timeout.map(|timeout| Instant::now() + timeout);
        let replies = with_deadline(deadline, async {
            let mut text = read_body(body).await?;
            if method.is_server_streaming() {
                text = open_envelope(&text)?;
            }
            let message = json::to_protobuf(method.input(), text).await?;
            relay::call(grpc, parts, message, timeout).await
        })
        .await?;
        Ok(Self {
            method,
            replies,
            deadline,
        })
    }

    /// The next reply as JSON, or `None` once the call has succeeded.
    async fn next(&mut self) -> Result<Option<Vec<u8>>, Status> {
        let Some(reply) = with_deadline(self.deadline, self.replies.message()).await? else {
            return Ok(None);
        };
        let json = json::from_protobuf(self.method.output(), reply).await?;
        Ok(Some(json))
    }
}

async fn unary_body(call: Result<Call, Status>) -> Result<Body, Status> {
    let mut call = call?;
    let reply = call.next().await?;
    let reply = reply.ok_or_else(|| Status::internal("the call ended with no response"))?;
    Ok(reply.into())
}

/// Builds the body of a streaming call. It fetches a reply only when the socket can take it, so
/// that replies do not pile up for a slow reader.
fn stream_body(call: Result<Call, Status>) -> Body {
    Body::from_stream(stream::unfold(Some(call), |call| async {
        let outcome = match call? {
            Ok(mut call) => call.next().await.map(|reply| (reply, call)),
            Err(status) => Err(status),
        };
        let (bytes, rest) = match outcome {
            Ok((Some(reply), call)) => (message_envelope(&reply), Some(Ok(call))),
            Ok((None, _)) => (envelope(END_OF_STREAM, b"{}"), None),
            Err(status) => {
                let end = json!({ "error": error::to_json(&status) }).to_string();
                (envelope(END_OF_STREAM, end.as_bytes()), None)
            }
        };
        Some((Ok::<_, Infallible>(bytes), rest))
    }))
}

/// Wraps one JSON message of a stream in its envelope.
pub fn message_envelope(json: &[u8]) -> Vec<u8> {
    envelope(MESSAGE, json)
}

fn envelope(flags: u8, payload: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(5 + payload.len());
    bytes.put_u8(flags);
    bytes.put_u32(payload.len() as u32);
    bytes.put_slice(payload);
    bytes
}

fn open_envelope(body: &Bytes) -> Result<Bytes, Status> {
    match body.split_first_chunk::<5>() {
        Some((&[MESSAGE, ref length @ ..], payload))
            if u32::from_be_bytes(*length) as usize == payload.len() =>
        {
            Ok(body.slice_ref(payload))
        }
        _ => Err(Status::invalid_argument(
            "a stream's request is one envelope: a zero byte, the length of the JSON as four \
             big-endian bytes, and the JSON",
        )),
    }
}

async fn read_body(body: Body) -> Result<Bytes, Status> {
    let too_large = || {
        let limit = REQUEST_LIMIT >> 20;
        Status::resource_exhausted(format!("the request is over the limit of {limit} MiB"))
    };
    if body.size_hint().lower() > REQUEST_LIMIT as u64 {
        return Err(too_large());
    }
    match Limited::new(body, REQUEST_LIMIT).collect().await {
        Ok(body) => Ok(body.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(too_large()),
        Err(error) => Err(Status::cancelled(format!("the request broke off: {error}"))),
    }
}

fn refuse_compression(headers: &HeaderMap) -> Result<(), Status> {
    for name in [CONTENT_ENCODING.as_str(), "connect-content-encoding"] {
        if let Some(encoding) = headers.get(name).filter(|value| *value != "identity") {
            let cause = format!("{name} {encoding:?} is not supported; use identity");
            return Err(Status::unimplemented(cause));
        }
    }
    Ok(())
}

fn parse_timeout(value: &HeaderValue) -> Result<Duration, Status> {
    let digits = value.to_str().ok().filter(|digits| digits.len() <= 10);
    let millis = digits.and_then(|digits| digits.parse().ok());
    millis.map(Duration::from_millis).ok_or_else(|| {
        let cause = format!("Connect-Timeout-Ms is {value:?}; it takes up to 10 digits");
        Status::invalid_argument(cause)
    })
}

async fn with_deadline<T>(
    deadline: Option<Instant>,
    work: impl Future<Output = Result<T, Status>>,
) -> Result<T, Status> {
    let Some(deadline) = deadline else {
        return work.await;
    };
    match tokio::time::timeout_at(deadline, work).await {
        Ok(result) => result,
        Err(_) => Err(Status::deadline_exceeded(
            "the call ran past its Connect-Timeout-Ms",
        )),
    }
}
