//! One run of the command, with one case's fault or on sound pods.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;
use std::time::Instant;

use crate::api::Reason;
use crate::api::v1::{self, ConsoleContact, event::Detail, expectation::Assertion};
use crate::client::cli::commands::rules;
use crate::client::cli::commands::run::{Plan, Pods, interrupted, unless_interrupted};
use crate::client::cli::selection::{Selection, Target, cursor};
use crate::client::cli::{Context, Exit, Failure, Outcome, output};
use crate::client::explore::cases::{Case, Class};
use crate::client::explore::record::Record;
use crate::client::explore::symptoms::{Evidence, Trial, judge};
use crate::client::lab::{self, Clock};
use crate::client::run::process::{End, Mode};
use crate::client::run::signals::Interrupt;

/// Far more than a journal holds by default.
const MAX_EVENTS: usize = 1_000_000;

pub struct Runner<'a> {
    pub context: &'a Context,
    pub plan: &'a Plan,
    pub interrupt: &'a Interrupt,
    /// Those of a named server, which serve every case in turn.
    pub pods: Option<&'a Pods>,
    pub rules: Vec<Assertion>,
    /// What the first run did, which was on sound pods.
    pub sound: OnceCell<Record>,
    /// Whether the command has been started at all.
    pub has_started: Cell<bool>,
}

impl Runner<'_> {
    /// Keeps the lease of a named server while `work` runs.
    pub async fn hold<T>(&self, work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        match self.pods {
            Some(pods) => pods.hold(work).await,
            None => work.await,
        }
    }

    pub async fn run(&self, case: Option<&Case>) -> Outcome<Trial> {
        if let Some(pods) = self.pods {
            return self.run_on(pods, case).await;
        }
        let pods = Pods::open(self.context, self.plan, self.interrupt).await?;
        let trial = self.run_on(&pods, case).await;
        pods.close().await.and(trial)
    }

    async fn run_on(&self, pods: &Pods, case: Option<&Case>) -> Outcome<Trial> {
        let plan = self.plan;
        let printed = &mut String::new();
        let preparing = async {
            let fresh_cursor = pods.refresh(plan).await?;
            pods.set_up(plan, &plan.scenario.setup, printed).await?;
            let after_cursor = pods.command_start(plan, &fresh_cursor).await?;
            let start_states = start_states(pods, plan).await?;
            let case_line = case.map(|case| case.line().into());
            pods.set_up(plan, case_line.as_slice(), printed).await?;
            Ok((fresh_cursor, after_cursor, start_states))
        };
        let (fresh_cursor, after_cursor, start_states) =
            unless_interrupted(self.interrupt, preparing).await?;
        let began = Instant::now();
        let ran = pods
            .run_command(plan, Mode::Background, self.interrupt)
            .await?;
        self.has_started.set(true);
        let end = ran.end;
        let seconds = began.elapsed().as_secs_f64();
        if end == End::Interrupted {
            return Err(interrupted());
        }

        // Verify comes first also because it waits for the bytes that the command sent last.
        let any = self
            .rules
            .is_empty()
            .then_some(Assertion::NothingUnexpected(true));
        let assertions = self.rules.iter().cloned().chain(any).collect();
        let targets = Selection::default().or_all(&pods.context)?;
        let after = Some(after_cursor.as_str());
        let verified = rules::verify(&pods.context, &targets, assertions, after, None).await?;
        Failure::gather(verified.failures)?;
        let (mut breaches, mut doubts) = (Vec::new(), Vec::new());
        let mut has_connected = false;
        for (server, response) in verified.answers {
            has_connected |= response.console_contact() == ConsoleContact::Connected;
            let errors = response
                .results
                .into_iter()
                .filter_map(|result| result.error);
            let unsure = errors.filter(|error| error.reason.parse() == Ok(Reason::CannotTell));
            doubts.extend(unsure.map(|error| error.message));
            breaches.extend(
                response
                    .breaches
                    .into_iter()
                    .map(|it| (server.pods_label(&[it.pod]), it)),
            );
        }
        let record = record(&pods.context, &targets, &after_cursor, &start_states).await?;

        let mut unmet = None;
        let (scenario, class) = (&plan.scenario, case.map_or(Class::Harmless, Case::class));
        if matches!(end, End::Exited(_)) && class != Class::Lie {
            // With `may-fail`, a scenario says that its expectations hold whatever goes wrong.
            let always = scenario
                .expect
                .iter()
                .filter(|_| class == Class::Harmless || scenario.may_fail);
            let lines = always.chain(
                scenario
                    .expect_if_success
                    .iter()
                    .filter(|_| end == End::Exited(0)),
            );
            match unless_interrupted(self.interrupt, pods.expect(plan, lines, printed)).await {
                Err(Failure {
                    exit: Exit::Unmet,
                    message,
                    ..
                }) => unmet = Some(message),
                outcome => outcome?,
            }
        }
        let mut trial = Trial {
            end,
            record,
            breaches,
            doubts,
            unmet,
            seconds,
            has_connected,
            evidence: Evidence::default(),
        };
        let sound = self.sound.get_or_init(|| trial.record.clone());
        let mut wrong = Vec::from_iter(judge(case, &trial, sound).into_iter().map(|it| it.title));
        if case.is_none() && end != End::Exited(0) {
            wrong.push("the command fails on sound pods".to_owned());
        } else if case.is_none() && !trial.has_connected {
            wrong.push("the command talked to no pod".to_owned());
        } else if case.is_none() {
            wrong.extend(trial.doubts.first().cloned());
        }
        if !wrong.is_empty() {
            let failure = wrong.join("\n");
            let gathering = async {
                self.redact_details(pods, &mut trial).await;
                Ok(self
                    .evidence(pods, &fresh_cursor, &failure, ran.output)
                    .await)
            };
            trial.evidence = unless_interrupted(self.interrupt, gathering).await?;
        }
        Ok(trial)
    }

    /// These texts can quote an app's arguments or an egg, and so whatever a console puts there.
    async fn redact_details(&self, pods: &Pods, trial: &mut Trial) {
        let mut places = Vec::from_iter(trial.unmet.iter_mut().chain(&mut trial.doubts));
        places.extend(trial.breaches.iter_mut().map(|(_, it)| &mut it.story));
        if places.is_empty() {
            return;
        }
        let texts = places.iter().map(|text| text.to_string()).collect();
        for (place, text) in places.into_iter().zip(pods.redact(self.plan, texts).await) {
            *place = text;
        }
    }

    /// It is gathered at once, because only this run's server knows this run's secrets.
    async fn evidence(&self, pods: &Pods, after: &str, failure: &str, output: String) -> Evidence {
        let plan = self.plan;
        let trace = pods.trace(plan, after, failure, &output).await;
        let trace = trace.unwrap_or_else(|cause| {
            output::warning(cause.about("no trace was saved").message);
            Vec::new()
        });

        let scenario = plan.scenario.to_toml();
        let words = &plan.flags.command;
        let mut texts = vec![output, scenario.clone()];
        texts.extend(words.iter().map(|word| word.to_string_lossy().into_owned()));
        let mut redacted = pods.redact(plan, texts).await.into_iter();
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
            server_log: pods.server_log(after).await,
            command: command.collect(),
            scenario_has_secret,
        }
    }
}

/// Each pod's state, if the setup may have left one in a mission.
async fn start_states(pods: &Pods, plan: &Plan) -> Outcome<Vec<v1::MissionState>> {
    let mut states = Vec::new();
    if plan.setup_acts_as_console {
        for server in pods.context.servers()? {
            let list = server.list_pods(&Default::default()).await?;
            states.extend(list.pods.iter().map(v1::Pod::state));
        }
    }
    Ok(states)
}

/// The pods of several servers go by their ids, and their events by one clock.
async fn record(
    context: &Context,
    targets: &[Target<'_>],
    after: &str,
    start_states: &[v1::MissionState],
) -> Outcome<Record> {
    let ids = lab::pod_ids(&context.clients()?);
    let (mut statuses, mut events, mut addresses) = (Vec::new(), Vec::new(), HashMap::new());
    for (place, Target { server, pods }) in targets.iter().enumerate() {
        let query = v1::ListEventsRequest {
            after_cursor: cursor::position(Some(after), server, targets)?,
            ..Default::default()
        };
        let (own, list) = tokio::try_join!(
            server.list_pods(pods),
            server.list_events(query, MAX_EVENTS)
        )?;
        let clock = match ids.is_lab() {
            true => Some(Clock::measure(server).await?),
            false => None,
        };
        for mut pod in own.pods {
            pod.number = ids.id(place, pod.number).map_err(Failure::failed)?;
            addresses.insert(server.pod_ip(&pod).await?.to_string(), pod.number);
            statuses.push(pod);
        }
        for mut event in list.events {
            event.pod = ids.id(place, event.pod).map_err(Failure::failed)?;
            events.push((clock.as_ref().map(|it| it.time_of(&event)), place, event));
        }
    }
    events.sort_by_key(|(time, ..)| *time);
    let events = events.into_iter().map(|(_, place, mut event)| {
        if let Some(Detail::Egg(egg)) = &mut event.detail {
            lab::place_pilots(egg, place, &ids, &addresses);
        }
        event
    });
    Ok(Record::new(statuses, start_states, &Vec::from_iter(events)))
}
