//! `console configure`.

use std::net::Ipv4Addr;

use super::beacons::BeaconFlags;
use super::report::on_each;
use crate::client::cli::args::values::KeyParser;
use crate::client::cli::selection::FoundPods;
use crate::client::cli::{Context, Outcome};
use crate::client::console::Options;
use crate::client::console::provision::Provisioning;
use crate::wire::app::SessionKey;
use crate::wire::provisioning::Network;

#[derive(Clone, clap::Args)]
pub struct Configure {
    /// What the pod shows [default: from its server]
    #[arg(long)]
    passphrase: Option<String>,
    /// What the pod shows [default: from its server, or else from its beacon]
    #[arg(long, value_name = "ID")]
    request_id: Option<String>,
    /// The session key to give, as 64 hex digits [default: a random one for each pod]
    #[arg(long, value_name = "HEX", value_parser = KeyParser)]
    key: Option<SessionKey>,
    /// The name to assign [default: Pod and its number]
    #[arg(long)]
    name: Option<String>,
    /// The address to assign [default: the pod's own]
    #[arg(long, value_name = "IP")]
    ip: Option<Ipv4Addr>,
    /// The subnet mask to assign
    #[arg(long, value_name = "IP", default_value = "255.255.255.0")]
    mask: Ipv4Addr,
    /// The gateway to assign
    #[arg(long, value_name = "IP", default_value = "0.0.0.0")]
    gateway: Ipv4Addr,
    /// The name server to assign
    #[arg(long, value_name = "IP", default_value = "0.0.0.0")]
    dns: Ipv4Addr,
    /// Broadcast the reply, as the real console does. For a loopback pod it stays on loopback
    #[arg(long)]
    broadcast: bool,
    #[command(flatten)]
    beacons: BeaconFlags,
}

impl Configure {
    pub async fn run(self, context: &Context, found: FoundPods, options: Options) -> Outcome {
        on_each(context, found, async |pod| {
            let name = self.name.clone();
            let provisioning = Provisioning {
                pod,
                passphrase: self.passphrase.as_ref(),
                request_id: self.request_id.as_ref(),
                key: self.key.as_ref(),
                network: Network {
                    name: name.unwrap_or_else(|| format!("Pod {}", context.pod_name(pod))),
                    address: self.ip.unwrap_or(pod.ip),
                    mask: self.mask,
                    gateway: self.gateway,
                    dns: self.dns,
                },
                broadcast: self.broadcast,
                beacon_port: self.beacons.beacon_port,
                options,
            };
            let changed = provisioning.run().await?;
            if changed {
                Ok("provisioned".into())
            } else {
                Ok("already provisioned".into())
            }
        })
        .await
    }
}
