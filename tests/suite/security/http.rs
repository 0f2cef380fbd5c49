//! Bare HTTP/1, for what a proper client would not send.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use crate::support::*;

pub fn send(server: &Server, bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(server.listen()).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(bytes).unwrap();
    stream
}

/// All that the server says before it closes the connection.
#[track_caller]
pub fn last_words(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    if let Err(error) = stream.read_to_end(&mut bytes) {
        let is_open = [ErrorKind::WouldBlock, ErrorKind::TimedOut].contains(&error.kind());
        assert!(!is_open, "the server keeps the connection");
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The whole response. Each of `headers` ends in CRLF.
pub fn request(server: &Server, line: &str, headers: &str, body: &[u8]) -> String {
    let head = format!(
        "{line} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-length: {}\r\n\
         {headers}\r\n",
        body.len()
    );
    last_words(send(server, &[head.as_bytes(), body].concat()))
}

pub fn get(server: &Server, path: &str, headers: &str) -> String {
    request(server, &format!("GET {path}"), headers, b"")
}

pub fn bearer(token: &str) -> String {
    format!("authorization: Bearer {token}\r\n")
}
