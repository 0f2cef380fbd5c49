//! Thousands of pods in one server.

use std::net::Ipv4Addr;

use crate::baselines::bind_like_a_pod;
use crate::control::start_millis;
use crate::figures::{compare, millis, report};
use crate::support::*;

const PODS: u32 = 5000;

pub fn measure() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let spare = Server::start("--powered-off");
    let bind_all = || millis(|| Vec::from_iter(addresses(&spare).map(bind_like_a_pod)));
    compare(
        "start of 5,000 pods, ms",
        5,
        || start_millis(PODS),
        bind_all,
    );
    memory();

    let [large, small] = [1000, 100].map(|pods| (Server::start(&format!("--pods {pods}")), pods));
    let fly = |(server, pods): &(Server, u32)| {
        let groups = (1..=*pods)
            .step_by(8)
            .map(|first| format!("{first}-{}", (first + 7).min(*pods)));
        let fly = |group| {
            server
                .ctl(&format!("console mission --drive-clock --pod {group}"))
                .ok()
        };
        millis(|| Vec::from_iter(groups.map(fly)))
    };
    compare(
        "1,000 pods in missions of eight against 100, ms",
        5,
        || fly(&large),
        || fly(&small),
    );
}

/// Those of the first 5,000 pods that the server has or could have.
fn addresses(server: &Server) -> impl Iterator<Item = Ipv4Addr> {
    let first: Ipv4Addr = server.ready["pods"][0]["address"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    (first.to_bits()..)
        .map(Ipv4Addr::from_bits)
        .take(PODS as usize)
}

/// Right after `provision --all`, so that what the command leaves behind counts.
fn memory() {
    let server = Server::start(&format!("--pods {PODS}"));
    let line = format!("provision --all --key {}", hex::encode(site::KEY));
    server.ctl(&line).ok();
    assert_eq!(server.pod(PODS)["launcher"]["listening"], true);
    let mut consoles =
        Vec::from_iter(addresses(&server).map(|ip| Console::connect((ip, 1501).into())));
    assert!(
        consoles
            .iter_mut()
            .all(|console| console.state() == "WaitingForEgg")
    );
    let each = f64::from(memory_kib(&server.process, "VmRSS")) / f64::from(PODS);
    report(
        "memory for each of 5,000 pods with a console, right after provision --all, KiB",
        format!("{each:.1}"),
    );
}
