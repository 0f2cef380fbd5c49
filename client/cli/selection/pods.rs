//! The pods on which the console acts: found on their servers, or given by address.

use std::net::UdpSocket;
use std::sync::Arc;

use super::{Replies, Target, ask};
use crate::api::client::PodAddress;
use crate::client::cli::context::{Context, Server};
use crate::client::cli::failure::{Failure, Outcome};
use crate::client::console::Pod;
use crate::wire::dialect::Dialect;

/// The pods that could be found, and why others could not.
#[derive(Default)]
pub struct FoundPods {
    pub pods: Vec<Pod>,
    pub failures: Vec<Failure>,
}

impl FoundPods {
    pub fn at(context: &Context, addresses: &[PodAddress]) -> Outcome<Self> {
        let mut found = Self::default();
        for address in addresses {
            let pod = Pod::at(*address, context.dialect()?);
            if found.pods.contains(&pod) {
                let name = context.pod_name(&pod);
                return Err(Failure::usage(format!("--address {name} is given twice")));
            }
            found.pods.push(pod);
        }
        Ok(found)
    }

    pub async fn on(context: &Context, targets: &[Target<'_>]) -> Self {
        let replies = ask(targets, async |Target { server, pods }| {
            let list = async { Ok(server.list_pods(pods).await?) };
            let (list, dialect) = tokio::try_join!(list, context.dialect_of(server))?;
            let mut pods = Vec::new();
            for status in list.pods {
                pods.push(Pod::on(server.client.clone(), status, dialect.clone()).await?);
            }
            if pods.iter().any(|pod| pod.ip.is_loopback()) && !is_on_this_machine(server).await? {
                return Err(Failure::failed(format!(
                    "the pods of {} are on its own loopback, out of this console's reach; start \
                     that server with --bind and an address on the network",
                    server.address
                )));
            }
            Ok(pods)
        });
        let Replies { answers, failures } = replies.await;
        let pods = answers.into_iter().flat_map(|(_, pods)| pods).collect();
        Self { pods, failures }
    }

    /// The dialect for what belongs to no one pod, such as a roster.
    pub fn dialect(&self, context: &Context) -> Outcome<Arc<Dialect>> {
        (self.pods.first()).map_or_else(|| context.dialect(), |pod| Ok(pod.dialect.clone()))
    }
}

/// Tests whether the server runs on this machine, by binding its address. Only a local address can
/// be bound.
async fn is_on_this_machine(server: &Server) -> Outcome<bool> {
    let ip = server.host_ip().await?;
    Ok(ip.is_loopback() || UdpSocket::bind((ip, 0)).is_ok())
}
