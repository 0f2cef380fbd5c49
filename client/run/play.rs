//! Sets the pods up, runs the command, and checks what it did.

use std::time::Duration;

use super::habits::Deviation;
use super::plan::Plan;
use super::session::Session;
use crate::api::v1::ConsoleContact;
use crate::client::testbed::process::End;
use crate::client::testbed::{
    self, CommandOptions, Notice, Step, Streams, Testbed, TestbedHandle, unless_interrupted,
};
use crate::util::format;

/// How long the report of an interrupted run may take. A CI job that times out ends that way.
const REPORT_GRACE: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Testbed(#[from] testbed::Error),
    #[error("the command outlasted --within {}, and was stopped", format::duration(*.0))]
    Outlasted(Duration),
    #[error("the command exited with {0}")]
    Exited(u8),
    /// The number is the exit code that a shell reports.
    #[error("the command died of a signal")]
    Died(u8),
    /// An expectation has failed too, and decides the exit code.
    #[error("the command also died of a signal")]
    AlsoDied,
    #[error(
        "the command connected to none of its pods, so the scenario has shown nothing; it finds \
         them in VPOD_LEASED_ADDRESSES"
    )]
    NeverCame,
    #[error(
        "the command connected to none of its pods, but it may have tried one that could not be reached"
    )]
    MayNotHaveCome,
    #[error("the console did not return to its habits:\n  {}", Deviation::lines(.0).join("\n  "))]
    NotBack(Vec<Deviation>),
}

/// One run on a testbed whose pods were fresh at `fresh_cursor`.
pub struct Run<'a> {
    pub testbed: &'a Testbed<'a>,
    pub plan: &'a Plan,
    pub fresh_cursor: String,
    /// What the command printed. It may hold secrets.
    pub output: String,
    /// Whether the command ran until it ended or outlasted its limit.
    pub has_finished: bool,
}

pub struct Report {
    pub trace: testbed::Result<Vec<u8>>,
    /// The failure's text, without secrets.
    pub failure: String,
    /// The stories of the breaches that neither the failure nor the command has told.
    pub breaches: String,
    pub server_log: Vec<String>,
}

impl<'a> Run<'a> {
    pub async fn begin(testbed: &'a Testbed<'a>, plan: &'a Plan) -> testbed::Result<Self> {
        Ok(Self {
            testbed,
            plan,
            fresh_cursor: unless_interrupted(testbed.interrupt, plan.refresh(testbed)).await?,
            output: String::new(),
            has_finished: false,
        })
    }

    /// Plays the scenario, and returns every error that occurred.
    pub async fn play(&mut self, streams: Streams) -> Vec<Error> {
        let testbed = self.testbed;
        match testbed.hold(self.play_held(streams)).await {
            Ok(Ok(errors)) => errors,
            Ok(Err(error)) | Err(error) => vec![error.into()],
        }
    }

    async fn play_held(&mut self, streams: Streams) -> testbed::Result<Vec<Error>> {
        let testbed = self.testbed;
        let plan = self.plan;
        self.take_steps(&plan.setup).await?;
        let start = plan.command_start(testbed, &self.fresh_cursor);
        let start = unless_interrupted(testbed.interrupt, start).await?;

        if plan.console.is_some() {
            let mut session = Session::new(TestbedHandle::Shared(testbed), plan, Some(streams));
            let played = self.play_rounds(&mut session).await;
            session.stop_console().await?;
            self.output = session.output();
            return Ok(Vec::from_iter(played.err()));
        }
        for round in &plan.rounds {
            self.take_steps(&round.break_steps).await?;
        }
        let options = CommandOptions {
            streams: Some(&streams),
            is_foreground: true,
            console_id: None,
        };
        let ran = testbed.run_command(&plan.command, plan.within(), options);
        let ran = ran.await?;
        self.output = ran.output;
        if ran.end == End::Interrupted {
            return Err(testbed::Error::Interrupted);
        }
        self.has_finished = true;

        let unmet = self.check(ran.end, &start).await.err();
        Ok(match (ran.end, unmet) {
            (End::TimedOut, unmet) => {
                let outlasted = Error::Outlasted(plan.within());
                [outlasted].into_iter().chain(unmet).collect()
            }
            (End::Died(_), Some(unmet)) => vec![unmet, Error::AlsoDied],
            (End::Died(code), None) => vec![Error::Died(code)],
            (_, Some(unmet)) => vec![unmet],
            (End::Exited(code @ 1..), None) if !plan.scenario.may_fail => vec![Error::Exited(code)],
            (End::Exited(_) | End::Interrupted, None) => Vec::new(),
        })
    }

    /// Watches a console that stays on healthy pods, and then through each of the scenario's rounds.
    async fn play_rounds(&mut self, session: &mut Session<'_>) -> Result<(), Error> {
        let plan = self.plan;
        let mut habits = session.start_and_learn().await?;
        self.has_finished = true;
        session.learn_buttons(&habits).await?;
        session.finish_learning(&mut habits);
        let must_be_back = |deviations: Vec<Deviation>| {
            if deviations.is_empty() {
                return Ok(());
            }
            Err(Error::NotBack(deviations))
        };
        must_be_back(session.wait_for_habits(&habits).await?)?;
        habits.learn_connections(&session.sample().await?);

        for round in &plan.rounds {
            let mut printed = String::new();
            let outage = session.break_pods(round, &habits, &mut printed).await;
            self.show(printed).await;
            let outage = outage?;
            must_be_back(outage.deviations.clone())?;
            session
                .press(&round.broken_pods(self.testbed), &habits)
                .await?;
            self.expect(Vec::from_iter(&round.expect)).await?;

            session.undo(&outage).await?;
            self.take_steps(&round.mend).await?;
            must_be_back(session.recover(&habits).await?)?;
            session.press(&[], &habits).await?;
            session.remove_faults(&outage).await?;
            must_be_back(session.recover(&habits).await?)?;
        }
        let expected = self.expect(Vec::from_iter(&plan.expect)).await;
        // This fails if the console has ended meanwhile.
        session.pause(Duration::ZERO).await?;
        Ok(expected?)
    }

    async fn take_steps(&self, steps: &[Step]) -> testbed::Result {
        let mut printed = String::new();
        let taking = self.testbed.set_up(steps, &mut printed);
        let taken = unless_interrupted(self.testbed.interrupt, taking).await;
        self.show(printed).await;
        taken
    }

    async fn expect(&self, steps: Vec<&Step>) -> testbed::Result {
        let mut printed = String::new();
        let expecting = self.testbed.expect(steps, &mut printed);
        let expected = unless_interrupted(self.testbed.interrupt, expecting).await;
        self.show(printed).await;
        expected
    }

    /// Checks the scenario's expectations. `start` is the cursor at which the command started.
    async fn check(&self, end: End, start: &str) -> Result<(), Error> {
        let testbed = self.testbed;
        let mut steps = Vec::from_iter(&self.plan.expect);
        if end == End::Exited(0) {
            steps.extend(&self.plan.expect_if_success);
        }
        self.expect(steps).await?;

        if !self.plan.needs_a_console || !matches!(end, End::Exited(_)) {
            return Ok(());
        }
        let verifying = testbed.verify(Vec::new(), start);
        let answers = unless_interrupted(testbed.interrupt, verifying).await?;
        match answers.iter().map(|(_, it)| it.console_contact()).max() {
            Some(ConsoleContact::Absent) => Err(Error::NeverCame),
            Some(ConsoleContact::Unknown) => Err(Error::MayNotHaveCome),
            Some(ConsoleContact::Connected | ConsoleContact::Unspecified) | None => Ok(()),
        }
    }

    async fn show(&self, printed: String) {
        if printed.is_empty() {
            return;
        }
        let testbed = self.testbed;
        tokio::select! {
            redacted = testbed.redact(&self.plan.secrets, vec![printed]) => {
                (testbed.notify)(Notice::Printed(redacted.concat()));
            }
            _ = testbed.interrupt.wait() => {}
        }
    }

    /// Gathers the trace, the breaches and the server's log. `failure` is empty if the run passed.
    pub async fn report(&self, failure: &str) -> Report {
        let testbed = self.testbed;
        let secrets = &self.plan.secrets;
        let told = [failure, self.output.as_str()];
        let gathering = async {
            tokio::join!(
                testbed.trace(secrets, &self.fresh_cursor, failure, &self.output),
                testbed.redact(secrets, vec![failure.to_owned()]),
                testbed.untold_breaches(secrets, &self.fresh_cursor, &told),
                testbed.server_log(secrets, &self.fresh_cursor),
            )
        };
        let too_late = async {
            testbed.interrupt.wait().await;
            tokio::time::sleep(REPORT_GRACE).await;
        };
        tokio::select! {
            (trace, failure, breaches, server_log) = gathering => Report {
                trace,
                failure: failure.concat(),
                breaches,
                server_log,
            },
            () = too_late => Report {
                trace: Err(testbed::Error::Interrupted),
                failure: secrets.redact(failure).into_owned(),
                breaches: String::new(),
                server_log: Vec::new(),
            },
        }
    }
}
