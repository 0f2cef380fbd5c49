//! Runs a command that exits, once, on fresh pods.

use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::{HealthyRun, RunResult, Runner, strikes_at_once, unmet_expectation};
use crate::client::explore::baseline::Baseline;
use crate::client::explore::cases::{Class, Round};
use crate::client::explore::error::{self, quote_evidence};
use crate::client::explore::limits::Limits;
use crate::client::explore::observe::{Observation, SpanStart, observe};
use crate::client::explore::symptoms::{Kind, Span};
use crate::client::testbed::process::End;
use crate::client::testbed::{Error, Result, Step, Testbed, unless_interrupted};
use crate::util::format::duration;

impl Runner<'_> {
    pub(super) async fn run_healthy_command(&self) -> Result<HealthyRun> {
        let run = self.run_command(&Round::default(), None).await?;
        let mut baseline = self.baseline_of(&run.seen);
        baseline.run_time = Duration::from_secs_f64(run.seconds);
        let obstacle = self.obstacle_in(&run);
        Ok(HealthyRun {
            baseline,
            run,
            obstacle,
        })
    }

    /// Runs the command `count` times at once. Returns whether each run passed, and adds them to the
    /// baseline if so.
    pub(super) async fn add_healthy_commands(
        &self,
        count: usize,
        baseline: &mut Baseline,
    ) -> Result<bool> {
        let no_fault = Round::default();
        let running = (0..count).map(|_| self.run_command(&no_fault, Some(baseline)));
        let runs = Result::<Vec<_>>::from_iter(join_all(running).await)?;
        let has_passed = |run: &RunResult| {
            let has_flown_less = run.symptoms.iter().any(|it| it.kind.is_about_missions());
            run.end == Some(End::Exited(0)) && !has_flown_less
        };
        if !runs.iter().all(has_passed) {
            return Ok(false);
        }
        baseline
            .records
            .extend(runs.into_iter().map(|run| run.seen.record));
        Ok(true)
    }

    fn baseline_of(&self, seen: &Observation) -> Baseline {
        Baseline {
            records: vec![seen.record.clone()],
            limits: Limits::new(&self.given_limits, None, std::slice::from_ref(seen)),
            ..Default::default()
        }
    }

    fn obstacle_in(&self, run: &RunResult) -> Option<error::Error> {
        let unmet = run.symptom(Kind::UnmetExpectation);
        let cause = match (run.end?, unmet) {
            (End::Exited(0), None) if !run.seen.has_connected => {
                let quote = quote_evidence(run, "");
                return Some(error::Error::NoPod { quote });
            }
            (End::Exited(0), None) => {
                return run
                    .seen
                    .doubts
                    .first()
                    .cloned()
                    .map(error::Error::RuleCannotTell);
            }
            (End::Exited(0), Some(unmet)) => unmet.details.replace('\n', "\n  "),
            (End::TimedOut, _) => format!("it outlasted --within {}", duration(self.plan.within())),
            (end, _) => format!("it {end}"),
        };
        let quote = quote_evidence(run, &cause);
        Some(error::Error::FailsOnHealthyPods { cause, quote })
    }

    /// With no baseline, this is the first run, which is judged against itself.
    pub(super) async fn run_command(
        &self,
        round: &Round,
        baseline: Option<&Baseline>,
    ) -> Result<RunResult> {
        let testbed = self.open_testbed().await?;
        let run = self.run_command_on(&testbed, round, baseline).await;
        testbed.close().await.and(run)
    }

    /// Returns the cursor at which the pods were fresh, and the start of the command's own span.
    async fn prepare(&self, testbed: &Testbed<'_>, round: &Round) -> Result<(String, SpanStart)> {
        let plan = self.plan;
        let printed = &mut String::new();
        let fresh_cursor = plan.refresh(testbed).await?;
        testbed.set_up(&plan.setup, printed).await?;
        let mut start = SpanStart {
            cursor: plan.command_start(testbed, &fresh_cursor).await?,
            pods: Vec::new(),
        };
        if plan.setup_acts_as_console {
            start.pods = testbed.statuses().await?;
        }
        testbed
            .set_up(&round.to_steps().break_steps, printed)
            .await?;
        Ok((fresh_cursor, start))
    }

    /// The scenario's own expectations, as far as they apply to this run.
    fn expectations(&self, class: Class, end: End) -> Vec<&Step> {
        let mut steps = Vec::new();
        if !matches!(end, End::Exited(_)) || class == Class::Lie {
            return steps;
        }
        // With `may-fail`, a scenario says that its expectations hold whatever goes wrong.
        if class == Class::Harmless || self.plan.scenario.may_fail {
            steps.extend(&self.plan.expect);
        }
        if end == End::Exited(0) {
            steps.extend(&self.plan.expect_if_success);
        }
        steps
    }

    async fn run_command_on(
        &self,
        testbed: &Testbed<'_>,
        round: &Round,
        baseline: Option<&Baseline>,
    ) -> Result<RunResult> {
        let plan = self.plan;
        let preparing = self.prepare(testbed, round);
        let (fresh_cursor, start) = unless_interrupted(self.interrupt, preparing).await?;
        let began = Instant::now();
        let running = testbed.run_command(&plan.command, plan.within(), Default::default());
        let ran = running.await?;
        self.has_started.set(true);
        if ran.end == End::Interrupted {
            return Err(Error::Interrupted);
        }
        let mut run = RunResult {
            end: Some(ran.end),
            seconds: began.elapsed().as_secs_f64(),
            seen: observe(testbed, &start, &self.rules, strikes_at_once(round)).await?,
            ..Default::default()
        };
        run.note_fired(round);

        let is_first = baseline.is_none();
        let own_baseline = is_first.then(|| self.baseline_of(&run.seen));
        let baseline = baseline
            .or(own_baseline.as_ref())
            .expect("one of them is there");
        let span = Span {
            seen: &run.seen,
            round,
            baseline,
        };
        run.symptoms = span.judge_command(ran.end);
        run.drop_known_symptoms(baseline);
        if !self.has_failed(&run) || is_first {
            let checking = unmet_expectation(testbed, self.expectations(round.class(), ran.end));
            run.symptoms
                .extend(unless_interrupted(self.interrupt, checking).await?);
        }

        let mut failure = None;
        if is_first && ran.end != End::Exited(0) {
            failure = Some("the command fails on healthy pods".to_owned());
        } else if is_first && !run.seen.has_connected {
            failure = Some("the command talked to no pod".to_owned());
        } else if is_first {
            failure = run.seen.doubts.first().cloned();
        }
        self.add_evidence(testbed, &mut run, &fresh_cursor, failure, ran.output)
            .await?;
        Ok(run)
    }
}
