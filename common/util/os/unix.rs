//! Pipes and signals on Unix.
#![expect(
    unsafe_code,
    reason = "no safe call handles signals or takes an inherited socket"
)]

use std::mem::MaybeUninit;
use std::os::fd::{FromRawFd, RawFd};
use std::{io, ptr};

use rustix::fs::FileType;
use rustix::io::{FdFlags, fcntl_setfd};
use tokio::net::UnixStream;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Whether another program holds the other end of standard input. Node.js and some shells make
/// their pipes from sockets.
pub fn stdin_is_pipe() -> bool {
    rustix::fs::fstat(io::stdin()).is_ok_and(|stat| {
        let kind = FileType::from_raw_mode(stat.st_mode);
        matches!(kind, FileType::Fifo | FileType::Socket)
    })
}

/// Listens for SIGHUP, unless this program was started to ignore it, as by `nohup`.
pub fn hangups() -> io::Result<Option<Signal>> {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only fills in `action`, for which zeroes are valid too.
    let is_ignored = unsafe {
        libc::sigaction(libc::SIGHUP, ptr::null(), action.as_mut_ptr()) == 0
            && action.assume_init().sa_sigaction == libc::SIG_IGN
    };
    let listen = || signal(SignalKind::hangup());
    (!is_ignored).then(listen).transpose()
}

/// Lets this program and its children use the terminal from a background process group. Changing
/// its settings then works, and reading from it fails, where either would stop the whole group.
pub fn ignore_terminal_stops() {
    for signal in [libc::SIGTTOU, libc::SIGTTIN] {
        // SAFETY: ignoring a signal runs no code of ours.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
}

/// Takes the non-blocking socket that the parent left open for this process. Call it once.
pub fn inherited_socket(number: RawFd) -> io::Result<UnixStream> {
    // SAFETY: nothing else in this process knows the descriptor, and a bad one fails the next call.
    let socket = unsafe { std::os::unix::net::UnixStream::from_raw_fd(number) };
    fcntl_setfd(&socket, FdFlags::CLOEXEC)?;
    UnixStream::from_std(socket)
}
