use super::peaks::Peaks;
use super::*;
use crate::api::duration_to_proto;

const FAULT: u32 = 7;
const CONNECTION: ConnectionId = 1;

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// A pod with one Munga connection, which syncs after each input as the runtime does.
struct Bench {
    health: Health,
    age: Duration,
    is_reachable: bool,
    is_game_idle: bool,
    faults: Vec<u32>,
    in_use: Vec<ConnectionId>,
    notices: Vec<String>,
}

impl Bench {
    fn new() -> Self {
        let mut bench = Self {
            health: Health::default(),
            age: Duration::ZERO,
            is_reachable: true,
            is_game_idle: true,
            faults: Vec::new(),
            in_use: vec![CONNECTION],
            notices: Vec::new(),
        };
        bench.pass(1);
        bench.health.connect(Link::Munga);
        bench.health.accepted(Link::Munga, 1);
        bench.sync();
        bench
    }

    /// A console that has polled ten times, every 100 ms.
    fn steady() -> Self {
        let mut bench = Self::new();
        bench.poll(10, 100);
        bench
    }

    fn pass(&mut self, millis: u64) {
        self.age += ms(millis);
        self.health.set_age(self.age);
    }

    fn sync(&mut self) {
        let conditions = Conditions {
            is_reachable: self.is_reachable,
            is_game_idle: self.is_game_idle,
            has_link_fault: !self.faults.is_empty(),
            faults: &self.faults,
            in_use: &self.in_use,
        };
        self.health.sync(Link::Munga, &conditions);
    }

    fn poll(&mut self, times: usize, interval: u64) {
        for _ in 0..times {
            self.pass(interval);
            if !self.faults.is_empty() || !self.health.try_query(self.age) {
                self.notices.extend(self.health.query().map(|it| it.text));
                self.sync();
            }
        }
    }

    fn hold(&mut self, time: Option<Duration>) {
        self.faults = vec![FAULT];
        self.health.hold(Link::Munga, CONNECTION, FAULT, time);
        self.sync();
    }

    fn since(&self, start: Duration) -> Figures {
        self.health.figures(start, self.age).remove(0)
    }

    fn longest_silence(&self, start: Duration) -> Duration {
        let figures = self.since(start);
        let past = figures.past_silence.map(|it| it.value);
        figures.present_silence.max(past.unwrap_or_default())
    }

    fn rate(&self, start: Duration) -> u64 {
        self.since(start).rate.map_or(0, |it| it.value)
    }

    fn status(&self) -> v1::LinkHealth {
        self.health.status(self.age).remove(0)
    }
}

#[test]
fn peaks_give_the_largest_value_since_any_time() {
    let values = Vec::from_iter((1..=2000u64).map(|time| time * time * 7919 % 1009));
    let mut peaks = Peaks::default();
    for (time, value) in (1..).zip(&values) {
        peaks.push(time, *value);
    }
    for start in 0..values.len() {
        let found = peaks.after(start as u64).next().map(|it| it.value);
        assert_eq!(found, values[start..].iter().max().copied());
    }
}

#[test]
fn a_long_fall_is_bounded_and_keeps_its_largest_and_newest_values() {
    let mut peaks = Peaks::default();
    for time in 1..=1000 {
        peaks.push(time, 2000 - time);
    }
    let kept = Vec::from_iter(peaks.after(0).map(|it| it.value));
    assert_eq!((kept.len(), kept[0], kept[63]), (64, 1999, 1000));
}

#[test]
fn a_freeze_is_flagged_then_noted_and_is_clipped_to_the_span() {
    let mut bench = Bench::steady();
    bench.pass(500);
    assert!(!bench.status().silent);
    bench.pass(11_500);
    assert!(bench.status().silent);
    let during = bench.age;
    assert_eq!(bench.longest_silence(during), ms(12_000));
    bench.poll(1, 300);
    let after = bench.age;
    bench.poll(3, 100);
    let notice = "the console is back after 12s 300ms of silence on the Munga link, which it usually polls every 100ms";
    assert_eq!(bench.notices, [notice]);
    assert_eq!(bench.longest_silence(ms(0)), ms(12_300));
    assert_eq!(bench.longest_silence(during), ms(300));
    assert_eq!(bench.longest_silence(after), ms(100));
    assert_eq!(
        bench.status().usual_interval,
        Some(duration_to_proto(ms(100)))
    );
}

#[test]
fn a_console_without_a_timer_gets_no_notice() {
    let mut bench = Bench::new();
    bench.poll(100, 1);
    bench.poll(1, 5000);
    assert!(bench.notices.is_empty());
    assert_eq!(bench.longest_silence(ms(0)), ms(5000));
}

#[test]
fn a_console_that_must_reconnect_gets_ten_seconds_or_as_long_as_the_outage_took() {
    for (outage, allowed) in [(0, 10_000), (30_000, 30_000), (600_000, 60_000)] {
        let mut bench = Bench::steady();
        bench.in_use.clear();
        bench.is_reachable = outage == 0;
        bench.sync();
        bench.pass(outage);
        bench.is_reachable = true;
        bench.sync();
        bench.pass(allowed);
        assert!(bench.status().overdue && !bench.status().silent, "{outage}");
        bench.pass(1);
        assert!(bench.status().silent, "{outage}");
    }
}

#[test]
fn a_console_that_was_started_again_is_not_silent_before_its_first_poll() {
    let mut bench = Bench::steady();
    bench.in_use.clear();
    bench.sync();
    bench.pass(100);
    bench.in_use.push(CONNECTION + 1);
    bench.health.connect(Link::Munga);
    bench.health.accepted(Link::Munga, 1);
    bench.sync();
    bench.pass(3000);
    assert!(!bench.status().silent);
    bench.poll(3, 100);
    assert_eq!(
        bench.status().since_first_poll,
        Some(duration_to_proto(ms(3300)))
    );
}

#[test]
fn a_freeze_is_noted_even_if_the_console_reconnects_as_it_wakes_up() {
    let mut bench = Bench::steady();
    bench.pass(12_000);
    bench.in_use.clear();
    bench.sync();
    bench.pass(200);
    bench.health.connect(Link::Munga);
    bench.in_use.push(CONNECTION + 1);
    bench.sync();
    assert!(!bench.health.try_query(bench.age));
    assert_eq!(bench.health.query().unwrap().frozen_link(), Link::Munga);
    bench.poll(3, 100);
    assert!(bench.notices.is_empty());
}

#[test]
fn the_wait_for_a_slow_call_is_no_silence() {
    let mut bench = Bench::new();
    let sync = |health: &mut Health| {
        let conditions = Conditions {
            is_reachable: true,
            has_link_fault: false,
            is_game_idle: true,
            faults: &[],
            in_use: &[CONNECTION],
        };
        health.sync(Link::Launcher, &conditions);
    };
    for _ in 0..10 {
        bench.pass(100);
        bench.health.call(Some(Method::Ping));
    }
    bench.health.set_call_in_progress(CONNECTION, true);
    sync(&mut bench.health);
    bench.pass(30_000);
    assert!(!bench.health.status(bench.age)[1].silent);
    bench.health.set_call_in_progress(CONNECTION, false);
    sync(&mut bench.health);
    bench.pass(100);
    assert_eq!(bench.health.call(Some(Method::Ping)), None);
}

#[test]
fn the_pace_of_an_idle_console_says_what_is_a_silence() {
    let mut script = Bench::new();
    script.is_game_idle = false;
    script.sync();
    script.poll(50, 20);
    script.pass(60_000);
    assert!(!script.status().silent, "it polls only while it waits");

    let mut two_paces = Bench::new();
    two_paces.poll(10, 3000);
    two_paces.is_game_idle = false;
    two_paces.sync();
    two_paces.poll(50, 50);
    two_paces.pass(15_000);
    assert!(!two_paces.status().silent);
    two_paces.pass(1);
    assert!(two_paces.status().silent);
}

#[test]
fn silence_starts_again_once_the_pod_can_be_reached() {
    let mut bench = Bench::steady();
    bench.pass(90);
    bench.is_reachable = false;
    bench.sync();
    bench.pass(60_000);
    bench.is_reachable = true;
    bench.sync();
    bench.pass(90);
    assert_eq!(bench.longest_silence(ms(0)), ms(100));
    bench.pass(910);
    assert_eq!(bench.longest_silence(ms(0)), ms(1000));
}

#[test]
fn a_hold_ends_with_its_time_its_fault_or_its_connection() {
    let endings: [fn(&mut Bench); 3] = [
        |bench| bench.pass(3000),
        |bench| bench.faults.clear(),
        |bench| bench.in_use.clear(),
    ];
    for end in endings {
        let mut bench = Bench::steady();
        bench.hold(Some(ms(5000)));
        bench.pass(2000);
        end(&mut bench);
        bench.sync();
        bench.pass(700);
        assert_eq!(bench.longest_silence(ms(0)), ms(700));
    }
}

#[test]
fn a_withheld_answer_excuses_the_wait_until_the_next_poll() {
    let mut bench = Bench::steady();
    bench.faults = vec![FAULT];
    bench.health.withhold_answer(Link::Munga, CONNECTION);
    bench.sync();
    bench.poll(1, 5000);
    bench.pass(700);
    assert_eq!(bench.longest_silence(ms(0)), ms(700));
}

#[test]
fn polls_that_a_stall_held_are_no_burst() {
    let mut bench = Bench::steady();
    bench.hold(None);
    bench.pass(10_000);
    bench.faults.clear();
    bench.sync();
    bench.poll(100, 0);
    assert_eq!(bench.rate(ms(0)), 10);
    bench.pass(1000);
    bench.poll(100, 0);
    assert_eq!(bench.rate(ms(0)), 100);
}

#[test]
fn a_storm_counts_on_its_own_side_of_a_start_within_its_second() {
    let mut bench = Bench::new();
    bench.poll(2, 100);
    let before = bench.age;
    bench.poll(500, 1);
    let after = bench.age;
    bench.poll(2, 100);
    assert_eq!(bench.rate(ms(0)), 505);
    assert_eq!(bench.rate(before), 497);
    assert!(bench.rate(after) <= 2);
}

#[test]
fn connections_that_close_within_a_span_count_in_it() {
    let mut bench = Bench::new();
    bench.health.accepted(Link::Munga, 3);
    let while_open = bench.age;
    bench.pass(10);
    bench.sync();
    assert_eq!(bench.since(while_open).connections.unwrap().value, 3);
    assert_eq!(bench.since(bench.age).connections, None);
}

#[test]
fn a_launcher_is_polled_after_a_ping_or_three_reads() {
    let is_polled = |method, times| {
        let mut health = Health::default();
        for _ in 0..times {
            health.call(Some(method));
        }
        health.has_polls()
    };
    assert!(is_polled(Method::Ping, 1));
    assert!(!is_polled(Method::GetVolume, 2));
    assert!(is_polled(Method::GetLaunchedApps, 3));
    assert!(!is_polled(Method::GetInstallProgress, 50));
}
