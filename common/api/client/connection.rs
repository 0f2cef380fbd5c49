//! One server's API. The connection is made by the first call, and again after it is lost.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, Endpoint};
use tonic::{Request, Response, Status};

use super::{
    Address, ConfigError, CredentialFiles, Error, LinkError, connector, credentials, tls, version,
};
use crate::api::local::LocalServer;
use crate::api::{LEASE_METADATA, v1};

/// The limit on a response. It fits an egg far beyond the default limit, both as bytes and as
/// lines.
const MAX_RESPONSE: usize = 256 << 20;

/// Where a server is, and the credentials for it.
#[derive(Clone)]
pub struct ServerConfig {
    pub name: String,
    pub address: Address,
    pub files: CredentialFiles,
}

impl From<Address> for ServerConfig {
    fn from(address: Address) -> Self {
        Self {
            name: address.to_string(),
            address,
            files: CredentialFiles::default(),
        }
    }
}

pub struct Client {
    /// The server's name in the lab, or else its address.
    pub name: String,
    pub address: Address,
    pub files: CredentialFiles,
    pub token: Option<String>,
    pub lease: Option<String>,
    pub tls: bool,
    /// The limit on connecting, on a short call, and on silence.
    pub timeout: Duration,
    pub(super) has_answered: AtomicBool,
    /// True once the server has told a version that this client can use.
    is_version_checked: Arc<AtomicBool>,
    channel: Channel,
    metadata: Metadata,
}

/// A call that has been made and not yet answered.
pub trait Call<R>: Future<Output = Result<R, Status>> {}

impl<R, F: Future<Output = Result<R, Status>>> Call<R> for F {}

/// The gRPC metadata that is sent with every call.
#[derive(Clone)]
pub struct Metadata(Vec<(&'static str, AsciiMetadataValue)>);

impl Interceptor for Metadata {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        for (key, value) in &self.0 {
            request.metadata_mut().insert(*key, value.clone());
        }
        Ok(request)
    }
}

impl Metadata {
    fn new(token: Option<&str>, lease: Option<&str>) -> Result<Self, ConfigError> {
        let bearer = token.map(|token| format!("Bearer {token}"));
        let mut pairs = Vec::new();
        for (key, text) in [
            ("authorization", bearer.as_deref()),
            (LEASE_METADATA, lease),
        ] {
            let Some(text) = text else { continue };
            let mut value =
                AsciiMetadataValue::try_from(text).map_err(|_| ConfigError::BadMetadata(key))?;
            value.set_sensitive(true);
            pairs.push((key, value));
        }
        Ok(Self(pairs))
    }
}

macro_rules! services {
    ($($name:ident: $module:ident :: $client:ident,)*) => {
        impl Client {
            $(pub fn $name(&self) -> v1::$module::$client<InterceptedService<Channel, Metadata>> {
                v1::$module::$client::new(self.channel())
                    .max_decoding_message_size(MAX_RESPONSE)
            })*
        }
    };
}

services! {
    checks: check_service_client::CheckServiceClient,
    clocks: clock_service_client::ClockServiceClient,
    eggs: egg_service_client::EggServiceClient,
    faults: fault_service_client::FaultServiceClient,
    fleet: fleet_service_client::FleetServiceClient,
    journal: journal_service_client::JournalServiceClient,
    leases: lease_service_client::LeaseServiceClient,
    missions: mission_service_client::MissionServiceClient,
    power: power_service_client::PowerServiceClient,
    site: site_service_client::SiteServiceClient,
    traces: trace_service_client::TraceServiceClient,
    about: server_service_client::ServerServiceClient,
}

impl Client {
    /// Makes a client. `record` describes the server if this user runs it, and supplies the
    /// credentials that `config` lacks.
    pub fn new(
        config: ServerConfig,
        record: Option<&LocalServer>,
        timeout: Duration,
        lease: Option<&str>,
    ) -> Result<Self, ConfigError> {
        let address = config.address;
        let files = config.files;
        let token = match &files.token_file {
            Some(file) => Some(credentials::read_token(file)?),
            None => record.and_then(|record| record.token.clone()),
        };
        let own_cert = record.and_then(|record| record.tls_cert.as_deref());
        let tls = address
            .tls
            .unwrap_or(files.ca.is_some() || own_cert.is_some());
        let scheme = if tls { "https" } else { "http" };
        // Pings find a link that went silent under a long call.
        let ping_interval = (timeout / 4).clamp(Duration::from_millis(50), Duration::from_secs(3));
        let mut endpoint = Endpoint::from_shared(format!("{scheme}://{address}"))
            .map_err(|error| ConfigError::BadUri(address.clone(), error))?
            .connect_timeout(timeout)
            .http2_keep_alive_interval(ping_interval)
            .keep_alive_timeout(timeout);
        if tls {
            endpoint = tls::secure(endpoint, &address, &files, own_cert)?;
        }
        let metadata = Metadata::new(token.as_deref(), lease)?;
        let channel = endpoint.connect_with_connector_lazy(connector::new(timeout));
        Ok(Self {
            name: config.name,
            address,
            files,
            token,
            tls,
            timeout,
            has_answered: AtomicBool::new(false),
            is_version_checked: Arc::default(),
            lease: lease.map(str::to_owned),
            channel,
            metadata,
        })
    }

    /// The raw channel, for calls that are already encoded.
    pub fn channel(&self) -> InterceptedService<Channel, Metadata> {
        InterceptedService::new(self.channel.clone(), self.metadata.clone())
    }

    /// A client on the same connection, whose calls carry this lease.
    pub fn with_lease(&self, lease: &str) -> Result<Self, ConfigError> {
        Ok(Self {
            lease: Some(lease.to_owned()),
            metadata: Metadata::new(self.token.as_deref(), Some(lease))?,
            ..self.without_lease()
        })
    }

    pub fn without_lease(&self) -> Self {
        let mut metadata = self.metadata.clone();
        metadata.0.retain(|(key, _)| *key != LEASE_METADATA);
        Self {
            name: self.name.clone(),
            address: self.address.clone(),
            files: self.files.clone(),
            token: self.token.clone(),
            lease: None,
            has_answered: AtomicBool::new(self.has_answered.load(Ordering::Relaxed)),
            is_version_checked: self.is_version_checked.clone(),
            channel: self.channel.clone(),
            metadata,
            ..*self
        }
    }

    /// Awaits a call that the server answers at once.
    pub async fn call<R>(&self, call: impl Call<Response<R>>) -> Result<R, Error> {
        self.long_call(Duration::ZERO, call).await
    }

    /// Awaits a call that the server may hold for as long as `wait`.
    pub async fn long_call<R>(
        &self,
        wait: Duration,
        call: impl Call<Response<R>>,
    ) -> Result<R, Error> {
        if !self.is_version_checked.load(Ordering::Relaxed) {
            self.get_server().await?;
        }
        self.receive(wait, call).await.map(Response::into_inner)
    }

    /// Asks the server about itself, and refuses one that is too old. No other call is sent before
    /// this one has succeeded.
    pub async fn get_server(&self) -> Result<v1::GetServerResponse, Error> {
        let mut service = self.about();
        let call = service.get_server(v1::GetServerRequest {});
        let about = self.receive(Duration::ZERO, call).await?.into_inner();
        version::check(&self.address, &about.version)?;
        self.is_version_checked.store(true, Ordering::Relaxed);
        Ok(about)
    }

    /// Awaits a response, or a message of a stream, for `wait` plus the timeout.
    pub async fn receive<R>(&self, wait: Duration, call: impl Call<R>) -> Result<R, Error> {
        let result = tokio::time::timeout(wait + self.timeout, call).await;
        let result = result.map_err(|_| LinkError::Timeout(self.address.clone(), self.timeout))?;
        self.has_answered
            .fetch_or(result.is_ok(), Ordering::Relaxed);
        result.map_err(|status| Error::from_status(self, &status))
    }

    /// Returns the address at which a console on this machine reaches `pod`. For a pod that is
    /// bound to every address, that is the server's host.
    pub async fn pod_ip(&self, pod: &v1::Pod) -> Result<Ipv4Addr, Error> {
        let ip = pod.address.parse().unwrap_or(Ipv4Addr::UNSPECIFIED);
        if ip.is_unspecified() {
            self.host_ip().await
        } else {
            Ok(ip)
        }
    }

    /// The IPv4 address of the server's host.
    pub async fn host_ip(&self) -> Result<Ipv4Addr, Error> {
        if let Some(IpAddr::V4(ip)) = self.address.ip() {
            return Ok(ip);
        }
        let lookup = tokio::net::lookup_host((self.address.bare_host(), 0));
        let found = tokio::time::timeout(self.timeout, lookup).await;
        let mut found = found.into_iter().flatten().flatten().map(|host| host.ip());
        let usable = found.find_map(|ip| match ip {
            IpAddr::V6(_) => ip.is_loopback().then_some(Ipv4Addr::LOCALHOST),
            IpAddr::V4(ip) => Some(ip),
        });
        usable.ok_or_else(|| LinkError::NoIpv4(self.address.host.clone()).into())
    }

    pub fn is_called(&self, name: &str) -> bool {
        [&self.name, &self.address.to_string(), &self.address.host]
            .iter()
            .any(|own| own.eq_ignore_ascii_case(name))
    }
}
