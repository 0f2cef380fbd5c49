//! The state of one session with the adapter: a console's connection, a beacon, a datagram, or
//! all of a pod's provisioning.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::bytes::Forwarder;
use super::packages::Installs;
use super::state::AdapterState;
use crate::model::{Identity, Limits, Pod};
use crate::server::adapter::Channel;
use crate::server::runtime::links::LinkError;
use crate::server::runtime::site::calls::FollowUp;
use crate::server::runtime::{Instance, Update};

/// A line from the adapter may have this many bytes of JSON besides the egg or app that it carries.
const LINE_OVERHEAD: usize = 4096;

/// The part of the pod that a session's requests go to.
pub(super) enum SessionKind {
    Munga,
    Launcher,
    Provisioning(Step),
}

/// One step of provisioning, or all of it if the adapter owns the sockets.
#[derive(Clone)]
pub(super) struct Step {
    /// The session acts only while the pod still has this identity.
    pub identity: Arc<Identity>,
    /// Where the session's datagrams go. It is `None` for the key exchange.
    pub peer: Option<SocketAddr>,
    /// This is set if the adapter owns the sockets. Cancelling it tells the adapter to close them.
    pub cancel: Option<CancellationToken>,
}

impl Step {
    pub fn is_current(&self, pod: &Pod) -> bool {
        let is_cancelled = self.cancel.as_ref().is_some_and(|it| it.is_cancelled());
        let current = pod.provisioning.identity().filter(|_| !is_cancelled);
        current.is_some_and(|current| Arc::ptr_eq(current, &self.identity))
    }
}

pub(super) struct Session<'a> {
    pub instance: &'a Arc<Instance>,
    pub adapted: &'a AdapterState,
    pub session_kind: SessionKind,
    pub channel: Channel,
    /// Only a connection has a byte stream, and so a forwarder.
    pub forwarder: Option<&'a Forwarder<'a>>,
    pub installs: Installs,
    pub follow_up: Option<FollowUp>,
}

impl<'a> Session<'a> {
    pub fn new(
        instance: &'a Arc<Instance>,
        adapted: &'a AdapterState,
        session_kind: SessionKind,
        mut channel: Channel,
        forwarder: Option<&'a Forwarder<'a>>,
    ) -> Self {
        let limits = &instance.shared.config.limits;
        let largest = match session_kind {
            SessionKind::Munga => limits.egg,
            SessionKind::Launcher => limits.launcher_frame,
            SessionKind::Provisioning(_) => limits.munga_frame,
        };
        // Base64 takes four bytes for three, and some writers escape its + and /.
        let largest = Limits::length(largest).saturating_mul(2);
        channel.set_line_limit(largest.saturating_add(LINE_OVERHEAD));
        Self {
            instance,
            adapted,
            session_kind,
            channel,
            forwarder,
            installs: Installs::new(&adapted.installs),
            follow_up: None,
        }
    }

    /// Reports any failure of the adapter, and returns what the pod must do after its last reply.
    pub fn end<T>(self, ended: &Result<T, LinkError>) -> Option<FollowUp> {
        if let Err(LinkError::Adapter(error)) = ended {
            self.update(|it| it.pod.report_adapter_failure(error.to_string()));
        }
        self.follow_up
    }

    /// Updates the pod, unless power-off or a restore has cut the session's connection.
    pub fn update(&self, change: impl FnOnce(&mut Update)) {
        self.instance.update(|it| {
            let id = self.forwarder.map(|forwarder| forwarder.console.id);
            if id.is_none_or(|id| it.state.connection(id).is_some()) {
                change(it);
            }
        });
    }
}
