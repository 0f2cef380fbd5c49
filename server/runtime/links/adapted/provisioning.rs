//! Provisioning through an adapter: the requests of a beacon, a datagram or a key exchange.

use std::net::{Ipv4Addr, SocketAddr};

use super::messages::{bad_line, misplaced};
use super::session::{Session, Step, Subject};
use crate::api::adapter::v1::from_adapter::Message as Request;
use crate::api::adapter::v1::{self as contract, Start, start::Kind};
use crate::api::v1;
use crate::server::runtime::Instance;
use crate::server::runtime::links::{LOGGED_TEXT, LinkError, datagrams, exchange};
use crate::util::text::{clip, excerpt};
use crate::wire::app::SessionKey;
use crate::wire::provisioning::Network;

/// Returns `None` if the pod has a key.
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
        let done = match (request, step.peer, self.forwarder) {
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
            (Request::StoreKey(key), _, Some(forwarder)) => {
                let wrong =
                    |key: Vec<u8>| bad_line(format!("a key has 32 bytes, not {}", key.len()));
                let key = SessionKey(key.try_into().map_err(wrong)?);
                let what = "no network was assigned";
                let network = exchange::await_assignment(self.instance, what).await?;
                let stored = exchange::store_key(&forwarder.console, network, || Ok(key));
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
        text => text
            .parse()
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
