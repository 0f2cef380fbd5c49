//! Serves one Munga connection.

use std::time::SystemTime;

use super::{LinkError, publish_poll};
use crate::api::v1::{self, Direction, event::Detail};
use crate::model::{Limits, Outgoing, frame_event};
use crate::server::runtime::Instance;
use crate::server::runtime::instance::State;
use crate::server::runtime::net::connection::Connection;
use crate::wire::mission::MessageKind;
use crate::wire::munga::{Codec, Message, StateReport};

/// A buffer that a burst has grown is shrunk back to this many bytes.
const IDLE_BUFFER_BYTES: usize = 256;
/// After handling more than this many bytes at once, the task yields to other connections.
const YIELD_AFTER_BYTES: usize = 256;

/// The answers to queries that came together, which leave in one write.
#[derive(Default)]
struct Replies {
    bytes: Vec<u8>,
    /// Set if bytes may have gone to the outbox, so the task must wait for room before it reads.
    may_be_queued: bool,
}

impl Replies {
    fn send(&mut self, connection: &Connection) {
        if !self.bytes.is_empty() {
            self.may_be_queued |= !connection.write_or_queue(&self.bytes);
            self.bytes.clear();
            self.bytes.shrink_to(IDLE_BUFFER_BYTES);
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
            Box::pin(connection.await_outbox_space()).await?;
        }
        let used = used.ok_or(LinkError::BadLength)?;
        input.drain(..used);
        // Tokio yields after a number of reads, but one read of a flood holds hundreds of frames.
        if used > YIELD_AFTER_BYTES {
            tokio::task::yield_now().await;
        }
        if input.is_empty() {
            input.shrink_to(IDLE_BUFFER_BYTES);
        }
    }
    Ok(())
}

/// Appends the message's frame to `out`, unless its connection is gone.
pub fn encode(instance: &Instance, state: &State, outgoing: &Outgoing, out: &mut Vec<u8>) {
    if let Some(connection) = state.connection(outgoing.connection) {
        let stamp = outgoing.stamp(connection.frames_sent.get());
        connection.frames_sent.set(stamp.counter.wrapping_add(1));
        let codec = &instance.shared.dialect.munga;
        codec.encode(&outgoing.message, stamp, out);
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
        let is_watched = is_query && instance.shared.journal.polls.has_readers();
        let start = replies.bytes.len();
        // Most queries are answered without an update. `answer` then holds the time for watchers.
        let answer = is_query.then(|| {
            instance.read(|pod, state| {
                // The later frames of one read were sent before any of them was answered.
                if frame.len() + rest.len() == input.len() {
                    instance.note_query(pod, id);
                }
                let response = instance.answer_query(pod, id)?;
                encode(instance, state, &response, &mut replies.bytes);
                Some(is_watched.then(SystemTime::now))
            })
        });
        if let Some(poll_time) = answer.flatten() {
            if let Some(time) = poll_time {
                let reply = read_report(codec, &replies.bytes[start..]);
                publish_query(connection, time, frame, reply);
            }
            continue;
        }
        replies.send(connection);
        replies.may_be_queued = true;
        let reply = instance.update(|it| {
            let poll_time = is_watched.then(|| it.take_time());
            match decoded {
                Ok(message) => it.pod.receive(id, message, frame),
                Err(error) => it.pod.receive_garbage(id, frame, error),
            }
            poll_time.map(|time| {
                let _ = it.apply_effects();
                (time, std::mem::take(&mut it.last_response))
            })
        });
        if let Some((time, reply)) = reply {
            publish_query(connection, time, frame, read_report(codec, &reply));
        }
    }
}

fn read_report<'a>(codec: &Codec, reply: &'a [u8]) -> Option<(StateReport, &'a [u8])> {
    match codec.decode(reply) {
        Ok(Message::StateResponse(report)) => Some((report, reply)),
        _ => None,
    }
}

/// Sends a StateQuery and its reply, if it got one, to the clients that watch polls.
pub(super) fn publish_query(
    connection: &Connection,
    time: SystemTime,
    query: &[u8],
    reply: Option<(StateReport, &[u8])>,
) {
    let instance = &connection.instance;
    let id = connection.id;
    let query_event = frame_event(id, Direction::ToPod, Some(MessageKind::StateQuery), query);
    publish_poll(instance, time, Detail::Frame(query_event));
    if let Some((report, reply)) = reply {
        let response_event = v1::FrameEvent {
            note: report.state.to_string(),
            ..frame_event(
                id,
                Direction::FromPod,
                Some(MessageKind::StateResponse),
                reply,
            )
        };
        publish_poll(instance, time, Detail::Frame(response_event));
    }
}
