//! A command and a mission across servers, and what following each other costs them.

use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use crate::cpu::used_by;
use crate::figures::{Samples, compare, millis, report};
use crate::support::lab::lab_of;
use crate::support::*;

pub fn measure() {
    status();
    let (one, two) = (lab_of(1, 8), lab_of(2, 4));
    let fly = |lab: &[Server]| {
        let mut command = program(VPODCTL, lab[0].home.path());
        command.args("--lab lab.toml console mission --all --drive-clock".split(' '));
        millis(|| run(&mut command).ok())
    };
    let what = "driven mission of 8 pods that wait for peers, on two servers against one, ms";
    compare(what, 101, || fly(&two), || fly(&one));

    let (lab, span) = (lab_of(16, 4), Duration::from_secs(30));
    let before = Vec::from_iter(lab.iter().map(|it| used_by(&it.process)));
    std::thread::sleep(span);
    let used = lab
        .iter()
        .zip(before)
        .map(|(it, before)| used_by(&it.process) - before);
    let shares = used.map(|used| 100.0 * used.div_duration_f64(span));
    report(
        "an idle one of 16 servers that follow each other, % of a core",
        Samples::from_iter(shares),
    );
}

fn status() {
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
