//! The flags for reading a capture, which `decode` and `dialect` share.

use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::api::v1::{self, trace_gap::Kind};
use crate::client::capture::explain::Decoder;
use crate::client::capture::finding::{Finding, Protocol};
use crate::client::capture::replay::ReferenceServer;
use crate::client::capture::{self, CaptureFile, Filter, OpenError, Overview};
use crate::client::cli::commands::trace;
use crate::client::cli::{Context, Failure, Outcome};
use crate::trace::{Archive, ReadError};
use crate::util::named_file;
use crate::wire::app::SessionKey;
use crate::wire::dialect::Dialect;
use crate::wire::ports;

// How to read a capture. A doc comment here would replace the command's own help.
#[derive(Debug, Clone, clap::Args)]
pub struct CaptureOptions {
    /// A pod's session key, as 64 hex digits; repeat it for several pods
    #[arg(long, value_name = "HEX")]
    key: Vec<String>,
    /// A pod's TeslaKeyStore.key; repeat it for several pods
    #[arg(long, value_name = "FILE")]
    key_file: Vec<PathBuf>,
    /// A pod's passphrase, which opens its provisioning; repeat it for several pods
    #[arg(long, value_name = "TEXT")]
    passphrase: Vec<String>,
    /// Look at these protocols alone
    #[arg(long, value_name = "PROTOCOL", value_delimiter = ',')]
    #[arg(ignore_case = true)]
    pub protocol: Vec<Protocol>,
    /// The pods' Munga port
    #[arg(long, value_name = "PORT", value_delimiter = ',', default_values_t = [ports::MUNGA])]
    pub munga_port: Vec<u16>,
    /// The pods' launcher port
    #[arg(long, value_name = "PORT", value_delimiter = ',', default_values_t = [ports::LAUNCHER])]
    pub launcher_port: Vec<u16>,
}

impl CaptureOptions {
    pub fn decoder<'a>(&self, dialect: &'a Dialect) -> Outcome<Decoder<'a>> {
        let mut session_keys = Vec::new();
        // Keys are parsed here, since clap would print a mistyped key.
        for hex in &self.key {
            let key = hex.parse::<SessionKey>();
            session_keys.push(key.map_err(|error| Failure::usage(error).about("--key"))?.0);
        }
        for path in &self.key_file {
            let key = SessionKey::from_key_file(&named_file::read("key file", path)?);
            let key = key.map_err(|error| Failure::usage(error).about(path.display()))?;
            session_keys.push(key.0);
        }
        let derive = |passphrase: &String| dialect.provisioning.passphrase_key(passphrase);
        let passphrase_keys = self.passphrase.iter().map(derive).collect();
        Ok(Decoder {
            dialect,
            reference: ReferenceServer::new(dialect),
            session_keys,
            passphrase_keys,
        })
    }

    /// Opens a capture or a trace. A trace brings its dialect, unless one is named, and its pods' ports.
    pub fn open(&self, context: &Context, path: &Path) -> Outcome<(Arc<Dialect>, Capture)> {
        let refuse = |error| {
            Failure::failed(format!(
                "cannot read {} as a capture: {error}",
                path.display()
            ))
        };
        let mut filter = Filter {
            protocols: self.protocol.clone(),
            munga_ports: self.munga_port.clone(),
            launcher_ports: self.launcher_port.clone(),
            provisioning_ports: vec![ports::PROVISIONING],
            beacon_port: ports::BEACON,
            is_trace: false,
        };
        let mut dialect = context.dialect()?;
        let mut file = CaptureFile::open(path);
        // A pipe cannot be opened again.
        let is_packed = matches!(file, Err(OpenError::Compressed)) && path.is_file();
        if is_packed || path.is_dir() {
            let refuse_trace = |error| trace::refusal(path, error);
            let archive = match Archive::open(path) {
                Err(ReadError::NoTrace) if is_packed => return Err(refuse(OpenError::Compressed)),
                Err(ReadError::NoTraceInside(contents)) if is_packed => {
                    return Err(refuse(OpenError::Zipped(contents)));
                }
                archive => archive.map_err(refuse_trace)?,
            };
            let own = archive
                .dialects()
                .map_err(refuse_trace)?
                .into_values()
                .next();
            if let Some(own) = own.filter(|_| context.flags.dialect.is_none()) {
                dialect = Arc::new(own);
            }
            let traffic = archive.traffic().map_err(refuse_trace)?;
            if traffic.is_empty() {
                let path = path.display();
                return Err(Failure::failed(format!(
                    "{path} has no traffic; start the server with --record"
                )));
            }
            trace::warn_of_gaps(context, &archive, &[Kind::Traffic]);
            add_ports(&mut filter, &archive.manifest);
            file = CaptureFile::new(Cursor::new(traffic));
        }
        Ok((dialect, Capture(file.map_err(refuse)?, filter)))
    }

    /// Scans a capture, and then prints its warnings.
    pub fn scan(
        &self,
        context: &Context,
        Capture(file, filter): Capture,
        dialect: &Dialect,
        visit: impl FnMut(Finding) -> Outcome<bool>,
    ) -> Outcome<Overview> {
        let overview = capture::scan(file, &self.decoder(dialect)?, &filter, visit)?;
        for warning in overview.warnings.iter().chain(&overview.damage) {
            context.printer.warning(warning);
        }
        Ok(overview)
    }
}

pub struct Capture(CaptureFile, Filter);

fn add_ports(filter: &mut Filter, manifest: &v1::TraceManifest) {
    filter.is_trace = true;
    filter.beacon_port = manifest.beacon_port as u16;
    let pods = manifest.start_pods.iter().chain(&manifest.end_pods);
    for own in pods.filter_map(|pod| pod.ports) {
        for (ports, port) in [
            (&mut filter.munga_ports, own.munga as u16),
            (&mut filter.launcher_ports, own.launcher as u16),
            (&mut filter.provisioning_ports, own.provisioning as u16),
        ] {
            if !ports.contains(&port) {
                ports.push(port);
            }
        }
    }
}
