//! A session's message socket: takes each request to its part of the pod, and writes the result.

use std::future::pending;

use super::bytes::Forwarder;
use super::messages::{bad_line, wrong_session_error};
use super::session::{Session, SessionKind};
use crate::api::adapter::v1::from_adapter::Message as Request;
use crate::api::adapter::v1::to_adapter::Message;
use crate::api::adapter::v1::{self as contract, FromAdapter, Start};
use crate::api::json;
use crate::server::adapter::AdapterError;
use crate::server::runtime::links::{LinkError, MAX_EVENT_TEXT};
use crate::server::runtime::run_blocking_if_large;
use crate::util::text::{clip, excerpt};

/// When an adapter's own code fails on some input, the contract has it report that input with a
/// cause that starts with this text.
const EXCEPTION_PREFIX: &str = "the adapter threw";

impl Session<'_> {
    /// Sends `start`, and then answers the adapter's requests until it closes the socket.
    pub async fn serve(&mut self, start: Start) -> Result<(), LinkError> {
        self.write(vec![Message::Start(start)]).await?;
        let forwarder = self.forwarder;
        let mut cancel = match &self.session_kind {
            SessionKind::Provisioning(step) => step.cancel.clone(),
            _ => None,
        };
        loop {
            let cancelled = async {
                match &cancel {
                    Some(token) => token.cancelled().await,
                    None => pending().await,
                }
            };
            let has_work = async {
                match forwarder {
                    Some(forwarder) => forwarder.relay.has_work.notified().await,
                    None => pending().await,
                }
            };
            let messages = tokio::select! {
                biased;
                failure = self.installs.failure() => return Err(failure),
                () = has_work => self.unsolicited_messages(),
                () = cancelled => {
                    cancel = None;
                    vec![Message::Cancel(())]
                }
                line = self.channel.read_line() => match line? {
                    Some(line) => self.answer(line).await?,
                    None => return Ok(()),
                },
            };
            self.write(messages).await?;
            // Buffered lines are read without yielding, so a flood of them would block other tasks.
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
            // The error quotes a line that is not JSON at all. Otherwise it is the parser's error.
            let describe_error = |cause: String| {
                if line.starts_with('{') {
                    clip(&cause, MAX_EVENT_TEXT).into_owned()
                } else {
                    format!("\"{}\" is not a JSON object", excerpt(&line))
                }
            };
            parsed.map_err(describe_error)
        };
        let request = run_blocking_if_large(size, parse).await.map_err(bad_line)?;
        let request = request.message.ok_or_else(|| bad_line("it is empty"))?;
        let _timeout_pause = self.forwarder.map(Forwarder::pause_timeout);
        if let Request::Unexpected(input) = &request
            && input.cause.starts_with(EXCEPTION_PREFIX)
        {
            self.report_exception(&input.cause);
        }
        let mut result = contract::Result::default();
        match (request, &self.session_kind, self.forwarder) {
            (Request::Synced(count), _, Some(forwarder)) => {
                // A closing connection ignores the answer, so that a waiting API call also sees
                // what the pod does after its last reply.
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
                let text = format!("adapter: {}", clip(&note.text, MAX_EVENT_TEXT));
                if note.warning {
                    self.update(|it| it.pod.report_adapter_failure(text));
                } else {
                    self.update(|it| it.pod.context.note(text));
                }
            }
            (request, SessionKind::Munga, Some(forwarder)) => {
                return self.handle_munga(&forwarder.console, request);
            }
            (request, SessionKind::Launcher, Some(forwarder)) => {
                result = Box::pin(self.handle_launcher(forwarder, request)).await?;
            }
            (request, SessionKind::Provisioning(step), _) => {
                result = Box::pin(self.handle_provisioning(step, request)).await?;
            }
            _ => return Err(wrong_session_error()),
        }
        Ok(vec![Message::Result(result)])
    }

    /// Reports an exception in the adapter. It ends the session, so the console's remaining bytes
    /// are never read, and are marked as lost.
    fn report_exception(&self, cause: &str) {
        let cause = clip(cause, MAX_EVENT_TEXT).into_owned();
        self.update(|it| {
            if let Some(forwarder) = self.forwarder {
                it.lose_input(forwarder.console.link, cause.clone());
            }
            it.pod.report_adapter_failure(cause);
        });
    }
}
