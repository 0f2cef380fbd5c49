//! Handles the API calls for leases.

use std::time::Duration;

use prost::Message;
use tonic::{Request, Response};

use super::selection::sorted_unique;
use super::{Api, RpcResult, paging};
use crate::api::v1::lease_service_server::LeaseService;
use crate::api::v1::release_lease_request::Lease as LeaseSelector;
use crate::api::v1::{self, lease_event::Change};
use crate::model::{Refusal, checked_duration};
use crate::server::fleet::{Lease, LeaseRequest, WantedPods};
use crate::server::journal::secrets;
use crate::util::text::printable;

const DEFAULT_TTL: Duration = Duration::from_secs(600);
const MIN_TTL: Duration = Duration::from_millis(100);
const MAX_TTL: Duration = Duration::from_secs(7 * 24 * 3600);
const MAX_HOLDER_BYTES: usize = 200;
const MAX_TAG_BYTES: usize = 64;

#[tonic::async_trait]
impl LeaseService for Api {
    async fn acquire_lease(
        &self,
        request: Request<v1::AcquireLeaseRequest>,
    ) -> RpcResult<v1::AcquireLeaseResponse> {
        let request = request.into_inner();
        let holder = request.holder.trim();
        if holder.is_empty() || holder.len() > MAX_HOLDER_BYTES {
            let problem =
                format!("give a name of 1 to {MAX_HOLDER_BYTES} bytes, for others to see");
            return Err(Refusal::invalid("holder", problem).into());
        }
        if request.tag.len() > MAX_TAG_BYTES {
            let problem = format!("give at most {MAX_TAG_BYTES} bytes");
            return Err(Refusal::invalid("tag", problem).into());
        }
        let wanted = match (request.count, request.pod_numbers.as_slice()) {
            (0, [_, ..]) => WantedPods::Pods(sorted_unique(&request.pod_numbers)),
            (1.., []) => WantedPods::Count(request.count as usize),
            _ => return Err(Refusal::invalid("count", "give either count or pod_numbers").into()),
        };
        let ttl = checked_ttl(request.ttl)?;
        let lease_request = LeaseRequest {
            holder: printable(holder).into_owned(),
            wanted,
            ttl: ttl.unwrap_or(DEFAULT_TTL),
            wipe: request.wipe,
            tag: request.tag,
        };
        let timeout = checked_duration("timeout", request.timeout.unwrap_or_default())?;
        let acquiring = self.fleet.acquire(lease_request, timeout);
        let lease = self.unless_stopping(acquiring).await??;
        let lease = Some(with_token(&lease));
        let cursor = self.cursor();
        Ok(Response::new(v1::AcquireLeaseResponse { lease, cursor }))
    }

    async fn renew_lease(
        &self,
        request: Request<v1::RenewLeaseRequest>,
    ) -> RpcResult<v1::RenewLeaseResponse> {
        let request = request.into_inner();
        let ttl = checked_ttl(request.ttl)?;
        let lease = self.fleet.renew(&request.token, ttl, request.wipe)?;
        let lease = Some(with_token(&lease));
        let cursor = self.cursor();
        Ok(Response::new(v1::RenewLeaseResponse { lease, cursor }))
    }

    async fn release_lease(
        &self,
        request: Request<v1::ReleaseLeaseRequest>,
    ) -> RpcResult<v1::ReleaseLeaseResponse> {
        let (id, how) = match request.into_inner().lease {
            Some(LeaseSelector::Token(token)) => {
                let lease = self.fleet.lease(&token)?;
                (lease.id, Change::Released)
            }
            Some(LeaseSelector::ForceId(id)) => (id, Change::Broken),
            None => return Err(Refusal::invalid("lease", "give token or force_id").into()),
        };
        let (lease, warnings) = self.fleet.release(id, how).await?;
        let lease = Some(lease.to_proto());
        let cursor = self.cursor();
        Ok(Response::new(v1::ReleaseLeaseResponse {
            lease,
            cursor,
            warnings,
        }))
    }

    async fn list_leases(
        &self,
        request: Request<v1::ListLeasesRequest>,
    ) -> RpcResult<v1::ListLeasesResponse> {
        let size = paging::page_size(request.get_ref().page_size)?;
        let first = paging::first_number(&request.get_ref().page_token)?;
        let (mut leases, queue) = self.fleet.leases();
        leases.retain(|lease| lease.id >= first);
        let count = paging::count_that_fit(leases.iter().map(Message::encoded_len), size);
        let left_over = leases.split_off(count);
        let next = left_over.first().map(|lease| lease.id.to_string());
        Ok(Response::new(v1::ListLeasesResponse {
            leases,
            cursor: self.cursor(),
            next_page_token: next.unwrap_or_default(),
            waiting_holders: queue.iter().map(|it| it.holder.clone()).collect(),
            waiting_tags: queue.into_iter().map(|it| it.tag).collect(),
        }))
    }
}

fn with_token(lease: &Lease) -> v1::Lease {
    secrets::remember_lease_token(&lease.token);
    v1::Lease {
        token: lease.token.clone(),
        ..lease.to_proto()
    }
}

fn checked_ttl(ttl: Option<prost_types::Duration>) -> Result<Option<Duration>, Refusal> {
    match ttl.map(|ttl| checked_duration("ttl", ttl)).transpose()? {
        Some(ttl) if !(MIN_TTL..=MAX_TTL).contains(&ttl) => {
            Err(Refusal::invalid("ttl", "must be from 100ms to a week"))
        }
        ttl => Ok(ttl),
    }
}
