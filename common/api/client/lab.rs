//! The lab file: servers by name, their credentials, and which pod each roster slot is.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Address, ConfigError, CredentialFiles, PodRef, ServerConfig, slot_number};
use crate::util::text::excerpt;
use crate::util::toml_file::{TomlError, parse_toml};

/// Declares a table that also has the credential keys. It is a macro because serde's `flatten`
/// would accept misspelt keys.
macro_rules! with_credentials {
    (struct $name:ident { $($field:tt)* }) => {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields, rename_all = "kebab-case")]
        struct $name {
            $($field)*
            token_file: Option<PathBuf>,
            ca: Option<PathBuf>,
            client_cert: Option<PathBuf>,
            client_key: Option<PathBuf>,
        }

        impl $name {
            fn credentials(&self, folder: &Path) -> CredentialFiles {
                let locate = |path: &Option<PathBuf>| path.as_ref().map(|path| folder.join(path));
                CredentialFiles {
                    token_file: locate(&self.token_file),
                    ca: locate(&self.ca),
                    client_cert: locate(&self.client_cert),
                    client_key: locate(&self.client_key),
                }
            }
        }
    };
}

with_credentials! {
    struct LabFile {
        #[serde(default)]
        servers: BTreeMap<String, ServerTable>,
        #[serde(default)]
        slots: BTreeMap<String, toml::Value>,
    }
}

with_credentials! {
    struct ServerTable {
        address: Address,
    }
}

#[derive(Debug, thiserror::Error)]
pub enum LabError {
    #[error(transparent)]
    Toml(#[from] TomlError),
    #[error("the name \"{}\" may hold only letters, digits, - _ and .", excerpt(.0))]
    BadName(String),
    #[error("{0} and {1} have the same name or address")]
    Duplicate(String, String),
    #[error("it lists no server")]
    Empty,
    #[error("[slots]: {0}")]
    BadSlot(String),
}

pub struct Lab {
    pub servers: Vec<ServerConfig>,
    pub slots: BTreeMap<u8, PodRef>,
}

impl Lab {
    /// Parses a lab file. Relative paths in it start at `folder`.
    pub fn parse(bytes: &[u8], folder: &Path) -> Result<Self, LabError> {
        let file: LabFile = parse_toml(bytes)?;
        let shared = file.credentials(folder);
        let mut servers: Vec<ServerConfig> = Vec::new();
        for (name, table) in file.servers {
            let is_allowed = |letter: char| letter.is_alphanumeric() || "-_.".contains(letter);
            if name.is_empty() || !name.chars().all(is_allowed) {
                return Err(LabError::BadName(name));
            }
            if let Some(other) = servers.iter().find(|other| {
                other.name.eq_ignore_ascii_case(&name)
                    || other.address.to_string() == table.address.to_string()
            }) {
                return Err(LabError::Duplicate(other.name.clone(), name));
            }
            servers.push(ServerConfig {
                name,
                files: table.credentials(folder).or(shared.clone()),
                address: table.address,
            });
        }
        if servers.is_empty() {
            return Err(LabError::Empty);
        }
        let mut lab = Self {
            servers,
            slots: BTreeMap::new(),
        };
        for (slot, value) in &file.slots {
            lab.assign(slot, value).map_err(LabError::BadSlot)?;
        }
        Ok(lab)
    }

    fn assign(&mut self, slot: &str, value: &toml::Value) -> Result<(), String> {
        let pod: PodRef = value.as_str().unwrap_or(&value.to_string()).parse()?;
        if let PodRef::Pod { server, number } = &pod {
            if let Some(name) = server {
                self.server(name).map_err(|it| it.to_string())?;
            } else if let [first, _, ..] = &self.servers[..] {
                let example = format!("{}/{number}", first.name);
                return Err(format!("say whose pod {number} is, as in \"{example}\""));
            }
        }
        let number = slot_number(slot)?;
        match self.slots.insert(number, pod) {
            Some(_) => Err(format!("slot {slot} is there twice")),
            None => Ok(()),
        }
    }

    /// The server of that name or address, or else any server at that HOST:PORT.
    pub fn server(&self, text: &str) -> Result<ServerConfig, ConfigError> {
        let address = Address::parse(text);
        let known = self.servers.iter().find(|server| {
            let is_same_address =
                |address: &Address| address.to_string() == server.address.to_string();
            server.name.eq_ignore_ascii_case(text.trim())
                || (text.contains(':') && address.as_ref().is_ok_and(is_same_address))
        });
        match known {
            Some(server) => Ok(server.clone()),
            None if text.contains(':') => address.map(Into::into),
            None => {
                let names: Vec<&str> = self.servers.iter().map(|server| &*server.name).collect();
                Err(ConfigError::NotInLab(text.to_owned(), names.join(", ")))
            }
        }
    }
}
