//! A lease that a job holds, with one part on each of its servers.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;

use super::error::{Error, Warning};
use super::{calls, renewal, token};
use crate::api::client::Client;
use crate::api::v1::{self, release_lease_request::Lease as LeaseKey};

/// The part of a lease that is on one server.
pub struct Part {
    /// This client's calls carry no lease token.
    pub server: Arc<Client>,
    pub lease: v1::Lease,
    /// A position in the server's journal at which the lease holds.
    pub cursor: String,
}

pub struct Lease {
    /// The parts are in the order of the servers.
    pub parts: Vec<Part>,
}

/// Which part of a lease was lost, and why.
#[derive(Debug)]
pub struct LeaseLoss {
    pub part_index: usize,
    pub cause: Error,
}

impl Part {
    pub(super) async fn release(&self, warn: &dyn Fn(Warning)) -> Result<(), Error> {
        let key = LeaseKey::Token(self.lease.token.clone());
        calls::release(&self.server, key, warn).await
    }
}

impl Lease {
    /// The token of the whole lease, which commands on its pods need.
    pub fn token(&self) -> String {
        let parts = self.parts.iter();
        token::join(parts.map(|part| (&part.server.address, part.lease.token.as_str())))
    }

    /// Renews every part, and returns only once one is lost.
    pub async fn keep_alive(&self, ttl: Duration) -> LeaseLoss {
        let parts = self.parts.iter().enumerate();
        let renewals = parts.map(async |(part_index, part)| {
            let cause = renewal::renew_until_lost(&part.server, &part.lease, ttl).await;
            let cause = cause.at_server(&part.server, self.spans_servers());
            LeaseLoss { part_index, cause }
        });
        match FuturesUnordered::from_iter(renewals).next().await {
            Some(lost) => lost,
            None => std::future::pending().await,
        }
    }

    /// Gives back every part but the lost one. A server that is out of reach gets only a warning,
    /// since its part expires by itself.
    pub async fn release(
        &self,
        lost_part: Option<usize>,
        warn: &dyn Fn(Warning),
    ) -> Result<(), Error> {
        let parts = self.parts.iter().enumerate();
        let held = parts.filter(|(index, _)| Some(*index) != lost_part);
        let releases = held.map(async |(_, part)| (part, part.release(warn).await));
        let mut errors = Vec::new();
        for (part, released) in join_all(releases).await {
            match released {
                Ok(()) => {}
                Err(error) if error.is_transient() => warn(Warning::NotReleased(error)),
                Err(error) => errors.push(Error::Release {
                    server: part.server.name.clone(),
                    cause: Box::new(error.at_server(&part.server, self.spans_servers())),
                }),
            }
        }
        if !errors.is_empty() {
            return Err(Error::Several(errors));
        }
        Ok(())
    }

    pub(super) fn spans_servers(&self) -> bool {
        self.parts.len() > 1
    }
}
