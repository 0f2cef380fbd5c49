//! The state and code that all steps of taking a lease share: the request, its deadline, and the
//! call to one server.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::error::{Error, Warning};
use super::held::Part;
use super::request::{Request, WantedPods};
use crate::api::client::Client;
use crate::api::{duration_to_proto, v1};
use crate::util::text::printable;

/// A lease that a queue grants has this time to live until it is renewed, so that it ends soon if
/// its token never arrives.
pub const PROVISIONAL_TTL: Duration = Duration::from_secs(5);
/// The limit on giving back spare leases, which is well within their provisional time to live.
pub const GIVE_BACK_WITHIN: Duration = Duration::from_secs(2);
pub const RETRY_DELAY: Duration = Duration::from_millis(500);
/// How long after the deadline a server's answer may still come.
const ANSWER_SLACK: Duration = Duration::from_secs(3);

/// One job's attempt to take a lease.
pub struct Acquisition<'a> {
    pub request: &'a Request,
    /// The holder's name, as a server lists it.
    pub holder: String,
    /// This id distinguishes the job's leases from those of other jobs with the same holder.
    pub tag: String,
    pub warn: &'a dyn Fn(Warning),
    deadline: Instant,
    has_several_servers: bool,
}

/// The part of a lease that is requested from one server: the pods that `pods` selects or, if it
/// selects none, `count` pods.
#[derive(Clone)]
pub struct ServerRequest {
    pub server: Arc<Client>,
    pub pods: v1::PodSelector,
    pub count: u32,
}

impl<'a> Acquisition<'a> {
    pub fn new(request: &'a Request, has_several_servers: bool, warn: &'a dyn Fn(Warning)) -> Self {
        Self {
            request,
            holder: printable(request.holder.trim()).into_owned(),
            tag: hex::encode(rand::random::<[u8; 16]>()),
            warn,
            deadline: Instant::now() + request.within,
            has_several_servers,
        }
    }

    /// Returns how many pods the job wants, unless it names them.
    pub fn wanted_count(&self) -> Option<u32> {
        match self.request.wanted {
            WantedPods::Count(count) => Some(count),
            WantedPods::Pods(_) => None,
        }
    }

    /// Returns the time until the deadline, rounded up to whole milliseconds because a refusal
    /// quotes it.
    pub fn time_left(&self) -> Duration {
        let left = self.deadline.saturating_duration_since(Instant::now());
        Duration::from_millis(left.as_nanos().div_ceil(1_000_000) as u64)
    }

    /// Names the server in an error, if the job has several.
    pub fn at_server(&self, server: &Client, error: Error) -> Error {
        error.at_server(server, self.has_several_servers)
    }

    /// A job that waits gives a silent server up soon after its deadline, however long the
    /// client's own timeout is.
    pub async fn before_deadline<T>(
        &self,
        server: &Client,
        call: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        if self.request.within.is_zero() {
            return call.await;
        }
        match timeout_at(self.deadline + ANSWER_SLACK, call).await {
            Ok(answer) => answer,
            Err(_) => Err(Error::NoAnswerInTime(server.address.clone())),
        }
    }

    /// Asks one server for its share, and stays in its queue for as long as `wait`.
    pub async fn take_share(
        &self,
        share: &ServerRequest,
        ttl: Duration,
        wait: Duration,
        wipe: bool,
    ) -> Result<Part, Error> {
        let server = &share.server;
        let mut numbers = share.pods.numbers.clone();
        if share.pods.all {
            let list = server.list_pods(&share.pods).await?;
            numbers = list.pods.iter().map(|pod| pod.number).collect();
        }
        let request = v1::AcquireLeaseRequest {
            holder: self.holder.clone(),
            count: if numbers.is_empty() { share.count } else { 0 },
            pod_numbers: numbers,
            ttl: Some(duration_to_proto(ttl)),
            timeout: (!wait.is_zero()).then(|| duration_to_proto(wait)),
            wipe,
            tag: self.tag.clone(),
        };
        let mut service = server.leases();
        let granted = server
            .long_call(wait, service.acquire_lease(request))
            .await?;
        Ok(Part {
            server: Arc::new(server.without_lease()),
            lease: granted.lease.unwrap_or_default(),
            cursor: granted.cursor,
        })
    }
}
