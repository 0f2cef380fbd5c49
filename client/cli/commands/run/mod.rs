//! `run`: gives a command fresh pods, and checks what it did to them.

mod lines;
mod plan;
mod pods;

use std::path::{Path, PathBuf};

pub use self::plan::{Plan, RunFlags};
pub use self::pods::Pods;
use super::trace;
use crate::client::cli::{Context, Exit, Failure, Outcome, output};
use crate::client::run::process::{End, Scope};
use crate::client::run::signals::Interrupt;
use crate::util::format;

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

/// With the code that a shell gives Ctrl+C.
pub fn interrupted() -> Failure {
    Failure::new(Exit::Child(130), "interrupted")
}

/// For work that leaves nothing behind when it is dropped.
pub async fn unless_interrupted<T>(
    interrupt: &Interrupt,
    work: impl Future<Output = Outcome<T>>,
) -> Outcome<T> {
    tokio::select! {
        biased;
        _ = interrupt.wait() => Err(interrupted()),
        outcome = work => outcome,
    }
}

impl Run {
    pub async fn run(self, context: &Context) -> Outcome {
        let (plan, interrupt) = (Plan::new(context, self.flags)?, listen_for_interrupt()?);
        let pods = unless_interrupted(&interrupt, Pods::open(context, &plan)).await?;
        let outcome = pods
            .hold(play(&pods, &plan, self.trace.as_deref(), &interrupt))
            .await;
        let closed = pods.close().await;
        Failure::gather(outcome.err().into_iter().chain(closed.err()))
    }
}

async fn play(
    pods: &Pods,
    plan: &Plan,
    trace_file: Option<&Path>,
    interrupt: &Interrupt,
) -> Outcome {
    let (scenario, mut printed) = (&plan.scenario, String::new());
    let set_up =
        unless_interrupted(interrupt, pods.set_up(plan, &scenario.setup, &mut printed)).await;
    // On standard error, so that standard output is the command's alone.
    output::note(std::mem::take(&mut printed));
    let start = set_up?;
    let (end, _) = pods.run_command(plan, Scope::Tree, interrupt).await?;
    let if_success = scenario
        .expect_if_success
        .iter()
        .filter(|_| end == End::Exited(0));
    let expected = pods.expect(scenario.expect.iter().chain(if_success), &mut printed);
    let expected = unless_interrupted(interrupt, expected).await;
    output::note(printed);
    let outcome = match (end, expected) {
        (End::Interrupted, _) => return Err(interrupted()),
        (End::TimedOut, expected) => {
            let limit = format::duration(plan.within());
            let late = Failure::unmet(format!(
                "the command outlasted --within {limit}, and was stopped"
            ));
            Failure::gather([late].into_iter().chain(expected.err()))
        }
        (_, Err(unmet)) => Err(unmet),
        (End::Exited(code), _) if code == 0 || scenario.may_fail => Ok(()),
        (End::Exited(code), _) => Err(Failure::new(Exit::Child(code), "")),
        (End::Died(code), _) => Err(Failure::new(
            Exit::Child(code),
            "the command died of a signal",
        )),
    };
    if let Some(seed) = scenario
        .seed
        .filter(|_| outcome.is_err() && !scenario.setup.is_empty())
    {
        output::note(format!("--seed {seed} gives the same faults again."));
    }
    let failure = outcome
        .as_ref()
        .err()
        .map(|failure| match (end, &*failure.message) {
            (End::Exited(code), "") => format!("the command exited with {code}"),
            (_, message) => message.to_owned(),
        });
    if let Some(path) = trace_file
        .map(PathBuf::from)
        .or(failure.as_ref().map(|_| new_trace_path()))
    {
        let saving = pods.trace(&start, failure.as_deref().unwrap_or_default());
        let saved = unless_interrupted(interrupt, saving).await;
        match saved.and_then(|file| trace::write(&path, &file)) {
            Ok(()) => output::note(format!("To see the run: {}", trace::show_line(&path))),
            // The run's own failure keeps its exit code.
            Err(cause) if outcome.is_err() => {
                output::warning(cause.about("no trace was saved").message)
            }
            Err(cause) => return Err(cause),
        }
    }
    outcome
}

fn new_trace_path() -> PathBuf {
    let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
    Path::new("vpod-traces").join(format!("run-{time}-{}.zip", std::process::id()))
}
