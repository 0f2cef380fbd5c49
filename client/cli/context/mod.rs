//! The context that every command receives: the global flags, and the servers that they name.

mod find;
mod server;

use std::cell::OnceCell;
use std::ffi::OsString;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

pub use self::server::Server;
use super::args::flags::{self, Flags};
use super::args::given::GivenArgs;
use super::failure::{Failure, Outcome};
use super::output::Printer;
use crate::api::client::{Client, Lab, PodNumber};
use crate::api::v1;
use crate::client::console::Pod;
pub use crate::client::testbed::lease::token;
use crate::wire::dialect::Dialect;
use crate::wire::ports;

pub struct Context {
    pub flags: Flags,
    pub given: Rc<GivenArgs>,
    pub printer: Printer,
    /// The servers are found on first use, since some commands need none.
    servers: OnceCell<Outcome<Vec<Server>>>,
    lab: OnceCell<Outcome<Option<Lab>>>,
    dialect: OnceCell<Outcome<Arc<Dialect>>>,
}

impl Context {
    pub fn new(mut flags: Flags, given: GivenArgs) -> Self {
        flags.lease = (flags.lease.take()).or_else(|| flags::text_variable(flags::LEASE));
        flags.dialect = (flags.dialect.take()).or_else(|| flags::variable(flags::DIALECT));
        Self {
            flags,
            given: Rc::new(given),
            servers: OnceCell::new(),
            lab: OnceCell::new(),
            dialect: OnceCell::new(),
            printer: Printer::terminal(),
        }
    }

    /// Makes a context for these clients' servers, with the lease that the clients carry.
    pub fn on(
        clients: &[Arc<Client>],
        mut flags: Flags,
        given: Rc<GivenArgs>,
        printer: Printer,
    ) -> Self {
        let tokens = clients.iter();
        let tokens = tokens.filter_map(|it| Some((&it.address, it.lease.as_deref()?)));
        flags.lease = Some(token::join(tokens));
        let servers = clients.iter().map(|client| Server {
            client: client.clone(),
            is_one_of_several: clients.len() > 1,
            given: given.clone(),
        });
        Self {
            servers: Ok(servers.collect()).into(),
            flags,
            given,
            printer,
            lab: Ok(None).into(),
            dialect: OnceCell::new(),
        }
    }

    /// Whether a flag or a variable names a server.
    pub fn names_a_server(&self) -> bool {
        self.flag_names_a_server() || self.naming_variable().is_some()
    }

    fn flag_names_a_server(&self) -> bool {
        !self.flags.server.is_empty() || self.flags.lab.is_some() || self.flags.local
    }

    /// The variable that names the servers, if no flag does.
    pub fn naming_variable(&self) -> Option<&'static str> {
        if self.flag_names_a_server() {
            return None;
        }
        let is_set = |name: &&str| flags::text_variable(name).is_some();
        [flags::SERVER, flags::LAB].into_iter().find(is_set)
    }

    /// The given flags with these ids, as they could be typed again.
    pub fn given_words(&self, ids: &[&str]) -> Vec<OsString> {
        self.given.words(ids)
    }

    pub fn lease(&self) -> Option<&str> {
        let token = self.flags.lease.as_deref().map(str::trim);
        token.filter(|token| !token.is_empty())
    }

    /// The dialect that `--dialect` names, or the built-in one.
    pub fn dialect(&self) -> Outcome<Arc<Dialect>> {
        let load = || match &self.flags.dialect {
            Some(path) => {
                Dialect::load(path, |text| self.printer.warning(text)).map_err(Failure::usage)
            }
            None => Ok(Dialect::builtin()),
        };
        self.dialect.get_or_init(|| load().map(Arc::new)).clone()
    }

    /// The dialect that `--dialect` names, or else the server's.
    pub async fn dialect_of(&self, server: &Server) -> Outcome<Arc<Dialect>> {
        if self.flags.dialect.is_some() {
            return self.dialect();
        }
        let own = (server.call(server.about().get_dialect(v1::GetDialectRequest {}))).await?;
        if own.source.is_empty() {
            return self.dialect();
        }
        let dialect = Dialect::parse(own.toml.as_bytes()).map_err(|error| {
            Failure::failed(format!(
                "cannot use the server's dialect: {error}; name one with --dialect"
            ))
        })?;
        Ok(Arc::new(dialect))
    }

    pub fn lab(&self) -> Outcome<Option<&Lab>> {
        let lab = self.lab.get_or_init(|| {
            let from_variable =
                flags::variable::<PathBuf>(flags::LAB).filter(|_| !self.flags.local);
            let path = self.flags.lab.clone().or(from_variable);
            path.map(|path| find::read_lab(&self.printer, &path))
                .transpose()
        });
        lab.as_ref().map(Option::as_ref).map_err(Failure::clone)
    }

    /// Returns the command's servers, of which there is at least one.
    pub fn servers(&self) -> Outcome<&[Server]> {
        let servers = self.servers.get_or_init(|| find::servers(self));
        servers.as_deref().map_err(Failure::clone)
    }

    pub fn clients(&self) -> Outcome<Vec<Arc<Client>>> {
        Ok(self.servers()?.iter().map(|it| it.client.clone()).collect())
    }

    /// Returns the server's position among the command's servers.
    pub fn server_index(&self, server: &Server) -> usize {
        let mut servers = self.servers().unwrap_or_default().iter();
        servers.position(|it| it == server).unwrap_or_default()
    }

    /// The server on which a pod was found, and its number there.
    pub fn locate(&self, pod: &Pod) -> Option<(&Server, PodNumber)> {
        let (client, status) = pod.server.as_ref()?;
        let mut servers = self.servers().ok()?.iter();
        let server = servers.find(|it| it.name == client.name)?;
        Some((server, PodNumber(status.number)))
    }

    /// Returns the pod's name in the form that `--pod` or `--address` takes.
    pub fn pod_name(&self, pod: &Pod) -> String {
        match self.locate(pod) {
            Some((server, number)) => server.pods_name(&[number]),
            None if pod.munga.port() == ports::MUNGA => pod.ip.to_string(),
            None => pod.munga.to_string(),
        }
    }

    /// The server of that name, address or host. With no name, the only one.
    pub fn server_called(&self, name: Option<&str>) -> Outcome<&Server> {
        let servers = self.servers()?;
        let matching: Vec<&Server> = servers
            .iter()
            .filter(|server| name.is_none_or(|name| server.is_called(name)))
            .collect();
        if let [server] = matching[..] {
            return Ok(server);
        }
        let names: Vec<&str> = servers.iter().map(|server| &*server.name).collect();
        let problem = match name {
            None => format!("say which server is meant, as in {}/1", names[0]),
            Some(name) if matching.is_empty() => format!("no server is called {name}"),
            Some(name) => format!("several servers are on {name}"),
        };
        let message = format!("{problem}; the servers are {}", names.join(", "));
        Err(Failure::usage(message))
    }
}
