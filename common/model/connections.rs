//! The open connections of a pod. An id is never used twice, so whatever still holds the id of a
//! closed connection can do nothing to the pod.

use std::fmt::Display;
use std::net::SocketAddr;

use super::{Context, Effect};
use crate::api::enum_words;
use crate::api::v1::{self, Link, event::Detail};

pub type ConnectionId = i64;

#[derive(Clone, Copy)]
struct Connection {
    id: ConnectionId,
    link: Link,
    peer: SocketAddr,
    /// The console has closed it, or it has failed, though the pod has yet to act on that.
    is_ending: bool,
}

#[derive(Default)]
pub struct Connections {
    open: Vec<Connection>,
    last_id: ConnectionId,
}

impl Connections {
    pub fn is_open(&self, id: ConnectionId) -> bool {
        self.open.iter().any(|each| each.id == id)
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub(super) fn count(&self, link: Link) -> usize {
        self.open.iter().filter(|each| each.link == link).count()
    }

    /// The link's connections, without those that are known to be ending.
    pub fn in_use(&self, link: Link) -> impl Iterator<Item = ConnectionId> {
        let is_in_use = move |each: &&Connection| each.link == link && !each.is_ending;
        self.open.iter().filter(is_in_use).map(|each| each.id)
    }

    /// Takes the connection out of the console's health. It stays open in every other way.
    pub fn mark_ending(&mut self, id: ConnectionId) {
        if let Some(connection) = self.open.iter_mut().find(|each| each.id == id) {
            connection.is_ending = true;
        }
    }

    /// Returns a warning for each port that refuses new connections because it is full.
    pub(super) fn warnings(&self, cx: &Context) -> impl Iterator<Item = String> {
        let limit = cx.config.limits.port_connections;
        let links = [Link::Munga, Link::Launcher, Link::Provisioning].into_iter();
        let full = links.filter(move |link| self.count(*link) >= limit);
        full.map(move |link| {
            format!(
                "the {} port is full, with {limit} open (limits.port-connections); a console may be leaking connections",
                enum_words(link)
            )
        })
    }

    /// Registers a new connection, or returns `None` if it is refused. `shortage` is set if the
    /// server lacks the resources for it, and says why.
    pub fn accept(
        &mut self,
        cx: &mut Context,
        link: Link,
        peer: SocketAddr,
        shortage: Option<&dyn Display>,
    ) -> Option<ConnectionId> {
        cx.health.connect(link);
        if shortage.is_some() {
            cx.health.turned_away(link);
        }
        let limit = cx.config.limits.port_connections;
        let is_full = self.count(link) >= limit;
        let full =
            format_args!("the limit is {limit} connections to a port (limits.port-connections)");
        if let Some(cause) = is_full.then_some(&full as &dyn Display).or(shortage) {
            cx.warn(format!("turned away {peer}: {cause}"));
            return None;
        }
        if cx.with_faults(|faults| faults.refuses_connection(link)) {
            cx.health.turned_away(link);
            return None;
        }
        self.last_id += 1;
        let id = self.last_id;
        let connection = Connection {
            id,
            link,
            peer,
            is_ending: false,
        };
        self.open.reserve_exact(1);
        self.open.push(connection);
        cx.health.accepted(link, self.in_use(link).count());
        self.emit(cx, connection, None);
        Some(id)
    }

    /// Closes every connection of the link from the pod's side.
    pub(super) fn close_all(&mut self, cx: &mut Context, link: Link, cause: &str) {
        while let Some(connection) = self.open.iter().find(|each| each.link == link) {
            cx.effect(Effect::Disconnect(connection.id));
            self.remove(cx, connection.id, cause);
        }
    }

    pub(super) fn remove(&mut self, cx: &mut Context, id: ConnectionId, cause: &str) {
        if let Some(index) = self.open.iter().position(|each| each.id == id) {
            let connection = self.open.remove(index);
            self.emit(cx, connection, Some(cause));
        }
    }

    fn emit(&self, cx: &mut Context, connection: Connection, closed_by: Option<&str>) {
        cx.facts.console_connected = self.count(Link::Munga) > 0;
        cx.emit(Detail::Connection(v1::ConnectionEvent {
            link: connection.link.into(),
            connection: connection.id,
            remote_address: connection.peer.to_string(),
            open: closed_by.is_none(),
            cause: closed_by.unwrap_or_default().to_owned(),
        }));
    }
}
