//! Merges flags, variables and the config file, and checks them before anything is started.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::num::NonZeroU16;
use std::path::PathBuf;

use anyhow::{Context, ensure};

use super::credentials::Credentials;
use super::flags::Flags;
use super::{adapter, config_file, ready_file};
use crate::api::v1;
use crate::model::{PortNumbers, Settings, check_speed};
use crate::server::adapter::Source;
use crate::server::fleet::{PodOverrides, check_pod_count};
use crate::util::text::short_list;
use crate::wire::dialect::Dialect;

pub struct Options {
    /// The merged flags, in which `config` and `dialect` name the files that were really read.
    pub flags: Flags,
    pub dialect: Dialect,
    pub adapter: Option<Source>,
    pub credentials: Credentials,
    pub ports: PortNumbers,
    pub speed: f64,
    pub settings: v1::Settings,
    pub pods: Vec<PodOverrides>,
    /// This warning names the addresses that an isolated server was given and does not use.
    pub ignored_addresses: Option<String>,
}

impl Options {
    /// Merges and checks the options. Warnings about the files that were read are added to
    /// `warnings`, even if this fails.
    pub fn gather(mut given: Flags, warnings: &mut Vec<String>) -> anyhow::Result<Self> {
        given.config = given.config.or_else(|| beside_the_program("vpod.toml"));
        let mut file = match &given.config {
            Some(path) => config_file::read(path, warnings)?,
            None => Flags::default(),
        };
        let is_isolated = given.owned || given.isolated.or(file.isolated) == Some(true);
        let mut ignored_addresses = None;
        if is_isolated {
            ignored_addresses = describe_ignored_addresses(&file, &given);
            given.ephemeral = Some(true);
            given.free_addresses = Some(true);
        }
        drop_overridden_values(&mut file, &given);
        let mut flags = given.merge(file);
        if is_isolated {
            drop_user_specific_flags(&mut flags)?;
        }
        if flags.owned {
            flags.record = Some(true);
            flags.ready_file = None;
        }
        if let Some(first) = flags.owned_bind {
            ensure!(
                !first.is_unspecified(),
                "bind: a test's pods need addresses of their own, and 0.0.0.0 is every address"
            );
            flags.bind = Some(first);
            flags.free_addresses = None;
        }
        ensure!(
            flags.bind.is_none() || flags.free_addresses != Some(true),
            "--free-addresses chooses the addresses itself, so it cannot go with --bind"
        );
        logging_level(&flags)?;
        if let Some(path) = &flags.ready_file {
            ready_file::check_replaceable(path)?;
        }

        flags.dialect = flags.dialect.or_else(|| beside_the_program("dialect.toml"));
        let mut warning = None;
        let dialect = match &flags.dialect {
            Some(path) => Dialect::load(path, |text| warning = Some(text))?,
            None => Dialect::builtin(),
        };
        warnings.extend(warning);
        let mut settings = flags.settings.to_proto();
        settings.game = flags.game.map(i32::from).or(settings.game);
        settings.role = flags.role.map(i32::from).or(settings.role);
        settings.host_id = flags.host_id.or(settings.host_id);
        let patched = Settings::default().patched(&settings);
        patched.context("[settings] of the config file")?;
        let own_ports = [
            flags.munga_port,
            flags.launcher_port,
            flags.provisioning_port,
        ];
        let ports = port_numbers(PortNumbers::STANDARD, own_ports);
        let adapter = adapter::source(&flags)?;
        let credentials = Credentials::read(&flags)?;
        let speed = check_speed(flags.speed.unwrap_or(1.0))?;
        let pods = pod_overrides(&flags, ports)?;
        Ok(Self {
            dialect,
            adapter,
            credentials,
            speed,
            pods,
            ignored_addresses,
            ports,
            settings,
            flags,
        })
    }
}

pub fn logging_level(flags: &Flags) -> anyhow::Result<tracing::Level> {
    let level = flags.log_level.as_deref().unwrap_or("info").parse().ok();
    level.context("log-level: must be error, warn, info or debug")
}

fn beside_the_program(name: &str) -> Option<PathBuf> {
    let path = std::env::current_exe().ok()?.with_file_name(name);
    path.is_file().then_some(path)
}

/// Drops the config file's values, also those for single pods, that a given flag overrides.
fn drop_overridden_values(file: &mut Flags, given: &Flags) {
    let overrides_addresses = given.bind.is_some() || given.free_addresses == Some(true);
    if overrides_addresses {
        file.bind = None;
        file.free_addresses = None;
    }
    if given.adapter.is_some() || given.attach_adapter.is_some() {
        file.adapter = None;
        file.attach_adapter = None;
        file.adapter_folder = None;
    }
    if let Some(count) = given.pods {
        file.pod.retain(|pod| pod.number.get() <= count);
    }
    for pod in &mut file.pod {
        pod.address.take_if(|_| overrides_addresses);
        pod.key.take_if(|_| given.key.is_some());
        pod.munga_port.take_if(|_| given.munga_port.is_some());
        pod.launcher_port.take_if(|_| given.launcher_port.is_some());
        pod.provisioning_port
            .take_if(|_| given.provisioning_port.is_some());
        pod.no_manage.take_if(|_| given.no_manage.is_some());
        pod.powered_off.take_if(|_| given.powered_off.is_some());
        pod.settings.game.take_if(|_| given.game.is_some());
        pod.settings.role.take_if(|_| given.role.is_some());
        pod.settings.host_id.take_if(|_| given.host_id.is_some());
    }
}

/// Words a warning if an isolated server's pods will not be where the user's settings put them.
fn describe_ignored_addresses(file: &Flags, given: &Flags) -> Option<String> {
    let of_first_pod = given.bind.or(file.bind).map(|address| (1, address));
    let of_tables = file.pod.iter();
    let of_tables = of_tables.filter_map(|pod| Some((pod.number.get(), pod.address?)));
    let mut ignored = Vec::new();
    for (number, address) in of_first_pod.into_iter().chain(of_tables) {
        let used = given
            .owned_bind
            .map(|it| it.to_bits().wrapping_add(number - 1));
        let exists = given.pods.is_none_or(|count| number <= count);
        if exists && used.map(Ipv4Addr::from_bits) != Some(address) && !ignored.contains(&address) {
            ignored.push(address);
        }
    }
    if ignored.is_empty() {
        return None;
    }
    let instead = match given.owned_bind {
        Some(first) => format!("the pods count up from {first}, which `bind` names"),
        None if given.owned => "a test's pods get free addresses. To use the site's, give the \
            fixture's option `bind`, or --bind to run or explore"
            .to_owned(),
        None => "--isolated puts the pods on free addresses".to_owned(),
    };
    let ignored = short_list(ignored);
    Some(format!(
        "the server's configuration puts pods at {ignored}, and that is ignored: {instead}"
    ))
}

/// Drops the flags that name the user's own folders, addresses and TLS files, because fixtures wipe
/// their pods.
fn drop_user_specific_flags(flags: &mut Flags) -> anyhow::Result<()> {
    flags.bind = None;
    flags.listen = None;
    flags.lab = None;
    flags.open = Default::default();
    flags.data_dir = None;
    flags.games_root = None;
    flags.log_file = None;
    flags.tls_cert = None;
    flags.tls_key = None;
    flags.tls_client_ca = None;
    ensure!(
        flags.attach_adapter.is_none(),
        "attach-adapter needs a server that you start yourself; a test's own would wait unseen"
    );
    Ok(())
}

fn port_numbers(default: PortNumbers, given: [Option<NonZeroU16>; 3]) -> PortNumbers {
    let [munga, launcher, provisioning] = given.map(|port| port.map(u16::from));
    PortNumbers {
        munga: munga.unwrap_or(default.munga),
        launcher: launcher.unwrap_or(default.launcher),
        provisioning: provisioning.unwrap_or(default.provisioning),
    }
}

fn pod_overrides(flags: &Flags, ports: PortNumbers) -> anyhow::Result<Vec<PodOverrides>> {
    let count = flags.pods.unwrap_or(flags.pod.is_empty().into());
    check_pod_count(count as usize, &flags.limits)?;
    let plain = |number| PodOverrides {
        number: Some(number),
        ..PodOverrides::default()
    };
    let mut pods = BTreeMap::from_iter((1..=count).map(|number| (number, plain(number))));
    for pod in &flags.pod {
        let own_ports = [pod.munga_port, pod.launcher_port, pod.provisioning_port];
        let overrides = PodOverrides {
            number: Some(pod.number.get()),
            address: pod.address,
            ports: Some(port_numbers(ports, own_ports)),
            managed: pod.no_manage.map(|off| !off),
            powered: pod.powered_off.map(|off| !off),
            settings: Some(Box::new(pod.settings.to_proto())),
            key: pod.key.clone(),
        };
        pods.insert(pod.number.get(), overrides);
    }
    Ok(pods.into_values().collect())
}
