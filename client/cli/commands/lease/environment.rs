//! The variables that lead a command to its pods.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;

use tempfile::TempPath;
use tokio::process::Command;

use super::{Part, cannot_run, token};
use crate::api::v1;
use crate::client::cli::args::flags;
use crate::client::cli::{Outcome, Server};
use crate::client::run::process;
use crate::util::os::private_file;

/// The temporary lab file and the tokens again, as JSON, which any fixture can read.
const SERVERS: &str = "VPOD_LEASED_SERVERS";

pub struct PreparedCommand {
    pub command: Command,
    /// They last as long as the command.
    files: Vec<TempPath>,
}

/// With its key in a lab file, and its variable.
type Credential = (&'static str, &'static str, Option<PathBuf>);

fn url(server: &Server) -> String {
    let scheme = if server.tls { "https://" } else { "" };
    format!("{scheme}{}", server.address)
}

impl PreparedCommand {
    pub async fn new(parts: &[Part<'_>], words: &[OsString]) -> Outcome<Self> {
        let (mut pods, mut addresses) = (Vec::new(), Vec::new());
        for (server, lease) in parts {
            let selector = v1::PodSelector::of(lease.pod_numbers.clone());
            for pod in server.list_pods(&selector).await?.pods {
                pods.push(match parts.len() {
                    1 => pod.number.to_string(),
                    _ => server.pods_name(&[pod.number]),
                });
                addresses.push(server.pod_ip(&pod).await?.to_string());
            }
        }
        let mut command = process::command(&words[0]);
        command
            .args(&words[1..])
            .env(
                flags::SERVER,
                Vec::from_iter(parts.iter().map(|it| url(it.0))).join(","),
            )
            .env(flags::LEASE, token(parts))
            .env("VPOD_LEASED_PODS", pods.join(","))
            .env("VPOD_LEASED_ADDRESSES", addresses.join(","));
        let files = Vec::new();
        let mut prepared = Self { command, files };
        (prepared.pass_credentials(parts)).map_err(|error| cannot_run(words, error))?;
        Ok(prepared)
    }

    /// Several servers may each have their own, so they get a lab file, which also keeps their names.
    fn pass_credentials(&mut self, parts: &[Part]) -> io::Result<()> {
        let (mut servers, mut listed) = (toml::Table::new(), Vec::new());
        for (server, lease) in parts {
            let mut table = toml::toml! { address = (url(server)) };
            for (key, variable, file) in self.credentials(server)? {
                match file.as_ref().filter(|_| parts.len() == 1) {
                    Some(file) => self.command.env(variable, file),
                    None => self.command.env_remove(variable),
                };
                table.extend(file.map(|it| (key.to_owned(), it.display().to_string().into())));
            }
            // A server that was named by its address has letters that a lab's names cannot.
            let name = server.name.replace([':', '[', ']'], "-");
            let mut entry = table.clone();
            entry.remove("address");
            let own = [
                ("name", &name),
                ("server", &url(server)),
                ("lease", &lease.token),
            ];
            entry.extend(own.map(|(key, value)| (key.to_owned(), value.as_str().into())));
            listed.push(entry);
            servers.insert(name, table.into());
        }
        if parts.len() == 1 {
            self.command.env_remove(flags::LAB).env_remove(SERVERS);
        } else {
            let lab = toml::Table::from_iter([("servers".to_owned(), servers.into())]);
            let file = self.private_file("vpod-lab-", &lab.to_string())?;
            self.command.env(flags::LAB, file);
            self.command.env(SERVERS, serde_json::to_string(&listed)?);
        }
        Ok(())
    }

    fn credentials(&mut self, server: &Server) -> io::Result<[Credential; 4]> {
        let absolute = |file: Option<&PathBuf>| file.map(std::path::absolute).transpose();
        let for_tls = |file: &Option<PathBuf>| absolute(file.as_ref().filter(|_| server.tls));
        let files = &server.files;
        let token_file = match (&server.token, &files.token_file) {
            // The token of a local server has no file of its own.
            (Some(token), None) => Some(self.private_file("vpod-token-", token)?),
            (_, file) => absolute(file.as_ref())?,
        };
        Ok([
            ("token-file", flags::TOKEN_FILE, token_file),
            ("ca", flags::CA, for_tls(&files.ca)?),
            (
                "client-cert",
                flags::CLIENT_CERT,
                for_tls(&files.client_cert)?,
            ),
            ("client-key", flags::CLIENT_KEY, for_tls(&files.client_key)?),
        ])
    }

    fn private_file(&mut self, prefix: &str, text: &str) -> io::Result<PathBuf> {
        let mut file = private_file(prefix, &std::env::temp_dir())?;
        file.write_all(text.as_bytes())?;
        let path = file.path().to_owned();
        // Closed, because on Windows .NET cannot read a file that is open for writing.
        self.files.push(file.into_temp_path());
        Ok(path)
    }
}
