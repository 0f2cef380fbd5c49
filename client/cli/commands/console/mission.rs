//! `console load`, `run` and `mission`. They print a line for each phase of the mission, or the
//! reason that it failed.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::flags::ConsoleFlags;
use super::lineup::LineupFlags;
use super::report;
use crate::client::cli::selection::FoundPods;
use crate::client::cli::{Context, Exit, Failure, Outcome};
use crate::client::console::mission::{Mission, Phase, PhaseResult};
use crate::client::console::{Error, Options, Pod, PodError};
use crate::util::{format, named_file};
use crate::wire::mission::Game;
use crate::wire::mission::MissionState::*;

const NOT_LOADED: &str = "nothing was loaded";

#[derive(Clone, clap::Args)]
pub struct Load {
    /// Send this file as it is [default: an egg that names the pods]
    #[arg(long, value_name = "FILE")]
    egg: Option<PathBuf>,
    /// The game that every pod must report [default: that of most]
    #[arg(long, value_name = "rp|bt")]
    game: Option<Game>,
    #[command(flatten)]
    lineup: LineupFlags,
}

impl Load {
    /// Loads the mission and, given a time to `fly` it, runs and stops it.
    pub(super) async fn run(
        self,
        context: &Context,
        flags: &ConsoleFlags,
        fly: Option<Duration>,
    ) -> Outcome {
        let egg = self.egg.map(|path| named_file::read("egg", &path));
        let egg = egg.transpose()?;
        let plan = self.lineup.choose(context, flags, self.game).await?;
        let lineup = plan.lineup;
        let mut problems = plan.problems;
        let mut log = PhaseLog::new(context, &lineup.pods, flags.options(context));
        let (game, errors) = log.mission.check(plan.game).await;
        let is_any_busy = errors
            .iter()
            .any(|it| matches!(it.error, Error::WrongState(..)));
        problems.extend(failures(context, errors));
        let advice = "`vpodctl console reset` returns pods to WaitingForEgg.";
        if is_any_busy {
            problems.push(Failure::unmet(advice));
        }
        fail_if_any(NOT_LOADED, problems)?;
        log.record(Phase::Check, Ok(()), format!("ready for {game}"))?;
        let loaded = log.mission.load(egg.as_deref(), &lineup, game).await;
        log.record(Phase::Load, loaded, format!("in {WaitingForLaunch}"))?;
        let Some(duration) = fly else { return Ok(()) };
        log.run().await?;
        if !duration.is_zero() {
            let flown = log.mission.fly(duration).await;
            let time = format::duration(duration);
            log.record(Phase::Fly, flown, format!("ran for {time}"))?;
        }
        let stopped = log.mission.stop().await;
        log.record(Phase::Stop, stopped, format!("back in {WaitingForEgg}"))?;
        if !context.flags.json {
            let pods = format::count(lineup.pods.len(), "pod");
            context
                .printer
                .line(format!("Mission complete: {pods} ran {game}."));
        }
        Ok(())
    }
}

/// No pod launches unless all can.
pub async fn launch(context: &Context, mut found: FoundPods, options: Options) -> Outcome {
    let mut log = PhaseLog::new(context, &found.pods, options);
    let unready = log.mission.expect(WaitingForLaunch).await;
    found.failures.extend(failures(context, unready));
    fail_if_any("no pod was launched", found.failures)?;
    log.run().await
}

struct PhaseLog<'a> {
    context: &'a Context,
    mission: Mission<'a>,
    phase_began: Instant,
}

impl<'a> PhaseLog<'a> {
    fn new(context: &'a Context, pods: &'a [Pod], options: Options) -> Self {
        Self {
            context,
            mission: Mission::new(pods, options),
            phase_began: Instant::now(),
        }
    }

    async fn run(&mut self) -> Outcome {
        let launched = self.mission.run().await;
        self.record(Phase::Run, launched, format!("in {RunningMission}"))
    }

    fn record(&mut self, phase: Phase, result: PhaseResult, text: String) -> Outcome {
        let took = std::mem::replace(&mut self.phase_began, Instant::now()).elapsed();
        let Err(error) = result else {
            self.print(phase, took, text);
            return Ok(());
        };
        if let Some(took) = error.abort_time {
            self.print(Phase::Abort, took, format!("back in {WaitingForEgg}"));
        }
        let heading = match error.phase {
            Phase::Check => NOT_LOADED,
            phase => &format!("the mission failed at {phase}"),
        };
        fail_if_any(heading, failures(self.context, error.errors))
    }

    fn print(&self, phase: Phase, took: Duration, text: String) {
        let phase = phase.to_string();
        let took = took.as_secs_f64();
        let pods = self.mission.pods();
        if self.context.flags.json {
            let pods: Value = pods.map(report::identity).collect();
            self.context
                .printer
                .json(&json!({ "phase": phase, "text": text, "seconds": took, "pods": pods }));
        } else {
            let pods = report::label(self.context, pods);
            self.context
                .printer
                .line(format!("{phase:<5}  {took:>6.3}s  {pods}: {text}"));
        }
    }
}

/// A lost pod is a check that did not hold. The exit code for no answer is kept for servers.
fn failures(context: &Context, errors: Vec<PodError>) -> Vec<Failure> {
    report::explain(context, errors, |error| match Failure::from(error) {
        failure if failure.exit == Exit::Unreachable => Failure::unmet(failure),
        failure => failure,
    })
}

fn fail_if_any(heading: &str, problems: Vec<Failure>) -> Outcome {
    Failure::gather(problems).map_err(|all| {
        let list = all.message.replace('\n', "\n  ");
        Failure::new(all.exit, format!("{heading}:\n  {list}"))
    })
}
