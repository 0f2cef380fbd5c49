//! A command, with the variables and credentials that lead it to its leased pods.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;

use super::error::Error;
use super::held::{Lease, Part};
use super::variables;
use crate::api::client::{Client, PodNumber};
use crate::api::v1;
use crate::client::lab::names::pods_name;
use crate::client::testbed::process::{Launch, Mode};
use crate::util::scratch::ScratchFolder;
use crate::util::whole_file::write_private;

pub struct PreparedCommand {
    words: Vec<OsString>,
    variables: Vec<(&'static str, Option<OsString>)>,
    /// This folder holds copies of credentials, if any are needed, and must last as long as the
    /// command.
    folder: Option<ScratchFolder>,
}

/// A file with which a client proves itself to a server, or checks that server.
struct Credential {
    lab_key: &'static str,
    variable: &'static str,
    file: Option<PathBuf>,
}

fn url(server: &Client) -> String {
    let scheme = if server.tls { "https://" } else { "" };
    format!("{scheme}{}", server.address)
}

impl PreparedCommand {
    pub async fn new(lease: &Lease, words: &[OsString]) -> Result<Self, Error> {
        let mut pods = Vec::new();
        let mut addresses = Vec::new();
        for part in &lease.parts {
            let server = &part.server;
            let selector = v1::PodSelector::of(part.lease.pod_numbers.clone());
            for pod in server.list_pods(&selector).await?.pods {
                let number = PodNumber(pod.number);
                pods.push(pods_name(server, lease.spans_servers(), &[number]));
                let address = server.pod_ip(&pod).await?;
                addresses.push(address.to_string());
            }
        }
        let mut prepared = Self {
            words: words.to_vec(),
            variables: Vec::new(),
            folder: None,
        };
        let urls = Vec::from_iter(lease.parts.iter().map(|part| url(&part.server)));
        prepared.set(variables::SERVER, urls.join(","));
        match lease.token() {
            // The pods of a fixture's own server have no lease.
            token if token.is_empty() => prepared.remove(variables::LEASE),
            token => prepared.set(variables::LEASE, token),
        }
        prepared.set(variables::LEASED_PODS, pods.join(","));
        prepared.set(variables::LEASED_ADDRESSES, addresses.join(","));
        let passed = prepared.pass_credentials(&lease.parts);
        passed.map_err(|error| Error::cannot_run(words, error))?;
        Ok(prepared)
    }

    pub fn set(&mut self, variable: &'static str, value: impl Into<OsString>) {
        self.variables.push((variable, Some(value.into())));
    }

    pub fn remove(&mut self, variable: &'static str) {
        self.variables.push((variable, None));
    }

    pub fn launch(&self, mode: Mode, stdout: Stdio, stderr: Stdio) -> Launch {
        Launch {
            words: self.words.clone(),
            variables: self.variables.clone(),
            mode,
            stdout,
            stderr,
            scratch_folder: self.folder.as_ref().map(|folder| folder.path().to_owned()),
        }
    }

    /// Passes the servers' credentials to the command. Several servers may each have different
    /// ones, so they are written to a lab file, which also keeps their names.
    fn pass_credentials(&mut self, parts: &[Part]) -> io::Result<()> {
        let mut servers = toml::Table::new();
        let mut listed = Vec::new();
        for Part { server, lease, .. } in parts {
            let mut table = toml::toml! { address = (url(server)) };
            for credential in self.credentials(server)? {
                match &credential.file {
                    Some(file) if parts.len() == 1 => self.set(credential.variable, file),
                    _ => self.remove(credential.variable),
                }
                if let Some(file) = credential.file {
                    let path = file.display().to_string();
                    table.insert(credential.lab_key.to_owned(), path.into());
                }
            }
            // A server that was named by its address has characters that a lab file does not allow
            // in a name.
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
            self.remove(variables::LAB);
            self.remove(variables::LEASED_SERVERS);
        } else {
            let lab = toml::Table::from_iter([("servers".to_owned(), servers.into())]);
            let file = self.private_file("lab", &lab.to_string())?;
            self.set(variables::LAB, file);
            self.set(variables::LEASED_SERVERS, serde_json::to_string(&listed)?);
        }
        Ok(())
    }

    fn credentials(&mut self, server: &Client) -> io::Result<[Credential; 4]> {
        let absolute = |file: Option<&PathBuf>| file.map(std::path::absolute).transpose();
        let for_tls = |file: &Option<PathBuf>| absolute(file.as_ref().filter(|_| server.tls));
        let files = &server.files;
        let token_file = match (&server.token, &files.token_file) {
            // The token of a local server has no file of its own.
            (Some(token), None) => Some(self.private_file("token", token)?),
            (_, file) => absolute(file.as_ref())?,
        };
        let ca = for_tls(&files.ca)?;
        let client_cert = for_tls(&files.client_cert)?;
        let client_key = for_tls(&files.client_key)?;
        let credential = |lab_key, variable, file| Credential {
            lab_key,
            variable,
            file,
        };
        Ok([
            credential("token-file", variables::TOKEN_FILE, token_file),
            credential("ca", variables::CA, ca),
            credential("client-cert", variables::CLIENT_CERT, client_cert),
            credential("client-key", variables::CLIENT_KEY, client_key),
        ])
    }

    fn private_file(&mut self, kind: &str, text: &str) -> io::Result<PathBuf> {
        let folder = match &self.folder {
            Some(folder) => folder,
            None => self.folder.insert(ScratchFolder::new()?),
        };
        // A variable is added after each file, so the number of variables makes the file's name
        // unique.
        let path = folder
            .path()
            .join(format!("{kind}-{}", self.variables.len()));
        write_private(&path, text.as_bytes())?;
        Ok(path)
    }
}
