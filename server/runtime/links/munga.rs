//! Serves one Munga connection.

use std::time::SystemTime;

use super::{LinkError, show_poll};
use crate::api::v1::{self, Direction, event::Detail};
use crate::model::{Limits, Outgoing, frame_event};
use crate::server::runtime::Instance;
use crate::server::runtime::instance::State;
use crate::server::runtime::net::connection::Connection;
use crate::wire::mission::MessageKind;
use crate::wire::munga::{Codec, Message, StateReport};

/// A buffer that a burst has grown is shrunk back to this many bytes.
const KEPT_BUFFER: usize = 256;
/// After handling more than this many bytes at once, the task yields to other connections.
const BURST: usize = 256;

/// The answers to queries that came together, which leave in one write.
#[derive(Default)]
struct Replies {
    bytes: Vec<u8>,
    may_be_queued: bool,
}

impl Replies {
    fn send(&mut self, connection: &Connection) {
        if !self.bytes.is_empty() {
            self.may_be_queued |= !connection.write_or_queue(&self.bytes);
            self.bytes.clear();
            self.bytes.shrink_to(KEPT_BUFFER);
        }
    }
}

pub(super) async fn serve(connection: &mut Connection) -> Result<(), LinkError> {
    let mut input = Vec::new();
    let mut replies = Replies::default();
    while connection.receive_into(&mut input).await? {
        let used = handle_frames(connection, &input, &mut replies);
        replies.send(connection);
        if std::mem::take(&mut replies.may_be_queued) {
            Box::pin(connection.await_room()).await?;
        }
        // Tokio yields after a number of reads, but one read of a flood holds hundreds of frames.
        if input.drain(..used.ok_or(LinkError::BadLength)?).len() > BURST {
            tokio::task::yield_now().await;
        }
        if input.is_empty() {
            input.shrink_to(KEPT_BUFFER);
        }
    }
    Ok(())
}

/// Appends the message's frame to `out`, unless its connection is gone.
pub fn encode(instance: &Instance, state: &State, outgoing: &Outgoing, out: &mut Vec<u8>) {
    if let Some(connection) = state.connection(outgoing.connection) {
        let stamp = outgoing.stamp(connection.frames_sent.get());
        connection.frames_sent.set(stamp.counter.wrapping_add(1));
        instance
            .shared
            .dialect
            .munga
            .encode(&outgoing.message, stamp, out);
    }
}

/// Acts on the whole frames in `input`, and returns how many bytes they took. Returns `None` if a
/// frame states an impossible length.
fn handle_frames(connection: &Connection, input: &[u8], replies: &mut Replies) -> Option<usize> {
    let instance = &connection.instance;
    let id = connection.id;
    let codec = &instance.shared.dialect.munga;
    let limit = Limits::length(instance.shared.config.limits.munga_frame);
    let mut rest = input;
    loop {
        let frame = match codec.frame_length(rest, limit) {
            Ok(Some(length)) => rest.split_off(..length)?,
            Ok(None) => return Some(input.len() - rest.len()),
            Err(error) => {
                let cause = if error.total > limit as u64 {
                    format!("{error} (limits.munga-frame)")
                } else {
                    error.to_string()
                };
                instance.update(|it| it.pod.receive_garbage(id, rest, cause));
                return None;
            }
        };
        let decoded = codec.decode(frame);
        let is_query = matches!(decoded, Ok(Message::StateQuery));
        let is_shown = is_query && instance.shared.journal.polls.has_readers();
        let start = replies.bytes.len();
        let answer = is_query.then(|| {
            instance.read(|pod, state| {
                encode(
                    instance,
                    state,
                    &instance.answer_query(pod, id)?,
                    &mut replies.bytes,
                );
                Some(is_shown.then(SystemTime::now))
            })
        });
        if let Some(shown_at) = answer.flatten() {
            if let Some(time) = shown_at {
                let reply = read_report(codec, &replies.bytes[start..]);
                show_query(connection, time, frame, reply);
            }
            continue;
        }
        replies.send(connection);
        replies.may_be_queued = true;
        let reply = instance.update(|it| {
            let shown_at = is_shown.then(|| it.take_time());
            match decoded {
                Ok(message) => it.pod.receive(id, message, frame),
                Err(error) => it.pod.receive_garbage(id, frame, error),
            }
            shown_at.map(|time| {
                let _ = it.apply_effects();
                (time, std::mem::take(&mut it.last_response))
            })
        });
        if let Some((time, reply)) = reply {
            show_query(connection, time, frame, read_report(codec, &reply));
        }
    }
}

fn read_report<'a>(codec: &Codec, reply: &'a [u8]) -> Option<(StateReport, &'a [u8])> {
    match codec.decode(reply) {
        Ok(Message::StateResponse(report)) => Some((report, reply)),
        _ => None,
    }
}

/// Shows a StateQuery to those who watch polls, with the reply's bytes and what they say.
pub(super) fn show_query(
    connection: &Connection,
    time: SystemTime,
    query: &[u8],
    reply: Option<(StateReport, &[u8])>,
) {
    let instance = &connection.instance;
    let id = connection.id;
    let asked = frame_event(id, Direction::ToPod, Some(MessageKind::StateQuery), query);
    show_poll(instance, time, Detail::Frame(asked));
    if let Some((report, reply)) = reply {
        let answered = v1::FrameEvent {
            note: report.state.to_string(),
            ..frame_event(
                id,
                Direction::FromPod,
                Some(MessageKind::StateResponse),
                reply,
            )
        };
        show_poll(instance, time, Detail::Frame(answered));
    }
}
