//! No secret that a server knows is in its trace.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

fn passphrase(server: &Server, pod: u32) -> String {
    text(&server.pod(pod)["provisioning"]["passphrase"]).to_owned()
}

fn redact(server: &Server, texts: Value) -> Value {
    let request = json!({ "texts": texts });
    server.api.ok("ServerService/RedactText", request)["texts"].take()
}

#[test]
fn a_failure_has_no_secret_that_the_server_has_ever_known() {
    let home = new_home();
    let token = "a-token-for-this-test";
    fs::write(home.path().join("token"), token).unwrap();
    let flags = "--pods 3 --data-dir data --token-file token";
    let from_disk = provision(&Server::start_in(&home, flags), 1);

    let server = Server::start_in(&home, flags);
    let old_passphrase = passphrase(&server, 2);
    let replaced = provision(&server, 2);
    let wiped = provision(&server, 2);
    server.ctl("restore --pod 2 --wipe").ok();
    let of_removed_pod = provision(&server, 3);
    server.ctl("remove --pod 3").ok();
    let secrets = [
        token.to_owned(),
        hex::encode(from_disk),
        old_passphrase.to_lowercase(),
        replaced.map(|byte| format!("{byte:02X}")).join("-"),
        BASE64_STANDARD.encode(wiped),
        hex::encode(of_removed_pod),
        passphrase(&server, 2),
        server.ctl("lease acquire --pod 2").ok().trim().to_owned(),
    ];

    let trace = Unpacked::save(&server, &format!("--failure got:{}", secrets.join(",")));
    let hidden = ["<hidden>"; 8];
    assert_eq!(
        trace.manifest()["failure"],
        format!("got:{}", hidden.join(","))
    );
    assert_eq!(redact(&server, json!(secrets)), json!(hidden));
    let harmless = json!(["", "pod 1", "0f".repeat(32)]);
    assert_eq!(redact(&server, harmless.clone()), harmless);
}

#[test]
fn a_key_at_the_place_where_a_failure_is_cut_leaves_no_digits() {
    let server = Server::start("");
    let key = hex::encode(provision(&server, 1));
    let failure = format!("{}{key}{}", "x".repeat((16 << 10) - 23), "x".repeat(100));
    let trace = Unpacked::save(&server, &format!("--failure {failure}"));
    assert_has(text(&trace.manifest()["failure"]), "x<hidden>x");
}

#[test]
fn events_statuses_eggs_and_traffic_have_no_part_of_a_key() {
    let server = Server::paused("--record");
    let key = provision(&server, 1);
    let digits = hex::encode(key);
    let package = site::package(&[("Demo/a.exe", "game")]);
    fs::write(server.path("p.zip"), package).unwrap();
    let install = format!("console install p.zip --exe Demo/a.exe --key {digits} --name {digits}");
    server.ctl(&install).ok();

    // Two copies lie across the ends of the egg's chunks, where a frame's event has bytes of them.
    let start = format!("[mission]\0adventure=Red Planet\0map={digits}\0scenario=race\0note=");
    let end = "\0[pilots]\0pilot=10.0.0.1\0";
    let egg = format!("{start:x<970}{digits:x<1025}{digits}{end}");
    let mut console = server.console(1);
    console.load(egg.as_bytes());
    // Chunks that the pod does not expect get an event each.
    console.write(&egg_frames(egg.as_bytes()).concat());
    server.ctl("fault add stall").ok();
    console.write(&command("Run"));
    server.wait_for_log(1, "fired");
    console.write(&[b"in clear: ", &key[..]].concat());
    server.ctl("power-off").ok();
    let trace = Unpacked::save(&server, "");

    assert_has(&server.log(1, "APP"), &digits);
    assert!(trace.has(b"in clear: ********"));
    let dump = vpod::util::text::hex_dump;
    for piece in key.windows(6).chain(digits.as_bytes().windows(12)) {
        assert!(!trace.has(piece), "{piece:?}");
        assert!(!trace.has(dump(piece).as_bytes()), "{piece:?} in hex");
        assert!(
            !trace.has(BASE64_STANDARD.encode(piece).as_bytes()),
            "{piece:?} in base64"
        );
    }
    assert_eq!(trace.text("eggs/1.egg"), egg.replace(&digits, "<hidden>"));
    assert_has(&offline(server.home.path(), "log t.zip").ok(), "<hidden>");
    assert_has(
        &offline(server.home.path(), "decode t.zip").ok(),
        "/ 1 pilot",
    );
}

#[test]
fn it_has_the_end_of_a_commands_output_and_marks_the_cut() {
    let server = Server::start("");
    let key = hex::encode(provision(&server, 1));
    assert!(!Unpacked::save(&server, "").0.contains_key("output.txt"));

    fs::write(server.path("out.txt"), format!("using {key}\r\n")).unwrap();
    let trace = Unpacked::save(&server, "--command-output out.txt");
    assert_eq!(trace.text("output.txt"), "using <hidden>\r\n");

    // That is more than one request can carry.
    let long = "a line of output\n".repeat(300_000) + &key;
    fs::write(server.path("out.txt"), long).unwrap();
    let output = Unpacked::save(&server, "--command-output out.txt").text("output.txt");
    assert!(output.starts_with("[earlier output was left out]\na line of output\n"));
    assert!(output.ends_with("a line of output\n<hidden>"));
    assert!((1_048_000..1_049_000).contains(&output.len()));

    let missing = server.ctl("trace save t.zip --command-output none.txt");
    assert_has(&missing.fails(1), "none.txt");
}

#[test]
fn a_labs_trace_hides_the_keys_of_all_its_servers_even_a_lost_ones() {
    let mut servers = [Server::start(""), Server::start("")];
    write_lab_file(&servers);
    let keys = servers
        .each_ref()
        .map(|server| hex::encode(provision(server, 1)));
    let keys = keys.join(",");
    let home = servers[0].home.clone();
    fs::write(home.path().join("out.txt"), &keys).unwrap();
    let save = format!("--lab lab.toml trace save t.zip --command-output out.txt --failure {keys}");
    let assert_hidden = || {
        let trace = Unpacked::of(&home.path().join("t.zip"));
        assert_eq!(trace.text("output.txt"), "<hidden>,<hidden>");
        assert_has(
            &trace.text("servers/1/server.json"),
            "\"<hidden>,<hidden>\"",
        );
        assert!(keys.split(',').all(|key| !trace.has(key.as_bytes())));
    };

    offline(home.path(), &save).ok();
    assert_hidden();

    servers[1].kill();
    fs::remove_file(home.path().join("t.zip")).unwrap();
    offline(home.path(), &save).fails(4);
    assert_hidden();
}

#[test]
fn a_labs_servers_redact_an_output_that_is_larger_than_one_request() {
    let servers = [Server::start(""), Server::start("")];
    write_lab_file(&servers);
    let key = hex::encode(provision(&servers[1], 1));
    let padding = "-".repeat(200);
    let output = format!("{key} {padding}\n").repeat(17_000);
    fs::write(servers[0].path("out.txt"), output).unwrap();

    let save = "--lab lab.toml --timeout 60s trace save t.zip --command-output out.txt";
    offline(servers[0].home.path(), save).ok();
    let kept = Unpacked::of(&servers[0].path("t.zip")).text("output.txt");
    let lines = Vec::from_iter(kept.lines());
    assert_eq!(lines[0], "[earlier output was left out]");
    assert!(lines.len() > 4000);
    assert!(
        lines[1..]
            .iter()
            .all(|line| *line == format!("<hidden> {padding}"))
    );
}
