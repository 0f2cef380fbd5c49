//! Taking a lease from one server, or from several together.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::acquisition::{Acquisition, RETRY_DELAY, ServerRequest};
use super::choice::{Choice, choose};
use super::error::{Error, Warning};
use super::gather::gather;
use super::held::{Lease, Part};
use super::queue;
use super::request::{Request, WantedPods};
use crate::api::client::Client;
use crate::api::reason::Reason;
use crate::api::v1;

/// Takes all the pods that are wanted, or none. The lease spans servers only if it must.
pub async fn acquire(
    servers: &[Arc<Client>],
    request: &Request,
    warn: &dyn Fn(Warning),
) -> Result<Lease, Error> {
    let job = Acquisition::new(request, servers.len() > 1, warn);
    let candidates = candidates(servers, &request.wanted);
    let mut has_warned = false;
    loop {
        let gathered = match choose(&job, &candidates).await {
            Ok(Choice::OneOf(shares)) => {
                let part = take_one_of(&job, &shares).await?;
                return Ok(Lease { parts: vec![part] });
            }
            Ok(Choice::AllOf(split)) => gather(&job, split).await,
            Err(error) => Err(error),
        };
        match gathered {
            // Other pods have become free, so the job chooses again.
            Ok(None) => {}
            Ok(Some(mut lease)) => {
                let server_index =
                    |part: &Part| servers.iter().position(|it| it.name == part.server.name);
                lease.parts.sort_by_key(server_index);
                return Ok(lease);
            }
            Err(error) if error.is_transient() && job.time_left() > RETRY_DELAY => {
                if !has_warned {
                    has_warned = true;
                    warn(Warning::Retrying(error));
                }
                sleep(RETRY_DELAY).await;
            }
            Err(error) => return Err(error),
        }
    }
}

/// The servers that may be asked, each with the most that would be asked of it.
fn candidates(servers: &[Arc<Client>], wanted: &WantedPods) -> Vec<ServerRequest> {
    match wanted {
        WantedPods::Count(count) => Vec::from_iter(servers.iter().map(|server| ServerRequest {
            server: server.clone(),
            pods: v1::PodSelector::default(),
            count: *count,
        })),
        WantedPods::Pods(named) => {
            Vec::from_iter(named.iter().map(|(server, pods)| ServerRequest {
                server: server.clone(),
                pods: pods.clone(),
                // If all the pods of an empty server are named, its refusal says that it has none.
                count: 1,
            }))
        }
    }
}

/// Takes the first server that has the pods free, or else queues at all that are busy.
async fn take_one_of(job: &Acquisition<'_>, shares: &[ServerRequest]) -> Result<Part, Error> {
    let request = job.request;
    let mut busy = Vec::new();
    let mut errors = Vec::new();
    for share in shares {
        let taking = job.take_share(share, request.ttl, Duration::ZERO, request.wipe);
        let error = match job.before_deadline(&share.server, taking).await {
            Ok(part) => return Ok(part),
            Err(error) => error,
        };
        match error.reason() {
            // Every other server would refuse an invalid request too.
            Some(Reason::InvalidField | Reason::SelectionNeeded) => return Err(error),
            Some(Reason::WaitTimeout) if !request.within.is_zero() => busy.push(share.clone()),
            _ => errors.push(job.at_server(&share.server, error)),
        }
    }
    match queue::wait(job, &busy).await {
        Ok(part) => return Ok(part),
        Err(more) => errors.extend(more),
    }
    if shares.len() > 1 {
        errors.insert(0, Error::NoServerHadPods);
    }
    Err(Error::Several(errors))
}
