//! Calls the gRPC routes in this process, with messages that are already encoded.

use std::time::Duration;

use axum::Router;
use bytes::{Buf, BufMut, Bytes};
use http::HeaderMap;
use http::request::Parts;
use http::uri::PathAndQuery;
use tonic::client::Grpc;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::metadata::MetadataMap;
use tonic::{Request, Status, Streaming};

use crate::api::LEASE_METADATA;

pub type Replies = Streaming<Bytes>;

/// Makes a gRPC call. On the wire a unary call is a stream of one reply, so this serves unary and
/// streaming calls.
pub async fn call(
    grpc: Router,
    original: Parts,
    message: Bytes,
    timeout: Option<Duration>,
) -> Result<Replies, Status> {
    let mut headers = HeaderMap::new();
    if let Some(lease) = original.headers.get(LEASE_METADATA) {
        headers.insert(LEASE_METADATA, lease.clone());
    }
    let metadata = MetadataMap::from_headers(headers);
    let mut request = Request::from_parts(metadata, original.extensions, message);
    if let Some(timeout) = timeout {
        request.set_timeout(timeout);
    }
    let path = PathAndQuery::try_from(original.uri.path())
        .map_err(|error| Status::invalid_argument(error.to_string()))?;
    let mut client = Grpc::new(grpc).max_decoding_message_size(usize::MAX);
    let response = client.server_streaming(request, path, Passthrough).await?;
    Ok(response.into_inner())
}

/// Passes encoded messages through unchanged.
struct Passthrough;

impl Codec for Passthrough {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Passthrough {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, message: Bytes, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put(message);
        Ok(())
    }
}

impl Decoder for Passthrough {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}
