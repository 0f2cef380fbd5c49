//! Gathers what a report shows of a run that went wrong. This cannot wait, because only the run's own
//! server knows its secrets.

use std::ffi::OsString;
use std::time::SystemTime;

use super::{RunResult, Runner};
use crate::client::control::MissionQuery;
use crate::client::testbed::{Notice, Result, Testbed, unless_interrupted};

/// A symptom's mission is looked for among this many of the latest.
const MISSIONS_SEARCHED: usize = 200;

/// The details of a run that a report shows. They hold no secrets.
#[derive(Clone, Default)]
pub struct Evidence {
    pub output: String,
    pub trace: Vec<u8>,
    /// The end of the server's log, with its heading.
    pub server_log: Vec<String>,
    /// The words of the command.
    pub command: Vec<OsString>,
    /// The value of `--console`.
    pub console: Option<String>,
    /// The scenario that repeats the run needs a secret, so its file must be private.
    pub scenario_has_secret: bool,
}

impl Runner<'_> {
    /// A run with neither a symptom nor another `failure` usually needs none.
    pub(super) async fn add_evidence(
        &self,
        testbed: &Testbed<'_>,
        run: &mut RunResult,
        after: &str,
        failure: Option<String>,
        output: String,
    ) -> Result {
        let titles = run.symptoms.iter().map(|it| it.kind.words().title);
        let failure = Vec::from_iter(titles.chain(failure)).join("\n");
        if failure.is_empty() && !self.always_gathers_evidence {
            return Ok(());
        }
        let gathering = async {
            number_missions(testbed, run, after).await;
            self.redact_details(testbed, run).await;
            run.evidence = self.evidence(testbed, after, &failure, output).await;
            Ok(())
        };
        unless_interrupted(self.interrupt, Box::pin(gathering)).await
    }

    /// Hides the secrets in a run's details, which can quote an app's name or an egg.
    async fn redact_details(&self, testbed: &Testbed<'_>, run: &mut RunResult) {
        let mut details = Vec::from_iter(&mut run.seen.doubts);
        details.extend(run.symptoms.iter_mut().map(|it| &mut it.details));
        details.extend(run.seen.breaches.iter_mut().map(|(_, it)| &mut it.story));
        let texts = details.iter().map(|text| text.to_string()).collect();
        let redacted = testbed.redact(&self.plan.secrets, texts).await;
        for (detail, text) in details.into_iter().zip(redacted) {
            *detail = text;
        }
    }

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
        let console = plan.console_line();
        let words = &plan.command;
        let mut texts = vec![
            output,
            scenario.clone(),
            console.unwrap_or_default().to_owned(),
        ];
        texts.extend(words.iter().map(|word| word.to_string_lossy().into_owned()));
        let mut redacted = testbed.redact(&plan.secrets, texts).await.into_iter();
        let output = redacted.next().unwrap_or_default();
        let scenario_has_secret = redacted.next() != Some(scenario);
        let console = redacted.next().filter(|_| console.is_some());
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
            server_log: testbed.server_log(&plan.secrets, after).await,
            command: command.collect(),
            console,
            scenario_has_secret,
        }
    }
}

/// Gives each symptom the number of the last mission that had begun when it showed.
async fn number_missions(testbed: &Testbed<'_>, run: &mut RunResult, after: &str) {
    let query = MissionQuery {
        after: Some(after),
        only_broken: false,
        limit: MISSIONS_SEARCHED,
    };
    let missions = testbed.all().missions(&query).await.list.missions;
    for symptom in run.symptoms.iter_mut().filter(|it| it.mission.is_none()) {
        let last = missions.iter().rfind(|mission| {
            let start = mission
                .start_time
                .and_then(|it| SystemTime::try_from(it).ok());
            symptom.time.is_none_or(|time| start <= Some(time))
        });
        symptom.mission = last.map(|mission| mission.number);
    }
}
