//! What recording costs, and how long a trace takes to save and to open.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::figures::{Samples, compare, millis, report};
use crate::query::{Load, PODS};
use crate::support::*;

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

    let server = Server::configured("--pods 64", "limits.journal = '1GiB'");
    for events in [100_000, 1_000_000] {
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
        open(&server);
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
