//! What the server tells the fixture or the run that has started it with `--owned`.
//!
//! Each message is one line of JSON on standard output, which then carries nothing else. A ready
//! file would not do, since Windows may refuse to open a file that has just been renamed. Each
//! package ships its own server, so this is no stable interface.

use std::io::Write;

use serde::Serialize;

use super::ready_file::Ready;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Message<'a> {
    /// The owner shows this text to the user. It may come only before `Ready`.
    Warning(&'a str),
    Ready(&'a Ready),
    /// Another server waits for this one's addresses. A fixture then ends this server between two
    /// tests.
    AddressesWanted(bool),
}

pub fn tell(message: &Message) {
    let line = serde_json::to_string(message).unwrap_or_default() + "\n";
    // The server stops by itself if its owner has gone.
    let _ = std::io::stdout().write_all(line.as_bytes());
}
