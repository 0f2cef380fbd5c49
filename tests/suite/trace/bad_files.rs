use std::fs;

use super::*;

/// Makes the zip's directory give its last entry another size.
fn with_last_size(mut zip: Vec<u8>, size: u32) -> Vec<u8> {
    let header = zip.windows(4).rposition(|it| it == b"PK\x01\x02").unwrap();
    zip[header + 24..header + 28].copy_from_slice(&size.to_le_bytes());
    zip
}

#[test]
fn each_sort_of_bad_file_is_refused_by_its_cause() {
    let server = Server::start("");
    server.console(1).load(&egg(&["10.0.0.1"]));
    let mut sound = Unpacked::save(&server, "").0;
    // Without the log, the manifest is the last entry.
    sound.remove("server.log");
    let with = |name: &str, bytes: &[u8]| {
        let mut entries = sound.clone();
        entries.insert(name.to_owned(), bytes.to_vec());
        entries.retain(|_, bytes| !bytes.is_empty());
        pack(&entries)
    };
    let whole = pack(&sound);
    let many = format!(
        "{{\"formatVersion\":1,\"endPods\":[{}{{}}]}}",
        "{},".repeat(4_000_001)
    );
    for (file, cause) in [
        (
            whole[..whole.len() / 2].to_vec(),
            "it is cut short or damaged",
        ),
        (b"<html>".to_vec(), "it is no trace"),
        (Vec::new(), "it is no trace"),
        (with("server.json", b""), "it is no trace"),
        (
            with("server.json", br#"{"formatVersion":3,"seed":[]}"#),
            "its format is 3",
        ),
        (
            with("server.json", many.as_bytes()),
            "4 million JSON values",
        ),
        (with("events.jsonl", b""), "events.jsonl: it is missing"),
        (with("events.jsonl", b"\n{\"pod\":\"x\"}"), "line 2: pod"),
        (with("events.jsonl", b"{}"), "needs a cursor"),
        (with("eggs/1.egg", b""), "eggs/1.egg: it is missing"),
        (with_last_size(whole.clone(), 2 << 30), "1 GiB in all"),
        (with_last_size(whole.clone(), 10), "server.json"),
    ] {
        fs::write(server.path("bad.zip"), file).unwrap();
        for command in ["log", "trace show --no-open"] {
            let refusal = offline(server.home.path(), &format!("{command} bad.zip")).fails(1);
            assert_has(&refusal, "cannot read bad.zip as a trace");
            assert_has(&refusal, cause);
        }
    }
}

#[test]
fn its_text_stays_text_and_what_a_newer_server_added_is_passed_over() {
    let server = Server::start("");
    let mut entries = Unpacked::save(&server, "").0;
    let event = json!({
        "cursor": "a-1", "pod": 1, "time": "2030-01-01T00:00:00Z", "kind": "EVENT_KIND_NEW",
        "text": "\u{1b}[2Jwiped", "new": {"a": 1},
    });
    entries.insert("events.jsonl".to_owned(), event.to_string().into());
    entries.insert("../escaped".to_owned(), b"x".to_vec());
    fs::create_dir(server.path("in")).unwrap();
    fs::write(server.path("in/odd.zip"), pack(&entries)).unwrap();
    let printed = offline(&server.path("in"), "log odd.zip").ok();
    assert_has(&printed, "[2Jwiped");
    assert!(!printed.contains('\u{1b}') && !server.path("escaped").exists());
}

#[test]
fn the_sample_of_format_1_opens_whole() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released");
    let log = offline(&folder, "log trace-1.zip --limit all").ok();
    let events = Unpacked::of(&folder.join("trace-1.zip")).events();
    assert_eq!(log.lines().count(), events.len());
    assert_has(&log, "fault 1 fired: hang in LoadingMission");
    assert_has(&offline(&folder, "decode trace-1.zip").ok(), "/ 3 pilots");
}

#[test]
fn the_sample_of_format_2_opens_whole() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released");
    let log = offline(&folder, "log trace-2.zip --limit all").ok();
    for event in Unpacked::of(&folder.join("trace-2.zip")).events() {
        assert_has(&log, text(&event["text"]).lines().next().unwrap());
    }
    let missions = offline(&folder, "missions trace-2.zip").ok();
    assert_has(&missions, "one-egg");
    assert_has(&offline(&folder, "decode trace-2.zip").ok(), "/ 2 pilots");
}
