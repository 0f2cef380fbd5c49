//! Fetching a trace.

use super::watch::HEARTBEAT;
use super::{Client, Error};
use crate::api::v1;

impl Client {
    /// The whole file.
    pub async fn save_trace(&self, request: v1::SaveTraceRequest) -> Result<Vec<u8>, Error> {
        let mut chunks = self.call(self.traces().save_trace(request)).await?;
        let mut file = Vec::new();
        while let Some(chunk) = self.receive(HEARTBEAT, chunks.message()).await? {
            file.extend(chunk.data);
        }
        Ok(file)
    }
}
