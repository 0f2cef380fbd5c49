//! One pod beside one device of Lewis, the nearest public device simulator.

use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command, Stdio};

use crate::control::start_millis;
use crate::figures::{Samples, compare, millis, report};
use crate::query::round_trip;
use crate::support::*;

/// Lewis's smallest example. It serves one device in a process.
const DEVICE: [&str; 3] = ["--device-package", "lewis.examples", "example_motor"];
const DEFAULT_CYCLE: &str = "0.1";

pub fn measure() {
    let Ok(version) = Command::new("lewis").arg("--version").output() else {
        return println!(
            "  NOT MEASURED: there is no `lewis` on PATH; `pip install lewis` gives it"
        );
    };
    report("the baseline is Lewis", Ran::from(version).ok().trim());
    let spare = Server::start("--powered-off");
    let address = spare.address(1, "munga");
    compare(
        "start of one, ms",
        7,
        || start_millis(1),
        || millis(|| Lewis::start(address, DEFAULT_CYCLE)),
    );

    let server = Server::start("");
    let mut console = server.console(1);
    // With no pause between its cycles Lewis is at its quickest.
    for cycle in [DEFAULT_CYCLE, "0"] {
        let mut lewis = Lewis::start(address, cycle);
        compare(
            &format!("median round trip, with --cycle-delay {cycle}, µs"),
            7,
            || Samples::take(3000, || round_trip(&mut console)).median() * 1000.0,
            || Samples::take(30, || lewis.round_trip()).median() * 1000.0,
        );
    }
    let mebibytes = |process: &Child| f64::from(memory_kib(process, "VmRSS")) / 1024.0;
    compare(
        "memory of one, MiB",
        3,
        || mebibytes(&Server::start("").process),
        || mebibytes(&Lewis::start(address, DEFAULT_CYCLE).process),
    );
}

struct Lewis {
    process: Child,
    console: Console,
}

impl Lewis {
    /// Returns once its port accepts.
    fn start(address: SocketAddr, cycle_delay: &str) -> Self {
        let (ip, port) = (address.ip(), address.port());
        let adapter = format!("stream: {{bind_address: {ip}, port: {port}}}");
        let mut command = Command::new("lewis");
        command.args(DEVICE).args(["--adapter-options", &adapter]);
        command.args(["--cycle-delay", cycle_delay, "--output-level", "error"]);
        let mut process = command.stdin(Stdio::null()).spawn().unwrap();
        eventually("Lewis's port", || {
            assert!(process.try_wait().unwrap().is_none(), "Lewis has ended");
            TcpStream::connect(address).ok()
        });
        let console = Console::connect(address);
        Self { process, console }
    }

    /// Asks for the position, because a query for the state gets no reply before the first cycle.
    fn round_trip(&mut self) -> f64 {
        millis(|| {
            self.console.write(b"P?\r\n");
            assert_eq!(self.console.read(5), b"0.0\r\n");
        })
    }
}

impl Drop for Lewis {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}
