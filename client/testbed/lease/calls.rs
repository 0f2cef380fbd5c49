//! The calls that renew and end a lease on one server.

use std::time::Duration;

use super::error::{Error, Warning};
use crate::api::client::Client;
use crate::api::duration_to_proto;
use crate::api::v1::{self, release_lease_request::Lease as LeaseKey};

/// Renews a lease. With `wipe`, its pods will be wiped when it ends.
pub async fn renew(
    server: &Client,
    token: &str,
    ttl: Duration,
    wipe: bool,
) -> Result<v1::RenewLeaseResponse, Error> {
    let request = v1::RenewLeaseRequest {
        token: token.to_owned(),
        ttl: Some(duration_to_proto(ttl)),
        wipe,
    };
    Ok(server.call(server.leases().renew_lease(request)).await?)
}

pub async fn release(server: &Client, key: LeaseKey, warn: &dyn Fn(Warning)) -> Result<(), Error> {
    let request = v1::ReleaseLeaseRequest { lease: Some(key) };
    let released = server.call(server.leases().release_lease(request)).await?;
    for text in released.warnings {
        warn(Warning::Wipe(text));
    }
    Ok(())
}
