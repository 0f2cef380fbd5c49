//! The flags that every command takes, and the variables that stand in for them.

use std::path::PathBuf;
use std::time::Duration;

use super::values;
use crate::api::client::CredentialFiles;
pub use crate::client::testbed::lease::variables::*;

// The variables are read by hand, since a lab file ranks between them and the flags.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Flags {
    /// A server: HOST:PORT, https://HOST:PORT, or a name in the lab. Repeat for several [env: VPOD_SERVER]
    #[arg(long, global = true, value_name = "HOST:PORT", value_delimiter = ',')]
    pub server: Vec<String>,
    /// A TOML file that lists a lab's servers [env: VPOD_LAB]
    #[arg(long, global = true, value_name = "FILE", conflicts_with = "local")]
    pub lab: Option<PathBuf>,
    /// All the servers that you run on this machine
    #[arg(long, global = true)]
    pub local: bool,
    /// A file that holds the server's token [env: VPOD_TOKEN_FILE]
    #[arg(long, global = true, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// Use TLS, and trust the certificates in this PEM file [env: VPOD_CA]
    #[arg(long, global = true, value_name = "FILE")]
    pub ca: Option<PathBuf>,
    /// A PEM certificate to show the server [env: VPOD_CLIENT_CERT]
    #[arg(long, global = true, value_name = "FILE")]
    pub client_cert: Option<PathBuf>,
    /// The PEM key of that certificate [env: VPOD_CLIENT_KEY]
    #[arg(long, global = true, value_name = "FILE")]
    pub client_key: Option<PathBuf>,
    /// Act as the holder of this lease [env: VPOD_LEASE]
    #[arg(long, global = true, value_name = "TOKEN")]
    pub lease: Option<String>,
    /// A file that changes the bytes of the pod protocols [env: VPOD_DIALECT]
    #[arg(long, global = true, value_name = "FILE")]
    pub dialect: Option<PathBuf>,
    /// Print JSON, one object a line
    #[arg(long, global = true)]
    pub json: bool,
    /// The limit on connecting, on a short call, and on silence
    #[arg(long, global = true, value_name = "TIME", default_value = "10s", value_parser = values::duration)]
    pub timeout: Duration,
}

impl Flags {
    /// A flag comes before the lab file, and that before a variable.
    pub fn credentials(&self, lab: CredentialFiles) -> CredentialFiles {
        let pick = |flag: &Option<PathBuf>, lab, name| flag.clone().or(lab).or(variable(name));
        CredentialFiles {
            token_file: pick(&self.token_file, lab.token_file, TOKEN_FILE),
            ca: pick(&self.ca, lab.ca, CA),
            client_cert: pick(&self.client_cert, lab.client_cert, CLIENT_CERT),
            client_key: pick(&self.client_key, lab.client_key, CLIENT_KEY),
        }
    }
}
