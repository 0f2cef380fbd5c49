//! The trace file, which the server writes and `vpodctl` reads. `docs/traces.md` has its format.

mod read;
pub mod traffic;
mod write;

pub use read::{Archive, ReadError};
pub use write::{WriteError, Writer};

pub const FORMAT_VERSION: u32 = 1;
/// Of all the entries of a trace. No larger one is written or read.
pub const MAX_UNPACKED_BYTES: u64 = 1 << 30;

const MANIFEST: &str = "server.json";
const EVENTS: &str = "events.jsonl";
const TRAFFIC: &str = "traffic.pcapng";
