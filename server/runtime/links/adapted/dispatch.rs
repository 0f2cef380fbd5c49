//! A session's message socket: takes each request to its part of the pod, and writes the result.

use std::future::pending;

use super::bytes::Forwarder;
use super::messages::{bad_line, misplaced};
use super::session::{Session, Subject};
use crate::api::adapter::v1::from_adapter::Message as Request;
use crate::api::adapter::v1::to_adapter::Message;
use crate::api::adapter::v1::{self as contract, FromAdapter, Start};
use crate::api::json;
use crate::server::adapter::AdapterError;
use crate::server::runtime::links::{LOGGED_TEXT, LinkError};
use crate::server::runtime::run_blocking_if_large;
use crate::util::text::{clip, excerpt};

/// The contract gives this start to the cause of input at which the adapter's own code failed.
const EXCEPTION_PREFIX: &str = "the adapter threw";

impl Session<'_> {
    /// Returns when the adapter closes the socket.
    pub async fn serve(&mut self, start: Start) -> Result<(), LinkError> {
        self.write(vec![Message::Start(start)]).await?;
        let forwarder = self.forwarder;
        loop {
            let has_work = async {
                match forwarder {
                    Some(forwarder) => forwarder.relay.has_work.notified().await,
                    None => pending().await,
                }
            };
            let messages = tokio::select! {
                biased;
                failure = self.installs.failure() => return Err(failure),
                () = has_work => self.unasked_messages(),
                line = self.channel.read_line() => match line? {
                    Some(line) => self.answer(line).await?,
                    None => return Ok(()),
                },
            };
            self.write(messages).await?;
            // Lines that came together are read with no await, so a flood would keep the thread.
            tokio::task::consume_budget().await;
        }
    }

    async fn write(&mut self, messages: Vec<Message>) -> Result<(), AdapterError> {
        if messages.is_empty() {
            return Ok(());
        }
        let written = self.channel.write(messages);
        let adapter = &self.adapted.adapter;
        adapter.within("did not read its messages", written).await
    }

    async fn answer(&mut self, line: String) -> Result<Vec<Message>, LinkError> {
        self.adapted.adapter.mark_alive();
        let size = line.len();
        let parse = move || {
            let parsed = json::from_str::<FromAdapter>(&line);
            // The start of a line that is not JSON, or else what the parser found.
            let quoted = |cause: String| {
                if line.starts_with('{') {
                    clip(&cause, LOGGED_TEXT).into_owned()
                } else {
                    format!("\"{}\" is not a JSON object", excerpt(&line))
                }
            };
            parsed.map_err(quoted)
        };
        let request = run_blocking_if_large(size, parse).await.map_err(bad_line)?;
        let request = request.message.ok_or_else(|| bad_line("it is empty"))?;
        let _busy_pod = self.forwarder.map(Forwarder::pause_timeout);
        if let Request::Unexpected(input) = &request
            && input.cause.starts_with(EXCEPTION_PREFIX)
        {
            self.report_exception(&input.cause);
        }
        let mut result = contract::Result::default();
        match (request, &self.subject, self.forwarder) {
            (Request::Synced(count), _, Some(forwarder)) => {
                // A call that waits must also see what the pod does after its last reply.
                if !forwarder.closing.is_cancelled() && !forwarder.relay.mark_handled(count) {
                    return Err(bad_line(format!("no sync asked for {count} bytes")));
                }
                return Ok(Vec::new());
            }
            (Request::GetStatus(()), ..) => {
                let now = std::time::Instant::now();
                result.status = Some(self.instance.read(|pod, _| pod.status(now)));
            }
            (Request::Note(note), ..) => {
                let text = format!("adapter: {}", clip(&note.text, LOGGED_TEXT));
                if note.warning {
                    self.update(|it| it.pod.report_adapter_failure(text));
                } else {
                    self.update(|it| it.pod.context.note(text));
                }
            }
            (request, Subject::Munga, Some(forwarder)) => {
                return self.munga(&forwarder.console, request);
            }
            (request, Subject::Launcher, Some(forwarder)) => {
                result = Box::pin(self.launcher(forwarder, request)).await?;
            }
            (request, Subject::Provisioning(step), _) => {
                result = Box::pin(self.provisioning(step, request)).await?;
            }
            _ => return Err(misplaced()),
        }
        Ok(vec![Message::Result(result)])
    }

    /// The exception ends the session, so the rest of the console's bytes are never read.
    fn report_exception(&self, cause: &str) {
        let cause = clip(cause, LOGGED_TEXT).into_owned();
        self.update(|it| {
            if let Some(forwarder) = self.forwarder {
                it.lose_input(forwarder.console.link, cause.clone());
            }
            it.pod.report_adapter_failure(cause);
        });
    }
}
