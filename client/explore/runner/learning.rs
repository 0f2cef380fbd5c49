//! Watches a console that stays on healthy pods, and makes the baseline of what it does there.

use std::time::Instant;

use super::staying::{
    blocks_every_case, completed_flights, has_work, judge_healthy, note_deviations, note_exit,
};
use super::{HealthyRun, RunResult, Runner, Worker, unmet_expectation};
use crate::client::explore::baseline::Baseline;
use crate::client::explore::error::{self, quote_evidence};
use crate::client::explore::limits::Limits;
use crate::client::explore::observe::{SpanStart, observe};
use crate::client::explore::record::Record;
use crate::client::explore::symptoms::{Kind, without_repeats};
use crate::client::run::habits::DeviationKind;
use crate::client::run::session::Session;
use crate::client::testbed::attach::is_in_a_mission;
use crate::client::testbed::process::End;
use crate::client::testbed::{Error, Result, Unfit};

/// The first press may do what is needed only once, so the baseline is made of this many later ones.
const BASELINE_PRESSES: usize = 2;

impl<'a> Runner<'a> {
    pub(super) async fn watch_healthy_console(
        &self,
        worker: &mut Worker<'a>,
    ) -> Result<HealthyRun> {
        if !self.plan.is_attached() {
            worker.close().await?;
        }
        if worker.session.is_none() {
            self.open_session(worker).await?;
        }
        let session = worker.session.as_mut().expect("it was just opened");
        let began = Instant::now();
        let mut run = RunResult::default();
        let mut baseline = Baseline {
            is_attached: self.plan.is_attached(),
            ..Default::default()
        };
        let mut failure = None;
        match self.learn(session, &mut baseline, &mut run).await {
            Err(Error::Unfit(cause)) => failure = Some(cause.to_string()),
            learnt => note_exit(learnt, &mut run, "with no fault")?,
        }
        self.has_started.set(true);
        // The console may have ended before any span was observed.
        run.seen.has_connected |= failure.is_none();
        run.seconds = began.elapsed().as_secs_f64();
        run.symptoms = without_repeats(run.symptoms);
        if failure.is_some() {
            run.symptoms.clear();
        }
        let is_blocked =
            run.is_console_lost || run.symptoms.iter().any(|it| blocks_every_case(it.kind));
        let doubt = run.seen.doubts.first().cloned();
        let output = session.output();
        let told = failure.clone().or(doubt.clone());
        self.add_evidence(
            &session.testbed,
            &mut run,
            &worker.fresh_cursor,
            told,
            output,
        )
        .await?;

        let obstacle = match (failure, doubt) {
            (Some(cause), _) => {
                let quote = quote_evidence(&run, "");
                Some(error::Error::Unfit { cause, quote })
            }
            _ if is_blocked => Some(error::Error::BlockedByAFinding),
            (None, doubt) => doubt.map(error::Error::RuleCannotTell),
        };
        Ok(HealthyRun {
            baseline,
            run,
            obstacle,
        })
    }

    /// Fills in the baseline, and adds to `run` what the console does wrong with no fault at all.
    async fn learn(
        &self,
        session: &mut Session<'_>,
        baseline: &mut Baseline,
        run: &mut RunResult,
    ) -> Result {
        let mut habits = session.start_and_learn().await?;
        let start = SpanStart::now(&session.testbed).await?;
        let press = session.learn_buttons(&habits).await?;
        if press.is_none() {
            run.is_console_lost =
                !note_deviations(session.recover(&habits).await?, run, "with no fault");
        }
        run.seen = observe(&session.testbed, &start, &self.rules, false).await?;
        if let Some(end) = press {
            check_first_press(&run.seen.record, end)?;
            baseline.first_press_flights = Some(completed_flights(&run.seen.record));
        }
        let mut healthy = vec![run.seen.clone()];
        baseline.records = vec![run.seen.record.clone()];
        baseline.limits = Limits::new(&self.given_limits, Some(&habits), &healthy);
        baseline.habits = Some(habits.clone());
        run.symptoms.extend(judge_healthy(&run.seen, baseline));
        if press.is_some() {
            let deviations = session.recover(&habits).await?;
            run.is_console_lost = !note_deviations(deviations, run, "after the first press");
        }
        habits.learn_connections(&session.sample().await?);

        let presses = if press.is_some() { BASELINE_PRESSES } else { 0 };
        let began = Instant::now();
        for _ in 0..presses {
            if run.is_console_lost || run.symptoms.iter().any(|it| blocks_every_case(it.kind)) {
                return Ok(());
            }
            // The first press may have managed the site in ways that a later one need not.
            let is_judged =
                |kind: Kind| kind.is_about_missions() || !compares_with_the_baseline(kind);
            let (seen, symptoms) = self.press_healthy(session, baseline, is_judged).await?;
            run.symptoms.extend(symptoms);
            healthy.push(seen);
            let deviations = session.recover(&habits).await?;
            if deviations
                .iter()
                .any(|it| matches!(it.kind, DeviationKind::Connections(_)))
            {
                habits.ignore_connections();
            }
            run.is_console_lost = !note_deviations(deviations, run, "after another press");
        }
        if presses > 0 {
            baseline.run_time = began.elapsed() / presses as u32;
            baseline.records = healthy[1..].iter().map(|it| it.record.clone()).collect();
            baseline.limits = Limits::new(&self.given_limits, Some(&habits), &healthy);
        }
        session.finish_learning(&mut habits);
        baseline.habits = Some(habits);
        let expected = Vec::from_iter(&self.plan.expect);
        run.symptoms
            .extend(unmet_expectation(&session.testbed, expected).await?);
        Ok(())
    }
}

fn compares_with_the_baseline(kind: Kind) -> bool {
    matches!(
        kind,
        Kind::FailsTheNext(_)
            | Kind::SendsADifferentEgg
            | Kind::LaunchesAnAppTwice
            | Kind::LeavesAnAppRunning
    )
}

fn check_first_press(record: &Record, end: End) -> std::result::Result<(), Unfit> {
    if !has_work(record) {
        return Err(Unfit::ButtonsDoNothing(end));
    }
    let loaded = Vec::from_iter(record.pods.values().filter(|pod| !pod.flights.is_empty()));
    if !loaded.is_empty() && loaded.iter().all(|pod| is_in_a_mission(&pod.status)) {
        return Err(Unfit::ButtonsLeaveAMission);
    }
    Ok(())
}
