//! The files that authenticate a client and a server.

use std::path::{Path, PathBuf};

use super::ConfigError;
use crate::util::{named_file, text};

#[derive(Clone, Default)]
pub struct CredentialFiles {
    pub token_file: Option<PathBuf>,
    pub ca: Option<PathBuf>,
    pub client_cert: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
}

impl CredentialFiles {
    /// Takes each file that is not set here from `fallback`.
    pub fn or(self, fallback: Self) -> Self {
        Self {
            token_file: self.token_file.or(fallback.token_file),
            ca: self.ca.or(fallback.ca),
            client_cert: self.client_cert.or(fallback.client_cert),
            client_key: self.client_key.or(fallback.client_key),
        }
    }
}

pub fn read_token(path: &Path) -> Result<String, ConfigError> {
    let bytes = named_file::read("token file", path)?;
    let token = text::decode(&bytes).trim().to_owned();
    let problem = if token.is_empty() {
        "is empty"
    } else if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        "holds more than one word of ASCII"
    } else {
        return Ok(token);
    };
    Err(ConfigError::BadToken(path.to_owned(), problem))
}
