//! `run`: gives a command fresh pods, and checks what it did to them.

mod lines;
mod plan;
mod pods;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use self::plan::{Plan, RunFlags};
pub use self::pods::Pods;
use super::trace;
use crate::client::cli::{Context, Exit, Failure, Outcome, output};
use crate::client::run::process::{End, Scope};
use crate::client::run::signals::Interrupt;
use crate::util::format;

/// How long the trace of an interrupted run may take. A CI job that times out ends that way.
const TRACE_GRACE: Duration = Duration::from_secs(2);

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
            .hold(play_and_trace(&pods, &plan, self.trace, &interrupt))
            .await;
        let closed = pods.close().await;
        Failure::gather(outcome.err().into_iter().chain(closed.err()))
    }
}

async fn play_and_trace(
    pods: &Pods,
    plan: &Plan,
    file: Option<PathBuf>,
    interrupt: &Interrupt,
) -> Outcome {
    let start = unless_interrupted(interrupt, pods.refresh(plan)).await?;
    let outcome = play(pods, plan, interrupt).await;
    let failure = match &outcome {
        Ok(()) if file.is_none() => return outcome,
        Ok(()) => String::new(),
        Err(it) if it.message.is_empty() => format!("the command exited with {}", it.exit.code()),
        Err(failure) => failure.message.clone(),
    };
    let path = file.unwrap_or_else(new_trace_path);
    let too_late = async {
        interrupt.wait().await;
        tokio::time::sleep(TRACE_GRACE).await;
    };
    let trace = tokio::select! {
        trace = pods.trace(&start, &failure) => trace,
        () = too_late => Err(interrupted()),
    };
    match trace.and_then(|trace| trace::write(&path, &trace)) {
        Ok(()) => output::note(format!("To see the run: {}", trace::show_line(&path))),
        // The run's own failure keeps its exit code.
        Err(cause) if outcome.is_err() => {
            output::warning(cause.about("no trace was saved").message)
        }
        Err(cause) => return Err(cause),
    }
    outcome
}

async fn play(pods: &Pods, plan: &Plan, interrupt: &Interrupt) -> Outcome {
    let (scenario, mut printed) = (&plan.scenario, String::new());
    let set_up = unless_interrupted(interrupt, pods.set_up(&scenario.setup, &mut printed)).await;
    // On standard error, so that standard output is the command's alone.
    output::note(std::mem::take(&mut printed));
    set_up?;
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
    outcome
}

fn new_trace_path() -> PathBuf {
    let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
    Path::new("vpod-traces").join(format!("run-{time}-{}.zip", std::process::id()))
}
