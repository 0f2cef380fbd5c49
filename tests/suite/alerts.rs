//! Why a pod needs attention, as the API and `status` tell it. `tests/browser/` has the page's side.

use crate::support::operator::Operator;
use crate::support::*;

/// Each alert's kind and count.
fn alerts(server: &Server, pod: u32) -> Value {
    let status = server.pod(pod);
    let alerts = items(&status["alerts"]).iter();
    Value::from_iter(alerts.map(|it| json!([it["kind"], it["count"]])))
}

#[test]
fn a_breach_stays_on_its_pod_until_it_is_dismissed_or_restored_and_verify_keeps_it() {
    let server = Server::start("--pods 2");
    let mut operator = Operator::of(&server);
    operator.launch_early();
    let after_the_first = server.cursor();
    operator.fly(1);
    operator.launch_early();
    assert_eq!(alerts(&server, 1), json!([["KIND_BREACH", 2]]));
    assert_eq!(alerts(&server, 2), json!([]));
    let line = "console launched too early, 2 times (launch-barrier, last in mission 3)";
    assert_has(&server.ctl("status").ok(), line);
    assert_has(&server.ctl("status --pod 1").ok(), line);

    let seen_so_far = json!({"pods": {"all": true}, "untilCursor": after_the_first});
    server.api.ok("FleetService/DismissAlerts", seen_so_far);
    assert_eq!(alerts(&server, 1), json!([["KIND_BREACH", 2]]));
    assert_has(&server.ctl("dismiss --pod 1").ok(), "alerts dismissed");
    assert_eq!(alerts(&server, 1), json!([]));
    server.ctl("verify --all --rule all").fails(3);

    operator.launch_early();
    assert_eq!(alerts(&server, 1), json!([["KIND_BREACH", 1]]));
    server.ctl("restore --all").ok();
    assert_eq!(alerts(&server, 1), json!([]));
}

#[test]
fn a_breach_by_the_eggs_is_on_every_pod_that_got_one() {
    let server = Server::start("--pods 3");
    let mut operator = Operator::of(&server);
    operator.consoles.pop();
    operator.load();
    let counts = [1, 2, 3].map(|pod| items(&alerts(&server, pod)).len());
    assert_eq!(counts, [1, 1, 0]);
    assert_eq!(server.pod(2)["alerts"][0]["rule"], "live-pilots");
}

#[test]
fn a_new_pod_has_no_alert_of_the_last_one_of_its_number() {
    let server = Server::start("");
    server.console(1).send("Run");
    assert_eq!(alerts(&server, 1), json!([["KIND_UNEXPECTED", 1]]));
    server.ctl("remove --pod 1").ok();
    server.ctl("add").ok();
    assert_eq!(alerts(&server, 1), json!([]));
}

#[test]
fn across_servers_status_has_the_verdict_of_the_lab_and_not_of_each_server() {
    let servers = [Server::start(""), Server::start("")];
    let both = format!(
        "--server {} --server {}",
        servers[0].listen(),
        servers[1].listen()
    );
    let ctl = |line: &str| {
        let mut command = program(VPODCTL, servers[0].home.path());
        run(command.args(line.split(' ')).args(both.split(' '))).ok()
    };
    let mut operator = Operator::across(&servers);
    operator.fly(1);
    assert_has(&servers[0].ctl("status").ok(), "console launched too early");
    assert!(!ctl("status").contains("console "), "{}", ctl("status"));

    operator.launch_early();
    assert_eq!(
        ctl("status").matches("console launched too early").count(),
        1
    );
    ctl("dismiss --all");
    assert!(!ctl("status").contains("console "), "{}", ctl("status"));
}

#[test]
fn only_unsuccessful_lists_the_broken_and_the_aborted_missions() {
    let server = Server::start("--pods 2");
    let mut operator = Operator::of(&server);
    operator.launch_early();
    operator.fly(1);
    operator.load();
    operator.abort();
    let listed = server.api.ok(
        "MissionService/ListMissions",
        json!({"onlyUnsuccessful": true}),
    );
    let numbers = items(&listed["missions"]).iter().map(|it| &it["number"]);
    assert_eq!(Vec::from_iter(numbers), [1, 3]);
}
