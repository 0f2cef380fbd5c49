use std::sync::LazyLock;

use proptest::prelude::*;
use serde_json::json;
use uuid::Uuid;

use super::*;
use crate::wire::app::{App, RunningApp};
use crate::wire::testing::{assert_mentions, dialect, seeded};

const GUID: &str = "5d1c0c6e-8f0b-4f0a-9a57-0e6c3b1f2a11";
const RENAMED: &str = r#"
secure.byte-order = "big"
[launcher]
arguments = "by-name"
package-length-width = 2
fixed-methods = [{ name = "Site", json = '{"a":null}' }, { name = "Version", result = 2 }]
envelope = { method = "op", arguments = "with", result = "ok", error = "fault" }
methods.kill-app = { name = "Kill", arguments = [{ holds = "process-id", name = "pid" },
    { holds = "constant", name = "force", value = true }, { holds = "launch-key", name = "app" }] }
app.working-directory = ""
status = { complete = "Done", failed = "Error - " }
"#;

static CODECS: LazyLock<[Codec; 2]> =
    LazyLock::new(|| ["", RENAMED].map(|it| dialect(it).launcher));

fn guid() -> Uuid {
    GUID.parse().unwrap()
}

fn text(frame: Vec<u8>) -> String {
    String::from_utf8(frame).unwrap()
}

fn calls() -> Vec<(Request, Reply)> {
    let launch_key = guid();
    let process_id = 4242;
    let app = App {
        launch_key,
        exe_file: "a.exe".to_owned(),
        auto_restart: true,
        ..App::default()
    };
    let progress = |phase| Reply::Progress(Progress { percent: 50, phase });
    vec![
        (
            Request::Ping(json!([1, "]"])),
            Reply::Value(json!([1, "]"])),
        ),
        (Request::GetInstalledApps, Reply::Apps(vec![app.clone()])),
        (
            Request::GetLaunchedApps,
            Reply::Running(vec![RunningApp {
                launch_key,
                process_id,
            }]),
        ),
        (Request::InstallApp(app), Reply::Nothing),
        (Request::UninstallApp(launch_key), Reply::Nothing),
        (Request::LaunchApp(launch_key), Reply::ProcessId(process_id)),
        (Request::KillApp(launch_key, process_id), Reply::Nothing),
        (Request::KillAllOfType(launch_key), Reply::Nothing),
        (Request::KillAllApps, Reply::Nothing),
        (Request::GetVolume, Reply::Volume(0.25)),
        (Request::SetVolume(1.5), Reply::Nothing),
        (Request::Shutdown { restart: true }, Reply::Nothing),
        (Request::ClearStore, Reply::Nothing),
        (Request::BeginInstall, Reply::Job(guid())),
        (
            Request::GetInstallProgress(guid()),
            progress(Phase::Complete),
        ),
        (
            Request::GetInstallProgress(guid()),
            progress(Phase::Failed("disk".to_owned())),
        ),
    ]
}

#[test]
fn every_call_and_reply_reads_back_in_both_dialects() {
    for method in Method::ALL {
        let is_listed = calls().iter().any(|(it, _)| it.method() == Some(method));
        assert!(is_listed, "add {method} to calls()");
    }
    for codec in &*CODECS {
        for (request, reply) in calls() {
            let frame = codec.encode_request(&request);
            assert_eq!(codec.decode_request(&frame, 3).as_ref(), Ok(&request));
            for reply in [Ok(reply), Err("no".to_owned())] {
                assert_eq!(
                    codec.decode_reply(&request, &codec.encode_reply(&reply)),
                    Ok(reply)
                );
            }
        }
    }
}

#[test]
fn a_number_keeps_its_last_digit() {
    for volume in (0..1000).map(|step| f64::from(step) / 997.0) {
        let request = Request::SetVolume(volume);
        let frame = CODECS[0].encode_request(&request);
        assert_eq!(CODECS[0].decode_request(&frame, 3), Ok(request));
    }
}

#[test]
fn the_dialect_decides_names_order_and_widths() {
    let kill = Request::KillApp(guid(), 7);
    let [builtin, renamed] = &*CODECS;
    assert_eq!(
        text(builtin.encode_request(&kill)),
        format!(r#"{{"Method":"KillApp","Args":["{GUID}",7]}}"#)
    );
    assert_eq!(
        text(renamed.encode_request(&kill)),
        format!(r#"{{"op":"Kill","with":{{"pid":7,"force":true,"app":"{GUID}"}}}}"#)
    );
    let launched = Ok(Reply::ProcessId(4242));
    assert_eq!(
        text(builtin.encode_reply(&launched)),
        r#"{"Result":4242,"Error":null}"#
    );
    assert_eq!(
        builtin.encode_package_length(258).unwrap(),
        [2, 1, 0, 0, 0, 0, 0, 0]
    );
    assert_eq!(renamed.decode_package_length(&[1, 2]), 258);
    assert_mentions(
        renamed.encode_package_length(65536).unwrap_err(),
        &["package-length-width"],
    );
}

#[test]
fn a_fixed_method_brings_its_result() {
    let expected = Request::Fixed {
        name: "Site".to_owned(),
        result: json!({"a": null}),
    };
    assert_eq!(
        CODECS[1].decode_request(br#"{"op":"Site"}"#, 64),
        Ok(expected)
    );
}

#[test]
fn unknown_fields_and_the_case_of_guids_are_ignored() {
    let call = json!({"Id": 1, "Method": "LaunchApp", "Args": [GUID.to_uppercase()]});
    let request = CODECS[0].decode_request(call.to_string().as_bytes(), 64);
    assert_eq!(request, Ok(Request::LaunchApp(guid())));
}

#[test]
fn a_bad_call_names_the_cause_and_the_setting() {
    let cases = [
        ("{", "bad JSON"),
        ("[[[[1]]]]", "deeper than the limit of 3"),
        (
            r#"{"op":"Ping"}"#,
            "Method is missing (its fields are op); see launcher.envelope",
        ),
        (r#"{"Method":"Dance"}"#, "unknown method \"Dance\""),
        (
            r#"{"Method":"LaunchApp","Args":{}}"#,
            "should be an array, and is {}; see launcher.arguments",
        ),
        (
            r#"{"Method":"LaunchApp","Args":[5]}"#,
            "a GUID, and is 5; see launcher.methods.launch-app",
        ),
        (r#"{"Method":"Shutdown","Args":[]}"#, "restart is missing"),
        (
            r#"{"Method":"InstallApp","Args":[{"Key":1}]}"#,
            "see launcher.app",
        ),
    ];
    for (call, expected) in cases {
        assert_mentions(
            CODECS[0].decode_request(call.as_bytes(), 3).unwrap_err(),
            &[expected],
        );
    }
    let foreign = CODECS[0].decode_reply(&Request::KillAllApps, br#"{"ok":null}"#);
    assert_mentions(foreign.unwrap_err(), &["launcher.envelope"]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_damaged_frame_is_refused_or_means_what_it_reads_back_as(
        which in 0..2_usize,
        (request, reply) in prop::sample::select(calls()),
        place: prop::sample::Index,
        byte in prop_oneof![any::<u8>(), b'0'..=b'9'],
    ) {
        let codec = &CODECS[which];
        let [mut call, mut answer] = [codec.encode_request(&request), codec.encode_reply(&Ok(reply))];
        *place.get_mut(&mut call) = byte;
        *place.get_mut(&mut answer) = byte;
        if let Ok(read) = codec.decode_request(&call, 64) {
            prop_assert_eq!(codec.decode_request(&codec.encode_request(&read), 64), Ok(read));
        }
        if let Ok(read) = codec.decode_reply(&request, &answer) {
            prop_assert_eq!(codec.decode_reply(&request, &codec.encode_reply(&read)), Ok(read));
        }
    }
}
