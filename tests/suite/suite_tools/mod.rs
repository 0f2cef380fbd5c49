//! What a test suite leans on: clocks, Verify and Restore.

mod clocks;
mod empty;
mod input;
mod restore;
mod rules;
mod verify;

use crate::support::*;

fn verify(server: &Server, expectation: Value) -> Result<(), String> {
    let result = server.api.call(
        "CheckService/Verify",
        json!({"expectations": [expectation]}),
    );
    result
        .map(drop)
        .map_err(|status| format!("{}: {}", reason_of(&status), status.message()))
}

fn message(name: &str) -> Value {
    json!({"message": format!("MUNGA_MESSAGE_{name}")})
}

/// A pod that has been sent an egg, Run and Abort.
fn flown() -> (Server, Console) {
    let server = Server::paused("");
    let mut console = server.console(1);
    console.load(&egg(&["127.0.0.1"]));
    server.advance(1, "1s");
    console.send("Run");
    console.send("Abort");
    (server, console)
}

#[test]
fn an_impossible_clock_value_or_assertion_is_refused_by_its_field() {
    let server = Server::paused("");
    let cursor = server.cursor();
    let count = |count: Value| json!({"expectations": [{"count": count}]});
    for (method, request, field) in [
        ("ClockService/SetClockSpeed", json!({"speed": 0}), "speed"),
        (
            "ClockService/SetClockSpeed",
            json!({"speed": "NaN"}),
            "speed",
        ),
        (
            "ClockService/AdvanceClock",
            json!({"duration": "-1s"}),
            "duration",
        ),
        (
            "ClockService/AdvanceClock",
            json!({"duration": "315576000000s"}),
            "duration",
        ),
        ("ClockService/AdvanceClock", json!({}), "amount"),
        (
            "FleetService/UpdateSettings",
            json!({"settings": {"timings": {"beacon": "0s"}}}),
            "timings.beacon",
        ),
        ("CheckService/Wait", json!({}), "condition"),
        (
            "CheckService/Wait",
            json!({"condition": {"state": 99}}),
            "condition.state",
        ),
        ("CheckService/Verify", json!({}), "expectations"),
        (
            "CheckService/Verify",
            count(json!({})),
            "expectations[0].count.event",
        ),
        (
            "CheckService/Verify",
            count(json!({"event": message("STATE_QUERY")})),
            "expectations[0].count.event.message",
        ),
        (
            "CheckService/Verify",
            count(json!({"event": {"method": "Lunch"}})),
            "expectations[0].count.event.method",
        ),
        (
            "CheckService/Verify",
            count(json!({"event": message("RUN"), "atLeast": 2, "atMost": 1})),
            "expectations[0].count.at_most",
        ),
    ] {
        let refusal = server.api.refused(method, request, "INVALID_FIELD");
        assert!(refusal.starts_with(&format!("{field}: ")), "{refusal}");
    }
    assert_eq!(server.cursor(), cursor);
}
