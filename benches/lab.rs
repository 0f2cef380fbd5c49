//! One command across many servers.

use std::net::{Ipv4Addr, TcpListener};

use crate::figures::{Samples, compare, millis, report};
use crate::support::*;

pub fn measure() {
    let home = new_home();
    let servers: Vec<Server> = (0..32).map(|_| Server::start_in(&home, "")).collect();
    let status = |listens: &[&str], code| {
        let mut command = program(VPODCTL, home.path());
        command.args(["status", "--timeout", "1s"]);
        command.args(listens.iter().flat_map(|listen| ["--server", listen]));
        millis(|| run(&mut command).fails(code))
    };
    let mut listens: Vec<&str> = servers.iter().map(Server::listen).collect();
    compare(
        "status of 32 servers against one, ms",
        201,
        || status(&listens, 0),
        || status(&listens[..1], 0),
    );

    let silent = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let silent = silent
        .local_addr()
        .map(|address| (address.to_string(), silent))
        .unwrap();
    listens.push(&silent.0);
    report(
        "with a silent server too, and --timeout 1s, ms",
        Samples::take(5, || status(&listens, 4)),
    );
}
