//! The console's side of a run: what its command printed, and what the adapter and the server logged.

use serde::Serialize;

use super::overview::millis;
use crate::trace::{Archive, ReadError};
use crate::util::text::printable;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Logs {
    output: String,
    /// The lines of all servers, oldest first.
    server_log: Vec<LogLine>,
}

#[derive(Serialize)]
struct LogLine {
    /// A line that marks a loss has no time.
    time: Option<f64>,
    text: String,
}

/// Escapes what could reorder or hide text on the page.
fn as_plain_text(line: &str) -> String {
    printable(&line.replace('\t', "    ")).into_owned()
}

impl Logs {
    pub fn read(archive: &Archive) -> Result<Self, ReadError> {
        let output = Vec::from_iter(archive.command_output()?.lines().map(as_plain_text));
        let mut server_log = Vec::new();
        for (server_index, log) in archive.server_logs()? {
            let server = archive.servers.get(server_index);
            let offset_millis = server.map_or(0.0, |it| it.clock_offset_seconds() * 1e3);
            let prefix = server
                .map(|it| format!("{}: ", it.name))
                .unwrap_or_default();
            for line in log.lines() {
                let (stamp, rest) = line.split_once(' ').unwrap_or_default();
                let time = humantime::parse_rfc3339(stamp).ok();
                let text = if time.is_some() { rest } else { line };
                server_log.push(LogLine {
                    time: time.map(|time| millis(time) - offset_millis),
                    text: as_plain_text(&format!("{prefix}{text}")),
                });
            }
        }
        server_log.sort_by(|a, b| a.time.unwrap_or(0.0).total_cmp(&b.time.unwrap_or(0.0)));
        Ok(Self {
            output: output.join("\n"),
            server_log,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.output.is_empty() && self.server_log.is_empty()
    }
}
