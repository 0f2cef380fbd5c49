//! The cases that follow from one that showed nothing: a longer outage, the same fault several times,
//! a reply that comes just too late, and a second fault in the console's recovery.

use std::collections::BTreeSet;
use std::time::Duration;

use super::catalog::{self, Tier};
use super::fault_builder::{FaultBuilder, whole_millis};
use super::{Case, Cause, Class, Injection, Round};
use crate::api::v1::fault::Effect;
use crate::api::v1::{self, Direction, Link};
use crate::client::control::Action;
use crate::client::explore::baseline::Baseline;
use crate::client::explore::record::{Occurrence, PodRecord, Point, Record};
use crate::client::run::habits::{Habits, round_up};
use crate::client::testbed::PodIndex;

const LONG_OUTAGE_PERIODS: u32 = 300;
/// A long outage lasts at least this many periods, even if that takes longer than the usual maximum.
const MIN_LONG_OUTAGE_PERIODS: u32 = 30;
const MAX_LONG_OUTAGE: Duration = Duration::from_secs(120);
const REPETITIONS: usize = 3;
/// A console that reacts sooner than this has not waited for the reply at all.
const MIN_PATIENCE: Duration = Duration::from_millis(30);

/// Derives follow-ups, and remembers which it has made, so that each kind comes once.
#[derive(Default)]
pub struct FollowUps {
    long_outages: BTreeSet<(Cause, Link)>,
    repetitions: BTreeSet<Cause>,
    late_replies: BTreeSet<String>,
    /// Each recovery point, with whether it was on the pod of the fault before it.
    recoveries: BTreeSet<(Point, bool)>,
    recoveries_by_cause: BTreeSet<(Point, bool, Cause)>,
}

/// The cases with one fault more, in two ranks.
#[derive(Default)]
pub struct DeeperCases {
    /// These strike at a point that no earlier case has reached in this way.
    pub novel: Vec<Case>,
    /// These strike at such a point after another kind of fault.
    pub variants: Vec<Case>,
}

fn only_injection(case: &Case) -> Option<(&Round, &Injection)> {
    match &case.rounds[..] {
        [round] if round.injections.len() == 1 => Some((round, &round.injections[0])),
        _ => None,
    }
}

pub fn has_a_long_form(case: &Case) -> bool {
    only_injection(case).is_some_and(|(round, injection)| {
        let is_outage = matches!(injection.action, Action::PowerOff)
            || matches!(injection.effect(), Some(Effect::Stall(_)));
        is_outage && !round.watch_time.is_zero() && !round.is_long && !injection.is_passing()
    })
}

pub fn long_outage_time(habits: &Habits) -> Duration {
    let usual = (LONG_OUTAGE_PERIODS * habits.period()).min(MAX_LONG_OUTAGE);
    round_up(usual.max(MIN_LONG_OUTAGE_PERIODS * habits.period()))
}

impl FollowUps {
    /// A console may retry for a while and then give up, or wait ever longer between its tries.
    pub fn long_outage(&mut self, case: &Case, baseline: &Baseline) -> Option<Case> {
        let habits = baseline.habits.as_ref()?;
        let (round, injection) = only_injection(case)?;
        if !has_a_long_form(case)
            || !self
                .long_outages
                .insert((injection.cause(), injection.link()))
        {
            return None;
        }
        let long = Round {
            watch_time: long_outage_time(habits),
            is_long: true,
            ..round.clone()
        };
        Some(long.into())
    }

    /// A console may lose a little with each failure, or count its failures and never start afresh.
    pub fn repetition(&mut self, case: &Case, baseline: &Baseline) -> Option<Case> {
        let (round, injection) = only_injection(case)?;
        let cause = injection.cause();
        let is_a_failure = matches!(
            cause,
            Cause::LostPod
                | Cause::StuckPod
                | Cause::FailedInstall
                | Cause::FailedCall
                | Cause::LostMessage
        );
        let is_plain = baseline.habits.is_some() && !round.is_long && !round.restart_console;
        if !is_a_failure || !is_plain || !self.repetitions.insert(cause) {
            return None;
        }
        let rounds = vec![round.clone(); REPETITIONS];
        Some(Case { rounds })
    }

    /// After a reply that never came, this has the same reply come just after the console has given
    /// up waiting for it.
    pub fn late_reply(&mut self, case: &Case, record: &Record) -> Option<Case> {
        let (round, injection) = only_injection(case)?;
        let pod = &record.pods[&injection.pod];
        let patience = record.patience.filter(|it| *it >= MIN_PATIENCE)?;
        let lateness = round_up(patience.mul_f64(1.1) + Duration::from_millis(10));
        let mut late = FaultBuilder(injection.fault()?.clone());
        match injection.effect()? {
            Effect::Stall(stall) if stall.duration.is_none() && injection.is_passing() => {
                let duration = whole_millis(lateness);
                late.0.effect = Some(Effect::Stall(v1::StallFault { duration }));
                late = late.direction(Direction::FromPod);
            }
            Effect::DropEggAck(_) if injection.is_passing() => {
                // This delay runs on the pod's clock.
                let speed = pod.status.clock.map_or(1.0, |clock| clock.speed);
                let delay = whole_millis(lateness.mul_f64(speed));
                late.0.effect = Some(Effect::DelayEggAck(v1::DelayEggAckFault { delay }));
            }
            _ => return None,
        }
        // The same point on another pod or in another mission needs no case of its own.
        let mut point = injection.fault()?.clone();
        point.trigger.get_or_insert_default().skip = 0;
        if !self.late_replies.insert(format!("{point:?}")) {
            return None;
        }
        let mut round = round.clone();
        round.injections[0].action = late.into();
        Some(round.into())
    }

    /// Adds a fault at each point that the console reached only because of the case's faults.
    pub fn add_deeper(
        &mut self,
        case: &Case,
        record: &Record,
        baseline: &Baseline,
        deeper: &mut DeeperCases,
    ) {
        let [round] = &case.rounds[..] else {
            return;
        };
        let Some(last) = round.injections.last() else {
            return;
        };
        if round.class() != Class::Harmful || round.is_long || round.restart_console {
            return;
        }
        let faulty = round.faulty_pods();
        let is_healthy = |index: &&PodIndex| !faulty.contains(index);
        let first_healthy = record.pods.keys().find(is_healthy);
        for &pod in [Some(&last.pod), first_healthy].into_iter().flatten() {
            let own = &record.pods[&pod];
            let settings = own.status.settings.clone().unwrap_or_default();
            for occurrence in recovery_points(own, &baseline.first().pods[&pod]) {
                let point = kind_of(&occurrence.point);
                let is_same_pod = pod == last.pod;
                let by_cause = (point.clone(), is_same_pod, last.cause());
                if !self.recoveries_by_cause.insert(by_cause) {
                    continue;
                }
                let cases = if self.recoveries.insert((point, is_same_pod)) {
                    &mut deeper.novel
                } else {
                    &mut deeper.variants
                };
                for (tier, action) in catalog::at(occurrence, &settings) {
                    let injection = Injection { pod, action };
                    let is_likely = tier <= Tier::Core || is_clean_up(&occurrence.point);
                    if is_likely && injection.cause().class() == Class::Harmful {
                        let mut round = round.clone();
                        round.injections.push(injection);
                        cases.push(round.into());
                    }
                }
            }
        }
    }
}

/// The first occurrence after the fault of each point that came more often than with no fault.
fn recovery_points<'a>(own: &'a PodRecord, healthy: &PodRecord) -> Vec<&'a Occurrence> {
    let mut seen = BTreeSet::new();
    let mut found = Vec::new();
    for occurrence in own.occurrences.iter().filter(|it| it.is_after_fault) {
        let point = &occurrence.point;
        // A retry's other states and answers come with its egg, and polls come in any number.
        let is_work = match point {
            Point::Entry(state) => {
                use v1::MissionState::*;
                matches!(state, LoadingMission | AbortingMission)
            }
            Point::Connection(_) => true,
            other => other.is_work(),
        };
        if is_work && own.count(point) > healthy.count(point) && seen.insert(point) {
            found.push(occurrence);
        }
    }
    found
}

fn is_clean_up(point: &Point) -> bool {
    *point == Point::Entry(v1::MissionState::AbortingMission)
}

/// The same message in another state is mostly sent by the same code.
fn kind_of(point: &Point) -> Point {
    match point {
        Point::Message(message, _) => Point::Message(*message, v1::MissionState::Unspecified),
        other => other.clone(),
    }
}
