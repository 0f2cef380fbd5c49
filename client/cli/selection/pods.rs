//! The pods on which the console acts: found on their servers, or given by address.

use std::sync::Arc;

use futures_util::future::join_all;

use super::Target;
use crate::api::client::PodAddress;
use crate::client::cli::context::Context;
use crate::client::cli::failure::{Failure, Outcome};
use crate::client::console::{self, Pod};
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
        let outcomes = join_all(targets.iter().map(|target| pods_of(context, target))).await;
        let mut found = Self::default();
        for (target, outcome) in targets.iter().zip(outcomes) {
            match outcome {
                Ok(pods) => found.pods.extend(pods),
                Err(failure) => found.failures.push(target.server.prefix(failure)),
            }
        }
        found
    }

    /// The dialect for what belongs to no one pod, such as a roster.
    pub fn dialect(&self, context: &Context) -> Outcome<Arc<Dialect>> {
        (self.pods.first()).map_or_else(|| context.dialect(), |pod| Ok(pod.dialect.clone()))
    }
}

async fn pods_of(context: &Context, Target { server, pods }: &Target<'_>) -> Outcome<Vec<Pod>> {
    let list = async { Ok(server.list_pods(pods).await?) };
    let (list, dialect) = tokio::try_join!(list, context.dialect_of(server))?;
    let mut pods = Vec::new();
    for status in list.pods {
        pods.push(Pod::on(server.client.clone(), status, dialect.clone()).await?);
    }
    if !console::can_reach(server, &pods).await? {
        return Err(Failure::failed(format!(
            "the pods of {} are on its own loopback, out of this console's reach; start that \
             server with --bind and an address on the network",
            server.address
        )));
    }
    Ok(pods)
}
