//! `run`: gives a command fresh pods, and checks what it did to them.

mod allowed;
mod explain;
mod job;
mod lines;
mod repeat;
mod tool;

use std::io;
use std::path::{Path, PathBuf};

pub use self::job::{Job, RunFlags, STAYING};
use super::trace;
use crate::client::cli::{Context, Failure, Outcome, output};
use crate::client::run::play;
use crate::client::testbed::signals::Interrupt;
use crate::client::testbed::{Streams, Testbed};
use crate::util::os;

#[derive(clap::Args)]
pub struct Run {
    /// Save the trace here, also if the run passes [default: in vpod-traces/, if it fails]
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    flags: RunFlags,
}

pub fn listen_for_interrupt() -> Outcome<Interrupt> {
    Interrupt::listen()
        .map_err(|error| Failure::failed(format!("cannot listen for Ctrl+C: {error}")))
}

impl Run {
    pub async fn run(self, context: &Context) -> Outcome {
        let job = Job::new(context, &self.flags).await?;
        if let Some(finding) = &job.plan.scenario.finding {
            return self.repeat(&job, finding).await;
        }
        let streams = own_streams()
            .map_err(|error| Failure::failed(format!("cannot pass the output on: {error}")))?;
        let interrupt = listen_for_interrupt()?;
        let notify = |notice| job.show(notice);
        let testbed = Testbed::open(&job.plan.source, &interrupt, &notify).await;
        let testbed = testbed.map_err(|error| job.explain(error))?;
        let outcome = self.play(&job, &testbed, streams).await;
        let closed = testbed.close().await.map_err(|error| job.explain(error));
        Failure::gather(outcome.err().into_iter().chain(closed.err()))
    }

    async fn play(&self, job: &Job<'_>, testbed: &Testbed<'_>, streams: Streams) -> Outcome {
        let run = play::Run::begin(testbed, &job.plan).await;
        let mut run = run.map_err(|error| job.explain(error))?;
        let errors = run.play(streams).await;
        let summary = Vec::from_iter(errors.iter().map(ToString::to_string)).join("\n");
        let outcome = Failure::gather(errors.into_iter().map(|error| job.explain_run(error)));
        let Err(mut failure) = outcome else {
            if self.trace.is_none() {
                return Ok(());
            }
            let trace = run.report("").await.trace;
            return self.save(&trace.map_err(|error| job.explain(error))?);
        };

        let scenario = &job.plan.scenario;
        if let Some(seed) = scenario.seed
            && run.has_finished
            && !scenario.setup.is_empty()
        {
            output::note(format!("--seed {seed} gives the same faults again."));
        }
        let report = if failure.message.is_empty() {
            run.report(&summary).await
        } else {
            let report = run.report(&failure.message).await;
            failure.message.clone_from(&report.failure);
            report
        };
        output::note(report.breaches);
        output::note(report.server_log.join("\n"));
        let trace = report.trace.map_err(|error| job.explain(error));
        // The run's own failure keeps its exit code.
        if let Err(cause) = trace.and_then(|trace| self.save(&trace)) {
            output::warning(cause.about("no trace was saved").message);
        }
        Err(failure)
    }

    fn save(&self, trace: &[u8]) -> Outcome {
        let path = self.trace.clone().unwrap_or_else(new_trace_path);
        trace::write(&path, trace)?;
        output::note(format!("To see the run: {}", trace::show_line(&path)));
        Ok(())
    }
}

fn own_streams() -> io::Result<Streams> {
    Ok(Streams {
        stdout: os::duplicate(io::stdout())?,
        stderr: os::duplicate(io::stderr())?,
    })
}

/// The random part keeps apart the runs of containers that share a folder, and a process id.
fn new_trace_path() -> PathBuf {
    let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
    let unique = hex::encode(rand::random::<[u8; 4]>());
    Path::new("vpod-traces").join(format!("run-{time}-{unique}.zip"))
}
