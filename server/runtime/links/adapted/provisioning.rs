//! Provisioning through an adapter: the requests of a beacon, a datagram or a key exchange.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use super::session::{Session, Subject, bad_line, misplaced};
use crate::api::adapter::v1::from_adapter::Message as Request;
use crate::api::adapter::v1::{self as contract, Start, start::Kind};
use crate::api::v1;
use crate::model::{Identity, Pod};
use crate::server::runtime::Instance;
use crate::server::runtime::links::{LOGGED_TEXT, LinkError, datagrams, exchange};
use crate::server::runtime::net::connection::Connection;
use crate::util::text::{clip, excerpt};
use crate::wire::app::SessionKey;
use crate::wire::provisioning::Network;

/// How long an exchange waits for the datagrams that came before it.
const DATAGRAM_GRACE: Duration = Duration::from_secs(1);

pub(super) struct Step {
    /// The session acts only while the pod still has this one.
    identity: Arc<Identity>,
    /// Where its datagrams go. `None` for the key exchange.
    peer: Option<SocketAddr>,
}

impl Step {
    fn is_current(&self, pod: &Pod) -> bool {
        let now = pod.provisioning.identity();
        now.is_some_and(|now| Arc::ptr_eq(now, &self.identity))
    }
}

/// `None` if the pod has a key.
pub(super) fn start(
    instance: &Instance,
    kind: Kind,
    peer: Option<SocketAddr>,
) -> Option<(Subject, Start)> {
    instance.read(|pod, _| {
        let identity = pod.provisioning.identity()?.clone();
        let start = Start {
            provisioning: Some(pod.provisioning.status(&pod.context)),
            ..Start::of(kind, instance)
        };
        Some((Subject::Provisioning(Step { identity, peer }), start))
    })
}

pub(super) async fn start_exchange(connection: &Connection) -> Result<(Subject, Start), LinkError> {
    // It waits for a datagram and for the console's cryptography, which no API call should.
    connection.set_exempt(true);
    let instance = &connection.instance;
    let own = std::slice::from_ref(instance);
    instance.shared.drain_input(own, DATAGRAM_GRACE).await;
    let _ = tokio::time::timeout(DATAGRAM_GRACE, super::datagrams::flush(instance)).await;
    start(instance, Kind::KeyExchange, None).ok_or(LinkError::HasKey)
}

impl Session<'_> {
    pub(super) async fn provisioning(
        &self,
        step: &Step,
        request: Request,
    ) -> Result<contract::Result, LinkError> {
        let receive_reply = |reply: Result<Network, &str>| {
            self.update(|it| {
                let provisioning = &mut it.pod.provisioning;
                provisioning.receive_reply(&mut it.pod.context, &step.identity, reply);
            });
        };
        let done = match (request, step.peer, self.pumps) {
            (Request::Unexpected(input), ..) => {
                receive_reply(Err(&clip(&input.cause, LOGGED_TEXT)));
                Ok(())
            }
            (Request::Assign(network), ..) => network_of(network)
                .map(|network| receive_reply(Ok(network)))
                .inspect_err(|cause| receive_reply(Err(cause))),
            (Request::SendDatagram(bytes), Some(peer), _) => self.instance.read(|pod, state| {
                let socket = state
                    .ports
                    .datagram_socket()
                    .filter(|_| step.is_current(pod));
                let sent =
                    socket.map(|socket| datagrams::send(self.instance, socket, &bytes, peer));
                sent.unwrap_or(Ok(())).map_err(|error| error.to_string())
            }),
            (Request::StoreKey(key), _, Some(pumps)) => {
                let wrong =
                    |key: Vec<u8>| bad_line(format!("a key has 32 bytes, not {}", key.len()));
                let key = SessionKey(key.try_into().map_err(wrong)?);
                let what = "no network was assigned";
                let network = exchange::await_assignment(self.instance, what).await?;
                let stored = exchange::store_key(&pumps.console, network, || Ok(key));
                stored.await.map_err(|error| error.to_string())
            }
            _ => return Err(misplaced()),
        };
        Ok(done.map_or_else(contract::Result::error, |()| Default::default()))
    }
}

fn network_of(network: v1::Network) -> Result<Network, String> {
    let address = |field: &str, text: &str| match text.trim() {
        "" => Ok(Ipv4Addr::UNSPECIFIED),
        text => (text.parse())
            .map_err(|_| format!("the {field}, \"{}\", is no IPv4 address", excerpt(text))),
    };
    Ok(Network {
        address: address("address", &network.address)?,
        mask: address("mask", &network.mask)?,
        gateway: address("gateway", &network.gateway)?,
        dns: address("name server", &network.dns)?,
        name: network.name,
    })
}
