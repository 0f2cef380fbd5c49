//! The trace file, which the server writes and `vpodctl` reads. `docs/reference/traces.md` has its format.

mod events;
mod files;
mod gaps;
mod lab;
mod locate;
mod read;
mod redact;
pub mod traffic;
mod write;

pub use gaps::{ALL_GAP_KINDS, gap_warnings};
pub use read::{Archive, ReadError};
pub use write::{LabPart, WriteError, Writer, breaches_of, join, server_log_of};

pub const FORMAT_VERSION: u32 = 2;
/// The limit on the total size of a trace's entries. No larger trace is written or read.
pub const MAX_UNPACKED_BYTES: u64 = 1 << 30;
/// The limit on the size of the manifest, of one event and of one egg.
const MAX_PART_BYTES: u64 = 64 << 20;

const MANIFEST: &str = "server.json";
const LAB_MANIFEST: &str = "lab.json";
const EVENTS: &str = "events.jsonl";
const MISSIONS: &str = "missions.jsonl";
const OUTPUT: &str = "output.txt";
const SERVER_LOG: &str = "server.log";
const TRAFFIC: &str = "traffic.pcapng";
