//! The configuration that is fixed for a pod's whole life.

use std::net::Ipv4Addr;

use super::{Limits, PortNumbers, Settings};
use crate::api::v1;
use crate::wire::app::SessionKey;
use crate::wire::egg;

/// The configuration that all the pods of a server share.
pub struct Config {
    pub egg_format: egg::Format,
    pub limits: Limits,
    pub allow_exec: bool,
    pub seed: u32,
    pub adapted_links: Vec<v1::Link>,
    /// Whether the adapter's own sockets carry provisioning, so that vPOD sees none of its bytes.
    pub adapter_owns_provisioning: bool,
}

/// A pod's initial configuration, to which a restore returns it.
#[derive(Clone, Debug)]
pub struct PodSpec {
    pub number: u32,
    pub address: Ipv4Addr,
    pub ports: PortNumbers,
    /// Whether the pod has a launcher and provisioning.
    pub managed: bool,
    pub powered: bool,
    pub speed: f64,
    pub settings: Settings,
    /// The key that the pod has while none is stored.
    pub key: Option<SessionKey>,
}

impl PodSpec {
    pub fn ports_to_proto(&self) -> v1::Ports {
        let if_managed = |port: u16| if self.managed { port.into() } else { 0 };
        v1::Ports {
            munga: self.ports.munga.into(),
            launcher: if_managed(self.ports.launcher),
            provisioning: if_managed(self.ports.provisioning),
        }
    }

    /// Returns a locally administered MAC address, which depends only on the pod's address and
    /// Munga port.
    pub(super) fn mac_address(&self) -> [u8; 6] {
        let [a, b, c, d] = self.address.octets();
        [0x02, self.ports.munga as u8, a, b, c, d]
    }
}
