//! The `[limits]` table of the config file.

use std::time::Duration;

use bytesize::ByteSize;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Limits {
    pub munga_frame: ByteSize,
    pub egg: ByteSize,
    pub launcher_frame: ByteSize,
    pub json_depth: usize,
    pub package: ByteSize,
    pub package_unpacked: ByteSize,
    pub package_entries: usize,
    /// The most text that all the registered apps of one pod may have.
    pub app_list: ByteSize,
    pub running_apps: usize,
    /// The most installs under way at once on one pod.
    pub installs: usize,
    /// The most connections at once to one port of one pod.
    pub port_connections: usize,
    pub faults: usize,
    #[serde(with = "humantime_serde")]
    pub handshake_timeout: Duration,
    #[serde(with = "humantime_serde")]
    pub stalled_upload_timeout: Duration,
    #[serde(with = "humantime_serde")]
    pub postinstall_timeout: Duration,
    /// How long an adapter may take to say hello, to take a session, or to handle its input.
    #[serde(with = "humantime_serde")]
    pub adapter_timeout: Duration,
    pub pods: usize,
    pub journal: ByteSize,
    /// The limit on the records of missions that have ended.
    pub missions: ByteSize,
    /// The most bytes of past eggs that are kept for traces.
    pub egg_history: ByteSize,
    /// The traffic that `--record` keeps.
    pub recording: ByteSize,
    pub api_connections: usize,
    /// The most calls at once on one connection to the API.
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
            missions: ByteSize::mib(64),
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
