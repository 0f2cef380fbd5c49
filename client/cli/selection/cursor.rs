//! Journal cursors as the command line uses them. One cursor covers all of a command's servers.

use super::Target;
use crate::client::cli::context::Server;
use crate::client::cli::failure::{Failure, Outcome};
use crate::client::lab::cursor;

pub fn combine<'a>(positions: impl IntoIterator<Item = (&'a Server, &'a str)>) -> String {
    let positions = Vec::from_iter(positions);
    let spans_servers = positions.iter().any(|(server, _)| server.is_one_of_several);
    let positions = positions.iter().map(|(server, it)| (&*server.client, *it));
    cursor::combine(positions, spans_servers)
}

/// The part of `--after` that is for one of `targets`, or empty if there is no `--after`.
pub fn position(after: Option<&str>, server: &Server, targets: &[Target]) -> Outcome<String> {
    cursor::position(after, server, targets.len() == 1).map_err(Failure::usage)
}
