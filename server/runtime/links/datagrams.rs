//! Provisioning's datagrams: beacons go out, and each reply goes to the pod with its request ID.
//!
//! A socket on a pod's own address gets no broadcasts, so the pods of a server share sockets that do.

use std::collections::HashMap;
use std::net::{SocketAddr, SocketAddrV4};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::net::UdpSocket;
use tokio::task::AbortHandle;

use super::{adapted, passphrase_key, udp};
use crate::api::v1::Link;
use crate::server::runtime::net::bind::{
    BindError, bind_udp, broadcast_addresses, is_from_this_machine,
};
use crate::server::runtime::net::closable::Closable;
use crate::server::runtime::net::input::SharedInput;
use crate::server::runtime::{Instance, Shared, Update};
use crate::wire::provisioning::Beacon;

#[derive(Default)]
pub struct BroadcastSockets(Mutex<HashMap<SocketAddrV4, Weak<BroadcastSocket>>>);

impl BroadcastSockets {
    pub fn inputs(&self) -> Vec<SharedInput> {
        let open = Vec::from_iter(self.0.lock().values().filter_map(Weak::upgrade));
        open.iter().map(|each| each.socket.input()).collect()
    }
}

/// The socket closes when the last pod that uses it drops it.
pub struct BroadcastSocket {
    socket: Closable<UdpSocket>,
    task: AbortHandle,
}

impl Drop for BroadcastSocket {
    fn drop(&mut self) {
        self.task.abort();
        self.socket.take();
    }
}

/// Returns the sockets that get the broadcasts for a pod at this address, and binds any that no
/// other pod has open.
pub fn join_broadcasts(
    shared: &Arc<Shared>,
    pod: SocketAddrV4,
) -> Result<Vec<Arc<BroadcastSocket>>, BindError> {
    let mut sockets = shared.broadcasts.0.lock();
    let join = |address| {
        let address = SocketAddrV4::new(address, pod.port());
        if let Some(socket) = sockets.get(&address).and_then(Weak::upgrade) {
            return Ok(socket);
        }
        let socket = Closable::new(bind_udp(address, true)?);
        let task = tokio::spawn(serve_broadcasts(shared.clone(), address, socket.clone()));
        let task = task.abort_handle();
        let socket = Arc::new(BroadcastSocket { socket, task });
        sockets.insert(address, Arc::downgrade(&socket));
        Ok(socket)
    };
    let addresses = broadcast_addresses(*pod.ip());
    addresses.into_iter().map(join).collect()
}

pub fn send_beacon(update: &mut Update, beacon: &Beacon) {
    let instance = update.instance;
    if instance.shared.adapted(Link::Provisioning).is_some() {
        return adapted::datagrams::send_beacon(update);
    }
    let bytes = instance.shared.dialect.provisioning.encode_beacon(beacon);
    let to = udp::beacon_address(instance);
    let Some(socket) = update.state.ports.datagram_socket() else {
        return;
    };
    if let Err(error) = udp::send(instance, socket, &bytes, to.into()) {
        update.pod.context.warn(format!(
            "cannot send a beacon to {to}: {error}; --beacon-to names another address"
        ));
    }
}

/// Handles the datagrams that are sent to the pod's own address.
pub async fn serve(instance: Arc<Instance>, socket: Closable<UdpSocket>) {
    loop {
        let (datagram, sender) = udp::receive(&socket).await;
        let endpoint = udp::pod_endpoint(&instance);
        udp::record(&instance.shared, endpoint, sender, false, &datagram);
        Box::pin(handle_reply(&instance, &datagram, sender)).await;
    }
}

async fn serve_broadcasts(shared: Arc<Shared>, address: SocketAddrV4, socket: Closable<UdpSocket>) {
    let port = address.port();
    loop {
        let (datagram, sender) = udp::receive(&socket).await;
        udp::record(&shared, (0, address), sender, false, &datagram);
        let pods = match shared.adapted(Link::Provisioning) {
            // Only the adapter can tell which pod is meant.
            Some(_) => shared.identities.owners(),
            None => {
                let request_id = shared.dialect.provisioning.reply_request_id(&datagram);
                Vec::from_iter(request_id.ok().and_then(|id| shared.identities.owner(id)))
            }
        };
        for pod in pods.iter().filter(|it| it.spec.ports.provisioning == port) {
            handle_reply(pod, &datagram, sender).await;
            tokio::task::consume_budget().await;
        }
    }
}

async fn handle_reply(instance: &Arc<Instance>, datagram: &[u8], sender: SocketAddr) {
    let format = &instance.shared.dialect.provisioning;
    let Some(identity) = instance.read(|pod, _| pod.provisioning.identity().cloned()) else {
        return;
    };
    if instance.spec.address.is_loopback() && !is_from_this_machine(sender) {
        return;
    }
    if instance.shared.adapted(Link::Provisioning).is_some() {
        return instance.update(|it| adapted::datagrams::receive(it, datagram, sender));
    }
    match format.reply_request_id(datagram) {
        Ok(id) if id == identity.request_id => {
            let reply = format.open_reply(datagram, &passphrase_key(instance, &identity).await);
            instance.update(|it| {
                let provisioning = &mut it.pod.provisioning;
                provisioning.receive_reply(&mut it.pod.context, &identity, reply);
            });
        }
        Ok(_) => {}
        Err(error) => {
            let warning = format!("a datagram from {sender} is no reply: {error}");
            instance.update(|it| it.pod.context.warn(warning));
        }
    }
}
