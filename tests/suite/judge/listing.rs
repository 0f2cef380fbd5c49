//! ListMissions and WatchMissions.

use super::*;

const LIST: &str = "MissionService/ListMissions";
const WATCH: &str = "MissionService/WatchMissions";

fn pages(server: &Server, mut request: Value) -> Vec<Vec<u64>> {
    let mut pages = Vec::new();
    loop {
        let page = list(server, request.clone());
        pages.push(numbers(&page));
        if page["nextPageToken"] == "" {
            return pages;
        }
        request["pageToken"] = page["nextPageToken"].clone();
    }
}

#[test]
fn a_mission_has_its_egg_pods_times_faults_and_outcome() {
    let (server, mut operator) = operated(2);
    server
        .ctl("fault add --pod 2 delay-egg-ack --delay 1ms --times 1")
        .ok();
    operator.fly(1);
    operator.load();
    operator.abort();
    operator.load();
    server.ctl("reset --all").ok();
    operator.load();

    let response = list(&server, json!({}));
    let missions = items(&response["missions"]);
    let outcomes = missions
        .iter()
        .map(|it| text(&it["outcome"]).replace("MISSION_OUTCOME_", ""));
    assert_eq!(
        Vec::from_iter(outcomes),
        ["COMPLETED", "ABORTED", "INTERRUPTED", "LOADING"]
    );
    let flown = &missions[0];
    assert_eq!(flown["egg"]["map"], "canal");
    assert_eq!(flown["pilots"][1]["address"], operator.pilots[1]);
    assert_eq!(flown["pilots"][1]["pod"], 2);
    assert_eq!(flown["pods"][1]["flew"], true);
    assert_eq!(
        flown["pods"][1]["eggCursor"],
        server.events(2, "EGG")[0]["cursor"]
    );
    assert_eq!(flown["faults"][0]["pod"], 2);
    assert_eq!(flown["faults"][0]["fireCount"], 1);
    let time = |name: &str| humantime::parse_rfc3339(text(&flown[name])).unwrap();
    assert!(time("startTime") < time("launchTime") && time("launchTime") < time("endTime"));
    assert_eq!(missions[1]["faults"], json!([]));
    assert!(missions[1]["launchTime"].is_null());
    assert!(missions[3]["endTime"].is_null());
}

#[test]
fn missions_are_paged_both_ways() {
    let (server, mut operator) = operated(1);
    operator.fly(5);
    let forwards = pages(&server, json!({"pageSize": 2}));
    assert_eq!(forwards, [vec![1, 2], vec![3, 4], vec![5]]);
    let backwards = pages(&server, json!({"pageSize": 2, "newestFirst": true}));
    assert_eq!(backwards, [vec![5, 4], vec![3, 2], vec![1]]);
    assert_eq!(pages(&server, json!({"pageSize": 5})).len(), 1);
    for bad in [json!({"pageToken": "next"}), json!({"pageSize": -1})] {
        server.api.refused(LIST, bad, "INVALID_FIELD");
    }
}

#[test]
fn missions_are_chosen_by_pod_cursor_breach_and_lease() {
    let server = Server::start("--pods 4 --no-manage");
    let request = json!({"holder": "job", "podNumbers": [3, 4]});
    let mut first_pair = Operator::connect(&[(&server, 1), (&server, 2)]);
    let mut second_pair = Operator::connect(&[(&server, 3), (&server, 4)]);
    first_pair.fly(1);
    second_pair.launch_early();
    let cursor = server.cursor();
    first_pair.launch_early();
    second_pair.fly(1);
    server.ctl("remove --pod 2").ok();

    let chosen = |request: Value| numbers(&list(&server, request));
    assert_eq!(chosen(json!({"pods": {"numbers": [2]}})), [1, 3]);
    assert_eq!(chosen(json!({"afterCursor": cursor})), [3, 4]);
    assert_eq!(chosen(json!({"onlyBroken": true})), [2, 3]);
    assert_eq!(
        chosen(json!({"onlyBroken": true, "pods": {"numbers": [4]}})),
        [2]
    );

    let lease = server.api.ok("LeaseService/AcquireLease", request);
    let holder = server
        .api
        .with("vpod-lease", text(&lease["lease"]["token"]));
    assert_eq!(numbers(&holder.ok(LIST, json!({}))), [2, 4]);
    assert_eq!(chosen(json!({})), [1, 2, 3, 4]);
}

/// Reads until a mission is sent that `is_awaited`, and returns that response.
fn read_until(watch: &mut Stream, is_awaited: impl Fn(&Value) -> bool) -> Value {
    eventually("the mission's change", || {
        let response = watch.read().unwrap();
        let has_it = items(&response["missions"]).iter().any(&is_awaited);
        has_it.then_some(response)
    })
}

#[test]
fn a_watch_sends_each_change_and_resumes_from_its_cursor() {
    let (server, mut operator) = operated(2);
    operator.fly(1);
    let mut watch = server.api.stream(WATCH, json!({})).unwrap();
    assert_eq!(watch.read().unwrap()["missions"], json!([]));

    operator.load();
    let loading = read_until(&mut watch, |it| items(&it["pods"]).len() == 2);
    assert_eq!(numbers(&loading), [2]);
    assert_eq!(loading["missions"][0]["outcome"], "MISSION_OUTCOME_LOADING");
    operator.await_one(0, "WaitingForLaunch");
    operator.consoles[0].send("Run");
    let broken = read_until(&mut watch, |it| it["breaches"] != json!([]));
    assert_eq!(breaches(&broken), ["2 launch-barrier"]);
    drop(watch);

    operator.abort();
    operator.fly(1);
    let request = json!({"afterCursor": broken["cursor"]});
    let missed = server.api.stream(WATCH, request).unwrap().read().unwrap();
    assert_eq!(numbers(&missed), [2, 3]);
    assert_eq!(missed["missions"][0]["outcome"], "MISSION_OUTCOME_ABORTED");
}

#[test]
fn a_watch_of_some_pods_leaves_out_the_missions_of_others() {
    let server = Server::start("--pods 2 --no-manage");
    let mut watch = server
        .api
        .stream(WATCH, json!({"pods": {"numbers": [2]}}))
        .unwrap();
    for pod in [1, 2] {
        Operator::connect(&[(&server, pod)]).fly(1);
    }
    assert_eq!(numbers(&read_until(&mut watch, |_| true)), [2]);
}
