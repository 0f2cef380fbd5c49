//! `run`: gives a command fresh pods, and checks what it did to them.

mod allowed;
mod lines;
mod plan;
mod pods;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use self::plan::{Plan, RunFlags};
pub use self::pods::{Pods, interrupted, unless_interrupted};
use super::trace;
use crate::client::cli::{Context, Exit, Failure, Outcome, output};
use crate::client::run::process::{End, Mode};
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

impl Run {
    pub async fn run(self, context: &Context) -> Outcome {
        let plan = Plan::new(context, self.flags)?;
        let interrupt = listen_for_interrupt()?;
        let pods = Pods::open(context, &plan, &interrupt).await?;
        let outcome = play_and_trace(&pods, &plan, self.trace, &interrupt).await;
        let closed = pods.close().await;
        let outcome = Failure::gather(outcome.err().into_iter().chain(closed.err()));
        outcome.map_err(|failure| plan.redact_failure(failure))
    }
}

async fn play_and_trace(
    pods: &Pods,
    plan: &Plan,
    file: Option<PathBuf>,
    interrupt: &Interrupt,
) -> Outcome {
    let start = unless_interrupted(interrupt, pods.refresh(plan)).await?;
    let mut command_output = String::new();
    let playing = play(pods, plan, interrupt, &start, &mut command_output);
    let mut outcome = pods.hold(playing).await;
    let failure = match &outcome {
        Ok(()) if file.is_none() => return outcome,
        Ok(()) => String::new(),
        Err(it) if it.message.is_empty() => format!("the command exited with {}", it.exit.code()),
        Err(failure) => failure.message.clone(),
    };

    let explaining = async {
        if let Err(failure) = &mut outcome {
            let message = vec![failure.message.clone()];
            let (mut message, log) =
                tokio::join!(pods.redact(plan, message), pods.server_log(&start));
            failure.message = message.remove(0);
            output::note(log.join("\n"));
        }
    };
    let gathering = async {
        let tracing = pods.trace(plan, &start, &failure, &command_output);
        tokio::join!(tracing, explaining).0
    };
    let too_late = async {
        interrupt.wait().await;
        tokio::time::sleep(TRACE_GRACE).await;
    };
    let trace = tokio::select! {
        trace = gathering => trace,
        () = too_late => Err(interrupted()),
    };
    let path = file.unwrap_or_else(new_trace_path);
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

/// `start` is the cursor at which the pods were fresh.
async fn play(
    pods: &Pods,
    plan: &Plan,
    interrupt: &Interrupt,
    start: &str,
    command_output: &mut String,
) -> Outcome {
    let scenario = &plan.scenario;
    let mut printed = String::new();
    let setting_up = pods.set_up(plan, &scenario.setup, &mut printed);
    let set_up = unless_interrupted(interrupt, setting_up).await;
    show(pods, plan, interrupt, std::mem::take(&mut printed)).await;
    set_up?;
    let start = unless_interrupted(interrupt, pods.command_start(plan, start)).await?;

    let ran = pods.run_command(plan, Mode::Foreground, interrupt).await?;
    *command_output = ran.output;
    let end = ran.end;
    if end == End::Interrupted {
        return Err(interrupted());
    }

    let mut lines = Vec::from_iter(&scenario.expect);
    if end == End::Exited(0) {
        lines.extend(&scenario.expect_if_success);
    }
    let checking = async {
        pods.expect(plan, lines, &mut printed).await?;
        if plan.needs_a_console && matches!(end, End::Exited(_)) {
            pods.expect_a_console(&start).await?;
        }
        Ok(())
    };
    let expected = unless_interrupted(interrupt, checking).await;
    show(pods, plan, interrupt, printed).await;
    let outcome = match (end, expected) {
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
        (End::Interrupted, _) => Err(interrupted()),
    };
    if let Some(seed) = scenario.seed
        && outcome.is_err()
        && !scenario.setup.is_empty()
    {
        output::note(format!("--seed {seed} gives the same faults again."));
    }
    outcome
}

/// Shows what a scenario's lines printed. It goes to standard error, so that standard output is
/// the command's alone.
async fn show(pods: &Pods, plan: &Plan, interrupt: &Interrupt, printed: String) {
    if printed.is_empty() {
        return;
    }
    tokio::select! {
        redacted = pods.redact(plan, vec![printed]) => output::note(redacted.concat()),
        _ = interrupt.wait() => {}
    }
}

/// The random part keeps apart the runs of containers that share a folder, and a process id.
fn new_trace_path() -> PathBuf {
    let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
    let unique = hex::encode(rand::random::<[u8; 4]>());
    Path::new("vpod-traces").join(format!("run-{time}-{unique}.zip"))
}
