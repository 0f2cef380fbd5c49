//! The judge: its rules, its records of missions, and their limits. `adapter/judge.rs` has it behind
//! an adapter.

mod eggs;
mod history;
mod knowledge;
mod lab;
mod listing;

use crate::support::operator::{Operator, egg_with};
use crate::support::*;

const ALL_RULES: &str = "verify --all --rule all";

fn operated(pod_count: u32) -> (Server, Operator) {
    operated_with(pod_count, "")
}

fn operated_with(pod_count: u32, config: &str) -> (Server, Operator) {
    let server = Server::configured(&format!("--pods {pod_count} --no-manage"), config);
    let operator = Operator::of(&server);
    (server, operator)
}

fn list(server: &Server, request: Value) -> Value {
    server.api.ok("MissionService/ListMissions", request)
}

/// The numbers of the missions in a response.
fn numbers(response: &Value) -> Vec<u64> {
    let missions = items(&response["missions"]).iter();
    missions.map(|it| it["number"].as_u64().unwrap()).collect()
}

/// Each breach in a response's missions, as its mission's number and its rule.
fn breaches(response: &Value) -> Vec<String> {
    let missions = items(&response["missions"]).iter();
    let breaches = missions.flat_map(|mission| items(&mission["breaches"]));
    let words = |breach: &Value| format!("{} {}", breach["mission"], text(&breach["rule"]));
    breaches.map(words).collect()
}

fn verify_after(server: &Server, cursor: &Value, flags: &str) -> Ran {
    server.ctl(&format!("verify --all {flags} --after {}", text(cursor)))
}
