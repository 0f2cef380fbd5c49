//! `console discover`.

use std::net::IpAddr;
use std::time::Duration;

use serde_json::json;

use super::report;
use crate::api::v1::Link;
use crate::client::cli::selection::FoundPods;
use crate::client::cli::{Context, Failure, Outcome, output};
use crate::client::console::{Error, Pod, PodError, beacons};
use crate::wire::ports;
use crate::wire::provisioning::Beacon;

#[derive(Clone, clap::Args)]
pub struct BeaconFlags {
    /// The UDP port that beacons come to
    #[arg(long, value_name = "PORT", default_value_t = ports::BEACON)]
    pub beacon_port: u16,
}

impl BeaconFlags {
    /// Lists the beacons of `found`, or of anyone if it has no pods.
    pub async fn discover(&self, context: &Context, found: FoundPods, within: Duration) -> Outcome {
        for pod in &found.pods {
            pod.check_dialect(Link::Provisioning)?;
        }
        let mut heard: Vec<(IpAddr, Beacon)> = Vec::new();
        let mut awaited: Vec<&Pod> = found.pods.iter().collect();
        let on_beacon = |sender: IpAddr, beacon: Beacon| {
            let is_wanted = found.pods.is_empty() || awaited.iter().any(|it| it.ip == sender);
            if is_wanted && !heard.contains(&(sender, beacon.clone())) {
                print(context, sender, &beacon);
                heard.push((sender, beacon));
            }
            awaited.retain(|pod| pod.ip != sender);
            (awaited.is_empty() && !found.pods.is_empty()) || !output::has_reader()
        };
        let dialect = found.dialect(context)?;
        tokio::select! {
            listened = beacons::listen(self.beacon_port, &dialect.provisioning, within, on_beacon) => listened?,
            () = output::closed() => {}
        }
        let to_failure =
            |error| Failure::unmet(error).advise("only a pod that is on and has no key sends them");
        if heard.is_empty() && found.pods.is_empty() && output::has_reader() {
            return Err(to_failure(Error::NoBeacon(within)));
        }
        awaited.retain(|_| output::has_reader());
        let unheard = awaited.into_iter().map(|it| (it, Error::NoBeacon(within)));
        let unheard = report::explain(context, PodError::diagnose(unheard).await, to_failure);
        Failure::gather(found.failures.into_iter().chain(unheard))
    }
}

fn print(context: &Context, sender: IpAddr, beacon: &Beacon) {
    let mac = beacon.mac.map(|byte| format!("{byte:02x}")).join(":");
    let id = &beacon.request_id;
    if context.flags.json {
        context
            .printer
            .json(&json!({ "address": sender, "requestId": id, "macAddress": mac }));
    } else {
        context
            .printer
            .line(format!("{sender:<15}  request {id}  MAC {mac}"));
    }
}
