//! `roster`, and the flags for rosters that `console` shares.

mod banner;
mod slots;
mod write;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use self::banner::print_banner;
pub use self::slots::{SlotFlags, SlotTable};
use super::control::report;
use crate::api::v1;
use crate::client::cli::selection::{FoundPods, Target, every_server, grouped, to_targets};
use crate::client::cli::{Context, Failure, Outcome, values};
use crate::client::console::Pod;
use crate::client::control::{self, Targets};
use crate::client::roster::{RosterFile, other_game};
use crate::wire::dialect::Dialect;
use crate::wire::mission::Game;
use crate::wire::roster::{Roster, RosterError, SLOTS};

#[derive(Clone, clap::Subcommand)]
#[command(defer = true)]
pub enum Action {
    /// Write a roster as a lobby does, correct or flawed
    #[command(after_help = examples![
        "roster write session.json --claim 1,4=Ace --waiting 2",
        "roster write session.json --flaw truncated",
    ])]
    Write(write::Write),
    /// Print a roster's banner, or why it cannot be used
    #[command(after_help = examples!["roster show session.json"])]
    Show(RosterFlags),
    /// Power on the pods of the claimed slots, and power off those of the others
    #[command(after_help = examples!["roster apply session.json --slots 1=3,2=127.0.0.9"])]
    Apply {
        #[command(flatten)]
        flags: RosterFlags,
        #[command(flatten)]
        slots: SlotFlags,
    },
}

#[derive(Clone, clap::Args)]
pub struct RosterFlags {
    /// The roster
    file: PathBuf,
    /// Refuse a roster for the other game
    #[arg(long, value_name = "rp|bt")]
    game: Option<Game>,
    /// Wait this long for a usable roster
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = values::duration)]
    within: Duration,
    #[command(flatten)]
    max_age: MaxAgeFlag,
}

#[derive(Clone, clap::Args)]
pub struct MaxAgeFlag {
    /// The age at which a roster is stale
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = values::duration)]
    max_age: Duration,
}

impl MaxAgeFlag {
    pub async fn read(
        &self,
        context: &Context,
        path: &Path,
        dialect: &Dialect,
        game: Option<Game>,
        wait: Duration,
    ) -> Result<Roster, RosterError> {
        let file = RosterFile {
            path,
            dialect,
            game,
            max_age: self.max_age,
            timeout: context.flags.timeout,
        };
        let on_wait = || {
            context
                .printer
                .note(format!("Waiting for a roster in {}.", path.display()))
        };
        let (roster, warning) = file.read(wait, on_wait).await;
        if let Some(warning) = warning {
            context.printer.warning(warning);
        }
        roster
    }
}

impl RosterFlags {
    async fn read(&self, context: &Context, dialect: &Dialect) -> Outcome<Roster> {
        let read = self
            .max_age
            .read(context, &self.file, dialect, self.game, self.within);
        read.await.map_err(|error| self.unusable(error))
    }

    fn unusable(&self, error: RosterError) -> Failure {
        Failure::failed(error).about(self.file.display())
    }
}

impl Action {
    pub async fn run(self, context: &Context) -> Outcome {
        match self {
            Self::Write(command) => command.run(context),
            Self::Show(flags) => {
                print_banner(context, &flags.read(context, &*context.dialect()?).await?);
                Ok(())
            }
            Self::Apply { flags, slots } => apply_roster(context, &flags, &slots).await,
        }
    }
}

async fn apply_roster(context: &Context, flags: &RosterFlags, slots: &SlotFlags) -> Outcome {
    let found = FoundPods::on(context, &every_server(context)?).await;
    Failure::gather(found.failures.clone())?;
    let roster = flags.read(context, &*found.dialect(context)?).await?;
    let table = slots.table(context, &[], found)?;
    let claimed = roster.slots.iter().map(|it| table.pod(context, it.number));
    let claimed = claimed
        .collect::<Outcome<Vec<Pod>>>()
        .map_err(|problem| Failure::failed(problem).about("nothing was changed"))?;
    let played = claimed.iter().filter_map(Pod::game);
    if let Some(error) = other_game(roster.game, played).filter(|_| flags.game.is_none()) {
        return Err(flags.unusable(error));
    }
    let all = (1..=SLOTS).filter_map(|slot| table.pod(context, slot).ok());
    let unclaimed = Vec::from_iter(all.filter(|pod| !claimed.contains(pod)));
    print_banner(context, &roster);
    for pod in claimed.iter().filter(|pod| pod.server.is_none()) {
        let name = context.pod_name(pod);
        context
            .printer
            .warning(format!("no server has {name}, so it is left as it is"));
    }
    let on = targets_of_pods(context, &claimed)?;
    let off = targets_of_pods(context, &unclaimed)?;
    let powered_on = control::Action::PowerOn.apply(&on).await;
    let powered_off = control::Action::PowerOff.apply(&off).await;
    let outcomes = [
        report(context, &on, powered_on),
        report(context, &off, powered_off),
    ];
    Failure::gather(outcomes.into_iter().filter_map(Result::err))
}

/// Pods that are known only by their address are left out.
fn targets_of_pods(context: &Context, pods: &[Pod]) -> Outcome<Targets> {
    let by_server = grouped(pods.iter().filter_map(|pod| context.locate(pod)));
    let selected = by_server.into_iter().map(|(server, numbers)| Target {
        server,
        pods: v1::PodSelector::from_iter(numbers),
    });
    to_targets(context, &Vec::from_iter(selected))
}
