//! Verify and a clock advance, with a console on each pod and nothing waiting in its socket.

use vpod::api::v1::check_service_client::CheckServiceClient;
use vpod::api::v1::clock_service_client::ClockServiceClient;
use vpod::api::v1::{self, advance_clock_request::Amount, expectation::Assertion};

use crate::baselines;
use crate::figures::{compare, median_micros, millis};
use crate::support::*;

pub fn measure() {
    let empty_call = baselines::empty_call();
    for (count, name) in [(1, "one pod"), (64, "64 pods")] {
        let server = Server::paused(&format!("--pods {count} --no-manage"));
        let mut consoles = Vec::from_iter((1..=count).map(|pod| server.console(pod)));
        for console in &mut consoles {
            assert_eq!(console.state(), "WaitingForEgg");
        }
        let pods = Some(v1::PodSelector {
            all: true,
            numbers: Vec::new(),
        });

        // This comes first, because each advance makes the history longer.
        let checks = CheckServiceClient::new(server.api.channel.clone());
        let request = v1::VerifyRequest {
            pods: pods.clone(),
            expectations: vec![v1::Expectation {
                assertion: Some(Assertion::NothingUnexpected(true)),
            }],
            ..Default::default()
        };
        let verify = || millis(|| patiently(checks.clone().verify(request.clone())).unwrap());
        compare(
            &format!("Verify of {name}, µs"),
            7,
            || median_micros(verify),
            || median_micros(&empty_call),
        );

        let clocks = ClockServiceClient::new(server.api.channel.clone());
        let request = v1::AdvanceClockRequest {
            pods,
            amount: Some(Amount::Duration("0.001s".parse().unwrap())),
            ..Default::default()
        };
        let advance =
            || millis(|| patiently(clocks.clone().advance_clock(request.clone())).unwrap());
        compare(
            &format!("clock advance of {name}, µs"),
            7,
            || median_micros(advance),
            || median_micros(&empty_call),
        );
    }
}
