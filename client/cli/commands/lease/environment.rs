//! The variables that lead a command to its pods.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;

use super::{Part, cannot_run, token};
use crate::api::v1;
use crate::client::cli::args::flags;
use crate::client::cli::{Outcome, Server};
use crate::client::run::process::{Launch, Mode};
use crate::util::scratch::ScratchFolder;
use crate::util::whole_file::write_private;

/// The temporary lab file and the tokens again, as JSON, which any fixture can read.
const SERVERS: &str = "VPOD_LEASED_SERVERS";

pub struct PreparedCommand {
    words: Vec<OsString>,
    variables: Vec<(&'static str, Option<OsString>)>,
    /// It holds copies of credentials, if any are needed, and must last as long as the command.
    folder: Option<ScratchFolder>,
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
        let mut prepared = Self {
            words: words.to_vec(),
            variables: Vec::new(),
            folder: None,
        };
        let urls = Vec::from_iter(parts.iter().map(|(server, _)| url(server)));
        prepared.set(flags::SERVER, urls.join(","));
        prepared.set(flags::LEASE, token(parts));
        prepared.set("VPOD_LEASED_PODS", pods.join(","));
        prepared.set("VPOD_LEASED_ADDRESSES", addresses.join(","));
        let passed = prepared.pass_credentials(parts);
        passed.map_err(|error| cannot_run(words, error))?;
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

    /// Several servers may each have their own, so they get a lab file, which also keeps their names.
    fn pass_credentials(&mut self, parts: &[Part]) -> io::Result<()> {
        let (mut servers, mut listed) = (toml::Table::new(), Vec::new());
        for (server, lease) in parts {
            let mut table = toml::toml! { address = (url(server)) };
            for (key, variable, file) in self.credentials(server)? {
                match file.as_ref().filter(|_| parts.len() == 1) {
                    Some(file) => self.set(variable, file),
                    None => self.remove(variable),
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
            self.remove(flags::LAB);
            self.remove(SERVERS);
        } else {
            let lab = toml::Table::from_iter([("servers".to_owned(), servers.into())]);
            let file = self.private_file("lab", &lab.to_string())?;
            self.set(flags::LAB, file);
            self.set(SERVERS, serde_json::to_string(&listed)?);
        }
        Ok(())
    }

    fn credentials(&mut self, server: &Server) -> io::Result<[Credential; 4]> {
        let absolute = |file: Option<&PathBuf>| file.map(std::path::absolute).transpose();
        let for_tls = |file: &Option<PathBuf>| absolute(file.as_ref().filter(|_| server.tls));
        let files = &server.files;
        let token_file = match (&server.token, &files.token_file) {
            // The token of a local server has no file of its own.
            (Some(token), None) => Some(self.private_file("token", token)?),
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

    fn private_file(&mut self, kind: &str, text: &str) -> io::Result<PathBuf> {
        let folder = match &self.folder {
            Some(folder) => folder,
            None => self.folder.insert(ScratchFolder::new()?),
        };
        // Each file is followed by a variable, so their count gives the next file a new name.
        let path = folder
            .path()
            .join(format!("{kind}-{}", self.variables.len()));
        write_private(&path, text.as_bytes())?;
        Ok(path)
    }
}
