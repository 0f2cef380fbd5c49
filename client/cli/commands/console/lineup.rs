//! Chooses the pilots: the selected pods or, with a usable roster, those whose slots were claimed.

use std::path::PathBuf;
use std::time::Duration;

use futures_util::future::join_all;

use super::flags::ConsoleFlags;
use super::report::label;
use crate::api::client::slot_number;
use crate::client::cli::commands::roster::{MaxAgeFlag, SlotFlags, SlotTable, print_banner};
use crate::client::cli::selection::{FoundPods, every_server};
use crate::client::cli::{Context, Failure, Outcome, values};
use crate::client::console::game::GameSession;
use crate::client::console::mission::Lineup;
use crate::client::roster::{self, ClaimError};
use crate::wire::mission::Game;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Roster")]
pub struct LineupFlags {
    /// Use only the slots that this roster claims. One that cannot be used counts as none
    #[arg(long, value_name = "FILE")]
    roster: Option<PathBuf>,
    /// Wait this long for a usable roster
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = values::duration, requires = "roster")]
    wait_for_roster: Duration,
    /// Leave these slots out
    #[arg(long, value_name = "SLOT", value_delimiter = ',', value_parser = slot_number)]
    sit_out: Vec<u8>,
    #[command(flatten)]
    max_age: MaxAgeFlag,
    #[command(flatten)]
    slots: SlotFlags,
}

pub struct MissionPlan {
    pub lineup: Lineup,
    pub game: Option<Game>,
    /// Reasons not to load, besides those that the pods give.
    pub problems: Vec<Failure>,
}

impl LineupFlags {
    pub(super) async fn choose(
        &self,
        context: &Context,
        flags: &ConsoleFlags,
        game: Option<Game>,
    ) -> Outcome<MissionPlan> {
        let mut plan = match self.by_roster(context, flags, game).await? {
            Some(plan) => plan,
            None => self.by_selection(context, flags, game).await?,
        };
        if plan.lineup.pods.is_empty() && plan.problems.is_empty() {
            plan.problems.push(Failure::unmet("no pilot is left"));
        }
        Ok(plan)
    }

    async fn slot_table(&self, context: &Context, flags: &ConsoleFlags) -> Outcome<SlotTable> {
        let found = if flags.address.is_empty() {
            FoundPods::on(context, &every_server(context)?).await
        } else {
            FoundPods::at(context, &flags.address)?
        };
        self.slots.table(context, &flags.address, found)
    }

    async fn by_selection(
        &self,
        context: &Context,
        flags: &ConsoleFlags,
        game: Option<Game>,
    ) -> Outcome<MissionPlan> {
        let FoundPods { mut pods, failures } = flags.find(context).await?;
        if !self.sit_out.is_empty() {
            let table = self.slot_table(context, flags).await?;
            for &slot in &self.sit_out {
                let left_out = table.pod(context, slot)?;
                pods.retain(|pod| *pod != left_out);
            }
        }
        let mut lineup = Lineup::default();
        for pod in pods {
            lineup.add(pod, "");
        }
        Ok(MissionPlan {
            lineup,
            game,
            problems: failures,
        })
    }

    /// The file is read only here, so that a mission never follows later changes to it.
    async fn by_roster(
        &self,
        context: &Context,
        flags: &ConsoleFlags,
        game: Option<Game>,
    ) -> Outcome<Option<MissionPlan>> {
        let Some(path) = &self.roster else {
            return Ok(None);
        };
        let unusable = |error| {
            let path = path.display();
            context
                .printer
                .warning(format!("{path}: {error}; going on without a roster"));
            Ok(None)
        };
        let table = self.slot_table(context, flags).await?;
        let dialect = table.found.dialect(context)?;
        let read = self
            .max_age
            .read(context, path, &dialect, game, self.wait_for_roster);
        let roster = match read.await {
            Ok(roster) => roster,
            Err(error) => return unusable(error),
        };
        // `--pod` narrows the roster, and `--all` does not.
        let chosen = if flags.pods.pod.is_empty() {
            None
        } else {
            Some(flags.find(context).await?.pods)
        };
        let pod_of = |slot| table.pod(context, slot);
        let (lineup, errors) = roster::lineup(&roster, &self.sit_out, chosen.as_deref(), pod_of);
        // With no `--game`, the pods say which game this is.
        let session = |pod| GameSession::new(pod, flags.options(context));
        let games = lineup.pods.iter().map(async |pod| match pod.status() {
            Some(_) => pod.game(),
            None => session(pod).query().await.ok()?.game,
        });
        let games = join_all(games).await.into_iter().flatten();
        if let Some(error) = roster::other_game(roster.game, games).filter(|_| game.is_none()) {
            return unusable(error);
        }
        print_banner(context, &roster);
        let mut problems = table.found.failures;
        problems.extend(errors.into_iter().map(|error| explain(context, error)));
        Ok(Some(MissionPlan {
            lineup,
            game: Some(roster.game),
            problems,
        }))
    }
}

fn explain(context: &Context, error: ClaimError<Failure>) -> Failure {
    Failure::unmet(match error {
        ClaimError::NoPod(failure) => failure.message,
        ClaimError::SamePod(first, second, pod) => {
            let pod = label(context, [&*pod]);
            format!("slots {first} and {second} are both {pod}")
        }
        ClaimError::Unclaimed(pods) => format!(
            "{}: not claimed in the roster; a pilot may sit out, and none may be added",
            label(context, &pods)
        ),
    })
}
