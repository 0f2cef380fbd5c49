//! Reading a trace: long ones, those with holes, and those of format 1, which are judged.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use super::*;

/// `trace show`, which ends when this is dropped.
struct Page {
    process: Child,
    address: String,
}

impl Page {
    fn open(home: &Path) -> Self {
        let mut show = program(VPODCTL, home);
        show.args(["trace", "show", "--no-open", "t.zip"]);
        let mut process = show.stdout(Stdio::piped()).spawn().unwrap();
        let mut url = String::new();
        let mut stdout = BufReader::new(process.stdout.take().unwrap());
        stdout.read_line(&mut url).unwrap();
        let address = url.replace("http://", "").replace('/', "");
        Self {
            process,
            address: address.trim().to_owned(),
        }
    }

    fn ask(&self, question: &str, request: Value) -> Value {
        let body = request.to_string();
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let request = format!(
            "POST /trace/{question} HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            self.address,
            body.len()
        );
        stream.write_all(request.as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        let (_, body) = response.split_once("\r\n\r\n").unwrap();
        serde_json::from_str(body).expect(&response)
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

const START_MILLIS: u64 = 1_893_456_000_000;

/// The time this many seconds after the start of the traces that are made here.
fn at(seconds: u64) -> String {
    let time =
        std::time::UNIX_EPOCH + std::time::Duration::from_secs(START_MILLIS / 1000 + seconds);
    humantime::format_rfc3339(time).to_string()
}

fn millis_at(seconds: u64) -> f64 {
    (START_MILLIS + seconds * 1000) as f64
}

fn sample() -> Unpacked {
    Unpacked::of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/trace-1.zip"))
}

fn pod_in(number: u32, state: &str) -> Value {
    json!({"number": number, "power": "POWER_ON", "gameRunning": true,
        "state": format!("MISSION_STATE_{state}"), "launcher": {}})
}

/// An event that sets the pod's volume to its own position, which is also its time in seconds.
fn volume_event(pod: u32, position: u64) -> Value {
    json!({"cursor": format!("boot-{position}"), "pod": pod, "time": at(position),
        "kind": "EVENT_KIND_VOLUME", "text": format!("volume {position}"),
        "volume": {"volume": position}})
}

fn lines_of(values: &[Value]) -> Vec<u8> {
    let lines = values.iter().map(|value| format!("{value}\n"));
    lines.collect::<String>().into()
}

/// Writes a `t.zip` of format 2 with pods 1 and 2. `fields` are added to its manifest.
fn write_trace(home: &Path, fields: Value, events: &[Value], missions: &[Value]) {
    let mut manifest = json!({
        "formatVersion": 2, "dialect": sample().manifest()["dialect"],
        "startTime": at(0), "endTime": at(100_000),
        "startPods": [pod_in(1, "WAITING_FOR_EGG"), pod_in(2, "WAITING_FOR_EGG")],
    });
    for (name, value) in fields.as_object().unwrap() {
        manifest[name] = value.clone();
    }
    let entries = BTreeMap::from([
        ("server.json".to_owned(), manifest.to_string().into()),
        ("events.jsonl".to_owned(), lines_of(events)),
        ("missions.jsonl".to_owned(), lines_of(missions)),
    ]);
    std::fs::write(home.join("t.zip"), pack(&entries)).unwrap();
}

fn cursors(list: &Value) -> Vec<&str> {
    let events = items(&list["events"]).iter();
    events.map(|event| text(&event["cursor"])).collect()
}

#[test]
fn a_trace_of_many_blocks_answers_at_every_place() {
    let home = new_home();
    // The padding spreads the events over many blocks and several checkpoints.
    let events = Vec::from_iter((1..=1500).map(|position| {
        let mut event = volume_event(if position == 700 { 2 } else { 1 }, position);
        event["text"] = format!("volume {position} {}", "x".repeat(2000)).into();
        event
    }));
    write_trace(home.path(), json!({}), &events, &[]);

    let log = |flags: &str| offline(home.path(), &format!("log t.zip --json {flags}")).json();
    let all = Vec::from_iter(events.iter().rev().map(|event| text(&event["cursor"])));
    assert_eq!(cursors(&log("--limit all")), all);
    let newest = log("--limit 200");
    assert_eq!(cursors(&newest), all[..200]);
    assert_eq!(newest["nextPageToken"], "boot-1300");
    assert_eq!(newest["cursor"], "boot-1500");
    assert_eq!(cursors(&log("--pod 2")), ["boot-700"]);
    assert_eq!(cursors(&log("--after boot-1498")), all[..2]);

    let page = Page::open(home.path());
    for position in [1, 63, 64, 65, 520, 699, 1100, 1499] {
        let by_count = page.ask("Moment", json!({"count": position}));
        assert_eq!(by_count["pods"][0]["launcher"]["volume"], position as f64);
        let cursor = format!("boot-{position}");
        assert_eq!(page.ask("Moment", json!({"cursor": cursor})), by_count);
        let by_time = page.ask("Moment", json!({"time": millis_at(position) + 500.0}));
        assert_eq!(by_time["event"], by_count["event"]);
    }
    let of_pod_2 = page.ask("Events", json!({"pods": {"numbers": [2]}}));
    assert_eq!(cursors(&of_pod_2), ["boot-700"]);
    let request = json!({"untilCursor": "boot-900", "newestFirst": true, "pageSize": 100});
    assert_eq!(cursors(&page.ask("Events", request)), all[600..700]);
}

#[test]
fn a_hole_is_marked_and_the_status_resumes_after_it() {
    let home = new_home();
    let hole = json!({"kind": "KIND_EVENTS", "pod": 1, "startTime": at(20), "endTime": at(40),
        "resumePod": pod_in(1, "RUNNING_MISSION")});
    let events = [
        volume_event(1, 10),
        volume_event(2, 25),
        volume_event(1, 50),
    ];
    write_trace(home.path(), json!({"gaps": [hole]}), &events, &[]);

    let log = offline(home.path(), "log t.zip --pod 1").ok();
    let lines = Vec::from_iter(log.lines());
    assert_eq!(lines.len(), 3, "{log}");
    assert_has(lines[1], "the trace lacks its events from");
    assert!(
        !offline(home.path(), "log t.zip --pod 2")
            .ok()
            .contains("lacks")
    );

    let page = Page::open(home.path());
    for (seconds, state, warnings) in [
        (15, "MISSION_STATE_WAITING_FOR_EGG", 0),
        (30, "MISSION_STATE_RUNNING_MISSION", 1),
        (45, "MISSION_STATE_RUNNING_MISSION", 0),
        (55, "MISSION_STATE_RUNNING_MISSION", 0),
    ] {
        let moment = page.ask("Moment", json!({"time": millis_at(seconds)}));
        assert_eq!(moment["pods"][0]["state"], state, "at {seconds}");
        assert_eq!(items(&moment["pods"][0]["warnings"]).len(), warnings);
    }
    let overview = page.ask("Overview", json!({}));
    assert_eq!(overview["gaps"][0]["startTime"], millis_at(20));
    assert_eq!(overview["spans"]["1"][1][0], millis_at(40));
}

#[test]
fn each_breach_is_marked_once_even_if_its_event_or_its_mission_is_gone() {
    let home = new_home();
    let breach = |mission: u32, cursor: &str| {
        json!({"rule": "one-egg", "pod": 1, "cursor": cursor, "mission": mission,
            "story": format!("in mission {mission}")})
    };
    let breach_event = |mission: u32, position: u64| {
        json!({"cursor": format!("boot-{position}"), "pod": 1, "time": at(position),
            "kind": "EVENT_KIND_BREACH", "breach": breach(mission, "")})
    };
    let listed = [breach(1, "boot-5"), breach(2, "boot-10")];
    let events = [
        volume_event(1, 10),
        breach_event(2, 11),
        breach_event(3, 20),
    ];
    let missions = [json!({"number": 1, "startTime": at(4), "breaches": [listed[0]]})];
    write_trace(home.path(), json!({"breaches": listed}), &events, &missions);

    let overview = Page::open(home.path()).ask("Overview", json!({}));
    let marks = items(&overview["marks"]).iter();
    let marks = marks.map(|mark| json!([mark["story"], mark["cursors"][0], mark["times"]]));
    assert_eq!(
        Value::from_iter(marks),
        json!([
            ["in mission 1", "", [millis_at(4)]],
            ["in mission 2", "boot-10", [millis_at(10)]],
            ["in mission 3", "boot-20", [millis_at(20)]],
        ])
    );
}

/// Returns the rules that are broken in the one mission of the sample of format 1, once `change`
/// has edited its manifest and its events.
fn rules_of_sample(change: impl FnOnce(&mut Value, &mut Vec<Value>)) -> Vec<String> {
    let mut trace = sample();
    let mut manifest = trace.manifest();
    let mut events = trace.events();
    change(&mut manifest, &mut events);
    trace
        .0
        .insert("server.json".into(), manifest.to_string().into());
    trace.0.insert("events.jsonl".into(), lines_of(&events));
    let home = new_home();
    std::fs::write(home.path().join("t.zip"), pack(&trace.0)).unwrap();
    let list = offline(home.path(), "missions t.zip --json").json();
    assert_eq!(items(&list["missions"]).len(), 1, "{list}");
    let breaches = items(&list["missions"][0]["breaches"]).iter();
    breaches.map(|it| text(&it["rule"]).to_owned()).collect()
}

#[test]
fn a_trace_of_format_1_is_judged_and_keeps_the_breaches_that_it_lists() {
    assert_eq!(rules_of_sample(|_, _| {}), ["launch-barrier"]);
    let unlisted = rules_of_sample(|manifest, _| manifest["breaches"] = json!([]));
    assert_eq!(unlisted, ["launch-barrier"]);
    let with_other = rules_of_sample(|manifest, _| {
        manifest["breaches"][1]["rule"] = "checked-within".into();
    });
    assert_eq!(with_other, ["launch-barrier", "checked-within"]);
}

#[test]
fn history_that_a_trace_of_format_1_lacks_makes_no_breach() {
    let of_some_pods = rules_of_sample(|manifest, events| {
        manifest["breaches"] = json!([]);
        let start_pods = manifest["startPods"].as_array_mut().unwrap();
        start_pods.retain(|pod| pod["number"] != 2);
        events.retain(|event| event["pod"] != 2);
    });
    assert_eq!(of_some_pods, [""; 0]);

    let with_gap = rules_of_sample(|manifest, events| {
        manifest["breaches"] = json!([]);
        let end_time = manifest["endTime"].clone();
        manifest["gaps"] = json!([{"kind": "KIND_EVENTS", "pod": 2, "endTime": end_time}]);
        events.retain(|event| event["pod"] != 2);
    });
    assert_eq!(with_gap, [""; 0]);

    // The marker of a flood comes after the events that it stands for.
    let with_flood = rules_of_sample(|manifest, events| {
        manifest["breaches"] = json!([]);
        events.push(
            json!({"cursor": "0c19ef0afef3-999", "pod": 2, "time": manifest["endTime"],
            "kind": "EVENT_KIND_LEFT_OUT", "leftOut": {"kind": "EVENT_KIND_REPORT", "count": 9}}),
        );
    });
    assert_eq!(with_flood, [""; 0]);
}
