//! Collects a run's trace, breaches and servers' logs for a report, with secrets removed.

use super::error::Result;
use super::pods::{Notice, Origin, Testbed};
use crate::api::client::Client;
use crate::api::v1::PodSelector;
use crate::client::control::{TraceRequest, log_tail};
use crate::client::lab;
use crate::util::secrets::Secrets;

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
        let request = TraceRequest {
            after: self.report_start(after),
            failure: &secrets.redact(failure),
            command_output: &secrets.redact(command_output),
        };
        let trace = self.all_to_read().trace(request).await?;
        for problem in trace.missing_servers {
            (self.notify)(Notice::TraceLacksServer(problem));
        }
        Ok(trace.file)
    }

    /// The same texts, without these secrets and those that the servers know.
    pub async fn redact(&self, secrets: &Secrets, texts: Vec<String>) -> Vec<String> {
        let texts = texts.iter().map(|text| secrets.redact(text).into());
        lab::trace::redact_by_all(&self.all_to_read().servers, texts.collect()).await
    }

    /// The stories of the breaches since `after` that are in none of the `told` texts.
    pub async fn untold_breaches(&self, secrets: &Secrets, after: &str, told: &[&str]) -> String {
        let lines = self.all_to_read().untold_breaches(Some(after), told).await;
        if lines.is_empty() {
            return String::new();
        }
        self.redact(secrets, vec![lines.join("\n")]).await.concat()
    }

    /// The end of each server's log since `after`, with a heading, as lines of a report.
    pub async fn server_log(&self, secrets: &Secrets, after: &str) -> Vec<String> {
        let targets = self.all_to_read();
        let read = async |server: &Client, _: &PodSelector| {
            let after = targets.position(self.report_start(after), server)?;
            Ok(server.server_log(&after).await?)
        };
        let mut report = Vec::new();
        for (server_index, log) in targets.ask(read).await.answers {
            let lines = log_tail(log, &targets.of_server(server_index));
            report.extend(lines.iter().map(|line| secrets.redact(line).into_owned()));
        }
        report
    }
}
