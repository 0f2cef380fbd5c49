//! Serves one connection to the launcher.

use std::time::SystemTime;

use super::upload::receive_package;
use super::{LinkError, MAX_EVENT_TEXT, handshake, publish_poll};
use crate::api::v1::{self, event::Detail};
use crate::model::Limits;
use crate::server::runtime::net::connection::Connection;
use crate::server::runtime::run_blocking_if_large;
use crate::server::runtime::site::calls::{FollowUp, Session};
use crate::server::runtime::site::check_connected;
use crate::util::text::clip;
use crate::wire::app::list_bytes;
use crate::wire::launcher::{DecodeError, Method, Reply};
use crate::wire::secure::StreamError;

pub(super) async fn serve(connection: &mut Connection) -> Result<(), LinkError> {
    let instance = connection.instance.clone();
    let id = connection.id;
    let key = instance.read(|pod, _| pod.provisioning.session_key().cloned());
    let key = key.ok_or(LinkError::NoKey)?;
    let mut stream = Box::pin(handshake(connection, &key.0)).await?;
    let limit = Limits::length(instance.shared.config.limits.launcher_frame);
    let name_frame_limit = |error| match error {
        StreamError::Frame(_) => LinkError::FrameTooLong(error),
        _ => error.into(),
    };
    let session = Session { instance, id };
    let limits = &session.instance.shared.config.limits;
    while let Some(frame) = stream.read_frame(limit).await.map_err(name_frame_limit)? {
        let (reply, follow_up) = Box::pin(answer(&session, frame)).await;
        let sent = stream.write_frame(&reply).await;
        match follow_up {
            None => sent?,
            Some(FollowUp::ReceivePackage(install)) => {
                sent?;
                stream.transport().set_exempt(true);
                Box::pin(receive_package(&mut stream, *install, limits)).await?;
                stream.transport().set_exempt(false);
            }
            // The pod goes down even if the reply is lost.
            Some(FollowUp::ShutDown { restart }) => {
                return shut_down(stream.transport(), restart).await;
            }
            Some(FollowUp::Close) => return Ok(sent?),
        }
    }
    Ok(())
}

/// Powers the pod off or reboots it, after the reply to the Shutdown call has been sent.
pub(super) async fn shut_down(connection: &Connection, restart: bool) -> Result<(), LinkError> {
    let _ = Box::pin(connection.flush()).await;
    connection.keep_open_during(|pod| {
        check_connected(pod, connection.id)?;
        if restart {
            pod.reboot()?;
        } else {
            pod.power_off();
        }
        Ok(())
    })
}

async fn answer(session: &Session, frame: Vec<u8>) -> (Vec<u8>, Option<FollowUp>) {
    let instance = &session.instance;
    let id = session.id;
    let mut call = v1::CallEvent {
        connection: id,
        request: clip_for_event(&frame),
        ..Default::default()
    };
    let shared = instance.shared.clone();
    let mut size = frame.len();
    let mut is_poll = false;
    let decode = move || {
        let max_depth = shared.config.limits.json_depth;
        shared.dialect.launcher.decode_request(&frame, max_depth)
    };
    let handled = match run_blocking_if_large(size, decode).await {
        Ok(request) => {
            call.method = request.name().to_owned();
            is_poll = request.method().is_some_and(Method::is_poll);
            session.handle(request).await.map_err(|it| it.to_string())
        }
        Err(error) => {
            call.unexpected = true;
            Err(match error {
                DecodeError::TooDeep(_) => format!("{error} (limits.json-depth)"),
                _ => error.to_string(),
            })
        }
    };
    let (result, follow_up) = match handled {
        Ok((reply, follow_up)) => (Ok(reply), follow_up),
        Err(text) => (Err(text), None),
    };
    match &result {
        Ok(Reply::Apps(apps)) => size = list_bytes(apps),
        Ok(_) => {}
        Err(text) => call.error = clip_for_event(text.as_bytes()),
    }
    let shared = instance.shared.clone();
    let reply =
        run_blocking_if_large(size, move || shared.dialect.launcher.encode_reply(&result)).await;
    call.reply = clip_for_event(&reply);
    record_call(session, call, is_poll);
    (reply, follow_up)
}

/// Writes a call to the journal. A poll goes only to the clients that watch polls.
pub(super) fn record_call(Session { instance, id }: &Session, call: v1::CallEvent, is_poll: bool) {
    if !is_poll {
        instance.update(|it| {
            // A call that a restore has cut off does not belong in the fresh history.
            if it.state.connection(*id).is_some() {
                it.pod.launcher.call_answered(&mut it.pod.context, call);
            }
        });
    } else if instance.shared.journal.polls.has_readers() {
        let time = instance.read(|_, _| SystemTime::now());
        publish_poll(instance, time, Detail::Call(call));
    }
}

/// Returns the start of a request or a reply, as text that is short enough for an event.
pub(super) fn clip_for_event(json: &[u8]) -> String {
    let start = &json[..json.len().min(2 * MAX_EVENT_TEXT)];
    clip(&String::from_utf8_lossy(start), MAX_EVENT_TEXT).into_owned()
}
