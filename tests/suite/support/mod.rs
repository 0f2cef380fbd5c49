//! Starts servers, runs `vpodctl`, calls the API, and plays a bare console.

mod grpc;
pub mod lab;
mod munga;
pub mod operator;
mod process;
mod program;
mod server;
pub mod site;
mod snapshot;

use std::io;
use std::time::{Duration, Instant};

pub use grpc::*;
pub use munga::*;
pub use process::*;
pub use program::*;
pub use serde_json::{Value, json};
pub use server::*;
pub use snapshot::*;

/// Only a failing test ever waits this long, so it can be generous to a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls for what the API cannot wait for, such as a file or a process.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// A read that has a timeout fails when a signal comes, and the system does not restart it.
pub fn uninterrupted<T>(mut read: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match read() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// The items of a JSON array.
#[track_caller]
pub fn items(value: &Value) -> &[Value] {
    value
        .as_array()
        .unwrap_or_else(|| panic!("{value} is no array"))
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().expect("a text")
}
