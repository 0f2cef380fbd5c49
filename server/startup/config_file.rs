//! Reads the config file. It has a key for each flag, and tables for the settings that have no
//! flag.

use std::net::Ipv4Addr;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::Path;

use anyhow::{Context, ensure};
use serde::Deserialize;

use super::flags::Flags;
use crate::model::settings::SettingsTable;
use crate::util::text::encoding_warning;
use crate::util::toml_file::parse_toml;
use crate::wire::app::SessionKey;

/// One `[[pod]]` table of the config file, which overrides the defaults for a single pod.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct PodTable {
    pub number: NonZeroU32,
    pub address: Option<Ipv4Addr>,
    pub key: Option<SessionKey>,
    pub munga_port: Option<NonZeroU16>,
    pub launcher_port: Option<NonZeroU16>,
    pub provisioning_port: Option<NonZeroU16>,
    pub no_manage: Option<bool>,
    pub powered_off: Option<bool>,
    #[serde(default)]
    pub settings: SettingsTable,
}

/// Reads and checks the config file. Its relative paths are resolved against its own folder.
pub fn read(path: &Path, warnings: &mut Vec<String>) -> anyhow::Result<Flags> {
    let name = || format!("the config file {}", path.display());
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", name()))?;
    warnings.extend(encoding_warning(path.display(), &bytes));
    let mut file: Flags = parse_toml(&bytes).with_context(name)?;
    let folder = path.parent().unwrap_or(path);
    let paths = [
        &mut file.dialect,
        &mut file.attach_adapter,
        &mut file.lab,
        &mut file.data_dir,
        &mut file.games_root,
        &mut file.ready_file,
        &mut file.token_file,
        &mut file.tls_cert,
        &mut file.tls_key,
        &mut file.tls_client_ca,
        &mut file.log_file,
    ];
    for path in paths.into_iter().flatten() {
        // In TOML's double quotes, the \t of "C:\temp" is a tab.
        ensure!(
            !path.to_string_lossy().contains(char::is_control),
            "{}: the path {path:?} has a control character; put a Windows path in 'single quotes'",
            name()
        );
        *path = folder.join(&path);
    }
    if let Some(command) = &file.adapter {
        ensure!(
            !command.contains(char::is_control),
            "{}: the adapter {command:?} has a control character; put a Windows path in 'single quotes'",
            name()
        );
        file.adapter_folder = Some(folder.to_owned());
    }
    let settings = &file.settings;
    let twice = [
        ("game", file.game.and(settings.game).is_some()),
        ("role", file.role.and(settings.role).is_some()),
        ("host-id", file.host_id.and(settings.host_id).is_some()),
    ];
    if let Some((key, _)) = twice.iter().find(|(_, is_twice)| *is_twice) {
        anyhow::bail!("{}: {key} is set both at the top and in [settings]", name());
    }
    file.pod.sort_by_key(|pod| pod.number);
    let mut pairs = file
        .pod
        .windows(2)
        .map(|two| (two[0].number, two[1].number));
    if let Some((number, _)) = pairs.find(|(first, second)| first == second) {
        anyhow::bail!("{}: two [[pod]] tables have the number {number}", name());
    }
    Ok(file)
}
