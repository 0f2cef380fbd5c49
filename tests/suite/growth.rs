//! Memory, events and messages stay within their limits as the job grows.

use base64::prelude::{BASE64_STANDARD, Engine};
use prost::Message;
use tonic::Status;
use vpod::api::v1;

use crate::support::site::{KEY, Launcher};
use crate::support::*;

fn key_of(app: usize) -> String {
    format!("00000000-0000-4000-8000-{app:012}")
}

fn register_apps(server: &Server, count: usize) {
    let app =
        |n| json!({"LaunchKey": key_of(n), "DisplayName": format!("App {n}"), "ExeFile": "a.exe"});
    let apps = Value::from_iter((0..count).map(app)).to_string();
    let files = json!({
        "keyStore": BASE64_STANDARD.encode([&[32], &KEY[..]].concat()),
        "launchApps": BASE64_STANDARD.encode(apps),
    });
    let request = json!({"pods": {"all": true}, "files": files});
    server.api.ok("SiteService/Provision", request);
}

only_on!(target_os = "linux", "it reads /proc": launches_among_many_apps_keep_memory_near_the_journals_limit);
#[cfg(target_os = "linux")]
#[test]
fn launches_among_many_apps_keep_memory_near_the_journals_limit() {
    let server = Server::configured("", "[limits]\njournal = '4 MiB'");
    register_apps(&server, 1000);
    let mut launcher = Launcher::connect(&server, 1, KEY);
    let before = memory_kib(&server.process, "VmRSS");
    for _ in 0..300 {
        launcher.call("LaunchApp", json!([key_of(7)]));
        launcher.get("KillAllApps");
    }
    let grown = memory_kib(&server.process, "VmRSS").saturating_sub(before);
    assert!(grown < 8 << 10, "it grew by {grown} KiB");
}

#[test]
fn a_wait_for_an_app_sees_each_moment_since_its_cursor() {
    let server = Server::start("");
    let empty = server.cursor();
    register_apps(&server, 2);
    let mut launcher = Launcher::connect(&server, 1, KEY);
    let idle = server.cursor();
    launcher.call("LaunchApp", json!([key_of(1)]));
    let running = server.cursor();
    launcher.get("KillAllApps");
    let killed = server.cursor();
    launcher.call("SetVolume", json!([0.5]));
    let met = |condition: Value, after: &Value| {
        let request = json!({"condition": condition, "afterCursor": after, "timeout": "0s"});
        let response = server.api.call("CheckService/Wait", request);
        response.ok().map(|mut it| it["cursor"].take())
    };
    let (runs, is_registered) = (
        json!({"appRunning": "APP 1"}),
        json!({"appRegistered": key_of(0)}),
    );
    assert!(met(runs.clone(), &idle).is_some_and(|at| at != idle));
    assert_eq!(met(runs.clone(), &running), Some(running.clone()));
    assert_eq!(met(runs, &killed), None);
    assert_eq!(met(json!({"appRunning": "App 0"}), &empty), None);
    assert!(met(is_registered.clone(), &empty).is_some_and(|at| at != empty));
    assert_eq!(met(is_registered, &idle), Some(idle));
    let has_ended = json!({"appRunning": "app 1", "negate": true});
    assert!(met(has_ended, &running).is_some_and(|at| at != running));
}

#[test]
fn a_large_session_waits_for_its_peers_with_few_events_and_marks_the_rest() {
    const PODS: u32 = 60;
    let server = Server::paused(&format!("--pods {PODS} --no-manage"));
    server.ctl("set --all --wait-for-peers on").ok();
    let addresses =
        Vec::from_iter((1..=PODS).map(|pod| server.address(pod, "munga").ip().to_string()));
    let egg = egg(&Vec::from_iter(addresses.iter().map(String::as_str)));
    let mut consoles = Vec::from_iter((1..=PODS).map(|pod| server.console(pod)));
    consoles[..30]
        .iter_mut()
        .for_each(|console| console.load(&egg));
    server.advance(1, "1s");
    assert_eq!(server.pod(1)["missingPeers"], json!(addresses[30..]));
    consoles[30..]
        .iter_mut()
        .for_each(|console| console.load(&egg));
    server.wait(1, json!({"state": "MISSION_STATE_WAITING_FOR_LAUNCH"}));

    let events = server.events(1, "PEERS");
    let left_out = events
        .iter()
        .filter_map(|it| it["leftOut"]["count"].as_str());
    let left_out: u32 = left_out.map(|count| count.parse::<u32>().unwrap()).sum();
    let kept = events.iter().filter(|it| it["peers"].is_object()).count();
    assert_eq!((kept, left_out), (10, 50));
}

only_on!(target_os = "linux", "it reads /proc": watchers_that_never_read_keep_no_copy_of_a_large_snapshot);
#[cfg(target_os = "linux")]
#[test]
fn watchers_that_never_read_keep_no_copy_of_a_large_snapshot() {
    let server = Server::start("--pods 100");
    register_apps(&server, 1000);
    let watch = || {
        Api::new(server.listen())
            .stream("JournalService/Watch", json!({"snapshot": true}))
            .unwrap()
    };
    let mut first = watch();
    let before = memory_kib(&server.process, "VmRSS");
    let others = Vec::from_iter((0..8).map(|_| watch()));
    let grown = memory_kib(&server.process, "VmRSS").saturating_sub(before);
    assert!(
        grown < 16 << 10,
        "{} watchers took {grown} KiB",
        others.len()
    );

    first.read().unwrap();
    let mut pod = first.read().unwrap()["snapshot"]["pods"][0].take();
    assert_eq!(pod["launcher"].take(), server.pod(1)["launcher"]);
}

#[test]
fn pages_of_large_statuses_list_each_pod_once() {
    let server = Server::start("--pods 30");
    register_apps(&server, 1000);
    let (mut numbers, mut token, mut pages) = (Vec::new(), json!(""), 0);
    while pages == 0 || token != "" {
        let mut page = server
            .api
            .ok("FleetService/ListPods", json!({"pageToken": token}));
        numbers.extend(items(&page["pods"]).iter().map(|pod| pod["number"].clone()));
        (token, pages) = (page["nextPageToken"].take(), pages + 1);
    }
    assert_eq!(Value::from(numbers), Value::from_iter(1..=30));
    assert!(pages > 1);
}

#[test]
fn a_default_client_can_get_a_large_egg_in_either_form() {
    let server = Server::start("");
    let egg = format!("[art]\0{}", format!("a={}\0", "0".repeat(998)).repeat(2200));
    server.console(1).load(egg.as_bytes());
    let get = |omit_data, omit_lines| {
        let mut client = v1::egg_service_client::EggServiceClient::new(server.api.channel.clone());
        let request = v1::GetEggRequest {
            pod: 1,
            omit_data,
            omit_lines,
        };
        patiently(client.get_egg(request)).unwrap().into_inner()
    };
    assert!(get(false, true).data == egg.as_bytes());
    assert_eq!(get(true, false).lines.len(), 2201);
}

#[test]
fn many_misses_on_many_pods_fit_a_default_client() {
    let server = Server::start("--pods 300 --no-manage");
    let mut client = v1::check_service_client::CheckServiceClient::new(server.api.channel.clone());
    let count = v1::CountExpectation {
        event: Some(v1::EventPattern {
            text: "x".repeat(200),
            ..Default::default()
        }),
        ..Default::default()
    };
    let assertion = Some(v1::expectation::Assertion::Count(count));
    let request = v1::VerifyRequest {
        pods: Some(v1::PodSelector {
            all: true,
            ..Default::default()
        }),
        return_partial_success: true,
        expectations: vec![v1::Expectation { assertion }; 100],
        ..Default::default()
    };
    let response = patiently(client.verify(request)).unwrap().into_inner();
    assert!(response.encoded_len() < 4 << 20);
    let errors = response.results.iter().flat_map(|result| &result.error);
    assert_eq!(errors.filter(|it| it.message.ends_with("...")).count(), 300);
}

#[test]
fn a_long_error_in_any_script_fits_8_kib_of_headers() {
    let server = Server::start("");
    let long = "я".repeat(2000);
    let update = v1::UpdateSettingsRequest {
        update_mask: Some(prost_types::FieldMask {
            paths: vec![long.clone()],
        }),
        ..Default::default()
    };
    let mut client = v1::fleet_service_client::FleetServiceClient::new(server.api.channel.clone());
    let miss = json!({"expectations": [{"count": {"event": {"text": long}}}]});
    let errors: [Status; 2] = [
        patiently(client.update_settings(update)).unwrap_err(),
        server.api.call("CheckService/Verify", miss).unwrap_err(),
    ];
    for status in errors {
        assert_has(status.message(), "яяя...");
        let response = status.into_http::<()>();
        let headers = response.headers().iter();
        let size: usize = headers
            .map(|(name, value)| 32 + name.as_str().len() + value.len())
            .sum();
        assert!(size < 8000, "{size} bytes");
    }
}
