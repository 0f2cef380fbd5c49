//! The links that an adapter serves. The adapter decodes and encodes the bytes, and its requests
//! come to the pod here.

mod bytes;
pub mod datagrams;
mod dispatch;
mod exchange;
mod game;
mod launcher;
mod loss;
mod messages;
pub mod own_sockets;
mod packages;
mod provisioning;
mod session;
mod state;

pub use state::AdapterState;

use super::LinkError;
use crate::api::adapter::v1::{Start, start::Kind};
use crate::api::v1::Link;
use crate::server::adapter::AdapterError;
use crate::server::runtime::net::connection::Connection;
use crate::server::runtime::site::calls::FollowUp;
use bytes::Forwarder;
use loss::InputGuard;
use session::{Session, SessionKind};

/// Serves a connection through the adapter. After a normal close, returns the cause for its event.
pub(super) async fn serve(connection: &mut Connection) -> Result<&'static str, LinkError> {
    let instance = connection.instance.clone();
    let id = connection.id;
    let link = connection.link;
    let adapted = instance.shared.adapted(link).ok_or(AdapterError::Down)?;
    let mut input = InputGuard::new(&instance, link);
    let relay = input.relay.clone();
    let (session_kind, start) = match link {
        Link::Launcher => launcher::build_session_start(&instance)?,
        Link::Provisioning => exchange::build_session_start(connection).await?,
        _ => (SessionKind::Munga, Start::of(Kind::Munga, &instance)),
    };
    instance.update(|it| {
        let mut handles = it.state.connections.iter_mut();
        if let Some(handle) = handles.find(|each| each.id == id) {
            handle.relay = (link != Link::Provisioning).then(|| relay.clone());
        }
    });
    let (process, messages, bytes) = match adapted.adapter.open_connection().await {
        Ok(opened) => opened,
        Err(error) => {
            input.never_opened(&error);
            return Err(error.into());
        }
    };
    let forwarder = Forwarder::new(connection, &adapted.adapter, &relay);
    let mut session = Session::new(&instance, adapted, session_kind, messages, Some(&forwarder));
    let ended = forwarder.run(connection, bytes, session.serve(start)).await;
    if let Err(LinkError::Adapter(error)) = &ended {
        adapted.adapter.restart_if_hung(&process, error);
    }
    input.finish(process, &ended).await;
    match session.end(&ended) {
        // The pod goes down even if the reply is lost.
        Some(FollowUp::ShutDown { restart }) => {
            super::launcher::shut_down(connection, restart).await?;
            Ok("by the pod, after its last reply")
        }
        _ => ended,
    }
}
