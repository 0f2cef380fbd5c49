//! The dialect defines every byte and name on the wire that the description of the original system
//! leaves unspecified.

mod overlay;
#[cfg(test)]
mod tests;

use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use self::overlay::Overlay;
use super::setting::SettingError;
use super::{egg, launcher, munga, provisioning, roster, secure};
use crate::util::toml_file::{TomlError, parse_toml};
use crate::util::{files, text};

const BUILTIN: &str = include_str!("builtin.toml");
const MAX_FILE_MIB: u64 = 1;

#[derive(Debug, Clone)]
pub struct Dialect {
    pub munga: munga::Codec,
    pub egg: egg::Format,
    pub secure: secure::Format,
    pub launcher: launcher::Codec,
    pub provisioning: provisioning::Format,
    pub roster: roster::Format,
    source: String,
}

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("cannot read the dialect {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("the dialect {} is refused: {cause}", path.display())]
    Refused { path: PathBuf, cause: TomlError },
}

#[derive(Deserialize)]
struct Sections {
    munga: munga::Settings,
    egg: egg::Settings,
    secure: secure::Settings,
    launcher: launcher::Settings,
    provisioning: provisioning::Format,
    roster: roster::Format,
}

impl Dialect {
    pub fn builtin() -> Self {
        Self::compile(BUILTIN.to_owned()).expect("the built-in dialect is valid")
    }

    /// The built-in dialect, with a user's file laid over it.
    pub fn parse(file: &[u8]) -> Result<Self, TomlError> {
        let overlay = Overlay::new(BUILTIN, &text::decode(file))?;
        Self::compile(overlay.merged()).map_err(|error| overlay.locate(error))
    }

    /// Reads a dialect file. It calls `warn` if some of the file's bytes are not UTF-8.
    pub fn load(path: &Path, warn: impl FnOnce(String)) -> Result<Self, LoadError> {
        let path = path.to_owned();
        let file = match files::read(&path, MAX_FILE_MIB) {
            Ok(file) => file,
            Err(cause) => return Err(LoadError::Unreadable { path, cause }),
        };
        if let Some(warning) = text::encoding_warning(path.display(), &file) {
            warn(warning);
        }
        Self::parse(&file).map_err(|cause| LoadError::Refused { path, cause })
    }

    /// Every setting in force, with the built-in file's comments.
    pub fn to_toml(&self) -> String {
        self.source.clone()
    }

    fn compile(source: String) -> Result<Self, SettingError> {
        let sections: Sections = parse_toml(source.as_bytes())
            .map_err(|error| SettingError::new(error.key, error.reason))?;
        let secure = secure::Format::new(sections.secure)?;
        let munga = munga::Codec::new(sections.munga)?;
        let egg = egg::Format::new(sections.egg)?;
        let launcher = launcher::Codec::new(sections.launcher, secure.byte_order())?;
        let provisioning = sections.provisioning.checked(&secure)?;
        let roster = sections.roster.checked()?;
        Ok(Self {
            munga,
            egg,
            secure,
            launcher,
            provisioning,
            roster,
            source,
        })
    }
}
