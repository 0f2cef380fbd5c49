//! A check, a list of missions and a trace for pods on any number of servers.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use tonic::Code;

use super::{Error, Pods};
use crate::api::{json, v1};
use crate::client::control::{self, Action, MissionQuery, TraceError, TraceRequest};
use crate::util::whole_file;

#[derive(Deserialize)]
pub struct Verify {
    /// A `VerifyRequest` in proto3 JSON. It has no pods, and its cursor covers all the servers.
    verify: serde_json::Value,
}

impl Verify {
    pub async fn run(self, pods: &Pods) -> Result<(), Error> {
        let action = Action::Verify(self.parse()?);
        Error::gather(&action.apply(&pods.targets).await.problems)
    }

    fn parse(&self) -> Result<control::Verify, Error> {
        let invalid = |problem: &str| Error::new(Code::InvalidArgument, problem);
        let request: v1::VerifyRequest =
            json::from_str(&self.verify.to_string()).map_err(|error| invalid(&error))?;
        let expectations = request.expectations.into_iter();
        let assertions = Vec::from_iter(expectations.filter_map(|it| it.assertion));
        if assertions.is_empty() {
            return Err(invalid("give at least one expectation"));
        }
        let within = request.timeout.map(Duration::try_from).transpose();
        Ok(control::Verify {
            assertions,
            after: Some(request.after_cursor).filter(|it| !it.is_empty()),
            within: within.map_err(|_| invalid("timeout: must not be negative"))?,
        })
    }
}

#[derive(Deserialize)]
pub struct ListMissions {
    after: Option<String>,
    broken: bool,
}

impl ListMissions {
    pub async fn run(&self, pods: &Pods) -> Result<v1::ListMissionsResponse, Error> {
        let query = MissionQuery {
            after: self.after.as_deref(),
            only_broken: self.broken,
            limit: usize::MAX,
        };
        let found = pods.targets.missions(&query).await;
        Error::gather(&found.problems)?;
        Ok(found.list)
    }
}

#[derive(Deserialize)]
pub struct SaveTrace {
    pub(super) file: PathBuf,
    pub(super) after: Option<String>,
    pub(super) failure: String,
    #[serde(default)]
    pub(super) output: String,
}

impl SaveTrace {
    /// If only some servers answer, it saves their trace and still fails.
    pub async fn run(&self, pods: &Pods) -> Result<(), Error> {
        let request = TraceRequest {
            after: self.after.as_deref(),
            failure: &self.failure,
            command_output: &self.output,
        };
        match pods.without_lease().trace(request).await {
            Ok(trace) => {
                write(&self.file, &trace.file)?;
                Error::gather(&trace.missing_servers)
            }
            Err(TraceError::Calls(problems)) => Error::gather(&problems),
            Err(TraceError::Write(error)) => Err(Error::new(Code::Unknown, error)),
        }
    }
}

fn write(path: &Path, trace: &[u8]) -> Result<(), Error> {
    let made = path.parent().map_or(Ok(()), fs::create_dir_all);
    let written = made.and_then(|()| whole_file::write(path, trace));
    written.map_err(|error| {
        let message = format!("cannot write {}: {error}", path.display());
        Error::new(Code::Unknown, message)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_check_keeps_its_cursor_and_its_time() {
        let verify = json!({
            "expectations": [{ "faultsFired": true }],
            "afterCursor": "a=1,b=2",
            "timeout": "1.5s",
        });
        let expected = control::Verify {
            assertions: vec![v1::expectation::Assertion::FaultsFired(true)],
            after: Some("a=1,b=2".to_owned()),
            within: Some(Duration::from_millis(1500)),
        };
        assert_eq!(Verify { verify }.parse().unwrap(), expected);
    }

    #[test]
    fn a_check_of_nothing_is_refused() {
        let error = Verify { verify: json!({}) }.parse().unwrap_err();
        assert_eq!(error.to_string(), "give at least one expectation");
    }
}
