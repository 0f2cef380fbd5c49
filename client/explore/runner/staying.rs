//! Takes a console that stays through its cases: breaks its pods, mends them, and sees it recover.

use std::time::Instant;

use super::{RunResult, Runner, Worker, strikes_at_once, unmet_expectation};
use crate::client::explore::baseline::Baseline;
use crate::client::explore::cases::{Case, Class, Round};
use crate::client::explore::observe::{Observation, SpanStart, observe, observe_verdicts};
use crate::client::explore::record::Record;
use crate::client::explore::symptoms::{
    Kind, Span, Symptom, floods, of_deviations, without_repeats,
};
use crate::client::run::habits::{Deviation, DeviationKind, Habits};
use crate::client::run::session::Session;
use crate::client::testbed::{Error, Result, Unfit, unless_interrupted};
use crate::model::judge::Rule;
use crate::util::format::duration;

/// A symptom that needs the console's history is looked for again after this many of its last rounds.
const ROUNDS_REMEMBERED: usize = 8;
/// Before a press is repeated, the console gets this many periods to trust a mended pod again.
const PERIODS_BETWEEN_PRESSES: u32 = 5;

impl<'a> Runner<'a> {
    /// Gives the worker a session on fresh pods, whose console has not been started.
    pub(super) async fn open_session(&self, worker: &mut Worker<'a>) -> Result {
        let testbed = self.open_testbed().await?;
        let session = worker
            .session
            .insert(Session::new(testbed, self.plan, None));
        let preparing = async {
            let cursor = self.plan.refresh(&session.testbed).await?;
            session
                .testbed
                .set_up(&self.plan.setup, &mut String::new())
                .await?;
            Ok(cursor)
        };
        worker.fresh_cursor = unless_interrupted(self.interrupt, preparing).await?;
        Ok(())
    }

    /// Starts a console for the worker, and takes it through its first press.
    pub(super) async fn start_console(
        &self,
        worker: &mut Worker<'a>,
        baseline: &Baseline,
    ) -> Result {
        self.open_session(worker).await?;
        let session = worker.session.as_mut().expect("it was just opened");
        match self.warm_up(session, baseline).await {
            Ok(true) => Ok(()),
            Ok(false) | Err(Error::ConsoleEnded(_)) => {
                worker.close().await?;
                Err(Unfit::StartsOtherwise.into())
            }
            Err(error) => Err(error),
        }
    }

    /// Returns whether the console behaves as the first one did.
    async fn warm_up(&self, session: &mut Session<'_>, baseline: &Baseline) -> Result<bool> {
        let habits = habits_of(baseline);
        if !session.start_again(habits, &[]).await?.is_empty() {
            return Ok(false);
        }
        let Some(due_flights) = baseline.first_press_flights else {
            return Ok(true);
        };
        let start = SpanStart::now(&session.testbed).await?;
        session.press(&[], habits).await?;
        let seen = observe(&session.testbed, &start, &[], false).await?;
        let has_worked = has_work(&seen.record) && completed_flights(&seen.record) >= due_flights;
        Ok(has_worked && session.recover(habits).await?.is_empty())
    }

    pub(super) async fn run_console(
        &self,
        worker: &mut Worker<'a>,
        case: &Case,
        baseline: &Baseline,
    ) -> Result<RunResult> {
        if worker.session.is_none() {
            self.start_console(worker, baseline).await?;
        }
        let session = worker.session.as_mut().expect("it was just started");
        if baseline.is_attached {
            // An attached console's past may be a whole night long.
            worker.fresh_cursor = session.testbed.cursor().await?;
        }
        let began = Instant::now();
        let mut run = RunResult::default();
        for round in &case.rounds {
            let played = self.play_round(session, round, baseline, &mut run).await;
            note_exit(played, &mut run, "with its pods broken, or just after")?;
            run.drop_known_symptoms(baseline);
            if run.is_console_lost || self.has_failed(&run) {
                break;
            }
        }
        let has_met_a_lie = worker
            .history
            .iter()
            .chain(&case.rounds)
            .any(|it| it.class() == Class::Lie);
        if !run.is_console_lost && !self.has_failed(&run) && !has_met_a_lie {
            let expected = Vec::from_iter(&self.plan.expect);
            run.symptoms
                .extend(unmet_expectation(&session.testbed, expected).await?);
            run.drop_known_symptoms(baseline);
        }
        run.seconds = began.elapsed().as_secs_f64();
        run.symptoms = without_repeats(run.symptoms);
        let output = session.output();
        self.add_evidence(
            &session.testbed,
            &mut run,
            &worker.fresh_cursor,
            None,
            output,
        )
        .await?;

        worker.history.extend(case.rounds.iter().cloned());
        let forgotten = worker.history.len().saturating_sub(ROUNDS_REMEMBERED);
        worker.history.drain(..forgotten);
        // The scenario's expectations look at all that has happened, so they could not follow a lie.
        let is_spoilt = has_met_a_lie && !self.plan.expect.is_empty();
        if !baseline.is_attached && (run.is_console_lost || is_spoilt || !run.symptoms.is_empty()) {
            worker.close().await?;
        }
        Ok(run)
    }

    async fn play_round(
        &self,
        session: &mut Session<'_>,
        round: &Round,
        baseline: &Baseline,
        run: &mut RunResult,
    ) -> Result {
        let habits = habits_of(baseline);
        let start = SpanStart::now(&session.testbed).await?;
        let breaking = async {
            let steps = round.to_steps();
            let outage = session
                .break_pods(&steps, habits, &mut String::new())
                .await?;
            if !round.watch_time.is_zero() {
                let idle = observe_verdicts(&session.testbed, &start, &[]).await?;
                run.symptoms
                    .extend(floods(&idle.figures, baseline.limits.max_idle_rate));
            }
            session.press(&round.unreachable_pods(), habits).await?;
            Ok::<_, Error>(outage)
        };
        let outage = breaking.await;
        // Even if the console has ended, the run must know whether its fault had fired.
        let observing = observe(
            &session.testbed,
            &start,
            &self.rules,
            strikes_at_once(round),
        );
        run.seen = unless_interrupted(self.interrupt, observing).await?;
        run.note_fired(round);
        let outage = outage?;
        let span = Span {
            seen: &run.seen,
            round,
            baseline,
        };
        run.symptoms.extend(span.judge_outage());
        if let Some(deviation) = outage.deviations.first() {
            let details = format!("after the console's start, {deviation}");
            run.symptoms
                .push(Symptom::new(Kind::NeglectsOtherPods, details));
        }

        session.undo(&outage).await?;
        let when = format!(
            "{} after the pods were mended",
            duration(habits.recovery_time())
        );
        let has_hurt = round.class() != Class::Harmless && run.fired.contains(&true);
        if has_hurt && baseline.has_buttons() {
            if !note_deviations(session.recover(habits).await?, run, &when) {
                run.is_console_lost = true;
                return session.remove_faults(&outage).await;
            }
            let (_, symptoms) = self.press_healthy(session, baseline, |_| true).await?;
            run.is_console_lost = symptoms.iter().any(|it| blocks_every_case(it.kind));
            run.symptoms.extend(symptoms);
        } else if has_hurt && round.injections.iter().any(|it| it.is_passing()) {
            // The console must give up a silent connection by itself, while the fault is still there.
            run.is_console_lost = !note_deviations(session.recover(habits).await?, run, &when);
        }
        session.remove_faults(&outage).await?;
        if !run.is_console_lost {
            run.is_console_lost = !note_deviations(session.recover(habits).await?, run, &when);
        }
        Ok(())
    }

    /// Presses the buttons with all pods healthy. A console may take its time to trust a mended pod,
    /// so a press that it has merely refused, or done without that pod, is made again.
    pub(super) async fn press_healthy(
        &self,
        session: &mut Session<'_>,
        baseline: &Baseline,
        is_judged: impl Fn(Kind) -> bool,
    ) -> Result<(Observation, Vec<Symptom>)> {
        let habits = habits_of(baseline);
        let began = Instant::now();
        loop {
            let start = SpanStart::now(&session.testbed).await?;
            session.press(&[], habits).await?;
            let seen = observe(&session.testbed, &start, &self.rules, false).await?;
            let mut symptoms = judge_healthy(&seen, baseline);
            symptoms.retain(|it| {
                is_judged(it.kind) && !baseline.known_symptoms.contains(&it.kind.name())
            });

            let is_undone = |it: &Symptom| {
                matches!(it.kind, Kind::FailsTheNext(_) | Kind::LeavesOutAHealthyPod)
            };
            let mut flights = seen.record.pods.values().flat_map(|pod| &pod.flights);
            let has_held_back =
                symptoms.iter().all(is_undone) && flights.all(|it| it.is_completed());
            if symptoms.is_empty() || !has_held_back || began.elapsed() > habits.recovery_time() {
                return Ok((seen, symptoms));
            }
            session
                .pause(PERIODS_BETWEEN_PRESSES * habits.period())
                .await?;
        }
    }
}

fn habits_of(baseline: &Baseline) -> &Habits {
    baseline
        .habits
        .as_ref()
        .expect("a console that stays has habits")
}

pub(super) fn judge_healthy(seen: &Observation, baseline: &Baseline) -> Vec<Symptom> {
    let round = &Round::default();
    Span {
        seen,
        round,
        baseline,
    }
    .judge_healthy_press()
}

/// Makes a symptom of the console's end, and passes any other error on.
pub(super) fn note_exit(result: Result, run: &mut RunResult, when: &str) -> Result {
    let Err(Error::ConsoleEnded(end)) = result else {
        return result;
    };
    run.end = Some(end);
    run.is_console_lost = true;
    // Whatever else it seemed to do wrong may only have come of its end.
    run.symptoms = vec![Symptom::new(Kind::Exits, format!("{when}, it {end}"))];
    Ok(())
}

/// Adds the symptoms of the deviations. Returns whether the console still polls as it should.
pub(super) fn note_deviations(deviations: Vec<Deviation>, run: &mut RunResult, when: &str) -> bool {
    run.symptoms.extend(of_deviations(&deviations, when));
    let is_a_leak = |it: &Deviation| matches!(it.kind, DeviationKind::Connections(_));
    deviations.iter().all(is_a_leak)
}

/// Whether a console that shows this cannot be taken through a case.
pub(super) fn blocks_every_case(kind: Kind) -> bool {
    let leaves_a_mission = matches!(
        kind,
        Kind::LeavesAHealthyPodInAMission | Kind::BreaksRule(Rule::NoneStranded)
    );
    leaves_a_mission || kind.is_about_missions()
}

pub(super) fn completed_flights(record: &Record) -> usize {
    let pods = record.pods.values();
    pods.map(|pod| pod.completed_flights().count()).sum()
}

/// Whether the console has done anything but poll.
pub(super) fn has_work(record: &Record) -> bool {
    let mut occurrences = record.pods.values().flat_map(|pod| &pod.occurrences);
    occurrences.any(|it| it.point.is_work())
}
