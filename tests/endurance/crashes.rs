//! Kills a server in the middle of a console's work, and looks at what the next one finds.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::fixtures::write_package;
use crate::support::*;

const FILES: usize = 40;

/// What the console has been told is done.
#[derive(Default)]
struct Acknowledged {
    provisioned: bool,
    version: u32,
    apps: BTreeSet<String>,
}

pub fn run(count: u32) {
    // The console keeps its keys by address, so each start must have the same one.
    let block = Server::start("--powered-off");
    let address = block.ready["pods"][0]["address"].as_str().unwrap();
    let start = || {
        let mut command = program(SERVER, block.home.path());
        Server::launch(
            &block.home,
            command.args(["--ephemeral", "--data-dir", "data", "--bind", address]),
        )
    };
    let mut random = StdRng::seed_from_u64(1);
    let (mut done, mut usual) = (Acknowledged::default(), HashMap::<&str, Duration>::new());
    let (mut kills, mut interrupted) = (0, 0);
    for version in 1.. {
        let mut server = start();
        check(&server, &done);
        if kills == count {
            break;
        }
        let (work, line) = if !done.provisioned {
            // A key that was stored and never acknowledged is of no use to the console.
            server.ctl("reprovision").ok();
            ("configure", String::new())
        } else if random.random_ratio(1, 6) {
            (done.provisioned, done.apps) = (false, BTreeSet::new());
            ("reconfigure", String::new())
        } else {
            let files = (0..FILES).map(|file| {
                (
                    format!("P/{}/{file}", file % 4),
                    format!("{version} ").repeat(2000),
                )
            });
            write_package(&server.path("p.zip"), files);
            (
                "install",
                format!("p.zip --exe P/{version}.exe --name v{version}"),
            )
        };
        let mut command = server.ctl_command(&format!("console {work} {line}"));
        let (mut console, began) = (
            command
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
            Instant::now(),
        );
        // The first of each kind runs to its end, to learn how long that takes.
        if let Some(usual) = usual.get(work) {
            std::thread::sleep(usual.mul_f64(random.random_range(0.1..1.5)));
            server.kill();
            kills += 1;
        }
        let succeeded = console.wait().unwrap().success();
        usual.entry(work).or_insert(began.elapsed());
        match work {
            _ if !succeeded => interrupted += 1,
            "configure" => done.provisioned = true,
            "install" => {
                done.version = version;
                done.apps.insert(format!("v{version}"));
            }
            _ => {}
        }
    }
    assert!(
        interrupted > 0,
        "no kill came in time to interrupt anything"
    );
    println!("held: {kills} kills, of which {interrupted} interrupted the console");
}

fn check(server: &Server, done: &Acknowledged) {
    let pod = server.pod(1);
    assert!(
        !pod["warnings"].to_string().contains("damaged"),
        "{}",
        pod["warnings"]
    );
    if done.provisioned {
        server.ctl("console volume").ok();
    }
    let names = items(&pod["launcher"]["apps"])
        .iter()
        .map(|app| app["displayName"].as_str().unwrap().to_owned());
    assert!(done.apps.is_subset(&names.collect()), "an app was lost");

    let root = Path::new(pod["launcher"]["gamesRoot"].as_str().unwrap());
    let contents =
        (0..FILES).map(|file| fs::read_to_string(root.join(format!("P/{}/{file}", file % 4))).ok());
    let contents: BTreeSet<Option<String>> = contents.collect();
    assert_eq!(contents.len(), 1, "the product is half installed");
    let version = contents
        .first()
        .unwrap()
        .as_ref()
        .map_or(0, |text| text.split(' ').next().unwrap().parse().unwrap());
    assert!(version >= done.version, "an install was lost");
    let entries = fs::read_dir(root).into_iter().flatten();
    assert!(entries.count() <= 1, "a killed install left files behind");
}
