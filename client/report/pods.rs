//! The servers and pods that a request from the Python or C# package refers to.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use tonic::Code;

use super::Error;
use crate::api::client::{Address, Client, ConfigError, CredentialFiles, ServerConfig};
use crate::api::v1::PodSelector;
use crate::client::control::Targets;

/// The part that all requests have. No flag or variable adds to it, since a test may have changed
/// those for its console.
#[derive(Deserialize)]
pub struct PodsRequest {
    /// These are all of the client's servers, also those that have none of the pods.
    servers: Vec<Access>,
    pods: Vec<Pod>,
}

/// The way to one server, with the keys of `VPOD_LEASED_SERVERS`.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Access {
    /// The server's name. It is set only when there are several servers.
    name: Option<String>,
    server: String,
    lease: Option<String>,
    token_file: Option<PathBuf>,
    ca: Option<PathBuf>,
    client_cert: Option<PathBuf>,
    client_key: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Pod {
    pub server_index: usize,
    pub number: u32,
}

pub struct Pods {
    pub(super) targets: Targets,
    /// The same pods, in the order in which the test numbers them.
    pub(super) in_order: Vec<Pod>,
}

impl PodsRequest {
    pub fn connect(self, timeout: Duration) -> Result<Pods, Error> {
        let mut servers = Vec::new();
        let mut selectors = Vec::new();
        for (server_index, access) in self.servers.into_iter().enumerate() {
            let client = access
                .connect(timeout)
                .map_err(|error| Error::new(Code::InvalidArgument, error))?;
            servers.push(Arc::new(client));
            let own_pods = self
                .pods
                .iter()
                .filter(|it| it.server_index == server_index);
            let numbers = Vec::from_iter(own_pods.map(|it| it.number));
            if !numbers.is_empty() {
                selectors.push((server_index, PodSelector::of(numbers)));
            }
        }
        if self.pods.iter().any(|it| it.server_index >= servers.len()) {
            let message = "a pod's server is not in the request";
            return Err(Error::new(Code::InvalidArgument, message));
        }
        Ok(Pods {
            targets: Targets {
                servers,
                pods: selectors,
            },
            in_order: self.pods,
        })
    }
}

impl Access {
    fn connect(self, timeout: Duration) -> Result<Client, ConfigError> {
        let address = Address::parse(&self.server)?;
        let config = ServerConfig {
            name: self.name.unwrap_or_else(|| address.to_string()),
            address,
            files: CredentialFiles {
                // A fixture's own server removes its token file when it exits. The first call then
                // says that the server is gone, which is the better cause.
                token_file: self.token_file.filter(|file| file.exists()),
                ca: self.ca,
                client_cert: self.client_cert,
                client_key: self.client_key,
            },
        };
        Client::new(config, None, timeout, self.lease.as_deref())
    }
}

impl Pods {
    /// Reading needs no lease, and a call that brings a lost one is refused.
    pub(super) fn without_lease(&self) -> Targets {
        let servers = self.targets.servers.iter();
        Targets {
            servers: servers.map(|it| Arc::new(it.without_lease())).collect(),
            pods: self.targets.pods.clone(),
        }
    }
}
