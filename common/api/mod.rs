//! The gRPC API, generated from `proto/`, and the API helpers that server and client share.

pub mod client;
mod convert;
pub mod fault_schema;
pub mod json;
pub mod local;
pub mod missions;
pub mod reason;

use std::sync::LazyLock;

use prost_reflect::DescriptorPool;

pub use convert::{
    MAX_SECONDS, duration_to_proto, enum_words, page_size, position_of, shifted, split_cursor,
};
pub use reason::Reason;

/// The messages and services of package `vpod.v1`.
#[allow(clippy::large_enum_variant)]
pub mod v1 {
    tonic::include_proto!("vpod.v1");
}

/// The contract with adapters, in package `vpod.adapter.v1`.
pub mod adapter {
    #[allow(clippy::large_enum_variant)]
    pub mod v1 {
        tonic::include_proto!("vpod.adapter.v1");
    }
}

/// The encoded descriptors of `proto/` and its imports, with their comments.
pub const DESCRIPTOR_SET: &[u8] = tonic::include_file_descriptor_set!("descriptors");

/// The descriptors, for turning any message into proto3 JSON and back.
pub static DESCRIPTORS: LazyLock<DescriptorPool> = LazyLock::new(|| {
    DescriptorPool::decode(DESCRIPTOR_SET).expect("the build script wrote valid descriptors")
});

/// The call metadata that carries a lease's token.
pub const LEASE_METADATA: &str = "vpod-lease";

/// The API's port when pods use the standard Munga port.
pub const DEFAULT_PORT: u16 = 7501;
