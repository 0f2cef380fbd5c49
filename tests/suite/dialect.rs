//! Dialects in both programs, and `dialect check` on captures.

use std::io::Write;

use crate::capture_support::Folder;
use crate::capture_writer::{CONSOLE, Capture, POD};
use crate::dialect_layout::{self, Layout};
use crate::support::{self, Ran, SERVER, Value, command, egg_frames, frame, json, program, run};

const LAYOUTS: u64 = 24;
const OTHER: &str = include_str!("dialect_other.toml");

fn check(dialect: &str, capture: &Capture, flags: &[&str]) -> Ran {
    let folder = Folder::with_dialect(dialect);
    let file = folder.write("capture", &capture.to_pcap());
    folder.run(&[&["dialect", "check", &file], flags].concat())
}

#[test]
fn a_layouts_dialect_explains_its_capture_and_the_built_in_one_does_not() {
    for seed in 0..LAYOUTS {
        println!("seed {seed}");
        let layout = Layout::random(seed);
        let (capture, frames) = (layout.capture(1460), layout.missions().len());
        let all = format!("{frames} of {frames} frames explained, 100%");
        check(&layout.to_toml(), &capture, &[])
            .exits(0)
            .says(&[&all, "explains all of it."]);
        check("", &capture, &[])
            .exits(3)
            .says(&["not explained", "munga.header"]);
    }
}

#[test]
fn a_layouts_dialect_serves_its_missions() {
    for seed in 0..LAYOUTS {
        let layout = Layout::random(seed);
        let server = Folder::with_dialect(&layout.to_toml()).serve("");
        server
            .api
            .ok("ClockService/PauseClock", json!({"pods": {"all": true}}));
        server.ctl("set --watchdog off").ok();
        let mut console = server.console(1);
        for (sender, frame) in layout.missions() {
            if sender == CONSOLE {
                console.write(&frame);
                continue;
            }
            // Each timed state lasts one or two of these steps.
            let mut reply = console.read(frame.len());
            for _ in 0..2 {
                if !layout.alike(&reply, &frame) {
                    server.advance(1, "0.5s");
                    console.write(&layout.frame("state-query"));
                    reply = console.read(frame.len());
                }
            }
            assert!(
                layout.alike(&reply, &frame),
                "seed {seed}: {reply:02x?} is not {frame:02x?}"
            );
        }
        assert_eq!(
            server.ctl("egg --raw").ok().as_bytes(),
            dialect_layout::egg(),
            "seed {seed}"
        );
    }
}

/// The keys whose values are the same in both trees.
fn unchanged(path: &str, left: &Value, right: &Value) -> Vec<String> {
    match left.as_object() {
        None => Vec::from_iter((left == right).then(|| path.to_owned())),
        Some(table) => (table.iter())
            .flat_map(|(key, value)| unchanged(&format!("{path}.{key}"), value, &right[key]))
            .collect(),
    }
}

#[test]
fn with_every_setting_changed_a_pod_flies_provisions_and_installs() {
    let folder = Folder::with_dialect(OTHER);
    let shown = |folder: &Folder| folder.run(&["dialect", "show", "--json"]).json();
    assert_eq!(
        unchanged("", &shown(&Folder::with_dialect("")), &shown(&folder)),
        [""; 0]
    );

    let server = folder.serve("--speed 50 --games-root games");
    let ctl = |line: &str| server.ctl(&format!("{line} --dialect mine.toml")).exits(0);
    ctl("roster write roster.json --claim 1=Ace");
    ctl("console mission --all --roster roster.json");
    ctl("egg").says(&["Red Planet / canal / race / 1 pilot", "callsign=Ace"]);

    let mut package = zip::ZipWriter::new(std::fs::File::create(folder.path("rp.zip")).unwrap());
    package
        .start_file("RP/rp.exe", zip::write::SimpleFileOptions::default())
        .unwrap();
    package.write_all(b"the game").unwrap();
    package.finish().unwrap();
    let key = "5a".repeat(32);
    ctl(&format!("console configure --key {key}"));
    ctl("console install rp.zip --exe RP/rp.exe --name Racer");
    assert_eq!(
        std::fs::read(folder.path("games/RP/rp.exe")).unwrap(),
        b"the game"
    );
    ctl("console launch Racer");
    let pod = server.address(1, "munga");
    ctl(&format!("dialect check --address {pod} --key {key}")).says(&[r#"{"value":[{"id":"#]);
    assert_eq!(server.ctl("dialect show").ok(), ctl("dialect show").stdout);
}

/// A mission in the built-in dialect, from the harness's own encoder.
fn built_in_mission() -> Capture {
    let mut capture = Capture::default();
    let mut connection = capture.connect("127.0.0.1:50000", "127.0.0.2:1501");
    let poll = |state: u32| {
        let reply = frame(
            "StateResponse",
            [7, state, 1].map(u32::to_le_bytes).as_flattened(),
        );
        vec![(CONSOLE, command("StateQuery")), (POD, reply)]
    };
    let order = |name| vec![(CONSOLE, command(name))];
    let egg = egg_frames(&support::egg(&["127.0.0.2"])).into_iter();
    let load = egg
        .map(|chunk| (CONSOLE, chunk))
        .chain([(POD, command("EggAck"))])
        .collect();
    let steps = [
        poll(1),
        load,
        poll(2),
        poll(3),
        order("Run"),
        poll(4),
        poll(5),
        order("Stop"),
        poll(6),
    ];
    for (sender, mut frame) in steps.concat() {
        // The sender's host id.
        frame[8] = if sender == POD { 7 } else { 0 };
        capture.send(&mut connection, sender, &frame);
    }
    capture
}

#[test]
fn each_mistake_is_named() {
    let capture = built_in_mission();
    check("", &capture, &[])
        .exits(0)
        .says(&["unproven: Suspend, Resume, Abort, SuspendingMission"]);
    let built_in = Folder::with_dialect("").run(&["dialect", "show"]).ok();
    let mistakes = [
        (
            "byte-order = \"little\"",
            "byte-order = \"big\"",
            "counts-from = 16 }, little-endian",
        ),
        (
            "counts-from = 16",
            "counts-from = 20",
            "{ offset = 16, width = 4, holds = \"length\", counts-from = 16 }",
        ),
        ("id = [4, 5]", "id = [4, 7]", "no message has the id [4, 5]"),
        (
            "value = 1,",
            "value = 3,",
            "flags as 03 00 00 00, not 01 00 00 00; see munga.header[6]",
        ),
        (
            "holds = \"sender\" },",
            "holds = \"constant\", value = 0 },",
            "07 00 00 00              constant = 7   <- ours: 00",
        ),
        (
            "  { offset = 8, width = 4, holds = \"game\" },",
            "",
            "StateResponse in 36 bytes, not 40",
        ),
        ("size = 1000", "size = 1024", "munga.chunks.size"),
        (
            "first-sequence = 0",
            "first-sequence = 1",
            "munga.chunks.first-sequence",
        ),
        (
            "running-mission = 5",
            "running-mission = 7",
            "no state has the number 5",
        ),
        (
            "battle-tech = 1",
            "battle-tech = 2",
            "no game has the number 1",
        ),
    ];
    for (right, wrong, named) in mistakes {
        check(&built_in.replacen(right, wrong, 1), &capture, &[])
            .exits(3)
            .says(&[named]);
    }
}

#[test]
fn numbers_that_are_swapped_are_caught_by_the_missions_order() {
    let swaps = [
        (
            "states = { loading-mission = 3, waiting-for-launch = 2 }",
            "from WaitingForLaunch to LoadingMission",
        ),
        (
            "states = { waiting-for-egg = 5, running-mission = 1 }",
            "munga.states.waiting-for-egg",
        ),
        (
            "messages = { run.id = [4, 8], suspend.id = [4, 5] }",
            "with no Run",
        ),
        (
            "messages = { run.id = [0, 4], egg-ack.id = [4, 5] }",
            "Run, which the pod never sends",
        ),
        (
            "states = { ending-mission = 10, aborting-mission = 6 }",
            "after Stop, the pod went from",
        ),
    ];
    for (swap, named) in swaps {
        check(&format!("[munga]\n{swap}"), &built_in_mission(), &[])
            .exits(3)
            .says(&[named]);
    }
}

#[test]
fn a_setting_that_does_not_hinder_serving_is_a_doubt() {
    for (setting, named) in [
        ("munga.chunks.size = 500", "chunks of 500 bytes, not 1000"),
        (
            "egg.summary.map = 'terrain'",
            "the egg's summary has no map",
        ),
    ] {
        check(setting, &built_in_mission(), &[])
            .exits(0)
            .says(&["doubt", named]);
    }
}

#[test]
fn a_capture_with_nothing_to_check_never_passes() {
    let mut capture = Capture::default();
    check("", &capture, &[])
        .exits(3)
        .says(&["nothing to check"]);
    capture.connect("127.0.0.1:50000", "127.0.0.2:1501");
    // This client has the launcher's port number by chance.
    let mut elsewhere = capture.connect("127.0.0.1:53290", "127.0.0.2:1600");
    capture.send(&mut elsewhere, CONSOLE, &command("StateQuery"));
    check("", &capture, &[])
        .exits(3)
        .says(&["there is nothing to check", "connections to port 1600"]);
    let report = check("", &capture, &["--munga-port", "1600", "--json"]).json();
    assert_eq!(report["protocols"]["munga"]["seen"], json!(["StateQuery"]));
    check("", &built_in_mission(), &["--only", "launcher"]).exits(3);
}

#[test]
fn both_programs_refuse_a_bad_dialect_with_its_key_and_line() {
    let folder = Folder::with_dialect("[munga.messages]\n\nabort.id = [4, 5]");
    let words = [
        "mine.toml",
        "line 3: munga.messages.abort.id: Abort cannot be told apart from Run",
    ];
    folder.run(&["dialect", "show"]).exits(2).says(&words);
    let mut server = program(SERVER, folder.path("").as_ref());
    let refused = run(server.args(["--ephemeral", "--free-addresses", "--dialect", "mine.toml"]));
    assert_ne!(refused.says(&words).code, Some(0));
}

#[test]
fn the_dialects_in_the_docs_are_taken() {
    for page in [
        include_str!("../../docs/real-console.md"),
        include_str!("../../docs/dialect.md"),
    ] {
        let blocks = page.split("```toml").skip(1);
        let dialect: String = blocks
            .map(|block| block.split("```").next().unwrap())
            .collect();
        let shown = Folder::with_dialect(&dialect)
            .run(&["dialect", "show"])
            .ok();
        assert_ne!(
            shown,
            Folder::with_dialect("").run(&["dialect", "show"]).ok()
        );
    }
}
