//! Tells people, test suites and `vpodctl` that the server is up.

use std::io::Write;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::Context;

use super::credentials::Credentials;
use super::display;
use super::flags::Flags;
use super::owner;
use super::ready_file::{Ready, ReadyFile, ReadyPod};
use crate::api::local::{self, LocalServer, Registration};
use crate::api::{DEFAULT_PORT, enum_words};
use crate::server::fleet::Fleet;
use crate::server::runtime::Instance;

const PODS_LISTED: usize = 8;

pub struct Announcement<'a> {
    pub flags: &'a Flags,
    pub credentials: &'a Credentials,
    pub fleet: &'a Fleet,
    pub listen: SocketAddr,
}

/// The files that say that the server is up. Dropping this removes them.
pub type DiscoveryFiles = (Option<ReadyFile>, Option<Registration>);

impl Announcement<'_> {
    pub fn publish(&self) -> anyhow::Result<DiscoveryFiles> {
        let registration = self.register();
        let registration = registration.inspect_err(|error| {
            tracing::warn!("vpodctl --local will not find this server: {error}")
        });
        let Credentials { token, tls, .. } = self.credentials;
        if token.is_some() && tls.is_none() && !self.listen.ip().is_loopback() {
            tracing::warn!("the token crosses the network in clear; add --tls-cert and --tls-key");
        }
        let seed = self.fleet.shared.config.seed;
        tracing::info!(pods = self.fleet.count(), listen = %self.listen, seed, "ready");
        if self.flags.owned {
            owner::tell(&owner::Message::Ready(&self.ready()?));
        } else {
            // A closed standard output is no reason to stop.
            let _ = std::io::stdout().write_all(self.text().as_bytes());
        }
        let ready_file = self.flags.ready_file.as_ref().map(|path| {
            let written = self.ready().and_then(|ready| ready.write(path));
            written.with_context(|| format!("cannot write --ready-file {}", path.display()))
        });
        let ready_file = ready_file.transpose()?;
        if self.flags.open == Some(true)
            && let Err(error) = display::open(&self.url())
        {
            tracing::warn!("{error}");
        }
        Ok((ready_file, registration.ok()))
    }

    /// The API's address for a client on this machine.
    fn local_address(&self) -> SocketAddr {
        let address = match self.listen.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
            address => address,
        };
        SocketAddr::new(address, self.listen.port())
    }

    fn url(&self) -> String {
        local::display_url(self.local_address(), self.credentials.tls.is_some())
    }

    fn register(&self) -> std::io::Result<Registration> {
        let tls_cert = self.flags.tls_cert.as_ref().map(std::path::absolute);
        let tls_cert = tls_cert.transpose()?;
        let mut borrowed_addresses = Vec::new();
        if self.flags.owned_bind.is_some() {
            borrowed_addresses.extend(self.fleet.all().iter().map(|it| it.spec.address));
        }
        let record = LocalServer {
            borrowed_addresses,
            listen: self.local_address(),
            process_id: std::process::id(),
            ephemeral: self.flags.ephemeral == Some(true),
            token: self.credentials.token.clone(),
            tls_cert,
            data_dir: self.fleet.defaults.data_dir.display().to_string(),
        };
        record.register(self.fleet.journal().boot_id())
    }

    fn ready(&self) -> anyhow::Result<Ready> {
        let token_file = self.credentials.token_file.as_ref();
        let token_file = token_file.map(std::path::absolute).transpose()?;
        Ok(Ready {
            listen: self.local_address(),
            url: self.url(),
            process_id: std::process::id(),
            data_dir: self.fleet.defaults.data_dir.display().to_string(),
            token_file: token_file.map(|path| path.display().to_string()),
            seed: self.fleet.shared.config.seed,
            pods: self.fleet.all().iter().map(|it| ReadyPod::of(it)).collect(),
        })
    }

    fn text(&self) -> String {
        let instances = self.fleet.all();
        let mut text = format!("vPOD {}\n\n", env!("CARGO_PKG_VERSION"));
        let mut row = |name: &str, value: String| text += &format!("  {name:<9}{value}\n");
        for instance in instances.iter().take(PODS_LISTED) {
            row(&format!("pod {}", instance.number()), pod_line(instance));
        }
        if let [.., last] = &instances[instances.len().min(PODS_LISTED)..] {
            let count = instances.len() - PODS_LISTED;
            let address = last.spec.address;
            let rest = format!("{count} more, up to pod {} at {address}", last.number());
            row("...", rest);
        }
        row("API", format!("{} (gRPC and JSON)", self.listen));
        row("display", self.url());
        row("data", self.fleet.defaults.data_dir.display().to_string());
        let files = [
            ("config", &self.flags.config),
            ("dialect", &self.flags.dialect),
            ("token", &self.credentials.token_file),
            ("log", &self.flags.log_file),
        ];
        for (name, path) in files {
            if let Some(path) = path {
                row(name, path.display().to_string());
            }
        }
        if let Some(adapter) = self.fleet.shared.adapter() {
            let links = Vec::from_iter(adapter.links.iter().map(enum_words));
            row("adapter", links.join(", "));
        }
        row("seed", self.fleet.shared.config.seed.to_string());
        if instances.iter().all(|it| it.spec.address.is_loopback()) {
            text += "\nOnly this machine can reach these pods. To open them to the network, use \
                     --bind with\nan address of this machine, or --bind 0.0.0.0 for a lone pod.\n";
            if cfg!(windows) && instances.iter().any(|it| it.spec.managed) {
                text += "\nThe firewall may still ask, because provisioning listens for broadcasts. \
                         Cancel makes block\nrules, which beat allow rules that you add later. \
                         --no-manage avoids the question.\n";
            }
        }
        let server = match self.local_address() {
            usual if usual == (Ipv4Addr::LOCALHOST, DEFAULT_PORT).into() => String::new(),
            address => format!(" --server {address}"),
        };
        let second_command = match self.fleet.shared.adapter() {
            Some(_) => "log --all --follow",
            None => "console mission --all",
        };
        text + &format!("\nNext: vpodctl{server} status\n      vpodctl{server} {second_command}\n")
    }
}

fn pod_line(instance: &Instance) -> String {
    let pod = &instance.spec;
    let mut line = format!("{}:{}  {}", pod.address, pod.ports.munga, pod.settings.game);
    if !pod.powered {
        line += ", off";
    }
    if !pod.managed {
        line += ", no site management";
    }
    line
}
