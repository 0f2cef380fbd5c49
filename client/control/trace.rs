//! One trace of the selected pods, from one server or from several.

use super::answer::Problem;
use super::targets::Targets;
use crate::api::v1;
use crate::client::lab;
use crate::trace::WriteError;

pub struct TraceRequest<'a> {
    /// The trace begins at this cursor. With none, it has all that the servers have kept.
    pub after: Option<&'a str>,
    /// This says why the run failed, and is empty if it passed.
    pub failure: &'a str,
    pub command_output: &'a str,
}

pub struct Trace {
    /// These are the bytes of the whole zip file.
    pub file: Vec<u8>,
    /// These servers are missing from the trace. The file names them too.
    pub missing_servers: Vec<Problem>,
}

#[derive(Debug)]
pub enum TraceError {
    /// No server gave a trace. There is at least one problem.
    Calls(Vec<Problem>),
    Write(WriteError),
}

impl From<lab::Error> for TraceError {
    fn from(error: lab::Error) -> Self {
        Self::Calls(vec![Problem::Server { name: None, error }])
    }
}

impl Targets {
    /// Fetches a trace from the servers that answer.
    pub async fn trace(&self, request: TraceRequest<'_>) -> Result<Trace, TraceError> {
        let mut requests = Vec::new();
        for (server_index, pods) in &self.pods {
            let own = v1::SaveTraceRequest {
                pods: Some(pods.clone()),
                after_cursor: self.position(request.after, &self.servers[*server_index])?,
                mission: 0,
                failure: request.failure.to_owned(),
                command_output: request.command_output.to_owned(),
            };
            requests.push((*server_index, own));
        }
        if let ([server], [(_, own)]) = (&self.servers[..], &requests[..]) {
            let file = server.save_trace(own.clone()).await;
            return Ok(Trace {
                file: file.map_err(lab::Error::from)?,
                missing_servers: Vec::new(),
            });
        }
        self.joined_trace(lab::trace::save(&self.servers, requests).await)
    }

    /// Fetches the trace of the mission that has this number on one server. It has the mission's
    /// pods on all the servers, and the request's cursor is not used.
    pub async fn mission_trace(
        &self,
        server_index: usize,
        number: u32,
        request: TraceRequest<'_>,
    ) -> Result<Trace, TraceError> {
        let own = v1::SaveTraceRequest {
            mission: number,
            failure: request.failure.to_owned(),
            command_output: request.command_output.to_owned(),
            ..Default::default()
        };
        if let [server] = &self.servers[..] {
            let file = server.save_trace(own).await;
            return Ok(Trace {
                file: file.map_err(lab::Error::from)?,
                missing_servers: Vec::new(),
            });
        }
        self.joined_trace(lab::trace::save_mission(&self.servers, server_index, number, own).await)
    }

    fn joined_trace(&self, saved: lab::trace::SavedTrace) -> Result<Trace, TraceError> {
        let missing_servers = Problem::of_servers(self, saved.failures);
        match saved.file {
            Some(Ok(file)) => Ok(Trace {
                file,
                missing_servers,
            }),
            Some(Err(error)) => Err(TraceError::Write(error)),
            None => Err(TraceError::Calls(missing_servers)),
        }
    }
}
