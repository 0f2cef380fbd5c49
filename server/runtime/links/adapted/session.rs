//! A session's message socket: takes each request to its part of the pod, and writes the result.

use std::future::pending;
use std::sync::Arc;

use super::Adapted;
use super::bytes::Pumps;
use super::packages::Installs;
use super::provisioning::Step;
use crate::api::adapter::v1::from_adapter::Message as Request;
use crate::api::adapter::v1::to_adapter::Message;
use crate::api::adapter::v1::{self as contract, FromAdapter, Start, start::Kind};
use crate::api::json;
use crate::model::Limits;
use crate::server::adapter::{AdapterError, Channel};
use crate::server::runtime::links::{LOGGED_TEXT, LinkError};
use crate::server::runtime::site::calls::FollowUp;
use crate::server::runtime::{Instance, Update, run_blocking_if_large};
use crate::util::text::{clip, excerpt};

/// What a line may have besides its egg or its app.
const LINE_OVERHEAD: usize = 4096;
/// The contract gives this start to the cause of input at which the adapter's own code failed.
const EXCEPTION_PREFIX: &str = "the adapter threw";

pub(super) enum Subject {
    Munga,
    Launcher,
    Provisioning(Step),
}

pub(super) struct Session<'a> {
    pub instance: &'a Arc<Instance>,
    pub adapted: &'a Adapted,
    pub subject: Subject,
    pub channel: Channel,
    /// `None` for a beacon or a datagram.
    pub pumps: Option<&'a Pumps<'a>>,
    pub installs: Installs,
    pub follow_up: Option<FollowUp>,
}

impl Start {
    pub(super) fn of(kind: Kind, instance: &Instance) -> Self {
        Self {
            kind: kind.into(),
            pod: instance.number(),
            address: instance.spec.address.to_string(),
            ..Default::default()
        }
    }
}

impl contract::Result {
    pub(super) fn error(cause: impl ToString) -> Self {
        Self {
            error: cause.to_string(),
            ..Default::default()
        }
    }
}

pub(super) fn bad_line(cause: impl ToString) -> LinkError {
    AdapterError::BadLine(cause.to_string()).into()
}

impl<'a> Session<'a> {
    pub fn new(
        instance: &'a Arc<Instance>,
        adapted: &'a Adapted,
        subject: Subject,
        mut channel: Channel,
        pumps: Option<&'a Pumps<'a>>,
    ) -> Self {
        let limits = &instance.shared.config.limits;
        let largest = match subject {
            Subject::Munga => limits.egg,
            Subject::Launcher => limits.launcher_frame,
            Subject::Provisioning(_) => limits.munga_frame,
        };
        // Base64 takes four bytes for three, and some writers escape its + and /.
        let largest = Limits::length(largest).saturating_mul(2);
        channel.set_line_limit(largest.saturating_add(LINE_OVERHEAD));
        Self {
            instance,
            adapted,
            subject,
            channel,
            pumps,
            installs: Installs::new(&adapted.installs),
            follow_up: None,
        }
    }

    /// Returns when the adapter closes the socket.
    pub async fn serve(&mut self, start: Start) -> Result<(), LinkError> {
        self.write(vec![Message::Start(start)]).await?;
        let pumps = self.pumps;
        loop {
            let has_work = async {
                match pumps {
                    Some(pumps) => pumps.relay.has_work.notified().await,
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

    /// Returns what the pod must still do.
    pub fn end<T>(self, ended: &Result<T, LinkError>) -> Option<FollowUp> {
        if let Err(LinkError::Adapter(trouble)) = ended {
            self.update(|it| it.pod.report_adapter_failure(trouble.to_string()));
        }
        self.follow_up
    }

    async fn write(&mut self, messages: Vec<Message>) -> Result<(), AdapterError> {
        if messages.is_empty() {
            return Ok(());
        }
        let written = self.channel.write(messages);
        (self
            .adapted
            .adapter
            .within("did not read its messages", written))
        .await
    }

    async fn answer(&mut self, line: String) -> Result<Vec<Message>, LinkError> {
        self.adapted.adapter.mark_alive();
        let size = line.len();
        let parse = move || {
            let parsed = json::from_str::<FromAdapter>(&line);
            // The start of a line that is not JSON, or else what the parser found.
            let quoted = |cause: String| match line.starts_with('{') {
                true => clip(&cause, LOGGED_TEXT).into_owned(),
                false => format!("\"{}\" is not a JSON object", excerpt(&line)),
            };
            parsed.map_err(quoted)
        };
        let request = run_blocking_if_large(size, parse).await.map_err(bad_line)?;
        let request = request.message.ok_or_else(|| bad_line("it is empty"))?;
        let _busy_pod = self.pumps.map(Pumps::excuse);
        if let Request::Unexpected(input) = &request
            && input.cause.starts_with(EXCEPTION_PREFIX)
        {
            self.report_exception(&input.cause);
        }
        let mut result = contract::Result::default();
        match (request, &self.subject, self.pumps) {
            (Request::Synced(count), _, Some(pumps)) => {
                // A call that waits must also see what the pod does after its last reply.
                if !pumps.closing.is_cancelled() && !pumps.relay.mark_handled(count) {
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
            (request, Subject::Munga, Some(pumps)) => return self.munga(&pumps.console, request),
            (request, Subject::Launcher, Some(pumps)) => {
                result = Box::pin(self.launcher(pumps, request)).await?;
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
            if let Some(pumps) = self.pumps {
                it.lose_input(pumps.console.link, cause.clone());
            }
            it.pod.report_adapter_failure(cause);
        });
    }

    /// Changes nothing once power-off or a restore has cut the session's connection.
    pub fn update(&self, change: impl FnOnce(&mut Update)) {
        self.instance.update(|it| {
            let id = self.pumps.map(|pumps| pumps.console.id);
            if id.is_none_or(|id| it.state.connection(id).is_some()) {
                change(it);
            }
        });
    }
}

pub(super) fn misplaced() -> LinkError {
    bad_line("that request does not belong in this kind of session")
}
