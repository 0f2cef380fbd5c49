//! The links that an adapter serves. It does the bytes, and its requests come to the pod here.

mod bytes;
pub mod datagrams;
mod game;
mod launcher;
mod loss;
mod packages;
mod provisioning;
mod session;

use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::LinkError;
use crate::api::adapter::v1::{Start, start::Kind};
use crate::api::v1::Link;
use crate::server::adapter::{Adapter, AdapterError};
use crate::server::runtime::net::connection::Connection;
use crate::server::runtime::site::calls::FollowUp;
use bytes::Pumps;
use loss::InputGuard;
use session::{Session, Subject};

/// Each beacon or datagram takes a socket, and most likely a thread of the adapter.
const DATAGRAMS_AT_ONCE: usize = 64;
/// How long an adapter has to write its last reply, or to send its last note.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// The adapter, and what its sessions share.
pub struct Adapted {
    pub adapter: Adapter,
    installs: packages::Waiting,
    datagram_sessions: Semaphore,
}

impl Adapted {
    pub fn new(adapter: Adapter) -> Self {
        Self {
            adapter,
            installs: Default::default(),
            datagram_sessions: Semaphore::new(DATAGRAMS_AT_ONCE),
        }
    }
}

/// Returns why the connection ended in the normal way.
pub(super) async fn serve(connection: &mut Connection) -> Result<&'static str, LinkError> {
    let (instance, id, link) = (connection.instance.clone(), connection.id, connection.link);
    let adapted = instance.shared.adapted(link).ok_or(AdapterError::Down)?;
    let mut input = InputGuard::new(&instance, link);
    let relay = input.relay.clone();
    let (subject, start) = match link {
        Link::Launcher => launcher::start(&instance)?,
        Link::Provisioning => provisioning::start_exchange(connection).await?,
        _ => (Subject::Munga, Start::of(Kind::Munga, &instance)),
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
    let pumps = Pumps::new(connection, &adapted.adapter, &relay);
    let mut session = Session::new(&instance, adapted, subject, messages, Some(&pumps));
    let ended = pumps.run(connection, bytes, session.serve(start)).await;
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

async fn briefly<T>(work: impl Future<Output = T>) -> Option<T> {
    timeout(LAST_WORDS, work).await.ok()
}
