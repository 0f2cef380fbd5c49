//! The `[limits]` table of the config file. The manual shows the comment of each field.

use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Limits {
    /// The size of a Munga frame. A longer one closes its connection.
    pub munga_frame: ByteSize,
    /// The size of an egg.
    pub egg: ByteSize,
    /// The size of a launcher request.
    pub launcher_frame: ByteSize,
    /// The nesting of a launcher request.
    pub json_depth: usize,
    /// The size of a package.
    pub package: ByteSize,
    /// The size of a package's contents.
    pub package_unpacked: ByteSize,
    /// The number of a package's files and folders.
    pub package_entries: usize,
    /// The size of a pod's registered apps: their texts, and 256 bytes for each.
    pub app_list: ByteSize,
    /// The apps that run at once on a pod.
    pub running_apps: usize,
    /// The installs that are under way at once on a pod.
    pub installs: usize,
    /// The connections at once to one port of a pod.
    pub port_connections: usize,
    /// The faults of a pod.
    pub faults: usize,
    /// The time for each step of a handshake, and for an API connection's first request.
    #[serde(with = "humantime_serde")]
    pub handshake_timeout: Duration,
    /// The silence in an upload, an HTTP/1.1 request or a trace's download.
    #[serde(with = "humantime_serde")]
    pub stalled_upload_timeout: Duration,
    /// The time that a `postinstall.bat` may take.
    #[serde(with = "humantime_serde")]
    pub postinstall_timeout: Duration,
    /// The time that an adapter may take to say hello, to take a connection, or to handle its input.
    #[serde(with = "humantime_serde")]
    pub adapter_timeout: Duration,
    /// The pods of the server. Each also needs 3 open files, or 1 with `--no-manage`.
    pub pods: usize,
    /// The size of the events that are kept.
    pub journal: ByteSize,
    /// The size of the records of ended missions. The oldest without a breach go first.
    pub mission_history: ByteSize,
    /// The size of the past eggs that are kept for `verify` and traces. The oldest go first.
    pub egg_history: ByteSize,
    /// The traffic that `--record` keeps. Each poll and each reply takes about 170 bytes.
    pub recording: ByteSize,
    /// The connections to the API.
    pub api_connections: usize,
    /// The calls at once on one connection to the API. Further calls wait.
    pub api_streams: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            munga_frame: ByteSize::kib(64),
            egg: ByteSize::mib(4),
            launcher_frame: ByteSize::mib(4),
            json_depth: 64,
            package: ByteSize::gib(8),
            package_unpacked: ByteSize::gib(32),
            package_entries: 200_000,
            app_list: ByteSize::kib(512),
            running_apps: 256,
            installs: 8,
            port_connections: 64,
            faults: 64,
            handshake_timeout: Duration::from_secs(10),
            stalled_upload_timeout: Duration::from_secs(60),
            postinstall_timeout: Duration::from_secs(300),
            adapter_timeout: Duration::from_secs(10),
            pods: 10_000,
            journal: ByteSize::mib(64),
            mission_history: ByteSize::mib(64),
            egg_history: ByteSize::mib(16),
            recording: ByteSize::mib(64),
            api_connections: 1024,
            api_streams: 256,
        }
    }
}

impl Limits {
    /// Converts a size limit to a `usize`, saturating if it does not fit.
    pub fn length(size: ByteSize) -> usize {
        usize::try_from(size.as_u64()).unwrap_or(usize::MAX)
    }
}
