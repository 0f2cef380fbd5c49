//! Brings the pods and the API up, and takes them down within a deadline.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::pin;
use std::time::Duration;

use anyhow::Context;
use tokio::net::TcpListener;

use super::announce::Announcement;
use super::flags::Flags;
use super::folder::DataFolder;
use super::options::Options;
use super::{adapter, display, lab, ready_file, signals, turns};
use crate::model::Config;
use crate::server::api::{self, Api};
use crate::server::fleet::{AddressBlock, Fleet, PodDefaults};
use crate::server::runtime::{RuntimeOptions, Shared, listen_tcp};
use crate::web::{HostPolicy, Token};
use crate::wire::ports;

const API_PORT_OFFSET: u16 = 6000;
/// At shutdown, the pods' processes get this long to die. Calls then get `CALLS_DEADLINE` to send
/// their last response.
const PODS_DEADLINE: Duration = Duration::from_millis(1200);
const CALLS_DEADLINE: Duration = Duration::from_millis(300);

pub async fn run(options: Options, open_file_limit: u64) -> anyhow::Result<()> {
    let is_on = |switch: Option<bool>| switch.unwrap_or_default();
    let flags = options.flags;
    let mut credentials = options.credentials;
    let ports = options.ports;
    let shutdown = signals::shutdown_signal(is_on(flags.ephemeral))?;
    let mut shutdown = pin!(shutdown);
    if let Some(first) = flags.owned_bind {
        let numbers = options.pods.iter().filter_map(|pod| pod.number);
        let bits = numbers.filter_map(|number| first.to_bits().checked_add(number - 1));
        tokio::select! {
            turn = turns::take(bits.map(Ipv4Addr::from_bits).collect()) => turn?,
            _ = &mut shutdown => return Ok(()),
        }
    }
    let block = is_on(flags.free_addresses).then(AddressBlock::claim);
    let block = block.transpose().map_err(explain_no_block)?;
    let claimed = block.as_ref().map(|block| block.first_address);
    let bind = claimed.or(flags.bind).unwrap_or(Ipv4Addr::LOCALHOST);
    let folder = match DataFolder::claim(&flags, bind, ports.munga) {
        Ok(folder) => folder,
        Err(refusal) => return display::open_running_server(&flags, refusal).await,
    };
    if let Some(path) = &flags.ready_file {
        ready_file::remove_if_stale(path);
    }
    if is_on(flags.allow_exec) {
        credentials.ensure_token(&folder.path)?;
    }

    let adapter = tokio::select! {
        adapter = adapter::start(options.adapter, &flags, &folder.path) => adapter?,
        _ = &mut shutdown => return Ok(()),
    };

    let config = Config {
        adapted_links: adapter.iter().flat_map(|it| it.links.clone()).collect(),
        adapter_owns_provisioning: adapter.as_ref().is_some_and(|it| it.owns_provisioning),
        egg_format: options.dialect.egg.clone(),
        limits: flags.limits.clone(),
        allow_exec: is_on(flags.allow_exec),
        seed: flags.seed.unwrap_or_else(rand::random),
    };
    let runtime_options = RuntimeOptions {
        beacon_to: flags.beacon_to,
        beacon_port: flags.beacon_port.map_or(ports::BEACON, u16::from),
        record: is_on(flags.record),
        windows_runner: flags.windows_runner(),
        zip_code_page: flags.zip_code_page.unwrap_or_default(),
    };
    let games_root = flags.games_root.as_ref().map(std::path::absolute);
    let games_root = games_root.transpose().context("--games-root")?;
    let defaults = PodDefaults {
        first_address: bind,
        last_number: block.as_ref().map_or(u32::MAX, |_| AddressBlock::PODS),
        ports,
        managed: !is_on(flags.no_manage),
        powered: !is_on(flags.powered_off),
        speed: options.speed,
        settings: options.settings,
        key: flags.key.clone(),
        data_dir: folder.path.clone(),
        games_root,
        open_file_limit,
    };
    let shared = Shared::new(config, options.dialect, adapter, runtime_options);
    let fleet = Fleet::new(shared, defaults);
    tokio::spawn(fleet.clone().follow_adapter());
    let shared = fleet.shared.clone();
    tokio::spawn(async move { shared.pauses.keep_watching().await });
    let dialect_source = flags.dialect.iter().map(|path| path.display().to_string());
    let api = Api::new(fleet.clone(), dialect_source.collect());
    let hosts = HostPolicy {
        any_host: credentials.requires_auth(),
    };
    let router = api.router(credentials.token.as_deref().map(Token::new), hosts);
    let (added, router) = tokio::join!(biased; fleet.add(options.pods), router);
    added?;
    // The API binds after the pods, so that the free port it picks is never one that a pod needs.
    let listener = listen(&flags, bind, ports.munga)?;

    let api_address = listener.local_addr()?;
    let announcement = Announcement {
        flags: &flags,
        credentials: &credentials,
        fleet: &fleet,
        listen: api_address,
    };
    let tls = credentials.tls.clone();
    let router = router?;
    let serving = tokio::spawn(api::serve(api.clone(), listener, router, tls));
    if let Some(path) = &flags.lab {
        lab::join(&fleet.shared, path);
    }
    let discovery_files = announcement.publish()?;

    let cause = shutdown.await;
    tracing::info!("stopping, on {cause}");
    drop(discovery_files);
    api.stopping.cancel();
    let _ = tokio::time::timeout(PODS_DEADLINE, fleet.shut_down()).await;
    let _ = tokio::time::timeout(CALLS_DEADLINE, serving).await;
    Ok(())
}

fn explain_no_block(error: io::Error) -> anyhow::Error {
    let explanation = if error.kind() == ErrorKind::AddrNotAvailable {
        "--isolated and --free-addresses need every address in 127.x.x.x, and this system lacks \
         them, as macOS does; start a server without these flags, on 127.0.0.1 or on aliases that \
         you add"
    } else {
        "--free-addresses found no free block"
    };
    anyhow::Error::new(error).context(explanation)
}

fn listen(flags: &Flags, bind: Ipv4Addr, munga_port: u16) -> anyhow::Result<TcpListener> {
    if let Some(address) = flags.listen {
        return listen_tcp(address).context("--listen");
    }
    let usual_port = munga_port.checked_add(API_PORT_OFFSET).unwrap_or(0);
    // Certificates, browsers and people expect an ephemeral server's API on the usual address.
    let (address, port) = match flags.ephemeral {
        Some(true) => (Ipv4Addr::LOCALHOST, 0),
        _ if bind.is_loopback() => (bind, usual_port),
        _ => (Ipv4Addr::LOCALHOST, usual_port),
    };
    let on_port = |port| listen_tcp(SocketAddr::from((address, port)));
    let listener = on_port(port).or_else(|error| match error.cause.kind() {
        ErrorKind::AddrInUse | ErrorKind::PermissionDenied => on_port(0),
        _ => Err(error),
    });
    listener.context("the API")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_system_with_one_loopback_address_is_named_as_the_cause() {
        let explain = |kind: ErrorKind| explain_no_block(kind.into()).to_string();
        assert!(explain(ErrorKind::AddrNotAvailable).contains("as macOS does"));
        assert!(explain(ErrorKind::AddrInUse).contains("no free block"));
    }
}
