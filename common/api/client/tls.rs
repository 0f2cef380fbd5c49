//! Deciding whether to trust a server's certificate.

use std::path::Path;
use std::sync::Arc;

use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::client::{WebPkiServerVerifier, verify_server_name};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme, crypto,
};
use tonic::transport::{ClientTlsConfig, Endpoint, Identity};

use super::error::root_cause;
use super::{Address, ConfigError, CredentialFiles};
use crate::util::{named_file, text};

/// Makes `endpoint` use TLS. `own_cert` is the certificate of a server that this user runs.
pub fn secure(
    endpoint: Endpoint,
    address: &Address,
    files: &CredentialFiles,
    own_cert: Option<&Path>,
) -> Result<Endpoint, ConfigError> {
    let trusted = files.ca.as_deref().or(own_cert);
    let trusted = trusted.ok_or_else(|| ConfigError::NoCa(address.clone()))?;
    let verifier = Verifier::read(trusted, files.ca.is_none())?;
    let mut config = ClientTlsConfig::new().domain_name(address.bare_host());
    match (&files.client_cert, &files.client_key) {
        (Some(cert), Some(key)) => {
            let cert = read_pem("client certificate", cert)?;
            let key = read_pem("client key", key)?;
            config = config.identity(Identity::from_pem(cert, key));
        }
        (None, None) => {}
        _ => return Err(ConfigError::HalfIdentity),
    }
    let secured = endpoint.tls_config_with_verifier(config, Arc::new(verifier));
    secured.map_err(|error| ConfigError::BadIdentity(address.clone(), root_cause(&error)))
}

fn read_pem(what: &'static str, path: &Path) -> Result<String, ConfigError> {
    if path.to_string_lossy().contains("-----BEGIN") {
        return Err(ConfigError::PemAsPath(what));
    }
    let bytes = named_file::read(what, path)?;
    Ok(text::decode(&bytes).into_owned())
}

/// Verifies as WebPKI does, but also accepts a server whose own certificate is among the trusted
/// ones. WebPKI refuses such a certificate if it is marked as a CA, which `openssl req -x509` does.
#[derive(Debug)]
struct Verifier {
    webpki: Arc<WebPkiServerVerifier>,
    trusted: Vec<CertificateDer<'static>>,
    /// Whether the server is this user's own. It is reached on loopback, which its certificate need
    /// not name.
    local: bool,
}

impl Verifier {
    fn read(path: &Path, local: bool) -> Result<Self, ConfigError> {
        let pem = read_pem("CA file", path)?;
        let trusted: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes())
            .map_while(Result::ok)
            .collect();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        #[expect(deprecated, reason = "ring needs no C build tools beyond a compiler")]
        let provider = Arc::new(crypto::ring::default_provider());
        let webpki = WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider)
            .build()
            .map_err(|_| ConfigError::NoCertificate(path.to_owned()))?;
        Ok(Self {
            webpki,
            trusted,
            local,
        })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let is_trusted = self.trusted.iter().any(|trusted| trusted == presented);
        if is_trusted && self.local {
            return Ok(ServerCertVerified::assertion());
        }
        let webpki = &self.webpki;
        match webpki.verify_server_cert(presented, chain, name, ocsp, now) {
            // The verifier checks the dates before it reports either of these errors, so the
            // certificate has not expired.
            Err(Error::InvalidCertificate(
                CertificateError::Other(_) | CertificateError::UnknownIssuer,
            )) if is_trusted => {
                verify_server_name(&ParsedCertificate::try_from(presented)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.webpki.verify_tls12_signature(message, cert, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.webpki.verify_tls13_signature(message, cert, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.webpki.supported_verify_schemes()
    }
}
