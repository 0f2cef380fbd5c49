//! Cursors across servers. With one server, a cursor is that server's own. With several, it is
//! `NAME=CURSOR` for each, joined by commas.

use crate::api::client::Client;

#[derive(Debug, thiserror::Error)]
pub enum CursorError {
    #[error("--after is empty")]
    Empty,
    #[error("--after has no position on this server; take a cursor from a command that reached it")]
    NoPosition,
}

pub fn combine<'a>(
    positions: impl IntoIterator<Item = (&'a Client, &'a str)>,
    spans_servers: bool,
) -> String {
    let known = positions.into_iter().filter(|(_, it)| !it.is_empty());
    let parts = known.map(|(server, cursor)| {
        if spans_servers {
            format!("{}={cursor}", server.name)
        } else {
            cursor.to_owned()
        }
    });
    Vec::from_iter(parts).join(",")
}

/// The part of a cursor that is for this server, or an empty one if there is no cursor.
pub fn position(
    cursor: Option<&str>,
    server: &Client,
    is_only_target: bool,
) -> Result<String, CursorError> {
    let Some(cursor) = cursor.map(str::trim) else {
        return Ok(String::new());
    };
    if cursor.is_empty() {
        return Err(CursorError::Empty);
    }
    let mut parts = cursor.split(',').filter_map(|part| part.split_once('='));
    match parts.find(|(name, _)| server.is_called(name)) {
        Some((_, own)) => Ok(own.to_owned()),
        None if is_only_target && !cursor.contains('=') => Ok(cursor.to_owned()),
        None => Err(CursorError::NoPosition),
    }
}
