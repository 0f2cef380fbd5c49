//! Finding the servers that the flags name.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;

use super::{Context, Server, token};
use crate::api::DEFAULT_PORT;
use crate::api::client::{Address, Client, Lab, ServerConfig};
use crate::api::local::LocalServer;
use crate::client::cli::args::flags;
use crate::client::cli::failure::{Failure, Outcome};
use crate::client::cli::output::Printer;
use crate::util::named_file;

pub fn read_lab(printer: &Printer, path: &Path) -> Outcome<Lab> {
    let bytes = named_file::read("lab file", path)?;
    printer.warn_of_encoding(path, &bytes);
    Lab::parse(&bytes, path.parent().unwrap_or(Path::new(""))).map_err(|error| {
        Failure::usage(format!(
            "the lab file {}: {error}\n  A server is written like this:\n    \
             [servers.bay1]\n    address = \"10.0.0.1:7501\"",
            path.display()
        ))
    })
}

pub fn servers(context: &Context) -> Outcome<Vec<Server>> {
    let flags = &context.flags;
    let lab = context.lab()?;
    // With no home folder there are no records, and servers can still be named.
    let records = LocalServer::running().unwrap_or_default();

    let mut named = flags.server.clone();
    if named.is_empty() && flags.lab.is_none() && !flags.local {
        let list = flags::text_variable(flags::SERVER).unwrap_or_default();
        named.extend(list.split_terminator(',').map(str::to_owned));
    }
    let spanned = token::parts(context.lease().unwrap_or_default());
    if named.is_empty() && !flags.local {
        named.extend(spanned.iter().map(|(address, _)| (*address).to_owned()));
    }
    let mut configs = Vec::new();
    for text in &named {
        configs.push(match lab {
            Some(lab) => lab.server(text)?,
            None => Address::parse(text)?.into(),
        });
    }
    if flags.local {
        configs.extend((records.iter()).map(|record| Address::from(record.listen).into()));
    } else if configs.is_empty() {
        configs = match lab {
            Some(lab) => lab.servers.clone(),
            None => vec![Address::from(default_server(&records)?).into()],
        };
    }
    let mut seen = std::collections::HashSet::new();
    configs.retain(|config| seen.insert(config.address.to_string()));
    let lease = |config: &ServerConfig| token::part(context.lease()?, &config.address);
    if !spanned.is_empty() {
        configs.retain(|config| lease(config).is_some());
        if configs.is_empty() {
            return Err(Failure::usage(
                "the lease has no pod on the servers that are named",
            ));
        }
    }
    if configs.is_empty() {
        return Err(Failure::unreachable(
            "none of your servers runs on this machine; start one with `vpod-server`",
        ));
    }

    let is_one_of_several = configs.len() > 1;
    let servers = configs.into_iter().map(|mut config| {
        config.files = flags.credentials(config.files);
        let record = records.iter().find(|it| config.address.is(it.listen));
        let lease = lease(&config);
        Ok(Server {
            client: Arc::new(Client::new(config, record, flags.timeout, lease)?),
            is_one_of_several,
            given: context.given.clone(),
        })
    });
    servers.collect()
}

fn default_server(records: &[LocalServer]) -> Outcome<SocketAddr> {
    let standard = SocketAddr::from((Ipv4Addr::LOCALHOST, DEFAULT_PORT));
    if records.is_empty() || records.iter().any(|record| record.listen == standard) {
        return Ok(standard);
    }
    let persistent: Vec<_> = records.iter().filter(|record| !record.ephemeral).collect();
    if let [only] = persistent[..] {
        return Ok(only.listen);
    }
    let mut failure = match persistent.len() {
        0 => Failure::unreachable("only ephemeral servers run here"),
        _ => Failure::usage("several servers run here"),
    };
    failure.message += "; choose with --server, or take them all with --local:";
    for record in records {
        let kind = if record.ephemeral { ", ephemeral" } else { "" };
        let listen = record.listen;
        let process = record.process_id;
        failure.message += &format!("\n  --server {listen}  (process {process}{kind})");
    }
    Err(failure)
}
