//! Claims open files, and keeps connections from taking the last of them. With none left the server
//! could not even accept a connection in order to refuse it, and its peers would wait in silence.

use tokio::net::TcpStream;

/// Consoles' connections must leave this many open files for the API, the disk and restarting
/// games.
pub const CONSOLE_HEADROOM: u64 = 32;
/// The API's connections must leave this many open files, so that the next client can be told why
/// it is refused.
pub const API_HEADROOM: u64 = 8;

#[derive(Debug, thiserror::Error)]
#[error("the server is near its limit of {0} open files (ulimit -n)")]
pub struct FewOpenFiles(u64);

/// Raises the limit on open files as far as it goes, and returns it. Call this before the first
/// thread starts.
pub fn claim_open_files(pods: usize) -> u64 {
    let limit = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(u64::MAX);
    // Each pod is expected to need three ports and two connections from consoles.
    grow_table((pods as u64 * 5 + 1000).min(limit.saturating_sub(1)));
    limit
}

/// Linux doubles its table of descriptors when it is full, and in a process with threads each
/// doubling blocks for an RCU grace period: tens of milliseconds. The table never shrinks.
#[cfg(target_os = "linux")]
fn grow_table(descriptor: u64) {
    let descriptor = descriptor.try_into().unwrap_or(i32::MAX);
    let _ = rustix::io::fcntl_dupfd_cloexec(std::io::stderr(), descriptor);
}

#[cfg(not(target_os = "linux"))]
fn grow_table(_descriptor: u64) {}

/// Fails if fewer than `headroom` open files are left. A new descriptor gets the lowest free
/// number, so the accepted socket's number says how many are in use.
#[cfg(unix)]
pub fn check_open_files(accepted: &TcpStream, headroom: u64) -> Result<(), FewOpenFiles> {
    let in_use = u64::from(std::os::fd::AsRawFd::as_raw_fd(accepted).unsigned_abs()) + 1;
    match rlimit::Resource::NOFILE.get_soft() {
        Ok(limit) if in_use + headroom > limit => Err(FewOpenFiles(limit)),
        _ => Ok(()),
    }
}

/// Windows has no such limit on sockets.
#[cfg(not(unix))]
pub fn check_open_files(_accepted: &TcpStream, _to_leave: u64) -> Result<(), FewOpenFiles> {
    Ok(())
}
