//! What a report shows of a run: its trace and its servers' logs, with no secret in them.

use super::error::{Error, Result};
use super::pods::{Notice, Origin, Testbed};
use crate::api::client::Client;
use crate::api::v1::{self, PodSelector};
use crate::client::control::Problem;
use crate::client::lab;
use crate::util::secrets::Secrets;

/// How many of the last lines of each server's log a report shows. The trace has all of them.
const LOG_LINES_SHOWN: usize = 20;

impl Testbed<'_> {
    /// Returns the cursor at which a report starts. A run's own server is reported from its start,
    /// since an adapter may have logged something then.
    fn report_start<'a>(&self, after: &'a str) -> Option<&'a str> {
        let is_own = matches!(self.origin, Origin::Own(_));
        (!is_own).then_some(after)
    }

    /// Fetches the run's trace from the servers that answer. `failure` is empty if the run passed.
    pub async fn trace(
        &self,
        secrets: &Secrets,
        after: &str,
        failure: &str,
        command_output: &str,
    ) -> Result<Vec<u8>> {
        let targets = self.all_to_read();
        let mut requests = Vec::new();
        for (server_index, pods) in &targets.pods {
            let server = &targets.servers[*server_index];
            let request = v1::SaveTraceRequest {
                pods: Some(pods.clone()),
                after_cursor: targets.position(self.report_start(after), server)?,
                failure: secrets.redact(failure).into_owned(),
                command_output: secrets.redact(command_output).into_owned(),
            };
            requests.push((*server_index, request));
        }
        if let ([server], [(_, request)]) = (&targets.servers[..], &requests[..]) {
            return Ok(server.save_trace(request.clone()).await?);
        }
        let saved = lab::trace::save(&targets.servers, requests).await;
        let missing = Problem::of_servers(&targets, saved.failures);
        let Some(file) = saved.file else {
            return Err(Error::Calls(missing));
        };
        for problem in missing {
            (self.notify)(Notice::TraceLacksServer(problem));
        }
        Ok(file?)
    }

    /// The same texts, without these secrets and those that the servers know.
    pub async fn redact(&self, secrets: &Secrets, texts: Vec<String>) -> Vec<String> {
        let texts = texts.iter().map(|text| secrets.redact(text).into());
        lab::trace::redact_by_all(&self.all_to_read().servers, texts.collect()).await
    }

    /// The end of each server's log since `after`, with a heading, as lines of a report.
    pub async fn server_log(&self, after: &str) -> Vec<String> {
        let targets = self.all_to_read();
        let read = async |server: &Client, _: &PodSelector| {
            let after = targets.position(self.report_start(after), server)?;
            Ok(server.server_log(&after).await?)
        };
        let mut report = Vec::new();
        for (server_index, log) in targets.ask(read).await.answers {
            if log.lines.is_empty() {
                continue;
            }
            let whose = if targets.spans_servers() {
                format!("The log of {}", targets.servers[server_index].name)
            } else {
                "The server's log".to_owned()
            };
            let first_shown = log.lines.len().saturating_sub(LOG_LINES_SHOWN);
            report.push(match first_shown as u64 + log.dropped_lines {
                0 => format!("{whose}:"),
                earlier => format!("{whose}, without its {earlier} earlier lines:"),
            });
            let shown = log.lines[first_shown..].iter();
            report.extend(shown.map(|line| format!("  {line}")));
        }
        report
    }
}
