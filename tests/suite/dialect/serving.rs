//! Both programs take a dialect and speak it, or say what is wrong with it.

use std::io::Write;

use super::layout::{self, LAYOUTS, Layout};
use crate::capture::folder::Folder;
use crate::capture::writer::CONSOLE;
use crate::support::{SERVER, Value, json, program, run};

const OTHER: &str = include_str!("other.toml");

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
            layout::egg(),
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
        include_str!("../../../docs/real-console.md"),
        include_str!("../../../docs/reference/dialect.md"),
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
