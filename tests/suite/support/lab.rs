//! Servers that follow each other, for benchmarks and long runs. Their ports are chosen before they
//! start, so tests that run in parallel use relays instead.

use std::fs;
use std::net::TcpListener;

use super::{Server, eventually, new_home};

/// The servers are bay1 and so on, in the `lab.toml` of the home that they share. Their pods wait
/// for peers.
pub fn lab_of(count: usize, pods: u32) -> Vec<Server> {
    let free = |_| TcpListener::bind("127.0.0.2:0").unwrap();
    let ports = Vec::from_iter((0..count).map(free));
    let listens = Vec::from_iter(ports.into_iter().map(|it| it.local_addr().unwrap()));
    let (home, entries) = (new_home(), (1..).zip(&listens));
    let entries = entries.map(|(bay, listen)| format!("servers.bay{bay}.address = '{listen}'\n"));
    fs::write(home.path().join("lab.toml"), String::from_iter(entries)).unwrap();
    fs::write(
        home.path().join("vpod.toml"),
        "lab = 'lab.toml'\nsettings.wait-for-peers = true",
    )
    .unwrap();
    let start = |listen| {
        Server::start_in(
            &home,
            &format!("--config vpod.toml --pods {pods} --listen {listen}"),
        )
    };
    let servers = Vec::from_iter(listens.iter().map(start));
    for server in &servers {
        eventually("the others", || {
            server.ctl("status").fails(0).is_empty().then_some(())
        });
    }
    servers
}
