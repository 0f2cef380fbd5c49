//! Fetching a trace.

use super::watch::HEARTBEAT;
use super::{Client, Error};
use crate::api::v1;
use crate::util::text::clip;

/// The most of a command's output that a trace holds.
pub const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// A request must fit into gRPC's 4 MiB. The server gets more of each text than it keeps, because
/// it finds only the secrets that are whole.
const MAX_SENT_OUTPUT_BYTES: usize = 2 * MAX_OUTPUT_BYTES;
const MAX_SENT_FAILURE_BYTES: usize = 1 << 20;

/// The last lines of `output` that fit into `max_bytes`, after a mark if any were left out.
pub fn end_of_output(output: &str, max_bytes: usize) -> String {
    if output.len() <= max_bytes {
        return output.to_owned();
    }
    let end = &output[output.ceil_char_boundary(output.len() - max_bytes)..];
    let whole_lines = match end.split_once('\n') {
        Some((cut_line, rest)) if cut_line.len() < rest.len() => rest,
        _ => end,
    };
    format!("[earlier output was left out]\n{whole_lines}")
}

impl Client {
    /// Fetches a trace, and returns the bytes of the whole file.
    pub async fn save_trace(&self, mut request: v1::SaveTraceRequest) -> Result<Vec<u8>, Error> {
        request.failure = clip(&request.failure, MAX_SENT_FAILURE_BYTES).into_owned();
        request.command_output = end_of_output(&request.command_output, MAX_SENT_OUTPUT_BYTES);
        let mut chunks = self.call(self.traces().save_trace(request)).await?;
        let mut file = Vec::new();
        while let Some(chunk) = self.receive(HEARTBEAT, chunks.message()).await? {
            file.extend(chunk.data);
        }
        Ok(file)
    }
}
