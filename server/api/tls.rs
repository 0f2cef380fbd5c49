//! TLS for the API's port.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};

use crate::server::journal::secrets;
use crate::util::text;

/// Builds the acceptor. With `client_ca`, a client needs a certificate signed by that authority.
pub fn tls_acceptor(
    cert: &Path,
    key: &Path,
    client_ca: Option<&Path>,
) -> anyhow::Result<TlsAcceptor> {
    #[expect(
        deprecated,
        reason = "for its lack of post-quantum ciphers, but it builds with cargo alone"
    )]
    let provider = Arc::new(ring::default_provider());
    let builder = ServerConfig::builder_with_provider(provider.clone());
    let builder = builder.with_safe_default_protocol_versions()?;
    let builder = match client_ca {
        None => builder.with_no_client_auth(),
        Some(file) => {
            let mut roots = RootCertStore::empty();
            for certificate in certificates("--tls-client-ca", file)? {
                let added = roots.add(certificate);
                added.with_context(|| format!("--tls-client-ca {}", file.display()))?;
            }
            let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider);
            let verifier = verifier.build()?;
            builder.with_client_cert_verifier(verifier)
        }
    };
    let chain = certificates("--tls-cert", cert)?;
    let key_text = pem("--tls-key", key)?;
    for line in key_text.lines().filter(|line| !line.contains("-----")) {
        secrets::remember_permanent(line);
    }
    let private = PrivateKeyDer::from_pem_slice(key_text.as_bytes());
    let private = private.with_context(|| {
        format!(
            "--tls-key {} holds no unencrypted private key in PEM form",
            key.display()
        )
    })?;
    let mut config = builder.with_single_cert(chain, private).with_context(|| {
        format!(
            "--tls-key {} does not go with --tls-cert {}",
            key.display(),
            cert.display()
        )
    })?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

fn certificates(flag: &str, file: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let source = pem(flag, file)?;
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(source.as_bytes()).collect();
    let found = found.with_context(|| format!("{flag} {} is damaged", file.display()))?;
    ensure!(
        !found.is_empty(),
        "{flag} {} holds no certificate in PEM form",
        file.display()
    );
    Ok(found)
}

fn pem(flag: &str, file: &Path) -> anyhow::Result<String> {
    let bytes =
        std::fs::read(file).with_context(|| format!("cannot read {flag} {}", file.display()))?;
    Ok(text::decode(&bytes).into_owned())
}
