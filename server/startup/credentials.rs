//! The API's token and TLS settings. An API beyond loopback must authenticate its callers.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use tempfile::NamedTempFile;
use tokio_rustls::TlsAcceptor;

use super::flags::Flags;
use super::replaceable;
use crate::server::api::tls_acceptor;
use crate::server::journal::secrets;
use crate::util::os::private_file;
use crate::util::text;
use crate::util::whole_file::replace_with;

const TOKEN_BYTES: usize = 32;

pub struct Credentials {
    pub token: Option<String>,
    pub token_file: Option<PathBuf>,
    pub tls: Option<TlsAcceptor>,
    needs_certificates: bool,
}

impl Credentials {
    pub fn read(flags: &Flags) -> anyhow::Result<Self> {
        let client_ca = flags.tls_client_ca.as_deref();
        let tls = match (&flags.tls_cert, &flags.tls_key) {
            (Some(cert), Some(key)) => Some(tls_acceptor(cert, key, client_ca)?),
            (None, None) if client_ca.is_none() => None,
            _ => bail!("TLS needs both --tls-cert and --tls-key"),
        };
        let token = flags.token_file.as_deref().map(read_token).transpose()?;
        let credentials = Self {
            token,
            token_file: flags.token_file.clone(),
            tls,
            needs_certificates: client_ca.is_some(),
        };
        if let Some(listen) = flags.listen.filter(|listen| !listen.ip().is_loopback()) {
            ensure!(
                credentials.requires_auth(),
                "--listen {listen} would let anyone on the network command these pods. Make a \
                 token with `vpod-server --make-token vpod.token` and pass `--token-file \
                 vpod.token`, or ask for client certificates with --tls-client-ca"
            );
        }
        Ok(credentials)
    }

    pub fn requires_auth(&self) -> bool {
        self.token.is_some() || self.needs_certificates
    }

    /// A server that runs programs needs a token even on loopback, to keep other local users out.
    pub fn ensure_token(&mut self, data_dir: &Path) -> anyhow::Result<()> {
        if self.token.is_none() {
            let path = data_dir.join("api.token");
            let is_ours =
                |text: &str| hex::decode(text.trim()).is_ok_and(|it| it.len() == TOKEN_BYTES);
            replaceable::check("the token file", &path, is_ours)?;
            let token = write_new_token(&path, |file| replace_with(file, &path))?;
            self.token = Some(token);
            self.token_file = Some(path);
        }
        Ok(())
    }
}

pub fn make_token_file(path: &Path) -> anyhow::Result<()> {
    ensure!(
        !path.exists(),
        "{} exists, and clients may hold its token; remove it first, or name another file",
        path.display()
    );
    let persist = |file: NamedTempFile| Ok(file.persist_noclobber(path).map(drop)?);
    write_new_token(path, persist).map(drop)
}

/// Writes the token to a private file beside `path`, which `persist` then moves there.
fn write_new_token(
    path: &Path,
    persist: impl FnOnce(NamedTempFile) -> io::Result<()>,
) -> anyhow::Result<String> {
    let token = hex::encode(rand::random::<[u8; TOKEN_BYTES]>());
    let write = || {
        let path = std::path::absolute(path)?;
        let mut file = private_file(".tmp", path.parent().unwrap_or(&path))?;
        writeln!(file, "{token}").and_then(|()| persist(file))
    };
    write().with_context(|| format!("cannot write {}", path.display()))?;
    secrets::remember_permanent(&token);
    Ok(token)
}

fn read_token(path: &Path) -> anyhow::Result<String> {
    let name = path.display();
    let bytes = std::fs::read(path).with_context(|| format!("cannot read --token-file {name}"))?;
    let token = text::decode(&bytes).trim().to_owned();
    ensure!(
        !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
        "--token-file {name} must hold one token of ASCII letters, digits and signs, with no \
         spaces; `vpod-server --make-token FILE` makes one"
    );
    secrets::remember_permanent(&token);
    Ok(token)
}
