//! `run` with a scenario that has a `[finding]`: repeats one case of an exploration.

use super::{Job, Run, listen_for_interrupt};
use crate::client::cli::{Failure, Outcome, output};
use crate::client::explore::findings::fact_lines;
use crate::client::explore::repeat::{Repeat, Verdict, skipped_rules};
use crate::client::explore::runner::{self, Evidence, Runner, Worker};
use crate::client::run::scenario;
use crate::client::testbed::Testbed;

impl Run {
    pub(super) async fn repeat(&self, job: &Job<'_>, finding: &scenario::Finding) -> Outcome {
        let refuse = |error| Failure::usage(error).about("the scenario");
        let repeat = Repeat::new(&job.plan, &finding.id).map_err(refuse)?;
        let skipped_rules = skipped_rules(finding).map_err(refuse)?;
        let interrupt = listen_for_interrupt()?;
        let notify = |notice| job.show(notice);
        let shared_testbed = Testbed::open_if_named(&job.plan.source, &interrupt, &notify).await;
        let shared_testbed = shared_testbed.map_err(|error| job.explain(error))?;
        let runner = Runner {
            plan: &job.plan,
            interrupt: &interrupt,
            notify: &notify,
            shared_testbed: shared_testbed.as_ref(),
            rules: runner::rules(&skipped_rules, &finding.limits),
            given_limits: finding.limits,
            is_accepted: &|kind| !repeat.fails_on(kind),
            always_gathers_evidence: true,
            has_started: Default::default(),
        };
        output::note(
            "The console first runs with no fault, so that there is something to compare with.",
        );
        let mut worker = Worker::default();
        let verdict = runner
            .hold(Box::pin(repeat.run(&runner, &mut worker)))
            .await;
        let mut closed = worker.close().await;
        drop(worker);
        if let Some(testbed) = shared_testbed {
            closed = closed.and(testbed.close().await);
        }
        let verdict = verdict.and_then(|verdict| closed.map(|()| verdict));
        match verdict.map_err(|error| job.explain(error))? {
            Verdict::Gone(run) => {
                output::note(format!("The console does not show {}.", finding.id));
                match self.trace {
                    None => Ok(()),
                    Some(_) if run.evidence.trace.is_empty() => {
                        Err(Failure::failed("no trace was saved"))
                    }
                    Some(_) => self.save(&run.evidence.trace),
                }
            }
            Verdict::Found(found) => {
                let lines = [vec![found.heading()], fact_lines(&found.facts())].concat();
                self.keep(&found.evidence, Failure::unmet(lines.join("\n")))
            }
            Verdict::NotReached(run) => {
                let message = "the scenario's fault never fired, so it has shown nothing";
                self.keep(&run.evidence, Failure::unmet(message))
            }
            Verdict::NothingToJudge(error, run) => self.keep(&run.evidence, error.into()),
        }
    }

    /// Saves the trace of a run that has failed, and returns that failure.
    fn keep(&self, evidence: &Evidence, failure: Failure) -> Outcome {
        if !evidence.trace.is_empty()
            && let Err(cause) = self.save(&evidence.trace)
        {
            output::warning(cause.about("no trace was saved").message);
        }
        Err(failure)
    }
}
