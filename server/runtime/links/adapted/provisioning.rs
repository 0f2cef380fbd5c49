//! Provisioning through an adapter: the requests of each of its kinds of session.

use std::net::{Ipv4Addr, SocketAddr};

use super::messages::{bad_line, wrong_session_error};
use super::session::{Session, SessionKind, Step};
use crate::api::adapter::v1::from_adapter::Message as Request;
use crate::api::adapter::v1::{self as contract, Start, start::Kind};
use crate::api::v1;
use crate::server::journal::secrets;
use crate::server::runtime::Instance;
use crate::server::runtime::jobs::with_store;
use crate::server::runtime::links::{LinkError, MAX_EVENT_TEXT, exchange, udp};
use crate::server::runtime::site::stored;
use crate::util::text::{clip, excerpt};
use crate::wire::app::SessionKey;
use crate::wire::provisioning::Network;

const LATE_KEY_WARNING: &str = "the adapter took a key from the console after this pod's provisioning \
    was cancelled, so the pod has dropped it; make the library's call return when it is cancelled";

/// Builds the start of a provisioning session. Returns `None` if the pod has a key already.
pub(super) fn build_session_start(
    instance: &Instance,
    kind: Kind,
    peer: Option<SocketAddr>,
) -> Option<(SessionKind, Start)> {
    instance.read(|pod, _| {
        let identity = pod.provisioning.identity()?.clone();
        let start = Start {
            provisioning: Some(pod.provisioning.status(&pod.context)),
            ..Start::of(kind, instance)
        };
        Some((
            SessionKind::Provisioning(Step {
                identity,
                peer,
                cancel: None,
            }),
            start,
        ))
    })
}

impl Session<'_> {
    pub(super) async fn handle_provisioning(
        &self,
        step: &Step,
        request: Request,
    ) -> Result<contract::Result, LinkError> {
        let receive_reply = |reply: Result<Network, &str>| {
            self.update(|it| {
                if step.is_current(it.pod) {
                    let provisioning = &mut it.pod.provisioning;
                    provisioning.receive_reply(&mut it.pod.context, &step.identity, reply);
                }
            });
        };
        let outcome = match (request, step.peer, self.forwarder) {
            (Request::Unexpected(input), ..) => {
                receive_reply(Err(&clip(&input.cause, MAX_EVENT_TEXT)));
                Ok(())
            }
            (Request::Assign(network), ..) => match network_of(network) {
                Ok(network) => {
                    receive_reply(Ok(network));
                    Ok(())
                }
                Err(cause) => {
                    receive_reply(Err(cause.as_str()));
                    Err(cause)
                }
            },
            (Request::SendDatagram(bytes), Some(peer), _) => {
                self.instance
                    .read(|pod, state| match state.ports.datagram_socket() {
                        Some(socket) if step.is_current(pod) => {
                            let sent = udp::send(self.instance, socket, &bytes, peer);
                            sent.map_err(|error| error.to_string())
                        }
                        _ => Ok(()),
                    })
            }
            (Request::StoreKey(key), _, Some(forwarder)) => {
                let key = session_key(key)?;
                let what = "no network was assigned";
                let network = exchange::await_assignment(self.instance, what).await?;
                let stored = exchange::store_key(&forwarder.console, network, || Ok(key));
                stored.await.map_err(|error| error.to_string())
            }
            (Request::StoreKey(key), ..) if step.cancel.is_some() => {
                self.store_key_of_library(step, session_key(key)?).await
            }
            _ => return Err(wrong_session_error()),
        };
        Ok(outcome.map_or_else(contract::Result::error, |()| Default::default()))
    }

    /// Stores a key that has come on the adapter's own sockets, unless the session is cancelled.
    async fn store_key_of_library(&self, step: &Step, key: SessionKey) -> Result<(), String> {
        let step = step.clone();
        let stored = with_store(self.instance, move |instance, store| {
            let network = instance.update(|it| {
                if !step.is_current(it.pod) {
                    it.pod.report_adapter_failure(LATE_KEY_WARNING.to_owned());
                    return Err("the pod no longer waits for this key");
                }
                it.state.contact.record_connect();
                let network = it.pod.provisioning.assignment().cloned();
                network.ok_or("no network was assigned")
            })?;
            let saved = stored::save_key(instance, store, key, Some(network), None);
            saved.map_err(|error| error.to_string())
        });
        stored.await
    }
}

fn session_key(bytes: Vec<u8>) -> Result<SessionKey, LinkError> {
    let wrong_length = |key: Vec<u8>| bad_line(format!("a key has 32 bytes, not {}", key.len()));
    let key = SessionKey(bytes.try_into().map_err(wrong_length)?);
    secrets::remember_sent_key(&key);
    Ok(key)
}

fn network_of(network: v1::Network) -> Result<Network, String> {
    let address = |field: &str, text: &str| match text.trim() {
        "" => Ok(Ipv4Addr::UNSPECIFIED),
        text => text
            .parse()
            .map_err(|_| format!("the {field}, \"{}\", is no IPv4 address", excerpt(text))),
    };
    let pod_address = address("address", &network.address)?;
    let mask = address("mask", &network.mask)?;
    let gateway = address("gateway", &network.gateway)?;
    let dns = address("name server", &network.dns)?;
    Ok(Network {
        address: pod_address,
        mask,
        gateway,
        dns,
        name: network.name,
    })
}
