//! An adapter's requests on the Munga link.

use std::cell::Cell;
use std::time::SystemTime;

use super::messages::{bad_line, wrong_session_error};
use super::session::Session;
use crate::api::adapter::v1::from_adapter::Message as Request;
use crate::api::adapter::v1::to_adapter::Message as Line;
use crate::api::adapter::v1::{self as contract, Command};
use crate::api::v1::MungaMessage;
use crate::model::Outgoing;
use crate::server::runtime::links::munga::publish_query;
use crate::server::runtime::links::{LinkError, MAX_EVENT_TEXT};
use crate::server::runtime::net::connection::Connection;
use crate::util::text::clip;
use crate::wire::munga::{EggChunk, Message};

impl Session<'_> {
    /// Passes one request to the pod's game, and returns the lines to send back to the adapter.
    pub(super) fn handle_munga(
        &self,
        console: &Connection,
        request: Request,
    ) -> Result<Vec<Line>, LinkError> {
        let instance = self.instance;
        let id = console.id;
        let mut accepted = false;
        let time = Cell::new(SystemTime::UNIX_EPOCH);
        let mut receive = |message: Message| {
            accepted = instance.update(|it| {
                let before = it.pod.game.state();
                time.set(it.take_time());
                it.pod.receive(id, message, &[]);
                it.pod.game.state() != before
            });
            self.take_outgoing()
        };
        let sent = match &request {
            Request::Query(()) => {
                let fast_answer = instance.read(|pod, _| {
                    time.set(SystemTime::now());
                    instance.note_query(pod, id);
                    instance.answer_query(pod, id)
                });
                match fast_answer {
                    Some(answer) => vec![answer],
                    None => receive(Message::StateQuery),
                }
            }
            Request::Egg(egg) => receive(Message::EggFile(EggChunk {
                index: 0,
                egg_length: egg.len().try_into().unwrap_or(u32::MAX),
                data: egg,
            })),
            Request::Command(command) => {
                let message = message_of(command)?;
                receive(message)
            }
            Request::Unexpected(input) => {
                let cause = clip(&input.cause, MAX_EVENT_TEXT);
                instance.update(|it| it.pod.receive_garbage(id, &input.data, cause));
                Vec::new()
            }
            _ => return Err(wrong_session_error()),
        };
        let report = sent.iter().find_map(|each| match each.message {
            Message::StateResponse(report) => Some(report),
            _ => None,
        });
        if matches!(request, Request::Query(())) && instance.shared.journal.polls.has_readers() {
            publish_query(
                console,
                time.get(),
                &[],
                report.map(|report| (report, &[][..])),
            );
        }
        let result = contract::Result {
            accepted,
            report: report.map(|report| contract::Report {
                host_id: report.host_id.unwrap_or_default(),
                state: report.state.into(),
                game: report.game.map_or(0, i32::from),
            }),
            ..Default::default()
        };
        Ok(egg_acks(&sent).chain([Line::Result(result)]).collect())
    }

    /// Returns the lines that are due without a request from the adapter: late EggAcks, and a sync.
    pub(super) fn unsolicited_messages(&self) -> Vec<Line> {
        let sync = self
            .forwarder
            .and_then(|forwarder| forwarder.relay.take_sync());
        let sent = self.take_outgoing();
        egg_acks(&sent).chain(sync.map(Line::Sync)).collect()
    }

    fn take_outgoing(&self) -> Vec<Outgoing> {
        // The messages are taken under the pod's lock, so that the journal has each of them before
        // the adapter does.
        self.instance.read(|_, _| match self.forwarder {
            Some(forwarder) => forwarder.relay.take_outgoing(),
            None => Vec::new(),
        })
    }
}

fn egg_acks(sent: &[Outgoing]) -> impl Iterator<Item = Line> {
    let acks = sent.iter().filter(|each| each.message == Message::EggAck);
    acks.map(|_| Line::EggAck(()))
}

fn message_of(command: &Command) -> Result<Message<'static>, LinkError> {
    let exit_code = command.exit_code;
    Ok(match command.message() {
        MungaMessage::Run => Message::Run,
        MungaMessage::Stop => Message::Stop { exit_code },
        MungaMessage::Suspend => Message::Suspend,
        MungaMessage::Resume => Message::Resume,
        MungaMessage::Abort => Message::Abort,
        other => return Err(bad_line(format!("{} is no command", other.as_str_name()))),
    })
}
