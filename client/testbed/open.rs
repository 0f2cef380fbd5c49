//! Getting a testbed's pods, keeping them, and giving them back.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::attach;
use super::error::{Error, Result, unless_interrupted};
use super::lease::{self, Lease, Part};
use super::pods::{Notice, Origin, Testbed, TestbedPod};
use super::server::{OwnServer, ServerOptions};
use super::signals::Interrupt;
use crate::api::client::{Address, Client, PodNumber};
use crate::api::local::LocalServer;
use crate::api::{duration_to_proto, v1};
use crate::client::console::keys;
use crate::client::control::Targets;
use crate::client::lab::names;

/// The time to live on a run's own server, which is the longest that a server allows. That lease
/// needs no renewal, since it ends with its server.
const OWN_TTL: Duration = Duration::from_secs(7 * 24 * 3600);
/// How long work may go on once its lease is lost: the command's grace, and then its last output.
const WORK_GRACE: Duration = lease::GRACE.saturating_add(Duration::from_secs(2));

/// Where a testbed's pods come from.
pub enum Source {
    OwnServer {
        options: ServerOptions,
        /// The time limit on a call to the server.
        timeout: Duration,
    },
    Lease {
        servers: Vec<Arc<Client>>,
        request: lease::Request,
        /// Whether the pods get their present settings and faults back, once the lease has restored them.
        puts_back: bool,
    },
    /// All the pods of the lease that these clients carry. There must be `count` of them, if given.
    Inherited {
        servers: Vec<Arc<Client>>,
        count: Option<u32>,
    },
    /// The pods of a test, which may have no lease.
    Test(Targets),
}

impl Source {
    /// How long leased pods stay taken if this program is killed.
    pub const TTL: Duration = Duration::from_secs(15);

    pub fn is_own_server(&self) -> bool {
        matches!(self, Self::OwnServer { .. })
    }

    /// Whether two testbeds of this source can be open at once.
    pub fn allows_several(&self) -> bool {
        matches!(self, Self::OwnServer { options, .. } if options.bind.is_none())
    }
}

/// A testbed that is its holder's own, or one that its holder only uses.
pub enum TestbedHandle<'a> {
    Own(Box<Testbed<'a>>),
    Shared(&'a Testbed<'a>),
}

impl<'a> Deref for TestbedHandle<'a> {
    type Target = Testbed<'a>;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Own(testbed) => testbed,
            Self::Shared(testbed) => testbed,
        }
    }
}

impl TestbedHandle<'_> {
    /// Closes the testbed, if it is the holder's own.
    pub async fn close(self) -> Result {
        match self {
            Self::Own(testbed) => testbed.close().await,
            Self::Shared(_) => Ok(()),
        }
    }
}

impl<'a> Testbed<'a> {
    /// If this fails or is interrupted, it leaves no server behind.
    pub async fn open(
        source: &Source,
        interrupt: &'a Interrupt,
        notify: &'a dyn Fn(Notice),
    ) -> Result<Self> {
        let (lease, origin) = match source {
            Source::OwnServer { options, timeout } => {
                let warn = |text| notify(Notice::Server(text));
                let own = OwnServer::start(options, interrupt, &warn).await?;
                match lease_all(&own, *timeout).await {
                    Ok(lease) => (lease, Origin::Own(Box::new(own))),
                    Err(error) => {
                        own.stop().await;
                        return Err(error);
                    }
                }
            }
            Source::Lease {
                servers, request, ..
            } => {
                let acquiring = acquire(servers, request, notify);
                let lease = unless_interrupted(interrupt, acquiring).await?;
                (lease, Origin::Leased)
            }
            Source::Inherited { servers, count } => {
                let lease = unless_interrupted(interrupt, inherit(servers, *count)).await?;
                (lease, Origin::Inherited)
            }
            Source::Test(targets) => (lease_of_test(targets), Origin::Inherited),
        };
        let mut testbed = Self {
            servers: Vec::new(),
            pods: Vec::new(),
            interrupt,
            notify,
            lease,
            origin,
            statuses_to_put_back: Vec::new(),
            lost_part: OnceLock::new(),
            lease_ended: CancellationToken::new(),
        };
        let puts_back = matches!(
            source,
            Source::Lease {
                puts_back: true,
                ..
            }
        );
        if let Err(error) = testbed.list_pods(puts_back).await {
            return testbed.close().await.and(Err(error));
        }
        if let Source::OwnServer { options, .. } = source
            && let Some(key) = &options.key
        {
            for pod in &testbed.pods {
                // Only the stand-in console needs this copy, and it says so if it has no key.
                let _ = keys::save((pod.address, pod.launcher_port).into(), key);
            }
        }
        Ok(testbed)
    }

    /// Opens the testbed that all the runs of a job share. There is none if each has its own server.
    pub async fn open_if_named(
        source: &Source,
        interrupt: &'a Interrupt,
        notify: &'a dyn Fn(Notice),
    ) -> Result<Option<Self>> {
        if source.is_own_server() {
            return Ok(None);
        }
        Ok(Some(Self::open(source, interrupt, notify).await?))
    }

    async fn list_pods(&mut self, puts_back: bool) -> Result {
        for (server_index, part) in self.lease.parts.iter().enumerate() {
            let server = match part.lease.token.as_str() {
                "" => part.server.without_lease(),
                token => part.server.with_lease(token)?,
            };
            let selector = v1::PodSelector::of(part.lease.pod_numbers.clone());
            for pod in server.list_pods(&selector).await?.pods {
                self.pods.push(TestbedPod {
                    server_index,
                    number: PodNumber(pod.number),
                    address: server.pod_ip(&pod).await?,
                    launcher_port: pod.ports.unwrap_or_default().launcher as u16,
                });
                self.statuses_to_put_back.extend(puts_back.then_some(pod));
            }
            self.servers.push(Arc::new(server));
        }
        Ok(())
    }

    /// Keeps the lease while `work` runs. If it is lost, the command is stopped.
    pub async fn hold<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let is_ours = matches!(self.origin, Origin::Leased);
        let mut work = std::pin::pin!(work);
        let lost = tokio::select! {
            result = &mut work => return Ok(result),
            lost = self.lease.keep_alive(Source::TTL), if is_ours => lost,
        };
        self.lost_part.get_or_init(|| lost.part_index);
        self.lease_ended.cancel();
        // The work gets a short time to collect the command's output, and is then dropped.
        let _ = tokio::time::timeout(WORK_GRACE, work).await;
        Err(Error::LeaseLost(lost.cause))
    }

    pub async fn close(self) -> Result {
        match self.origin {
            Origin::Leased => {
                let warn = |warning| (self.notify)(Notice::Lease(warning));
                let lost_part = self.lost_part.get().copied();
                let mut pod = self.all_to_read();
                self.lease.release(lost_part, &warn).await?;
                let mut problems = Vec::new();
                for (given, status) in self.pods.iter().zip(self.statuses_to_put_back) {
                    pod.pods = vec![(given.server_index, [given.number].into_iter().collect())];
                    problems.extend(attach::put_back(&pod, status).await);
                }
                if problems.is_empty() {
                    return Ok(());
                }
                Err(Error::Calls(problems))
            }
            Origin::Own(own) => {
                // No pod will have these addresses and keys again. The keys for a site's addresses
                // go with the server's data folder.
                for pod in self.pods.iter().filter(|_| !own.has_fixed_addresses) {
                    let _ = keys::remove((pod.address, pod.launcher_port).into());
                }
                // An open connection would make the server wait for its client.
                drop(self.servers);
                drop(self.lease);
                match own.stop().await {
                    Some(last_words) => Err(Error::ServerEnded(last_words)),
                    None => Ok(()),
                }
            }
            Origin::Inherited => Ok(()),
        }
    }
}

async fn lease_all(own: &OwnServer, timeout: Duration) -> Result<Lease> {
    let records = LocalServer::running().unwrap_or_default();
    let record = records.iter().find(|record| record.listen == own.listen);
    let server = Client::new(Address::from(own.listen).into(), record, timeout, None)?;
    let request = v1::AcquireLeaseRequest {
        holder: "vpodctl run".to_owned(),
        count: server.get_server().await?.pod_count,
        ttl: Some(duration_to_proto(OWN_TTL)),
        ..Default::default()
    };
    let granted = server.call(server.leases().acquire_lease(request)).await?;
    let part = Part {
        server: Arc::new(server),
        lease: granted.lease.unwrap_or_default(),
        cursor: granted.cursor,
    };
    Ok(Lease { parts: vec![part] })
}

/// Leases pods and tells the user which ones, since a forgotten variable may have chosen their
/// server.
async fn acquire(
    servers: &[Arc<Client>],
    request: &lease::Request,
    notify: &dyn Fn(Notice),
) -> Result<Lease> {
    let warn = |warning| notify(Notice::Lease(warning));
    let acquired = lease::acquire(servers, request, &warn).await;
    let lease = acquired.map_err(Error::Acquire)?;
    for part in &lease.parts {
        let numbers = PodNumber::list(&part.lease.pod_numbers);
        notify(Notice::Using {
            pods: names::pods_label(&part.server, servers.len() > 1, &numbers),
            server: part.server.address.to_string(),
        });
    }
    Ok(lease)
}

fn lease_of_test(targets: &Targets) -> Lease {
    let parts = targets.pods.iter().map(|(server_index, pods)| {
        let server = &targets.servers[*server_index];
        Part {
            server: Arc::new(server.without_lease()),
            lease: v1::Lease {
                token: server.lease.clone().unwrap_or_default(),
                pod_numbers: pods.numbers.clone(),
                ..Default::default()
            },
            cursor: String::new(),
        }
    });
    Lease {
        parts: parts.collect(),
    }
}

async fn inherit(servers: &[Arc<Client>], wanted: Option<u32>) -> Result<Lease> {
    let mut parts = Vec::new();
    let mut leased = 0;
    for server in servers {
        let list = server.list_pods(&Default::default()).await?;
        leased += list.pods.len();
        parts.push(Part {
            server: Arc::new(server.without_lease()),
            lease: v1::Lease {
                token: server.lease.clone().unwrap_or_default(),
                pod_numbers: list.pods.iter().map(|pod| pod.number).collect(),
                ..Default::default()
            },
            cursor: list.cursor,
        });
    }
    match wanted {
        Some(wanted) if wanted as usize != leased => Err(Error::WrongCount { wanted, leased }),
        _ => Ok(Lease { parts }),
    }
}
