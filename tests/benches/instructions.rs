//! The instructions that the server spends on a StateQuery. Unlike a time, the count is repeatable.

use std::io::Read;
use std::process::Command;

use crate::figures::report;
use crate::query::{PODS, REPLY_LENGTH};
use crate::support::*;

const ROUNDS: u32 = 1000;

pub fn measure() {
    if Command::new("valgrind").arg("--version").output().is_err() {
        return println!("  NOT MEASURED: there is no `valgrind` on PATH");
    }
    // The difference leaves out the start, the connects and the exit.
    let extra = instructions(100 + ROUNDS) - instructions(100);
    report("for each query", extra / u64::from(ROUNDS * PODS));
}

/// Of a server's whole life, in which each pod is queried so many times.
fn instructions(rounds: u32) -> u64 {
    let home = new_home();
    let mut valgrind = program("valgrind", home.path());
    valgrind.args(["--tool=callgrind", "--callgrind-out-file=counts", SERVER]);
    valgrind.args(["--ephemeral", "--free-addresses", "--no-manage"]);
    let mut server = Server::launch(&home, valgrind.arg(format!("--pods={PODS}")));
    let mut consoles = Vec::from_iter((1..=PODS).map(|pod| server.console(pod)));
    let (query, mut reply) = (command("StateQuery"), [0; REPLY_LENGTH]);
    for _ in 0..rounds {
        consoles.iter_mut().for_each(|it| it.write(&query));
        for console in &mut consoles {
            console.0.read_exact(&mut reply).unwrap();
        }
    }
    // Waiting closes its standard input, which ends an ephemeral server.
    assert!(server.process.wait().unwrap().success());
    let counts = std::fs::read_to_string(server.path("counts")).unwrap();
    let total = counts.lines().find_map(|it| it.strip_prefix("summary: "));
    total.unwrap().parse().unwrap()
}
