//! Converts between proto3 JSON and protobuf, for any message in the descriptors.

use std::sync::LazyLock;

use bytes::Bytes;
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor, MethodDescriptor};
use serde_json::Value;
use tonic::Status;

use crate::api::DESCRIPTOR_SET;
use crate::api::json::{WITH_DEFAULTS, parse};
use crate::util::tasks::run_blocking_if_large;

/// The descriptors of the API, the health service and the details of errors.
static POOL: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let mut pool = DescriptorPool::global();
    for set in [
        DESCRIPTOR_SET,
        tonic_health::pb::FILE_DESCRIPTOR_SET,
        tonic_types::pb::FILE_DESCRIPTOR_SET,
    ] {
        pool.decode_file_descriptor_set(set)
            .expect("compiled-in descriptors are valid");
    }
    pool
});

/// The method at a path such as `/vpod.v1.PowerService/PowerOn`.
pub fn find_method(path: &str) -> Option<MethodDescriptor> {
    let (service, name) = path.strip_prefix('/')?.split_once('/')?;
    let service = POOL.get_service_by_name(service)?;
    service.methods().find(|method| method.name() == name)
}

pub async fn to_protobuf(descriptor: MessageDescriptor, json: Bytes) -> Result<Bytes, Status> {
    run_blocking_if_large(json.len(), move || {
        let text = crate::util::text::decode(&json);
        // An empty body is an empty request, so that `curl -X POST` is enough.
        if text.trim().is_empty() {
            return Ok(Bytes::new());
        }
        let message = parse(&descriptor, &text).map_err(|cause| {
            Status::invalid_argument(format!("not a valid {}: {cause}", descriptor.name()))
        })?;
        Ok(message.encode_to_vec().into())
    })
    .await
}

pub async fn from_protobuf(descriptor: MessageDescriptor, bytes: Bytes) -> Result<Vec<u8>, Status> {
    run_blocking_if_large(bytes.len(), move || {
        let message = DynamicMessage::decode(descriptor, bytes).map_err(internal)?;
        let mut writer = serde_json::Serializer::new(Vec::new());
        message
            .serialize_with_options(&mut writer, &WITH_DEFAULTS)
            .map_err(internal)?;
        Ok(writer.into_inner())
    })
    .await
}

/// An error's detail as JSON, if its type is known.
pub fn describe(type_name: &str, bytes: &[u8]) -> Option<Value> {
    let descriptor = POOL.get_message_by_name(type_name)?;
    let message = DynamicMessage::decode(descriptor, bytes).ok()?;
    let value = message.serialize_with_options(serde_json::value::Serializer, &WITH_DEFAULTS);
    value.ok()
}

fn internal(error: impl std::error::Error) -> Status {
    Status::internal(format!("a message could not be converted: {error}"))
}
