//! A pod as the console knows it: its addresses and, if it has one, the server that reports its
//! status.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::Arc;

use crate::api::client::{Client, Error, PodAddress};
use crate::api::v1;
use crate::wire::dialect::Dialect;
use crate::wire::mission::Game;
use crate::wire::ports;

#[derive(Clone)]
pub struct Pod {
    pub ip: Ipv4Addr,
    pub munga: SocketAddr,
    pub launcher: SocketAddr,
    pub provisioning: SocketAddr,
    pub dialect: Arc<Dialect>,
    /// The pod's server, and the status that the pod had when it was found there.
    pub server: Option<(Arc<Client>, v1::Pod)>,
}

/// Returns false if any of a server's pods is on the loopback of another machine.
pub async fn can_reach(server: &Client, pods: &[Pod]) -> Result<bool, Error> {
    if !pods.iter().any(|pod| pod.ip.is_loopback()) {
        return Ok(true);
    }
    // Only an address of this machine can be bound.
    let ip = server.host_ip().await?;
    Ok(ip.is_loopback() || UdpSocket::bind((ip, 0)).is_ok())
}

impl Pod {
    pub fn at(address: PodAddress, dialect: Arc<Dialect>) -> Self {
        let socket = |standard| (address.ip, address.port.unwrap_or(standard)).into();
        Self {
            ip: address.ip,
            munga: socket(ports::MUNGA),
            launcher: socket(ports::LAUNCHER),
            provisioning: socket(ports::PROVISIONING),
            dialect,
            server: None,
        }
    }

    pub async fn on(
        server: Arc<Client>,
        pod: v1::Pod,
        dialect: Arc<Dialect>,
    ) -> Result<Self, Error> {
        let ip = server.pod_ip(&pod).await?;
        let ports = pod.ports.unwrap_or_default();
        let socket = |port: u32| (ip, port as u16).into();
        Ok(Self {
            ip,
            munga: socket(ports.munga),
            launcher: socket(ports.launcher),
            provisioning: socket(ports.provisioning),
            dialect,
            server: Some((server, pod)),
        })
    }

    pub fn status(&self) -> Option<&v1::Pod> {
        self.server.as_ref().map(|(_, pod)| pod)
    }

    /// Fails if an adapter serves this link, because this console speaks only the dialect.
    pub fn check_dialect(&self, link: v1::Link) -> Result<(), super::Error> {
        let mut adapted = self.status().into_iter().flat_map(v1::Pod::adapted_links);
        if adapted.any(|it| it == link) {
            return Err(super::Error::Adapted(link));
        }
        Ok(())
    }

    /// Returns the game that the pod's server has set for it.
    pub fn game(&self) -> Option<Game> {
        self.status()?.settings.as_ref()?.game().known()
    }

    pub(super) async fn fetch_status(&self) -> Option<Result<v1::Pod, Error>> {
        let (server, status) = self.server.as_ref()?;
        let request = v1::GetPodRequest { pod: status.number };
        let response = server.call(server.fleet().get_pod(request)).await;
        Some(response.map(|response| response.pod.unwrap_or_default()))
    }

    pub fn is_at(&self, address: PodAddress) -> bool {
        self.ip == address.ip && address.port.is_none_or(|port| port == self.munga.port())
    }
}

impl PartialEq for Pod {
    fn eq(&self, other: &Self) -> bool {
        self.munga == other.munga
    }
}
