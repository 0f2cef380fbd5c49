//! What a test suite does all day: start a server, command pods, watch, fly and restore.

use std::process::Stdio;
use std::time::{Duration, Instant};

use vpod::api::v1;
use vpod::api::v1::fleet_service_client::FleetServiceClient;
use vpod::api::v1::journal_service_client::JournalServiceClient;
use vpod::api::v1::power_service_client::PowerServiceClient;

use crate::baselines::{self, bind_like_a_pod};
use crate::figures::{Samples, compare, median_micros, millis, report};
use crate::support::*;

const IDLE: Duration = Duration::from_secs(6);

pub fn measure() {
    report("start of 8 pods, ms", Samples::take(21, || start_millis(8)));
    let server = Server::start("--pods 8");
    report(
        "CPU of 8 idle pods that send beacons, % of a core",
        idle_percent(&server),
    );
    let silent = Server::start("--pods 8 --no-manage");
    report(
        "CPU of 8 idle pods that do not, % of a core",
        idle_percent(&silent),
    );

    let fly = || millis(|| server.ctl("console mission --all --drive-clock").ok());
    report(
        "mission of 8 pods on driven clocks, vpodctl's whole run, ms",
        Samples::take(41, fly),
    );
    let mut fleet = FleetServiceClient::new(server.api.channel.clone());
    let restore = v1::RestoreRequest {
        pods: Some(v1::PodSelector {
            all: true,
            numbers: Vec::new(),
        }),
        ..Default::default()
    };
    let restore = || millis(|| patiently(fleet.restore(restore.clone())).unwrap());
    report("restore of 8 pods, ms", Samples::take(201, restore));
    against_an_empty_call(&server);
}

/// From the spawn to the ready file.
pub fn start_millis(pods: u32) -> f64 {
    let home = new_home();
    let mut command = program(SERVER, home.path());
    command.args([
        "--ephemeral",
        "--free-addresses",
        "--ready-file",
        "ready",
        "--pods",
        &pods.to_string(),
    ]);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let start = Instant::now();
    let mut process = command.spawn().unwrap();
    while !home.path().join("ready").exists() {
        assert!(
            process.try_wait().unwrap().is_none(),
            "the server did not start"
        );
        std::thread::sleep(Duration::from_micros(200));
    }
    let elapsed = start.elapsed();
    process.wait().unwrap();
    elapsed.as_secs_f64() * 1000.0
}

fn idle_percent(server: &Server) -> String {
    let nanos = || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", server.process.id())).unwrap();
        let stats =
            threads.map(|thread| std::fs::read_to_string(thread.unwrap().path().join("schedstat")));
        stats
            .map(|stat| {
                stat.unwrap()
                    .split(' ')
                    .next()
                    .unwrap()
                    .parse::<f64>()
                    .unwrap()
            })
            .sum::<f64>()
    };
    let before = nanos();
    std::thread::sleep(IDLE);
    format!("{:.3}", (nanos() - before) / IDLE.as_nanos() as f64 * 100.0)
}

fn against_an_empty_call(server: &Server) {
    let empty_call = baselines::empty_call();

    let power = PowerServiceClient::new(server.api.channel.clone());
    let pods = Some(v1::PodSelector {
        numbers: vec![1],
        all: false,
    });
    let off = v1::PowerOffRequest {
        pods: pods.clone(),
        ..Default::default()
    };
    let on = v1::PowerOnRequest {
        pods,
        ..Default::default()
    };
    let power_off = || drop(patiently(power.clone().power_off(off.clone())).unwrap());
    let mut power_on = || {
        power_off();
        millis(|| patiently(power.clone().power_on(on.clone())).unwrap())
    };
    let spare = Server::start("--powered-off");
    let address = spare.ready["pods"][0]["address"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    let mut call_and_binds = || empty_call() + millis(|| bind_like_a_pod(address));
    compare(
        "power-on over gRPC, µs",
        7,
        || median_micros(&mut power_on),
        || median_micros(&mut call_and_binds),
    );

    let request = v1::WatchRequest {
        kinds: vec![v1::EventKind::Frame.into()],
        ..Default::default()
    };
    let mut journal = JournalServiceClient::new(server.api.channel.clone());
    let mut watch = patiently(journal.watch(request)).unwrap().into_inner();
    let mut console = server.console(2);
    let mut is_loading = false;
    // From the console's write to the watcher's read. A paused pod changes only when it is told to.
    server.ctl("clock pause --pod 2").ok();
    let mut change = || {
        if std::mem::replace(&mut is_loading, true) {
            server
                .api
                .ok("PowerService/ResetGame", json!({"pods": {"numbers": [2]}}));
        }
        let egg = egg_frames(b"x").concat();
        let elapsed = millis(|| {
            console.write(&egg);
            let is_batch = |r: v1::WatchResponse| {
                matches!(r.content, Some(v1::watch_response::Content::Batch(_)))
            };
            while !patiently(watch.message()).unwrap().is_some_and(is_batch) {}
        });
        console.expect("EggAck");
        elapsed
    };
    compare(
        "a change reaching a watcher, µs",
        7,
        || median_micros(&mut change),
        || median_micros(&empty_call),
    );
}
