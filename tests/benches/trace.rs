//! What recording costs, and what it takes to save a trace, to open it and to print its log.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::figures::{Samples, compare, millis, report};
use crate::query::{Load, PODS};
use crate::support::*;

const LOGGED_EVENTS: u32 = 2_000_000;

pub fn measure() {
    let servers = ["--record", ""].map(|flag| Server::start(&format!("--pods {PODS} {flag}")));
    let [mut recorded, mut plain] = servers
        .each_ref()
        .map(|server| Load::new((1..=PODS).map(|pod| server.address(pod, "munga"))));
    compare(
        "replies a second with --record",
        11,
        || recorded.rate(),
        || plain.rate(),
    );

    let server = Server::start("--pods 8 --record");
    server.ctl("console mission --all").ok();
    let saving = Samples::take(21, || millis(|| server.ctl("trace save t.zip").ok()));
    report(
        "`trace save` of an 8-pod mission, with vpodctl's start, ms",
        saving,
    );

    let server = Server::configured("--pods 64", "limits.journal = '2GiB'");
    for events in [100_000, 1_000_000, LOGGED_EVENTS] {
        let count = || {
            text(&server.cursor())
                .split('-')
                .nth(1)
                .unwrap()
                .parse::<u32>()
                .unwrap()
        };
        while count() < events {
            for first in (1..64).step_by(8) {
                let pods = format!("{first}-{}", first + 7);
                server
                    .ctl(&format!("console mission --drive-clock --pod {pods}"))
                    .ok();
            }
        }
        server.ctl("trace save t.zip").ok();
        println!("  a trace of {} events", count());
        if events == LOGGED_EVENTS {
            log(&server);
        } else {
            open(&server);
        }
    }
}

fn log(server: &Server) {
    for limit in ["10000", "all"] {
        let mut log = program(VPODCTL, server.home.path());
        log.args(["log", "t.zip", "--limit", limit]);
        let start = std::time::Instant::now();
        let mut process = log.stdout(Stdio::piped()).spawn().unwrap();
        // `log` prints once it has read the whole trace. It then waits, since the pipe is full.
        let mut output = BufReader::new(process.stdout.take().unwrap());
        output.read_line(&mut String::new()).unwrap();
        let reading = start.elapsed().as_millis();
        let memory = memory_kib(&process, "VmHWM") / 1024;
        drop(output);
        process.wait().unwrap();
        report(
            &format!("  `log --limit {limit}` prints after, ms"),
            reading,
        );
        report("  vpodctl's peak, MiB", memory);
    }
}

fn open(server: &Server) {
    let mut show = program(VPODCTL, server.home.path());
    show.args(["trace", "show", "--no-open", "t.zip"]);
    show.stdout(Stdio::piped()).stderr(Stdio::null());
    let rounds = Vec::from_iter((0..3).map(|_| {
        let (mut url, start) = (String::new(), std::time::Instant::now());
        let mut process = show.spawn().unwrap();
        BufReader::new(process.stdout.take().unwrap())
            .read_line(&mut url)
            .unwrap();
        let reading = start.elapsed().as_secs_f64() * 1000.0;
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/browser/time-trace.js");
        let browser = Command::new("node").args([script, url.trim()]).output();
        let page = browser
            .ok()
            .and_then(|it| serde_json::from_slice::<[f64; 2]>(&it.stdout).ok());
        let memory = f64::from(memory_kib(&process, "VmHWM")) / 1024.0;
        process.kill().unwrap();
        process.wait().unwrap();
        page.map(|[drawing, heap]| [reading + drawing, reading, memory, heap])
    }));
    let Some(rounds) = rounds.into_iter().collect::<Option<Vec<_>>>() else {
        return println!("  NOT MEASURED: it needs `node`, `chromium` and .ci/npm-setup");
    };
    let names = [
        "on screen after, ms",
        "of which vpodctl reads, ms",
        "vpodctl's peak, MiB",
        "the page's heap, MiB",
    ];
    for (index, name) in names.into_iter().enumerate() {
        report(
            &format!("  {name}"),
            Samples::from_iter(rounds.iter().map(|it| it[index])),
        );
    }
}
