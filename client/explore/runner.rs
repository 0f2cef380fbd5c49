//! Runs the user's command once, either with one case's fault or with no fault.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;
use std::time::Instant;

use super::cases::{Case, Class};
use super::record::Record;
use super::symptoms::{Evidence, RunResult, judge};
use crate::api::Reason;
use crate::api::client::PodNumber;
use crate::api::v1::{self, ConsoleContact, event::Detail, expectation::Assertion};
use crate::client::lab::{self, Clock};
use crate::client::run::plan::Plan;
use crate::client::testbed::process::End;
use crate::client::testbed::signals::Interrupt;
use crate::client::testbed::{Error, Notice, Result, StepError, Testbed, unless_interrupted};

/// The limit on the events read for one run, which is far more than a journal holds by default.
const MAX_EVENTS: usize = 1_000_000;

pub struct Runner<'a> {
    pub plan: &'a Plan,
    pub interrupt: &'a Interrupt,
    pub notify: &'a dyn Fn(Notice),
    /// A named server's pods serve every case in turn. Otherwise each case has a server of its own.
    pub shared_testbed: Option<&'a Testbed<'a>>,
    pub rules: Vec<Assertion>,
    /// The record of the first run, which had no faults.
    pub sound: OnceCell<Record>,
    /// Whether the command has been started at all.
    pub has_started: Cell<bool>,
}

/// The state of a run just before its command started.
struct RunBaseline {
    /// The pods were fresh at this cursor.
    fresh_cursor: String,
    /// The scenario's setup was over at this cursor.
    after_cursor: String,
    /// Each pod's state after the setup, if the setup may have left a pod in a mission.
    states: Vec<v1::MissionState>,
}

impl Runner<'_> {
    /// Keeps the lease of a named server while `work` runs.
    pub async fn hold<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        match self.shared_testbed {
            Some(testbed) => testbed.hold(work).await?,
            None => work.await,
        }
    }

    pub async fn run(&self, case: Option<&Case>) -> Result<RunResult> {
        if let Some(testbed) = self.shared_testbed {
            return self.run_on(testbed, case).await;
        }
        let testbed = Testbed::open(&self.plan.source, self.interrupt, self.notify).await?;
        let run = self.run_on(&testbed, case).await;
        testbed.close().await.and(run)
    }

    async fn prepare(&self, testbed: &Testbed<'_>, case: Option<&Case>) -> Result<RunBaseline> {
        let plan = self.plan;
        let printed = &mut String::new();
        let fresh_cursor = plan.refresh(testbed).await?;
        testbed.set_up(&plan.setup, printed).await?;
        let after_cursor = plan.command_start(testbed, &fresh_cursor).await?;
        let mut states = Vec::new();
        if plan.setup_acts_as_console {
            states.extend(testbed.statuses().await?.iter().map(v1::Pod::state));
        }
        let step = case.map(Case::to_step);
        testbed.set_up(step.as_slice(), printed).await?;
        Ok(RunBaseline {
            fresh_cursor,
            after_cursor,
            states,
        })
    }

    /// Returns why the scenario's own expectations do not hold, if they apply to this run.
    async fn unmet(&self, testbed: &Testbed<'_>, class: Class, end: End) -> Result<Option<String>> {
        if !matches!(end, End::Exited(_)) || class == Class::Lie {
            return Ok(None);
        }
        let mut steps = Vec::new();
        // With `may-fail`, a scenario says that its expectations hold whatever goes wrong.
        if class == Class::Harmless || self.plan.scenario.may_fail {
            steps.extend(&self.plan.expect);
        }
        if end == End::Exited(0) {
            steps.extend(&self.plan.expect_if_success);
        }
        match testbed.expect(steps, &mut String::new()).await {
            Ok(()) => Ok(None),
            Err(Error::Expectations(errors)) if errors.iter().all(StepError::is_unmet) => {
                Ok(Some(Error::Expectations(errors).to_string()))
            }
            Err(error) => Err(error),
        }
    }

    async fn run_on(&self, testbed: &Testbed<'_>, case: Option<&Case>) -> Result<RunResult> {
        let plan = self.plan;
        let start = unless_interrupted(self.interrupt, self.prepare(testbed, case)).await?;
        let began = Instant::now();
        let ran = testbed
            .run_command(&plan.command, plan.within(), None)
            .await?;
        self.has_started.set(true);
        let end = ran.end;
        let seconds = began.elapsed().as_secs_f64();
        if end == End::Interrupted {
            return Err(Error::Interrupted);
        }

        // Verify comes first also because it waits for the bytes that the command sent last.
        let answers = testbed
            .verify(self.rules.clone(), &start.after_cursor)
            .await?;
        let mut breaches = Vec::new();
        let mut doubts = Vec::new();
        let mut has_connected = false;
        for (server_index, response) in answers {
            has_connected |= response.console_contact() == ConsoleContact::Connected;
            for error in response.results.into_iter().filter_map(|it| it.error) {
                if error.reason.parse() == Ok(Reason::CannotTell) {
                    doubts.push(error.message);
                }
            }
            for breach in response.breaches {
                let pod = testbed
                    .all()
                    .pods_label(server_index, &[PodNumber(breach.pod)]);
                breaches.push((pod, breach));
            }
        }
        let record = record(testbed, &start).await?;
        let class = case.map_or(Class::Harmless, Case::class);
        let unmet = unless_interrupted(self.interrupt, self.unmet(testbed, class, end)).await?;
        let mut run = RunResult {
            end,
            record,
            breaches,
            doubts,
            unmet,
            seconds,
            has_connected,
            evidence: Evidence::default(),
        };
        let sound = self.sound.get_or_init(|| run.record.clone());
        let mut wrong = Vec::from_iter(judge(case, &run, sound).into_iter().map(|it| it.title));
        if case.is_none() && end != End::Exited(0) {
            wrong.push("the command fails on sound pods".to_owned());
        } else if case.is_none() && !run.has_connected {
            wrong.push("the command talked to no pod".to_owned());
        } else if case.is_none() {
            wrong.extend(run.doubts.first().cloned());
        }
        if !wrong.is_empty() {
            let failure = wrong.join("\n");
            let gathering = async {
                self.redact_details(testbed, &mut run).await;
                Ok(self
                    .evidence(testbed, &start.fresh_cursor, &failure, ran.output)
                    .await)
            };
            run.evidence = unless_interrupted(self.interrupt, gathering).await?;
        }
        Ok(run)
    }

    /// Hides the secrets in a run's details, which can quote an app's arguments or an egg.
    async fn redact_details(&self, testbed: &Testbed<'_>, run: &mut RunResult) {
        let mut details = Vec::from_iter(run.unmet.iter_mut().chain(&mut run.doubts));
        details.extend(run.breaches.iter_mut().map(|(_, it)| &mut it.story));
        if details.is_empty() {
            return;
        }
        let texts = details.iter().map(|text| text.to_string()).collect();
        for (detail, text) in details
            .into_iter()
            .zip(testbed.redact(&self.plan.secrets, texts).await)
        {
            *detail = text;
        }
    }

    /// Gathers a run's evidence. This cannot wait, because only this run's server knows this run's
    /// secrets.
    async fn evidence(
        &self,
        testbed: &Testbed<'_>,
        after: &str,
        failure: &str,
        output: String,
    ) -> Evidence {
        let plan = self.plan;
        let trace = testbed.trace(&plan.secrets, after, failure, &output).await;
        let trace = trace.unwrap_or_else(|cause| {
            (self.notify)(Notice::NoTrace(cause));
            Vec::new()
        });

        let scenario = plan.scenario.to_toml();
        let words = &plan.command;
        let mut texts = vec![output, scenario.clone()];
        texts.extend(words.iter().map(|word| word.to_string_lossy().into_owned()));
        let mut redacted = testbed.redact(&plan.secrets, texts).await.into_iter();
        let output = redacted.next().unwrap_or_default();
        let scenario_has_secret = redacted.next() != Some(scenario);
        // A word that holds no secret keeps its bytes, which need not be UTF-8.
        let command = words.iter().zip(redacted).map(|(word, redacted)| {
            if word.to_string_lossy() == redacted {
                word.clone()
            } else {
                redacted.into()
            }
        });
        Evidence {
            output,
            trace,
            server_log: testbed.server_log(after).await,
            command: command.collect(),
            scenario_has_secret,
        }
    }
}

/// Builds the record of a run. With several servers, pods get lab-wide ids and events are put on
/// one clock.
async fn record(
    testbed: &Testbed<'_>,
    start: &RunBaseline,
) -> std::result::Result<Record, lab::Error> {
    let targets = testbed.all();
    let ids = lab::pod_ids(&testbed.servers);
    let mut statuses = Vec::new();
    let mut events = Vec::new();
    let mut addresses = HashMap::new();
    for (server_index, pods) in &targets.pods {
        let server = &targets.servers[*server_index];
        let query = v1::ListEventsRequest {
            after_cursor: targets.position(Some(&start.after_cursor), server)?,
            ..Default::default()
        };
        let (own, list) = tokio::try_join!(
            server.list_pods(pods),
            server.list_events(query, MAX_EVENTS)
        )?;
        let mut clock = None;
        if ids.is_lab() {
            clock = Some(Clock::measure(server).await?);
        }
        for mut pod in own.pods {
            let id = ids.id(*server_index, PodNumber(pod.number))?;
            pod.number = id.0;
            addresses.insert(server.pod_ip(&pod).await?.to_string(), id);
            statuses.push(pod);
        }
        for mut event in list.events {
            ids.convert_field(*server_index, &mut event.pod)?;
            let time = clock.as_ref().map(|it| it.time_of(&event));
            events.push((time, *server_index, event));
        }
    }
    events.sort_by_key(|(time, ..)| *time);
    let events = events.into_iter().map(|(_, server_index, mut event)| {
        if let Some(Detail::Egg(egg)) = &mut event.detail {
            lab::assign_pilot_ids(egg, server_index, &ids, &addresses);
        }
        event
    });
    Ok(Record::new(
        statuses,
        &start.states,
        &Vec::from_iter(events),
    ))
}
