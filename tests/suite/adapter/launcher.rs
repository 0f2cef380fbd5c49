use super::*;
use crate::support::site::{KEY, give_key, package};

fn connected(config: &str) -> (Server, Adapter, Console, Session) {
    let (server, mut adapter) = attached("LAUNCHER", config);
    give_key(&server, 1);
    let (console, session) = adapter.connect(&server, 1, "launcher");
    (server, adapter, console, session)
}

fn call(session: &mut Session, call: Value) -> Value {
    session.pod.ask(json!({ "call": call }))
}

fn begin(session: &mut Session) -> Value {
    call(session, json!({"method": "BeginInstall"}))["reply"]["install"]["job"].take()
}

fn send_part(session: &mut Session, job: &Value, length: usize, part: &[u8]) {
    let sizes = json!({"job": job, "packageBytes": length, "partBytes": part.len()});
    let line = format!("{}\n", json!({ "packagePart": sizes }));
    session.pod.write(&[line.as_bytes(), part].concat());
}

#[test]
fn calls_act_and_fail_by_their_usual_names() {
    let (server, _adapter, _console, mut session) = connected("");
    assert_eq!(session.start["sessionKey"], base64(&KEY));
    let key = "0f8fad5b-d9cb-469f-a165-70867728950e";
    let app = json!({"launchKey": key, "displayName": "Demo", "exeFile": r"C:\Games\a.exe"});
    call(&mut session, json!({"method": "InstallApp", "app": app}));
    let launched = call(
        &mut session,
        json!({"method": "LaunchApp", "launchKey": key}),
    );
    let running = call(&mut session, json!({"method": "GetLaunchedApps"}));
    let id = &launched["reply"]["processId"];
    assert_eq!(running["reply"]["runningApps"][0]["processId"], *id);
    assert_eq!(
        server.pod(1)["launcher"]["runningApps"][0]["processId"],
        *id
    );

    server
        .ctl("fault add --pod 1 fail-call --method set-volume --error Jammed")
        .ok();
    let refused = call(&mut session, json!({"method": "SetVolume", "volume": 0.5}));
    assert_eq!(refused["error"], "Jammed");
    server
        .ctl("verify --pod 1 --order InstallApp,LaunchApp,SetVolume --nothing-unexpected")
        .ok();
    let refused = call(
        &mut session,
        json!({"method": "LaunchApp", "launchKey": "7"}),
    );
    assert_eq!(refused["error"], "launchKey is \"7\", which is no GUID");
    server.ctl("verify --pod 1 --nothing-unexpected").fails(3);
}

#[test]
fn a_package_may_come_in_parts_on_another_connection() {
    let (server, mut adapter, _console, mut first) = connected("");
    let (_uploader, mut second) = adapter.connect(&server, 1, "launcher");
    let (job, zip) = (begin(&mut first), package(&[("Demo/a.txt", "text")]));
    for part in zip.chunks(50) {
        send_part(&mut second, &job, zip.len(), part);
        assert_eq!(second.pod.next()["result"]["error"], "");
    }
    server.wait_for_log(1, "install complete");
    let progress = call(
        &mut first,
        json!({"method": "GetInstallProgress", "job": job}),
    );
    assert_eq!(progress["reply"]["install"]["percent"], 99);
    let root = server.pod(1)["launcher"]["gamesRoot"].take();
    assert_eq!(
        fs::read(Path::new(text(&root)).join("Demo/a.txt")).unwrap(),
        b"text"
    );
}

#[test]
fn a_package_that_is_too_large_cut_short_or_overrun_fails_its_install() {
    let (server, mut adapter, mut console, mut session) = connected("limits.package = '1 KiB'");
    let job = begin(&mut session);
    send_part(&mut session, &job, 2000, b"a");
    console.expect_close();
    assert_has(&server.log(1, "INSTALL"), "(limits.package)");

    let (mut console, mut session) = adapter.connect(&server, 1, "launcher");
    let job = begin(&mut session);
    send_part(&mut session, &job, 2, b"abc");
    console.expect_close();
    assert_has(
        &server.log(1, "NOTICE"),
        "the parts do not add up to 2 bytes",
    );

    let (_console, mut session) = adapter.connect(&server, 1, "launcher");
    let job = begin(&mut session);
    send_part(&mut session, &job, 9, b"abc");
    session.pod.next();
    server.ctl("power-off --pod 1").ok();
    let installs = server.pod(1)["launcher"]["installs"].take();
    assert_eq!(installs[2]["error"], "the pod was powered off");
    assert!(
        items(&installs)
            .iter()
            .all(|it| it["phase"] == "INSTALL_PHASE_FAILED")
    );
}

#[test]
fn the_pod_shuts_down_only_after_the_adapters_reply() {
    let (server, _adapter, mut console, mut session) = connected("");
    call(&mut session, json!({"method": "Shutdown", "restart": true}));
    let late = call(&mut session, json!({"method": "ClearStore"}));
    assert_eq!(late["error"], "the connection is closed");
    assert_eq!(session.bytes().next(), Value::Null);
    session.bytes().write(b"bye");
    drop(session);
    assert_eq!(console.read(3), b"bye");
    console.expect_close();
    assert_eq!(server.pod(1)["power"], "POWER_BOOTING");
}

#[test]
fn an_upload_that_breaks_off_fails_at_once_and_spares_the_connection_that_polls() {
    let (server, mut adapter, _console, mut first) = connected("");
    let (_uploader, mut second) = adapter.connect(&server, 1, "launcher");
    let job = begin(&mut first);
    send_part(&mut second, &job, 9, b"abc");
    second.pod.next();
    drop(second);
    server.wait_for_log(1, "install failed");
    let progress = call(
        &mut first,
        json!({"method": "GetInstallProgress", "job": job}),
    );
    assert_eq!(
        progress["reply"]["install"]["error"],
        "the connection was cut"
    );
}

#[test]
fn a_recording_leaves_out_all_from_the_last_reply_to_the_packages_end() {
    let (server, _adapter, mut console, mut session) = connected("record = true");
    let mut pass = |session: &mut Session, bytes: &[u8]| {
        console.write(bytes);
        session.bytes().read(bytes.len());
        if bytes != b"PK and so on" {
            session.bytes().write(b"ok");
            console.read(2);
        }
    };
    pass(&mut session, b"a first call");
    let (job, zip) = (begin(&mut session), package(&[("a", "b")]));
    pass(&mut session, b"PK and so on");
    send_part(&mut session, &job, zip.len(), &zip);
    session.pod.next();
    pass(&mut session, b"the next request");
    let trace = crate::trace::Unpacked::save(&server, "");
    assert!(
        trace.has(b"a first call") && trace.has(b"the next request") && !trace.has(b"PK and so on")
    );
}
