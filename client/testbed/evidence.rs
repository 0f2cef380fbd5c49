//! Collects a run's trace, breaches and servers' logs for a report, with secrets removed.

use super::error::Result;
use super::pods::{Notice, Origin, Testbed};
use crate::api::client::Client;
use crate::api::v1::PodSelector;
use crate::client::control::{TraceRequest, is_breach_warning};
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

    /// The end of each server's log since `after`, with a heading, as lines of a report. The
    /// warnings of breaches are left out, since a report tells their stories.
    pub async fn server_log(&self, secrets: &Secrets, after: &str) -> Vec<String> {
        let targets = self.all_to_read();
        let read = async |server: &Client, _: &PodSelector| {
            let after = targets.position(self.report_start(after), server)?;
            Ok(server.server_log(&after).await?)
        };
        let mut report = Vec::new();
        for (server_index, mut log) in targets.ask(read).await.answers {
            log.lines.retain(|line| !is_breach_warning(line));
            if log.lines.is_empty() {
                continue;
            }
            let whose = if targets.spans_servers() {
                format!("The log of {}", targets.servers[server_index].name)
            } else {
                "The server's log".to_owned()
            };
            let first_shown = log.lines.len().saturating_sub(LOG_LINES_SHOWN);
            report.push(match first_shown as u64 + log.dropped_line_count {
                0 => format!("{whose}:"),
                earlier => format!("{whose}, without its {earlier} earlier lines:"),
            });
            let shown = log.lines[first_shown..].iter();
            report.extend(shown.map(|line| format!("  {}", secrets.redact(line))));
        }
        report
    }
}
