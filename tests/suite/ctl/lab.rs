//! Finding servers, and several of them as one.

use std::fs;

use super::rig::*;
use crate::support::*;

/// Two servers of two pods each, and `lab.toml` in the first one's home.
pub fn two_bays() -> [Server; 2] {
    let bays = [Server::start("--pods 2"), Server::start("--pods 2")];
    let lab = format!(
        "[servers.bay1]\naddress = '{}'\n[servers.bay2]\naddress = '{}'\n\
         [slots]\n1 = 'bay1/2'\n2 = 'bay2/1'\n",
        bays[0].listen(),
        bays[1].listen()
    );
    fs::write(bays[0].path("lab.toml"), lab).unwrap();
    bays
}

pub fn in_lab(bays: &[Server; 2], line: &str) -> Ran {
    run(bare(bays[0].home.path(), line)
        .args(["--timeout", "60s"])
        .env("VPOD_LAB", "lab.toml"))
}

#[test]
fn pods_are_chosen_by_server_and_number() {
    let bays = two_bays();
    assert_output!(in_lab(&bays, "power-off --pod BAY2/2"), @r"
    pod bay2/2: powered off
    [exit 0]
    ");
    assert_eq!(bays[1].pod(2)["power"], "POWER_OFF");
    assert_eq!(bays[0].pod(2)["power"], "POWER_ON");
    let lines = [
        "power-off --pod 1",
        "power-off",
        "power-off --pod bay3/1",
        "power-off --server bay1 --pod 1",
        "status",
    ];
    assert_output!(transcript(&lines, |line| in_lab(&bays, line)), @r"
    $ vpodctl power-off --pod 1
    [stderr]
    error: say which server is meant, as in bay1/1; the servers are bay1, bay2
    [exit 2]

    $ vpodctl power-off
    [stderr]
    error: there are 2 servers; choose pods with --all, or like --pod bay1/1
    [exit 2]

    $ vpodctl power-off --pod bay3/1
    [stderr]
    error: no server is called bay3; the servers are bay1, bay2
    [exit 2]

    $ vpodctl power-off --server bay1 --pod 1
    pod 1: powered off
    [exit 0]

    $ vpodctl status
    POD     ADDRESS    POWER  GAME        STATE          CONSOLES  LAUNCHER
    bay1/1  127.x.x.1  off    Red Planet  -              0         request XXXX, passphrase XXXXXXXX
    bay1/2  127.x.x.2  on     Red Planet  WaitingForEgg  0         request XXXX, passphrase XXXXXXXX
    bay2/1  127.x.x.1  on     Red Planet  WaitingForEgg  0         request XXXX, passphrase XXXXXXXX
    bay2/2  127.x.x.2  off    Red Planet  -              0         request XXXX, passphrase XXXXXXXX
    [exit 0]
    ");
}

#[test]
fn a_mission_and_a_cursor_span_the_servers() {
    let bays = two_bays();
    let lines = json_lines(&in_lab(&bays, "status --json").ok());
    assert_eq!([&lines[0]["server"], &lines[1]["server"]], ["bay1", "bay2"]);
    let cursor = lines[0]["cursor"].as_str().unwrap();
    assert_has(
        &in_lab(&bays, "console mission --all --drive-clock").ok(),
        "bay1/1-2, bay2/1-2",
    );
    assert_eq!(bays[1].pod(1)["egg"]["pilotCount"], 4);
    in_lab(
        &bays,
        &format!("wait --all --state running-mission --after {cursor}"),
    )
    .ok();
    let later = in_lab(&bays, "status --cursor").ok();
    in_lab(
        &bays,
        &format!("verify --all --message run --times 0 --after {later}"),
    )
    .ok();
}

#[test]
fn the_labs_slots_place_a_roster() {
    let bays = two_bays();
    in_lab(&bays, "roster write roster.json --claim 1-2").ok();
    let flown = in_lab(&bays, "console mission --roster roster.json --drive-clock").ok();
    assert_has(&flown, "pods bay1/2, bay2/1: back in");
}

#[test]
fn an_unreachable_server_is_named_with_what_to_do() {
    let home = new_home();
    let void = Void::refusing();
    let line = format!("status --server {} --timeout 60s", void.address);
    assert_output!(run(&mut bare(home.path(), &line)), @r"
    [stderr]
    error: no server at 127.0.0.2:[PORT]; start `vpod-server`, or name another with --server
    [exit 4]
    ");
}

#[test]
fn a_dead_or_silent_server_is_named_and_hides_no_other() {
    let server = Server::start("");
    let (refusing, silent) = (Void::refusing(), Void::silent());
    let dead = refusing.address;
    let servers = format!("{dead},{},{}", silent.address, server.listen());
    let mut command = bare(server.home.path(), "power-off --all --timeout 3s");
    let ran = run(command.env("VPOD_SERVER", servers));
    let shown = ran
        .to_string()
        .replace(server.listen(), "[LIVE]")
        .replace(&dead.to_string(), "[DEAD]")
        .replace(&silent.address.to_string(), "[SILENT]");
    assert_output!(shown, @r"
    pod [LIVE]/1: powered off
    [stderr]
    error: [DEAD]: no server at [DEAD]; start `vpod-server`, or name another with --server
    error: [SILENT]: no answer from [SILENT] within 3s; check the server and the network, or raise --timeout
    [exit 4]
    ");
}

#[test]
fn local_servers_are_found_and_ephemeral_ones_are_never_guessed() {
    let home = new_home();
    assert_has(
        &run(&mut bare(home.path(), "status --local")).fails(4),
        "vpod-server",
    );
    let ephemeral = Server::start_in(&home, "--allow-exec");
    assert_has(
        &run(&mut bare(home.path(), "status")).fails(4),
        ephemeral.listen(),
    );

    let lasting = |data: &str| {
        let mut command = program(SERVER, home.path());
        command.args([
            "--free-addresses",
            "--listen",
            "127.0.0.1:0",
            "--data-dir",
            data,
        ]);
        Server::launch(&home, &mut command)
    };
    let first = lasting("first");
    assert_eq!(
        run(&mut bare(home.path(), "status --json")).json()["server"],
        first.listen()
    );
    let second = lasting("second");
    assert_has(
        &run(&mut bare(home.path(), "status")).fails(2),
        second.listen(),
    );
    let all = run(&mut bare(home.path(), "status --local --json")).ok();
    assert_eq!(json_lines(&all).len(), 3);
}

#[test]
fn a_lab_file_reads_the_same_as_windows_saves_it() {
    let bays = two_bays();
    let clean = fs::read_to_string(bays[0].path("lab.toml")).unwrap();
    let expected = in_lab(&bays, "status").ok();
    let text = format!("\u{feff}{}", clean.replace('\n', "\r\n\r\n"));
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        fs::write(bays[0].path("lab.toml"), bytes).unwrap();
        assert_eq!(in_lab(&bays, "status").ok(), expected);
    }
}

#[test]
fn a_bad_lab_file_is_refused_with_the_cause() {
    let (home, void) = (new_home(), Void::refusing());
    let bay = format!("[servers.a]\naddress = '{}'\n", void.address);
    let files = [
        String::new(),
        "[servers.a]\nadress = 'x'".to_owned(),
        "[servers.a]\naddress = 'x:y'".to_owned(),
        bay.replace(".a", ".'a/b'"),
        format!("{bay}{}", bay.replace(".a", ".b")),
        format!("{bay}[slots]\n9 = 'a/1'"),
        format!("{bay}[slots]\n1 = 'b/1'"),
        format!("token-file = 'gone'\n{bay}"),
    ];
    let refusals = files.map(|text| {
        fs::write(home.path().join("lab.toml"), text).unwrap();
        run(&mut bare(home.path(), "status --lab lab.toml")).to_string()
    });
    assert_output!(refusals.join("\n\n"), @r#"
    [stderr]
    error: the lab file lab.toml: it lists no server
      A server is written like this:
        [servers.bay1]
        address = "10.0.0.1:7501"
    [exit 2]

    [stderr]
    error: the lab file lab.toml: line 2: servers.a.adress: unknown field `adress`, expected one of `address`, `token-file`, `ca`, `client-cert`, `client-key`
      A server is written like this:
        [servers.bay1]
        address = "10.0.0.1:7501"
    [exit 2]

    [stderr]
    error: the lab file lab.toml: line 2: servers.a.address: "x:y" is not a server's address; write HOST:PORT, or https://HOST:PORT for TLS
      A server is written like this:
        [servers.bay1]
        address = "10.0.0.1:7501"
    [exit 2]

    [stderr]
    error: the lab file lab.toml: the name "a/b" may hold only letters, digits, - _ and .
      A server is written like this:
        [servers.bay1]
        address = "10.0.0.1:7501"
    [exit 2]

    [stderr]
    error: the lab file lab.toml: a and b have the same name or address
      A server is written like this:
        [servers.bay1]
        address = "10.0.0.1:7501"
    [exit 2]

    [stderr]
    error: the lab file lab.toml: [slots]: "9" is no slot; they run from 1 to 8
      A server is written like this:
        [servers.bay1]
        address = "10.0.0.1:7501"
    [exit 2]

    [stderr]
    error: the lab file lab.toml: [slots]: the lab has no server called b; choose from a, or write HOST:PORT
      A server is written like this:
        [servers.bay1]
        address = "10.0.0.1:7501"
    [exit 2]

    [stderr]
    error: cannot read the token file gone: [OS ERROR]
    [exit 2]
    "#);
}

#[test]
fn a_lease_comes_from_whichever_server_has_room() {
    let bays = two_bays();
    let first = in_lab(&bays, "lease acquire --count 2 --json").json();
    let second = in_lab(&bays, "lease acquire --count 2 --json").json();
    assert_eq!([&first["server"], &second["server"]], ["bay1", "bay2"]);
    in_lab(&bays, "lease acquire").fails(3);
    assert_has(&in_lab(&bays, "lease acquire --count 5").fails(1), "5 pods");

    let line = "lease acquire --lab lab.toml --within 1m --ttl 1h --holder late --json";
    let queued = Running::start(&mut bare(bays[0].home.path(), line));
    eventually("the queue", || {
        bays[1]
            .ctl("lease list")
            .ok()
            .contains("late")
            .then_some(())
    });
    in_lab(
        &bays,
        &format!(
            "lease release {}",
            second["lease"]["token"].as_str().unwrap()
        ),
    )
    .ok();
    let third = queued.ended().json();
    assert_eq!(
        [&third["server"], &third["lease"]["ttl"]],
        ["bay2", "3600s"]
    );
}
