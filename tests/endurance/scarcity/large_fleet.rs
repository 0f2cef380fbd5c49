//! The memory and the threads that a large fleet takes. These servers have no cap on memory, so
//! that a failure gives its figure.

use std::net::Ipv4Addr;
use std::time::Duration;

use crate::checks::Part;
use crate::cpu;
use crate::stalled::Opener;
use crate::support::site::{KEY, Launcher};
use crate::support::*;

const PODS: u32 = 5000;
const WATCHERS: u32 = 30;
const MOST_KIB_A_WATCHER: u32 = 1024;
const MOST_KIB_A_POD: f64 = 16.0;
const MOST_THREADS: usize = 72;

pub fn stalled_snapshots(part: &Part, open: Opener) {
    let server = Server::paused(&format!("--pods {PODS}"));
    let resident = || {
        cpu::used_once_idle(&server);
        memory_kib(&server.process, "VmRSS")
    };
    let before = resident();
    let _watchers = Vec::from_iter((0..WATCHERS).map(|_| {
        // No two of them can share a snapshot.
        server.advance(1, "0.001s");
        open(&server, true)
    }));
    let each = resident().saturating_sub(before) / WATCHERS;
    let figures = format!("{each} KiB for each of {WATCHERS}, of {MOST_KIB_A_WATCHER}");
    part.check("memory", each < MOST_KIB_A_WATCHER, figures);
}

pub fn provision_all(part: &Part) {
    let server = Server::start(&format!("--pods {PODS}"));
    let mut peak = 0;
    std::thread::scope(|scope| {
        let provisioning = scope.spawn(|| provision(&server));
        while !provisioning.is_finished() {
            peak = peak.max(threads(&server));
            std::thread::sleep(Duration::from_millis(2));
        }
    });
    check_threads(part, peak.max(threads(&server)));

    let first: Ipv4Addr = text(&server.pod(1)["address"]).parse().unwrap();
    let addresses = (first.to_bits()..).map(Ipv4Addr::from_bits);
    let connect = |address| Console::connect((address, 1501).into());
    let mut consoles = Vec::from_iter(addresses.take(PODS as usize).map(connect));
    for console in &mut consoles {
        assert_eq!(console.state(), "WaitingForEgg");
    }
    // The goal is for a release build. The code of a development build is several times as large.
    let measure = if cfg!(debug_assertions) {
        "RssAnon"
    } else {
        "VmRSS"
    };
    let each = f64::from(memory_kib(&server.process, measure)) / f64::from(PODS);
    let figures = format!("{each:.1} KiB of {measure} a pod, of {MOST_KIB_A_POD}");
    part.check("memory with consoles", each <= MOST_KIB_A_POD, figures);
}

/// Each of 25 pods has as many installs as it may, whose packages stop after their first bytes.
pub fn idle_uploads(part: &Part) {
    let server = Server::start("--pods 25");
    provision(&server);
    let mut uploads = Vec::new();
    for pod in 1..=25 {
        let launcher = Launcher::connect(&server, pod, KEY);
        uploads.extend((0..8).map(|_| launcher.begin_install(1 << 20).1));
    }
    for upload in &mut uploads {
        upload.stream.write(&[0; 100]);
    }
    cpu::used_once_idle(&server);
    check_threads(part, threads(&server));
}

fn provision(server: &Server) {
    let line = format!("provision --all --key {}", hex::encode(KEY));
    server.ctl(&line).ok();
}

fn threads(server: &Server) -> usize {
    let threads = std::fs::read_dir(format!("/proc/{}/task", server.process.id()));
    threads.unwrap().count()
}

fn check_threads(part: &Part, count: usize) {
    let figures = format!("{count}, of {MOST_THREADS}");
    part.check("threads", count <= MOST_THREADS, figures);
}
