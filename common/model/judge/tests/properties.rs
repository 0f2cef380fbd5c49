//! What holds of every simulated day. Set `VPOD_JUDGE_SEEDS` to a range such as `0..5000` to try
//! other seeds than the usual ones.

use std::ops::Range;
use std::time::Duration;

use strum::VariantArray;

use super::day::Day;
use super::plan::{Mistake, Plan};

const AT_ONCE: Duration = Duration::ZERO;
const AGES: [Duration; 2] = [Duration::from_secs(15), Duration::from_secs(8 * 3600)];

/// These days have rare races, such as an Abort that overtakes an egg on another server, or a Run
/// that a stall holds until the next mission. A change to the simulation gives other days.
const RARE_CALM_DAYS: [u64; 2] = [54, 122];
const RARE_TROUBLED_DAYS: [u64; 12] = [
    79, 137, 314, 377, 1042, 1095, 1166, 1256, 1632, 2749, 3059, 6276,
];

fn seeds(count: u64) -> Range<u64> {
    let Ok(range) = std::env::var("VPOD_JUDGE_SEEDS") else {
        return 0..count;
    };
    let (start, end) = range.split_once("..").expect("a range such as 0..5000");
    start.parse().unwrap()..end.parse().unwrap()
}

fn require_true_flight_counts(day: &Day) {
    for place in &day.site.places {
        let pod = place.spec.number;
        let counted = day.site.servers[place.server]
            .judge
            .flights(pod, None)
            .count;
        day.require(counted == place.flights, || {
            format!("pod {pod} flew {} times, not {counted}", place.flights)
        });
    }
}

#[test]
fn a_calm_day_has_no_finding_and_its_missions_are_counted() {
    for seed in seeds(30).chain(RARE_CALM_DAYS) {
        let day = Day::run(Plan::calm(seed));
        let verdict = day.verdict(AT_ONCE);
        let is_clean = verdict.breaches.is_empty() && verdict.doubts.is_empty();
        day.require(is_clean, || format!("a finding: {verdict:#?}"));
        let flown = day.plan.rounds as usize * day.plan.policies.len();
        let is_counted = verdict.mission_count == flown && day.site.loads.len() == flown;
        day.require(is_counted, || format!("not {flown} missions: {verdict:#?}"));
        require_true_flight_counts(&day);
    }
}

#[test]
fn no_trouble_gets_a_sound_console_accused_at_any_age() {
    for seed in seeds(70).chain(RARE_TROUBLED_DAYS) {
        let day = Day::run(Plan::troubled(seed));
        for age in [AT_ONCE].into_iter().chain(AGES) {
            let verdict = day.verdict(age);
            day.require(verdict.breaches.is_empty(), || {
                format!("accused after {age:?}: {:#?}", verdict.breaches)
            });
        }
        require_true_flight_counts(&day);
    }
}

#[test]
fn each_planted_mistake_breaks_its_rule_and_no_other() {
    for seed in seeds(10) {
        for mistake in Mistake::VARIANTS {
            let day = Day::run(Plan::with_mistake(seed, *mistake));
            let rule = mistake.rule().name();
            let verdict = day.verdict(AT_ONCE);
            let is_found = verdict.broken_rules() == [rule];
            day.require(is_found, || format!("not just {rule}: {verdict:#?}"));
            require_true_flight_counts(&day);

            // In a lab a breach may become a doubt, since the clocks may have drifted.
            for age in AGES {
                let later = day.verdict(age);
                let is_doubted = day.plan.servers > 1
                    && later.breaches.is_empty()
                    && later.doubts.iter().any(|(doubted, _)| doubted == rule);
                day.require(later.broken_rules() == [rule] || is_doubted, || {
                    format!("another verdict after {age:?}: {later:#?}")
                });
            }
        }
    }
}

#[test]
fn a_server_announces_a_breach_once() {
    for (seed, mistake) in (0..).zip(Mistake::VARIANTS) {
        let day = Day::run(Plan {
            servers: 1,
            rounds: 6,
            ..Plan::with_mistake(seed, *mistake)
        });
        let announced = &day.site.servers[0].announced;
        let is_once = matches!(&announced[..], [only] if only.rule == mistake.rule().name());
        day.require(is_once, || format!("announced: {announced:#?}"));
    }
}

#[test]
fn dropping_old_sound_missions_changes_no_verdict() {
    for seed in seeds(2) {
        let mistake = Mistake::VARIANTS[seed as usize * 4 % Mistake::VARIANTS.len()];
        let mut plan = Plan::with_mistake(seed, mistake);
        plan.policies.truncate(1);
        plan.servers = 1;
        plan.rounds = 100;
        let whole = Day::run(plan.clone());
        let missions = whole.site.servers[0].judge.missions().by_number(..);
        plan.capacity = missions.take(80).map(|it| it.size()).sum();
        let day = Day::run(plan);
        let dropped = day.site.servers[0].judge.missions().dropped_after(0);
        let are_sound = dropped.is_some_and(|it| it.count > 0 && it.broken_count == 0);
        day.require(are_sound, || format!("dropped: {dropped:?}"));
        let verdict = day.verdict(AT_ONCE);
        let expected = whole.verdict(AT_ONCE);
        day.require(verdict == expected, || {
            format!("{verdict:#?}, not {expected:#?}")
        });
        require_true_flight_counts(&day);
    }
}
