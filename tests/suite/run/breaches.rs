//! A report tells each breach once, with its mission's number.

use super::explore::explore;
use super::*;

/// Flies a mission whose egg names a pilot that is no pod.
const CARELESS: &str = "write-egg egg $VPOD_LEASED_ADDRESSES 192.0.2.1 ; \
    vpodctl console mission --egg egg --drive-clock";

#[track_caller]
fn assert_told_once(ran: &Ran) {
    let said = ran.to_string();
    assert_eq!(said.matches("live-pilots is broken").count(), 1, "{said}");
    assert_has(&said, "mission 1");
}

#[test]
fn a_run_tells_a_breach_once_whatever_failed() {
    let home = TempDir::new().unwrap();
    let home = home.path();
    for expectation in ["verify --rule live-pilots", "verify --flew 2"] {
        let scenario = format!("expect = ['missions --broken', '{expectation}']");
        fs::write(home.join("s.toml"), scenario).unwrap();
        let ran = run(&mut ctl(home, "run --pods 1 --scenario s.toml", CARELESS));
        assert_told_once(&ran);
        assert_has(&ran.to_string(), "broke live-pilots");
        ran.fails(3);
    }
}

#[test]
fn an_exploration_tells_a_breach_once_whatever_failed() {
    let home = TempDir::new().unwrap();
    for (exit, code) in [("exit 0", 3), ("exit 1", 1)] {
        let script = format!("{CARELESS} ; {exit}");
        let ran = run(&mut explore(home.path(), "--pods 1 --only slice", &script));
        assert_told_once(&ran);
        ran.fails(code);
    }
}
