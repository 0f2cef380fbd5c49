//! What a long history of missions costs: the time of a verdict, and the server's memory.

use vpod::api::v1::check_service_client::CheckServiceClient;
use vpod::api::v1::{self, expectation::Assertion};

use crate::figures::{compare, median_micros, millis, report};
use crate::support::operator::Operator;
use crate::support::*;

const MEMORY_POINTS: u32 = 10;
const MISSIONS_BETWEEN_POINTS: u32 = 10_000;

pub fn measure() {
    verdict_time();
    memory();
}

fn verdict_time() {
    let long_day = History::of(10_000);
    let short_day = History::of(10);
    compare(
        "Verify of every rule on 8 pods, after 10,000 missions against 10, µs",
        7,
        || median_micros(|| long_day.verify_millis()),
        || median_micros(|| short_day.verify_millis()),
    );
}

/// A server that has flown sound missions, and whose console is still connected.
struct History {
    server: Server,
    _operator: Operator,
    mission_count: u32,
}

impl History {
    fn of(mission_count: u32) -> Self {
        let server = Server::start("--pods 8 --no-manage");
        let mut operator = Operator::of(&server);
        operator.fly(mission_count);
        Self {
            server,
            _operator: operator,
            mission_count,
        }
    }

    fn verify_millis(&self) -> f64 {
        let mut checks = CheckServiceClient::new(self.server.api.channel.clone());
        let request = v1::VerifyRequest {
            pods: Some(v1::PodSelector {
                all: true,
                numbers: Vec::new(),
            }),
            expectations: vec![v1::Expectation {
                assertion: Some(Assertion::Rule(v1::Rule::All.into())),
            }],
            ..Default::default()
        };
        millis(|| {
            let response = patiently(checks.verify(request)).unwrap().into_inner();
            assert_eq!(response.mission_count, Some(self.mission_count));
        })
    }
}

fn memory() {
    let server = Server::start("--pods 2 --no-manage");
    let mut operator = Operator::of(&server);
    for point in 1..=MEMORY_POINTS {
        operator.fly(MISSIONS_BETWEEN_POINTS);
        let resident_mib = f64::from(memory_kib(&server.process, "VmRSS")) / 1024.0;
        let mission_count = point * MISSIONS_BETWEEN_POINTS;
        report(
            &format!("resident memory after {mission_count} missions of two pods, MiB"),
            format!("{resident_mib:.1}"),
        );
    }
    let list = server
        .api
        .ok("MissionService/ListMissions", json!({"pageSize": 1}));
    let dropped = list["dropped"]["count"].as_str().unwrap_or("0");
    report("missions dropped by then", dropped);
}
