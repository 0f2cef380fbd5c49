use std::time::Duration;

use super::*;
use crate::api::duration_to_proto;
use crate::api::v1::{
    MissionState, MungaMessage, event::Detail, fault::Effect, fault_event::Change,
};

#[derive(Default)]
struct Bench {
    alerts: PastAlerts,
    millis: u64,
}

impl Bench {
    fn time(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(self.millis)
    }

    fn after(&mut self, millis: u64, pod: u32, detail: Detail) {
        self.millis += millis;
        let cursor = self.millis.to_string();
        self.alerts
            .observe(pod, self.time(), || cursor.clone(), &detail);
    }

    fn shown(&self, pod: u32) -> Vec<(Cause, &str, u32)> {
        let alerts = self.alerts.of(pod).iter();
        alerts
            .map(|it| (it.cause(), &*it.title, it.count))
            .collect()
    }
}

fn stray(message: MungaMessage) -> Detail {
    Detail::Frame(v1::FrameEvent {
        message: message.into(),
        note: "in WaitingForEgg".to_owned(),
        unexpected: true,
        ..Default::default()
    })
}

fn state(state: MissionState) -> Detail {
    Detail::State(v1::StateEvent {
        state: state.into(),
        ..Default::default()
    })
}

fn fault(change: Change, effect: Effect) -> Detail {
    let fault = v1::Fault {
        id: 1,
        fire_count: 1,
        description: "it".to_owned(),
        effect: Some(effect),
        ..Default::default()
    };
    Detail::Fault(v1::FaultEvent {
        change: change.into(),
        fault: Some(Box::new(fault)),
    })
}

fn egg_naming(pod: u32, missed_polls: Option<u32>) -> Detail {
    Detail::Egg(v1::EggEvent {
        summary: Some(Default::default()),
        pilots: vec![v1::EggPilot {
            pod,
            missed_polls,
            ..Default::default()
        }],
        ..Default::default()
    })
}

const STRAY_RUN: &str = "console sent Run in WaitingForEgg";

#[test]
fn a_stray_run_is_a_mistake_and_a_stray_stop_or_abort_is_none() {
    let mut bench = Bench::default();
    for message in [
        MungaMessage::Stop,
        MungaMessage::Run,
        MungaMessage::Abort,
        MungaMessage::Run,
    ] {
        bench.after(1, 1, stray(message));
    }
    assert_eq!(bench.shown(1), [(Cause::Console, STRAY_RUN, 2)]);
}

#[test]
fn a_run_to_a_pod_that_was_reset_is_a_mistake_only_once_the_console_knows() {
    let mut bench = Bench::default();
    bench.after(1, 1, state(MissionState::WaitingForLaunch));
    bench.after(1, 1, state(MissionState::WaitingForEgg));
    bench.after(5000, 1, stray(MungaMessage::Run));
    bench.after(1, 1, Detail::Report(Default::default()));
    bench.after(900, 1, stray(MungaMessage::Run));
    assert_eq!(bench.shown(1), []);
    bench.after(200, 1, stray(MungaMessage::Run));
    assert_eq!(bench.shown(1), [(Cause::Console, STRAY_RUN, 1)]);
}

#[test]
fn a_stray_message_is_put_down_to_a_recent_fault_or_a_standing_stall() {
    let half_a_minute = Effect::Stall(v1::StallFault {
        duration: Some(duration_to_proto(Duration::from_secs(30))),
    });
    for (effect, millis, cause) in [
        (half_a_minute.clone(), 39_000, Cause::Fault),
        (half_a_minute, 41_000, Cause::Console),
        (Effect::Ignore(Default::default()), 9_000, Cause::Fault),
        (Effect::Ignore(Default::default()), 11_000, Cause::Console),
        (Effect::Stall(Default::default()), 60_000, Cause::Fault),
    ] {
        let mut bench = Bench::default();
        bench.after(1, 1, fault(Change::Fired, effect));
        bench.after(millis, 1, stray(MungaMessage::Run));
        assert_eq!(bench.shown(1)[0].0, cause, "after {millis} ms");
    }
}

#[test]
fn stalls_that_overlap_excuse_a_stray_message_until_both_are_over() {
    let mut bench = Bench::default();
    for seconds in [30, 20] {
        let duration = Some(duration_to_proto(Duration::from_secs(seconds)));
        bench.after(
            1,
            1,
            fault(Change::Fired, Effect::Stall(v1::StallFault { duration })),
        );
    }
    bench.after(55_000, 1, stray(MungaMessage::Run));
    assert_eq!(bench.shown(1)[0].0, Cause::Fault);
}

#[test]
fn a_stall_that_is_removed_early_excuses_nothing_until_its_planned_end() {
    let mut bench = Bench::default();
    let duration = Some(duration_to_proto(Duration::from_secs(3600)));
    let stall = Effect::Stall(v1::StallFault { duration });
    bench.after(1, 1, fault(Change::Fired, stall.clone()));
    bench.after(1000, 1, fault(Change::Removed, stall));
    bench.after(11_000, 1, stray(MungaMessage::Run));
    assert_eq!(bench.shown(1), [(Cause::Console, STRAY_RUN, 1)]);
}

#[test]
fn a_crash_stays_until_its_fault_is_removed() {
    let mut bench = Bench::default();
    bench.after(
        1,
        1,
        fault(Change::Fired, Effect::Crash(Default::default())),
    );
    assert_eq!(bench.shown(1), [(Cause::Fault, "fault fired: it", 1)]);
    bench.after(
        1,
        1,
        fault(Change::Removed, Effect::Crash(Default::default())),
    );
    assert_eq!(bench.shown(1), []);
}

#[test]
fn a_dead_pilot_counts_once_for_a_load_and_only_if_the_console_could_have_noticed() {
    for (downtime, missed_polls, count) in [
        (1000, Some(10), 0),
        (3000, Some(3), 0),
        (3000, Some(4), 1),
        (9000, None, 0),
        (11_000, None, 1),
    ] {
        let mut bench = Bench::default();
        bench.after(1, 3, Detail::Game(Default::default()));
        bench.after(downtime, 1, egg_naming(3, missed_polls));
        bench.after(1, 2, egg_naming(3, missed_polls));
        let counted: u32 = bench.shown(3).iter().map(|it| it.2).sum();
        assert_eq!(
            counted, count,
            "down for {downtime} ms, {missed_polls:?} polls"
        );
    }
}

#[test]
fn an_egg_that_a_stall_has_held_may_name_a_pod_that_has_died_since() {
    let mut bench = Bench::default();
    bench.after(
        1,
        1,
        fault(Change::Fired, Effect::Stall(Default::default())),
    );
    bench.after(1, 3, Detail::Game(Default::default()));
    bench.after(
        5000,
        1,
        fault(Change::Removed, Effect::Stall(Default::default())),
    );
    bench.after(1, 1, egg_naming(3, Some(50)));
    assert_eq!(bench.shown(3), []);
}

#[test]
fn a_thousand_breaches_are_one_alert_and_a_dismissal_keeps_a_later_one() {
    let mut bench = Bench::default();
    for mission in (1..=1000).flat_map(|number| [number, number]) {
        let breach = v1::Breach {
            rule: "launch-barrier".to_owned(),
            cursor: format!("boot-{mission}"),
            mission,
            ..Default::default()
        };
        bench.alerts.add_breach(1, &breach, bench.time());
    }
    assert_eq!(
        bench.shown(1),
        [(Cause::Console, "console launched too early", 1000)]
    );
    assert!(!bench.alerts.dismiss(1, "boot-999"));
    assert!(bench.alerts.dismiss(1, "boot-1000"));
    assert_eq!(bench.shown(1), []);
}

#[test]
fn an_unconnected_silence_is_an_alert_only_while_the_same_console_polls_on() {
    let seconds = |count| Some(duration_to_proto(Duration::from_secs(count)));
    let has_alert = |holder: &str, since_first_poll, since_last_poll| {
        let other = v1::LinkHealth {
            usual_interval: seconds(1),
            since_first_poll: seconds(since_first_poll),
            since_last_poll: seconds(since_last_poll),
            ..Default::default()
        };
        let mut pollers = Pollers::default();
        pollers.add(holder, &[other]);
        let silent = v1::LinkHealth {
            silent: true,
            usual_interval: seconds(1),
            since_last_poll: seconds(20),
            ..Default::default()
        };
        let mut pod = v1::Pod {
            health: vec![silent],
            ..Default::default()
        };
        add_present_alerts(&mut pod, &pollers);
        !pod.alerts.is_empty()
    };
    assert!(has_alert("", 60, 0));
    assert!(!has_alert("", 60, 19), "the console was closed");
    assert!(!has_alert("", 10, 0), "another console has started since");
    assert!(!has_alert("", 21, 0), "it started as the first one closed");
    assert!(!has_alert("ci", 60, 0), "the other is that of a lease");
}
