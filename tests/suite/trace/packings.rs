//! A trace opens as users get it: zipped again, inside a CI artifact, or unpacked.

use std::fs;

use super::*;

type Entries = BTreeMap<String, Vec<u8>>;

fn renamed(entries: &Entries, rename: impl Fn(&str) -> String) -> Entries {
    let entries = entries.iter();
    entries
        .map(|(name, bytes)| (rename(name), bytes.clone()))
        .collect()
}

fn zip_of(files: &[(&str, &[u8])]) -> Vec<u8> {
    let files = files.iter();
    pack(
        &files
            .map(|(name, bytes)| (name.to_string(), bytes.to_vec()))
            .collect(),
    )
}

fn unpack(entries: &Entries, folder: &Path) {
    for (name, bytes) in entries {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
}

fn server_with_egg() -> Server {
    let server = Server::start("--record");
    server.console(1).load(&egg(&["10.0.0.1"]));
    server
}

/// Packs `t.zip` in each way, and expects the same from each as from the original.
fn assert_opens_in_each_packing(home: &Path) {
    let original = fs::read(home.join("t.zip")).unwrap();
    let entries = Unpacked::of(&home.join("t.zip")).0;
    let mut from_macos = renamed(&entries, |name| format!("run/{name}"));
    from_macos.insert("__MACOSX/run/._server.json".into(), b"attributes".into());
    let artifact = zip_of(&[
        ("vpod-traces/test_x.ZIP", &original),
        ("__MACOSX/vpod-traces/._test_x.ZIP", b"attributes"),
        ("package.zip", &zip_of(&[("game.exe", b"game")])),
        ("config/server.json", b"{}"),
    ]);
    let zips = [
        ("top.zip", pack(&from_macos)),
        (
            "dot.zip",
            pack(&renamed(&entries, |name| format!("./{name}"))),
        ),
        (
            "windows.zip",
            pack(&renamed(&entries, |name| {
                format!("run/{name}").replace('/', "\\")
            })),
        ),
        ("twice.zip", zip_of(&[("artifact.zip", &artifact)])),
        ("artifact.zip", artifact),
    ];
    let mut paths = vec!["unpacked", "unpacked/run", "downloaded"];
    unpack(&entries, &home.join("unpacked/run"));
    fs::create_dir(home.join("downloaded")).unwrap();
    fs::write(home.join("downloaded/t.zip"), &original).unwrap();
    for (name, bytes) in zips {
        fs::write(home.join(name), bytes).unwrap();
        paths.push(name);
    }

    for (command, sample) in [("log", "EggAck"), ("decode", "/ 1 pilot")] {
        let expected = offline(home, &format!("{command} t.zip")).ok();
        assert_has(&expected, sample);
        for path in &paths {
            let printed = offline(home, &format!("{command} {path}")).ok();
            assert_eq!(printed, expected, "{command} {path}");
        }
    }
    offline(home, "dialect check artifact.zip --protocol munga").ok();
    let mut show = program(VPODCTL, home);
    show.args(["trace", "show", "--no-open", "unpacked"]);
    crate::ctl::rig::Running::start(&mut show).prints("http://127.0.0.1");
}

#[test]
fn a_trace_opens_zipped_again_inside_an_artifact_or_unpacked() {
    let server = server_with_egg();
    Unpacked::save(&server, "");
    let home = server.home.path();
    assert_opens_in_each_packing(home);
    assert_has(
        &offline(home, "log unpacked/run/server.json").ok(),
        "EggAck",
    );
}

#[test]
fn a_labs_trace_opens_in_the_same_packings() {
    let servers = [server_with_egg(), server_with_egg()];
    write_lab_file(&servers);
    let home = servers[0].home.path();
    offline(home, "--lab lab.toml trace save t.zip").ok();
    assert_opens_in_each_packing(home);
}

#[test]
fn a_zip_with_several_traces_or_none_says_what_is_inside() {
    let server = server_with_egg();
    Unpacked::save(&server, "");
    let trace = fs::read(server.path("t.zip")).unwrap();
    for (files, message) in [
        (
            &[("traces/a.zip", &trace[..]), ("traces/b\u{1b}.zip", &trace)][..],
            r"it holds 2 traces: traces/a.zip, traces/b\u{1b}.zip; unzip it, and name one of them",
        ),
        (
            &[("junit.xml", b"<testsuites/>"), ("log.txt", b"text")],
            "holds junit.xml, log.txt",
        ),
        (
            &[("a.zip", &trace[..trace.len() / 2])],
            "it holds a.zip, which does not open: it is cut short",
        ),
    ] {
        fs::write(server.path("artifact.zip"), zip_of(files)).unwrap();
        for command in ["log", "decode", "trace show --no-open"] {
            let ran = offline(server.home.path(), &format!("{command} artifact.zip"));
            assert_has(&ran.fails(1), message);
        }
    }
}

#[test]
fn an_unpacked_trace_cannot_name_a_file_outside_its_folder() {
    let server = server_with_egg();
    let trace = Unpacked::save(&server, "");
    unpack(&trace.0, &server.path("run"));
    fs::write(server.path("private.txt"), "not for the page").unwrap();
    let manifest = trace
        .text("server.json")
        .replace("eggs/1.egg", "eggs/../../private.txt");
    fs::write(server.path("run/server.json"), manifest).unwrap();
    let refusal = offline(server.home.path(), "log run").fails(1);
    assert_has(&refusal, "private.txt: it is missing");
}
