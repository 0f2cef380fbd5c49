//! The sample adapter on .NET, against the same work on the dialect.

use std::io::Read;
use std::path::Path;
use std::process::Command;

use crate::figures::{Samples, compare, millis, report};
use crate::install::{KEY, rate, write_package};
use crate::query::{PODS, round_trip};
use crate::support::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn assembly(name: &str) -> String {
    format!("{ROOT}/target/dotnet/bin/{name}/release_net10.0/{name}.dll")
}

pub fn measure() {
    let solution = Path::new(ROOT).join("examples/adapter/Sample.slnx");
    let mut build = Command::new("dotnet");
    build.args([
        "build",
        "--disable-build-servers",
        "--configuration",
        "Release",
    ]);
    let Ok(built) = build.arg(solution).output() else {
        return report("not measured", "dotnet is not on PATH");
    };
    Ran::from(built).ok();
    let flags = format!("--pods {PODS} --speed 100 --data-dir data");
    let config = format!("adapter = 'dotnet \"{}\"'", assembly("Sample.Adapter"));
    let (adapted, direct) = (Server::configured(&flags, &config), Server::start(&flags));
    for server in [&adapted, &direct] {
        server.ctl(&format!("provision --all --key {KEY}")).ok();
    }
    let console = |arguments: &[&str]| {
        let mut command = program("dotnet", adapted.home.path());
        run(command.arg(assembly("Sample.Console")).args(arguments)).ok()
    };

    let (mut ours, mut plain) = (SampleConsole::connect(&adapted), direct.console(1));
    compare(
        "median round trip, µs",
        11,
        || Samples::take(3000, || ours.round_trip()).median() * 1000.0,
        || Samples::take(3000, || round_trip(&mut plain)).median() * 1000.0,
    );

    let address = |pod| adapted.address(pod, "munga").ip().to_string();
    let package = adapted.path("big.zip");
    write_package(&package);
    std::fs::write(adapted.path("key.txt"), KEY).unwrap();
    let before = f64::from(memory_kib(&adapted.process, "VmRSS"));
    let timed = |server: &Server, install: &dyn Fn() -> String| {
        server.ctl("restore --pod 1 --wipe-games").ok();
        rate(millis(install))
    };
    let (first, package) = (address(1), package.display().to_string());
    let through_adapter = || console(&["install", &first, "key.txt", &package, "--timeout", "60"]);
    let on_dialect =
        || (direct.ctl(&format!("console install --pod 1 --key {KEY} {package}"))).ok();
    compare(
        "install of 1 GiB, MiB a second",
        3,
        || timed(&adapted, &through_adapter),
        || timed(&direct, &on_dialect),
    );
    let growth = (f64::from(memory_kib(&adapted.process, "VmHWM")) - before) / 1024.0;
    report(
        "the server's growth at its peak, MiB",
        format!("{growth:.1}"),
    );

    let addresses = Vec::from_iter((1..=PODS).map(address));
    let fly = Vec::from_iter(
        ["mission"]
            .into_iter()
            .chain(addresses.iter().map(String::as_str)),
    );
    let mission = || {
        adapted.ctl("restore --all").ok();
        millis(|| console(&fly))
    };
    report(
        "a mission of 64 pods, with the console's start, ms",
        Samples::take(3, mission),
    );
}

/// Sample.Wire's query, from a client as light as the one that measures the dialect.
struct SampleConsole {
    console: Console,
    query: Vec<u8>,
}

impl SampleConsole {
    fn connect(server: &Server) -> Self {
        let mut console = server.console(1);
        let greeting = console.read(2)[0];
        console.read(usize::from(greeting) + 4);
        let (body, mut crc) = ([2, 1, 0, 0, 0], flate2::Crc::new());
        crc.update(&body);
        let query = [&[5, 0], &body[..], &crc.sum().to_le_bytes()].concat();
        Self { console, query }
    }

    fn round_trip(&mut self) -> f64 {
        millis(|| {
            self.console.write(&self.query);
            self.console.0.read_exact(&mut [0; 17]).unwrap();
        })
    }
}
